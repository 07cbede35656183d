//! `skilltest mutate`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::exit::Exit;
use super::selection::Filter;
use super::terminal;
use crate::engine::{Engine, in_parallel};
use crate::experiment::{Mutation, Notice};
use crate::files::disk;
use crate::model::Cost;
use crate::problem::{Problem, Result, count};
use crate::run::Status;
use crate::settings::{BudgetSettings, Sources};

#[derive(Args)]
pub(super) struct Mutate {
    /// A skill, or a tree of skills [default: the project root]
    path: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Show the plan and its cost, and stop
    #[arg(long)]
    dry_run: bool,
}

impl Mutate {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let engine = Engine::new(sources.within(self.path.as_deref()).load()?)?;
        let cases = self.filter.readable(&engine, |test| {
            test.case().is_some_and(|case| case.grading.has_checks() && case.prompt().is_some())
        })?;
        let mut mutation = Mutation::plan(&engine, &cases)?;
        if mutation.mutants.is_empty() {
            return Err(Problem::new(
                "there is nothing to take away: no section and no bundled file",
            ));
        }
        show_plan(&mutation, &engine.settings.budget);
        if self.dry_run {
            return Ok(Exit::Passed);
        }
        for record in mutation.prepare()? {
            let problem = Problem::new(format!(
                "`{}` does not pass on the skill as it is, so it is left out",
                record.name
            ));
            terminal::warning(
                &problem.notes(record.errors().iter().map(|error| error.problem.message.clone())),
            );
        }

        terminal::line("");
        let (mut rows, mut findings) = (Vec::new(), Vec::new());
        in_parallel(
            engine.settings.run.workers,
            &mutation.mutants,
            |mutant| mutation.test(mutant),
            |mutant, notice| {
                let (status, word, why) = match notice {
                    Notice::Noticed(test) => {
                        (Status::Passed, "noticed", format!("{test} fails without it"))
                    }
                    Notice::Unnoticed(0) => {
                        (Status::Failed, "missed", "no passing case used it".to_owned())
                    }
                    Notice::Unnoticed(cases) => (
                        Status::Failed,
                        "missed",
                        format!("the {} that used it passed without it", count(cases, "case")),
                    ),
                    Notice::Unknown(problem) => (Status::Error, "error", problem.message),
                };
                terminal::outcome(status, word, &format!("{}: {why}", mutant.part));
                rows.push(json!({"part": mutant.part, "location": mutant.location, "outcome": word, "why": why}));
                findings.push((status, mutant.location.clone(), mutant.part.clone()));
                Ok(())
            },
        )?;
        let folder = &engine.folder()?.path;
        disk::write_json(&folder.join("mutants.json"), &json!({"version": 1, "mutants": rows}))?;

        findings.sort_by(|a, b| (&a.1.file, a.1.line).cmp(&(&b.1.file, b.1.line)));
        let with = |status| findings.iter().filter(move |finding| finding.0 == status);
        let [noticed, missed, errors] =
            [Status::Passed, Status::Failed, Status::Error].map(|status| with(status).count());
        if missed > 0 {
            terminal::section(
                "nothing noticed the loss of",
                with(Status::Failed).map(|(_, location, part)| format!("{part}, at {location}")),
            );
        }
        terminal::heading(format_args!(
            "{noticed} noticed, {missed} missed, {}",
            count(errors, "error")
        ));
        if let Some(epilogue) = engine.epilogue() {
            terminal::line(epilogue);
        }
        Ok(Exit::of(findings.iter().map(|finding| finding.0)))
    }
}

fn show_plan(mutation: &Mutation<'_>, budget: &BudgetSettings) {
    let (mut total, bounds) = mutation.bounds();
    let mut lines = Vec::from_iter(
        (total.cases > 0)
            .then(|| format!("first, the skill as it is: {}", count(total.cases, "case"))),
    );
    for (mutant, bound) in mutation.mutants.iter().zip(&bounds) {
        lines.push(format!("without {}: {}", mutant.part, count(bound.cases, "case")));
        total.need += &bound.need;
        total.cost += bound.cost;
    }
    terminal::section("plan", lines);
    let budget = Cost::from(Some(budget.budget_usd.0));
    terminal::line(format_args!(
        "at most {}, estimated at {}; the budget is {budget}",
        total.need, total.cost
    ));
}
