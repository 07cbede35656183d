//! Lets JSON have the comments and trailing commas that people put into it.

/// Replaces comments and trailing commas with spaces, so that line numbers do not change.
pub(super) fn strict_json(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let (mut at, mut comma, mut previous) = (0, None, b'[');
    let find = |from: usize, end: &str| text[from..].find(end).map(|found| from + found);
    while let Some(&byte) = bytes.get(at) {
        let comment_end = match (byte, bytes.get(at + 1)) {
            (b'/', Some(b'/')) => find(at, "\n").or(Some(bytes.len())),
            (b'/', Some(b'*')) => find(at + 2, "*/").map(|end| end + 2),
            _ => None,
        };
        if let Some(end) = comment_end {
            bytes[at..end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            at = end;
            continue;
        }
        match (byte, comma) {
            (b'"', _) => at = end_of_string(&bytes, at),
            (b']' | b'}', Some(comma)) => bytes[comma] = b' ',
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            // A comma that follows no value is a mistake, so it is left for the parser to report.
            comma = (byte == b',' && !b"[{,:".contains(&previous)).then_some(at);
            previous = byte;
        }
        at += 1;
    }
    String::from_utf8(bytes).expect("only whole characters were replaced")
}

fn end_of_string(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while bytes.get(at).is_some_and(|byte| *byte != b'"') {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn comments_and_trailing_commas_change_no_value_and_no_line() {
        let pieces = ["//", "/*", "*/", ",]", "\"", "\\", "é"];
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap();
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let mut text =
                || String::from_iter((0..rng.usize(..5)).map(|_| rng.choice(pieces).unwrap()));
            let (key, item) = (Value::from(text()), Value::from(text()));
            let clean = format!("{{{key}: [{item}, 1]}}");
            let tokens =
                ["{", &key.to_string(), ":", "[", &item.to_string(), ",", "1", ",", "]", ",", "}"]
                    .map(str::to_owned);
            let messy: String = tokens
                .map(|token| token + rng.choice(["", " // é \"\n", "/* \n, */"]).unwrap())
                .concat();
            let strict = strict_json(&messy);
            assert_eq!(parse(&strict), parse(&clean), "{messy}");
            assert_eq!(strict.matches('\n').count(), messy.matches('\n').count());
        }
    }

    #[test]
    fn a_comma_after_nothing_stays() {
        assert_eq!(strict_json("[,] [1,,]"), "[,] [1,,]");
    }
}
