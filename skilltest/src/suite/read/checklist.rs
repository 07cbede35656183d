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
    let read = |node: &Node<'_>| check::read(node, suite);
    let mut checks = entry.all_items(CHECKS).iter().map(read).collect::<Result<Vec<_>>>()?;
    // These lists hold fragments, which need a sentence around them.
    for (key, opening) in
        [("expected", "The result has or does this"), ("must_not", "The agent does not do this")]
    {
        let lists = entry.all(&[key]).into_iter();
        let lists = lists.filter(|list| key == "must_not" || list.value.is_array());
        for node in lists.flat_map(|list| list.items()) {
            checks.push(Check::prose(format!("{opening}: {}", node.text()?), node.origin()));
        }
    }
    Ok(checks)
}
