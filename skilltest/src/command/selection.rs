//! Which tests a command is about.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::terminal;
use crate::engine::Engine;
use crate::problem::{OrProblem, Problem, Result, count, nearest, short_list};
use crate::settings::{CargoWorkspace, Shard, Sources};
use crate::suite::{Catalogue, Found, Kind, Skill, Task, Test};

#[derive(Args)]
pub(super) struct Selection {
    /// A skill by its name or folder, a tree of skills, or the name of a test [default: the project root]
    path: Option<PathBuf>,
    #[command(flatten)]
    pub filter: Filter,
    /// Which tests to run
    #[arg(long, value_enum, default_value_t = Mode::Both)]
    mode: Mode,
    /// Only the eval cases with these ids
    #[arg(long, value_name = "IDS", value_delimiter = ',', alias = "case-ids")]
    eval_ids: Vec<String>,
    /// The other version of the skill, for `--mode variant`
    #[arg(long, value_name = "FOLDER", required_if_eq("mode", "variant"))]
    variant_path: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Filter {
    /// Only tests whose name contains this text, or any of several
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Take the filter as a whole name
    #[arg(long, requires = "filter")]
    exact: bool,
}

impl Filter {
    pub fn allows(&self, name: &str) -> bool {
        let matches = |text: &String| if self.exact { name == text } else { name.contains(text) };
        self.filter.is_empty() || self.filter.iter().any(matches)
    }

    /// Whether a name passes the filter and `tags`, for a command that works from recordings. Tags are
    /// known only for `tests`, so they never exclude another name, such as that of a case in Rust.
    pub fn with_tags(&self, tests: &[Test], tags: &[String]) -> impl Fn(&str) -> bool + use<'_> {
        let untagged = tests.iter().filter(|test| !test.has_any_tag(tags));
        let untagged = HashSet::<String>::from_iter(untagged.map(|test| test.name.to_string()));
        move |name| self.allows(name) && !untagged.contains(name)
    }

    /// The tests for an experiment, without those that are marked `skip`. It fails if the filter
    /// takes in a suite that cannot be read, since the experiment would give a wrong answer.
    pub fn readable(&self, engine: &Engine, wanted: impl Fn(&Test) -> bool) -> Result<Vec<Test>> {
        let found = engine.read()?;
        if !found.has_evals(&[]) {
            return Err(engine.catalogue.nothing_found());
        }
        let is_run = |test: &Test| test.marks().is_none_or(|marks| marks.skip.is_none());
        let tests = self.apply(found.tests, |test| {
            test.name.kind == Kind::Load || (wanted(test) && is_run(test))
        })?;
        let mut unreadable = tests.iter().filter(|test| test.name.kind == Kind::Load);
        unreadable.find_map(Test::blocker).map_or(Ok(tests), Err)
    }

