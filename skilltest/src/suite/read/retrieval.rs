//! Reads a query with the skills that it should and should not select.

use super::field::prompt;
use super::suite_file::SuiteFile;
use super::{case, keys, trigger};
use crate::document::Node;
use crate::problem::Result;
use crate::suite::model::trigger::Retrieval;

const EXPECTED: &[&str] = &["expected", "expect", "expected_skills", "skills_expected", "skills"];
const FORBIDDEN: &[&str] = &["forbidden", "forbid", "forbidden_skills", "skills_forbidden"];

/// Whether `entry` is a retrieval query. `expected` alone does not decide, since eval cases and
/// routing sets use that key too.
pub(super) fn is_retrieval(entry: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    let stem = suite.file.file_stem().unwrap_or_default();
    // The file's name may contain "retriev" only because the skill's name does.
    let is_other_kind = || {
        entry.has(trigger::LABEL)
            || (!entry.has(EXPECTED) && !entry.has(FORBIDDEN) && case::has_checks(entry))
    };
    let is_named_so = stem.to_string_lossy().to_lowercase().contains("retriev") && !is_other_kind();
    is_named_so || suite.root.has(&["retrieval"]) || (entry.has(&["query"]) && entry.has(FORBIDDEN))
}

/// Reads a retrieval query, and its id if it has one.
pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Result<(Option<String>, Retrieval)> {
    let skills = |names| entry.read(names, Node::texts).map(Option::unwrap_or_default);
    let (query, expected, forbidden) = (prompt(entry)?, skills(EXPECTED)?, skills(FORBIDDEN)?);
    if expected.is_empty() && forbidden.is_empty() {
        let problem = entry.problem("this query checks nothing");
        return Err(problem.note("give it `expected` or `forbidden` skills"));
    }
    let id = entry.read(&["id"], Node::text)?;
    keys::report(entry, suite);
    Ok((id, Retrieval { query, expected, forbidden }))
}
