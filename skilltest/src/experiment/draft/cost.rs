//! How large a draft is, and so what it may cost.

use std::ops::AddAssign;

use crate::engine::{Context, CostRange};
use crate::model::Work;

pub(super) const MIN_CASES: usize = 6;
/// Any further cases that a model proposes for a first suite are left out.
pub(super) const MAX_CASES: usize = 10;

/// What a draft takes, unless the model proposes more cases than it is asked for.
#[derive(Default)]
pub(crate) struct DraftBound {
    pub attempts: usize,
    pub judge_calls: usize,
    pub cost: CostRange,
}

impl DraftBound {
    /// Each case runs with the skill and without it. The judge's model grades each attempt, and is
    /// asked `questions` more.
    pub(super) fn of(cases: usize, questions: usize, context: &Context) -> Self {
        let settings = &context.settings;
        let attempts = if context.agent().is_ok() { 2 * cases } else { 0 };
        let judge_calls = attempts + questions;
        let mut cost = CostRange::of(attempts as u32, Work::Eval, None, settings);
        cost += CostRange::of(judge_calls as u32, Work::Judge, None, settings);
        Self { attempts, judge_calls, cost }
    }
}

impl AddAssign for DraftBound {
    fn add_assign(&mut self, other: Self) {
        self.attempts += other.attempts;
        self.judge_calls += other.judge_calls;
        self.cost += other.cost;
    }
}
