//! The checks that need no model.

use std::sync::Arc;

use once_cell::unsync::OnceCell;
use serde_json::Value;

use super::command;
use super::verdict::Finding;
use crate::attempt::{Attempt, Change, Detail, FileEntry, Outcome, Refusal, ToolCall, stream};
use crate::files::InnerPath;
use crate::problem::{Problem, Result, count, list, shorten};
use crate::settings::Seconds;
use crate::suite::{Check, Expect, Measure, PathPattern, Rule, Script, Skill, Target};
use crate::workspace::{Host, Workspace};

/// Applies rules to one attempt.
pub(crate) struct RuleChecker<'a> {
    attempt: &'a Attempt,
    skill: &'a Skill,
    host: &'a Arc<Host>,
    timeout: Seconds,
    /// Restored for the first command, and shared with those after it.
    workspace: OnceCell<Workspace>,
}

impl<'a> RuleChecker<'a> {
    pub fn new(
        attempt: &'a Attempt,
        skill: &'a Skill,
        timeout: Seconds,
        host: &'a Arc<Host>,
    ) -> Self {
        Self { attempt, skill, host, timeout, workspace: OnceCell::new() }
    }

    /// `None` for prose. An error means that the rule could not be applied.
    pub fn examine(&self, check: &Check) -> Option<Result<Finding>> {
        let finding =
            (!matches!(check.rule, Rule::Prose)).then(|| self.apply(&check.rule, check.negated))?;
        Some(finding.map_err(|problem| problem.at(check.origin.location())))
    }

