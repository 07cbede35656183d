//! `summary.md`, for a pull request. Users' and agents' text appears only in code blocks, where it
//! can neither link, nor mention, nor format.

use super::reporter::Reporter;
use crate::files::disk;
use crate::problem::{Result, count, printable, shorten};
use crate::run::{BehaviourChange, Conclusion, RunFolder, Status, Summary};
use crate::statistics::Rate;

/// Past this size a section takes no further item, since GitHub allows 65,536 characters in a comment.
const SECTION_BYTES: usize = 5_000;

pub(super) struct Markdown;

impl Reporter for Markdown {
    fn end(&self, folder: &RunFolder, conclusion: &Conclusion) -> Result<()> {
        disk::write(&folder.path.join("summary.md"), markdown(conclusion))
    }
}

fn markdown(conclusion: &Conclusion) -> String {
    let Conclusion { run, records, summaries, problems } = conclusion;
    let bill = run.totals.bill().replace('$', "\\$");
    let problems = problems.iter().map(|(status, problem)| format!("{status}: {problem}"));
    let not_passed = records
        .iter()
        .filter(|record| record.effective_status() <= Status::Error)
        .map(|record| format!("---- {} ----\n{}", record.name, shorten(&record.message, 1500)));
    let known = records
        .iter()
        .filter_map(|record| Some(format!("{}: {}", record.name, record.known_failure.as_ref()?)));
    let flaky = records.iter().filter_map(|record| {
        let Rate { hits, of } = record.flaky.filter(|_| record.known_failure.is_none())?;
        Some(format!("{}: {hits} of {of} attempts on this version passed", record.name))
    });
    let persons = records.iter().flat_map(|record| {
        record.attempts.iter().flat_map(|attempt| {
            attempt.persons_words().map(|words| format!("{}: {words}", record.name))
        })
    });
    let changes = Vec::from_iter(records.iter().filter_map(BehaviourChange::of_record));
    let changes = BehaviourChange::paragraphs(&changes);
    format!("## skilltest: {}\n\n{bill}\n", run.totals)
        + &section("What changed from the baseline", changes.into_iter())
        + &section("The run", problems)
        + &section("Failures and errors", not_passed)
        + &section("Flaky tests", flaky)
        + &section("Known failures", known)
        + &section("People's verdicts", persons)
        + &section(
            "Collisions",
            Some(run.collisions.lines().join("\n")).into_iter().filter(|table| !table.is_empty()),
        )
        + &section("Skills", summaries.iter().map(Summary::text))
}

fn section(title: &str, mut items: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    while text.len() < SECTION_BYTES
        && let Some(item) = items.next()
    {
        text += &(printable(&shorten(&item, SECTION_BYTES)) + "\n\n");
    }
    if text.is_empty() {
        return text;
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let rest = match items.count() {
        0 => String::new(),
        rest => format!("\nThe report has {}.\n", count(rest, "more item")),
    };
    format!("\n### {title}\n\n{fence}text\n{}\n{fence}\n{rest}", text.trim_end())
}