    /// Keeps the tests that match the filter and are `wanted`. It is an error if none is left.
    pub fn apply(&self, tests: Vec<Test>, wanted: impl Fn(&Test) -> bool) -> Result<Vec<Test>> {
        keep(tests, |test| self.allows(&test.name.to_string()) && wanted(test))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// Eval cases
    #[value(aliases = ["artifact", "quality"])]
    Eval,
    /// Trigger queries
    Trigger,
    /// All tests
    Both,
    /// Eval cases, also without the skill
    Baseline,
    /// Eval cases, also on `--variant-path`
    Variant,
}

impl Selection {
    /// The tests, of which there is at least one, and the engine that runs them.
    pub fn open(&self, mut sources: Sources) -> Result<(Engine, Vec<Test>)> {
        if let Some(folder) = &self.variant_path {
            let folder = dunce::canonicalize(folder).or_cannot("find", folder)?;
            sources.flags.push(("baseline", folder.display().to_string()));
        } else if self.mode == Mode::Baseline {
            sources.flags.push(("baseline", "without".to_owned()));
        }
        if self.mode == Mode::Trigger && !self.eval_ids.is_empty() {
            terminal::warning(
                &Problem::new(
                    "`--eval-ids` names eval cases, so it does nothing with `--mode trigger`",
                )
                .note("choose queries with `--filter`"),
            );
        }
        let name = self.path.as_deref().and_then(test_name_in);
        let engine = engine_for(self.path.as_deref().filter(|_| name.is_none()), sources)?;
        let mut found = engine.read()?;
        if let Some(name) = name {
            keep_named(name, &mut found, &engine)?;
        }
        let is_chosen = |test: &Test| names_of(test, &engine).any(|name| self.filter.allows(&name));
        // If the filter finds nothing, a warning may say why.
        let is_narrowed = !self.filter.filter.is_empty() && found.tests.iter().any(is_chosen);
        if is_narrowed {
            found.narrow_warnings(is_chosen);
        }
        found.warnings.iter().for_each(terminal::warning);
        if name.is_none() && !found.has_evals(&self.filter.filter) {
            return Err(engine.catalogue.nothing_found());
        }

        if !is_narrowed && name.is_none() {
            warn_of_untested_skills(&engine, &found.tests);
        }

        self.check_ids(&found.tests)?;
        if self.path.is_none() {
            engine.check_tags(&found.tests)?;
        }
        if !is_narrowed && name.is_none() {
            cases_in_rust(&engine).into_iter().for_each(|note| engine.leave_out(note));
        }
        let tests = keep(found.tests, |test| {
            is_chosen(test)
                && self.includes(test)
                && test.has_any_tag(&engine.settings.discovery.tag)
        })?;
        // A gate needs all of its cases, so the report that merges the shards applies it instead.
        let gates =
            if engine.settings.run.shard.is_none() { engine.gates_of(&tests) } else { Vec::new() };
        let tests = [of_shard(tests, &engine)?, gates].concat();
        Ok((engine, tests))
    }

    fn includes(&self, test: &Test) -> bool {
        // A file that could not be read might hold the very tests that were asked for.
        match (test.name.kind, self.mode) {
            (Kind::Load, _) => true,
            (Kind::Trigger, Mode::Trigger) => true,
            (Kind::Trigger | Kind::Retrieval | Kind::Script | Kind::Lint | Kind::Gate, mode) => {
                mode == Mode::Both && self.eval_ids.is_empty()
            }
            (Kind::Eval, mode) => {
                mode != Mode::Trigger
                    && (self.eval_ids.is_empty() || self.eval_ids.iter().any(|id| has_id(test, id)))
            }
        }
    }

