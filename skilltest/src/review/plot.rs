//! Plots of what git knows about the tests.

use std::collections::{BTreeMap, HashMap};
use std::ops::Add;

use askama::Template;
use askama::filters::HtmlSafe;

use crate::history::{Commit, Point, Timeline};
use crate::model::Cost;
use crate::report::page::{grouped, percent};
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

/// Something to plot.
struct Quantity {
    title: &'static str,
    /// Its value for the tests at these points, taken together.
    of: fn(&[&Point]) -> Option<f64>,
    unit: fn(f64) -> String,
    /// The top of the scale, where that is not the highest value.
    top: Option<f64>,
}

const QUANTITIES: [Quantity; 3] = [
    Quantity {
        title: "Checks passed",
        of: |points| {
            let checks = points.iter().flat_map(|point| &point.checks);
            Rate::of(checks.map(|check| check.new.is_full())).share()
        },
        unit: |share| format!("{:.0}%", 100.0 * share),
        top: Some(1.0),
    },
    Quantity {
        title: "Tokens",
        of: |points| points.iter().filter_map(|point| Some(point.tokens? as f64)).reduce(f64::add),
        unit: |tokens| grouped(tokens as u64),
        top: None,
    },
    Quantity {
        title: "Cost",
        of: |points| points.iter().filter_map(|point| point.cost_usd).reduce(f64::add),
        unit: |usd| Cost::from(Some(usd)).to_string(),
        top: None,
    },
];

/// A commit, the value there, and the CSS class of its dot.
type Measurement<'a> = (&'a Commit, f64, &'static str);

impl Plot {
    pub fn of_test(timeline: &Timeline) -> Vec<Self> {
        let tone = |point: &Point| {
            point.measured().map_or("skipped", |passed| if passed { "passed" } else { "failed" })
        };
        let plot = |quantity: &Quantity| {
            let points = timeline.points.iter();
            let samples = points
                .filter_map(|point| Some((&*point.commit, (quantity.of)(&[point])?, tone(point))));
            Self::new(quantity, &Vec::from_iter(samples))
        };
        QUANTITIES.iter().filter_map(plot).collect()
    }

    /// At each commit, every test counts as it was last recorded.
    pub fn of_project(timelines: &[Timeline]) -> Vec<Self> {
        let mut commits: BTreeMap<usize, Vec<(usize, &Point)>> = BTreeMap::new();
        for (test, timeline) in timelines.iter().enumerate() {
            for point in &timeline.points {
                commits.entry(point.commit.position).or_default().push((test, point));
            }
        }
        let plot = |quantity: &Quantity| {
            let mut latest = HashMap::new();
            let samples = commits.values().filter_map(|points| {
                latest.extend(points.iter().copied());
                let value = (quantity.of)(&Vec::from_iter(latest.values().copied()))?;
                Some((&*points[0].1.commit, value, "neutral"))
            });
            Self::new(quantity, &Vec::from_iter(samples))
        };
        QUANTITIES.iter().filter_map(plot).collect()
    }

    /// `None` unless there are two samples to draw a line between.
    fn new(
        Quantity { title, unit, top, .. }: &Quantity,
        samples: &[Measurement<'_>],
    ) -> Option<Self> {
        let [(first, ..), .., (last, latest, _)] = samples else { return None };
        let most = samples.iter().map(|(_, value, _)| *value).fold(f64::MIN_POSITIVE, f64::max);
        let dot = |(position, (commit, value, tone)): (usize, &Measurement<'_>)| Dot {
            x: percent(position as f64 / (samples.len() - 1) as f64),
            y: percent(1.0 - value / top.unwrap_or(most)),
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
