//! What running a test would take, without running it.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::ops::AddAssign;

use super::eval::Checklist;
use super::plan::Plan;
use super::replay::{Known, Slot};
use super::rubric::Documents;
use super::runner::Runner;
use super::trigger;
use crate::check::Judge;
use crate::model::Cost;
use crate::problem::{Problem, count};
use crate::recording::Recording;
use crate::settings::RecordingMode;
use crate::statistics::mean;
use crate::suite::{Case, Kind, Task, Test, Trigger};

pub(crate) enum Forecast {
    Skipped(Problem),
    Error(Problem),
    Replayed,
    /// It needs no agent.
    Free,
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
}

/// What one attempt and one grading of a test cost when they were last recorded.
#[derive(Clone, Copy, Default)]
struct PastCost {
    attempt: Option<f64>,
    grading: Option<f64>,
}

/// What to expect each of some tests to cost.
pub(crate) struct Prices {
    own: HashMap<String, PastCost>,
    /// A test that has no recording is expected to cost what the others of its kind did.
    usual: BTreeMap<Kind, PastCost>,
}

impl Prices {
    pub fn of<'a>(tests: impl Iterator<Item = (&'a Test, &'a Runner)>) -> Self {
        let past: Vec<(&Test, PastCost)> =
            tests.map(|(test, runner)| (test, runner.past_cost(test))).collect();
        let usual = |kind: Kind| {
            let alike =
                past.iter().filter(|(test, _)| test.name.kind == kind).map(|(_, cost)| cost);
            (
                kind,
                PastCost {
                    attempt: mean(alike.clone().filter_map(|cost| cost.attempt)),
                    grading: mean(alike.filter_map(|cost| cost.grading)),
                },
            )
        };
        Self {
            usual: [Kind::Eval, Kind::Trigger].map(usual).into(),
            own: past.iter().map(|(test, cost)| (test.name.to_string(), *cost)).collect(),
        }
    }

    pub fn estimate(&self, test: &Test, need: &Need) -> Cost {
        let known = || {
            self.own.get(&test.name.to_string()).into_iter().chain(self.usual.get(&test.name.kind))
        };
        let times = |n: u32, usd: Option<f64>| (0..n).map(|_| usd.into()).sum::<Cost>();
        times(need.attempts, known().find_map(|cost| cost.attempt))
            + times(need.judge_calls, known().find_map(|cost| cost.grading))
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

impl Runner {
    pub fn forecast(&self, test: &Test) -> Forecast {
        if let Some(reason) = self.reason_to_skip(test) {
            return Forecast::Skipped(reason);
        }
        if matches!(test.task, Task::Retrieval(_) | Task::Lint)
            || test.case().is_some_and(|case| !case.needs_agent())
        {
            return Forecast::Free;
        }
        let need = self.need(test).and_then(|mut need| {
            if let Some((baseline, _)) = self.baseline(test)? {
                let more = self.need(&baseline)?;
                need += &Need { why: format!("for the baseline, {}", more.why), ..more };
            }
            Ok(need)
        });
        let can_be_met = |need: Need| {
            let or_why =
                |problem: Problem| Problem::new(format!("{}, and {}", need.why, problem.message));
            if self.project.settings.recordings == RecordingMode::Replay {
                return Err(or_why(Problem::new("`recordings` is `replay`")));
            }
            (need.attempts > 0).then(|| self.agent()).transpose().map_err(or_why)?;
            let judge = || Judge::find(&self.project, self.project.settings.judge_model.as_deref());
            (need.judge_calls > 0).then(judge).transpose().map_err(or_why)?;
            Ok(need)
        };
        match need {
            Ok(Need { attempts: 0, judge_calls: 0, .. }) => Forecast::Replayed,
            need => need.and_then(can_be_met).map_or_else(Forecast::Error, Forecast::Live),
        }
    }

    /// Goes by the test's recording, fresh or not.
    fn past_cost(&self, test: &Test) -> PastCost {
        let Ok(Some(recording)) = Recording::load(&self.store.path(test, 1), "") else {
            return PastCost::default();
        };
        let grading =
            recording.verdicts.iter().map(|verdict| verdict.cost_usd).sum::<Option<f64>>();
        PastCost {
            attempt: recording.transcript.cost_usd,
            grading: grading.filter(|_| !recording.verdicts.is_empty()),
        }
    }

    fn need(&self, test: &Test) -> Result<Need, Problem> {
        let (plan, slots) = self.plan(test).map_err(|error| error.problem)?;
        match &test.task {
            Task::Eval(case) => self.need_of_eval(test, case, &plan, slots),
            Task::Trigger(trigger) => self.need_of_trigger(test, trigger, slots),
            Task::Load(_) | Task::Retrieval(_) | Task::Lint => Ok(Need::default()),
        }
    }

    fn need_of_eval(
        &self,
        test: &Test,
        case: &Case,
        plan: &Plan<'_>,
        slots: Vec<Slot>,
    ) -> Result<Need, Problem> {
        let checklist = Checklist::new(case, &[], &test.origin);
        let claims: Vec<_> = checklist.claims().collect();
        let mut need = Need::default();
        for slot in slots {
            let open = match slot.known {
                Known::Free => 0,
                Known::Lost(problem) => return Err(problem),
                Known::Needed { why, .. } => {
                    need.attempts += 1;
                    need.why = why.message;
                    claims.iter().map(|claims| claims.texts.len()).sum::<usize>()
                        + usize::from(case.rubric.is_some())
                }
                Known::Fresh(stored) => {
                    let documents = |rubric| {
                        Documents::of(
                            rubric,
                            &stored.recording.attempt(&plan.inputs),
                            &self.project,
                        )
                    };
                    let documents = case.rubric.as_ref().map(documents).transpose()?;
                    let criteria = documents.as_ref().map(Documents::claims);
                    criteria
                        .iter()
                        .chain(&claims)
                        .map(|claims| claims.open(&stored.recording, &self.project).len())
                        .sum()
                }
            };
            need.judge_calls += u32::from(open > 0);
            if open > 0 && need.why.is_empty() {
                need.why = format!("no verdict is recorded for {}", count(open, "check"));
            }
        }
        Ok(need)
    }

    fn need_of_trigger(
        &self,
        test: &Test,
        trigger: &Trigger,
        slots: Vec<Slot>,
    ) -> Result<Need, Problem> {
        let settings = &self.project.settings;
        let mut tally = trigger::tally(trigger, slots.len(), settings);
        let mut need = Need::default();
        for slot in slots {
            let is_settled = tally.is_settled() && !settings.exact_rates;
            match slot.known {
                _ if is_settled => need.spare_attempts += 1,
                Known::Free => {}
                Known::Lost(problem) => return Err(problem),
                Known::Fresh(stored) => {
                    tally.add(Some(self.is_hit(&stored.recording.transcript, trigger, &test.skill)))
                }
                Known::Needed { why, .. } => {
                    need.attempts += 1;
                    need.why = why.message;
                    tally.add(Some(trigger.should_trigger));
                }
            }
        }
        Ok(need)
    }
}
