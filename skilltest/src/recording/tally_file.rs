//! The file of a tally. It is small and plain, so that it reads well in a pull request.

use std::fmt::Display;
use std::path::Path;

use json::{Value, json};
use serde::{Deserialize, Serialize};

use super::file;
use crate::files::disk;
use crate::mask::Masked;
use crate::problem::{Location, Problem, Result};
use crate::tally::Tally;

#[derive(Serialize, Deserialize)]
struct TallyFile {
    version: u64,
    #[serde(flatten)]
    tally: Value,
}

/// `None` if there is no such file. `name` is the file as messages show it.
pub(crate) fn read_tally(path: &Path, name: &str) -> Result<Option<Tally>> {
    file::bytes(path)?.map(|bytes| parse_tally(&bytes, name)).transpose()
}

pub(crate) fn parse_tally(bytes: &[u8], name: &str) -> Result<Tally> {
    let damaged = |cause: &dyn Display| {
        Problem::new(format!("the tally is damaged: {cause}")).at(Location::file(name))
    };
    let TallyFile { version, tally } = json::from_slice(bytes).map_err(|error| damaged(&error))?;
    if version > file::VERSION {
        return Err(Problem::new(format!("the tally has format {version}"))
            .at(Location::file(name))
            .note("update skilltest"));
    }
    let tally: Tally = json::from_value(tally).map_err(|error| damaged(&error))?;
    if tally.is_whole() {
        Ok(tally)
    } else {
        Err(damaged(&"a check does not have one result for each attempt"))
    }
}

pub(crate) fn write_tally(tally: &Masked<Tally>, path: &Path) -> Result<()> {
    disk::write_json(path, &TallyFile { version: file::VERSION, tally: json!(**tally) })
}
