//! Reads a check: a sentence for the judge, or an object whose `type` is a row of [`TYPES`].

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::Suite;
use crate::document::Node;
use crate::problem::{Problem, Result, list};
use crate::schema::Schema;
use crate::suite::{Check, Expect, Measure, PathPattern, Rule, Subject};

type Build = fn(&Arguments<'_>) -> Result<Rule, Unbuilt>;

/// The mechanical checks. `not_` before or inside a name negates it.
const TYPES: &[(&str, Build)] = &[
    ("output_contains", |a| Ok(Rule::Text(Subject::Output, a.contains()?))),
    ("output_matches", |a| Ok(Rule::Text(Subject::Output, a.matches()?))),
    ("output_equals", |a| Ok(Rule::Text(Subject::Output, a.equals()?))),
    ("output_is_json", |_| Ok(Rule::Text(Subject::Output, Expect::Json))),
    ("output_matches_schema", |a| Ok(Rule::Text(Subject::Output, a.schema()?))),
    ("file_contains", |a| Ok(Rule::Text(a.file()?, a.contains()?))),
    ("file_matches", |a| Ok(Rule::Text(a.file()?, a.matches()?))),
    ("file_equals", |a| Ok(Rule::Text(a.file()?, a.equals()?))),
    ("file_is_json", |a| Ok(Rule::Text(a.file()?, Expect::Json))),
    ("file_matches_schema", |a| Ok(Rule::Text(a.file()?, a.schema()?))),
    ("file_exists", |a| Ok(Rule::Exists(a.path()?))),
    ("tool_used", |a| {
        Ok(Rule::ToolUsed {
            tool: a.need(&["tool", "value"])?.text()?,
            input: a.node.read(&["pattern"], regex)?,
        })
    }),
    ("tool_order", |a| Ok(Rule::ToolOrder(a.tools()?))),
    ("skill_loaded", |a| Ok(Rule::SkillLoaded(a.node.read(&["skill", "value"], Node::text)?))),
    ("run_skill", |a| Ok(Rule::RunSkill(a.node.read(&["script", "value"], Node::text)?))),
    ("command", |a| {
        let status =
            a.node.read(&["expect_exit_code", "exit_code"], |node| node.whole_number(0))?;
        Ok(Rule::Command {
            command: not_empty(&a.need(&["command"])?)?,
            status: status.unwrap_or(0) as i32,
        })
    }),
    ("max_turns", |a| a.ceiling(Measure::Turns)),
    ("max_tokens", |a| a.ceiling(Measure::Tokens)),
    ("max_seconds", |a| a.ceiling(Measure::Seconds)),
];

const SENTENCE: &[&str] = &["text", "description"];

/// Why an object gave no rule.
enum Unbuilt {
    /// Then its `type` may be only a category for its sentence.
    Lacks(&'static str),
    Invalid(Problem),
}

impl From<Problem> for Unbuilt {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

pub(super) fn read(node: &Node<'_>, suite: &Suite<'_>) -> Result<Check> {
    if !node.value.is_object() {
        return Ok(Check::prose(not_empty(node)?, node.origin()));
    }
    let sentence = node.read(SENTENCE, not_empty)?;
    let inverted = node.read(&["not"], Node::flag)?.unwrap_or(false);
    let problem = match node.read(&["type"], Node::text)? {
        None => {
            let keys = list(node.entries().map(|(key, _)| key));
            node.problem(format!("this check has neither `text` nor `type`, only {keys}"))
                .note("if it is a sentence that holds `: `, put it in quotes")
        }
        Some(written) => {
            let words: Vec<&str> = written.split(['_', '-']).collect();
            let name: String =
                words.iter().copied().filter(|word| !word.eq_ignore_ascii_case("not")).collect();
            let negated = inverted != words.iter().any(|word| word.eq_ignore_ascii_case("not"));
            let row = TYPES.iter().find(|(known, _)| Node::is_one_of(&name, &[known]));
            match row.map(|(_, build)| build(&Arguments { node, suite })) {
                Some(Ok(rule)) => {
                    let text = sentence.unwrap_or_else(|| rule.describe(negated));
                    return Ok(Check { text, rule, negated, origin: node.origin() });
                }
                Some(Err(Unbuilt::Invalid(problem))) => return Err(problem),
                Some(Err(Unbuilt::Lacks(key))) => {
                    node.problem(format!("`{written}` needs `{key}`"))
                }
                None => node
                    .problem(format!("unknown check type `{written}`"))
                    .suggest(&written, TYPES.iter().map(|(name, _)| *name)),
            }
        }
    };
    let sentence = sentence.ok_or(problem)?;
    Ok(Check::prose(
        if inverted { format!("It is not the case that: {sentence}") } else { sentence },
        node.origin(),
    ))
}

struct Arguments<'a> {
    node: &'a Node<'a>,
    suite: &'a Suite<'a>,
}

impl<'a> Arguments<'a> {
    fn need(&self, names: &[&'static str]) -> Result<Node<'a>, Unbuilt> {
        self.node.get(names)?.ok_or(Unbuilt::Lacks(names[0]))
    }

    fn path(&self) -> Result<PathPattern, Unbuilt> {
        let node = self.need(&["path"])?;
        Ok(PathPattern::parse(&node.text()?)
            .map_err(|problem| problem.at(node.origin().location()))?)
    }

    fn file(&self) -> Result<Subject, Unbuilt> {
        self.path().map(Subject::File)
    }

    fn contains(&self) -> Result<Expect, Unbuilt> {
        Ok(Expect::Contains(not_empty(&self.need(&["value", "contains"])?)?))
    }

    fn matches(&self) -> Result<Expect, Unbuilt> {
        Ok(Expect::Matches(regex(&self.need(&["pattern", "value"])?)?))
    }

    fn equals(&self) -> Result<Expect, Unbuilt> {
        Ok(Expect::Equals(self.need(&["value"])?.text()?))
    }

    /// Written in place, or the path of a file beside the suite.
    fn schema(&self) -> Result<Expect, Unbuilt> {
        let node = self.need(&["schema"])?;
        let schema = match node.value {
            Value::String(file) => {
                self.suite.project.read(&self.suite.folder.join(file))?.root().value.clone()
            }
            schema => schema.clone(),
        };
        Ok(Expect::Schema(
            Schema::compile(schema).map_err(|problem| problem.at(node.origin().location()))?,
        ))
    }

    fn tools(&self) -> Result<Vec<String>, Unbuilt> {
        let node = self.need(&["tools", "value"])?;
        let tools = node.texts()?;
        if tools.len() < 2 {
            return Err(node.problem("an order needs two tools or more").into());
        }
        Ok(tools)
    }

    fn ceiling(&self, measure: Measure) -> Result<Rule, Unbuilt> {
        Ok(Rule::Ceiling(measure, self.need(&["value", "max"])?.number()?))
    }
}

/// An empty needle, pattern or sentence would make a check that cannot fail.
fn not_empty(node: &Node<'_>) -> Result<String> {
    Some(node.text()?).filter(|text| !text.is_empty()).ok_or_else(|| node.expected("some text"))
}

fn regex(node: &Node<'_>) -> Result<Regex> {
    RegexBuilder::new(&not_empty(node)?).multi_line(true).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.rsplit("error: ").next().unwrap_or(&error);
        node.problem(format!("invalid pattern: {cause}")).note(
            "patterns are those of Rust's `regex` crate: no look-around and no backreferences",
        )
    })
}
