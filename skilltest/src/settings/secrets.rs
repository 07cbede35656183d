//! Finds the secrets in the user's variables.

use std::path::Path;

use super::environment::Environment;
use crate::document::{ContentKind, Reading};
use crate::mask::Secret;

/// The credentials that skilltest itself sends to a server.
const OWN_CREDENTIALS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "EMBEDDING_API_KEY",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
];

/// The secrets that every test of a project hides: our own credentials and the variables that
/// `passed_on` names.
///
/// No other variable reaches an attempt through us, but an agent outside the sandbox could read
/// them from our process. So whatever looks like a key in those is hidden too.
pub(super) fn of_project(environment: &Environment, passed_on: &[String]) -> Vec<Secret> {
    let patterns = OWN_CREDENTIALS.iter().copied().chain(passed_on.iter().map(String::as_str));
    let mut secrets = secrets_in_variables(patterns, environment);
    for (name, value) in environment.matching("*").filter(|(name, _)| !is_ours(name)) {
        let is_commit = value.len() == 40 && value.chars().all(|c| c.is_ascii_hexdigit());
        if !is_commit && !Path::new(value).is_absolute() && !names_a_model(name) {
            secrets.extend(Secret::random_in(name, value));
        }
    }
    secrets
}

/// The secrets in the variables that `patterns` name. If a variable holds a file's path, as
/// `KUBECONFIG` does, the secrets are in that file.
pub(crate) fn secrets_in_variables<'a>(
    patterns: impl IntoIterator<Item = &'a str>,
    environment: &Environment,
) -> Vec<Secret> {
    let variables = patterns.into_iter().flat_map(|pattern| environment.matching(pattern));
    let secrets = |(name, value): (&str, &str)| match Path::new(value) {
        path if path.is_absolute() && path.is_file() => secrets_in_login(path),
        path if path.is_absolute() && path.exists() => Vec::new(),
        _ if name == "PATH" || is_ours(name) || names_a_model(name) => Vec::new(),
        _ if name.ends_with("_BASE_URL") => Secret::random_in(name, value),
        _ => Secret::in_variable(name, value),
    };
    variables.flat_map(secrets).collect()
}

/// Whether the variable names a model, as `ANTHROPIC_MODEL` does. That is no secret: every report shows it.
fn names_a_model(name: &str) -> bool {
    name.ends_with("_MODEL")
}

/// The secrets in a file or a folder of the user's that an attempt is given.
pub(crate) fn secrets_in_login(path: &Path) -> Vec<Secret> {
    let found = walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten();
    let secrets = |file: walkdir::DirEntry| {
        let is_small = file.metadata().ok()?.len() <= MAX_PRIVATE_FILE_BYTES;
        let content = std::fs::read(is_small.then_some(file.path())?).ok()?;
        Some(secrets_in_file(&file.file_name().to_string_lossy(), &content))
    };
    found.filter(|found| found.file_type().is_file()).filter_map(secrets).flatten().collect()
}

/// A larger private file is data, and is not searched for secrets.
pub(crate) const MAX_PRIVATE_FILE_BYTES: u64 = 1 << 20;

/// The secrets in the private file `name`, in whatever encoding it is.
pub(crate) fn secrets_in_file(name: &str, content: &[u8]) -> Vec<Secret> {
    const KEY_SIZES: std::ops::RangeInclusive<usize> = 16..=16 << 10;
    let Reading { kind, text, .. } = Reading::of(content, MAX_PRIVATE_FILE_BYTES);
    match kind {
        ContentKind::Text => Secret::in_text(name, &text),
        ContentKind::Picture(_) => Vec::new(),
        ContentKind::Document(_) => Secret::random_in(name, &text),
        // The file may be a key in binary form, which an agent can only copy whole.
        ContentKind::Garbled | ContentKind::Binary => {
            let whole = KEY_SIZES.contains(&content.len()).then(|| Secret::new(name, content));
            let inside = match kind {
                ContentKind::Garbled => Secret::in_text(name, &text),
                _ => Secret::random_in(name, &text),
            };
            whole.into_iter().chain(inside).collect()
        }
    }
}

/// Whether the variable steers skilltest or its test runner. These are never passed on, since a
/// nested run would take itself for a part of ours.
pub(crate) fn is_ours(name: &str) -> bool {
    ["SKILLTEST_", "NEXTEST", "INSTA_"].iter().any(|ours| name.starts_with(ours))
}
