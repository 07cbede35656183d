//! `summary.md`, for a pull request. Users' and agents' text appears only in code blocks, where it
//! can neither link, nor mention, nor format.

use super::reporter::Reporter;
use crate::files::disk;
use crate::problem::{Result, count, printable, shorten};
use crate::run::{Conclusion, RunFolder, Status, Summary};

/// The size at which a section is cut off, since GitHub allows 65,536 characters in a comment.
const SECTION_BYTES: usize = 19_000;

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
        .filter(|record| record.status <= Status::Error)
        .map(|record| format!("---- {} ----\n{}", record.name, shorten(&record.message, 1500)));
    format!("## skilltest: {}\n\n{bill}\n", run.totals)
        + &section("The run", problems)
        + &section("Failures and errors", not_passed)
        + &section("Skills", summaries.iter().map(Summary::text))
}

fn section(title: &str, mut items: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    while text.len() < SECTION_BYTES
        && let Some(item) = items.next()
    {
        text += &(printable(&item) + "\n\n");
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
