//! JSON Schema validation, wrapped so that no other file depends on `boon`.

use std::fmt;
use std::sync::Arc;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use json::Value;

use crate::files::digest;
use crate::problem::{Problem, Result};

#[derive(Clone)]
pub(crate) struct Schema {
    schemas: Arc<Schemas>,
    index: SchemaIndex,
    digest: String,
}

impl Schema {
    pub fn compile(schema: Value) -> Result<Self> {
        const URL: &str = "urn:skilltest:schema";
        let (mut schemas, digest) = (Schemas::new(), digest(schema.to_string()));
        let mut compiler = Compiler::new();
        // Use a loader with no URL schemes, so that a `$ref` cannot read files or the network.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid = |error: CompileError| Problem::new(format!("invalid JSON Schema: {error:#}"));
        compiler.add_resource(URL, serde_json::json!(schema)).map_err(invalid)?;
        let index = compiler.compile(URL, &mut schemas).map_err(invalid)?;
        Ok(Self { schemas: Arc::new(schemas), index, digest })
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Each way in which `value` breaks the schema.
    pub fn violations(&self, value: &serde_json::Value) -> Vec<String> {
        fn leaves(error: &ValidationError<'_, '_>) -> Vec<String> {
            match &error.causes[..] {
                [] => vec![error.to_string()],
                causes => causes.iter().flat_map(leaves).collect(),
            }
        }
        self.schemas.validate(value, self.index).err().as_ref().map(leaves).unwrap_or_default()
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Schema")
    }
}
