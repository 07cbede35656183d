//! The JSON and YAML parsers. Only this file uses `serde_yaml`, which is no longer maintained.

use std::path::Path;

use serde::de::DeserializeSeed;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Syntax {
    Json,
    Yaml,
}

pub(super) struct SyntaxError {
    pub cause: String,
    pub line: Option<usize>,
    pub hint: Option<&'static str>,
}

/// Pairs of a phrase in a parser's error message and a hint for that common mistake.
const HINTS: &[(&str, &str)] = &[
    ("mapping values are not allowed", "put a value that holds `: ` in quotes"),
    (
        "cannot start any token",
        "indent with spaces, and put a value that starts with a symbol in quotes",
    ),
    ("EOF while parsing", "the file ends early; look for a missing bracket or quote"),
    ("expected `,` or", "look for a missing comma or an unescaped `\"` just before this point"),
    ("invalid escape", "write a backslash in JSON as `\\\\`"),
    ("control character", "write a line break inside a JSON string as `\\n`"),
];

impl Syntax {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    pub(super) fn read<'de, S: DeserializeSeed<'de>>(
        self,
        text: &'de str,
        seed: S,
    ) -> Result<S::Value, SyntaxError> {
        if self == Self::Json {
            let mut parser = json::Deserializer::from_str(text);
            let value =
                seed.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
            return value.map_err(|e| SyntaxError::new("JSON", &e.to_string(), Some(e.line())));
        }
        if let line @ Some(_) = far_too_deep(text) {
            return Err(SyntaxError::new("YAML", "it is nested far beyond `max_depth`", line));
        }
        seed.deserialize(serde_yaml::Deserializer::from_str(text))
            .map_err(|e| SyntaxError::new("YAML", &e.to_string(), e.location().map(|at| at.line())))
    }
}

impl SyntaxError {
    fn new(language: &str, message: &str, line: Option<usize>) -> Self {
        let message = message
            .replace("recursion limit exceeded", "it is nested beyond `max_depth`")
            .replace("repetition limit exceeded", "its aliases expand beyond `max_nodes`");
        let cause = message.split(" at line ").next().unwrap_or(&message);
        let hint = HINTS.iter().find(|(words, _)| cause.contains(words)).map(|(_, hint)| *hint);
        Self { cause: format!("invalid {language}: {cause}"), line, hint }
    }
}

/// The line at which brackets nest too deeply, if any. The YAML parser takes time quadratic in the
/// depth, so we check first. The limit is generous, since brackets in strings count too.
fn far_too_deep(text: &str) -> Option<usize> {
    const MOST: usize = 1000;
    let mut depth = 0usize;
    let at = text.bytes().position(|byte| {
        depth = match byte {
            b'[' | b'{' => depth + 1,
            b']' | b'}' => depth.saturating_sub(1),
            _ => depth,
        };
        depth > MOST
    })?;
    Some(text[..at].split('\n').count())
}
