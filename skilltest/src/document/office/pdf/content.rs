//! Follows the instructions of a page, and turns the places of its text into spaces and lines.

use std::collections::{BTreeSet, HashMap};
use std::ptr;
use std::rc::Rc;

use lopdf::{Dictionary, Object, Stream};

use super::file::{self, PdfFile};
use super::font::PdfFont;
use super::tokens::{PdfToken, PdfTokens};
use crate::document::office::extraction::Extraction;
use crate::problem::Result;

/// A gap of more than this share of the font size parts two words. Kerning stays well below it.
const WORD_GAP: f32 = 0.15;
/// The larger word gap for Chromium, which places spaced-out letters one by one and writes real spaces between words.
const SPACED_WORD_GAP: f32 = 0.6;
/// A shift of more than this share of the font size starts a line. A superscript stays below it.
const LINE_GAP: f32 = 0.6;
const MAX_FORM_DEPTH: usize = 32;
const MAX_SAVED_STATES: usize = 4096;
const MAX_OPERANDS: usize = 65_536;
const UNREADABLE: &str = "has content that cannot be read";

/// What a page or a form shows.
#[derive(Default)]
pub(super) struct DrawnContent {
    pub text: String,
    pub pictures: usize,
    pub has_curves: bool,
    /// Why text may be missing. Each completes the sentence "page 1 …".
    pub flaws: BTreeSet<&'static str>,
}

impl DrawnContent {
    /// Adds all that was found in `inner`, except its text.
    pub fn add_findings(&mut self, inner: &Self) {
        self.pictures = self.pictures.saturating_add(inner.pictures);
        self.has_curves |= inner.has_curves;
        self.flaws.extend(&inner.flaws);
    }
}

pub(super) struct ContentReader<'a> {
    file: &'a PdfFile,
    fonts: HashMap<*const Dictionary, Rc<PdfFont>>,
    unpacked: HashMap<*const Stream, Vec<u8>>,
    /// Caches each form by its stream and resources, so that nested forms cannot multiply the work.
    forms: HashMap<(*const Stream, Option<*const Dictionary>), Rc<DrawnContent>>,
    depth: usize,
}

impl<'a> ContentReader<'a> {
    /// Unpacks every form at once, so that too many are refused before any is read.
    pub fn new(file: &'a PdfFile, out: &mut Extraction) -> Result<Self> {
        let mut unpacked = HashMap::new();
        for stream in file.0.objects.values().filter_map(|object| object.as_stream().ok()) {
            if file.name(&stream.dict, b"Subtype") == b"Form" {
                unpacked.insert(ptr::from_ref(stream), file.unpack(stream, out)?);
            }
        }
        Ok(Self { file, unpacked, fonts: HashMap::new(), forms: HashMap::new(), depth: 0 })
    }

    pub fn form(
        &mut self,
        form: &'a Stream,
        inherited: Option<&'a Dictionary>,
        out: &mut Extraction,
    ) -> Result<Rc<DrawnContent>> {
        let resources = self.file.child(&form.dict, b"Resources").or(inherited);
        let key = (ptr::from_ref(form), resources.map(ptr::from_ref));
        if let Some(drawn) = self.forms.get(&key) {
            return Ok(drawn.clone());
        }
        // This is cached while the form is read, so that a form which draws itself does not recurse.
        let unreadable = Rc::new(DrawnContent { flaws: [UNREADABLE].into(), ..Default::default() });
        if self.depth == MAX_FORM_DEPTH {
            return Ok(unreadable);
        }
        self.forms.insert(key, unreadable);
        let content = match self.unpacked.remove(&key.0) {
            Some(content) => content,
            None => self.file.unpack(form, out)?,
        };
        self.depth += 1;
        let drawn = Rc::new(self.read(&content, resources, out)?);
        self.depth -= 1;
        self.forms.insert(key, drawn.clone());
        Ok(drawn)
    }

    pub fn read(
        &mut self,
        content: &[u8],
        resources: Option<&'a Dictionary>,
        out: &mut Extraction,
    ) -> Result<DrawnContent> {
        let file = self.file;
        let resource = |kind: &[u8], name: &[u8]| file.get(file.child(resources?, kind)?, name);
        let (mut pen, mut operands) = (TextPen::default(), Vec::new());
        for token in PdfTokens(content) {
            let PdfToken::Operator(operator) = token else {
                if token == PdfToken::Unclosed || operands.len() == MAX_OPERANDS {
                    pen.drawn.flaws.insert(UNREADABLE);
                } else {
                    operands.push(token);
                }
                continue;
            };
            match (operator, operands.as_slice()) {
                (b"Tf", [.., PdfToken::Name(name), PdfToken::Number(size)]) => {
                    let font = resource(b"Font", name).and_then(|font| font.as_dict().ok());
                    pen.state.font = font.map(|font| self.font(font, out)).transpose()?;
                    pen.state.size = *size;
                }
                (b"Do", [.., PdfToken::Name(name)]) => match resource(b"XObject", name) {
                    Some(Object::Stream(s)) if file.name(&s.dict, b"Subtype") == b"Image" => {
                        pen.drawn.pictures = pen.drawn.pictures.saturating_add(1)
                    }
                    Some(Object::Stream(form)) => {
                        pen.insert(&*self.form(form, resources, out)?, out)?
                    }
                    _ => drop(pen.drawn.flaws.insert(UNREADABLE)),
                },
                // A tiled pattern can show text, as a watermark does.
                (b"scn" | b"SCN", [.., PdfToken::Name(name)]) => {
                    if let Some(Object::Stream(tile)) = resource(b"Pattern", name) {
                        pen.insert(&*self.form(tile, resources, out)?, out)?;
                    }
                }
                (_, operands) => pen.follow(operator, operands, out)?,
            }
            operands.clear();
        }
        Ok(pen.finish())
    }

