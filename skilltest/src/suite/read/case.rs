//! Reads an eval case.

use super::{Suite, check, prompt, runs, seconds};
use crate::document::Node;
use crate::inner_path::InnerPath;
use crate::problem::Result;
use crate::suite::name::id_from_text;
use crate::suite::{Case, InputFile};

pub(super) const CHECKS: &[&str] = &["expectations", "assertions"];

pub(super) fn read(entry: &Node<'_>, suite: &Suite<'_>) -> Result<Case> {
    let prompt = prompt(entry)?;
    let id = id_from_text(&prompt);
    with_prompt(prompt, id, entry, suite)
}

/// All but the prompt. `id` is for an entry that has none.
pub(super) fn with_prompt(
    prompt: String,
    id: String,
    entry: &Node<'_>,
    suite: &Suite<'_>,
) -> Result<Case> {
    let id = entry.read(&["id", "name"], Node::text)?.unwrap_or(id);
    let own_overlay = InnerPath::parse(&id).ok().map(|id| id.under(suite.folder).join("setup"));
    let each = |names: &[&str]| entry.all(names).iter().flat_map(Node::items).collect::<Vec<_>>();
    Ok(Case {
        expected_output: entry
            .read(&["expected_output"], Node::text)?
            .filter(|text| !text.trim().is_empty()),
        files: each(&["files"]).iter().map(input_file).collect::<Result<_>>()?,
        overlays: [suite.overlay()].into_iter().chain(own_overlay).collect(),
        checks: each(CHECKS).iter().map(|node| check::read(node, suite)).collect::<Result<_>>()?,
        snapshot_files: each(&["snapshot_files"]).iter().map(inner_path).collect::<Result<_>>()?,
        timeout: entry.read(&["timeout"], seconds)?,
        runs: entry.read(&["runs"], runs)?,
        id,
        prompt,
        ..Case::default()
    })
}

fn input_file(node: &Node<'_>) -> Result<InputFile> {
    Ok(InputFile { path: node.text()?, origin: node.origin() })
}

fn inner_path(node: &Node<'_>) -> Result<InnerPath> {
    InnerPath::parse(&node.text()?).map_err(|problem| problem.at(node.origin().location()))
}
