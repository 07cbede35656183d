//! Reads a document's values, and tolerates the different ways in which people write them.

use std::rc::Rc;
use std::sync::Arc;

use json::Value;

use super::key_log::KeyLog;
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
    log: Option<Rc<KeyLog>>,
    pub value: &'a Value,
}

/// A key that no reader has asked for.
pub(crate) struct UnreadKey<'a> {
    pub key: &'a str,
    pub node: Node<'a>,
    /// The keys that readers did ask for in the same mapping.
    pub known: Vec<&'static str>,
}

impl<'a> Node<'a> {
    pub(super) fn root(source: &'a Arc<SourceText>, value: &'a Value) -> Self {
        Self { source, steps: Vec::new(), log: None, value }
    }

    fn child(&self, step: PathStep, value: &'a Value) -> Self {
        let steps = self.steps.iter().cloned().chain([step]).collect();
        Self { source: self.source, steps, log: self.log.clone(), value }
    }

    /// The same node, but it records which keys are read in it and below it, for `unread`.
    pub fn watched(&self) -> Self {
        Self { log: Some(Rc::default()), ..self.clone() }
    }

    /// The keys of this watched node that no reader has asked for or taken.
    pub fn unread(&self) -> Vec<UnreadKey<'a>> {
        let Some(known) = self.log.as_ref().and_then(|log| log.asked(self.value)) else {
            return Vec::new();
        };
        let unread =
            self.pairs().filter(|(key, _)| !key.starts_with('_') && !Self::is_one_of(key, &known));
        let describe = |(key, value): (&'a String, _)| UnreadKey {
            key,
            node: self.child(PathStep::Key(key.clone()), value),
            known: known.clone(),
        };
        unread.map(describe).collect()
    }

    /// Like `unread`, and includes the keys of nested mappings.
    pub fn all_unread(&self) -> Vec<UnreadKey<'a>> {
        let is_nested = |value: &Value| value.is_object() || value.is_array();
        let below: Vec<Self> = match self.value {
            Value::Array(items) if items.iter().any(is_nested) => self.items(),
            Value::Object(fields) => {
                let nested = fields.iter().filter(|(_, value)| is_nested(value));
                nested.map(|(key, value)| self.child(PathStep::Key(key.clone()), value)).collect()
            }
            _ => Vec::new(),
        };
        self.unread().into_iter().chain(below.iter().flat_map(Self::all_unread)).collect()
    }

    /// Marks this node as consumed, so that later readers of its mapping do not see it.
    pub fn taken(self) -> Self {
        self.log.iter().for_each(|log| log.take(self.value));
        self
    }

    /// Like `get`, but hides the key from later readers, to which it would mean something else.
    pub fn take(&self, names: &[&'static str]) -> Result<Option<Self>> {
        Ok(self.get(names)?.map(Self::taken))
    }

    /// The items of the list that `take` returns.
    pub fn take_items(&self, names: &[&'static str]) -> Result<Vec<Self>> {
        Ok(self.take(names)?.map_or(Vec::new(), |list| list.items()))
    }

    /// Marks these keys as known without reading them, so that they are not reported as unread.
    pub fn mark_known(&self, names: &[&'static str]) {
        self.log.iter().for_each(|log| log.ask(self.value, names));
    }

    fn pairs(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let is_left = |value: &Value| self.log.as_ref().is_none_or(|log| !log.is_taken(value));
        self.value.as_object().into_iter().flatten().filter(move |(_, value)| is_left(value))
    }

    pub fn origin(&self) -> Origin {
        Origin::Node(Arc::clone(self.source), self.steps.clone())
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        self.origin().problem(message)
    }

    /// Sets the location of `problem` to this node.
    pub fn locate(&self, problem: Problem) -> Problem {
        problem.at(self.origin().location())
    }

    /// The entries of a mapping; none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        self.pairs()
            .map(|(key, value)| (key.as_str(), self.child(PathStep::Key(key.clone()), value)))
    }

    /// The values under any of `names`, however the key is cased. `null` counts as absent.
    pub fn all(&self, names: &[&'static str]) -> Vec<Self> {
        self.mark_known(names);
        self.pairs()
            .filter(|(key, value)| !value.is_null() && Self::is_one_of(key, names))
            .map(|(key, value)| self.child(PathStep::Key(key.clone()), value))
            .collect()
    }

    /// The items of all the lists under any of `names`.
    pub fn all_items(&self, names: &[&'static str]) -> Vec<Self> {
        self.all(names).iter().flat_map(Self::items).collect()
    }

    /// The value under the first of `names` that is present.
    pub fn get(&self, names: &[&'static str]) -> Result<Option<Self>> {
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

    /// Whether any of `names` has a value. Does not mark the keys as read.
    pub fn has(&self, names: &[&str]) -> bool {
        self.pairs().any(|(key, value)| !value.is_null() && Self::is_one_of(key, names))
    }

    /// The items of the list under `key`. Does not mark the key as read.
    pub fn peek(&self, key: &str) -> &'a [Value] {
        self.value[key].as_array().map_or(&[], Vec::as_slice)
    }

    /// Reads the value under the first of `names` that is present.
    pub fn read<T>(
        &self,
        names: &[&'static str],
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(names)?.as_ref().map(read).transpose()
    }

    /// The text under the first of `names` that is present, or else `default`.
    pub fn text_or(&self, names: &[&'static str], default: &str) -> Result<String> {
        Ok(self.read(names, Self::text)?.unwrap_or_else(|| default.to_owned()))
    }

    /// Refuses a mapping with a key that is not `known`. A key that starts with `_` is a comment.
    pub fn only_keys(&self, known: &[&'static str]) -> Result<()> {
        self.mark_known(known);
        let is_known = |key: &str| key.starts_with('_') || Self::is_one_of(key, known);
        let Some((key, node)) = self.entries().find(|(key, _)| !is_known(key)) else {
            return Ok(());
        };
        Err(node.problem(format!("unknown key `{key}`")).suggest(key, known.iter().copied()))
    }

    /// Whether `key` is one of `names`: `shouldTrigger` and `Should-Trigger` are `should_trigger`.
    pub fn is_one_of(key: &str, names: &[&str]) -> bool {
        // A leading underscore is how people switch a key off.
        !key.starts_with('_')
            && names.iter().any(|name| is_same_word(key.as_bytes(), name.as_bytes()))
    }

    /// Whether the value is a list or a mapping that is not empty.
    pub fn is_structured(&self) -> bool {
        self.value.as_array().is_some_and(|list| !list.is_empty())
            || self.value.as_object().is_some_and(|mapping| !mapping.is_empty())
    }

    /// Whether the value is null, or an empty text, list or mapping.
    pub fn is_blank(&self) -> bool {
        let is_simple = self.value.is_number() || self.value.is_boolean();
        !is_simple
            && !self.is_structured()
            && self.value.as_str().is_none_or(|text| text.trim().is_empty())
    }

    /// The items of a list. A lone value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let Value::Array(items) = self.value else { return vec![self.clone()] };
        items.iter().enumerate().map(|(i, item)| self.child(PathStep::Index(i), item)).collect()
    }

    /// The text as it was written: in YAML, `True` stays `True` and `0xFF` stays `0xFF`.
    pub fn text(&self) -> Result<String> {
        self.spelling().map_or_else(|| self.parsed_text(), |written| Ok(written.to_owned()))
    }

    fn spelling(&self) -> Option<&str> {
        let is_converted = self.value.is_number() || self.value.is_boolean();
        is_converted.then(|| self.source.spelling_of(&self.steps)).flatten()
    }

    /// Like `text`, but a number or a boolean is spelt as parsed, and not as written.
    pub fn parsed_text(&self) -> Result<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.expected("text")),
        }
    }

    /// Like `text`, but refuses a decimal number in JSON, since `1.10` would come back as `1.1`.
    pub fn exact_text(&self) -> Result<String> {
        if self.value.is_f64() && self.spelling().is_none() {
            Err(self.problem("put this number in quotes, so that it is taken as written"))
        } else {
            self.text()
        }
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.items().iter().map(Self::text).collect()
    }

    pub fn flag(&self) -> Result<bool> {
        match self.parsed_text().unwrap_or_default().trim().to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Ok(true),
            "false" | "no" | "n" | "off" | "0" => Ok(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    /// A number that is not negative.
    pub fn number(&self) -> Result<f64> {
        let number = self.parsed_text().ok().and_then(|text| text.trim().parse::<f64>().ok());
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

/// Whether `a` and `b` differ only in letter case and separators. This is a plain loop since it
/// runs hundreds of times for each key, and iterators are slow in a debug build.
fn is_same_word(mut a: &[u8], mut b: &[u8]) -> bool {
    loop {
        (a, b) = match (a, b) {
            ([b'_' | b'-' | b' ', a @ ..], b) | (a, [b'_' | b'-' | b' ', b @ ..]) => (a, b),
            ([x, a @ ..], [y, b @ ..]) if x.eq_ignore_ascii_case(y) => (a, b),
            _ => return a.is_empty() && b.is_empty(),
        };
    }
}
