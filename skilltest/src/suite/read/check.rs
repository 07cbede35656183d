//! Reads a check: a sentence, or an object whose `type` is a row of [`TYPES`].

use std::cell::RefCell;
use std::ops::RangeInclusive;

use json::Value;

use super::field::STATUS;
use super::phrase;
use super::suite_file::SuiteFile;
use crate::document::{Node, Schema};
use crate::problem::{Problem, Result, list};
use crate::suite::check::{Check, Expect, Measure, Rule, Target, ToolUse};
use crate::suite::pattern::{PathPattern, Pattern};

type Built = Result<Rule, Unbuilt>;
type Build = fn(&CheckArguments<'_>) -> Built;

/// The mechanical checks: our name, then those of other tools. `not` in a name negates it.
pub(super) const TYPES: &[(&[&str], Build)] = &[
    (&["output_contains", "contains", "contains_phrase", "content_contains", "includes"], |a| {
        Ok(Rule::Text(a.target()?, a.contains()?))
    }),
    (&["output_matches", "matches", "regex", "contains_pattern", "content_regex"], |a| {
        Ok(Rule::Text(a.target()?, a.matches()?))
    }),
    (&["output_equals", "equals"], |a| Ok(Rule::Text(a.target()?, a.equals()?))),
    (&["output_is_json", "is_json", "valid_json"], |a| Ok(Rule::Text(a.target()?, Expect::Json))),
    (&["output_matches_schema", "json_schema"], |a| Ok(Rule::Text(a.target()?, a.schema()?))),
    (&["file_contains"], |a| Ok(Rule::Text(a.file()?, a.contains()?))),
    (&["file_matches"], |a| Ok(Rule::Text(a.file()?, a.matches()?))),
    (&["file_equals"], |a| Ok(Rule::Text(a.file()?, a.equals()?))),
    (&["file_is_json"], |a| Ok(Rule::Text(a.file()?, Expect::Json))),
    (&["file_matches_schema"], |a| Ok(Rule::Text(a.file()?, a.schema()?))),
    (&["content_contains_all"], |a| {
        a.each(&["patterns"], |node| Ok(Rule::Text(a.target()?, Expect::Matches(a.regex(node)?))))
    }),
    (&["grep_count", "grep_count_min"], |a| {
        Ok(Rule::Text(a.target()?, Expect::Count(a.regex(&a.need(&["pattern"])?)?, a.range()?)))
    }),
    (&["file_exists", "directory_exists", "files_exist"], |a| {
        a.each(&["path", "paths"], |node| Ok(Rule::Exists(path(node, "")?)))
    }),
    (&["file_exists_pattern"], |a| {
        let (folder, pattern) = (a.need(&["path"])?, a.need(&["pattern"])?.text()?);
        Ok(Rule::Exists(path(&folder, &format!("/*{pattern}"))?))
    }),
    (&["file_count", "file_count_min"], |a| {
        let (folder, pattern) = (a.need(&["path"])?, a.need(&["pattern"])?.text()?);
        Ok(Rule::FileCount(path(&folder, &format!("/{pattern}"))?, a.range()?))
    }),
    (&["tool_used", "tool_called"], |a| {
        let input = a.read(&["pattern", "input_match"], |node| a.regex(node))?;
        let (tool, must_succeed) = (a.need(&["tool", "value"])?.text()?, a.must_succeed(false)?);
        Ok(Rule::ToolUsed(ToolUse { tool, input, times: a.range()?, must_succeed }))
    }),
    (&["command_called"], |a| {
        let arguments = a.read(&["pattern"], |node| a.regex(node))?;
        let program = not_empty(&a.need(&["command"])?)?;
        let stdin = a.read(&["stdin"], |node| a.regex(node))?;
        Ok(Rule::FakeCalled { program, arguments, stdin, times: a.range()? })
    }),
    (&["tool_order"], |a| Ok(Rule::ToolOrder(a.tools()?))),
    (&["skill_loaded"], |a| Ok(Rule::SkillLoaded(a.read(&["skill", "value"], Node::text)?))),
    (&["run_skill"], |a| {
        let script = a.read(&["script", "value"], Node::text)?;
        Ok(Rule::RunSkill { must_succeed: a.must_succeed(script.is_some())?, script })
    }),
    (&["command"], |a| {
        let status = a.read(STATUS, |node| node.whole_number(0))?.unwrap_or(0) as i32;
        Ok(Rule::Command { command: a.suite.command(not_empty(&a.need(&["command"])?)?), status })
    }),
    (&["exit_success"], |_| Ok(Rule::Document)),
    (&["max_turns"], |a| a.ceiling(Measure::Turns)),
    (&["max_tokens"], |a| a.ceiling(Measure::Tokens)),
    (&["max_seconds"], |a| a.ceiling(Measure::Seconds)),
];

const SENTENCE: &[&str] = &["text", "description", "criteria", "assertion", "expectation"];

pub(super) const AFTER_TURN: &str = "after_turn";

/// Keys that any check may have, and that are not arguments of its rule.
const LABELS: &[&str] = &[
    "id", "name", "note", "notes", "comment", "reason", "why", "trap", "label", "category", "tags",
    "severity", "weight", "arm", AFTER_TURN,
];

/// With one of these, an object is meant to be mechanical.
const ARGUMENTS: &[&str] = &["path", "value", "pattern", "phrase", "command", "tool"];

/// Why an object gave no rule.
pub(super) enum Unbuilt {
    /// This argument is missing, so the `type` may be only a category for a prose check.
    Lacks(&'static str),
    Invalid(Problem),
}

impl From<Problem> for Unbuilt {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

pub(super) fn read(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Check> {
    let after_turn = node.read(&[AFTER_TURN], |turn| Ok(turn.whole_number(1)? as usize))?;
    Ok(Check { after_turn, ..claim(node, suite)? })
}

fn claim(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Check> {
    if !node.value.is_object() {
        let text = not_empty(node)?;
        let rule = phrase::parse(&text).unwrap_or(Ok(Rule::Prose));
        let rule = rule.map_err(|error| invalid_pattern(node, &error))?;
        return Ok(Check { rule, ..Check::prose(text, node.origin()) });
    }
    let arguments =
        CheckArguments { node, suite, asked: RefCell::new([SENTENCE, LABELS].concat()) };
    let sentence = node.read(SENTENCE, not_empty)?;
    let flag = |names| arguments.read(names, Node::flag);
    let inverted = flag(&["not", "negate", "negated"])?.unwrap_or(false);
    let problem = match arguments.read(&["check", "type"], Node::text)? {
        None => {
            let keys = list(node.entries().map(|(key, _)| key));
            node.problem(format!("this check has neither `text` nor `type`, only {keys}"))
                .note("if it is a sentence that holds `: `, put it in quotes")
        }
        Some(written) => {
            let (nots, words): (Vec<&str>, Vec<&str>) =
                written.split(['_', '-']).partition(|word| word.eq_ignore_ascii_case("not"));
            let row = TYPES.iter().find(|(names, _)| Node::is_one_of(&words.concat(), names));
            match row.map(|(_, build)| build(&arguments)) {
                Some(Ok(rule)) => {
                    let is_absence =
                        flag(&["exists"])? == Some(false) || node.value["match"] == "not_contains";
                    arguments.check_all_were_read(&written)?;
                    let negated = inverted ^ !nots.is_empty() ^ is_absence;
                    let check = Check::mechanical(rule, negated, node.origin());
                    return Ok(Check { text: sentence.unwrap_or(check.text), ..check });
                }
                Some(Err(Unbuilt::Invalid(problem))) => return Err(problem),
                Some(Err(Unbuilt::Lacks(key))) => {
                    node.problem(format!("`{written}` needs `{key}`"))
                }
                // Some files put the sentence itself under `check`.
                None if sentence.is_none() && written.contains(' ') => {
                    return Ok(Check::prose(written, node.origin()));
                }
                None => node
                    .problem(format!("unknown check type `{written}`"))
                    .suggest(&written, TYPES.iter().map(|(names, _)| names[0])),
            }
        }
    };
    let is_mechanical = node.has(ARGUMENTS) && node.has(&["check", "type"]);
    let sentence = sentence.filter(|_| !is_mechanical).ok_or(problem)?;
    let text = if inverted { format!("It is not the case that: {sentence}") } else { sentence };
    Ok(Check::prose(text, node.origin()))
}

pub(super) struct CheckArguments<'a> {
    node: &'a Node<'a>,
    suite: &'a SuiteFile<'a>,
    /// The keys that were asked for.
    asked: RefCell<Vec<&'static str>>,
}

impl<'a> CheckArguments<'a> {
    fn get(&self, names: &[&'static str]) -> Result<Option<Node<'a>>> {
        self.asked.borrow_mut().extend(names);
        self.node.get(names)
    }

    fn read<T>(
        &self,
        names: &[&'static str],
        read: impl FnOnce(&Node<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(names)?.as_ref().map(read).transpose()
    }

    fn need(&self, names: &[&'static str]) -> Result<Node<'a>, Unbuilt> {
        self.get(names)?.ok_or(Unbuilt::Lacks(names[0]))
    }

    /// Refuses unknown arguments, since ignoring one makes a check weaker than its author thinks.
    fn check_all_were_read(&self, kind: &str) -> Result<()> {
        let read = self.asked.borrow();
        for (key, node) in self.node.entries() {
            let is_redundant = node.value.is_null() || (key == "expected" && node.value == true);
            if !is_redundant && !key.starts_with('_') && !Node::is_one_of(key, &read) {
                let arguments = read.iter().copied().skip(SENTENCE.len() + LABELS.len());
                let problem = node.problem(format!("`{kind}` has no argument `{key}`"));
                return Err(problem.suggest(key, arguments));
            }
        }
        Ok(())
    }

    /// One rule, or one for each item of a list, all of which must hold.
    fn each(&self, names: &[&'static str], rule: impl Fn(&Node<'a>) -> Built) -> Built {
        let node = self.need(names)?;
        match &node.items()[..] {
            [] => Err(node.expected("a list that is not empty").into()),
            [only] => rule(only),
            items => {
                let rules = items.iter().map(|item| rule(item).map(|rule| (rule, false)));
                Ok(Rule::Group { rules: rules.collect::<Result<_, _>>()?, needs_all: true })
            }
        }
    }

    fn file(&self) -> Result<Target, Unbuilt> {
        Ok(Target::File(path(&self.need(&["path", "file"])?, "")?))
    }

    /// The file that is named, or else the output.
    fn target(&self) -> Result<Target, Unbuilt> {
        let Some(target) = self.get(&["target"])? else {
            let file = self.read(&["path", "file"], |node| path(node, ""))?;
            return Ok(file.map_or(Target::Output, Target::File));
        };
        match (target.value.as_str(), target.get(&["path"])?) {
            (_, Some(file)) => Ok(Target::File(path(&file, "")?)),
            (Some("last_message"), _) => Ok(Target::Output),
            (Some("trace"), _) => Ok(Target::Trace),
            (Some("mock_calls"), _) => Ok(Target::MockCalls),
            (Some("files"), _) => Ok(Target::CreatedPaths),
            _ => Err(target
                .expected("`last_message`, `trace`, `files`, `mock_calls` or a file's `path`")
                .into()),
        }
    }

    fn ignores_case(&self) -> Result<bool> {
        let flag = |names| self.read(names, Node::flag);
        Ok(flag(&["ignore_case", "case_insensitive"])? == Some(true)
            || flag(&["case_sensitive"])? == Some(false))
    }

    fn must_succeed(&self, default: bool) -> Result<bool> {
        Ok(self.read(&["must_succeed"], Node::flag)?.unwrap_or(default))
    }

    fn contains(&self) -> Result<Expect, Unbuilt> {
        let Some(needle) = self.get(&["value", "contains", "phrase"])? else {
            let has_pattern = self.node.has(&["pattern"]);
            return if has_pattern { self.matches() } else { Err(Unbuilt::Lacks("value")) };
        };
        let text = not_empty(&needle)?;
        if !self.ignores_case()? {
            return Ok(Expect::Contains(text));
        }
        let pattern = Pattern::new(&format!("(?i){}", regex::escape(&text)), "");
        Ok(Expect::Matches(pattern.map_err(|error| invalid_pattern(&needle, &error))?))
    }

    fn matches(&self) -> Result<Expect, Unbuilt> {
        let pattern = self.regex(&self.need(&["pattern", "value", "regex"])?)?;
        let Some(mode) = self.get(&["match"])? else { return Ok(Expect::Matches(pattern)) };
        let count = mode.text()?.strip_prefix("count:").and_then(|count| count.trim().parse().ok());
        match (mode.value.as_str(), count) {
            (_, Some(count)) => Ok(Expect::Count(pattern, count..=count)),
            (Some("contains" | "not_contains"), _) => Ok(Expect::Matches(pattern)),
            _ => Err(mode.expected("`contains`, `not_contains` or `count:N`").into()),
        }
    }

    fn regex(&self, node: &Node<'_>) -> Result<Pattern> {
        let flags = self.read(&["flags"], Node::text)?;
        let has = |flag: char| flags.as_ref().is_some_and(|flags| flags.contains(flag));
        // `claude plugin eval` uses JavaScript's patterns, where `^` starts the whole text.
        let by_line = has('m') || !self.suite.file.is_dir();
        let flags = [("m", by_line), ("i", has('i') || self.ignores_case()?), ("s", has('s'))];
        let flags: String =
            flags.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag)).collect();
        Pattern::new(&not_empty(node)?, &flags).map_err(|error| invalid_pattern(node, &error))
    }

    fn equals(&self) -> Result<Expect, Unbuilt> {
        Ok(Expect::Equals(self.need(&["value"])?.exact_text()?))
    }

    /// How often something must occur: by default once or more.
    fn range(&self) -> Result<RangeInclusive<usize>> {
        let number = |names| self.read(names, |node| Ok(node.whole_number(0)? as usize));
        let exact =
            if self.node.value["expected"].is_number() { number(&["expected"])? } else { None };
        let (least, most) =
            (number(&["min", "min_expected"])?.or(exact), number(&["max"])?.or(exact));
        match least.unwrap_or(usize::from(most != Some(0)))..=most.unwrap_or(usize::MAX) {
            range if range.is_empty() || range == (0..=usize::MAX) => {
                Err(self.node.problem("with these bounds, the check could only ever go one way"))
            }
            range => Ok(range),
        }
    }

    /// The schema is written inline, or is the path of a file beside the suite.
    fn schema(&self) -> Result<Expect, Unbuilt> {
        let node = self.need(&["schema"])?;
        let schema = match node.value {
            Value::String(file) => {
                self.suite.project.read(&self.suite.folder.join(file))?.root().value.clone()
            }
            schema => schema.clone(),
        };
        Ok(Expect::Schema(Schema::compile(schema).map_err(|problem| node.locate(problem))?))
    }

    fn tools(&self) -> Result<Vec<String>, Unbuilt> {
        if let Some(before) = self.get(&["before"])? {
            return Ok(vec![before.text()?, self.need(&["after"])?.text()?]);
        }
        let node = self.need(&["tools", "value"])?;
        Some(node.texts()?)
            .filter(|tools| tools.len() > 1)
            .ok_or_else(|| node.problem("an order needs two tools or more").into())
    }

    fn ceiling(&self, measure: Measure) -> Built {
        Ok(Rule::Ceiling(measure, self.need(&["value", "max"])?.number()?))
    }
}

fn path(node: &Node<'_>, suffix: &str) -> Result<PathPattern> {
    PathPattern::parse(&(node.text()? + suffix)).map_err(|problem| node.locate(problem))
}

/// An empty needle, pattern or sentence would make a check that cannot fail.
fn not_empty(node: &Node<'_>) -> Result<String> {
    let text = node.exact_text()?;
    if text.is_empty() { Err(node.expected("some text")) } else { Ok(text) }
}

pub(super) fn invalid_pattern(node: &Node<'_>, error: &regex::Error) -> Problem {
    let error = error.to_string();
    node.problem(format!("invalid pattern: {}", error.rsplit("error: ").next().unwrap_or(&error)))
        .note("patterns are those of Rust's `regex` crate: no look-around and no backreferences")
}
