//! The patterns of checks: over text, and over paths.

use std::fmt::{self, Display};
use std::ops::Deref;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;

use crate::files::InnerPath;
use crate::problem::{Problem, Result};

/// A regular expression with its flags. It is shown as it was written, without them.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    written: String,
}

/// A path in the workspace, or a glob over such paths.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    written: InnerPath,
    glob: Option<GlobMatcher>,
}

impl Pattern {
    /// `flags` are letters, as in `(?im)`.
    pub fn new(written: &str, flags: &str) -> Result<Self, regex::Error> {
        let regex = match flags {
            "" => Regex::new(written),
            _ => Regex::new(&format!("(?{flags}){written}")),
        };
        Ok(Self { regex: regex?, written: written.to_owned() })
    }

    pub fn written(&self) -> &str {
        &self.written
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.regex
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl PathPattern {
    pub fn parse(written: &str) -> Result<Self> {
        let written = InnerPath::parse(written)?;
        let glob =
            written.as_str().contains(['*', '?', '{']).then(|| glob(written.as_str())).transpose();
        Ok(Self { glob: glob.map_err(|error| Problem::new(error.to_string()))?, written })
    }

    pub fn matches(&self, path: &str) -> bool {
        path == self.written.as_str() || self.glob.as_ref().is_some_and(|glob| glob.is_match(path))
    }

    /// Whether it could fit `path`, something below it or a folder above it.
    pub fn may_reach(&self, path: &InnerPath) -> bool {
        let parts = self.written.as_str().split('/').zip(path.as_str().split('/'));
        // After these, the parts of the two no longer line up.
        let mut aligned = parts.take_while(|(part, _)| *part != "**" && !part.contains('{'));
        aligned.all(|(part, name)| part == name || glob(part).is_ok_and(|glob| glob.is_match(name)))
    }

    /// Whether `folder` is spelt out in it.
    pub fn names(&self, folder: &str) -> bool {
        self.written.as_str().split('/').any(|part| part == folder)
    }

    pub fn written(&self) -> &InnerPath {
        &self.written
    }

    pub fn literal(written: InnerPath) -> Self {
        Self { written, glob: None }
    }
}

impl Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

fn glob(written: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(written).literal_separator(true).build()?.compile_matcher())
}
