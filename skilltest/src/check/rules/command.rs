//! Runs a check's command. It may run what the agent wrote, so it is isolated like the agent.

use json::{Value, json};

use super::observation::Observation;
use super::text;
use crate::attempt::Outcome;
use crate::check::evidence::Evidence;
use crate::check::passage::Passage;
use crate::document::json_objects;
use crate::problem::{Problem, Result, shorten};
use crate::suite::{Expect, Interpreter, Measure, Rule, SuiteCommand};
use crate::workspace::{CommandExit, Launch};

/// The shell's exit statuses for a program that it could not start or find, then its messages.
const NOT_STARTED: &[i32] = &[126, 127];
const NOT_FOUND: &[&str] =
    &[": not found", ": command not found", ": Permission denied", "': No such file or directory"];

/// The statuses after SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV and SIGTERM, and -1 for a
/// signal that ended the shell itself.
const CRASHED: &[i32] = &[132, 134, 135, 136, 137, 139, 143, -1];
const CRASHES: &[&str] =
    &["Segmentation fault", "Segmentation fault (core dumped)", "Aborted", "Aborted (core dumped)"];

/// The stdin of `command`: what it is told about the attempt.
pub(super) fn input(command: &SuiteCommand, evidence: &Evidence<'_>) -> String {
    match command.interpreter {
        Interpreter::Shell | Interpreter::Bash | Interpreter::Python => String::new(),
        Interpreter::BashOnOutput => evidence.output().text,
        Interpreter::PythonExpression => facts(&command.text, evidence).to_string(),
    }
}

/// The facts that `expression` names. Others are not read, so their gaps do not leave it undecided.
fn facts(expression: &str, evidence: &Evidence<'_>) -> Value {
    let calls = || {
        let calls = evidence.calls_with_results().into_iter().map(|call| {
            let success = call.outcome == Outcome::Worked;
            json!({"name": call.tool, "arguments": call.input, "result": call.output, "success": success})
        });
        calls.collect()
    };
    let facts: [(&str, &dyn Fn() -> Value); 4] = [
        ("output", &|| evidence.output().text.into()),
        ("tool_calls", &calls),
        ("duration_ms", &|| (1000.0 * evidence.measure(Measure::Seconds)).into()),
        // Always empty, since an attempt that ended in an error is never graded.
        ("errors", &|| json!([])),
    ];
    let named = facts.into_iter().filter(|(name, _)| expression.contains(name));
    named.map(|(name, fact)| (name, fact())).collect()
}

/// What the `exit` of its command shows about `rule`, which must be a rule with a command.
pub(super) fn observe(rule: &Rule, negated: bool, exit: &CommandExit) -> Result<Observation> {
    match rule {
        Rule::Command { command, status: expected, prints } => {
            printed(exit, prints, status(exit, &command.text, *expected, negated)?)
        }
        Rule::Scored { least, .. } => score(exit, *least),
        _ => unreachable!("no other rule has a command"),
    }
}

/// Whether what the command printed meets all of `prints`, once it has exited as it should.
fn printed(
    exit: &CommandExit,
    prints: &[(Expect, bool)],
    so_far: Observation,
) -> Result<Observation> {
    for (expect, negated) in prints.iter().filter(|_| so_far.holds == Some(true)) {
        let seen = text::observe(expect, &Passage::new(stdout(exit)?, &[]))?;
        if seen.holds == Some(*negated) {
            return Ok(Observation::so_far(false, seen.about("what it printed").words));
        }
    }
    Ok(so_far)
}

/// Reads a grader's score. Without one the grader has crashed, which is an error, not a failure.
fn score(exit: &CommandExit, least: f64) -> Result<Observation> {
    let stdout = stdout(exit)?;
    let result = json_objects(stdout)
        .into_iter()
        .rfind(|object| !object["score"].is_null())
        .unwrap_or_default();
    let score = result["score"].as_f64().or_else(|| result["score"].as_str()?.parse().ok());
    let score = score.filter(|score| score.is_finite()).ok_or_else(|| {
        Problem::new("the grader printed no JSON with a `score`")
            .note(format!("it exited with status {}\n{}", exit.status, exit.ending).trim_end())
    })?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let failed =
        result["checks"].as_array().into_iter().flatten().filter(|check| check["passed"] == false);
    let details =
        failed.map(|check| format!("\n{}: {}", text(&check["name"]), text(&check["message"])));
    let words =
        format!("its score is {score}. {}{}", text(&result["details"]), String::from_iter(details));
    let seen = Observation::so_far(score >= least, shorten(words.trim_end(), 1000));
    Ok(Observation { credit: Some(score.clamp(0.0, 1.0)), ..seen })
}

fn stdout(exit: &CommandExit) -> Result<&str> {
    exit.stdout
        .as_deref()
        .ok_or_else(|| Problem::new("the check's command printed more than 1 MiB"))
}

/// Compares the exit status with `expected`. It is an error if the command crashed or was not
/// found, unless `expected` is such a status.
fn status(exit: &CommandExit, command: &str, expected: i32, negated: bool) -> Result<Observation> {
    let words = format!("it exited with status {}\n{}", exit.status, exit.ending);
    let words = words.trim_end();
    // A pipeline or `!` hides those statuses, so search the output too. Messages from inner
    // programs, which may have recovered, count only if the check passes by failing.
    let hopes_for_failure = negated || inverts(command);
    let has_fallback = command
        .split("||")
        .skip(1)
        .any(|rest| !matches!(rest.split_whitespace().next(), Some("exit" | "false")));
    let says = |endings: &[&str]| {
        let mut lines = exit
            .ending
            .lines()
            .map(str::trim_end)
            .filter(|line| hopes_for_failure || is_the_shells(line));
        !has_fallback
            && lines.any(|line| {
                endings.iter().any(|end| line.ends_with(end)) && is_about_a_program(line)
            })
    };
    let troubles =
        [(NOT_STARTED, NOT_FOUND, "could not be started"), (CRASHED, CRASHES, "crashed")];
    let has_happened = |(statuses, endings, _): &(&[i32], &[&str], &str)| {
        !statuses.contains(&expected) && (statuses.contains(&exit.status) || says(endings))
    };
    match troubles.into_iter().find(has_happened) {
        Some((.., trouble)) => {
            let hint = "a script beside the suite is at `$SUITE_DIR/…`";
            let is_script = exit.status == 127
                && command.contains('.')
                && !command.contains(SuiteCommand::VARIABLE);
            Err(Problem::new(format!("the check's command {trouble}"))
                .note(words)
                .notes(is_script.then(|| hint.to_owned())))
        }
        None => Ok(Observation::so_far(exit.status == expected, words)),
    }
}

/// Whether `command` may turn a failure into success with the shell's `!`.
pub(super) fn inverts(command: &str) -> bool {
    command.contains("! ")
}

/// Whether `line` is about starting a program. `cat` and `grep` use the same words for a file.
fn is_about_a_program(line: &str) -> bool {
    let speaker = line.split(':').next().unwrap_or_default();
    speaker.ends_with("sh") || speaker.ends_with("env") || CRASHES.contains(&line)
}

/// Whether `line` comes from the shell that runs the command, and not from a program in it.
fn is_the_shells(line: &str) -> bool {
    let (shell, _) = Launch::shell("");
    line.starts_with(&format!("{}: ", shell.display())) || CRASHES.contains(&line.trim_end())
}
