//! Word: the body, and then the headers, footers, notes and comments.

use super::extraction::Extraction;
use super::package::Package;
use super::paragraphs::paragraphs;
use super::related::read_related;
use super::xml::XmlCursor;
use crate::problem::Result;
use std::collections::{HashMap, HashSet};

pub(super) fn read(
    package: &mut Package,
    main: &str,
    xml: &str,
    out: &mut Extraction,
) -> Result<()> {
    if let Some(styles) = package.relationships(main, out)?.iter().find(|r| r.kind == "styles") {
        out.hiding_styles = hiding_styles(&package.text(&styles.target, out)?)?;
    }
    let body = paragraphs(xml, out)?;
    out.line(&body)?;
    read_related(package, main, "##", out)
}

/// The ids of the styles that hide text, by themselves or through the style that they are based on.
fn hiding_styles(xml: &str) -> Result<HashSet<String>> {
    const MAX_ANCESTORS: usize = 32;
    // The styles are often most of a document's XML, and few hide anything.
    if !xml.contains("vanish") {
        return Ok(HashSet::new());
    }
    let (mut cursor, mut id) = (XmlCursor::new(xml), String::new());
    let (mut hides, mut parents) = (HashMap::new(), HashMap::new());
    while let Some(tag) = cursor.next_tag()? {
        match tag.name() {
            "style" => id = tag.get("styleId").unwrap_or_default(),
            "basedOn" => drop(parents.insert(id.clone(), tag.get("val").unwrap_or_default())),
            "vanish" => drop(hides.insert(id.clone(), tag.is_on())),
            _ => {}
        }
    }
    let is_hiding = |id: &&String| {
        let ancestors = std::iter::successors(Some(*id), |id| parents.get(*id));
        ancestors.take(MAX_ANCESTORS).find_map(|id| hides.get(id)) == Some(&true)
    };
    Ok(hides.keys().chain(parents.keys()).filter(is_hiding).cloned().collect())
}
