//! Reads text files in the encodings that editors and shells save them in.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use crate::problem::{Location, Problem, Result};

/// Reads UTF-8, or UTF-16 with a byte order mark, and ends every line with `\n`.
pub(crate) fn read_text(path: &Path, name: &str, max_bytes: u64) -> Result<String> {
    let here = |message: String| Problem::new(message).at(Location::file(name));
    let unreadable = |e| here(format!("cannot read the file: {e}"));
    if fs::metadata(path).map_err(unreadable)?.len() > max_bytes {
        return Err(here(format!("the file is larger than {max_bytes} bytes"))
            .note("split it, or raise `max_file_bytes`"));
    }
    let bytes = fs::read(path).map_err(unreadable)?;
    let text = decode(&bytes).map_err(|line| {
        Problem::new("the file is neither UTF-8 nor UTF-16 with a byte order mark")
            .at(Location::line(name, line))
            .note("save it as UTF-8")
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Decodes `bytes` and drops the byte order mark. The error is the line of the first invalid byte.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(text[..at].split('\n').count()),
        None => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_only_with_its_mark() {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(to_bytes));
            assert_eq!(decode(&bytes("\u{feff}[\"é\"]")).unwrap(), "[\"é\"]");
            assert_eq!(decode(&bytes("[\"e\"]")), Err(1));
        }
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        assert_eq!(decode(b"one\ncaf\xe9\n"), Err(2));
    }
}
