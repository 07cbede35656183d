//! Stands in for `schema.rs` in a build without JSON Schema.

use json::Value;

use crate::problem::{Problem, Result};

#[derive(Clone, Debug)]
pub(crate) enum Schema {}

impl Schema {
    pub fn compile(_: Value) -> Result<Self> {
        Err(Problem::missing_feature("a check against a JSON Schema", "schema"))
    }

    pub fn digest(&self) -> &str {
        match *self {}
    }

    pub fn violations(&self, _: &serde_json::Value) -> Vec<String> {
        match *self {}
    }
}
