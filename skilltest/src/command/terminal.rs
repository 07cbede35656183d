//! What the command prints. anstream drops the colours where they are not wanted.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};

use crate::check::Scorecard;
use crate::engine::Engine;
use crate::problem::{Problem, escape_for_terminal};
use crate::run::{Conclusion, Record, Source, Status};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// Ignores write errors: a closed pipe, as with `| head`, is no reason to stop or to panic.
pub(super) fn line(text: impl Display) {
    let _ = writeln!(anstream::stdout(), "{text}");
}

pub(super) fn error(problem: &Problem) {
    labelled(Status::Failed, "error", problem);
}

pub(super) fn warning(problem: &Problem) {
    labelled(Status::Error, "warning", problem);
}

pub(super) fn scorecard(scorecard: &Scorecard) {
    for result in &scorecard.results {
        let status = if result.passed { Status::Passed } else { Status::Failed };
        let style = style(status);
        let name = Problem::new(format!("{} ({})", result.name, result.weight));
        line(format_args!("        {style}{status}{style:#} {}/2 {name}", result.score));
    }
    line(format_args!("        {BOLD}{}{BOLD:#}", scorecard.summary()));
}

/// One line of `doctor`.
pub(super) fn finding(topic: &str, finding: Result<impl Display, &Problem>) {
    let style = style(if finding.is_ok() { Status::Passed } else { Status::Failed });
    match finding {
        Ok(text) => line(format_args!("{style}ok{style:#}      {topic:<11}{text}")),
        Err(problem) => {
            let problem = problem.to_string().replace('\n', "\n                ");
            line(format_args!("{style}missing{style:#} {topic:<11}{problem}"));
        }
    }
}

/// Prints a remark that is no part of the result, on stderr so that it stays out of a pipe.
pub(super) fn aside(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

fn labelled(tone: Status, label: &str, problem: &Problem) {
    let style = style(tone);
    aside(format_args!("{style}{label}{style:#}: {problem}"));
}

fn style(status: Status) -> Style {
    match status {
        Status::Passed => AnsiColor::Green.on_default().bold(),
        Status::Failed => AnsiColor::Red.on_default().bold(),
        Status::Error => AnsiColor::Yellow.on_default().bold(),
        Status::Skipped => DIM,
    }
}

pub(super) fn heading(text: impl Display) {
    line(format_args!("\n{BOLD}{text}{BOLD:#}"));
}

/// A heading with indented lines, which are escaped since they may hold users' and agents' text.
pub(super) fn section(title: &str, lines: impl IntoIterator<Item = String>) {
    heading(escape_for_terminal(title));
    lines.into_iter().for_each(|text| line(format_args!("  {}", escape_for_terminal(&text))));
}

pub(super) fn outcome(status: Status, word: &str, text: &str) {
    let style = style(status);
    line(format_args!("{style}{word:>7}{style:#} {}", escape_for_terminal(text)));
}

pub(super) fn diff(diff: &str) {
    line("");
    for text in diff.lines() {
        let style = match text.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => DIM,
        };
        line(format_args!("{style}{}{style:#}", escape_for_terminal(text)));
    }
}

/// Prints the result of a test that has just ended.
pub(super) fn record(record: &Record) {
    let style = style(record.effective_status());
    let time = match record.source {
        Some(Source::Live) => format!(" {DIM}({:.1} s){DIM:#}", record.seconds),
        Some(Source::Replayed) => format!(" {DIM}(replayed){DIM:#}"),
        None => String::new(),
    };
    line(format_args!("{style}{:>7}{style:#} {}{time}", record.word(), record.name));
    if record.status == Status::Passed {
        for text in record.repeats() {
            line(format_args!("        {DIM}{}{DIM:#}", escape_for_terminal(&text)));
        }
        record.warnings().for_each(|problem| warning(&problem));
    }
}

/// Why any test did not pass, what the tests show together, and the totals.
pub(super) fn conclusion(conclusion: &Conclusion) {
    // Tests with the same cause, such as a dead agent or a missing key, are reported together.
    let cause = |record: &Record| match (record.status, &record.errors()[..]) {
        (Status::Skipped, _) => record.message.clone(),
        (Status::Error, [error]) => error.problem.to_string(),
        _ => record.name.clone(),
    };
    let mut not_passed: Vec<&Record> =
        conclusion.records.iter().filter(|record| record.status != Status::Passed).collect();
    // Leave out flaky tests that are known failures, since the summaries list their checks.
    not_passed.retain(|record| record.known_failure.is_none() || record.flaky.is_none());
    not_passed
        .sort_by_cached_key(|record| (record.effective_status(), record.status, cause(record)));
    for same in not_passed.chunk_by(|a, b| cause(a) == cause(b)) {
        let others =
            if same.len() > 1 { format!(" and {} more", same.len() - 1) } else { String::new() };
        let label = if same[0].status == Status::Skipped { "skipped: " } else { "" };
        heading(format_args!("---- {}{others} ----", same[0].name));
        line(format_args!("{label}{}", same[0].message));
    }
    conclusion.summaries.iter().for_each(|summary| section(&summary.title(), summary.lines()));
    let collisions = conclusion.run.collisions.lines();
    if !collisions.is_empty() {
        section("collisions", collisions);
    }
    for (status, problem) in &conclusion.problems {
        let style = style(*status);
        line(format_args!("\n{style}{status}{style:#}: {problem}"));
    }
    heading(&conclusion.run.totals);
}

/// The last lines of a run: what it cost and where its files are.
pub(super) fn closing_lines(engine: &Engine) {
    if let Some(closing_lines) = engine.closing_lines() {
        line(closing_lines);
    }
}
