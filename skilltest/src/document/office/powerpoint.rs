//! PowerPoint: each slide with its notes, and then what the masters and layouts add to them.

use super::extraction::Extraction;
use super::package::{Package, target_of};
use super::paragraphs::paragraphs;
use super::related::read_related;
use super::xml::XmlCursor;
use crate::problem::Result;

pub(super) fn read(
    package: &mut Package,
    main: &str,
    xml: &str,
    out: &mut Extraction,
) -> Result<()> {
    let relationships = package.relationships(main, out)?;
    let mut cursor = XmlCursor::new(xml);
    let (mut number, mut sections) = (0, String::new());
    while let Some(tag) = cursor.next_tag()? {
        match tag.name() {
            "sldId" => {
                let part = target_of(&relationships, tag.relationship())?;
                number += 1;
                out.heading(&format!("## Slide {number}"))?;
                let text = paragraphs(&package.text(part, out)?, out)?;
                out.line(&text)?;
                package.visited.insert(part.to_owned());
                read_related(package, part, "###", out)?;
            }
            // A section repeats the ids of its slides, so its content is skipped to read each slide only once.
            "section" => {
                sections += &format!("{}\n", tag.get("name").unwrap_or_default());
                cursor.skip()?;
            }
            _ => {}
        }
    }
    out.section("## Sections", &sections)?;
    read_related(package, main, "##", out)
}
