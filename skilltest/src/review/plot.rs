//! Plots of what git knows about the tests.

use std::collections::{BTreeMap, HashMap};

use askama::Template;
use askama::filters::HtmlSafe;

use crate::history::{Commit, Point, Timeline};
use crate::model::Cost;
use crate::report::page::percent;
use crate::statistics::Rate;

/// One measure over commits. Its scale starts at zero.
#[derive(Template)]
#[template(path = "plot.html")]
pub(super) struct Plot {
    title: &'static str,
    latest: String,
    dots: Vec<Dot>,
    dates: [String; 2],
}

impl HtmlSafe for Plot {}

struct Dot {
    x: String,
    y: String,
    tone: &'static str,
    words: String,
}

/// A commit, the measure there, and the CSS class of its dot.
type Measurement<'a> = (&'a Commit, f64, &'static str);

impl Plot {
    pub fn of_test(timeline: &Timeline) -> Vec<Self> {
        let tone = |point: &Point| {
            point.passed.map_or("skipped", |passed| if passed { "passed" } else { "failed" })
        };
        Self::all(
            |measure| {
                timeline
                    .points
                    .iter()
                    .filter_map(|point| Some((&*point.commit, measure(&[point])?, tone(point))))
                    .collect()
            },
            "Checks passed",
        )
    }

    /// At each commit, every test counts as it was last recorded.
    pub fn of_project(timelines: &[Timeline]) -> Vec<Self> {
        let mut commits: BTreeMap<usize, Vec<(usize, &Point)>> = BTreeMap::new();
        for (test, timeline) in timelines.iter().enumerate() {
            timeline.points.iter().for_each(|point| {
                commits.entry(point.commit.position).or_default().push((test, point))
            });
        }
        let samples = |measure: Measuring| {
            let mut latest = HashMap::new();
            let samples = commits.values().filter_map(|points| {
                latest.extend(points.iter().copied());
                Some((
                    &*points[0].1.commit,
                    measure(&Vec::from_iter(latest.values().copied()))?,
                    "neutral",
                ))
            });
            samples.collect()
        };
        Self::all(samples, "Checks passed, in all recordings")
    }

    fn all<'a>(
        samples: impl Fn(Measuring) -> Vec<Measurement<'a>>,
        first_title: &'static str,
    ) -> Vec<Self> {
        let kinds: [(&str, Measuring, Unit); 3] = [
            (first_title, share_of_checks, |share| format!("{:.0}%", 100.0 * share)),
            (
                "Tokens",
                |points| {
                    points
                        .iter()
                        .filter_map(|point| Some(point.tokens? as f64))
                        .reduce(|a, b| a + b)
                },
                |tokens| format!("{tokens:.0}"),
            ),
            (
                "Cost",
                |points| points.iter().filter_map(|point| point.cost_usd).reduce(|a, b| a + b),
                |usd| Cost::from(Some(usd)).to_string(),
            ),
        ];
        kinds
            .into_iter()
            .filter_map(|(title, measure, unit)| Self::new(title, &samples(measure), unit))
            .collect()
    }

    /// `None` unless there are two samples to draw a line between.
    fn new(title: &'static str, samples: &[Measurement<'_>], unit: Unit) -> Option<Self> {
        let [(first, ..), .., (last, latest, _)] = samples else { return None };
        let most = samples.iter().map(|(_, value, _)| *value).fold(f64::MIN_POSITIVE, f64::max);
        let dot = |(position, (commit, value, tone)): (usize, &Measurement<'_>)| Dot {
            x: percent(position as f64 / (samples.len() - 1) as f64),
            y: percent(1.0 - value / most),
            tone,
            words: format!(
                "{} at {:.8}, {}: {}",
                unit(*value),
                commit.hash,
                commit.date,
                commit.subject
            ),
        };
        Some(Self {
            title,
            latest: unit(*latest),
            dots: samples.iter().enumerate().map(dot).collect(),
            dates: [first.date.clone(), last.date.clone()],
        })
    }
}

type Unit = fn(f64) -> String;
type Measuring = fn(&[&Point]) -> Option<f64>;

fn share_of_checks(points: &[&Point]) -> Option<f64> {
    Rate::of(points.iter().flat_map(|point| &point.checks).map(|check| check.holds())).share()
}