    fn apply(&self, rule: &Rule, negated: bool) -> Result<Finding> {
        let transcript = &self.attempt.transcript;
        let holds = |holds: bool, evidence: String| Ok(Finding::new(holds != negated, evidence));
        transcript.detail.require(detail_needed(rule))?;
        match rule {
            Rule::Prose => unreachable!("prose is the judge's"),
            Rule::Group { rules, needs_all } => {
                let findings = rules
                    .iter()
                    .map(|(rule, own)| self.apply(rule, *own != negated))
                    .collect::<Result<Vec<_>>>()?;
                // Negating each rule, and not the whole, keeps what a negation never passes on.
                let passes = |finding: &Finding| finding.passed;
                let passed = if *needs_all != negated {
                    findings.iter().all(passes)
                } else {
                    findings.iter().any(passes)
                };
                Ok(findings
                    .into_iter()
                    .find(|finding| finding.passed == passed)
                    .expect("a group is not empty"))
            }
            Rule::FileCount(pattern, times) => {
                self.require_known(pattern)?;
                let found = self
                    .attempt
                    .paths()
                    .iter()
                    .filter(|path| pattern.matches(path.as_str()))
                    .count();
                holds(times.contains(&found), format!("it fits {}", count(found, "file")))
            }
            Rule::ScriptExit(expected) => match transcript.status {
                Some(status) => {
                    let said = format!("it exited with status {status}\n{}", transcript.stderr);
                    holds(Some(status) == *expected, said.trim_end().to_owned())
                }
                None => holds(
                    expected.is_none()
                        && matches!(transcript.refusal, Some(Refusal::NotAllowed(_))),
                    transcript.output.clone(),
                ),
            },
            Rule::RunSkill(script) => {
                let named = |call: &ToolCall| {
                    call.input["script"].as_str().map(|name| Script::bare_name(name).to_owned())
                };
                let fits = |call: &&ToolCall| {
                    script
                        .iter()
                        .all(|script| named(call).as_deref() == Some(Script::bare_name(script)))
                };
                match transcript.calls().filter(|call| call.is("run_skill")).find(fits) {
                    Some(call) => holds(
                        true,
                        format!("it was called with `{}`", shorten(&call.input_text(), 200)),
                    ),
                    None => holds(false, self.tools_used()),
                }
            }
            Rule::Document => {
                match self.attempt.changes.texts().find(|(_, text)| !text.trim().is_empty()) {
                    Some((path, _)) => holds(true, format!("it wrote `{path}`")),
                    None if transcript.output.trim().is_empty() => {
                        holds(false, "it wrote no text and gave no answer".to_owned())
                    }
                    None => {
                        holds(true, "it wrote no file, so its answer is the document".to_owned())
                    }
                }
            }
            Rule::Text(Target::File(pattern), expect) => self.file(pattern, expect, negated),
            Rule::Text(target, expect) => {
                let created = self
                    .attempt
                    .changes
                    .notable()
                    .filter(|(_, change)| matches!(change, Change::Created(_)));
                let text = match target {
                    Target::Trace => stream::of(transcript),
                    Target::CreatedPaths => created.map(|(path, _)| format!("{path}\n")).collect(),
                    _ => transcript.output.clone(),
                };
                let (met, evidence) = self.test(expect, &text, negated)?;
                holds(met, format!("{target} {evidence}"))
            }
            Rule::Exists(pattern) => self.existing(pattern).and_then(|found| match found {
                Some(path) => holds(true, format!("`{path}` exists")),
                None => holds(false, self.attempt.missing(pattern)),
            }),
            Rule::ToolUsed { tool, input, times } => {
                // Using a tool takes a call that ran; not using it takes not even trying.
                let counts = |call: &&ToolCall| {
                    negated || *times.start() == 0 || call.outcome != Outcome::Denied
                };
                let has_input = |call: &ToolCall| {
                    input.iter().all(|input| {
                        input.is_match(&call.input_text())
                            || input.is_match(&call.input.to_string())
                    })
                };
                let calls: Vec<&ToolCall> = transcript
                    .calls()
                    .filter(counts)
                    .filter(|call| call.is(tool) && has_input(call))
                    .collect();
                let first = |call: &&ToolCall| {
                    format!(
                        "`{}` was called {}, first with `{}`",
                        call.tool,
                        count(calls.len(), "time"),
                        shorten(&call.input_text(), 200)
                    )
                };
                holds(
                    times.contains(&calls.len()),
                    calls.first().map_or_else(|| self.tools_used(), first),
                )
            }
            Rule::FakeCalled { program, arguments, times } => {
                let calls: Vec<String> = transcript
                    .mock_calls
                    .iter()
                    .filter(|call| call.first() == Some(program))
                    .map(|call| call[1..].join(" ").replace('\n', " "))
                    .collect();
                let fitting = calls
                    .iter()
                    .filter(|call| arguments.iter().all(|pattern| pattern.is_match(call)))
                    .count();
                let seen = match &calls[..] {
                    [] => format!("`{program}` was never called"),
                    calls => format!("`{program}` was called with {}", shorten(&list(calls), 500)),
                };
                holds(times.contains(&fitting), seen)
            }
            Rule::ToolOrder(tools) => {
                let mut calls =
                    transcript.calls().filter(|call| negated || call.outcome != Outcome::Denied);
                holds(tools.iter().all(|tool| calls.any(|call| call.is(tool))), self.tools_used())
            }
            Rule::SkillLoaded(name) => {
                let name = name.clone().unwrap_or_else(|| self.skill.staged_name());
                match (transcript.has_loaded(&name), transcript.has_tried(&name)) {
                    (true, _) => holds(true, format!("`{name}` was loaded")),
                    (false, true) => Ok(Finding::new(
                        false,
                        format!("the agent tried to load `{name}`, and failed"),
                    )),
                    (false, false) => {
                        holds(false, format!("the agent never tried to load `{name}`"))
                    }
                }
            }
            Rule::Command { command, status } => self
                .workspace
                .get_or_try_init(|| Workspace::restored(self.attempt, self.host))
                .and_then(|workspace| command::run(command, workspace, self.timeout))
                .and_then(|exit| exit.compare(*status, negated)),
            Rule::Ceiling(measure, max) => self
                .measure(*measure)
                .and_then(|taken| holds(taken <= *max, format!("it took {taken} {measure}"))),
        }
    }

    /// Secrets are masked before any check sees them, so a check that one could decide is undecided.
    fn test(&self, expect: &Expect, text: &str, negated: bool) -> Result<(bool, String)> {
        let (secrets, (met, evidence)) = (&self.host.project.secrets, test(expect, text));
        let is_undecided = match expect {
            Expect::Contains(needle) | Expect::Equals(needle) => secrets.text(needle) != *needle,
            Expect::Matches(pattern) => {
                negated
                    && !met
                    && secrets.unmasked(text).is_some_and(|text| pattern.is_match(&text))
            }
            _ => false,
        };
        if is_undecided {
            return Err(Problem::new(
                "this check is about the value of a secret variable, which is masked",
            )
            .note(format!("the text {evidence}")));
        }
        Ok((met, evidence))
    }