    fn font(&mut self, font: &Dictionary, out: &mut Extraction) -> Result<Rc<PdfFont>> {
        let key = ptr::from_ref(font);
        if let Some(loaded) = self.fonts.get(&key) {
            return Ok(loaded.clone());
        }
        let loaded = Rc::new(PdfFont::load(self.file, font, out)?);
        self.fonts.insert(key, loaded.clone());
        Ok(loaded)
    }
}

#[derive(Clone, Copy)]
struct Transform([f32; 6]);

impl Default for Transform {
    fn default() -> Self {
        Self([1.0, 0.0, 0.0, 1.0, 0.0, 0.0])
    }
}

impl Transform {
    fn then(self, outer: Self) -> Self {
        let ([a, b, c, d, x, y], [p, q, r, s, ..]) = (self.0, outer.0);
        let [.., x, y] = outer.shifted(x, y).0;
        Self([a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, x, y])
    }

    fn shifted(self, right: f32, up: f32) -> Self {
        let [a, b, c, d, x, y] = self.0;
        Self([a, b, c, d, x + right * a + up * c, y + right * b + up * d])
    }
}

/// What `q` saves and `Q` restores.
#[derive(Clone, Default)]
struct GraphicsState {
    transform: Transform,
    font: Option<Rc<PdfFont>>,
    size: f32,
    leading: f32,
    letter_spacing: f32,
    word_spacing: f32,
    /// How much wider than usual text is, so that zero is the default.
    stretch: f32,
}

#[derive(Default)]
struct TextPen {
    drawn: DrawnContent,
    state: GraphicsState,
    saved: Vec<GraphicsState>,
    line_start: Transform,
    place: Transform,
    /// Where on the page the last text ended, and its size.
    last: Option<(f32, f32, f32)>,
    /// Whether the last text of this text object was one glyph that was placed on its own.
    after_lone_glyph: bool,
    /// How many marked spans are open.
    spans: usize,
    /// The depth of a span that gives the text of its glyphs, and that text until it is written.
    actual_text: Option<(usize, String)>,
}

impl TextPen {
    fn follow(
        &mut self,
        operator: &[u8],
        operands: &[PdfToken],
        out: &mut Extraction,
    ) -> Result<()> {
        match (operator, operands) {
            (b"q", _) if self.saved.len() < MAX_SAVED_STATES => self.saved.push(self.state.clone()),
            (b"Q", _) => self.state = self.saved.pop().unwrap_or_else(|| self.state.clone()),
            (
                b"cm" | b"Tm",
                &[
                    PdfToken::Number(a),
                    PdfToken::Number(b),
                    PdfToken::Number(c),
                    PdfToken::Number(d),
                    PdfToken::Number(x),
                    PdfToken::Number(y),
                ],
            ) => {
                let transform = Transform([a, b, c, d, x, y]);
                match operator {
                    b"cm" => self.state.transform = transform.then(self.state.transform),
                    _ => self.start_line(transform),
                }
            }
            (b"BT", _) => {
                self.after_lone_glyph = false;
                self.start_line(Transform::default());
            }
            (b"Td" | b"TD", &[PdfToken::Number(right), PdfToken::Number(up)]) => {
                if operator == b"TD" {
                    self.state.leading = -up;
                }
                self.start_line(self.line_start.shifted(right, up));
            }
            (b"TL", &[PdfToken::Number(leading)]) => self.state.leading = leading,
            (b"Tc", &[PdfToken::Number(spacing)]) => self.state.letter_spacing = spacing,
            (b"Tw", &[PdfToken::Number(spacing)]) => self.state.word_spacing = spacing,
            (b"Tz", &[PdfToken::Number(percent)]) => self.state.stretch = percent / 100.0 - 1.0,
            (b"T*" | b"'" | b"\"", _) => {
                if let &[PdfToken::Number(word), PdfToken::Number(letter), _] = operands {
                    (self.state.word_spacing, self.state.letter_spacing) = (word, letter);
                }
                self.start_line(self.line_start.shifted(0.0, -self.state.leading));
                if let [.., PdfToken::Bytes(codes)] = operands {
                    self.show(codes, false, out)?;
                }
            }
            (b"Tj" | b"TJ", _) => {
                for operand in operands {
                    match operand {
                        PdfToken::Bytes(codes) => self.show(codes, operator == b"Tj", out)?,
                        PdfToken::Number(back) => self.advance(-back / 1000.0 * self.state.size),
                        _ => {}
                    }
                }
            }
            (b"BMC" | b"BDC", _) => {
                self.spans += 1;
                for pair in operands.windows(2) {
                    if let ([PdfToken::Name(key), PdfToken::Bytes(text)], None) =
                        (pair, &self.actual_text)
                        && key == b"ActualText"
                    {
                        let text = file::text(&Object::string_literal(text.clone()));
                        self.actual_text = text.map(|text| (self.spans, text));
                    }
                }
            }
            (b"EMC", _) => {
                if let Some((_, rest)) = self.actual_text.take_if(|(at, _)| *at == self.spans) {
                    self.drawn.text += &rest;
                }
                self.spans = self.spans.saturating_sub(1);
            }
            (b"ID", _) => self.drawn.pictures = self.drawn.pictures.saturating_add(1),
            (b"c" | b"v" | b"y", _) => self.drawn.has_curves = true,
            _ => {}
        }
        Ok(())
    }

