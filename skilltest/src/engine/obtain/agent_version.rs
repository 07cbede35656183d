//! Notices that the agent has been updated since its recordings were made.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::agent::Agent;
use crate::files::{digest, disk};
use crate::problem::{Problem, Result};
use crate::recording::Recording;
use crate::run::Source;
use crate::settings::{Project, RecordingMode, Settings};

/// This file remembers the version of each agent program, until the program's size or time changes.
/// Asking for it takes a moment, and under nextest each test would ask.
const KNOWN: &str = "agents.json";

#[derive(Default)]
pub(crate) struct Versions {
    installed: OnceLock<Option<String>>,
    notice: Mutex<Option<Problem>>,
    has_noticed: AtomicBool,
}

impl Versions {
    /// Prepares a notice if `recording` was made by another version of the agent than the installed one.
    /// A live attempt shows the installed version, which saves asking the program.
    pub fn note(
        &self,
        source: Source,
        recording: &Recording,
        agent: Result<&Agent>,
        settings: &Settings,
    ) {
        let (Ok(agent), Some(recorded)) = (agent, &recording.transcript.version) else { return };
        if settings.run.recordings != RecordingMode::Auto || recording.agent != Some(agent.name) {
            return;
        }
        let told = (source == Source::Live).then(|| recorded.clone());
        let Some(installed) =
            self.installed.get_or_init(|| installed(agent, told, &settings.project))
        else {
            return;
        };
        if installed != recorded && !self.has_noticed.swap(true, Ordering::Relaxed) {
            let notice = Problem::new(format!(
                "`{}` is {installed}, and replayed recordings are of {recorded}",
                agent.name
            ));
            let notice = notice
                .note("they still count; with `recordings` at `refresh`, this version is measured");
            *self.notice.lock().unwrap_or_else(PoisonError::into_inner) = Some(notice);
        }
    }

    pub fn take_notice(&self) -> Option<Problem> {
        self.notice.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn installed(agent: &Agent, told: Option<String>, project: &Project) -> Option<String> {
    let program = agent.program()?;
    let about = program.metadata().ok()?;
    let stamp =
        digest(format!("{} {} {:?}", program.display(), about.len(), about.modified().ok()));
    let file = project.private_dir().ok()?.join(KNOWN);
    let learn = |known: &mut BTreeMap<String, Option<String>>| {
        known.extend(told.map(|version| (stamp.clone(), Some(version))));
        known.entry(stamp).or_insert_with(|| agent.version()).clone()
    };
    disk::update_json(&file, learn).ok()?
}
