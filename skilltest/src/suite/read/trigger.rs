//! Reads a trigger query.

use super::case::CHECKS;
use super::{Suite, prompt, runs, seconds};
use crate::document::Node;
use crate::problem::Result;
use crate::settings::Share;
use crate::suite::Trigger;

const LABEL: &[&str] = &["should_trigger"];

pub(super) fn is_trigger(entry: &Node<'_>) -> bool {
    (entry.has(LABEL) || entry.has(&["query"])) && !entry.has(CHECKS)
}

pub(super) fn read(entry: &Node<'_>, position: usize, suite: &Suite<'_>) -> Result<Trigger> {
    let unlabelled = || {
        entry
            .problem("this query does not say whether it should load the skill")
            .note("add `should_trigger`, `true` or `false`")
    };
    Ok(Trigger {
        query: prompt(entry)?,
        should_trigger: entry.read(LABEL, Node::flag)?.ok_or_else(unlabelled)?,
        position,
        overlays: vec![suite.overlay()],
        timeout: entry.read(&["timeout"], seconds)?,
        runs: entry.read(&["runs"], runs)?.or(suite.root.read(&["runs_per_query"], runs)?),
        threshold: suite.root.read(&["trigger_threshold"], share)?,
    })
}

fn share(node: &Node<'_>) -> Result<Share> {
    node.number().ok().and_then(Share::new).ok_or_else(|| node.expected("above 0 and at most 1"))
}
