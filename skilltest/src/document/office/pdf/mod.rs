//! PDF. lopdf finds and decrypts the objects. We follow the pages' instructions ourselves, because
//! its own reader of text leaves out forms, and does not say what it could not decode.

mod content;
mod file;
mod font;
mod standard_fonts;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::{BTreeSet, HashSet};

use lopdf::{Dictionary, Object};

use self::content::ContentReader;
use self::file::PdfFile;
use super::extraction::{Extraction, damaged};
use crate::document::format::Design;
use crate::files::digest;
use crate::panics;
use crate::problem::Result;

pub(super) fn read(bytes: &[u8], out: &mut Extraction) -> Result<()> {
    panics::catch(|| read_pages(bytes, out)).unwrap_or_else(|_| Err(damaged("it cannot be parsed")))
}

/// Adds the fonts, the page sizes and all that is drawn to `design`. Dates and ids are not among these.
pub(super) fn read_design(bytes: &[u8], design: &mut Design, out: &mut Extraction) -> Result<()> {
    let file = panics::catch(|| PdfFile::load(bytes, out))
        .unwrap_or_else(|_| Err(damaged("it cannot be parsed")))?;
    for (number, (page, _)) in (1..).zip(file.pages()?) {
        design.parts.insert(format!("page {number}"), digest(file.contents(page, out)?));
    }
    let mut drawings = BTreeSet::new();
    for object in file.0.objects.values() {
        match object {
            Object::Stream(stream)
                if matches!(file.name(&stream.dict, b"Subtype"), b"Image" | b"Form") =>
            {
                drawings.insert(digest(&stream.content));
            }
            Object::Dictionary(own) => {
                // The name of a font's subset starts with random letters and a plus.
                let font = String::from_utf8_lossy(file.name(own, b"BaseFont"));
                design.styles.extend(
                    font.rsplit('+')
                        .next()
                        .filter(|name| !name.is_empty())
                        .map(|name| format!("font: {name}")),
                );
                if let [_, _, width, height] = Vec::from_iter(
                    file.array(own, b"MediaBox").iter().filter_map(|side| file.number(side)),
                )[..]
                {
                    design.styles.insert(format!("page: {width:.0} by {height:.0} points"));
                }
            }
            _ => {}
        }
    }
    design.parts.insert("pictures".to_owned(), digest(String::from_iter(drawings)));
    Ok(())
}

fn read_pages(bytes: &[u8], out: &mut Extraction) -> Result<()> {
    let file = PdfFile::load(bytes, out)?;
    let pages = file.pages()?;
    // Unpacking is quick and reading is not, so all is unpacked first to refuse a huge file early.
    let contents: Vec<_> =
        pages.iter().map(|(page, _)| file.contents(page, out)).collect::<Result<_>>()?;
    let mut reader = ContentReader::new(&file, out)?;
    for (index, ((page, resources), content)) in pages.into_iter().zip(contents).enumerate() {
        let number = index + 1;
        out.heading(&format!("## Page {number}"))?;
        let mut drawn = reader.read(&content, resources, out)?;
        out.line(&drawn.text)?;
        if drawn.text.trim().is_empty() && drawn.pictures > 0 {
            out.skipped(format!("page {number} is a picture with no text"));
        } else if drawn.text.trim().is_empty() && drawn.has_curves {
            // Letters may have been turned into outlines.
            out.skipped(format!("page {number} is a drawing with no text"));
        }
        let mut notes = String::new();
        for annotation in file.array(page, b"Annots") {
            let Some(annotation) = file.dictionary(annotation) else {
                out.skipped(format!("page {number} has an annotation that cannot be read"));
                continue;
            };
            let mut shown = String::new();
            if let Some(Object::Stream(form)) =
                file.child(annotation, b"AP").and_then(|appearances| file.get(appearances, b"N"))
            {
                let appearance = reader.form(form, resources, out)?;
                drawn.add_findings(&appearance);
                shown = appearance.text.trim().to_owned();
            }
            let mut texts = annotation_texts(&file, annotation, out);
            texts.dedup();
            texts.retain(|text| !shown.contains(text));
            for text in texts.iter().chain([&shown]).filter(|text| !text.is_empty()) {
                out.spend(text.len())?;
                notes += &format!("{text}\n");
            }
        }
        out.section("### Annotations", &notes)?;
        out.pictures = out.pictures.saturating_add(drawn.pictures);
        drawn.flaws.iter().for_each(|flaw| out.skipped(format!("page {number} {flaw}")));
    }
    read_catalogue(&file, out)
}

/// A comment, the value of a form field, or the address of a link.
fn annotation_texts(file: &PdfFile, annotation: &Dictionary, out: &mut Extraction) -> Vec<String> {
    if annotation.has(b"FS") || annotation.has(b"RichMediaContent") {
        out.skipped("it has an attached file");
    }
    let fields = std::iter::successors(Some(annotation), |field| file.child(field, b"Parent"));
    let value = fields.take(32).find_map(|field| file.get(field, b"V"));
    let address = file.child(annotation, b"A").and_then(|action| file.get(action, b"URI"));
    let mut texts = Vec::new();
    for found in [file.get(annotation, b"Contents"), value, address].into_iter().flatten() {
        match found {
            Object::Array(choices) => texts.extend(choices.iter().filter_map(file::text)),
            Object::Stream(_) => out.skipped("it has a form field with rich text"),
            other => texts.extend(file::text(other)),
        }
    }
    texts
}

/// Reads the text that belongs to the whole document and not to a page.
fn read_catalogue(file: &PdfFile, out: &mut Extraction) -> Result<()> {
    let root = file.catalogue()?;
    let attachments = file.child(root, b"Names").and_then(|n| file.child(n, b"EmbeddedFiles"));
    if attachments.is_some_and(|all| all.has(b"Kids") || !file.array(all, b"Names").is_empty()) {
        out.skipped("it has an attached file");
    }
    if file.child(root, b"AcroForm").is_some_and(|form| form.has(b"XFA")) {
        out.skipped("it has an XFA form");
    }
    let (mut titles, mut seen) = (String::new(), HashSet::new());
    let mut pending = Vec::from_iter(file.child(root, b"Outlines"));
    while let Some(item) = pending.pop() {
        if seen.insert(std::ptr::from_ref(item)) {
            if let Some(title) = file.get(item, b"Title").and_then(file::text) {
                out.spend(title.len())?;
                titles += &format!("{title}\n");
            }
            pending.extend(file.child(item, b"Next").into_iter().chain(file.child(item, b"First")));
        }
    }
    out.section("## Bookmarks", &titles)
}
