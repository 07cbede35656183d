//! The two parsers. This is the only file that names `serde_yaml`, which is no longer maintained.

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

/// The next step for the mistakes that people make most, by the parsers' words for them.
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
    ("trailing comma", "remove the last comma"),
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
        match self {
            Self::Json => {
                let mut parser = serde_json::Deserializer::from_str(text);
                seed.deserialize(&mut parser)
                    .and_then(|value| parser.end().map(|()| value))
                    .map_err(|e| SyntaxError::new("JSON", &e.to_string(), Some(e.line())))
            }
            Self::Yaml => seed.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|e| {
                SyntaxError::new("YAML", &e.to_string(), e.location().map(|at| at.line()))
            }),
        }
    }
}

impl SyntaxError {
    fn new(language: &str, message: &str, line: Option<usize>) -> Self {
        let cause = message.split(" at line ").next().unwrap_or(message);
        let hint = HINTS.iter().find(|(words, _)| cause.contains(words)).map(|(_, hint)| *hint);
        Self { cause: format!("invalid {language}: {cause}"), line, hint }
    }
}
