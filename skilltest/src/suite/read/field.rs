//! Fields that entries of several kinds have.

use crate::document::Node;
use crate::problem::{Result, nearest};
use crate::settings::{Runs, Seconds, Share};

pub(super) const PROMPT: &[&str] =
    &["prompt", "input", "query", "question", "task", "q", "user_prompt"];

/// Keys that say whether the skill should load.
pub(super) const LOADS: &[&str] = &["should_trigger", "expect_activation"];

pub(super) const STATUS: &[&str] =
    &["exit_code", "expect_exit_code", "expected_exit_code", "exit_status", "expected_exit_status"];

const POSITIVE: &[&str] =
    &["trigger", "should_trigger", "positive", "positives", "should_trigger_prompts"];
const NEGATIVE: &[&str] = &[
    "no_trigger",
    "should_not_trigger",
    "should_not_trigger_prompts",
    "negative",
    "negatives",
    "near_neighbor",
    "near_miss",
    "near_misses",
];

/// Whether a word such as `positive` or `near_miss` means that a query should trigger.
pub(super) fn label_of_list(word: &str) -> Option<bool> {
    let is_positive = Node::is_one_of(word, POSITIVE);
    (is_positive || Node::is_one_of(word, NEGATIVE)).then_some(is_positive)
}

pub(super) fn prompt(entry: &Node<'_>) -> Result<String> {
    let prompt = entry.text_or(PROMPT, "")?;
    if !prompt.trim().is_empty() {
        return Ok(prompt);
    }
    let meant = |(key, _)| Some((key, nearest(key, PROMPT.iter().copied())?));
    let hint = match entry.entries().find_map(meant) {
        Some((key, known)) if key.eq_ignore_ascii_case(known) => {
            format!("write the user's request in `{key}`")
        }
        Some((key, known)) => format!("is `{key}` meant to be `{known}`?"),
        None => "give it a `prompt` or a `query`".to_owned(),
    };
    Err(entry.problem("this entry asks the agent nothing").note(hint))
}

/// Whether `node` is a text of several words, as opposed to a label or a name.
pub(super) fn is_sentence(node: &Node<'_>) -> bool {
    node.value.as_str().is_some_and(|text| text.trim().contains(char::is_whitespace))
}

/// A number, alone or with a unit from `ms` to `h`.
pub(super) fn seconds(node: &Node<'_>) -> Result<Seconds> {
    let text = node.text().unwrap_or_default().trim().to_lowercase();
    let (number, unit) =
        text.split_at(text.find(|c: char| c.is_alphabetic() || c == ' ').unwrap_or(text.len()));
    let factor = match unit.trim() {
        "" | "s" | "sec" | "seconds" => Some(1.0),
        "ms" => Some(0.001),
        "m" | "min" | "minutes" => Some(60.0),
        "h" | "hours" => Some(3600.0),
        _ => None,
    };
    let seconds = factor.and_then(|factor| Seconds::new(number.parse::<f64>().ok()? * factor));
    seconds.ok_or_else(|| node.expected("a number of seconds above 0"))
}

/// The skills that the mapping `keys` says it is for, each as a name, a path or a URL.
pub(super) fn hints(keys: &Node<'_>) -> Vec<String> {
    let is_hint = |(key, node): &(&str, Node<'_>)| {
        node.value.is_string()
            && Node::is_one_of(key, &["skill_name", "skill", "skill_path", "skill_url"])
    };
    keys.entries().filter(is_hint).filter_map(|(_, node)| node.taken().text().ok()).collect()
}

pub(super) fn runs(node: &Node<'_>) -> Result<u32> {
    Runs::try_from(node.whole_number(1)?).map(u32::from).map_err(|limit| node.problem(limit))
}

pub(super) fn share(node: &Node<'_>) -> Result<Share> {
    let share = node.number().ok().and_then(|number| Share::try_from(number).ok());
    share.ok_or_else(|| node.expected("above 0 and at most 1"))
}
