//! Builds a document's tree within its limits. It refuses repeated keys, which both parsers would
//! silently accept.

use std::cell::{Cell, RefCell};
use std::fmt;

use json::{Map, Value};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::syntax::Syntax;

/// How much of a file we are willing to read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub bytes: u64,
    pub nodes: usize,
    pub depth: usize,
}

impl Limits {
    pub const DEFAULT: Self = Self { bytes: 16 << 20, nodes: 1_000_000, depth: 128 };
}

/// Counts what has been built against the limits. YAML aliases count each time they are used.
pub(super) struct LimitCounter {
    limits: Limits,
    nodes: Cell<usize>,
    bytes: Cell<u64>,
    /// The position of each number and boolean among the nodes, in ascending order.
    scalars: RefCell<Vec<usize>>,
}

impl LimitCounter {
    pub fn new(limits: Limits) -> Self {
        Self { limits, nodes: Cell::new(0), bytes: Cell::new(0), scalars: RefCell::default() }
    }

    fn note_scalar(&self, value: impl Into<Value>) -> Value {
        self.scalars.borrow_mut().push(self.nodes.get());
        value.into()
    }

    fn spend_text<E: Error>(&self, text: &str) -> Result<String, E> {
        self.bytes.set(self.bytes.get() + text.len() as u64);
        // Twice the file's limit, since decoding UTF-16 can lengthen a text.
        if self.bytes.get() > self.limits.bytes.saturating_mul(2) {
            return Err(E::custom("its aliases expand far beyond `max_file_bytes`"));
        }
        Ok(text.to_owned())
    }
}

/// The tree of `yaml`, with each number and boolean as the text that was written. The parser keeps
/// that text only when asked for a string, so a first pass finds which nodes to ask for.
pub(super) fn as_written(yaml: &str) -> Option<Value> {
    // The text has been read within the user's limits already.
    let unlimited = Limits { bytes: u64::MAX, nodes: usize::MAX, depth: usize::MAX };
    let (first, second) = (LimitCounter::new(unlimited), LimitCounter::new(unlimited));
    Syntax::Yaml.read(yaml, Tree::new(&first)).ok()?;
    Syntax::Yaml.read(yaml, Tree { as_text: &first.scalars.take(), ..Tree::new(&second) }).ok()
}

#[derive(Clone, Copy)]
pub(super) struct Tree<'a> {
    allowance: &'a LimitCounter,
    depth: usize,
    /// The positions of the nodes to read as text, in ascending order.
    as_text: &'a [usize],
}

impl<'a> Tree<'a> {
    pub fn new(allowance: &'a LimitCounter) -> Self {
        Self { allowance, depth: 0, as_text: &[] }
    }

    fn child<E: Error>(self) -> Result<Self, E> {
        let limit = self.allowance.limits.depth;
        if self.depth + 1 >= limit {
            return Err(E::custom(format!("it is nested {limit} levels deep (`max_depth`)")));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        let LimitCounter { nodes, limits, .. } = self.allowance;
        nodes.set(nodes.get() + 1);
        if nodes.get() > limits.nodes {
            let limit = limits.nodes;
            return Err(Error::custom(format!("it holds over {limit} values (`max_nodes`)")));
        }
        match self.as_text.binary_search(&nodes.get()) {
            Ok(_) => parser.deserialize_str(self),
            Err(_) => parser.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain value (put one that starts with `!` in quotes)")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(self.allowance.note_scalar(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(self.allowance.note_scalar(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(self.allowance.note_scalar(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(self.allowance.note_scalar(value))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        self.allowance.spend_text(value).map(Value::String)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let child = self.child()?;
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(child)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let (child, allowance) = (self.child()?, self.allowance);
        let mut map = Map::new();
        while let Some(key) = entries.next_key_seed(NewKey { map: &map, allowance })? {
            map.insert(key, entries.next_value_seed(child)?);
        }
        let merged = match map.shift_remove("<<") {
            Some(Value::Array(maps)) => maps,
            map => Vec::from_iter(map),
        };
        for merged in merged {
            let Value::Object(merged) = merged else {
                return Err(Error::custom("`<<` can only merge mappings"));
            };
            for (key, value) in merged {
                map.entry(key).or_insert(value);
            }
        }
        Ok(map.into())
    }
}

/// A key that `map` does not have yet. Failing while the key is read puts the error on its line.
struct NewKey<'a> {
    map: &'a Map<String, Value>,
    allowance: &'a LimitCounter,
}

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<String, D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<String, E> {
        if self.map.contains_key(key) {
            return Err(E::custom(format!("the key `{key}` is repeated")));
        }
        self.allowance.spend_text(key)
    }
}
