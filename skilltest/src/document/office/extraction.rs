//! What has been read of a document so far, and how much more may be unpacked.

use std::collections::HashSet;
use std::fmt::Display;

use crate::document::format::{Extracted, OfficeFormat, TextVersion};
use crate::document::label::{find_labels, label};
use crate::problem::{Problem, Result};

/// The most reasons for unread text that are listed, since a scanned book has one for every page.
const MAX_REASONS: usize = 5;

#[derive(Default)]
pub(super) struct Extraction {
    pub version: TextVersion,
    /// The ids of the Word styles that hide text.
    pub hiding_styles: HashSet<String>,
    pub has_versions: bool,
    pub concealed: Vec<String>,
    pub unknown_values: Option<String>,
    pub pictures: usize,
    text: String,
    reasons: Vec<String>,
    limit: u64,
    unpacked: u64,
}

impl Extraction {
    pub fn new(limit: u64) -> Self {
        Self { limit, ..Self::default() }
    }

    /// How many more bytes may be unpacked.
    pub fn room(&self) -> usize {
        usize::try_from(self.limit - self.unpacked).unwrap_or(usize::MAX)
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.room() {
            return Err(self.too_large());
        }
        self.unpacked += bytes as u64;
        Ok(())
    }

    pub fn too_large(&self) -> Problem {
        Problem::new(format!("it unpacks to more than {} bytes", self.limit))
            .note("raise `max_unpacked_bytes` if that is intended")
    }

    /// Adds `text`. The limit applies to the output too, because a small file can repeat one string without end.
    pub fn write(&mut self, text: &str) -> Result<()> {
        if (self.text.len() + text.len()) as u64 > self.limit {
            return Err(self.too_large());
        }
        self.text.push_str(text);
        Ok(())
    }

    /// Writes `text` and ends the line, unless it is blank.
    pub fn line(&mut self, text: &str) -> Result<()> {
        match text.trim_end() {
            "" => Ok(()),
            text => self.write(text).and_then(|()| self.write("\n")),
        }
    }

    pub fn heading(&mut self, heading: &str) -> Result<()> {
        self.named_heading(heading, "")
    }

    /// Writes a heading with a `name` that comes from the document itself, such as a sheet's.
    pub fn named_heading(&mut self, heading: &str, name: &str) -> Result<()> {
        if !self.text.is_empty() {
            self.write("\n")?;
        }
        self.line(&(label(heading) + name))
    }

    /// Writes `text` under `heading`, or nothing if it is blank.
    pub fn section(&mut self, heading: &str, text: &str) -> Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        self.heading(heading)?;
        self.line(text)
    }

    /// Notes that something which may hold text was not read.
    pub fn skipped(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        if self.reasons.len() <= MAX_REASONS && !self.reasons.contains(&reason) {
            let is_full = self.reasons.len() == MAX_REASONS;
            self.reasons.push(if is_full { "and more".into() } else { reason });
        }
    }

    pub fn finish(self, format: OfficeFormat) -> Extracted {
        let Self {
            text: labelled, reasons, pictures, unknown_values, has_versions, concealed, ..
        } = self;
        let (text, unread) =
            (find_labels(&labelled).0, (!reasons.is_empty()).then(|| reasons.join("; ")));
        Extracted {
            format,
            text,
            labelled,
            unread,
            pictures,
            unknown_values,
            has_versions,
            concealed,
        }
    }
}

pub(super) fn damaged(cause: impl Display) -> Problem {
    Problem::new(format!("it is damaged: {cause}"))
}

pub(super) fn encrypted() -> Problem {
    Problem::new("it is encrypted")
}
