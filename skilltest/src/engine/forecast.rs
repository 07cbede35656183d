//! What carrying out a test's plan would take, without doing it.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::ops::AddAssign;
use std::sync::Arc;

use super::baseline::baseline_of;
use super::claims::Checklist;
use super::context::Context;
use super::plan::{Plan, plan_for_forecast};
use super::replay::Action;
use super::rubric::Documents;
use super::schedule::Schedule;
use super::scope::Scope;
use super::test::reason_to_skip;
use super::trigger::is_hit;
use super::{blind, cautions};
use crate::attempt::Preference;
use crate::model::{Cost, Work, guess};
use crate::problem::{Problem, Result, count};
use crate::recording::{RecordedVerdict, Recording, Store};
use crate::settings::{RecordingMode, Settings};
use crate::statistics::mean;
use crate::suite::{Case, Kind, Task, Test};

pub(crate) enum Forecast {
    /// With what it would need, if only the agent is missing.
    Skipped(Problem, Option<Need>),
    Error(Problem),
    Replayed,
    /// It needs no agent. Whether it needs the judge is known only once it has run.
    Local {
        may_need_judge: bool,
    },
    Live(Need),
}

/// The model use that a test needs.
#[derive(Default)]
pub(crate) struct Need {
    pub why: String,
    pub attempts: u32,
    /// Further attempts, made only if those disagree.
    pub spare_attempts: u32,
    pub judge_calls: u32,
    /// What its agent is likely to miss.
    pub cautions: Vec<String>,
}

/// What one attempt of a test and one call to its judge cost when they were last recorded.
#[derive(Clone, Copy, Default)]
struct PastCost {
    attempt: Option<f64>,
    grading: Option<f64>,
}

/// What to expect each of some tests to cost.
pub(crate) struct Prices {
    own: HashMap<String, (PastCost, Arc<Settings>)>,
    /// A test that has no recording is expected to cost what the others of its kind did.
    usual: BTreeMap<Kind, PastCost>,
}

