//! `skilltest draft`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::engine::{CostRange, Engine};
use crate::experiment::{Drafting, starter_suite};
use crate::files::disk;
use crate::model::Cost;
use crate::problem::{OrProblem, Problem, Result, count, defused};
use crate::settings::Sources;
use crate::suite::{Kind, Skill, slug};

#[derive(Args)]
pub(super) struct DraftCommand {
    /// A skill, or a tree of skills, in which those with no evals get a suite [default: the project root]
    path: Option<PathBuf>,
    /// Turn the scenarios that this file describes in prose into cases
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Show what it would cost, and stop
    #[arg(long)]
    dry_run: bool,
}

impl DraftCommand {
    pub fn execute(&self, mut sources: Sources) -> Result<Exit> {
        sources.flags.extend([("baseline", "none".to_owned()), ("snapshots", "false".to_owned())]);
        let engine = Engine::new(sources.within(self.path.as_deref()).load()?)?;
        let (project, targets) = (engine.project(), self.targets(&engine)?);
        if let Err(no_model) = engine.context.judge(None) {
            return if self.from.is_some() {
                Err(no_model.note("it takes a model to read prose"))
            } else {
                self.write_starters(&targets, &no_model, &engine)
            };
        }
        let read = |file: &Path| -> Result<_> {
            Ok((
                project.show(&dunce::canonicalize(file).or_cannot("find", file)?),
                project.read_text(file)?,
            ))
        };
        let scenarios = self.from.as_deref().map(read).transpose()?;
        let drafts =
            Vec::from_iter(targets.iter().map(|(skill, file)| {
                Drafting::new(&engine, skill, file.clone(), scenarios.clone())
            }));
        show_cost(&drafts, &engine)?;
        if self.dry_run {
            return Ok(Exit::Passed);
        }
        let mut exit = Exit::Passed;
        for (mut draft, (skill, file)) in drafts.into_iter().zip(&targets) {
            terminal::heading(defused(&skill.name));
            let outcome = self.carry_out(&mut draft, &project.show_from_here(file));
            draft.troubles.iter().for_each(terminal::warning);
            if outcome.inspect_err(terminal::error).is_err() || !draft.troubles.is_empty() {
                exit = Exit::Untested;
            }
        }
        terminal::line(format_args!("\nspent {}", engine.totals().spent));
        if targets.iter().any(|(_, file)| file.exists()) {
            terminal::line(
                "Next: read the suite, mend the checks that are marked, and `skilltest run`.",
            );
        }
        Ok(exit)
    }

    fn carry_out(&self, draft: &mut Drafting<'_>, file: &str) -> Result<()> {
        let say = |line: String| terminal::line(format_args!("  {}", defused(&line)));
        let [cases, queries] = draft.propose()?;
        say(format!("wrote {file}, with {} and {}", count(cases, "case"), count(queries, "query")));
        if !draft.can_prove() {
            return Err(Problem::new("there is no agent, so the draft has not been tried")
                .note("`skilltest doctor` says what is missing"));
        }
        say(draft.prove()?);
        if self.from.is_none() {
            draft.cover()?.into_iter().for_each(say);
        }
        Ok(())
    }

    /// Each skill that is to get a suite, with a file that does not exist yet.
    fn targets<'a>(&self, engine: &'a Engine) -> Result<Vec<(&'a Arc<Skill>, PathBuf)>> {
        let (tests, mut skills) = (engine.read()?.tests, Vec::from_iter(engine.catalogue.chosen()));
        let has_evals = |skill: &Skill| {
            tests.iter().any(|test| test.name.kind != Kind::Lint && test.skill.name == skill.name)
        };
        match (skills.len(), &self.from) {
            (0, _) => return Err(engine.catalogue.nothing_found()),
            (1, _) if self.path.is_some() || self.from.is_some() => {}
            (_, Some(_)) => {
                return Err(Problem::new("scenarios are for one skill, and there are several")
                    .note("give the path of that skill"));
            }
            _ => skills.retain(|skill| !has_evals(skill) && !skill.is_copy()),
        }
        if skills.is_empty() {
            return Err(Problem::new("every skill has evals already")
                .note("give the path of one, to draft more for it"));
        }
        let target = |skill: &'a Arc<Skill>| {
            skill.frontmatter.clone()?;
            let of_scenarios = self
                .from
                .as_ref()
                .and_then(|file| file.file_stem())
                .map(|stem| slug(&stem.to_string_lossy()));
            let stem = of_scenarios
                .unwrap_or_else(|| if has_evals(skill) { "draft" } else { "evals" }.to_owned());
            let file = skill.folder.join("evals").join(stem + ".yaml");
            let taken = || {
                Problem::new(format!("`{}` exists already", engine.project().show(&file)))
                    .note("a draft overwrites nothing; rename that file or remove it")
            };
            if file.symlink_metadata().is_ok() { Err(taken()) } else { Ok((skill, file)) }
        };
        skills.into_iter().map(target).collect()
    }

    fn write_starters(
        &self,
        targets: &[(&Arc<Skill>, PathBuf)],
        no_model: &Problem,
        engine: &Engine,
    ) -> Result<Exit> {
        terminal::warning(
            &Problem::new("there is no model to draft with, so you get a starter suite to fill in")
                .notes(no_model.notes.clone()),
        );
        for (skill, file) in targets {
            let verb = if self.dry_run {
                "would write"
            } else {
                disk::write(file, starter_suite(skill)).map(|()| "wrote")?
            };
            terminal::line(format_args!("{verb} {}", engine.project().show_from_here(file)));
        }
        Ok(Exit::Passed)
    }
}

fn show_cost(drafts: &[Drafting<'_>], engine: &Engine) -> Result<()> {
    let (mut attempts, mut calls, mut cost) = (0, 0, CostRange::default());
    for draft in drafts {
        let (more_attempts, more_calls, more_cost) = draft.bound()?;
        (attempts, calls) = (attempts + more_attempts, calls + more_calls);
        cost += more_cost;
    }
    let (budget, skills) =
        (Cost::from(Some(engine.settings.budget.budget_usd.0)), count(drafts.len(), "skill"));
    terminal::line(format_args!(
        "drafting for {skills} takes up to about {} and {}",
        count(attempts, "attempt"),
        count(calls, "judge call")
    ));
    terminal::line(format_args!("estimate: {cost}, a guess; it stops at the budget, {budget}"));
    Ok(())
}
