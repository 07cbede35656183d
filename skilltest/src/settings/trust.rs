//! Keeps a cloned project from opening the sandbox, or from taking the user's variables and files,
//! until the user has agreed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use crate::files::{digest, disk};
use crate::problem::{Problem, Result};

#[derive(Clone, Default)]
pub(crate) struct Trust {
    /// `None` where the project's own code runs anyway, as under Cargo and in CI.
    agreement: Option<Agreement>,
    /// What the project's settings ask for, in words.
    requests: Vec<String>,
}

#[derive(Clone)]
struct Agreement {
    /// Whether the user agrees to everything now.
    is_given: bool,
    /// The file with a hash of each request that the user has agreed to. It lies outside the project,
    /// so that a project cannot ship its own.
    file: Option<PathBuf>,
}

impl Trust {
    pub(super) fn new(
        requests: Vec<String>,
        is_given: bool,
        root: &Path,
        environment: &Environment,
    ) -> Result<Self> {
        let named =
            ["XDG_STATE_HOME", "LOCALAPPDATA"].iter().find_map(|name| environment.get(name));
        let state =
            named.map(PathBuf::from).or_else(|| Some(environment.home()?.join(".local/state")));
        let file = state.map(|state| {
            state.join("skilltest/trusted").join(digest(root.as_os_str().as_encoded_bytes()))
        });
        let trust = Self { agreement: Some(Agreement { is_given, file }), requests };
        if is_given {
            trust.check()?;
        }
        Ok(trust)
    }

    /// Fails unless the project's settings may be obeyed.
    pub fn check(&self) -> Result<()> {
        self.require(&self.requests)
    }

    /// Fails unless the user has agreed to each of the `requests`, now or earlier.
    pub fn require(&self, requests: &[String]) -> Result<()> {
        let Some(Agreement { is_given, file }) =
            self.agreement.as_ref().filter(|_| !requests.is_empty())
        else {
            return Ok(());
        };
        let agreed =
            file.as_ref().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        let agreed = BTreeSet::from_iter(agreed.lines());
        let open =
            Vec::from_iter(requests.iter().filter(|request| !agreed.contains(&*digest(request))));
        if *is_given || open.is_empty() {
            let remember = |file: &PathBuf| {
                open.iter()
                    .try_for_each(|request| disk::append(file, &(digest(request) + "\n")).map(drop))
            };
            return file.as_ref().map_or(Ok(()), remember);
        }
        Err(Problem::new(
            "this project asks for more than the sandbox gives, and you have not trusted it",
        )
        .notes(open.into_iter().cloned())
        .note("if that is as you expect, pass `--trust` once"))
    }
}
