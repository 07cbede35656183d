//! Word: the body, and then the headers, footers, notes and comments.

use super::extraction::Extraction;
use super::package::Package;
use super::paragraphs::paragraphs;
use super::related::read_related;
use crate::problem::Result;

pub(super) fn read(
    package: &mut Package,
    main: &str,
    xml: &str,
    out: &mut Extraction,
) -> Result<()> {
    let body = paragraphs(xml, out)?;
    out.line(&body)?;
    read_related(package, main, "##", out)
}
