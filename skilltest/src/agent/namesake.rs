//! Notices when Claude Code uses a skill of its own in place of a staged skill of the same name.

use std::fs;
use std::path::{Path, PathBuf};

use json::Value;

use super::events::{items, text};
use super::session::Session;
use crate::attempt::Outcome;
use crate::problem::{Problem, Result};
use crate::workspace::Workspace;

#[derive(Default)]
pub(super) struct Namesakes {
    /// The workspace, as the agent's events spell it.
    workspace: Option<String>,
    /// The plugin's skills whose bare names, without the plugin's prefix, would load another skill.
    ambiguous: Vec<String>,
}

/// Only in this log does Claude Code say that it has ignored a skill.
pub(super) fn debug_log(workspace: &Workspace) -> PathBuf {
    workspace.home.join(".claude/debug/skilltest.log")
}

impl Namesakes {
    /// Fails if Claude Code has ignored the skill under test. `init` cannot show that: it lists the namesake instead.
    pub fn at_start(init: &Value, session: &Session<'_>) -> Result<Self> {
        let staged = session.job.purpose.skill().filter(|skill| session.is_staged(skill));
        if let Some(name) = staged.map(|skill| skill.staged_name())
            && ignored_skills(&debug_log(session.workspace)).contains(&name)
        {
            return Err(replaced(&name));
        }
        let of_plugin = session.inputs.plugin.iter().flat_map(|plugin| plugin.skills.keys());
        let is_listed = |name: &&String| items(&init["skills"]).iter().any(|own| own == *name);
        // An agent without plugins gets a plugin's skills under their bare names, so none is ambiguous.
        let ambiguous = of_plugin
            .filter(is_listed)
            .filter(|_| init["plugins"].is_array() && session.quirks.has_plugins);
        Ok(Self {
            workspace: init["cwd"].as_str().map(str::to_owned),
            ambiguous: ambiguous.cloned().collect(),
        })
    }

    /// Fails if invoking `name` loads another skill than the plugin's.
    pub fn check_name(&self, name: &str) -> Result<()> {
        if self.ambiguous.iter().any(|own| own == name) { Err(replaced(name)) } else { Ok(()) }
    }

    /// Fails if `message` holds the text of the staged skill that has just been called, and says that it
    /// came from outside the workspace.
    pub fn check_folder(&self, message: &Value, session: &Session<'_>) -> Result<()> {
        let first_line = text(&message["message"]["content"][0]["text"]).lines().next();
        let folder =
            first_line.and_then(|line| line.strip_prefix("Base directory for this skill: "));
        let answered =
            session.transcript.calls().filter(|call| call.outcome != Outcome::Unfinished);
        let skill = answered.last().and_then(|call| call.loads.as_deref());
        match (folder, skill, &self.workspace) {
            (Some(folder), Some(skill), Some(workspace))
                if !folder.starts_with(workspace)
                    && session.inputs.skill_names().contains(skill) =>
            {
                Err(replaced(skill).note(format!("it loaded the one in `{folder}`")))
            }
            _ => Ok(()),
        }
    }
}

/// The names in a line such as `[skills] Ignored /a, /b: each uses a name reserved for ...`.
fn ignored_skills(log: &Path) -> Vec<String> {
    let log = fs::read_to_string(log).unwrap_or_default();
    let lists = log.lines().filter_map(|line| {
        let (names, reason) = line.split_once("[skills] Ignored ")?.1.split_once(": ")?;
        reason.contains("reserved").then_some(names)
    });
    let names = lists.flat_map(|names| names.split(", "));
    names.map(|name| name.trim_start_matches('/').to_owned()).collect()
}

fn replaced(skill: &str) -> Problem {
    Problem::new(format!(
        "Claude Code has a bundled skill named `{skill}`, and uses that in place of yours"
    ))
    .note("your users would get the bundled one too, so give your skill another `name`")
}
