//! The format of a recording: JSON, laid out for a diff, and sealed with a checksum.

use std::path::Path;
use std::{fs, io};

use json::{Map, Value, json};
use serde::Serialize;

use crate::files::{digest, disk};
use crate::problem::{Location, OrProblem, Problem, Result};

pub(super) const VERSION: u64 = 3;

/// The key under which a text of several lines is stored as an array, so that diffs go by line.
const LINES: &str = "$lines";

pub(super) fn write(recording: &impl Serialize, path: &Path) -> Result<usize> {
    let content = json::to_value(recording).or_cannot("write", path)?;
    let mut file = Map::from_iter([("version".to_owned(), VERSION.into())]);
    let checksum = checksum(&content);
    if let Value::Object(fields) = split_lines(content) {
        file.extend(fields);
    }
    file.insert("checksum".to_owned(), checksum.into());
    let text = format!("{:#}\n", Value::Object(file));
    disk::write(path, &text).map(|()| text.len())
}

/// `None` if there is no such file.
pub(super) fn bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).or_cannot("read", path),
    }
}

/// The format version and the content of a file, after verifying its checksum.
pub(super) fn parse(bytes: &[u8], name: &str) -> Result<(u64, Value)> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Problem::new(format!("the recording is damaged: {cause}")).at(Location::file(name))
    };
    let unparsed = |error: json::Error| {
        if has_markers(bytes) { damaged(&"it has a merge conflict") } else { damaged(&error) }
    };
    let mut file: Map<String, Value> =
        json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).map_err(unparsed)?;
    let version = match file.shift_remove("version").and_then(|version| version.as_u64()) {
        Some(known @ 1..=VERSION) => known,
        Some(newer) if newer > VERSION => {
            let message = format!(
                "the recording has format {newer}, and this skilltest reads up to {VERSION}"
            );
            return Err(Problem::new(message).at(Location::file(name)).note("update skilltest"));
        }
        _ => return Err(damaged(&"it has no version")),
    };
    let sealed = file.shift_remove("checksum");
    let content = join_lines(file.into());
    if sealed != Some(checksum(&content).into()) {
        return Err(damaged(&"its checksum does not match, so it was edited or merged"));
    }
    Ok((version, content))
}

/// Whether the file at `path` has the markers of a merge conflict.
pub(crate) fn has_conflict(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| has_markers(&bytes))
}

/// No line of JSON can start so.
fn has_markers(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"<<<<<<<"))
}

/// Hashes the values and not the text, so that line ends and formatters do not matter. It uses
/// `serde_json`, since the fork that we import as `json` prints large floats differently.
fn checksum(content: &Value) -> String {
    let mut content = serde_json::json!(content);
    content.sort_all_objects();
    digest(content.to_string())
}

/// Turns each multi-line text into a [`LINES`] array. A key's leading `$` is doubled, so that an
/// agent's own JSON is never mistaken for such an array.
fn split_lines(value: Value) -> Value {
    match value {
        Value::String(text) if text.trim_end().contains('\n') => {
            json!({LINES: text.split('\n').collect::<Vec<_>>()})
        }
        Value::Array(items) => items.into_iter().map(split_lines).collect(),
        Value::Object(fields) => {
            let escaped = |key: String| if key.starts_with('$') { format!("${key}") } else { key };
            fields.into_iter().map(|(key, value)| (escaped(key), split_lines(value))).collect()
        }
        other => other,
    }
}

fn join_lines(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(join_lines).collect(),
        Value::Object(fields) => match fields.get(LINES).and_then(Value::as_array) {
            Some(lines) => {
                lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n").into()
            }
            None => {
                let unescaped =
                    |key: String| key.strip_prefix('$').map(str::to_owned).unwrap_or(key);
                fields.into_iter().map(|(key, value)| (unescaped(key), join_lines(value))).collect()
            }
        },
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn any_value(rng: &mut fastrand::Rng, depth: u8) -> Value {
        let pieces = ["$", "lines", "\n", "\r\n", "é", " "];
        let mut text =
            || String::from_iter((0..rng.usize(..4)).map(|_| rng.choice(pieces).unwrap()));
        let (first, second) = (text(), text());
        match rng.u8(..if depth == 0 { 2 } else { 4 }) {
            0 => first.into(),
            1 => rng.f64().into(),
            2 => json!([first, any_value(rng, depth - 1)]),
            _ => json!({first: any_value(rng, depth - 1), second: any_value(rng, depth - 1)}),
        }
    }

    #[test]
    fn any_value_survives_its_layout() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let value = any_value(&mut rng, 3);
            let text = format!("{:#}", split_lines(value.clone())).replace('\n', "\r\n");
            assert_eq!(join_lines(json::from_str(&text).unwrap()), value);
        }
    }
}