impl Prices {
    pub(super) fn of<'a>(tests: impl Iterator<Item = (&'a Test, &'a Context)>) -> Self {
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

/// Both ends are the same where earlier recordings tell the cost. Otherwise it is a guess.
#[derive(Clone, Copy, Default)]
pub(crate) struct CostRange {
    pub low: Cost,
    pub high: Cost,
}

impl CostRange {
    /// For doing `work` so many `times`. Without a `past` cost for one, it goes by the model's price.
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
        if self.why.is_empty() {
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

pub(super) fn forecast(test: &Test, context: &Context) -> Forecast {
    if let Some(reason) = reason_to_skip(test, context) {
        let lacks_agent =
            test.needs_agent() && context.agent().is_err_and(|problem| problem == reason);
        return Forecast::Skipped(
            reason,
            lacks_agent.then(|| need_of_all_arms(test, context).ok()).flatten(),
        );
    }
    match &test.task {
        Task::Load(problem) => Forecast::Error(problem.clone()),
        _ if !test.needs_agent() => Forecast::Local { may_need_judge: !claims_of(test).is_empty() },
        _ => match need_of_all_arms(test, context) {
            Ok(Need { attempts: 0, judge_calls: 0, .. }) => Forecast::Replayed,
            need => need
                .and_then(|need| check_means(need, context))
                .map_or_else(Forecast::Error, Forecast::Live),
        },
    }
}

/// Refuses a need that this machine and these settings cannot meet.
fn check_means(need: Need, context: &Context) -> Result<Need> {
    let with_why =
        |problem: Problem| Problem::new(format!("{}, and {}", need.why, problem.message));
    if context.settings.run.recordings == RecordingMode::Replay {
        return Err(with_why(Problem::new("`recordings` is `replay`")));
    }
    (need.attempts > 0).then(|| context.agent()).transpose().map_err(with_why)?;
    (need.judge_calls > 0).then(|| context.judge(None)).transpose().map_err(with_why)?;
    Ok(need)
}

/// Goes by the test's recording, fresh or not.
fn past_cost(test: &Test, store: &Store) -> PastCost {
    let Ok(Some(Recording { transcript, verdicts, .. })) =
        Recording::load(&store.path(test, 1), "")
    else {
        return PastCost::default();
    };
    let grading = verdicts.iter().map(|verdict| verdict.cost_usd).sum::<Option<f64>>();
    let votes = |v: &RecordedVerdict| {
        ((v.after_turn, v.score.is_some()), v.votes.map_or(1, |votes| votes.of))
    };
    let calls: u32 = BTreeMap::from_iter(verdicts.iter().map(votes)).values().sum();
    let grading = grading.filter(|_| calls > 0).map(|usd| usd / f64::from(calls));
    PastCost { attempt: transcript.cost_usd, grading }
}

fn need_of_all_arms(test: &Test, context: &Context) -> Result<Need> {
    let (mut need, new) = need_of(test, context)?;
    if let Some((baseline, _)) = baseline_of(test, context)? {
        let (more, old) = need_of(&baseline, context)?;
        need += &Need { why: format!("for the baseline, {}", more.why), ..more };
        let calls = |pair: (&Option<Recording>, &Option<Recording>)| match pair {
            _ if !context.settings.run.blind_comparison => 0,
            (Some(new), Some(old)) => blind::calls_needed(new, old, test, &context.settings),
            _ => Preference::ORDERS,
        };
        let judge_calls = new.iter().zip(&old).map(calls).sum::<usize>() as u32;
        need += &Need {
            why: "no blind comparison is recorded".to_owned(),
            judge_calls,
            ..Need::default()
        };
    }
    Ok(need)
}

/// Follows the schedule as a run would, and assumes that each live attempt goes as it should.
/// Also returns the recording of each attempt that has one.
fn need_of(test: &Test, context: &Context) -> Result<(Need, Vec<Option<Recording>>)> {
    let plan =
        plan_for_forecast(Scope { test, context, rerun: None }).map_err(|error| error.problem)?;
    let schedule = Schedule::of(&plan);
    let cautions = cautions::of(&plan);
    // Only grading could tell whether a case is settled early, and grading may run commands.
    let schedule = if test.case().is_some() { schedule.without_stopping() } else { schedule };
    let mut actions = Vec::new();
    schedule.follow(|_, action| {
        let hit = match (&test.task, &action) {
            (Task::Trigger(trigger), Action::Replay(stored)) => {
                is_hit(&stored.recording.transcript, trigger, &test.skill, &context.catalogue).ok()
            }
            (Task::Trigger(trigger), _) => Some(trigger.should_trigger),
            _ => Some(true),
        };
        actions.push(action);
        hit
    });

    let mut need =
        Need { cautions, spare_attempts: plan.runs - actions.len() as u32, ..Need::default() };
    let mut recordings = Vec::new();
    for action in actions {
        let recording = match action {
            Action::Impossible(problem) => return Err(problem),
            Action::Local => continue,
            Action::Replay(stored) => Some(stored.recording),
            Action::Live { why, .. } => {
                (need.attempts, need.why) = (need.attempts + 1, why.message);
                None
            }
        };
        let open = open_claims(&plan, recording.as_ref())?;
        // A verdict takes a majority of the votes, and more only if they differ.
        need.judge_calls += open.len() as u32 * (context.settings.judging.judge_votes.0 / 2 + 1);
        let open: usize = open.iter().sum();
        if open > 0 && need.why.is_empty() {
            need.why = format!("no verdict is recorded for {}", count(open, "check"));
        }
        recordings.push(recording);
    }
    Ok((need, recordings))
}

/// How many claims each call to the judge has, for an attempt that it has never seen.
fn claims_of(test: &Test) -> Vec<usize> {
    let Some(Case { grading, .. }) = test.case() else { return Vec::new() };
    let checklist = Checklist::new(grading, &[], &test.origin);
    let calls = checklist.claims().map(|claims| claims.texts.len());
    calls.chain(grading.rubric.as_ref().map(|_| 1)).filter(|claims| *claims > 0).collect()
}

/// Likewise, of the claims about an attempt that the judge has yet to decide.
fn open_claims(plan: &Plan<'_>, recording: Option<&Recording>) -> Result<Vec<usize>> {
    let test = plan.scope.test;
    let Some((Case { grading, .. }, recording)) = test.case().zip(recording) else {
        return Ok(claims_of(test));
    };
    let checklist = Checklist::new(grading, &[], &test.origin);
    let documents = |rubric| {
        Documents::of(rubric, &recording.attempt(&plan.inputs), &plan.scope.context.settings)
    };
    let documents = grading.rubric.as_ref().map(documents).transpose()?;
    let calls = checklist.claims().chain(documents.as_ref().map(Documents::claims));
    let open = calls.map(|claims| claims.open(recording, &plan.scope.context.settings).len());
    Ok(open.filter(|claims| *claims > 0).collect())
}
