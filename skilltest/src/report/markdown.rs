//! `summary.md`, for a pull request. Users' and agents' text appears only in code blocks, where it
//! can neither link, nor mention, nor format.

use super::reporter::Reporter;
use crate::files::disk;
use crate::problem::{Result, count, shorten};
use crate::run::{Conclusion, RunFolder, Status};

/// GitHub takes 65,536 characters in a comment.
const ROOM: usize = 28_000;

pub(super) struct Markdown;

impl Reporter for Markdown {
    fn end(&self, folder: &RunFolder, conclusion: &Conclusion) -> Result<()> {
        disk::write(&folder.path.join("summary.md"), markdown(conclusion))
    }
}

fn markdown(conclusion: &Conclusion) -> String {
    let Conclusion { run, records, summaries, problems } = conclusion;
    let mut page =
        format!("## skilltest: {}\n\n{}\n", run.totals, run.totals.bill().replace('$', "\\$"));
    page += &section(
        "The run",
        problems.iter().map(|(status, problem)| format!("{status}: {problem}")),
    );
    let not_passed = records.iter().filter(|record| record.status <= Status::Error);
    page += &section(
        "Failures and errors",
        not_passed
            .map(|record| format!("---- {} ----\n{}", record.name, shorten(&record.message, 1500))),
    );
    page + &section(
        "Skills",
        summaries
            .iter()
            .map(|summary| format!("{}\n{}", summary.title(), summary.lines().join("\n"))),
    )
}

fn section(title: &str, mut items: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    while text.len() < ROOM
        && let Some(item) = items.next()
    {
        text += &(item + "\n\n");
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let rest = match items.count() {
        0 => String::new(),
        rest => format!("\nThe report has {}.\n", count(rest, "more item")),
    };
    if text.is_empty() {
        text
    } else {
        format!("\n### {title}\n\n{fence}text\n{}\n{fence}\n{rest}", text.trim_end())
    }
}
