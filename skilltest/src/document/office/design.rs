//! What a document has besides its text: its formatting, its pictures and how they are arranged.

use super::extraction::Extraction;
use super::package::Package;
use super::pdf;
use super::xml::{XmlCursor, XmlEvent, XmlTag};
use crate::document::format::{Design, OfficeFormat};
use crate::files::digest;
use crate::problem::{Result, shorten};

/// Writers fill the elements and attributes whose names start like these with times or random ids.
const VOLATILE: &[&str] =
    &["rsid", "date", "paraId", "textId", "docId", "durableId", "creationId", "axId", "crossAx"];

pub(in crate::document) fn design(
    bytes: &[u8],
    format: OfficeFormat,
    max_unpacked_bytes: u64,
) -> Result<Design> {
    let (mut design, mut out) = (Design::default(), Extraction::new(max_unpacked_bytes));
    match format {
        OfficeFormat::Pdf => pdf::read_design(bytes, &mut design, &mut out)?,
        _ => drop(read_package(bytes, "", &mut design, &mut out)?),
    }
    Ok(design)
}

/// Adds the package in `bytes` to the design, and returns whether it is one. A nested package, such as
/// a chart's data, has a `prefix`.
fn read_package(
    bytes: &[u8],
    prefix: &str,
    design: &mut Design,
    out: &mut Extraction,
) -> Result<bool> {
    let Some((package, _)) = Package::open(bytes, out)? else { return Ok(false) };
    for name in package.names().filter(|name| !name.starts_with("docprops")) {
        let hash = if name.ends_with(".xml") || name.ends_with(".rels") {
            read_xml(&package.text(name, out)?, name, design)?
        } else {
            let content = package.bytes(name, out)?;
            if prefix.is_empty() && read_package(&content, &format!("{name}/"), design, out)? {
                continue;
            }
            digest(content)
        };
        design.parts.insert(format!("{prefix}{name}"), hash);
    }
    Ok(true)
}

/// Adds the formatting in the part `name` to `design`, and returns a hash of the part.
fn read_xml(xml: &str, name: &str, design: &mut Design) -> Result<String> {
    let is_of_styles = name.ends_with("styles.xml") || name.contains("theme");
    let (mut cursor, mut open, mut stable) =
        (XmlCursor::new(xml), Vec::<String>::new(), String::new());
    while let Some(event) = cursor.next()? {
        match event {
            XmlEvent::Open(tag) if is_volatile(tag.name()) => cursor.skip()?,
            XmlEvent::Open(tag) => {
                let words = describe(&tag);
                stable += &format!("<{words}>");
                open.push(tag.name().to_owned());
                // Formatting is in elements whose names end in `Pr`, like `rPr`, except non-visual ones, like `nvSpPr`.
                let is_formatting = (is_of_styles
                    || open.iter().any(|name| name.ends_with("Pr") || name == "cols"))
                    && !open.iter().any(|name| name.starts_with("nv") || name == "docPr");
                if let ([.., parent, _], true) = (&open[..], is_formatting) {
                    design.styles.insert(shorten(&format!("{parent}: {words}"), 120));
                }
            }
            XmlEvent::Close => stable += &format!("</{}>", open.pop().unwrap_or_default()),
            XmlEvent::Text(text) => stable += &text,
        }
    }
    Ok(digest(stable))
}

fn describe(tag: &XmlTag<'_>) -> String {
    let is_guid = |value: &str| value.len() == 38 && value.starts_with('{');
    let mut words = tag.name().to_owned();
    for (name, value) in tag.attributes() {
        match &*name {
            _ if is_volatile(&name) || is_guid(&value) || name == "count" => {}
            "val" => words += &format!(" {value}"),
            _ => words += &format!(" {name}={value}"),
        }
    }
    words
}

fn is_volatile(name: &str) -> bool {
    VOLATILE.iter().any(|start| name.starts_with(start))
}
