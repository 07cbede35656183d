//! Infers the gaps in the evidence of a format 1 recording, since that format stored none.

use std::sync::LazyLock;

use regex::Regex;

use crate::agent::profile;
use crate::attempt::{Attempt, Detail, FileEntry, Gap, is_about_file, stream};
use crate::settings::{AgentName, is_credential_name};

/// Matches a masked secret, such as `[API_KEY]`. A single word such as `[PASS]` is more likely the
/// agent's own text, and so is `[YOUR_API_KEY]`, which `infer_gaps` skips.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[([A-Z0-9]+(?:_[A-Z0-9]+)+)\]|\[PASSWORD\]@").expect("it is valid")
});

static GIT_WRITES: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "add|am|apply|branch|checkout|cherry-pick|commit|config|merge|mv|rebase|remote|reset|rm|stash|switch|tag";
    Regex::new(&format!(r"\bgit\b.*\b({verbs})\b")).expect("it is valid")
});

pub(super) fn infer_gaps(attempt: &mut Attempt, agent: Option<AgentName>) {
    let files = attempt.changes.iter().filter_map(|(_, change)| change.entry()?.text());
    let all = stream::of(&attempt.transcript)
        + &attempt.transcript.mock_calls.concat().concat()
        + &files.collect::<String>();
    let found = PLACEHOLDER.captures_iter(&all).filter(|found| {
        found.get(1).is_none_or(|name| {
            is_credential_name(name.as_str()) && !name.as_str().starts_with("YOUR_")
        })
    });
    attempt.transcript.gaps.extend(found.map(|found| Gap::Masked(found[0].to_owned())));

    let transcript = &mut attempt.transcript;
    let shell = transcript.calls().filter(|call| call.is("shell"));
    let commands: String = shell.map(|call| call.input_text() + "\n").collect();
    let is_unknown = transcript.detail < Detail::Calls;
    let unrecorded = [
        (Gap::UnrecordedGit, GIT_WRITES.is_match(&commands)),
        (Gap::UnrecordedModes, commands.contains("chmod") || commands.contains("umask")),
    ];
    transcript.gaps.extend(
        unrecorded
            .into_iter()
            .filter_map(|(gap, was_done)| (was_done || is_unknown).then_some(gap)),
    );
    if let Some(agent) = agent {
        profile(agent).quirks.interpret(transcript);
    }
}

/// Whether `claim` is about a file of which the `api` judge was told only the size.
pub(super) fn was_blind(claim: &str, attempt: &Attempt) -> bool {
    let is_binary =
        |entry: &FileEntry| matches!(entry, FileEntry::File { .. }) && entry.text().is_none();
    attempt
        .changes
        .outputs()
        .any(|(path, change)| change.entry().is_some_and(is_binary) && is_about_file(claim, path))
}
