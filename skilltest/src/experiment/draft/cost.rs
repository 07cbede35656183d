//! How large a draft is, and so what it may cost.

use std::ops::AddAssign;

use crate::engine::{Context, CostRange};
use crate::model::{Work, guess};

pub(super) const MIN_CASES: usize = 6;
/// How many untested sections get a case.
pub(super) const MAX_ADDITIONS: usize = 5;

/// It holds if the model proposes as many cases as it is asked for.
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
        let models = [
            (attempts, Work::Eval, settings.agents.model.as_deref()),
            (judge_calls, Work::Judge, settings.judging.judge_model.as_deref().or(Some("sonnet"))),
        ];
        let mut cost = CostRange::default();
        for (times, work, model) in models {
            let [low, high] =
                [0, 1].map(|end| guess(work, model, &settings.api).map(|usd| usd[end]).into());
            (0..times).for_each(|_| cost += CostRange { low, high });
        }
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
