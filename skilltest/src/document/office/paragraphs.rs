//! Paragraphs and tables. Word, slides, drawings, charts and comments all name them alike.

use super::extraction::Extraction;
use super::xml::{XmlCursor, XmlEvent, XmlTag};
use crate::document::format::TextVersion;
use crate::document::label::{bracketed, label};
use crate::problem::Result;
use std::collections::HashSet;

/// The text of a part, with a line for each paragraph and table row.
pub(super) fn paragraphs(xml: &str, out: &mut Extraction) -> Result<String> {
    let mut cursor = XmlCursor::new(xml);
    let mut reader = ParagraphReader {
        version: out.version,
        hiding_styles: out.hiding_styles.clone(),
        ..ParagraphReader::default()
    };
    while let Some(event) = cursor.next()? {
        match event {
            XmlEvent::Open(tag) => reader.open(&tag, &mut cursor)?,
            XmlEvent::Close => reader.close(cursor.depth() + 1),
            XmlEvent::Text(_) => {}
        }
    }
    out.pictures += reader.pictures;
    reader.concealed.retain(|passage| !passage.trim().is_empty());
    out.has_versions |= reader.has_links || !reader.concealed.is_empty();
    out.concealed.append(&mut reader.concealed);
    Ok(reader.lines.join("\n"))
}

#[derive(Default)]
struct ParagraphReader {
    lines: Vec<String>,
    blocks: Vec<TextBlock>,
    pictures: usize,
    /// How many pieces of text and pictures have been found.
    found: usize,
    /// For each open `AlternateContent`, its depth and what had been found before it.
    alternatives: Vec<(usize, usize)>,
    is_smart_art: bool,
    is_template: bool,
    in_placeholder: bool,
    version: TextVersion,
    hiding_styles: HashSet<String>,
    is_paragraph_hidden: bool,
    is_run_hidden: bool,
    /// The hidden and the deleted passages. The last one may still grow.
    concealed: Vec<String>,
    /// The code of the field that is being read, which Word splits wherever it likes.
    field_code: String,
    has_links: bool,
}

struct TextBlock {
    kind: BlockKind,
    depth: usize,
    /// A paragraph's own text.
    text: String,
    /// The lines of the blocks inside this one. A text box's lines follow its paragraph, and do not split it.
    inner: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum BlockKind {
    Paragraph,
    Row,
    Cell,
}

impl ParagraphReader {
    fn open(&mut self, tag: &XmlTag, cursor: &mut XmlCursor) -> Result<()> {
        let depth = cursor.depth();
        match tag.name() {
            "sldLayout" | "sldMaster" | "notesMaster" | "handoutMaster" => self.is_template = true,
            "dataModel" => self.is_smart_art = true,
            "sp" => self.in_placeholder = false,
            // A template's placeholders only prompt the author, and no slide shows them.
            "ph" => self.in_placeholder = self.is_template,
            "txBody" if std::mem::take(&mut self.in_placeholder) => cursor.skip()?,
            "tabs" | "tabLst" | "rPh" | "rPrChange" | "pPrChange" => cursor.skip()?,
            "del" | "moveFrom" if self.version != TextVersion::Original => {
                self.read_deletion(cursor)?
            }
            "ins" | "moveTo" if self.version == TextVersion::Original => cursor.skip()?,
            "delText" if self.version == TextVersion::Original => self.write(&cursor.content()?),
            "pStyle" => self.is_paragraph_hidden = self.hides(tag),
            "r" => self.is_run_hidden = self.is_paragraph_hidden,
            "rStyle" => self.is_run_hidden |= self.hides(tag),
            "vanish" => self.is_run_hidden = tag.is_on(),
            "instrText" | "delInstrText" => self.field_code += &cursor.content()?,
            "fldChar" | "fldSimple" => {
                let code = tag.get("instr").unwrap_or_else(|| std::mem::take(&mut self.field_code));
                self.read_field(&code);
            }
            "AlternateContent" => self.alternatives.push((depth, self.found)),
            // The branches of an `AlternateContent` have the same content, so only the first readable one is kept.
            "Choice" | "Fallback" if self.has_read_a_branch() => cursor.skip()?,
            "p" => {
                (self.is_paragraph_hidden, self.is_run_hidden) = (false, false);
                self.end_concealed();
                self.begin(BlockKind::Paragraph, depth);
            }
            "tr" | "strCache" | "numCache" | "strLit" | "numLit" | "lvl" => {
                self.begin(BlockKind::Row, depth)
            }
            "tc" => self.begin(BlockKind::Cell, depth),
            "comment" | "threadedComment" => {
                if let Some(cell) = tag.get("ref") {
                    self.begin(BlockKind::Paragraph, depth);
                    self.write(&format!("{cell}: "));
                    self.read_cell_comment(tag.name(), cursor)?;
                }
            }
            // SmartArt has a `t` of its own, around whole paragraphs.
            "t" if self.is_smart_art && self.blocks.is_empty() => {}
            "t" | "text" | "v" => self.write(&cursor.content()?),
            // In a chart a `pt` is a value, but in SmartArt it is a node with paragraphs.
            "pt" if tag.get("idx").is_some() => self.line(cursor.content()?.trim().into()),
            "tab" | "ptab" => self.write("\t"),
            "br" | "cr" => self.write("\n"),
            "noBreakHyphen" => self.write("-"),
            "sym" => {
                let code = tag.get("char").and_then(|hex| u32::from_str_radix(&hex, 16).ok());
                self.write(&String::from_iter(code.and_then(char::from_u32)));
            }
            "textpath" => self.line(tag.get("string").unwrap_or_default()),
            "listItem" => self.labelled("choice", tag.get("displayText")),
            "listEntry" => self.labelled("choice", tag.get("val")),
            "docPr" | "cNvPr" => self.labelled("alt text", tag.get("descr")),
            // Most labels are only a number or a bullet, but some have words, as in `Article %1`.
            "lvlText" => {
                let has_words = |label: &String| label.matches(char::is_alphabetic).count() > 1;
                self.line(tag.get("val").filter(has_words).unwrap_or_default());
            }
            "blip" | "imagedata" => {
                self.pictures += 1;
                self.found += 1;
            }
            _ => {}
        }
        Ok(())
    }

