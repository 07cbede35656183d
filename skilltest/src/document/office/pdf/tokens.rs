//! The tokens of a page's content or of a character map.
//!
//! lopdf's parser ends in silence at what it does not know, and gathers operands without bound.

use memchr::memmem;

#[derive(Debug, PartialEq)]
pub(super) enum PdfToken<'a> {
    Number(f32),
    Name(Vec<u8>),
    Bytes(Vec<u8>),
    /// One of `[`, `]`, `<<` and `>>`, by its first byte.
    Bracket(u8),
    Operator(&'a [u8]),
    /// A string or a picture that never ends, and so hides all that follows.
    Unclosed,
}

pub(super) struct PdfTokens<'a>(pub &'a [u8]);

impl<'a> Iterator for PdfTokens<'a> {
    type Item = PdfToken<'a>;

    fn next(&mut self) -> Option<PdfToken<'a>> {
        loop {
            let start = self.0;
            return Some(match self.byte()? {
                b'%' => {
                    self.take_until(|byte| matches!(byte, b'\r' | b'\n'));
                    continue;
                }
                byte if is_space(byte) => continue,
                b'(' => self.literal().map_or(PdfToken::Unclosed, PdfToken::Bytes),
                byte @ (b'<' | b'>') if self.0.first() == Some(&byte) => {
                    self.byte();
                    PdfToken::Bracket(byte)
                }
                b'<' => {
                    let bytes = from_hex(self.take_until(|byte| byte == b'>'));
                    self.byte().map_or(PdfToken::Unclosed, |_| PdfToken::Bytes(bytes))
                }
                byte @ (b'[' | b']') => PdfToken::Bracket(byte),
                b'/' => PdfToken::Name(unescaped_name(self.take_until(ends_word))),
                first => match &start[..1 + self.take_until(ends_word).len()] {
                    word if matches!(first, b'0'..=b'9' | b'+' | b'-' | b'.') => {
                        let number = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
                        PdfToken::Number(number.unwrap_or(0.0))
                    }
                    b"ID" if !self.skip_picture() => PdfToken::Unclosed,
                    word => PdfToken::Operator(word),
                },
            });
        }
    }
}

impl<'a> PdfTokens<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn take_until(&mut self, is_end: impl Fn(u8) -> bool) -> &'a [u8] {
        let end = self.0.iter().position(|byte| is_end(*byte)).unwrap_or(self.0.len());
        let (taken, rest) = self.0.split_at(end);
        self.0 = rest;
        taken
    }

    fn literal(&mut self) -> Option<Vec<u8>> {
        let (mut bytes, mut depth) = (Vec::new(), 0usize);
        loop {
            let byte = match self.byte()? {
                b')' if depth == 0 => return Some(bytes),
                byte @ (b'(' | b')') => {
                    depth = if byte == b'(' { depth + 1 } else { depth - 1 };
                    byte
                }
                b'\\' => match self.byte()? {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'b' => 8,
                    b'f' => 12,
                    b'\n' => continue,
                    b'\r' => {
                        self.0 = self.0.strip_prefix(b"\n").unwrap_or(self.0);
                        continue;
                    }
                    digit @ b'0'..=b'7' => {
                        let mut code = digit - b'0';
                        for _ in 0..2 {
                            if let Some(b'0'..=b'7') = self.0.first() {
                                code = code << 3 | (self.byte()? - b'0');
                            }
                        }
                        code
                    }
                    other => other,
                },
                other => other,
            };
            bytes.push(byte);
        }
    }

    /// An inline picture has no length, so its end is an `EI` that plain text follows.
    fn skip_picture(&mut self) -> bool {
        let end = memmem::find_iter(self.0, b"EI").find(|at| {
            let after = &self.0[at + 2..];
            let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
            after.first().is_none_or(u8::is_ascii_whitespace) && after.iter().take(8).all(is_text)
        });
        self.0 = end.map_or(&[], |at| &self.0[at + 2..]);
        end.is_some()
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t' | 12 | 0)
}

fn ends_word(byte: u8) -> bool {
    is_space(byte) || matches!(byte, b'(' | b')' | b'<' | b'>' | b'[' | b']' | b'/' | b'%')
}

fn from_hex(text: &[u8]) -> Vec<u8> {
    let digits: Vec<u8> =
        text.iter().filter_map(|byte| Some(char::from(*byte).to_digit(16)? as u8)).collect();
    digits.chunks(2).map(|pair| pair[0] << 4 | pair.get(1).unwrap_or(&0)).collect()
}

fn unescaped_name(name: &[u8]) -> Vec<u8> {
    let mut pieces = name.split(|byte| *byte == b'#');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (code, rest) = piece.split_at(piece.len().min(2));
        bytes.extend(from_hex(code).iter().chain(rest));
    }
    bytes
}
