//! The text of a snapshot. Users commit it, so a change here breaks all their snapshots.

use std::fmt::Write;

use crate::attempt::{Attempt, FileEntry};
use crate::check::verdict::Verdict;
use crate::document::{ContentKind, Reading};
use crate::files::{InnerPath, digest};
use crate::mask::Masked;
use crate::problem::Result;
use crate::settings::Redactions;

/// Renders a snapshot. `read` extracts a file's text. If it gives `None`, a binary file is hashed.
pub(super) fn render(
    attempt: &Attempt,
    verdicts: &[Verdict],
    files: &[InnerPath],
    max_unpacked_bytes: u64,
    redactions: &Redactions,
    read: impl Fn(&[u8]) -> Option<String>,
) -> Result<Masked<String>> {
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
        let content = match attempt
            .shown_entry(path, max_unpacked_bytes)?
            .as_ref()
            .map(FileEntry::loaded)
            .transpose()?
            .as_deref()
        {
            Some(entry @ FileEntry::File { content, .. }) => {
                read(content).unwrap_or_else(|| match entry.text() {
                    Some(text) => text.to_owned(),
                    None => format!("{} {}", entry.describe(), digest(content)),
                })
            }
            Some(entry) => entry.describe(),
            None => "(no such file)".to_owned(),
        };
        let _ = write!(text, "\n==> {path} <==\n{}\n", content.trim_end());
    }
    // Mask before the redactions as well as after, since a redaction could split a secret.
    let text = attempt.secrets().text(&text).replace("\r\n", "\n").replace('\r', "␍");
    Ok(attempt.secrets().apply(redactions.apply(text).trim_end().to_owned()))
}

pub(super) fn of_document(content: &[u8], max_unpacked_bytes: u64) -> Option<String> {
    let Reading { kind, text, unread, .. } = Reading::of(content, max_unpacked_bytes);
    match (kind, unread) {
        (ContentKind::Text | ContentKind::Document(_), None) => Some(text),
        // Add the hash, so that a change in the unreadable part still changes the snapshot.
        (ContentKind::Document(_), Some(why)) => {
            Some(format!("{text}\n({why}) {}", digest(content)))
        }
        _ => None,
    }
}
