//! Tells the variables that choose how an agent behaves from those that only fit it to one machine.

use std::collections::BTreeMap;
use std::path::Path;

use super::project::Project;
use crate::files::digest;
use crate::mask::looks_random;

/// Words in the names of credentials, which differ between the members of a team.
const CREDENTIAL_WORDS: &[&str] = &[
    "APIKEY",
    "AUTH",
    "COOKIE",
    "CREDENTIAL",
    "CREDENTIALS",
    "KEY",
    "PASS",
    "PASSWD",
    "PASSWORD",
    "PAT",
    "SECRET",
    "TOKEN",
];

/// Words in the names of other variables that differ between machines.
const LOCAL_WORDS: &[&str] =
    &["HEADERS", "HOME", "ID", "LANG", "LC", "LOG", "PATH", "PROXY", "TERM", "TZ", "USER"];

/// The hexadecimal digits that are kept of the hash of a secret. Three notice all but one change in
/// 4,096, and are too few to confirm a guess at a password.
const SECRET_HASH_LENGTH: usize = 3;

/// A hash of each variable that one of the `patterns` names, unless it differs between machines.
pub(crate) fn portable_variables<'a>(
    patterns: impl IntoIterator<Item = &'a str>,
    project: &Project,
) -> BTreeMap<String, String> {
    let is_portable = |&(name, value): &(&str, &str)| {
        let is_local = is_credential_name(name) || has_word(name, LOCAL_WORDS);
        let is_place = value.contains("://") || Path::new(value).is_absolute();
        let is_key = looks_random(value) && project.secrets.first_in(value.as_bytes()).is_some();
        !is_local && !is_place && !is_key
    };
    let hashed = |(name, value): (&str, &str)| {
        let mut hash = digest(value);
        if project.secrets.first_in(format!("{name}={value}").as_bytes()).is_some() {
            hash.truncate(SECRET_HASH_LENGTH);
        }
        (name.to_owned(), hash)
    };
    let variables = patterns.into_iter().flat_map(|pattern| project.environment.matching(pattern));
    variables.filter(is_portable).map(hashed).collect()
}

/// Whether two hashes from `portable_variables` are of the same value. Either may have been cut short.
pub(crate) fn is_same_value(recorded: Option<&String>, now: &str) -> bool {
    recorded.is_some_and(|recorded| recorded.starts_with(now) || now.starts_with(&**recorded))
}

/// Whether a variable's name says that each user has their own value. This decides what makes a
/// recording stale, and never what is masked.
pub(crate) fn is_credential_name(name: &str) -> bool {
    has_word(name, CREDENTIAL_WORDS)
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.to_uppercase().split('_').any(|word| words.contains(&word))
}
