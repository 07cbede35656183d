//! `skilltest mutate`

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use json::json;

use super::exit::Exit;
use super::selection::{Filter, engine_for};
use super::{draft, terminal};
use crate::engine::{Engine, in_parallel};
use crate::experiment::{Bound, DraftSource, Drafting, Mutant, MutantOutcome, Mutation};
use crate::files::disk;
use crate::model::Cost;
use crate::problem::{Problem, Result, count};
use crate::run::Status;
use crate::settings::{BudgetSettings, Sources};

#[derive(Args)]
pub(super) struct Mutate {
    /// A skill by its name or folder, or a tree of skills [default: the project root]
    path: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Have a model write a case for each part whose loss nothing noticed
    #[arg(long)]
    draft: bool,
    /// Show the plan and its cost, and stop
    #[arg(long)]
    dry_run: bool,
}

impl Mutate {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let engine = engine_for(self.path.as_deref(), sources)?;
        let cases = self.filter.readable(&engine, |test| {
            test.case().is_some_and(|case| case.grading.has_checks() && case.prompt().is_some())
        })?;
        if self.draft {
            engine.context().judge(None)?;
            draft::check_recordings(&engine)?;
        }
        let mut mutation = Mutation::plan(&engine, &cases)?;
        if mutation.mutants.is_empty() {
            let message = "there is nothing to take away: no section and no bundled file";
            return Err(Problem::new(message));
        }
        show_plan(&mutation, &engine.settings.budget);
        if self.dry_run {
            return Ok(Exit::Passed);
        }
        for record in mutation.prepare()? {
            let name = &record.name;
            let message =
                format!("`{name}` does not pass on the skill as it is, so it is left out");
            let causes = record.errors().into_iter().map(|error| error.problem.message.clone());
            terminal::warning(&Problem::new(message).notes(causes));
        }

        terminal::line("");
        let (mut rows, mut findings, mut untested) =
            (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let test = |mutant: &Mutant| mutation.test(mutant);
        in_parallel(engine.settings.run.workers, &mutation.mutants, test, |mutant, notice| {
            let Mutant { part, location, .. } = mutant;
            let (status, word, why) = describe(notice);
            terminal::outcome(status, word, &format!("{part}: {why}"));
            rows.push(json!({"part": part, "location": location, "outcome": word, "why": why}));
            findings.push((status, location.clone(), part.clone()));
            if status == Status::Failed {
                untested.entry(mutant.skill.clone()).or_default().push(part.clone());
            }
            Ok(())
        })?;
        let folder = &engine.folder()?.path;
        disk::write_json(&folder.join("mutants.json"), &json!({"version": 1, "mutants": rows}))?;

        findings.sort_by(|a, b| (&a.1.file, a.1.line).cmp(&(&b.1.file, b.1.line)));
        let with = |status| findings.iter().filter(move |finding| finding.0 == status);
        let [noticed, missed, errors] =
            [Status::Passed, Status::Failed, Status::Error].map(|status| with(status).count());
        if missed > 0 {
            let parts = with(Status::Failed).map(|(_, at, part)| format!("{part}, at {at}"));
            terminal::section("nothing noticed the loss of", parts);
        }
        let errors = count(errors, "error");
        terminal::heading(format_args!("{noticed} noticed, {missed} missed, {errors}"));
        terminal::closing_lines(&engine);
        match (untested.is_empty(), self.draft) {
            (true, _) => {}
            (false, true) => draft_cases(untested, &engine)?,
            (false, false) => {
                terminal::line("With `--draft`, a model writes a case for each of those parts.")
            }
        }
        Ok(Exit::of(findings.iter().map(|finding| finding.0)))
    }
}

/// Drafts cases for `untested`: by skill id, the parts whose loss no case noticed.
fn draft_cases(untested: BTreeMap<String, Vec<String>>, engine: &Engine) -> Result<()> {
    let mut drafts = Vec::new();
    for (skill, mut parts) in untested {
        parts.sort();
        let skill = engine.catalogue.find(&skill)?;
        let mut names = ["untested".to_owned()]
            .into_iter()
            .chain((2..).map(|number| format!("untested-{number}")));
        let file = names
            .find_map(|name| draft::free_file(skill, &name, engine.project()).ok())
            .expect("one is free");
        drafts.push(Drafting::new(engine, skill, file, DraftSource::Untested(parts)));
    }
    terminal::line("");
    draft::show_cost(&drafts, engine);
    draft::carry_out_all(
        drafts,
        "read the new cases, and `skilltest mutate` shows whether they notice the loss",
        engine,
    );
    Ok(())
}

/// A mutant's status, the word that is printed for it, and the reason.
fn describe(notice: MutantOutcome) -> (Status, &'static str, String) {
    match notice {
        MutantOutcome::Noticed { test, counts } => {
            let counts = counts.map_or(String::new(), |counts| format!(" (its check {counts})"));
            (Status::Passed, "noticed", format!("{test} fails without it{counts}"))
        }
        MutantOutcome::Unnoticed(0) => {
            (Status::Failed, "missed", "no passing case used it".to_owned())
        }
        MutantOutcome::Unnoticed(cases) => {
            let why = format!("the {} that used it did as well without it", count(cases, "case"));
            (Status::Failed, "missed", why)
        }
        MutantOutcome::Unknown(problem) => (Status::Error, "error", problem.message),
    }
}

fn show_plan(mutation: &Mutation<'_>, budget: &BudgetSettings) {
    let (Bound { cases, mut need, mut cost }, bounds) = mutation.bounds();
    let mut lines = Vec::new();
    if cases > 0 {
        lines.push(format!("first, the skill as it is: {}", count(cases, "case")));
    }
    for (mutant, bound) in mutation.mutants.iter().zip(&bounds) {
        lines.push(format!("without {}: {}", mutant.part, count(bound.cases, "case")));
        need += &bound.need;
        cost += bound.cost;
    }
    terminal::section("plan", lines);
    let budget = Cost::from(Some(budget.budget_usd.0));
    terminal::line(format_args!("at most {need}, estimated at {cost}; the budget is {budget}"));
    terminal::line(
        "each case that fails on a mutant takes further attempts, to tell a loss from luck",
    );
}