    fn hides(&self, style: &XmlTag) -> bool {
        style.get("val").is_some_and(|id| self.hiding_styles.contains(&id))
    }

    fn read_deletion(&mut self, cursor: &mut XmlCursor) -> Result<()> {
        let depth = cursor.depth();
        while let Some(tag) = cursor.next_inside(depth)? {
            match tag.name() {
                "t" | "delText" => self.conceal(&cursor.content()?),
                "delInstrText" => self.has_links = true,
                _ => {}
            }
        }
        Ok(())
    }

    fn conceal(&mut self, text: &str) {
        match self.concealed.last_mut() {
            Some(passage) => passage.push_str(text),
            None => self.concealed.push(text.to_owned()),
        }
    }

    fn end_concealed(&mut self) {
        if self.concealed.last().is_some_and(|passage| !passage.is_empty()) {
            self.concealed.push(String::new());
        }
    }

    fn read_field(&mut self, code: &str) {
        let address = linked_address(code);
        self.has_links |= address.is_some();
        self.labelled(
            "link",
            address.filter(|_| self.version != TextVersion::Current).map(str::to_owned),
        );
    }

    fn has_read_a_branch(&self) -> bool {
        self.alternatives.last().is_some_and(|(_, before)| self.found > *before)
    }

    /// A threaded comment has plain text, and an older one has runs.
    fn read_cell_comment(&mut self, name: &str, cursor: &mut XmlCursor) -> Result<()> {
        let depth = cursor.depth();
        while let Some(tag) = cursor.next_inside(depth)? {
            if tag.name() == if name == "comment" { "t" } else { "text" } {
                self.write(&cursor.content()?);
            }
        }
        self.close(depth);
        Ok(())
    }

    fn begin(&mut self, kind: BlockKind, depth: usize) {
        self.blocks.push(TextBlock { kind, depth, text: String::new(), inner: Vec::new() });
    }

    fn close(&mut self, depth: usize) {
        self.alternatives.pop_if(|(opened, _)| *opened == depth);
        let Some(block) = self.blocks.pop_if(|block| block.depth == depth) else { return };
        match (block.kind, self.blocks.last_mut()) {
            (BlockKind::Paragraph, _) => {
                self.line(block.text);
                block.inner.into_iter().for_each(|line| self.line(line));
            }
            // An empty cell is kept, so that the others stay in their columns.
            (BlockKind::Cell, Some(row)) => {
                row.inner.push(block.inner.join(" ").replace('\n', " "))
            }
            _ if block.inner.iter().all(String::is_empty) => {}
            _ => self.line(block.inner.join(&format!(" {} ", label("|")))),
        }
    }

    fn write(&mut self, text: &str) {
        self.found += 1;
        if !self.is_run_hidden {
            self.end_concealed();
        } else {
            self.conceal(text);
            if self.version == TextVersion::Visible {
                return;
            }
        }
        match self.blocks.last_mut() {
            Some(block) if block.kind == BlockKind::Paragraph => block.text.push_str(text),
            _ => self.line(text.to_owned()),
        }
    }

    fn labelled(&mut self, kind: &str, text: Option<String>) {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.line(bracketed(kind, &text));
        }
    }

    fn line(&mut self, mut line: String) {
        line.truncate(line.trim_end().len());
        let lines = self.blocks.last_mut().map_or(&mut self.lines, |block| &mut block.inner);
        if !line.is_empty() {
            lines.push(line);
            self.found += 1;
        }
    }
}

/// The address in a field's code such as `HYPERLINK "https://example.com" \o "A tip"`.
fn linked_address(code: &str) -> Option<&str> {
    let (name, rest) = code.trim().split_once(' ')?;
    let address = match rest.trim_start().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split_whitespace().next().filter(|word| !word.starts_with('\\')),
    };
    address.filter(|_| name.eq_ignore_ascii_case("HYPERLINK"))
}
