//! `run` and `eval` with the flags of `forge test-skill`. There, `--output` is where Forge's files
//! go, and the run folder stays at its default.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::exit::Exit;
use super::selection::{Filter, of_shard};
use super::{batch, dry_run, terminal};
use crate::engine::Engine;
use crate::problem::{OrProblem, Problem, Result};
use crate::report;
use crate::run::{Record, RunFolder};
use crate::settings::{ForgeCommand, Project, Sources};
use crate::suite::{Criteria, Found, Skill, Test, forge};

const HEADING: &str = "Forge";

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct RunFlags {
    /// The skill's name
    #[arg(long, hide_short_help = true, value_name = "NAME", requires = "tickets")]
    skill: Option<String>,
    /// The skill's folder
    #[arg(long, hide_short_help = true, value_name = "FOLDER", requires = "tickets")]
    skill_dir: Option<PathBuf>,
    /// One ticket
    #[arg(
        long,
        hide_short_help = true,
        value_name = "FILE",
        group = "tickets",
        conflicts_with = "path"
    )]
    input: Option<PathBuf>,
    /// A folder of cases, each with an input.yaml
    #[arg(
        long,
        hide_short_help = true,
        value_name = "FOLDER",
        group = "tickets",
        conflicts_with = "path"
    )]
    dataset: Option<PathBuf>,
    /// Also grade each document, against the gold one beside its ticket
    #[arg(long, hide_short_help = true, value_name = "FILE", requires = "tickets")]
    criteria: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct EvalFlags {
    /// The criteria to grade documents by
    #[arg(
        long,
        hide_short_help = true,
        value_name = "FILE",
        requires = "documents",
        conflicts_with = "run"
    )]
    pub criteria: Option<PathBuf>,
    /// The document to grade
    #[arg(long, hide_short_help = true, value_name = "FILE", group = "documents", requires_all = ["gold", "criteria"])]
    generated: Option<PathBuf>,
    /// The document to compare it with
    #[arg(long, hide_short_help = true, value_name = "FILE", requires = "generated")]
    gold: Option<PathBuf>,
    /// A folder of cases, each with its gold document
    #[arg(long, hide_short_help = true, value_name = "FOLDER", group = "documents", requires_all = ["results_dir", "criteria"])]
    dataset: Option<PathBuf>,
    /// The folder that holds each case's output
    #[arg(long, hide_short_help = true, value_name = "FOLDER", requires = "dataset")]
    results_dir: Option<PathBuf>,
}

impl RunFlags {
    pub fn are_used(&self) -> bool {
        self.input.is_some() || self.dataset.is_some()
    }

    pub fn execute(&self, sources: Sources, filter: &Filter, is_dry: bool) -> Result<Exit> {
        let sources = Sources { forge: Some(ForgeCommand::Run), ..sources };
        let engine = Engine::new(&sources.within(self.skill_dir.as_deref()))?;
        let project = engine.project();
        let skill = self.skill(&engine)?;
        let criteria =
            self.criteria.as_deref().map(|file| criteria_in(file, project)).transpose()?;
        let tickets = match (&self.dataset, &self.input) {
            (Some(dataset), _) => forge::tickets(&existing(dataset)?, project)?,
            (None, Some(input)) => vec![existing(input)?],
            (None, None) => Vec::new(),
        };
        let tests = tickets.iter().map(|ticket| {
            forge::ticket_test(ticket, &skill, criteria.as_ref(), &engine.settings.forge, project)
        });
        let tests = select(tests.collect(), filter, &engine)?;

        if is_dry {
            return Ok(dry_run::show(&engine, &tests));
        }
        Ok(batch::run_all(&engine, &tests, |record, run| {
            let folder = case_folder(self.dataset.is_some(), record, project);
            if let Some(folder) = &folder {
                report::forge::remove_outputs(folder)?;
            }
            let attempt = RunFolder::first_attempt(run, record)?;
            if let (Some(folder), Some(attempt)) = (&folder, attempt) {
                report::forge::export_outputs(record, &attempt, folder)?;
                terminal::line(format_args!("        output: {}", project.show_from_here(folder)));
            }
            show_and_export(record, folder.map(|folder| folder.join("eval")), project)
        }))
    }

