//! The process's variables, as a value that tests can make up.

use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Default)]
pub(crate) struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The user's real home.
    pub fn home(&self) -> Option<&Path> {
        self.get("HOME").or(self.get("USERPROFILE")).map(Path::new)
    }

    /// Whether a switch such as `CI` is on.
    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    /// The variables that `pattern` names: one, or with a final `*` all that start that way.
    pub fn matching<'a>(&'a self, pattern: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let matches = move |name: &str| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        };
        let all = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(move |(name, _)| matches(name))
    }
}

/// An empty variable counts as unset, since CI systems expand a missing secret to nothing.
impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        // Windows ignores case in names, and calls `PATH` `Path`.
        let name = |name: String| if cfg!(windows) { name.to_uppercase() } else { name };
        let variables = variables.into_iter().map(|(n, value)| (name(n.into()), value.into()));
        Self(variables.filter(|(_, value): &(String, String)| !value.is_empty()).collect())
    }
}
