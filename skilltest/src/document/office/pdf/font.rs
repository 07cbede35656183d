//! What the codes in a string mean in a font, and how wide each is.

use std::collections::BTreeMap;

use lopdf::{Dictionary, Object, dictionary};

use super::file::PdfFile;
use super::standard_fonts::{standard_symbol, standard_width};
use super::tokens::{PdfToken, PdfTokens};
use crate::document::office::extraction::Extraction;
use crate::problem::Result;

#[derive(Default)]
pub(super) struct PdfFont {
    /// Codes are two bytes long rather than one.
    pub is_composite: bool,
    /// Codes are UTF-16, as in the predefined maps for Chinese, Japanese and Korean.
    is_unicode: bool,
    /// By the first code of a range: its last code, and the text of the first.
    to_unicode: BTreeMap<u32, (u32, Vec<u16>)>,
    /// The text of each one-byte code by the font's encoding, or nothing if that is unknown.
    encoding: Vec<String>,
    /// By the first code of a range: its last code, and their width as a share of the font size.
    widths: BTreeMap<u32, (u32, f32)>,
    default_width: f32,
}

impl PdfFont {
    pub fn load(file: &PdfFile, font: &Dictionary, out: &mut Extraction) -> Result<Self> {
        // Each font counts against the limit, since its tables take memory and time however few bytes describe it.
        out.spend(4096)?;
        let mut loaded = Self::default();
        if file.name(font, b"Subtype") == b"Type0" {
            let map = String::from_utf8_lossy(file.name(font, b"Encoding"));
            loaded.is_composite = true;
            loaded.is_unicode = map.contains("-UCS2-") || map.contains("-UTF16-");
            // Any other map has codes of several lengths, which we cannot split.
            if !loaded.is_unicode && !map.starts_with("Identity") {
                return Ok(loaded);
            }
            loaded.read_composite_widths(file, font);
        } else {
            loaded.read_encoding(file, font, out)?;
            loaded.read_simple_widths(file, font);
        }
        if let Some(Object::Stream(map)) = file.get(font, b"ToUnicode") {
            loaded.read_to_unicode(&file.unpack(map, out)?);
        }
        out.spend(16 * (loaded.widths.len() + loaded.to_unicode.len()))?;
        Ok(loaded)
    }

    /// The text of a code, if the font says what it is.
    pub fn text(&self, code: u32) -> Option<String> {
        let text = match self.to_unicode.range(..=code).next_back() {
            Some((first, (last, units))) if code <= *last => {
                let mut units = units.clone();
                // An empty entry is a glyph that adds nothing, such as the rest of a cluster.
                let Some(unit) = units.last_mut() else { return Some(String::new()) };
                *unit = unit.wrapping_add((code - first) as u16);
                String::from_utf16(&units).ok()?
            }
            _ if self.is_unicode => char::from_u32(code)?.into(),
            _ => self.encoding.get(code as usize).filter(|text| !text.is_empty())?.clone(),
        };
        (!text.contains(['\0', '\u{FFFD}'])).then_some(text)
    }

    pub fn width(&self, code: u32) -> f32 {
        match self.widths.range(..=code).next_back() {
            Some((_, (last, width))) if code <= *last => *width,
            _ if self.is_unicode && code < 0x100 => 0.5,
            _ => self.default_width,
        }
    }

    fn read_to_unicode(&mut self, map: &[u8]) {
        let code = |bytes: &[u8]| bytes.iter().fold(0, |code, byte| code << 8 | u32::from(*byte));
        // The format allows 512 bytes for the text of one code.
        let units = |bytes: &[u8]| bytes.chunks(2).take(256).map(|u| code(u) as u16).collect();
        let (mut section, mut codes, mut in_list) = (&b""[..], Vec::<u32>::new(), false);
        for token in PdfTokens(map) {
            match (token, section, codes.as_slice()) {
                (PdfToken::Operator(word), ..) => (section, codes) = (word, Vec::new()),
                (PdfToken::Bracket(b'['), ..) => in_list = true,
                (PdfToken::Bracket(b']'), ..) => (in_list, codes) = (false, Vec::new()),
                (PdfToken::Bytes(text), b"beginbfrange", &[next, _]) if in_list => {
                    self.to_unicode.insert(next, (next, units(&text)));
                    codes[0] = next.wrapping_add(1) & 0xFFFF;
                }
                (PdfToken::Bytes(text), b"beginbfchar", &[first @ last])
                | (PdfToken::Bytes(text), b"beginbfrange", &[first, last]) => {
                    self.to_unicode.insert(first, (last, units(&text)));
                    codes.clear();
                }
                (PdfToken::Bytes(bytes), b"beginbfchar" | b"beginbfrange", _) => {
                    codes.push(code(&bytes) & 0xFFFF)
                }
                _ => {}
            }
        }
    }

