//! Tells the results of a run from a suite. Both have prompts and labels, but results also say what
//! happened.

use json::Value;

use super::suite_file::{SuiteFile, SuitePlace, stem};
use super::trigger::{LABEL, winner};
use crate::document::Node;
use crate::suite::search::file_name::{is_named_like_a_suite, is_named_like_results};

/// Keys that only the result of a run has.
const RESULTS: &[&str] =
    &["trigger_rate", "trigger_count", "pass_rate", "passed", "pass", "transcript"];

/// Keys that indicate a result, unless the file's name says that it is a suite.
const LIKELY_RESULTS: &[&str] = &["eval_id", "actual", "actual_output", "verdict"];

/// Keys that indicate a result in a file that is named like results, or is outside suite folders.
const OUTPUTS: &[&str] = &["output", "response", "result", "score", "grade", "status", "triggered"];

/// Whether `entry` has a key that other tools write their results under.
pub(super) fn has_known_key(entry: &Node<'_>, suite: &SuiteFile<'_>, is_expected: bool) -> bool {
    entry.has(RESULTS)
        || (!is_expected && entry.has(LIKELY_RESULTS))
        || (is_named_like_results(suite.file) && entry.has(OUTPUTS))
}

/// Like `has_known_key`, but any result key counts. For a file with no other sign of being a suite.
pub(super) fn has_any_usual_key(entry: &Node<'_>) -> bool {
    [RESULTS, LIKELY_RESULTS, OUTPUTS].iter().any(|keys| entry.has(keys))
}

/// The first unread key whose values look like outcomes. Call this after `entries` are read.
pub(super) fn outcome_column(
    entries: &[&Node<'_>],
    suite: &SuiteFile<'_>,
    place: SuitePlace,
) -> Option<String> {
    // In a suite folder, a name such as `triggers.json` outweighs a column of booleans.
    let is_named_so =
        is_named_like_a_suite(suite.file) && (suite.rows().is_none() || stem(suite.file).is_none());
    if place == SuitePlace::Given || (place == SuitePlace::ForSuites && is_named_so) {
        return None;
    }
    suite.unread_keys().into_iter().find(|key| {
        let cells = entries.iter().filter_map(|entry| Some((*entry, entry.value.get(key)?)));
        let measured = cells.clone().filter(|(_, cell)| {
            is_verdict(cell)
                || (place == SuitePlace::Elsewhere
                    && (is_number(cell) || Node::is_one_of(key, OUTPUTS)))
        });
        measured.count() * 2 > entries.len()
            || cells.clone().any(|(entry, cell)| repeats_expectation(entry, cell))
    })
}

fn is_verdict(cell: &Value) -> bool {
    const VERDICTS: &[&str] =
        &["true", "false", "yes", "no", "y", "n", "1", "0", "pass", "passed", "fail", "failed"];
    Node::is_one_of(&text(cell), VERDICTS)
}

fn is_number(cell: &Value) -> bool {
    text(cell).parse::<f64>().is_ok()
}

/// Whether `cell` equals the entry's expected skill, as a column of the loaded skills often does.
fn repeats_expectation(entry: &Node<'_>, cell: &Value) -> bool {
    let expected = winner(entry).filter(|expected| !expected.is_blank() && !entry.has(LABEL));
    expected.is_some_and(|expected| expected.value == cell)
}

fn text(cell: &Value) -> String {
    cell.as_str().map_or_else(|| cell.to_string(), str::to_owned)
}
