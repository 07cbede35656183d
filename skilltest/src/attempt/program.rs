//! The calls that an agent made to the user's own programs, with all that it takes to repeat them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::changes::Changes;
use crate::files::InnerPath;
use crate::problem::{quoted, shorten};
use crate::settings::Redactions;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProgramUse {
    pub calls: Vec<ProgramCall>,
    /// If the calls gave other results when they were repeated at once, the hash of each program.
    /// Then only these very builds are known to behave as recorded.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub builds: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProgramCall {
    /// What the agent did to its files since the call before.
    #[serde(skip_serializing_if = "Changes::is_empty")]
    pub edits: Changes,
    /// The program's name, then its arguments.
    pub command: Vec<String>,
    pub folder: String,
    /// Those that the agent set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdin: String,
    /// `None` if the call never ended.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// What the program did to the files.
    #[serde(skip_serializing_if = "Changes::is_empty")]
    pub effects: Changes,
    /// What others did to the files while it ran, as the shell does for `> out.txt`.
    #[serde(skip_serializing_if = "Changes::is_empty")]
    pub meanwhile: Changes,
}

impl ProgramUse {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }
}

impl ProgramCall {
    /// Takes for the program's own effects only those on files that it also writes when it runs `alone`.
    pub fn tell_effects_apart(&mut self, alone: &Self) {
        let all = self.effects.iter().map(|(path, change)| (path.clone(), change.clone()));
        let (own, others): (Vec<_>, Vec<_>) =
            all.partition(|(path, _)| alone.effects.get(path).is_some());
        (self.effects, self.meanwhile) = (own.into_iter().collect(), others.into_iter().collect());
    }

    /// How the same call went differently `now`, if it did.
    pub fn difference(&self, now: &Self, redactions: &Redactions) -> Option<String> {
        let steady = |text: &str| redactions.apply(text.replace("\r\n", "\n"));
        let content = |call: &Self, path: &InnerPath| {
            let entry = call.effects.get(path)?.entry();
            Some(entry.map(|entry| entry.text().map(steady).ok_or(entry.clone())))
        };
        let printed = |stream: &str, before: &str, after: &str| {
            let (before, after) = (steady(before), steady(after));
            let (old, new) = (before.split('\n').chain([""]), after.split('\n').chain([""]));
            let (old, new) = old
                .zip(new)
                .find(|(old, new)| old != new)
                .or((before != after).then_some(("", "")))?;
            Some(format!(
                "prints `{}` to {stream}, where it printed `{}`",
                shorten(new, 80),
                shorten(old, 80)
            ))
        };
        let ending = |call: &Self| {
            call.status.map_or("no status".to_owned(), |status| format!("status {status}"))
        };
        let mut paths = self.effects.iter().chain(now.effects.iter()).map(|(path, _)| path);
        let how = (self.status != now.status || self.status.is_none())
            .then(|| format!("ends with {}, where it ended with {}", ending(now), ending(self)))
            .or_else(|| printed("stdout", &self.stdout, &now.stdout))
            .or_else(|| printed("stderr", &self.stderr, &now.stderr))
            .or_else(|| {
                paths
                    .find(|path| content(self, path) != content(now, path))
                    .map(|path| format!("leaves another `{path}`"))
            })?;
        let words = Vec::from_iter(self.command.iter().map(|word| quoted(word)));
        Some(format!("`{}` now {how}", shorten(&words.join(" "), 100)))
    }
}
