//! Reads a query with the skills that it should and should not select.

use super::field::prompt;
use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::Result;
use crate::suite::trigger::Retrieval;

const EXPECTED: &[&str] = &["expected", "expect", "expected_skills", "skills_expected", "skills"];
const FORBIDDEN: &[&str] = &["forbidden", "forbid", "forbidden_skills", "skills_forbidden"];

/// `expected` alone does not tell, since eval cases and routing sets use that key too.
pub(super) fn is_retrieval(entry: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    let is_named_so = suite
        .file
        .file_stem()
        .is_some_and(|stem| stem.to_string_lossy().to_lowercase().contains("retriev"));
    is_named_so || suite.root.has(&["retrieval"]) || (entry.has(&["query"]) && entry.has(FORBIDDEN))
}

pub(super) fn read(entry: &Node<'_>) -> Result<Retrieval> {
    let skills = |names| entry.read(names, Node::texts).map(Option::unwrap_or_default);
    let retrieval = Retrieval {
        query: prompt(entry)?,
        expected: skills(EXPECTED)?,
        forbidden: skills(FORBIDDEN)?,
    };
    if retrieval.expected.is_empty() && retrieval.forbidden.is_empty() {
        return Err(entry
            .problem("this query checks nothing")
            .note("give it `expected` or `forbidden` skills"));
    }
    Ok(retrieval)
}
