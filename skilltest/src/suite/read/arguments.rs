//! Reads the arguments of a mechanical check, or of another runner's grader.

use std::ops::{Deref, RangeInclusive};

use json::Value;

use super::suite_file::SuiteFile;
use crate::document::{Node, Schema};
use crate::problem::{Problem, Result};
use crate::suite::model::call::{CallPattern, ToolName};
use crate::suite::model::check::{Check, Expect, Measure, Rule, Target};
use crate::suite::model::pattern::{PathPattern, Pattern};

pub(super) type RuleResult<T = Rule> = Result<T, RuleError>;

/// A runner's types of grader, each with how to turn its `config` into checks.
pub(super) type GraderTypes =
    &'static [(&'static [&'static str], fn(&CheckArguments<'_>) -> RuleResult<Vec<Check>>)];

/// Why a check's arguments could not be turned into a rule.
pub(super) enum RuleError {
    /// This argument is missing, so the `type` may be only a category for a prose check.
    Lacks(&'static str),
    Invalid(Problem),
}

pub(super) struct CheckArguments<'a> {
    pub node: &'a Node<'a>,
    pub suite: &'a SuiteFile<'a>,
    /// Whether `^` and `$` match at each line. In other runners' patterns they do not.
    pub is_by_line: bool,
}

impl From<Problem> for RuleError {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

impl RuleError {
    pub fn problem(self, check: &Node<'_>, kind: &str) -> Problem {
        match self {
            Self::Lacks(key) => check.problem(format!("`{kind}` needs `{key}`")),
            Self::Invalid(problem) => problem,
        }
    }
}

impl<'a> Deref for CheckArguments<'a> {
    type Target = Node<'a>;

    fn deref(&self) -> &Node<'a> {
        self.node
    }
}

