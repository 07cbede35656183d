//! `skilltest history`

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use json::json;

use super::exit::Exit;
use super::selection::{Filter, engine_for};
use super::terminal;
use crate::history::{Point, RecordedPast, Timeline};
use crate::model::Cost;
use crate::problem::{Problem, Result, count, escape_for_terminal, short_list};
use crate::settings::Sources;
use crate::suite::Test;

/// How many of a test's latest results fit its line.
const SHOWN: usize = 30;

#[derive(Args)]
pub(super) struct HistoryCommand {
    /// A skill by its name or folder, or a tree of skills [default: the project root]
    path: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Print each test as a JSON object, with all its commits
    #[arg(long)]
    json: bool,
}

impl HistoryCommand {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let engine = engine_for(self.path.as_deref(), sources)?;
        let (catalogue, tests) = (&engine.catalogue, engine.read()?.tests);
        let past = RecordedPast::of(catalogue.project())?;
        let chosen =
            self.path.as_ref().map(|_| Vec::from_iter(catalogue.chosen().map(|skill| &*skill.id)));
        let mut timelines = Timeline::all(
            &past,
            |skill| chosen.as_ref().is_none_or(|chosen| chosen.contains(&skill)),
            &engine.comparer(&tests),
        )?;
        let is_wanted = self.filter.with_tags(&tests, &engine.settings.discovery.tag);
        timelines.retain(|timeline| is_wanted(&timeline.test));
        if timelines.is_empty() {
            let folder =
                catalogue.project().show(&catalogue.project().recordings.with_file_name(""));
            return Err(Problem::new("no recording of these tests has been committed")
                .note(format!("run them, and commit `{folder}`")));
        }
        if past.is_shallow() {
            terminal::warning(
                &Problem::new("this clone is shallow, so its history is cut short")
                    .note("`git fetch --unshallow` gets the rest"),
            );
        }
        if self.json {
            timelines.iter().for_each(|timeline| terminal::line(json!(timeline)));
        } else {
            show(&timelines, &tests);
        }
        Ok(Exit::Passed)
    }
}

fn show(timelines: &[Timeline], tests: &[Test]) {
    terminal::line(
        "One mark for each commit of a result, oldest first: + passed, x failed, ? no result.\n",
    );
    let width =
        timelines.iter().map(|timeline| timeline.points.len()).max().unwrap_or(0).min(SHOWN);
    for Timeline { test, points, .. } in timelines {
        let mark =
            |point: &Point| point.measured().map_or('?', |passed| if passed { '+' } else { 'x' });
        let marks =
            String::from_iter(points[points.len().saturating_sub(SHOWN)..].iter().map(mark));
        let tokens = span(points, |point| Some(point.tokens?.to_string()))
            .map(|span| format!("  {span} tokens"));
        let cost = span(points, |point| Some(Cost::from(Some(point.cost_usd?)).to_string()))
            .map(|span| format!("  {span}"));
        terminal::line(format!(
            "{marks:>width$}  {}{}{}",
            escape_for_terminal(test),
            tokens.unwrap_or_default(),
            cost.unwrap_or_default()
        ));
    }
    let expected = tests.iter().filter(|test| test.is_expected_to_fail());
    let expected = HashSet::<String>::from_iter(expected.map(|test| test.name.to_string()));
    let mut failing =
        Vec::from_iter(timelines.iter().filter(|timeline| !timeline.failing.is_empty()));
    failing.sort_by_key(|timeline| timeline.failing[0].change.trend);
    for timeline in failing {
        let known = if expected.contains(&timeline.test) { ", a known failure" } else { "" };
        terminal::section(
            &format!("{}{known}", timeline.test),
            timeline.failing.iter().map(|check| check.words()),
        );
    }
    let flipping = Vec::from_iter(
        timelines.iter().filter(|timeline| timeline.is_flipping()).map(|timeline| &timeline.test),
    );
    if !flipping.is_empty() {
        terminal::section(
            &format!("{} flipped three times or more", count(flipping.len(), "test")),
            [short_list(flipping)],
        );
    }
}

/// The first and the last `value` among `points`.
fn span(points: &[Point], value: impl Fn(&Point) -> Option<String>) -> Option<String> {
    let (first, last) = (points.iter().find_map(&value)?, points.iter().rev().find_map(&value)?);
    Some(if first == last { last } else { format!("{first} → {last}") })
}
