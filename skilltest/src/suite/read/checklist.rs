//! Reads the lists of checks that a case or one of its turns has.

use super::check;
use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::Result;
use crate::suite::model::check::Check;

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
        let is_it = |(own, list): &(&str, Node<'_>)| {
            Node::is_one_of(own, &[key])
                && (list.value.is_array() || (key == "must_not" && list.value.is_string()))
        };
        for node in entry.entries().filter(is_it).flat_map(|(_, list)| list.taken().items()) {
            let mut check = match node.value.is_object() {
                true if key == "must_not" => read(&node)?.avoided(),
                true => read(&node)?,
                false => Check::prose(format!("{opening}: {}", node.text()?), node.origin()),
            };
            check.weight.is_required = key == "must_not";
            checks.push(check);
        }
    }
    Ok(checks)
}
