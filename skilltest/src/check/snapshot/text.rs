//! The text of a snapshot. Users store it, so a change here breaks every one of theirs.

use std::fmt::Write;

use crate::attempt::{Attempt, FileEntry};
use crate::check::verdict::Verdict;
use crate::files::{InnerPath, digest};
use crate::problem::Result;
use crate::settings::{Mask, Redactions};

pub(super) fn render(
    attempt: &Attempt,
    verdicts: &[Verdict],
    files: &[InnerPath],
    secrets: &Mask,
    redactions: &Redactions,
) -> Result<String> {
    let mut text = String::new();
    let mut section = |title: &str, lines: Vec<String>| {
        let _ = writeln!(text, "{title}:{}", if lines.is_empty() { " none" } else { "" });
        for line in lines {
            let _ = writeln!(text, "  {}", line.replace('\n', "\n    "));
        }
    };
    let skills = attempt.transcript.skills_loaded();
    section("skills loaded", skills.into_iter().map(str::to_owned).collect());
    let changes = attempt.changes.notable();
    section("files", changes.map(|(path, change)| format!("{} {path}", change.verb())).collect());
    let verdict = |verdict: &Verdict| {
        format!("{} {}", if verdict.passed { "passed" } else { "FAILED" }, verdict.text)
    };
    section("checks", verdicts.iter().map(verdict).collect());

    for path in files {
        let content = match attempt.entry(path)?.as_deref() {
            Some(entry @ FileEntry::File { content, .. }) if entry.text().is_none() => {
                format!("{} {}", entry.describe(), digest(content))
            }
            Some(entry) => entry.describe(),
            None => "(no such file)".to_owned(),
        };
        let _ = write!(text, "\n==> {path} <==\n{}\n", content.trim_end());
    }
    let text = secrets.text(&text).replace("\r\n", "\n").replace('\r', "␍");
    Ok(redactions.apply(text).trim_end().to_owned())
}
