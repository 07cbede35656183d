//! `skilltest run --dry-run`

use super::{Exit, terminal};
use crate::engine::Engine;
use crate::model::Cost;
use crate::problem::count;
use crate::run::{Forecast, Need, PastCost};
use crate::suite::Test;

pub(super) fn show(engine: &Engine, tests: &[Test]) -> Exit {
    let past: Vec<PastCost> =
        tests.iter().map(|test| engine.runner_of(test).past_cost(test)).collect();
    let (mut total, mut estimate) = (Need::default(), Cost::default());
    let (mut replayed, mut untestable) = (0, 0);
    for (test, own) in tests.iter().zip(&past) {
        let (word, why) = match engine.runner_of(test).forecast(test) {
            Forecast::Replayed => {
                replayed += 1;
                ("replay", String::new())
            }
            Forecast::Free => ("local", String::new()),
            Forecast::Skipped(problem) => ("skip", format!(": {}", problem.message)),
            Forecast::Error(problem) => {
                untestable += 1;
                ("error", format!(": {}", problem.message))
            }
            Forecast::Live(need) => {
                // A test that has no recording is expected to cost what the others of its kind did.
                let alike = || {
                    tests
                        .iter()
                        .zip(&past)
                        .filter(|(other, _)| other.name.kind == test.name.kind)
                        .map(|(_, past)| past)
                };
                let attempt = own.attempt.or_else(|| mean(alike().filter_map(|past| past.attempt)));
                let grading = own.grading.or_else(|| mean(alike().filter_map(|past| past.grading)));
                let cost = times(need.attempts, attempt) + times(need.judge_calls, grading);
                estimate += cost;
                total.attempts += need.attempts;
                total.spare_attempts += need.spare_attempts;
                total.judge_calls += need.judge_calls;
                ("live", format!(": {} ({}; {cost})", need.why, work(&need)))
            }
        };
        terminal::line(format_args!("{word:>7} {}{why}", test.name));
    }
    let budget = Cost::from(Some(engine.project.settings.budget_usd.0));
    terminal::line(format_args!(
        "\n{} would replay; the rest need {}",
        count(replayed, "test"),
        work(&total)
    ));
    terminal::line(format_args!(
        "estimate: {estimate}, from earlier recordings; the budget is {budget}"
    ));
    if untestable > 0 { Exit::Untested } else { Exit::Passed }
}

fn work(need: &Need) -> String {
    let attempts = match need.spare_attempts {
        0 => count(need.attempts as usize, "attempt"),
        spare => format!("{} to {} attempts", need.attempts, need.attempts + spare),
    };
    format!("{attempts} and {}", count(need.judge_calls as usize, "judge call"))
}

fn times(n: u32, usd: Option<f64>) -> Cost {
    (0..n).map(|_| usd.into()).sum()
}

fn mean(costs: impl Iterator<Item = f64>) -> Option<f64> {
    let (n, sum) = costs.fold((0.0, 0.0), |(n, sum), cost| (n + 1.0, sum + cost));
    (n > 0.0).then(|| sum / n)
}
