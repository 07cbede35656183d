//! Reading a document's values as people write them.

use std::sync::Arc;

use json::Value;

use super::locate::{PathStep, SourceText};
use crate::problem::{Location, Problem, Result, shorten};

/// Where something was declared. Its line is worked out only when a message needs it.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Known(Location),
    Node(Arc<SourceText>, Vec<PathStep>),
}

impl Origin {
    pub fn file(&self) -> &str {
        match self {
            Self::Known(location) => &location.file,
            Self::Node(source, _) => &source.name,
        }
    }

    pub fn location(&self) -> Location {
        match self {
            Self::Known(location) => location.clone(),
            Self::Node(source, steps) => source.location(source.line_of(steps)),
        }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.location())
    }
}

impl From<Location> for Origin {
    fn from(location: Location) -> Self {
        Self::Known(location)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node<'a> {
    source: &'a Arc<SourceText>,
    steps: Vec<PathStep>,
    pub value: &'a Value,
}

impl<'a> Node<'a> {
    pub(super) fn root(source: &'a Arc<SourceText>, value: &'a Value) -> Self {
        Self { source, steps: Vec::new(), value }
    }

    fn child(&self, step: PathStep, value: &'a Value) -> Self {
        let steps = self.steps.iter().cloned().chain([step]).collect();
        Self { source: self.source, steps, value }
    }

    pub fn origin(&self) -> Origin {
        Origin::Node(Arc::clone(self.source), self.steps.clone())
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        self.origin().problem(message)
    }

    /// Points a problem that has no location yet at this node.
    pub fn locate(&self, problem: Problem) -> Problem {
        problem.at(self.origin().location())
    }

    /// The entries of a mapping; none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), self.child(PathStep::Key(key.clone()), value)))
    }

    /// The values under any of `names`, however the key is cased. `null` counts as absent.
    pub fn all(&self, names: &[&str]) -> Vec<Self> {
        let entries = self.value.as_object().into_iter().flatten();
        entries
            .filter(|(key, value)| !value.is_null() && Self::is_one_of(key, names))
            .map(|(key, value)| self.child(PathStep::Key(key.clone()), value))
            .collect()
    }

    /// The items of all the lists under any of `names`.
    pub fn all_items(&self, names: &[&str]) -> Vec<Self> {
        self.all(names).iter().flat_map(Self::items).collect()
    }

    /// The value under the first of `names` that is present.
    pub fn get(&self, names: &[&str]) -> Result<Option<Self>> {
        for name in names {
            match &self.all(&[name])[..] {
                [] => {}
                [only] => return Ok(Some(only.clone())),
                [_, again, ..] => {
                    return Err(again.problem(format!("the key `{name}` is repeated")));
                }
            }
        }
        Ok(None)
    }

    pub fn has(&self, names: &[&str]) -> bool {
        !self.all(names).is_empty()
    }

    /// Reads the value under the first of `names` that is present.
    pub fn read<T>(
        &self,
        names: &[&str],
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(names)?.as_ref().map(read).transpose()
    }

    /// The text under the first of `names` that is present, or else `default`.
    pub fn text_or(&self, names: &[&str], default: &str) -> Result<String> {
        Ok(self.read(names, Self::text)?.unwrap_or_else(|| default.to_owned()))
    }

    /// Refuses a mapping with a key that is not `known`. One that starts with `_` is a comment.
    pub fn only_keys(&self, known: &[&str]) -> Result<()> {
        let is_known = |key: &str| key.starts_with('_') || Self::is_one_of(key, known);
        let Some((key, node)) = self.entries().find(|(key, _)| !is_known(key)) else {
            return Ok(());
        };
        Err(node.problem(format!("unknown key `{key}`")).suggest(key, known.iter().copied()))
    }

    /// Whether `key` is one of `names`: `shouldTrigger` and `Should-Trigger` are `should_trigger`.
    pub fn is_one_of(key: &str, names: &[&str]) -> bool {
        fn letters(key: &str) -> impl Iterator<Item = u8> {
            key.bytes().filter(|b| !b"_- ".contains(b)).map(|b| b.to_ascii_lowercase())
        }
        // A leading underscore is how people switch a key off.
        !key.starts_with('_') && names.iter().any(|name| letters(key).eq(letters(name)))
    }

    /// The items of a list. A lone value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let Value::Array(items) = self.value else { return vec![self.clone()] };
        items.iter().enumerate().map(|(i, item)| self.child(PathStep::Index(i), item)).collect()
    }

    pub fn text(&self) -> Result<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.expected("text")),
        }
    }

    /// Like `text`, but refuses a decimal number, since `1.10` would come back as `1.1`.
    pub fn exact_text(&self) -> Result<String> {
        if self.value.is_f64() {
            Err(self.problem("put this number in quotes, so that it is taken as written"))
        } else {
            self.text()
        }
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.items().iter().map(Self::text).collect()
    }

    pub fn flag(&self) -> Result<bool> {
        match self.text().unwrap_or_default().trim().to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Ok(true),
            "false" | "no" | "n" | "off" | "0" => Ok(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    /// A number that is not negative.
    pub fn number(&self) -> Result<f64> {
        let number = self.text().ok().and_then(|text| text.trim().parse::<f64>().ok());
        let number = number.filter(|n| n.is_finite() && *n >= 0.0);
        number.ok_or_else(|| self.expected("a number from 0 up"))
    }

    pub fn whole_number(&self, least: u32) -> Result<u32> {
        let fits =
            |n: &f64| n.fract() == 0.0 && (f64::from(least)..=f64::from(u32::MAX)).contains(n);
        let number = self.number().ok().filter(fits).map(|n| n as u32);
        number.ok_or_else(|| self.expected(&format!("a whole number from {least} up")))
    }

    pub fn expected(&self, what: &str) -> Problem {
        let found = match self.value {
            Value::Null => "nothing".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a mapping".to_owned(),
            scalar => format!("`{}`", shorten(&scalar.to_string(), 60)),
        };
        self.problem(match self.steps.last() {
            Some(PathStep::Key(key)) => format!("`{key}` should be {what}, but is {found}"),
            _ => format!("expected {what}, but found {found}"),
        })
    }
}
