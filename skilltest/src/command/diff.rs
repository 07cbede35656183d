//! `skilltest diff`

use clap::Args;
use json::json;

use super::exit::Exit;
use super::selection::Filter;
use super::terminal;
use crate::engine::Engine;
use crate::experiment::Differences;
use crate::problem::{OrProblem, Problem, Result, count, escape_for_terminal, quoted, short_list};
use crate::run::{BehaviourChange, bill};
use crate::settings::{FailOn, Sources};
use crate::tally::Trend;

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

impl Diff {
    pub fn execute(&self, mut sources: Sources) -> Result<Exit> {
        // The replay is no run of the user's, so its folder is not kept.
        let scratch = tempfile::tempdir().or_cannot("create a folder in", &std::env::temp_dir())?;
        let flags = [
            ("recordings", "replay"),
            ("baseline", "none"),
            ("snapshots", "false"),
            ("output", &scratch.path().to_string_lossy()),
        ];
        sources.flags.extend(flags.map(|(key, value)| (key, value.to_owned())));
        let engine = Engine::new(&sources)?;
        let tests = engine.read()?.tests;
        if tests.is_empty() && engine.catalogue.skills().is_empty() {
            return Err(engine.catalogue.nothing_found());
        }
        let is_wanted = self.filter.with_tags(&tests, &engine.settings.discovery.tag);
        let found = Differences::since(&self.revision, tests, is_wanted, &engine)?;
        if self.json {
            terminal::line(json!(found));
        } else {
            show(&found);
        }
        found.unreadable.iter().for_each(terminal::warning);
        if !found.not_recorded.is_empty() {
            let message = format!(
                "this may miss changes in {}, whose recordings are stale or missing, or which cannot be run",
                count(found.not_recorded.len(), "test")
            );
            terminal::warning(
                &Problem::new(message)
                    .note(short_list(&found.not_recorded))
                    .note("`skilltest run` records them, or says what is wrong"),
            );
        }
        if !found.unconfirmed.is_empty() {
            let Differences { unconfirmed, attempts_to_confirm, cost_to_confirm, .. } = &found;
            let attempts = count(*attempts_to_confirm as usize, "further attempt");
            terminal::warning(
                &Problem::new(format!("the failures of {} may be regressions or luck", count(unconfirmed.len(), "test")))
                    .note(format!("real regressions take {attempts} to confirm, for about {cost_to_confirm}; luck takes fewer"))
                    .note(format!("settle it: skilltest run --baseline {} --fail-on new", quoted(&self.revision))),
            );
        }
        Ok(match engine.settings.run.fail_on {
            FailOn::New if !found.regressed.is_empty() => Exit::Failed,
            FailOn::New if found.is_incomplete() => Exit::Untested,
            _ => Exit::Passed,
        })
    }
}

fn show(found: &Differences) {
    let Differences { revision, changes, added, unchanged, .. } = found;
    let lists = [
        ("new", added),
        ("gone", &found.removed),
        ("skipped", &found.skipped),
        ("expected to fail", &found.expected_to_fail),
        ("recorded, and in no suite file", &found.in_no_suite),
        ("kept over an edit, and not measured", &found.kept),
        ("not compared, since no agent runs", &found.not_compared),
    ];
    let lists = lists
        .into_iter()
        .filter(|(_, tests)| !tests.is_empty())
        .map(|(words, tests)| format!("{words}: {}", short_list(tests)));
    for paragraph in BehaviourChange::paragraphs(changes).into_iter().chain(lists) {
        paragraph.lines().chain([""]).for_each(|line| terminal::line(escape_for_terminal(line)));
    }
    let groups = BehaviourChange::groups(changes);
    let mut headings = Vec::from_iter(groups.iter().map(|group| group.heading()));
    if groups.first().is_none_or(|group| group.trend != Trend::Regressed) {
        headings.insert(0, Trend::Regressed.heading(0));
    }
    let checks = headings.join("; ");
    let tests =
        count(changes.iter().filter(|change| !added.contains(&change.test)).count(), "test");
    terminal::line(escape_for_terminal(&format!(
        "since `{revision}`: {checks}; {tests} changed, {unchanged} did not"
    )));
    bill(changes).into_iter().for_each(terminal::line);
}