    fn start_line(&mut self, at: Transform) {
        (self.line_start, self.place) = (at, at);
    }

    fn advance(&mut self, distance: f32) {
        self.place = self.place.shifted(distance * (1.0 + self.state.stretch), 0.0);
    }

    fn show(&mut self, codes: &[u8], is_alone: bool, out: &mut Extraction) -> Result<()> {
        if codes.is_empty() {
            return Ok(());
        }
        let font = self.state.font.clone().unwrap_or_default();
        let is_lone_glyph = is_alone && font.is_composite && codes.len() == 2;
        let is_spaced =
            std::mem::replace(&mut self.after_lone_glyph, is_lone_glyph) && is_lone_glyph;
        let size = self.separate(if is_spaced { SPACED_WORD_GAP } else { WORD_GAP });
        for bytes in codes.chunks(1 + usize::from(font.is_composite)) {
            let code = bytes.iter().fold(0, |code, byte| code << 8 | u32::from(*byte));
            let text = match &mut self.actual_text {
                Some((_, text)) => Some(std::mem::take(text)),
                None => font.text(code),
            };
            if text.is_none() {
                self.drawn.flaws.insert("has text in a font that cannot be decoded");
            }
            let text = text.as_deref().unwrap_or("\u{FFFD}");
            // The code itself has been counted, but it may stand for a long text.
            out.spend(text.len().saturating_sub(bytes.len()))?;
            text.chars().for_each(|character| self.write(character));
            let word_spacing = if bytes == b" " { self.state.word_spacing } else { 0.0 };
            self.advance(
                font.width(code) * self.state.size + self.state.letter_spacing + word_spacing,
            );
        }
        let [.., x, y] = self.place.then(self.state.transform).0;
        self.last = Some((x, y, size));
        Ok(())
    }

    /// Starts a line or a word if the pen has moved away from the last text. Returns the font size.
    fn separate(&mut self, word_gap: f32) -> f32 {
        let [a, b, c, d, x, y] = self.place.then(self.state.transform).0;
        let size = (self.state.size * c.hypot(d)).abs();
        let Some((last_x, last_y, last_size)) = self.last else { return size };
        let (right, up, unit) = (x - last_x, y - last_y, a.hypot(b));
        let (along, across) = ((right * a + up * b) / unit, (up * a - right * b) / unit);
        if across.abs() > LINE_GAP * size.max(last_size) {
            self.end_line();
        } else if along > word_gap * size || along < -2.0 * size {
            self.write(' ');
        }
        size
    }

    fn write(&mut self, character: char) {
        let text = &mut self.drawn.text;
        match character {
            '\u{FB00}'..='\u{FB04}' => {
                *text += ["ff", "fi", "fl", "ffi", "ffl"][character as usize - 0xFB00]
            }
            ' ' | '\t' | '\u{A0}' if text.is_empty() || text.ends_with([' ', '\n']) => {}
            ' ' | '\t' | '\u{A0}' => text.push(' '),
            // Hebrew and Arabic are stored as they are placed, which need not be as they are read.
            '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' => {
                text.push(character);
                self.drawn.flaws.insert("has right-to-left text, which may be out of order");
            }
            _ => text.push(character),
        }
    }

    fn end_line(&mut self) {
        let text = &mut self.drawn.text;
        text.truncate(text.trim_end().len());
        if !text.is_empty() {
            text.push('\n');
        }
    }

    /// Adds what a form shows, on lines of its own.
    fn insert(&mut self, form: &DrawnContent, out: &mut Extraction) -> Result<()> {
        self.drawn.add_findings(form);
        if !form.text.is_empty() {
            out.spend(form.text.len())?;
            self.end_line();
            self.drawn.text += &form.text;
            self.last = None;
        }
        Ok(())
    }

    fn finish(mut self) -> DrawnContent {
        self.end_line();
        self.drawn
    }
}
