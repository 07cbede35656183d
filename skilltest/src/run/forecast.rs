//! What running a test would take, without running it.

use super::eval::Checklist;
use super::plan::Plan;
use super::replay::{Known, Slot};
use super::rubric::Documents;
use super::{Runner, trigger};
use crate::check::Judge;
use crate::problem::{Problem, count};
use crate::settings::Recordings;
use crate::suite::{Case, Task, Test, Trigger};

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
pub(crate) struct PastCost {
    pub attempt: Option<f64>,
    pub grading: Option<f64>,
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
        let need = self.plan(test).map_err(|fault| fault.problem).and_then(|(plan, slots)| {
            match &test.task {
                Task::Eval(case) => self.need_of_eval(test, case, &plan, slots),
                Task::Trigger(trigger) => self.need_of_trigger(test, trigger, slots),
                Task::Load(_) | Task::Retrieval(_) | Task::Lint => Ok(Need::default()),
            }
        });
        let can_be_met = |need: Need| {
            let or_why =
                |problem: Problem| Problem::new(format!("{}, and {}", need.why, problem.message));
            if self.project.settings.recordings == Recordings::Replay {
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
    pub fn past_cost(&self, test: &Test) -> PastCost {
        let Ok(Some(recording)) = crate::attempt::Recording::load(&self.shelf.path(test, 1), "")
        else {
            return PastCost::default();
        };
        let grading =
            recording.verdicts.iter().map(|verdict| verdict.cost_usd).sum::<Option<f64>>();
        PastCost {
            attempt: recording.transcript.cost_usd,
            grading: grading.filter(|_| !recording.verdicts.is_empty()),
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
