//! Finds the line of a node for a message. The JSON and YAML parsers give positions only for
//! errors, so we parse the text again and fail on purpose at the node.

use std::fmt;
use std::sync::OnceLock;

use json::Value;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::syntax::Syntax;
use super::tree;
use crate::problem::{Location, shorten};

#[derive(Clone, Debug)]
pub(crate) enum PathStep {
    Key(String),
    Index(usize),
}

/// The text of a document, kept for messages.
#[derive(Debug)]
pub(crate) struct SourceText {
    /// The file's name in messages.
    pub name: String,
    pub text: String,
    layout: TextLayout,
    /// For YAML, the tree with numbers and booleans spelt as in the file. Built on first use.
    written: OnceLock<Option<Value>>,
}

#[derive(Debug)]
pub(crate) enum TextLayout {
    Tree(Syntax),
    /// The line on which each row starts.
    Rows(Vec<usize>),
}

impl SourceText {
    pub(super) fn new(name: String, text: String, layout: TextLayout) -> Self {
        Self { name, text, layout, written: OnceLock::new() }
    }

    /// How the scalar at `steps` was written, if this is YAML.
    pub(super) fn spelling_of(&self, steps: &[PathStep]) -> Option<&str> {
        let TextLayout::Tree(Syntax::Yaml) = self.layout else { return None };
        let root = self.written.get_or_init(|| tree::as_written(&self.text)).as_ref()?;
        let scalar = steps.iter().try_fold(root, |value, step| match step {
            PathStep::Key(key) => value.get(key),
            PathStep::Index(index) => value.get(index),
        });
        scalar?.as_str()
    }

    pub(super) fn line_of(&self, steps: &[PathStep]) -> Option<usize> {
        match (&self.layout, steps) {
            (TextLayout::Tree(syntax), _) => syntax.read(&self.text, FailAt(steps)).err()?.line,
            (TextLayout::Rows(lines), [PathStep::Index(row), ..]) => lines.get(*row).copied(),
            (TextLayout::Rows(_), _) => None,
        }
    }

    pub(super) fn location(&self, line: Option<usize>) -> Location {
        let excerpt = line
            .and_then(|line| self.text.lines().nth(line.checked_sub(1)?))
            .map(|excerpt| shorten(excerpt.trim(), 120))
            .filter(|excerpt| !excerpt.is_empty());
        Location { file: self.name.clone(), line, excerpt }
    }
}

struct FailAt<'a>(&'a [PathStep]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

/// Scalars need no method: a visitor refuses them by default.
impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        if let [PathStep::Index(index), rest @ ..] = self.0 {
            for _ in 0..*index {
                seq.next_element::<IgnoredAny>()?;
            }
            seq.next_element_seed(FailAt(rest))?;
        }
        Err(Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let [PathStep::Key(wanted), rest @ ..] = self.0 {
            while let Some(key) = map.next_key::<String>()? {
                if key == *wanted {
                    map.next_value_seed(FailAt(rest))?;
                } else {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Err(Error::custom("here"))
    }
}
