//! What attempts and calls to the judge are likely to cost.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::ops::AddAssign;
use std::sync::Arc;

use crate::engine::context::Context;
use crate::engine::grade::claims::Checklist;
use crate::model::{Cost, Work, guess};
use crate::problem::count;
use crate::recording::{AnswerFile, Recording, Store};
use crate::settings::Settings;
use crate::statistics::mean;
use crate::suite::{Case, Kind, Test};

/// The attempts and judge calls that a test needs.
#[derive(Default)]
pub(crate) struct Need {
    pub why: String,
    pub attempts: u32,
    /// Extra attempts, made only if the first `attempts` do not settle the outcome.
    pub spare_attempts: u32,
    pub judge_calls: u32,
    /// Whether a new failure would take further attempts, to confirm it.
    pub may_confirm: bool,
    /// Warnings about what the agent will probably lack.
    pub cautions: Vec<String>,
}

/// What one attempt of a test and one call to its judge cost when they were last recorded.
#[derive(Clone, Copy, Default)]
struct PastCost {
    attempt: Option<f64>,
    grading: Option<f64>,
}

/// The expected cost of each test in a set, from earlier recordings.
pub(crate) struct CostEstimator {
    own: HashMap<String, (PastCost, Arc<Settings>)>,
    /// The mean cost for each kind of test, used for a test that has no recording.
    usual: BTreeMap<Kind, PastCost>,
}

impl CostEstimator {
    pub(crate) fn of<'a>(tests: impl Iterator<Item = (&'a Test, &'a Context)>) -> Self {
        let past = Vec::from_iter(
            tests.map(|(test, context)| (test, past_cost(test, &context.store), &context.settings)),
        );
        let usual = |kind: Kind| {
            let alike =
                past.iter().filter(|(test, ..)| test.name.kind == kind).map(|(_, cost, _)| cost);
            let attempt = mean(alike.clone().filter_map(|cost| cost.attempt));
            (kind, PastCost { attempt, grading: mean(alike.filter_map(|cost| cost.grading)) })
        };
        Self {
            usual: [Kind::Eval, Kind::Trigger].map(usual).into(),
            own: past
                .iter()
                .map(|(test, cost, settings)| {
                    (test.name.to_string(), (*cost, Arc::clone(settings)))
                })
                .collect(),
        }
    }

    pub fn estimate(&self, test: &Test, need: &Need) -> CostRange {
        let Some((own, settings)) = self.own.get(&test.name.to_string()) else {
            return CostRange::default();
        };
        let known = || [own].into_iter().chain(self.usual.get(&test.name.kind));
        let work = if test.case().is_some() { Work::Eval } else { Work::Trigger };
        let mut range =
            CostRange::of(need.attempts, work, known().find_map(|cost| cost.attempt), settings);
        range += CostRange::of(
            need.judge_calls,
            Work::Judge,
            known().find_map(|cost| cost.grading),
            settings,
        );
        range
    }
}

/// A low and a high estimate. They are equal if earlier recordings give the cost.
#[derive(Clone, Copy, Default)]
pub(crate) struct CostRange {
    pub low: Cost,
    pub high: Cost,
}

impl CostRange {
    /// The cost of doing `work` that many `times`, from its `past` cost or else the model's price.
    pub fn of(times: u32, work: Work, past: Option<f64>, settings: &Settings) -> Self {
        let model = match work {
            Work::Judge => settings.judging.judge_model.as_deref().or(Some("sonnet")),
            _ => settings.agents.model.as_deref(),
        };
        let guess = guess(work, model, &settings.api);
        let [low, high] = [0, 1].map(|end| past.or(guess.map(|guess| guess[end])).into());
        let mut range = Self::default();
        (0..times).for_each(|_| range += Self { low, high });
        range
    }
}

impl AddAssign for CostRange {
    fn add_assign(&mut self, other: Self) {
        (self.low, self.high) = (self.low + other.low, self.high + other.high);
    }
}

impl Display for CostRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.low != self.high {
            write!(f, "{} to ", Cost { unpriced: 0, ..self.low })?;
        }
        self.high.fmt(f)
    }
}

impl AddAssign<&Self> for Need {
    fn add_assign(&mut self, other: &Self) {
        self.attempts += other.attempts;
        self.spare_attempts += other.spare_attempts;
        self.judge_calls += other.judge_calls;
        self.may_confirm |= other.may_confirm;
        if self.why.is_empty() && other.attempts + other.judge_calls > 0 {
            self.why.clone_from(&other.why);
        }
    }
}

impl Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attempts = match self.spare_attempts {
            0 => count(self.attempts as usize, "attempt"),
            spare => format!("{} to {} attempts", self.attempts, self.attempts + spare),
        };
        write!(f, "{attempts} and {}", count(self.judge_calls as usize, "judge call"))
    }
}

/// The costs in the test's recording, fresh or stale, and in the judge's answers about it.
fn past_cost(test: &Test, store: &Store) -> PastCost {
    let Ok(Some(recording)) = Recording::load(&store.path(test, 1), "") else {
        return PastCost::default();
    };
    let file = store.answers_path(&test.name.skill, &recording.identity(), true);
    let answers =
        [AnswerFile::read(&file, "").unwrap_or_default().answers, recording.answers].concat();
    let calls: f64 = answers.iter().map(|answer| answer.calls).sum();
    let usd: Option<f64> = answers.iter().map(|answer| answer.cost_usd).sum();
    PastCost {
        attempt: recording.transcript.cost_usd,
        grading: usd.filter(|_| calls > 0.0).map(|usd| usd / calls),
    }
}

impl Need {
    /// The need for that many new `attempts` at `test`, including the judge calls for them.
    pub(crate) fn of_attempts(attempts: u32, test: &Test, settings: &Settings) -> Self {
        let judge_calls = attempts * claims_of(test).len() as u32 * calls_for_a_verdict(settings);
        Self { attempts, judge_calls, ..Self::default() }
    }
}

/// The fewest judge calls for a verdict: a majority of `judge_votes`.
pub(crate) fn calls_for_a_verdict(settings: &Settings) -> u32 {
    settings.judging.judge_votes.0 / 2 + 1
}

/// The number of claims in each judge call that a new attempt at `test` needs.
pub(crate) fn claims_of(test: &Test) -> Vec<usize> {
    let Some(Case { grading, .. }) = test.case() else { return Vec::new() };
    let checklist = Checklist::new(grading, &[], &test.origin);
    let calls = checklist.claims().map(|claims| claims.texts.len());
    calls.chain(grading.rubric.as_ref().map(|_| 1)).filter(|claims| *claims > 0).collect()
}
