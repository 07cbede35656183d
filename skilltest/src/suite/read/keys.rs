//! Keys that we do not read. Most are only notes for people, but some would change the test.

use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::{Problem, nearest};
use crate::suite::blocker::Blocker;

const WORKSPACE: &str =
    "name the starting files in `files`, or put them in `<id>/setup/` beside the suite";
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
    (&["env", "before", "mcp_servers", "mcp_mocks"], "only an eval case can have it"),
    (&["mocks", "fake_commands"], "an eval case can stand in for programs with `fake_commands`"),
    (
        &["skill", "plugins"],
        "put the case among that skill's own evals, or stage it too with `skills`",
    ),
];

/// These say that a case needs outside services.
const LIVE: &[&str] = &["live_only", "requires_e2e"];

/// Parts of the name of a list that may hold checks.
const CHECK_WORDS: &[&str] = &["expect", "assert", "check", "criteri", "must", "forbid"];

/// Reports the keys of `entry` that are not `known` and would change it. Returns the first that
/// keeps it from running.
pub(super) fn unread_keys(
    entry: &Node<'_>,
    known: &[&[&'static str]],
    suite: &SuiteFile<'_>,
) -> Option<Blocker> {
    let mut first = None;
    for (key, node) in entry.entries() {
        let is_empty = node.value.is_null()
            || node.value == false
            || node.value.as_array().is_some_and(Vec::is_empty);
        if is_empty || key.starts_with('_') || known.iter().any(|names| Node::is_one_of(key, names))
        {
            continue;
        }
        let unsupported = UNSUPPORTED.iter().find(|(names, _)| Node::is_one_of(key, names));
        // Short keys resemble each other by chance, so they are never suggested.
        let long_keys = known.concat().into_iter().filter(|name| name.len() > 4);
        let meant = nearest(key, long_keys)
            .filter(|meant| strsim::damerau_levenshtein(&key.to_lowercase(), meant) <= 2);
        let problem = match (unsupported, meant) {
            (Some(_), _) if key == "skill" && names_its_own_skill(&node, suite) => continue,
            (Some(&(_, instead)), _) => {
                Problem::new(format!("`{key}` is not supported, so a test that has it is not run"))
                    .note(instead)
            }
            (None, Some(meant)) => Problem::new(format!("unknown key `{key}`"))
                .note(format!("did you mean `{meant}`?")),
            (None, None) => {
                if Node::is_one_of(key, LIVE) {
                    suite.warn(key, || {
                        node.problem(format!("`{key}` is not read: these cases run like any other"))
                    });
                } else if node.value.is_array()
                    && CHECK_WORDS.iter().any(|word| key.to_lowercase().contains(word))
                {
                    suite.warn(key, || {
                        node.problem(format!("`{key}` is not checked"))
                            .note("checks go under `expectations` or `assertions`")
                    });
                }
                continue;
            }
        };
        let blocker = Blocker { origin: node.origin(), problem };
        suite.warn(key, || blocker.problem());
        first = first.or(Some(blocker));
    }
    first
}

fn names_its_own_skill(name: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    let declared = suite.root.all(&["skill_name", "skill"]);
    let is_declared = declared.iter().any(|declared| declared.value == name.value);
    is_declared || suite.folder.iter().any(|part| part.to_str() == name.value.as_str())
}
