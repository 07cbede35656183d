//! `skilltest draft`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::exit::Exit;
use super::selection::engine_for;
use super::terminal;
use crate::engine::Engine;
use crate::experiment::{DraftBound, DraftFile, Drafting, starter_suite};
use crate::model::Cost;
use crate::problem::{OrProblem, Problem, Result, count, escape_for_terminal};
use crate::settings::{Project, RecordingMode, Sources};
use crate::suite::{Kind, Skill, slug};

#[derive(Args)]
pub(super) struct DraftCommand {
    /// A skill by its name or folder, or a tree of skills, in which those with no evals get a suite [default: the project root]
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
        let engine = engine_for(self.path.as_deref(), sources)?;
        let (project, targets) = (engine.project(), self.targets(&engine)?);
        if let Err(no_model) = engine.context().judge(None) {
            return if self.from.is_some() {
                Err(no_model.note("it takes a model to read prose"))
            } else {
                self.write_starters(&targets, &no_model, &engine)
            };
        }
        if engine.settings.run.recordings != RecordingMode::Auto {
            return Err(Problem::new(
                "`draft` uses each attempt several times, so it needs `recordings` to be `auto`",
            )
            .note("pass `--recordings auto`, which is not the default where `CI` is set"));
        }
        let scenarios = self.from.as_deref().map(|file| scenarios(file, project)).transpose()?;
        let drafts = Vec::from_iter(
            targets
                .into_iter()
                .map(|(skill, file)| Drafting::new(&engine, skill, file, scenarios.clone())),
        );
        show_cost(&drafts, &engine)?;
        if self.dry_run {
            return Ok(Exit::Passed);
        }
        let finished = Vec::from_iter(drafts.into_iter().map(|draft| carry_out(draft, project)));
        terminal::line(format_args!("\nspent {}", engine.totals().spent));
        if finished.contains(&false) {
            terminal::line(
                "Next: fix the cause, and run the same command again. It goes on, and pays for nothing twice.",
            );
            return Ok(Exit::Untested);
        }
        terminal::line(
            "Next: read the suite, mend the checks that are marked, and `skilltest run`.",
        );
        Ok(Exit::Passed)
    }

    /// Each skill that is to get a suite, with a file that is free for it.
    fn targets<'a>(&self, engine: &'a Engine) -> Result<Vec<(&'a Arc<Skill>, DraftFile)>> {
        let (tests, mut skills) = (engine.read()?.tests, Vec::from_iter(engine.catalogue.chosen()));
        let has_evals = |skill: &Skill| {
            let own = tests
                .iter()
                .filter(|test| test.name.kind != Kind::Lint && test.skill.name == skill.name);
            BTreeSet::from_iter(own.map(|test| test.suite.clone()))
                .into_iter()
                .any(|suite| suite.is_none_or(|path| !DraftFile { path }.is_unfinished()))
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
            let file = DraftFile { path: skill.folder.join("evals").join(stem + ".yaml") };
            let taken = || {
                Problem::new(format!("`{}` exists already", engine.project().show(&file.path)))
                    .note("a draft overwrites nothing; rename that file or remove it")
            };
            if file.is_free() { Ok((skill, file)) } else { Err(taken()) }
        };
        skills.into_iter().map(target).collect()
    }

    fn write_starters(
        &self,
        targets: &[(&Arc<Skill>, DraftFile)],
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
                file.write(&starter_suite(skill), false, engine.project()).map(|()| "wrote")?
            };
            terminal::line(format_args!("{verb} {}", engine.project().show_from_here(&file.path)));
        }
        Ok(Exit::Passed)
    }
}

/// The file's name and its text.
fn scenarios(file: &Path, project: &Project) -> Result<(String, String)> {
    let (name, text) = (
        project.show(&dunce::canonicalize(file).or_cannot("find", file)?),
        project.read_text(file)?,
    );
    if text.trim().is_empty() {
        Err(Problem::new(format!("`{name}` is empty")))
    } else {
        Ok((name, text))
    }
}

/// Returns whether the draft is finished.
fn carry_out(mut draft: Drafting<'_>, project: &Project) -> bool {
    let say = |line: &String| terminal::line(format_args!("  {}", escape_for_terminal(line)));
    terminal::heading(escape_for_terminal(&draft.skill.name));
    let outcome = draft.propose().and_then(|[cases, queries]| {
        let file = project.show_from_here(&draft.file.path);
        say(&format!(
            "wrote {file}, with {} and {}",
            count(cases, "case"),
            count(queries, "query")
        ));
        draft.prove()
    });
    draft.findings.iter().for_each(say);
    let errors = Vec::from_iter(draft.errors.into_iter().chain(outcome.err()));
    errors.iter().for_each(terminal::error);
    errors.is_empty()
}

fn show_cost(drafts: &[Drafting<'_>], engine: &Engine) -> Result<()> {
    let mut bound = DraftBound::default();
    for draft in drafts {
        bound += draft.bound()?;
    }
    let DraftBound { attempts, judge_calls, cost } = bound;
    let (budget, skills) =
        (Cost::from(Some(engine.settings.budget.budget_usd.0)), count(drafts.len(), "skill"));
    terminal::line(format_args!(
        "drafting for {skills} takes up to about {} and {}",
        count(attempts, "attempt"),
        count(judge_calls, "judge call")
    ));
    let limit = match cost.high.unpriced {
        0 => format!("the budget, {budget}"),
        _ => {
            count(engine.settings.budget.max_unpriced_attempts as usize, "attempt")
                + " that have no price"
        }
    };
    terminal::line(format_args!("estimate: {cost}; it stops at {limit}"));
    Ok(())
}
