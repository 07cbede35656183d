//! The parts of the page that sum up: the run's totals, and each skill's summary.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;

use super::html::{grouped, percent, prose, render};
use crate::problem::{Problem, shorten};
use crate::run::{
    BehaviourChange, Collisions, Comparison, RecallCurve, Record, RunInfo, Status, Summary, Totals,
};
use crate::statistics::Rate;
use crate::tally::Trend;

#[derive(Template)]
#[template(path = "totals.html")]
struct Head<'a> {
    run: &'a RunInfo,
    problems: &'a [(Status, Problem)],
    /// How many items of each list there is room for.
    rows: usize,
}

#[derive(Template)]
#[template(path = "skill.html")]
struct SkillView<'a> {
    skill: &'a str,
    summaries: &'a [Summary],
    entries: BTreeSet<&'a str>,
    /// Each test of the matrix, with its record on each of `entries`. The worst come first.
    matrix: Vec<(String, Vec<Option<&'a Record>>)>,
}

/// A value and its interval, on a line from 0% to 100%.
struct Whisker {
    at: String,
    interval: Option<[String; 2]>,
}

pub(super) fn totals(run: &RunInfo, problems: &[(Status, Problem)], rows: usize) -> String {
    render(&Head { run, problems, rows })
}

pub(super) fn skill(skill: &str, summaries: &[Summary], records: &[Record]) -> String {
    let entries = BTreeSet::from_iter(records.iter().filter_map(|record| record.entry.as_deref()));
    let mut tests: BTreeMap<String, BTreeMap<&str, &Record>> = BTreeMap::new();
    for record in records {
        let Some(entry) = &record.entry else { continue };
        let by_entry = tests.entry(format!("{}::{}", record.kind, record.id)).or_default();
        by_entry.entry(entry).or_insert(record);
    }
    let mut matrix = Vec::from_iter(tests.into_iter().map(|(test, by_entry)| {
        (test, Vec::from_iter(entries.iter().map(|entry| by_entry.get(entry).copied())))
    }));
    matrix.sort_by_key(|(_, records)| records.iter().flatten().map(|record| record.status).min());
    if summaries.is_empty() && matrix.is_empty() {
        String::new()
    } else {
        render(&SkillView { skill, summaries, entries, matrix })
    }
}

/// The status whose colour a trend has.
fn tone(trend: impl Borrow<Trend>) -> Status {
    match trend.borrow() {
        Trend::Regressed | Trend::New => Status::Failed,
        Trend::Unconfirmed => Status::Error,
        Trend::Fixed => Status::Passed,
        Trend::MaybeFixed | Trend::Flaky | Trend::Same => Status::Skipped,
    }
}

fn segments(totals: &Totals) -> impl Iterator<Item = (Status, usize)> {
    let counts =
        [totals.failed, totals.errors, totals.skipped + totals.known_failures, totals.passed];
    let statuses = [Status::Failed, Status::Error, Status::Skipped, Status::Passed];
    statuses.into_iter().zip(counts).filter(|(_, count)| *count > 0)
}

/// Each threshold, with the share that it selects.
fn columns(recall: &RecallCurve) -> impl Iterator<Item = (String, f64)> {
    let shares = recall.selected.map(|selected| selected as f64 / recall.expected as f64);
    (0..).map(|tenths| format!("0.{tenths}")).zip(shares)
}

impl Whisker {
    fn of_rate(rate: &Rate) -> Option<Self> {
        let interval = rate.interval().map(|ends| ends.map(percent));
        Some(Self { at: percent(rate.share()?), interval })
    }

    /// For a difference, the line runs from -100 to +100 points instead.
    fn of_gain(comparison: &Comparison) -> Option<Self> {
        let place = |gain: f64| percent(gain.midpoint(1.0));
        Some(Self {
            at: place(comparison.pass_rate?.mean),
            interval: comparison.gain_interval().map(|ends| ends.map(place)),
        })
    }
}