    /// Forge stages a skill under the name that it is given, whatever its frontmatter says.
    fn skill(&self, engine: &Engine) -> Result<Arc<Skill>> {
        let Some(folder) = &self.skill_dir else {
            let unnamed = Problem::new("which skill is to be run?");
            let name =
                self.skill.as_ref().ok_or(unnamed.note("pass `--skill` or `--skill-dir`"))?;
            return Ok(Arc::new(Skill::clone(engine.catalogue.find(name)?)));
        };
        let missing = || Problem::new(format!("there is no `SKILL.md` in `{}`", folder.display()));
        let skill = Skill::in_folder(&existing(folder)?, engine.project()).ok_or_else(missing)?;
        Ok(Arc::new(if let Some(name) = &self.skill { skill.named(name) } else { skill }))
    }
}

impl EvalFlags {
    pub fn execute(&self, criteria: &Path, sources: Sources, filter: &Filter) -> Result<Exit> {
        let sources = Sources { forge: Some(ForgeCommand::Eval), ..sources };
        let engine = Engine::new(&sources)?;
        let project = engine.project();
        let criteria = criteria_in(criteria, project)?;
        let tests = match (&self.generated, &self.gold, &self.dataset, &self.results_dir) {
            (Some(generated), Some(gold), ..) => {
                let generated = existing(generated)?;
                let folder = generated.parent().and_then(Path::file_name).unwrap_or_default();
                let id = folder.to_string_lossy().into_owned();
                vec![forge::document_test(&id, Ok(generated), existing(gold)?, &criteria)]
            }
            (.., Some(dataset), Some(results)) => {
                forge::batch_tests(&existing(dataset)?, &existing(results)?, &criteria, project)?
            }
            _ => unreachable!("clap requires one of the two pairs"),
        };
        let tests = select(tests, filter, &engine)?;

        Ok(batch::run_all(&engine, &tests, |record, _| {
            show_and_export(record, case_folder(self.dataset.is_some(), record, project), project)
        }))
    }
}

fn existing(path: &Path) -> Result<PathBuf> {
    dunce::canonicalize(path).or_cannot("find", path)
}

fn criteria_in(file: &Path, project: &Project) -> Result<Arc<Criteria>> {
    let criteria = forge::read_criteria(&existing(file)?, project)?;
    if let Some(problem) = criteria.unreachable() {
        terminal::warning(&problem);
    }
    Ok(Arc::new(criteria))
}

fn select(tests: Vec<Test>, filter: &Filter, engine: &Engine) -> Result<Vec<Test>> {
    let mut found = Found::default();
    found.tests = tests;
    found.reject_duplicates();
    let tests = found.tests.into_iter().flat_map(|test| engine.spread(test)).collect();
    of_shard(filter.apply(tests, |_| true)?, engine)
}

/// Where a case's files are exported. In a batch, the folder is named after the case's folder in
/// the dataset, since the test's name may spell that differently.
fn case_folder(is_batch: bool, record: &Record, project: &Project) -> Option<PathBuf> {
    let id = is_batch.then(|| record.case_id.as_ref().unwrap_or(&record.id));
    let names = [id, record.entry.as_ref()].into_iter().flatten();
    Some(names.fold(project.export_dir.clone()?, |folder, name| folder.join(name)))
}

fn show_and_export(record: &Record, folder: Option<PathBuf>, project: &Project) -> Result<()> {
    if let Some(folder) = &folder {
        report::forge::remove_scorecard(folder)?;
    }
    let Some(scorecard) = record.scorecard() else { return Ok(()) };
    terminal::scorecard(scorecard);
    if let Some(folder) = folder {
        report::forge::export_scorecard(scorecard, &folder)?;
        terminal::line(format_args!("        results: {}", project.show_from_here(&folder)));
    }
    Ok(())
}
