//! Text files, in the encodings that editors and shells save them in.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::problem::{Location, Problem, Result};

/// Reads UTF-8 or UTF-16, drops a byte order mark, and ends every line with `\n`.
pub(crate) fn read_text(path: &Path, name: &str, max_bytes: u64) -> Result<String> {
    let here = |message: String| Problem::new(message).at(Location::file(name));
    let unreadable = |e| here(format!("cannot read the file: {e}"));
    let mut file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > max_bytes {
        return Err(here(format!("the file is larger than {max_bytes} bytes"))
            .note("split it, or raise `max_file_bytes`"));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    let text = decode(bytes).map_err(|line| {
        Problem::new("the file is neither UTF-8 nor UTF-16")
            .at(Location::line(name, line))
            .note("save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The text, or the line of the first character that is not text.
fn decode(bytes: Vec<u8>) -> Result<String, usize> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|e| {
                e.as_bytes()[..e.utf8_error().valid_up_to()].split(|&b| b == b'\n').count()
            });
        }
    };
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(c.map_err(|_| text.split('\n').count())?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text.split('\n').count()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_with_or_without_a_mark() {
        for text in ["\u{feff}[\"é\"]", "[\"é\"]"] {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                assert_eq!(decode(text.encode_utf16().flat_map(to_bytes).collect()).unwrap(), text);
            }
        }
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        assert_eq!(decode(b"one\ncaf\xe9\n".to_vec()), Err(2));
    }
}
