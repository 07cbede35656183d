//! What skilltest tells a user when something is wrong: the cause, the place and the next step.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Box<Location>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A place in one of the user's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Location {
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: None, notes: Vec::new() }
    }

    /// The problem that `what` needs a Cargo feature that this build leaves out.
    pub fn missing_feature(what: &str, feature: &str) -> Self {
        Self::new(format!("{what} needs skilltest's feature `{feature}`, which this build leaves out"))
        .note(format!("add \"{feature}\" to its `features` in `Cargo.toml`, or install it with `--features {feature}`"))
    }

    pub fn at(mut self, location: Location) -> Self {
        self.location = Some(Box::new(location));
        self
    }

    /// The message and its notes on one line, for use inside another message.
    pub fn into_line(self) -> String {
        [vec![self.message], self.notes].concat().join("; ")
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// Suggests the `known` word nearest to a mistyped one. If none is near, lists them all.
    pub fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        match nearest(word, known.iter().copied()) {
            Some(nearest) => self.note(format!("did you mean `{nearest}`?")),
            None => self.note(format!("expected one of {}", list(known))),
        }
    }
}

impl Location {
    pub fn file(file: impl Into<String>) -> Self {
        Self { file: file.into(), line: None, excerpt: None }
    }

    pub fn line(file: impl Into<String>, line: usize) -> Self {
        Self { line: Some(line), ..Self::file(file) }
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_for_terminal(&self.message))?;
        if let Some(location) = &self.location {
            write!(f, "\n  --> {}", escape_for_terminal(&location.to_string()))?;
            if let Some(excerpt) = &location.excerpt {
                write!(f, "\n   | {}", escape_for_terminal(excerpt))?;
            }
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n   = {}", escape_for_terminal(note)))
    }
}

/// Turns an I/O error into a problem that names the path.
pub(crate) trait OrProblem<T> {
    /// `action` completes the sentence "cannot … `path`".
    fn or_cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> OrProblem<T> for Result<T, E> {
    fn or_cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|e| {
            Problem::new(format!("cannot {action} `{}`: {}", path.display(), e.into()))
        })
    }
}

/// The `known` word that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    known
        .into_iter()
        .map(|known| (strsim::damerau_levenshtein(&word, &known.to_lowercase()), known))
        .filter(|(distance, known)| distance * 3 <= known.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}

/// Values in backticks, with commas between them.
pub(crate) fn list(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| format!("`{value}`")).collect::<Vec<_>>().join(", ")
}

/// Like `list`, but ends a long list with "and N more".
pub(crate) fn short_list(values: impl IntoIterator<Item = impl Display>) -> String {
    const ROOM: usize = 300;
    let (mut values, mut shown) = (values.into_iter(), String::new());
    while shown.len() < ROOM
        && let Some(value) = values.next()
    {
        shown += &format!(
            "{}`{}`",
            if shown.is_empty() { "" } else { ", " },
            shorten(&value.to_string(), ROOM)
        );
    }
    match values.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// Quotes `word` for a shell, as one argument of a command that we suggest.
pub(crate) fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.replace('\0', ""), Into::into)
}

/// A count with its noun in the right number: `1 test`, `2 tests`.
pub(crate) fn count(n: usize, noun: &str) -> String {
    match (n, noun.strip_suffix("ry")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{n} {stem}ries"),
        (_, None) => format!("{n} {noun}s"),
    }
}

/// The start of `text`, with a visible mark where it was cut.
pub(crate) fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Indents the later lines of `text` and replaces its control characters. Messages quote users and
/// agents, whose text must not control the terminal or pass for a line of our own output.
pub(crate) fn escape_for_terminal(text: &str) -> String {
    let defuse = |line: &str| {
        // CI servers take these for commands: `::` at the start of a line, even indented, and `##[`
        // and `##vso[` anywhere.
        let mark = if line.trim_start().starts_with("::") { "> " } else { "" };
        format!("{mark}{}", printable(line).replace("##[", "## [").replace("##vso[", "## vso["))
    };
    Vec::from_iter(text.lines().map(defuse)).join("\n     ")
}

/// Replaces each control character in `text`, except tabs and line ends, with U+FFFD.
pub(crate) fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !"\t\n".contains(c), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_cannot_steer_the_terminal() {
        let problem =
            Problem::new("a\x1b[2Jb\ntest result: ok").at(Location::line("f", 3)).note("n");
        assert_eq!(problem.to_string(), "a\u{fffd}[2Jb\n     test result: ok\n  --> f:3\n   = n");
    }

    #[test]
    fn only_near_words_are_suggested() {
        assert_eq!(nearest("Wrokers", ["timeout", "workers"]), Some("workers"));
        assert_eq!(nearest("banana", ["timeout", "workers"]), None);
    }
}
