//! How large a draft is, and so what it may cost.

use std::ops::AddAssign;

use crate::engine::{Context, CostRange};
use crate::model::Work;

pub(super) const MIN_CASES: usize = 6;
/// How many untested sections get a case.
pub(super) const MAX_ADDITIONS: usize = 5;

/// The most that a draft takes, unless the model proposes more cases than it is asked for.
#[derive(Default)]
pub(crate) struct DraftBound {
    pub attempts: usize,
    pub judge_calls: usize,
    pub cost: CostRange,
}

impl DraftBound {
    pub(super) fn of(sections: usize, context: &Context) -> Self {
        let (settings, additions) = (&context.settings, sections.min(MAX_ADDITIONS));
        // Each case runs with the skill, without it, and without each section. A case that is added
        // for a section runs without that one alone.
        let attempts =
            if context.agent().is_ok() { (2 + sections) * MIN_CASES + 3 * additions } else { 0 };
        // Besides grading, the model is asked for the cases, for the queries and for each addition.
        let judge_calls = attempts + 2 + additions;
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
