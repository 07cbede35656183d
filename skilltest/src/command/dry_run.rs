//! `skilltest run --dry-run`

use std::collections::HashSet;

use super::exit::Exit;
use super::terminal;
use crate::engine::{CostRange, Engine, Forecast, Need};
use crate::model::Cost;
use crate::problem::{Problem, count, escape_for_terminal};
use crate::suite::Test;

pub(super) fn show(engine: &Engine, tests: &[Test]) -> Exit {
    let prices = engine.prices(tests);
    let (mut total, mut estimate) = (Need::default(), CostRange::default());
    let (mut replayed, mut untestable) = (0, 0);
    let (mut cautions, mut seen) = (Vec::new(), HashSet::new());
    for test in tests {
        let (word, why) = match engine.forecast(test) {
            Forecast::Replayed => {
                replayed += 1;
                ("replay", String::new())
            }
            Forecast::Local { may_need_judge: false } => ("local", String::new()),
            Forecast::Local { may_need_judge: true } => (
                "local",
                ": it needs the judge, unless that has seen this result before".to_owned(),
            ),
            Forecast::Skipped(problem, need) => {
                // Estimate the cost even without an agent, since a user with no key yet wants to know it too.
                if let Some(need) = need {
                    estimate += prices.estimate(test, &need);
                    total += &need;
                }
                ("skip", format!(": {}", problem.message))
            }
            Forecast::Error(problem) => {
                untestable += 1;
                ("error", format!(": {}", problem.message))
            }
            Forecast::Live(need) => {
                let cost = prices.estimate(test, &need);
                cautions.extend(
                    need.cautions
                        .iter()
                        .map(|caution| (caution.clone(), &test.name))
                        .filter(|(caution, _)| seen.insert(caution.clone())),
                );
                estimate += cost;
                total += &need;
                ("live", format!(": {} ({need}; {cost})", need.why))
            }
        };
        terminal::line(format_args!("{word:>7} {}{}", test.name, escape_for_terminal(&why)));
    }
    cautions
        .iter()
        .for_each(|(caution, test)| terminal::warning(&Problem::new(format!("{test}: {caution}"))));
    let budget = Cost::from(Some(engine.context().budget(&engine.project().root).usd()));
    let replayed = count(replayed, "test");
    terminal::line(format_args!("\n{replayed} would replay; the rest need {total}"));
    let source = match estimate {
        CostRange { low, high } if low != high => "a guess from the model's price",
        CostRange { high, .. } if high.unpriced > 0 => "since `prices` lacks the model",
        _ => "from earlier recordings",
    };
    terminal::line(format!("estimate: {estimate}, {source}; the budget is {budget}"));
    if total.may_confirm {
        terminal::line(
            "a test that newly fails takes further attempts, to tell a regression from luck",
        );
    }
    if untestable > 0 { Exit::Untested } else { Exit::Passed }
}
