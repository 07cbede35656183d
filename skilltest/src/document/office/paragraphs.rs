//! Paragraphs and tables. Word, slides, drawings, charts and comments all name them alike.

use super::extraction::Extraction;
use super::xml::{XmlCursor, XmlEvent, XmlTag};
use crate::document::label::{bracketed, label};
use crate::problem::Result;

/// The text of a part, with a line for each paragraph and table row.
pub(super) fn paragraphs(xml: &str, out: &mut Extraction) -> Result<String> {
    let mut cursor = XmlCursor::new(xml);
    let mut reader = ParagraphReader::default();
    while let Some(event) = cursor.next()? {
        match event {
            XmlEvent::Open(tag) => reader.open(&tag, &mut cursor)?,
            XmlEvent::Close => reader.close(cursor.depth() + 1),
            XmlEvent::Text(_) => {}
        }
    }
    out.pictures += reader.pictures;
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
}

struct TextBlock {
    kind: BlockKind,
    depth: usize,
    /// A paragraph's own text.
    text: String,
    /// The lines of what it contains. Those of a text box follow its paragraph, and do not split it.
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
            "del" | "moveFrom" | "tabs" | "tabLst" | "rPh" => cursor.skip()?,
            "AlternateContent" => self.alternatives.push((depth, self.found)),
            // The branches say the same, so only the first that we can read is kept.
            "Choice" | "Fallback" if self.has_read_a_branch() => cursor.skip()?,
            "p" => self.begin(BlockKind::Paragraph, depth),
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
            // Field codes and deleted text have other names, and so are left out.
            "t" | "text" | "v" => self.write(&cursor.content()?),
            // In a chart this is a value, but in SmartArt it is a node with paragraphs.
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
