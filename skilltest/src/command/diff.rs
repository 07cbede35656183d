//! `skilltest diff`

use clap::Args;
use json::json;

use super::exit::Exit;
use super::selection::Filter;
use super::terminal;
use crate::engine::{Engine, Forecast, result_by_todays_checks};
use crate::history::RecordedPast;
use crate::problem::{Problem, Result, count, defused, short_list};
use crate::recording::Recording;
use crate::run::{Behaviour, BehaviourChange, bill};
use crate::settings::{FailOn, Sources};
use crate::suite::Test;

#[derive(Args)]
pub(super) struct Diff {
    /// The git revision to compare the recordings with
    #[arg(default_value = "HEAD", value_name = "REV")]
    revision: String,
    #[command(flatten)]
    filter: Filter,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Differences {
    changes: Vec<BehaviourChange>,
    added: Vec<String>,
    removed: Vec<String>,
    unchanged: usize,
}

impl Diff {
    pub fn execute(&self, mut sources: Sources) -> Result<Exit> {
        sources
            .flags
            .extend([("recordings", "replay".to_owned()), ("baseline", "none".to_owned())]);
        let engine = Engine::new(sources.load()?)?;
        let mut tests = engine.read()?.tests;
        tests.retain(|test| test.needs_agent() && self.filter.allows(&test.name.to_string()));
        let Differences { changes, added, removed, unchanged } =
            self.differences(&engine, &tests)?;
        let is_unrecorded = |test: &&Test| matches!(engine.forecast(test), Forecast::Error(_));
        let unrecorded =
            Vec::from_iter(tests.iter().filter(is_unrecorded).map(|test| test.name.to_string()));

        let [(failing, broken), (fixed, _)] = BehaviourChange::checks_in(&changes);
        if self.json {
            terminal::line(
                json!({"revision": self.revision, "changes": changes, "added": added, "removed": removed, "unchanged": unchanged, "not_recorded": unrecorded}),
            );
        } else {
            let mut paragraphs = BehaviourChange::paragraphs(&changes);
            for (words, tests) in [("new", &added), ("gone", &removed)]
                .into_iter()
                .filter(|(_, tests)| !tests.is_empty())
            {
                paragraphs.push(format!("{words}: {}", short_list(tests)));
            }
            paragraphs
                .iter()
                .flat_map(|text| text.lines().chain([""]))
                .for_each(|line| terminal::line(defused(line)));
            let tests = count(
                changes.iter().filter(|change| !added.contains(&change.test)).count(),
                "test",
            );
            terminal::line(defused(&format!(
                "since `{}`: {failing}, {fixed}; {tests} changed, {unchanged} did not",
                self.revision
            )));
            bill(&changes).into_iter().for_each(terminal::line);
        }
        if !unrecorded.is_empty() {
            let message = format!(
                "this says nothing about today's files for {}, whose recordings are stale or missing",
                count(unrecorded.len(), "test")
            );
            terminal::warning(
                &Problem::new(message)
                    .note(short_list(&unrecorded))
                    .note("`skilltest run` records them"),
            );
        }
        Ok(match engine.settings.run.fail_on {
            FailOn::New if !broken.is_empty() => Exit::Failed,
            FailOn::New if !unrecorded.is_empty() => Exit::Untested,
            _ => Exit::Passed,
        })
    }

    fn differences(&self, engine: &Engine, tests: &[Test]) -> Result<Differences> {
        let (project, mut found) = (engine.project(), Differences::default());
        let past = RecordedPast::of(project)?;
        let (then, mut now) = (past.at(&self.revision)?, past.now());
        let old = past.read(&Vec::from_iter(then.values().map(String::as_str)), <[u8]>::to_vec)?;
        let behaviour = |recording: &mut Recording| {
            let test = recording
                .result
                .is_none()
                .then(|| tests.iter().find(|test| test.name.to_string() == recording.test))
                .flatten();
            recording.result = test
                .and_then(|test| result_by_todays_checks(recording, test, engine.context_of(test)))
                .or(recording.result.take());
            Behaviour::of_recording(recording)
        };
        let mut pairs = Vec::from_iter(
            then.keys().zip(old).map(|(path, old)| (path.clone(), Some(old), now.remove(path))),
        );
        pairs.extend(now.into_iter().map(|(path, file)| (path, None, Some(file))));
        for (path, old, file) in pairs {
            let mut old = old
                .map(|old| Recording::parse(&old, &format!("{}:{path}", self.revision)))
                .transpose()?;
            let mut new = file
                .map(|file| Recording::load(&file, &project.show(&file)))
                .transpose()?
                .flatten();
            let Some(test) = new
                .as_ref()
                .or(old.as_ref())
                .map(|recording| recording.test.clone())
                .filter(|test| self.filter.allows(test))
            else {
                continue;
            };
            let Some(new) = new.as_mut().map(behaviour) else {
                found.removed.push(test);
                continue;
            };
            found.added.extend(old.is_none().then(|| test.clone()));
            let change = BehaviourChange::between(test, old.as_mut().map(behaviour).as_ref(), &new);
            found.unchanged += usize::from(change.is_empty() && old.is_some());
            found.changes.extend((!change.is_empty()).then_some(change));
        }
        Ok(found)
    }
}
