//! Decides which attempts of a plan to replay or make, and when to stop.

use super::baseline::has_baseline;
use super::test_plan::Plan;
use crate::engine::obtain::replay;
use crate::engine::obtain::replay::Action;
use crate::engine::scope::Scope;
use crate::suite::Variant;
use crate::tally::HitCount;

/// A plan's attempts, in the order in which to get them.
pub(crate) struct Schedule {
    attempts: Vec<(u32, Action)>,
    threshold: f64,
    stop: StopRule,
}

#[derive(Clone, Copy, PartialEq)]
enum StopRule {
    Never,
    /// Once the attempts that are left cannot change the outcome.
    WhenSettled,
    /// Also after an error. If every attempt must pass, later ones cannot make the test pass.
    WhenSettledOrError,
}

impl Schedule {
    pub fn of(plan: &Plan<'_>) -> Self {
        let Plan { scope: Scope { test, context, .. }, runs, threshold, .. } = *plan;
        let run = &context.settings.run;
        let action =
            |number| if test.needs_agent() { replay::action(plan, number) } else { Action::Local };
        let mut attempts = Vec::from_iter((1..=runs).map(|number| (number, action(number))));
        if test.case().is_none() {
            // Replay a trigger's recorded attempts first: they may settle it without live attempts.
            attempts.sort_by_key(|(_, action)| !matches!(action, Action::Replay(_)));
        }
        // Never stop early in a comparison, which needs the full pass rate of both arms.
        let is_compared = has_baseline(test, run)
            || (test.case().is_some() && test.variant.as_ref().is_some_and(Variant::is_baseline));
        let stop = match test.case() {
            _ if run.exact_rates || is_compared => StopRule::Never,
            Some(_) if threshold == 1.0 => StopRule::WhenSettledOrError,
            _ => StopRule::WhenSettled,
        };

        Self { attempts, threshold, stop }
    }

    /// Calls `attempt` with each number and action until the stop rule holds. `attempt` returns
    /// whether that attempt is a hit, or `None` for an error.
    pub fn follow(self, mut attempt: impl FnMut(u32, Action) -> Option<bool>) -> HitCount {
        let mut hits = HitCount::new(self.attempts.len() as u32, self.threshold);
        for (number, action) in self.attempts {
            let hit = attempt(number, action);
            hits.add(hit);
            let is_hopeless = hit.is_none() && self.stop == StopRule::WhenSettledOrError;
            if self.stop != StopRule::Never && (hits.is_settled() || is_hopeless) {
                break;
            }
        }
        hits
    }

    pub fn without_stopping(self) -> Self {
        Self { stop: StopRule::Never, ..self }
    }
}