    fn check_ids(&self, tests: &[Test]) -> Result<()> {
        let all_were_read = tests.iter().all(|test| test.name.kind != Kind::Load);
        match self.eval_ids.iter().find(|id| !tests.iter().any(|test| has_id(test, id))) {
            Some(id) if all_were_read => {
                let cases = tests.iter().filter(|test| test.name.kind == Kind::Eval);
                let known = cases.map(|test| &*test.name.id);
                Err(Problem::new(format!("no eval case has the id `{id}`")).suggest(id, known))
            }
            _ => Ok(()),
        }
    }
}

/// The engine for the skills at `path`. If there is no such path, it may be the name of a skill.
pub(super) fn engine_for(path: Option<&Path>, sources: Sources) -> Result<Engine> {
    let name = path.filter(|path| !path.exists()).and_then(Path::to_str);
    let Some(name) = name.filter(|name| !name.contains(std::path::is_separator)) else {
        return Engine::new(&sources.within(path));
    };
    let whole = Catalogue::discover(sources.load()?.into())?;
    let skill = whole.find(name).map_err(|problem| problem.note("nor is there such a folder"))?;
    Engine::new(&sources.within(Some(&skill.folder)))
}

fn keep(mut tests: Vec<Test>, is_wanted: impl Fn(&Test) -> bool) -> Result<Vec<Test>> {
    let message = format!("the selection leaves none of the {}", count(tests.len(), "test"));
    tests.retain(is_wanted);
    if tests.is_empty() {
        Err(Problem::new(message).note("see them with `skilltest list`"))
    } else {
        Ok(tests)
    }
}

/// The names that choose `test`: its own, and that of the gate which needs it.
fn names_of(test: &Test, engine: &Engine) -> impl Iterator<Item = String> + use<> {
    let gate = engine.is_gated(test).then(|| test.gate().name.to_string());
    [test.name.to_string()].into_iter().chain(gate)
}

/// The note that the chosen skills have cases in Rust, if they have.
fn cases_in_rust(engine: &Engine) -> Option<Problem> {
    let project = engine.project();
    let has_recorded = |skill: &Arc<Skill>| engine.context().store.has_cases_in_rust(&skill.id);
    let is_recorded = engine.catalogue.chosen().any(has_recorded);
    let sources = project
        .cargo
        .iter()
        .filter(|_| is_recorded || project.tree.is_none())
        .flat_map(CargoWorkspace::files_with_cases);
    let files = short_list(sources.map(|file| project.show(&file)));
    let place = if files.is_empty() { String::new() } else { format!(", in {files}") };
    (is_recorded || !files.is_empty()).then(|| {
        Problem::new(format!("this command cannot run the cases that are written in Rust{place}"))
            .note("`cargo test` runs them, and all the others too")
    })
}

fn test_name_in(path: &Path) -> Option<&str> {
    path.to_str().filter(|name| name.contains("::") && !path.exists())
}

/// Keeps the test `name`, or all below it, as for `xlsx::eval`.
fn keep_named(name: &str, found: &mut Found, engine: &Engine) -> Result<()> {
    let start = format!("{}::", name.trim_end_matches(':'));
    let is_named =
        |test: &Test| names_of(test, engine).any(|own| format!("{own}::").starts_with(&start));
    if !found.tests.iter().any(is_named) {
        let names = Vec::from_iter(found.tests.iter().map(|test| test.name.to_string()));
        let unread = found
            .tests
            .iter()
            .filter_map(Test::hidden_load_error)
            .map(|problem| problem.to_string());
        let meant = nearest(name, names.iter().map(String::as_str))
            .map(|name| format!("did you mean `{name}`?"));
        return Err(Problem::new(format!("there is no test named `{name}`"))
            .notes(meant)
            .notes(unread)
            .note("see them with `skilltest list`"));
    }
    found.narrow_warnings(is_named);
    found.tests.retain(is_named);
    Ok(())
}

/// This machine's share of `tests`.
pub(super) fn of_shard(tests: Vec<Test>, engine: &Engine) -> Result<Vec<Test>> {
    let Some(Shard { number, of }) = engine.settings.run.shard else { return Ok(tests) };
    let share = Vec::from_iter(tests.into_iter().skip(usize::from(number) - 1).step_by(of.into()));
    if share.is_empty() { Err(Problem::new("there are more shards than tests")) } else { Ok(share) }
}

fn has_id(test: &Test, id: &str) -> bool {
    matches!(&test.task, Task::Eval(case) if case.id == id.trim() || test.name.id == id.trim())
}

/// Without this warning, a passing run would seem to cover the skills that have no evals.
fn warn_of_untested_skills(engine: &Engine, tests: &[Test]) {
    let evals = tests.iter().filter(|test| test.name.kind != Kind::Lint);
    let tested: HashSet<&str> = evals.map(|test| &*test.skill.name).collect();
    let chosen = engine.catalogue.chosen().map(|skill| &*skill.name);
    let untested: Vec<&str> = chosen.filter(|name| !tested.contains(name)).collect();
    if !untested.is_empty() {
        let (skills, names) = (count(untested.len(), "skill"), short_list(&untested));
        terminal::warning(
            &Problem::new(format!("no evals found for {skills}: {names}"))
                .note("`skilltest draft` writes a first suite for each"),
        );
    }
}