impl<'a> CheckArguments<'a> {
    pub fn need(&self, names: &[&'static str]) -> RuleResult<Node<'a>> {
        self.get(names)?.ok_or(RuleError::Lacks(names[0]))
    }

    /// A check for each item of the lists under `names`.
    pub fn checks(
        &self,
        names: &[&'static str],
        negated: bool,
        rule: impl Fn(&Node<'a>) -> RuleResult,
    ) -> RuleResult<Vec<Check>> {
        self.all_items(names)
            .iter()
            .map(|item| Ok(Check::mechanical(rule(item)?, negated, item.origin())))
            .collect()
    }

    pub fn only(&self, rule: Rule, negated: bool) -> Vec<Check> {
        vec![Check::mechanical(rule, negated, self.origin())]
    }

    /// One rule for the value under `names`. For a list, a group in which each item must hold.
    pub fn each(
        &self,
        names: &[&'static str],
        rule: impl Fn(&Node<'a>) -> RuleResult,
    ) -> RuleResult {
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

    pub fn file(&self) -> RuleResult<Target> {
        Ok(Target::File(path(&self.need(&["path", "file"])?, "")?))
    }

    /// What the check looks at: its `target`, its `path` or `file`, or else the agent's output.
    pub fn target(&self) -> RuleResult<Target> {
        let Some(target) = self.get(&["target"])? else {
            let file = self.read(&["path", "file"], |node| path(node, ""))?;
            return Ok(file.map_or(Target::Output, Target::File));
        };
        target.mark_known(&["source"]);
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

    pub fn must_succeed(&self, default: bool) -> Result<bool> {
        Ok(self.read(&["must_succeed"], Node::flag)?.unwrap_or(default))
    }

    pub fn contains(&self) -> RuleResult<Expect> {
        let Some(needle) = self.get(&["value", "contains", "phrase"])? else {
            let has_pattern = self.node.has(&["pattern"]);
            return if has_pattern { self.matches() } else { Err(RuleError::Lacks("value")) };
        };
        Ok(if self.ignores_case()? {
            contains_in_any_case(&needle)?
        } else {
            Expect::Contains(not_empty(&needle)?)
        })
    }

    pub fn matches(&self) -> RuleResult<Expect> {
        self.matching(self.regex(&self.need(&["pattern", "value", "regex"])?)?)
    }

    pub fn matching(&self, pattern: Pattern) -> RuleResult<Expect> {
        let Some(mode) = self.get(&["match"])? else { return Ok(Expect::Matches(pattern)) };
        let count = mode.text()?.strip_prefix("count:").and_then(|count| count.trim().parse().ok());
        match (mode.value.as_str(), count) {
            (_, Some(count)) => Ok(Expect::Count(pattern, count..=count)),
            (Some("contains" | "not_contains"), _) => Ok(Expect::Matches(pattern)),
            _ => Err(mode.expected("`contains`, `not_contains` or `count:N`").into()),
        }
    }

    pub fn regex(&self, node: &Node<'_>) -> Result<Pattern> {
        self.compile(&not_empty(node)?, node)
    }

    /// Compiles a pattern, and reports errors at `place`. A suite that is a folder is in the format
    /// of `claude plugin eval`, which uses JavaScript patterns.
    pub fn compile(&self, written: &str, place: &Node<'_>) -> Result<Pattern> {
        let mut flags = self.flags()?;
        let compiled = if self.suite.file.is_dir() {
            flags.extend(self.text_or(&["flags"], "")?.matches(['u', 'v']));
            Pattern::javascript(written, &flags)
        } else {
            Pattern::new(written, &flags)
        };
        compiled.map_err(|problem| place.locate(problem))
    }

    pub fn flags(&self) -> Result<String> {
        let flags = self.read(&["flags"], Node::text)?;
        let has = |flag: char| flags.as_ref().is_some_and(|flags| flags.contains(flag));
        let by_line = has('m') || self.is_by_line;
        let flags = [("m", by_line), ("i", has('i') || self.ignores_case()?), ("s", has('s'))];
        Ok(flags.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag)).collect())
    }

    pub fn equals(&self) -> RuleResult<Expect> {
        Ok(Expect::Equals(self.need(&["value"])?.exact_text()?))
    }

    /// How often something must occur: by default once or more.
    pub fn range(&self) -> Result<RangeInclusive<usize>> {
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
    pub fn schema(&self, names: &[&'static str]) -> RuleResult<Expect> {
        let node = self.need(names)?;
        let schema = match node.value {
            Value::String(file) => {
                self.suite.part(&self.suite.folder.join(file))?.root().value.clone()
            }
            schema => schema.clone(),
        };
        Ok(Expect::Schema(Schema::compile(schema).map_err(|problem| node.locate(problem))?))
    }

    /// Reads the order from `tools`, or from `before` and `after`, which compare only first calls.
    pub fn tool_order(&self) -> RuleResult {
        let call = |node: &Node<'_>| -> Result<CallPattern> {
            let tool = node.get(&["tool"])?.unwrap_or_else(|| node.clone()).text()?;
            let input = node.read(&["input_match"], |input| self.regex(input))?;
            Ok(CallPattern { input, ..CallPattern::of(ToolName::Exact(tool)) })
        };
        if let Some(before) = self.get(&["before"])? {
            let calls = vec![call(&before)?, call(&self.need(&["after"])?)?];
            return Ok(Rule::ToolOrder { calls, is_of_firsts: true });
        }
        let tools = self.need(&["tools", "value"])?;
        match tools.items().iter().map(call).collect::<Result<Vec<_>>>()? {
            calls if calls.len() > 1 => Ok(Rule::ToolOrder { calls, is_of_firsts: false }),
            _ => Err(tools.problem("an order needs two tools or more").into()),
        }
    }

    pub fn ceiling(&self, measure: Measure) -> RuleResult {
        Ok(Rule::Ceiling(measure, self.need(&["value", "max"])?.number()?))
    }
}

pub(super) fn path(node: &Node<'_>, suffix: &str) -> Result<PathPattern> {
    PathPattern::parse(&(node.text()? + suffix)).map_err(|problem| node.locate(problem))
}

/// The node's text. Empty text is refused, since it would make a check that cannot fail.
pub(super) fn not_empty(node: &Node<'_>) -> Result<String> {
    let text = node.exact_text()?;
    if text.is_empty() { Err(node.expected("some text")) } else { Ok(text) }
}

pub(super) fn pattern(node: &Node<'_>, flags: &str) -> Result<Pattern> {
    Pattern::new(&not_empty(node)?, flags).map_err(|problem| node.locate(problem))
}

pub(super) fn contains_in_any_case(needle: &Node<'_>) -> Result<Expect> {
    let pattern = Pattern::new(&format!("(?i){}", regex::escape(&not_empty(needle)?)), "");
    Ok(Expect::Matches(pattern.map_err(|problem| needle.locate(problem))?))
}

/// Matches the tool that any agent calls `name`, since other runners' suites use one agent's names.
pub(super) fn like(name: &str) -> Result<ToolName> {
    Pattern::new(&format!("^{}$", regex::escape(name)), "im").map(ToolName::Like)
}

/// The rule that the tool `name` is called at least once.
pub(super) fn tool_used(name: &Node<'_>) -> Result<Rule> {
    Ok(Rule::ToolUsed(CallPattern::of(like(&name.text()?)?).times(1..=usize::MAX)))
}

pub(super) fn skill_loaded(name: &Node<'_>) -> RuleResult {
    Ok(Rule::SkillLoaded(Some(name.text()?)))
}
