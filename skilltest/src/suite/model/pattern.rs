//! The patterns of checks: over text, and over paths.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;

use crate::files::InnerPath;
use crate::problem::{Problem, Result};

/// The time limit and the step limit for a backtracking search.
const MAX_SEARCH: Duration = Duration::from_secs(5);
const MAX_BACKTRACKS: usize = 50_000_000;

/// A regular expression with its flags. `Display` shows it as written, without the flags.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    matcher: Matcher,
    written: String,
}

#[derive(Clone, Debug)]
enum Matcher {
    Linear(Regex),
    /// Used only for look-around and backreferences, since it can take exponential time.
    Backtracking(Arc<fancy_regex::Regex>),
    /// A JavaScript pattern, which also backtracks. `source` is the pattern with its flags.
    JavaScript {
        regex: Arc<regress::Regex>,
        source: String,
    },
}

/// A path in the workspace, or a glob over such paths.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    written: InnerPath,
    glob: Option<GlobMatcher>,
}

impl Pattern {
    /// `flags` are letters, as in `(?im)`.
    pub fn new(written: &str, flags: &str) -> Result<Self> {
        let linear = Regex::new(&with_flags(written, flags)).map(Matcher::Linear);
        let matcher = linear.or_else(|error| {
            // `[^]` is how JavaScript says "any character".
            let source = with_flags(&written.replace("[^]", r"[\s\S]"), flags);
            let built =
                fancy_regex::RegexBuilder::new(&source).backtrack_limit(MAX_BACKTRACKS).build();
            built.map(|regex| Matcher::Backtracking(Arc::new(regex))).map_err(|second| {
                let error = error.to_string();
                let first = error.rsplit("error: ").next().unwrap_or(&error);
                let cause =
                    if first.ends_with("not supported") { &second.to_string() } else { first };
                Problem::new(format!("invalid pattern: {cause}"))
            })
        })?;
        Ok(Self { matcher, written: written.to_owned() })
    }

    /// Compiles with JavaScript's rules: `\w` and `\b` are ASCII-only, and `\<` is a literal.
    pub fn javascript(written: &str, flags: &str) -> Result<Self> {
        let regex = regress::Regex::with_flags(written, flags)
            .map_err(|error| Problem::new(format!("invalid JavaScript pattern: {error}")))?;
        let source = with_flags(written, flags);
        let matcher = Matcher::JavaScript { regex: Arc::new(regex), source };
        Ok(Self { matcher, written: written.to_owned() })
    }

    pub fn written(&self) -> &str {
        &self.written
    }

    /// The pattern with its flags.
    pub fn source(&self) -> &str {
        match &self.matcher {
            Matcher::Linear(regex) => regex.as_str(),
            Matcher::Backtracking(regex) => regex.as_str(),
            Matcher::JavaScript { source, .. } => source,
        }
    }

    /// Whether a match may depend on text that lies far from it.
    pub fn looks_around(&self) -> bool {
        match self.matcher {
            Matcher::Linear(_) => false,
            Matcher::Backtracking(_) => true,
            Matcher::JavaScript { .. } => {
                ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|opening| self.written.contains(opening))
            }
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        Ok(self.find_all(text)?.next().is_some())
    }

    /// The ranges of all matches. A search that takes too long is an error, and not "no match".
    pub fn find_all<'a>(
        &'a self,
        text: &'a str,
    ) -> Result<Box<dyn Iterator<Item = Range<usize>> + 'a>> {
        if let Matcher::Linear(regex) = &self.matcher {
            return Ok(Box::new(regex.find_iter(text).map(|found| found.range())));
        }
        // One step can scan the whole text, so a limit on steps is no limit on time. A search
        // cannot be interrupted either, so it runs on a thread that we can stop waiting for.
        let (text, (sender, receiver)) = (text.to_owned(), mpsc::channel());
        let matcher = self.matcher.clone();
        thread::spawn(move || sender.send(matcher.ranges(&text)));
        let ranges = receiver.recv_timeout(MAX_SEARCH).ok().flatten().ok_or_else(|| {
            Problem::new(format!("the pattern `{self}` takes too long on this text"))
                .note("anchor its look-around with `^`, or write it as several checks")
        })?;
        Ok(Box::new(ranges.into_iter()))
    }
}

impl Matcher {
    /// `None` if the search takes too many steps.
    fn ranges(&self, text: &str) -> Option<Vec<Range<usize>>> {
        match self {
            Self::Linear(regex) => regex.find_iter(text).map(|found| Some(found.range())).collect(),
            Self::Backtracking(regex) => {
                regex.find_iter(text).map(|found| Some(found.ok()?.range())).collect()
            }
            Self::JavaScript { regex, .. } => {
                regex.find_iter(text).map(|found| Some(found.range())).collect()
            }
        }
    }
}

fn with_flags(pattern: &str, flags: &str) -> String {
    if flags.is_empty() { pattern.to_owned() } else { format!("(?{flags}){pattern}") }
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

    /// Whether the pattern could match `path`, something below it or a folder above it.
    pub fn may_reach(&self, path: &InnerPath) -> bool {
        let parts = self.written.as_str().split('/').zip(path.as_str().split('/'));
        // After a `**` or a `{`, the pattern's parts no longer line up with the path's.
        let mut aligned = parts.take_while(|(part, _)| *part != "**" && !part.contains('{'));
        aligned.all(|(part, name)| part == name || glob(part).is_ok_and(|glob| glob.is_match(name)))
    }

    /// Whether `folder` is literally one of the pattern's parts.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn look_around_and_backreferences_match() {
        for (pattern, text, found) in [
            ("(?<!un)done", "undone, done", Some(8)),
            ("(?<!un)done", "undone", None),
            (r"(\w+) \1", "it is is so", Some(3)),
            ("a[^]b(?=c)", "a\nbc", Some(0)),
        ] {
            let pattern = Pattern::new(pattern, "").unwrap();
            assert_eq!(pattern.find_all(text).unwrap().next().map(|found| found.start), found);
        }
    }

    #[test]
    fn a_search_that_explodes_is_an_error_and_not_a_miss() {
        let pattern = Pattern::new(r"((?=a)a|a)*\1b", "").unwrap();
        let problem = pattern.is_match(&"a".repeat(80)).unwrap_err();
        assert!(problem.message.contains("takes too long"), "{problem}");
    }
}
