//! Tells the variables that choose how an agent behaves from those that only fit it to one machine.

use std::collections::BTreeMap;
use std::path::Path;

use super::project::Project;
use super::secrets::is_secret_name;
use crate::files::digest;

/// Words in the names of the latter, besides those of secrets.
const LOCAL_WORDS: &[&str] =
    &["HEADERS", "HOME", "ID", "LANG", "LC", "LOG", "PATH", "PROXY", "TERM", "TZ", "USER"];

/// A hash of each variable that one of the `patterns` names, unless it is a secret, a path or an address.
pub(crate) fn portable_variables<'a>(
    patterns: impl IntoIterator<Item = &'a str>,
    project: &Project,
) -> BTreeMap<String, String> {
    let is_portable = |&(name, value): &(&str, &str)| {
        let name = name.to_uppercase();
        let is_local =
            is_secret_name(&name) || name.split('_').any(|word| LOCAL_WORDS.contains(&word));
        let is_place = value.contains("://") || Path::new(value).is_absolute();
        !is_local && !is_place && project.secrets.first_in(value.as_bytes()).is_none()
    };
    let variables = patterns.into_iter().flat_map(|pattern| project.environment.matching(pattern));
    variables.filter(is_portable).map(|(name, value)| (name.to_owned(), digest(value))).collect()
}
