//! The parts that hang from a document, a slide or a sheet: headers, notes, charts and the like.

use std::collections::BTreeSet;

use super::extraction::Extraction;
use super::package::{Package, Relationship};
use super::paragraphs::paragraphs;
use crate::problem::Result;

/// The kinds of relationship that lead to text, with their headings, in the order of the output.
const HEADINGS: &[(&str, &str)] = &[
    ("drawing", "Drawing"),
    ("chart", "Chart"),
    ("chartEx", "Chart"),
    ("chartUserShapes", "Drawing"),
    ("diagramData", "SmartArt"),
    ("header", "Header"),
    ("footer", "Footer"),
    ("footnotes", "Footnotes"),
    ("endnotes", "Endnotes"),
    ("notesSlide", "Notes"),
    ("comments", "Comments"),
    ("threadedComment", "Comments"),
    ("numbering", "List labels"),
    ("glossaryDocument", "Building blocks"),
    ("slideMaster", "Slide master"),
    ("slideLayout", "Slide layout"),
    ("notesMaster", "Notes master"),
    ("handoutMaster", "Handout master"),
];

/// The kinds that hold only styles, metadata, media or a copy of text that is read elsewhere.
const WITHOUT_TEXT: &str = "audio authors calcChain chartColorStyle chartStyle classificationlabels \
    commentAuthors commentsExtended commentsExtensible commentsIds ctrlProp customXml \
    changesInfo diagramColors diagramDrawing diagramLayout diagramQuickStyle font fontTable \
    hdphoto image intelligence media people person presProps printerSettings revisionInfo \
    settings sharedStrings sheetMetadata styles stylesWithEffects table tableStyles tags theme \
    themeOverride video viewProps webSettings";

/// Writes the text of all that `part` leads to, under headings of the given `level`, such as `##`.
/// A kind of part that we do not know is reported as unread.
pub(super) fn read_related(
    package: &mut Package,
    part: &str,
    level: &str,
    out: &mut Extraction,
) -> Result<()> {
    let mut links = BTreeSet::new();
    // A stack rather than recursion, because a file can chain any number of parts.
    let mut pending = leads_from(package, part, "", out)?;
    while let Some(Relationship { kind, target, is_external, .. }) = pending.pop() {
        match (kind.as_str(), HEADINGS.iter().find(|(known, _)| *known == kind)) {
            ("hyperlink", _) if is_external => drop(links.insert(target + "\n")),
            ("hyperlink", _) => {}
            _ if WITHOUT_TEXT.split(' ').any(|known| known == kind) => {}
            _ if is_external => out.skipped("it shows content from another file"),
            _ if package.visited.contains(&target) => {}
            (_, Some((_, heading))) => {
                out.pictures += usize::from(*heading == "Chart");
                let text = paragraphs(&package.text(&target, out)?, out)?;
                out.section(&format!("{level} {heading}"), &text)?;
                pending.extend(leads_from(package, &target, &kind, out)?);
                package.visited.insert(target);
            }
            // A link to another slide, which is read in its turn.
            ("slide", _) if level != "##" => {}
            ("vmlDrawing", _) => {
                if has_vml_text(&String::from_utf8_lossy(&package.bytes(&target, out)?)) {
                    out.skipped("it has a form control with a label");
                }
            }
            ("oleObject" | "package" | "control", _) => out.skipped("it embeds an object"),
            ("aFChunk", _) => out.skipped("it embeds another document"),
            ("vbaProject", _) => out.skipped("it has macros"),
            _ => out.skipped(format!("it has a part of the kind `{kind}`")),
        }
    }
    out.section(&format!("{level} Links"), &String::from_iter(links))
}

/// The relationships to follow from `part`, reversed for use as a stack. `kind` is the relationship that led to `part`.
fn leads_from(
    package: &mut Package,
    part: &str,
    kind: &str,
    out: &mut Extraction,
) -> Result<Vec<Relationship>> {
    let mut found = package.relationships(part, out)?;
    if matches!(kind, "chart" | "chartEx") {
        let workbooks = found.extract_if(.., |r| r.kind == "package" && !r.is_external);
        package.chart_workbooks.extend(workbooks.map(|r| r.target));
    }
    // Many slides share layouts and masters, so those are read once, from the presentation.
    if matches!(kind, "" | "notesSlide") {
        found.retain(|r| r.kind != "slideLayout" && (kind.is_empty() || r.kind != "notesMaster"));
    }
    found.sort_by_key(|r| HEADINGS.iter().position(|(known, _)| *known == r.kind));
    found.reverse();
    Ok(found)
}

/// Whether a text box in `vml` has text; those of comments have none. Excel's VML is not always
/// well-formed, so it is not parsed as XML.
fn has_vml_text(vml: &str) -> bool {
    let mut in_box = false;
    vml.split('<').filter_map(|piece| piece.split_once('>')).any(|(tag, text)| {
        if tag.split_whitespace().next().is_some_and(|name| name.ends_with("textbox")) {
            in_box = !tag.starts_with('/') && !tag.ends_with('/');
        }
        in_box && !text.trim().is_empty()
    })
}
