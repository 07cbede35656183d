//! Reads a Markdown file with YAML frontmatter.

use std::path::Path;

use crate::document::{Document, Syntax, split_frontmatter};
use crate::problem::Result;
use crate::settings::Project;

/// The frontmatter of a Markdown file, empty if there is none, and its body.
pub(super) fn markdown(file: &Path, project: &Project) -> Result<(Document, String)> {
    let text = project.read_text(file)?;
    let (frontmatter, body) = split_frontmatter(&text).unwrap_or(("", &text));
    let keys =
        Document::parse(project.show(file), frontmatter.into(), Syntax::Yaml, project.limits)?;
    Ok((keys, body.trim().replace("\r\n", "\n")))
}