    fn read_encoding(
        &mut self,
        file: &PdfFile,
        font: &Dictionary,
        out: &mut Extraction,
    ) -> Result<()> {
        let changes = file.child(font, b"Encoding");
        let base = changes.map_or(file.name(font, b"Encoding"), |c| file.name(c, b"BaseEncoding"));
        let name = file.name(font, b"BaseFont");
        let descriptor = file.child(font, b"FontDescriptor");
        let is_embedded =
            descriptor.is_some_and(|d| d.iter().any(|(k, _)| k.starts_with(b"FontFile")));
        // Without a named base, an embedded font follows an encoding that only its program knows.
        let base: Option<&[u8]> = match base {
            b"WinAnsiEncoding" | b"MacRomanEncoding" | b"MacExpertEncoding" => Some(base),
            _ if is_embedded || file.name(font, b"Subtype") == b"Type3" => None,
            _ => Some(b"StandardEncoding"),
        };
        self.encoding = match base {
            _ if standard_symbol(name, b' ').is_some() => {
                (0..=255).map(|code| String::from_iter(standard_symbol(name, code))).collect()
            }
            Some(base) => decode(file, Object::Name(base.to_vec()), 0..=255),
            None => match descriptor.and_then(|descriptor| file.get(descriptor, b"FontFile")) {
                Some(Object::Stream(program)) => type1_encoding(file, &file.unpack(program, out)?),
                _ => vec![String::new(); 256],
            },
        };
        let mut code = 0;
        for change in changes.map_or(&[][..], |c| file.array(c, b"Differences")).iter().take(512) {
            if let Ok(glyph) = change.as_name() {
                if let Some(text) = self.encoding.get_mut(code) {
                    *text = glyph_text(file, &String::from_utf8_lossy(glyph));
                }
                code += 1;
            } else {
                code = file.number(change).unwrap_or(256.0).min(256.0) as usize;
            }
        }
        Ok(())
    }

    fn read_simple_widths(&mut self, file: &PdfFile, font: &Dictionary) {
        let first = file.get(font, b"FirstChar").and_then(|n| file.number(n)).unwrap_or(0.0) as u32;
        let scale = file.array(font, b"FontMatrix").first().and_then(|n| file.number(n));
        for (code, width) in (first..256).zip(file.array(font, b"Widths")) {
            let width = file.number(width).unwrap_or(0.0) * scale.unwrap_or(0.001);
            self.widths.insert(code, (code, width));
        }
        if self.widths.is_empty() {
            let name = String::from_utf8_lossy(file.name(font, b"BaseFont"));
            for (code, text) in (0..).zip(&self.encoding) {
                self.widths.insert(code, (code, standard_width(&name, text)));
            }
        }
    }

    fn read_composite_widths(&mut self, file: &PdfFile, font: &Dictionary) {
        let descendant = file.array(font, b"DescendantFonts").first();
        let Some(font) = descendant.and_then(|font| file.dictionary(font)) else { return };
        let width = |object: &Object| file.number(object).unwrap_or(0.0) / 1000.0;
        let code = |object: &Object| file.number(object).unwrap_or(0.0) as u32;
        self.default_width = file.get(font, b"DW").map_or(1.0, width);
        // The widths go by glyph, and only an identity map makes codes and glyphs the same.
        let mut rest = if self.is_unicode { &[] } else { file.array(font, b"W") };
        while let [first, second, after @ ..] = rest {
            rest = after;
            if let Some(Object::Array(widths)) = file.resolve(second) {
                let each = (code(first)..=0xFFFF).zip(widths);
                self.widths.extend(each.map(|(code, each)| (code, (code, width(each)))));
            } else if let Some(all) = rest.split_off_first() {
                self.widths.insert(code(first), (code(second), width(all)));
            }
        }
    }
}

/// A Type 1 program lists its encoding in plain text, as `dup 65 /A put`. TeX's fonts rely on that.
fn type1_encoding(file: &PdfFile, program: &[u8]) -> Vec<String> {
    let (mut encoding, mut code) = (vec![String::new(); 256], None);
    let plain = PdfTokens(program).take_while(|token| *token != PdfToken::Operator(b"eexec"));
    for token in plain.skip_while(|token| *token != PdfToken::Name(b"Encoding".into())) {
        match (token, code.take()) {
            (PdfToken::Operator(b"StandardEncoding"), _) => {
                return decode(file, "StandardEncoding".into(), 0..=255);
            }
            (PdfToken::Operator(b"def"), _) => break,
            (PdfToken::Number(number @ 0.0..=255.0), _) => code = Some(number as usize),
            (PdfToken::Name(glyph), Some(code)) => {
                encoding[code] = glyph_text(file, &String::from_utf8_lossy(&glyph));
            }
            _ => {}
        }
    }
    encoding
}

/// lopdf keeps its tables private, so we ask what a font with this encoding would show.
fn decode(file: &PdfFile, encoding: Object, codes: impl Iterator<Item = u8>) -> Vec<String> {
    let font = dictionary! { "Type" => "Font", "Encoding" => encoding };
    let encoding = font.get_font_encoding(&file.0).ok();
    let text = |code| encoding.as_ref()?.bytes_to_string(&[code]).ok();
    codes.map(|code| text(code).unwrap_or_default()).collect()
}

/// The text of a glyph name such as `eacute`, `uni00E9` or `f_i.alt`, or nothing if it is unknown.
fn glyph_text(file: &PdfFile, name: &str) -> String {
    let component = |name: &str| {
        let hex = name.strip_prefix("uni").or(name.strip_prefix('u')).filter(|hex| hex.len() >= 4);
        if let Some(found) = hex.and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?))
        {
            return Some(found.to_string());
        }
        let encoding = dictionary! { "Differences" => vec![0.into(), name.into()] };
        decode(file, encoding.into(), 0..=0).pop().filter(|text| !text.is_empty())
    };
    let stem = name.split('.').next().unwrap_or_default();
    stem.split('_').map(component).collect::<Option<_>>().unwrap_or_default()
}
