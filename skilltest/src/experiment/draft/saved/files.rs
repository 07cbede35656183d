//! Works out what the files of a saved conversation held before the agent changed them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::conversation::{FileEvent, SavedConversation};

const MAX_BYTES: u64 = 16 << 20;

/// Each file that the agent started from, with its content or else why that is not known.
pub(super) fn originals(
    conversation: &SavedConversation,
) -> BTreeMap<&Path, Result<Vec<u8>, &'static str>> {
    let mut events: BTreeMap<&Path, Vec<&FileEvent>> = BTreeMap::new();
    conversation.files.iter().for_each(|(path, event)| events.entry(path).or_default().push(event));
    let start =
        conversation.started_at.and_then(|time| time.as_millisecond().try_into().ok()).unwrap_or(0);
    let start = SystemTime::UNIX_EPOCH + Duration::from_millis(start);
    events
        .into_iter()
        .filter_map(|(path, events)| Some((path, original(path, &events, start)?)))
        .collect()
}

/// The content of `path` at the `start`. `None` if there was no such file then.
fn original(
    path: &Path,
    events: &[&FileEvent],
    start: SystemTime,
) -> Option<Result<Vec<u8>, &'static str>> {
    let about = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file);
    let is_untouched =
        about.as_ref().is_some_and(|about| about.modified().is_ok_and(|time| time <= start));
    let first = events.iter().find(|event| !matches!(event, FileEvent::Named | FileEvent::Read));
    match first {
        Some(FileEvent::Created) => return None,
        _ if is_untouched && about.as_ref()?.len() > MAX_BYTES => {
            return Some(Err("it is too large"));
        }
        _ if is_untouched => return Some(fs::read(path).map_err(|_| "it cannot be read")),
        _ => {}
    }
    let is_newer =
        about.as_ref().is_some_and(|about| about.created().is_ok_and(|time| time > start));
    let is_only_named = events.iter().all(|event| matches!(event, FileEvent::Named));
    match first {
        Some(FileEvent::Seen(text)) => Some(Ok(text.clone().into_bytes())),
        Some(_) => Some(
            before_changes(path, events)
                .map(String::into_bytes)
                .ok_or("the agent changed it, and the conversation lacks its earlier text"),
        ),
        None if is_only_named && (about.is_none() || is_newer) => None,
        None if about.is_none() => {
            Some(Err("the conversation lacks its content, and it is not on this machine"))
        }
        None => Some(Err("the conversation lacks its content, and it has changed since")),
    }
}

/// Undoes the changes, starting from the first text that was seen after them, or else from today's.
fn before_changes(path: &Path, events: &[&FileEvent]) -> Option<String> {
    let seen = events.iter().position(|event| matches!(event, FileEvent::Seen(_)));
    let text = match seen.map(|at| events[at]) {
        Some(FileEvent::Seen(text)) => text.clone(),
        _ => fs::read_to_string(path).ok()?,
    };
    events[..seen.unwrap_or(events.len())].iter().rev().try_fold(text, |text, event| match event {
        FileEvent::Changed(diff) => undo(diff.as_deref()?, &text),
        _ => Some(text),
    })
}

/// The text before a unified `diff` made `after` of it. `None` if the two do not fit.
fn undo(diff: &str, after: &str) -> Option<String> {
    let (lines, mut next, mut before) =
        (Vec::from_iter(after.split_inclusive('\n')), 0, String::new());
    let mut last_sign = "";
    for line in diff.split_inclusive('\n') {
        let (sign, text) = line.split_at_checked(1)?;
        match sign {
            "@" => {
                let range = text.split_once('+')?.1.split(' ').next()?;
                let first: usize = range.split(',').next()?.parse().ok()?;
                let start = if range.ends_with(",0") { first } else { first.checked_sub(1)? };
                before.extend(lines.get(next..start)?.iter().copied());
                next = start;
            }
            "-" => before += text,
            " " | "+" => {
                let own = lines
                    .get(next)
                    .filter(|own| own.trim_end_matches('\n') == text.trim_end_matches('\n'))?;
                before += if sign == " " { own } else { "" };
                next += 1;
            }
            "\\" if last_sign == "-" => drop(before.pop()),
            _ => {}
        }
        last_sign = sign;
    }
    Some(before + &lines.get(next..)?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_diff_is_undone() {
        let mut random = fastrand::Rng::with_seed(31);
        for _ in 0..500 {
            let (mut before, mut after, mut diff) = (Vec::new(), Vec::new(), String::new());
            for _ in 0..random.usize(..5) {
                let [skipped, context, removed, added] = [0, 1, 0, 0].map(|least| {
                    let lines = 0..random.usize(least..4);
                    Vec::from_iter(lines.map(|_| ["a\n", "-\n", "@@ b\n", "\n"][random.usize(..4)]))
                });
                before.extend(&skipped);
                after.extend(&skipped);
                let [old, new] = [(&before, &removed), (&after, &added)].map(
                    |(all, own): (&Vec<&str>, &Vec<&str>)| {
                        format!("{},{}", all.len() + 1, context.len() + own.len())
                    },
                );
                diff += &format!("@@ -{old} +{new} @@\n");
                for (sign, lines) in [(" ", &context), ("-", &removed), ("+", &added)] {
                    diff.extend(lines.iter().flat_map(|line| [sign, line]));
                }
                before.extend(context.iter().chain(&removed));
                after.extend(context.iter().chain(&added));
            }
            let (before, after) = (before.concat(), after.concat());
            assert_eq!(undo(&diff, &after).as_ref(), Some(&before), "{diff}");
        }
        assert_eq!(undo("@@ -1 +1 @@\n-a\n+b\n", "c\n"), None);
    }
}
