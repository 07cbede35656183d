//! Reads the lists of checks that a case or one of its turns has.

use super::check;
use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::Result;
use crate::suite::check::Check;

pub(super) const CHECKS: &[&str] = &[
    "expectations",
    "assertions",
    "rubric",
    "expected_behavior",
    "expected_behaviour",
    "quality_checks",
    "checks",
];

pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Vec<Check>> {
    let mut checks: Vec<Check> = entry
        .all(CHECKS)
        .iter()
        .flat_map(Node::items)
        .map(|node| check::read(&node, suite))
        .collect::<Result<_>>()?;
    // These lists hold fragments, which need a sentence around them.
    for (key, opening) in
        [("expected", "The result has or does this"), ("must_not", "The agent does not do this")]
    {
        for node in entry
            .all(&[key])
            .iter()
            .filter(|list| key == "must_not" || list.value.is_array())
            .flat_map(Node::items)
        {
            checks.push(Check::prose(format!("{opening}: {}", node.text()?), node.origin()));
        }
    }
    Ok(checks)
}