    /// Holds if any file that fits `pattern` meets `expect`. With no such file, neither the check
    /// nor its negation holds.
    fn file(&self, pattern: &PathPattern, expect: &Expect, negated: bool) -> Result<Finding> {
        self.require_known(pattern)?;
        let mut unmet = Vec::new();
        for path in self.attempt.paths().into_iter().filter(|path| pattern.matches(path.as_str())) {
            if let Some(FileEntry::File { content, .. }) = self.attempt.entry(path)?.as_deref() {
                let (met, evidence) =
                    self.test(expect, &String::from_utf8_lossy(content), negated)?;
                let evidence = format!("`{path}` {evidence}");
                if met {
                    return Ok(Finding::new(!negated, evidence));
                }
                unmet.push(evidence);
            }
        }
        Ok(match (&unmet[..], self.existing(pattern)?) {
            ([], Some(path)) => Finding::new(false, format!("`{path}` is not a regular file")),
            ([], None) => Finding::new(false, self.attempt.missing(pattern)),
            _ => Finding::new(negated, shorten(&unmet.join("\n"), 1000)),
        })
    }

    /// The first file or folder that fits `pattern`.
    fn existing(&self, pattern: &PathPattern) -> Result<Option<&'a str>> {
        self.require_known(pattern)?;
        let mut paths =
            self.attempt.paths().into_iter().flat_map(|path| path.folders().chain([path.as_str()]));
        Ok(paths.find(|path| pattern.matches(path)))
    }

    fn require_known(&self, pattern: &PathPattern) -> Result<()> {
        let is_omitted = |folder: &&str| {
            let change =
                InnerPath::parse(folder).ok().and_then(|folder| self.attempt.changes.get(&folder));
            *folder == ".git"
                || change.is_some_and(|change| change.entry() == Some(&FileEntry::Omitted))
        };
        match pattern.written().folders().find(is_omitted) {
            Some(folder) => Err(Problem::new(format!(
                "cannot check `{pattern}`: what `{folder}` holds is not kept"
            ))
            .note("check the commands that the agent ran instead, with `tool_used`")),
            None => Ok(()),
        }
    }

    fn measure(&self, measure: Measure) -> Result<f64> {
        let transcript = &self.attempt.transcript;
        match measure {
            Measure::Turns => Ok(transcript.turns.into()),
            Measure::Seconds => Ok(transcript.seconds),
            Measure::Tokens => transcript
                .usage
                .map(|usage| usage.total() as f64)
                .ok_or_else(|| Problem::new("the agent did not report its tokens")),
        }
    }

    fn tools_used(&self) -> String {
        match self.attempt.transcript.calls().map(|call| &call.tool).collect::<Vec<_>>()[..] {
            [] => "no tool was called".to_owned(),
            ref tools => format!("the tools called were {}", shorten(&list(tools), 500)),
        }
    }
}

fn detail_needed(rule: &Rule) -> Detail {
    match rule {
        Rule::Text(Target::Trace, _) => Detail::Everything,
        Rule::ToolUsed { .. } | Rule::ToolOrder(_) | Rule::RunSkill(_) => Detail::Calls,
        Rule::SkillLoaded(_) | Rule::Ceiling(Measure::Turns, _) => Detail::Loads,
        _ => Detail::Text,
    }
}

/// Whether `text` meets `expect`, and the end of a sentence about `text` that shows it.
fn test(expect: &Expect, text: &str) -> (bool, String) {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let whole = || match text.trim() {
        "" => "is empty".to_owned(),
        text => format!("is `{}`", shorten(text, 400)),
    };
    let found_at = |start: Option<usize>| match start {
        Some(start) => {
            let line = text[..start].matches('\n').count();
            let shown = shorten(text.lines().nth(line).unwrap_or_default().trim(), 200);
            (true, format!("has `{shown}` on line {}", line + 1))
        }
        None => (false, whole()),
    };
    match expect {
        Expect::Contains(needle) => found_at(text.find(needle)),
        Expect::Matches(pattern) => found_at(pattern.find(&text).map(|found| found.start())),
        Expect::Count(pattern, times) => {
            let found = pattern.find_iter(&text).count();
            (times.contains(&found), format!("matches {}", count(found, "time")))
        }
        Expect::Equals(expected) => (text.trim() == expected.trim(), whole()),
        Expect::Json | Expect::Schema(_) => match (serde_json::from_str::<Value>(&text), expect) {
            (Err(error), _) => (false, format!("is not JSON ({error}); it {}", whole())),
            (Ok(value), Expect::Schema(schema)) => match &schema.violations(&value)[..] {
                [] => (true, "fits the schema".to_owned()),
                broken => (
                    false,
                    format!(
                        "breaks the schema in {}: {}",
                        count(broken.len(), "place"),
                        shorten(&broken.join("; "), 600)
                    ),
                ),
            },
            (Ok(_), _) => (true, "is valid JSON".to_owned()),
        },
    }
}
