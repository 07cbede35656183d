//! Reads a trigger query, either for one skill or as part of a routing set.

use super::case::{TIMEOUT, has_checks};
use super::field::{PROMPT, is_sentence, label_of_list, prompt, runs, seconds, share};
use super::suite_file::SuiteFile;
use super::{keys, marks, named_list};
use crate::document::Node;
use crate::problem::{Problem, Result};
use crate::suite::model::blocker::Blocker;
use crate::suite::model::marks::Marks;
use crate::suite::model::trigger::Trigger;

pub(super) const LABEL: &[&str] = &[
    "should_trigger",
    "should_activate",
    "expect_activation",
    "expect_trigger",
    "expected_trigger",
    "should_fire",
    "should_load",
];

/// Keys that hold a label, the name of the skill that should load, or null if none should.
const WINNER: &[&str] = &["expect", "expected", "expect_skill", "expected_skill"];

/// The keys in `WINNER` that always name a skill.
pub(super) const EXPECTED_SKILL: &[&str] = &["expect_skill", "expected_skill"];

/// Whether `entry` has some text, and says which skill should load or that none should.
pub(super) fn is_labelled_query(entry: &Node<'_>) -> bool {
    let is_label = |key: &str| Node::is_one_of(key, LABEL) || Node::is_one_of(key, EXPECTED_SKILL);
    entry.entries().any(|(key, node)| is_label(key) && !node.is_structured())
        && (entry.has(PROMPT) || entry.entries().any(|(_, node)| is_sentence(&node)))
}

pub(super) fn is_trigger(entry: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    (entry.has(LABEL)
        || winner(entry).is_some()
        || ((entry.has(&["query"]) || suite.has_column(EXPECTED_SKILL))
            && !named_list::has_any(entry)))
        && !has_checks(entry)
        && !is_described(entry)
}

/// Whether `expected` holds the wanted answer, such as `yes` or `42`, and not a trigger label. That
/// is assumed for rows, unless the file's name or keys are about triggers.
pub(super) fn is_an_answer(entry: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    let name = suite.file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_label = |node: Node<'_>| {
        node.value.is_null() || node.value.as_str().and_then(label_of_list).is_some()
    };
    suite.rows().is_some()
        && !["trigger", "rout", "activat"].iter().any(|word| name.contains(word))
        && !entry.has(&[LABEL, &["query"]].concat())
        && !suite.has_column(EXPECTED_SKILL)
        && !entry.has(EXPECTED_SKILL)
        && !winner(entry).is_some_and(is_label)
}

/// Whether `expected` is a sentence about the result, and not a skill's name or a label.
fn is_described(entry: &Node<'_>) -> bool {
    // Not every language puts spaces between its words.
    let is_name = |text: &str| {
        text.chars().all(|c| c.is_alphanumeric() || "-_.:/@".contains(c))
            && (text.is_ascii() || text.chars().count() < 12)
    };
    let is_sentence = |text: &str| !is_name(text) && label_of_list(text).is_none();
    !entry.has(LABEL) && winner(entry).and_then(|node| node.value.as_str()).is_some_and(is_sentence)
}

pub(super) fn winner<'a>(entry: &Node<'a>) -> Option<Node<'a>> {
    let mut named = entry.entries().filter(|(key, _)| Node::is_one_of(key, WINNER));
    named.find_map(|(_, node)| (!node.value.is_array() && !node.value.is_object()).then_some(node))
}

/// Reads a trigger query, and the skill that should load if the entry names one.
pub(super) fn read(
    entry: &Node<'_>,
    listed: Option<bool>,
    position: usize,
    suite: &SuiteFile<'_>,
) -> Result<(Trigger, Option<String>)> {
    let (mut label, mut owner, mut is_routed) =
        (entry.read(LABEL, Node::flag)?.or(listed), None, false);
    if let Some(winner) = winner(entry).map(Node::taken) {
        match winner.text().ok().map(|word| label_of_list(&word).or(winner.flag().ok()).ok_or(word))
        {
            Some(Ok(word)) => label = label.or(Some(word)),
            // With a negative label, a name only notes which other skill the query is for.
            _ if label == Some(false) => {}
            Some(Err(skill)) if !skill.trim().is_empty() && !skill.eq_ignore_ascii_case("none") => {
                (label, owner, is_routed) = (Some(true), Some(skill), true)
            }
            _ => (label, is_routed) = (label.or(Some(false)), true),
        }
    } else if label.is_none() && suite.has_column(EXPECTED_SKILL) {
        (label, is_routed) = (Some(false), true);
    }
    let unlabelled = || {
        let problem = entry.problem("this query does not say whether it should load the skill");
        problem.note("add `should_trigger`, `true` or `false`")
    };
    let also_ok = entry.read(&["also_ok"], Node::texts)?.unwrap_or_default();
    let has_files = !entry.all_items(&["files"]).is_empty();
    let mut marks = Marks::default();
    marks::read(entry, suite, &mut marks)?;
    let mut trigger = Trigger {
        query: query(entry, suite)?,
        should_trigger: label.ok_or_else(unlabelled)?,
        also_ok: is_routed.then_some(also_ok),
        position,
        overlays: vec![suite.overlay()],
        timeout: entry.read(TIMEOUT, seconds)?,
        runs: entry.read(&["runs"], runs)?.or(suite.root.read(&["runs_per_query"], runs)?),
        threshold: suite.root.read(&["trigger_threshold"], share)?,
        blocker: None,
        marks,
    };
    let files = has_files.then(|| {
        let problem = Problem::new("a trigger query has no `files` of its own")
            .note("put them in `setup/` beside the suite, or give the entry checks");
        Blocker { origin: entry.origin(), problem }
    });
    trigger.blocker = keys::review(entry, suite).or(files);
    Ok((trigger, owner))
}

/// The query's text. Without a usual key, it is the only unread sentence that is not a note.
fn query(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Result<String> {
    if !entry.value.is_object() {
        return entry.text();
    }
    let usual = entry.get(&["text"])?.filter(|_| !entry.has(PROMPT));
    let missing = match usual.map_or_else(|| prompt(entry), |text| text.text()) {
        Err(missing) if !entry.has(PROMPT) => missing,
        query => return query,
    };
    keys::sole_sentence(entry, suite).map_or(Err(missing), |(_, text)| text.taken().text())
}
