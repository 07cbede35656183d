//! The rules about files.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::observation::Observation;
use super::text;
use super::wrapped_lines::WrappedLines;
use crate::attempt::{Change, FileEntry};
use crate::check::evidence::Evidence;
use crate::check::passage::Passage;
use crate::document::{ContentKind, OfficeFormat};
use crate::files::InnerPath;
use crate::problem::{Result, count, shorten};
use crate::suite::{Expect, PathPattern};

/// The magic bytes of PDF and Office files. A check for one is about the format, not the text.
const SIGNATURES: &[&str] = &["%PDF", "PK"];

pub(super) fn exists(pattern: &PathPattern, evidence: &Evidence<'_>) -> Observation {
    match first_fit(pattern, &evidence.paths(pattern)) {
        Some(path) => Observation::found(true, format!("`{path}` exists")),
        None => Observation::found(false, evidence.missing(pattern)),
    }
}

pub(super) fn created(pattern: &PathPattern, evidence: &Evidence<'_>) -> Observation {
    let is_old = |path: &InnerPath| evidence.was_staged(path);
    let (old, new) = evidence.paths(pattern).into_iter().partition(is_old);
    match (first_fit(pattern, &new), first_fit(pattern, &old)) {
        (Some(path), _) => Observation::found(true, format!("`{path}` exists")),
        (None, Some(path)) => Observation::found(
            false,
            format!("`{path}` was there from the start, and only new files count"),
        ),
        (None, None) => Observation::found(false, evidence.missing(pattern)),
    }
}

pub(super) fn how_many(
    pattern: &PathPattern,
    times: &RangeInclusive<usize>,
    evidence: &Evidence<'_>,
) -> Observation {
    let found =
        evidence.paths(pattern).iter().filter(|path| pattern.matches(path.as_str())).count();
    Observation::counted(found, times, format!("it fits {}", count(found, "file")))
}

/// Holds if any file that fits `pattern` meets `expect`. With no such file, neither the check nor
/// its negation holds.
pub(super) fn content(
    pattern: &PathPattern,
    expect: &Expect,
    negated: bool,
    evidence: &Evidence<'_>,
) -> Result<Observation> {
    let (paths, mut others) = (evidence.paths(pattern), Vec::new());
    for path in paths.iter().filter(|path| pattern.matches(path.as_str())) {
        let Some(content) = evidence.file(path)? else { continue };
        let seen =
            in_file(path, &content, expect, negated, evidence)?.about(format_args!("`{path}`"));
        if seen.holds == Some(true) && seen.is_certain {
            return Ok(seen);
        }
        others.push(seen);
    }
    if let Some(met) = others.iter().position(|seen| seen.holds == Some(true)) {
        return Ok(others.swap_remove(met));
    }
    let unmet = Vec::from_iter(others.into_iter().map(|seen| seen.words)).join("\n");
    Ok(match first_fit(pattern, &paths) {
        _ if !unmet.is_empty() => Observation::so_far(false, shorten(&unmet, 1000)),
        Some(path) => Observation::neither(format!("`{path}` is not a regular file")),
        None => Observation::neither(evidence.missing(pattern)),
    })
}

fn in_file(
    path: &InnerPath,
    content: &[u8],
    expect: &Expect,
    negated: bool,
    evidence: &Evidence<'_>,
) -> Result<Observation> {
    let reading = evidence.reading(path, content, expect.is_about_ascii());
    let observe = |text: &str| text::observe(expect, &evidence.passage(text));
    let seen = observe(reading.labelled())?;
    let is_about_format = expect.sought().is_some_and(|sought| {
        SIGNATURES.iter().any(|start| sought.trim_start_matches('^').starts_with(start))
    });
    let other_texts = match reading.kind {
        ContentKind::Text => return Ok(seen),
        ContentKind::Picture(_) | ContentKind::Binary => {
            return Ok(Observation { words: "has that among its bytes".to_owned(), ..seen });
        }
        // In an unknown encoding, only a match of ASCII text is certain.
        ContentKind::Garbled => {
            return Ok(Observation {
                is_certain: seen.is_certain && expect.is_about_ascii(),
                ..seen
            });
        }
        _ if seen.holds == Some(true) || expect.sought().is_none() => return Ok(seen),
        _ if is_about_format => {
            vec![String::from_utf8_lossy(&content[..content.len().min(8)]).into_owned()]
        }
        ContentKind::Document(OfficeFormat::Pdf) => {
            let passage = evidence.passage(reading.labelled());
            let lines = WrappedLines::of(&passage);
            match expect {
                Expect::Contains(phrase) if lines.contain(phrase) => {
                    return Ok(Observation::found(true, "has that across the end of a line"));
                }
                Expect::Contains(_) => return Ok(seen),
                _ => lines.joined(),
            }
        }
        // Anyone who gets the file can find what it hides, but no reader is told that.
        ContentKind::Document(_) if negated => reading.revealed.clone(),
        ContentKind::Document(_) => return Ok(seen),
    };
    for text in &other_texts {
        let other = observe(text)?;
        if other.holds == Some(true) {
            let place =
                if reading.revealed.is_empty() { "" } else { ", with its hidden and deleted text" };
            return Ok(Observation { words: other.words + place, ..other });
        }
    }
    Ok(seen)
}

pub(super) fn created_paths(evidence: &Evidence<'_>) -> Passage {
    let created =
        evidence.changes().notable().filter(|(_, change)| matches!(change, Change::Created(_)));
    evidence.passage(&created.map(|(path, _)| format!("{path}\n")).collect::<String>())
}

/// The agent wrote a file that is not blank, or gave an answer.
pub(super) fn any_result(evidence: &Evidence<'_>) -> Observation {
    let has_content = |change: &Change| match change.entry() {
        Some(FileEntry::File { content, .. }) => !content.trim_ascii().is_empty(),
        entry => matches!(entry, Some(FileEntry::External(_))),
    };
    match evidence.changes().outputs().find(|(_, change)| has_content(change)) {
        Some((path, _)) => Observation::found(true, format!("it wrote `{path}`")),
        None if evidence.output().text.trim().is_empty() => {
            Observation::found(false, "it wrote no text and gave no answer")
        }
        None => Observation::found(true, "it wrote no file, so its answer is the document"),
    }
}

/// The first file or folder that fits `pattern`.
fn first_fit<'p>(pattern: &PathPattern, paths: &'p BTreeSet<InnerPath>) -> Option<&'p str> {
    let mut all = paths.iter().flat_map(|path| path.folders().chain([path.as_str()]));
    all.find(|path| pattern.matches(path))
}
