//! Handles the keys that no reader asked for: ignores notes, and reports or refuses the rest.

use super::field::is_sentence;
use super::suite_file::SuiteFile;
use crate::document::{Node, STRAY_CELLS, UnreadKey};
use crate::problem::{Problem, Result, nearest};
use crate::suite::model::blocker::Blocker;

/// Keys that cannot change a test, whatever they hold.
const NOTES: &[&str] = &[
    "$schema",
    "id",
    "name",
    "title",
    "label",
    "labels",
    "description",
    "purpose",
    "note",
    "notes",
    "comment",
    "comments",
    "reason",
    "rationale",
    "why",
    "category",
    "categories",
    "tags",
    "difficulty",
    "priority",
    "severity",
    "metadata",
    "meta",
    "source",
    "sources",
    "references",
    "author",
    "version",
    "schema_version",
];

const WORKSPACE: &str =
    "an eval case names its starting files in `files` or `fixture`, and its commands in `before`";
const TURNS: &str = "an eval case lists what the user says in `turns` or `user_replies`";

/// Keys that cannot be ignored without testing something else, each with what to do instead.
const UNSUPPORTED: &[(&[&str], &str)] = &[
    (
        &[
            "fixture",
            "fixtures",
            "scaffold",
            "scaffold_script",
            "prep",
            "workspace",
            "add_dirs",
            "input_files",
            "attachments",
        ],
        WORKSPACE,
    ),
    (
        &[
            "user_replies",
            "turns",
            "messages",
            "conversation",
            "follow_ups",
            "history_file",
            "simulated_user",
        ],
        TURNS,
    ),
    (&["env", "before", "services", "mcp_servers", "mcp_mocks"], "only an eval case can have it"),
    (
        &["mocks", "fake_commands", "command_mocks"],
        "an eval case can stand in for programs with `fake_commands`",
    ),
    (&["plugins"], "put the case among that skill's own evals, or stage it too with `skills`"),
];

/// Keys that say that a case needs outside services.
const LIVE: &[&str] = &["live_only", "requires_e2e"];

/// Reports the unread keys of the watched `entry`. Returns a blocker for the first key that could
/// change the test so much that the test must not run.
pub(super) fn review(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Option<Blocker> {
    let (own, mut first) = (entry.unread().len(), None);
    for (position, unread) in
        entry.all_unread().iter().enumerate().filter(|(_, unread)| !is_harmless(unread, suite))
    {
        let UnreadKey { key, node, .. } = unread;
        let problem = (position < own).then(|| misplaced(unread)).flatten();
        match problem.or_else(|| node.is_structured().then(|| unknown(key))) {
            Some(problem) => first = first.or(Some(Blocker { origin: node.origin(), problem })),
            None if Node::is_one_of(key, LIVE) => suite.warn(key, || {
                node.problem(format!("`{key}` is not read: these cases run like any other"))
            }),
            None => suite.report_unread(key, node),
        }
    }
    first
}

/// Like `review`, but no key stops a test. For mappings in which people keep all sorts of notes.
pub(super) fn report(keys: &Node<'_>, suite: &SuiteFile<'_>) {
    for UnreadKey { key, node, .. } in
        keys.unread().iter().filter(|unread| !is_harmless(unread, suite))
    {
        suite.report_unread(key, node);
    }
}

/// Refuses any unknown argument, since ignoring one makes a check weaker than its author thinks.
pub(super) fn refuse_unread(check: &Node<'_>, kind: &str, suite: &SuiteFile<'_>) -> Result<()> {
    let is_redundant = |unread: &UnreadKey<'_>| {
        unread.node.value.is_null() || (unread.key == "expected" && unread.node.value == true)
    };
    let Some(UnreadKey { key, node, known }) = check
        .all_unread()
        .into_iter()
        .find(|unread| !is_redundant(unread) && !is_note(unread.key, suite))
    else {
        return Ok(());
    };
    let problem =
        node.problem(format!("`{kind}` has no argument `{key}` that skilltest can check"));
    Err(problem.notes(nearest(key, known).map(|meant| format!("did you mean `{meant}`?"))))
}

/// The only sentence in `entry` under a key that is neither read, nor a note, nor a misspelling.
pub(super) fn sole_sentence<'a>(
    entry: &Node<'a>,
    suite: &SuiteFile<'_>,
) -> Option<(&'a str, Node<'a>)> {
    let mut sentences = entry.unread().into_iter().filter(|UnreadKey { key, node, known }| {
        is_sentence(node) && !is_note(key, suite) && meant(key, known).is_none()
    });
    let only = sentences.next().filter(|_| sentences.next().is_none())?;
    Some((only.key, only.node))
}

pub(super) fn is_note(key: &str, suite: &SuiteFile<'_>) -> bool {
    Node::is_one_of(key, NOTES)
        || suite.project.note_keys.iter().any(|note| Node::is_one_of(key, &[note]))
}

fn is_harmless(unread: &UnreadKey<'_>, suite: &SuiteFile<'_>) -> bool {
    unread.node.is_blank() || is_note(unread.key, suite)
}

/// The problem with an unread key that is unsupported here, or is a misspelling of a known key.
fn misplaced(UnreadKey { key, node, known }: &UnreadKey<'_>) -> Option<Problem> {
    if node.value == false {
        return None;
    }
    if *key == STRAY_CELLS {
        return Some(
            Problem::new("this row has a cell with no heading above it").note(
                "put a text that has a comma into double quotes, or give the column a heading",
            ),
        );
    }
    if let Some((_, instead)) = UNSUPPORTED.iter().find(|(names, _)| Node::is_one_of(key, names)) {
        return Some(
            Problem::new(format!("`{key}` is not supported, so a test that has it is not run"))
                .note(*instead),
        );
    }
    let meant = meant(key, known)?;
    Some(Problem::new(format!("unknown key `{key}`")).note(format!("did you mean `{meant}`?")))
}

/// The known key that `key` is a misspelling of. Short keys are left out, since they resemble each
/// other by chance.
pub(super) fn meant(key: &str, known: &[&'static str]) -> Option<&'static str> {
    let meant = nearest(key, known.iter().copied().filter(|name| name.len() > 4));
    meant.filter(|meant| strsim::damerau_levenshtein(&key.to_lowercase(), meant) <= 2)
}

fn unknown(key: &str) -> Problem {
    Problem::new(format!(
        "`{key}` is not understood and could change this test, so the test is not run"
    ))
    .note(format!(
        "if it is only a note, list it in the setting `note_keys`, or rename it `_{key}`"
    ))
}
