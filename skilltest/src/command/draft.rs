//! `skilltest draft`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use clap::{Args, ValueEnum};

use super::exit::Exit;
use super::selection::engine_for;
use super::terminal;
use crate::engine::{Engine, in_parallel};
use crate::experiment::{
    DraftBound, DraftFile, DraftSource, Drafting, read_conversation, starter_suite,
};
use crate::files::digest;
use crate::model::Cost;
use crate::problem::{OrProblem, Problem, Result, count, escape_for_terminal};
use crate::settings::{Project, RecordingMode, Sources};
use crate::suite::{Kind, Skill, slug};

#[derive(Args)]
pub(super) struct DraftCommand {
    /// A skill by its name or folder, or a tree of skills, in which those with no evals get a suite [default: the project root]
    path: Option<PathBuf>,
    /// Make cases of this file: a conversation that Claude Code or Codex has saved, or scenarios in prose
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// What to draft
    #[arg(long, value_enum, default_value_t = DraftMode::Both, conflicts_with = "from")]
    mode: DraftMode,
    /// Show what it would cost, and stop
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DraftMode {
    /// Eval cases
    Eval,
    /// Trigger queries, which takes one call to a model for each skill
    Trigger,
    /// Both
    Both,
}

impl DraftCommand {
    pub fn execute(&self, mut sources: Sources) -> Result<Exit> {
        sources.flags.extend([("baseline", "none".to_owned()), ("snapshots", "false".to_owned())]);
        let engine = engine_for(self.path.as_deref(), sources)?;
        let source = self.source(engine.project())?;
        let targets = self.targets(&source, &engine)?;
        match (engine.context().judge(None), &source) {
            (Ok(_), _) => check_recordings(&engine)?,
            (Err(_), DraftSource::Conversation(_)) => {}
            (Err(no_model), DraftSource::Skill { has_cases: true, .. }) => {
                return self.write_starters(&targets, &no_model, &engine);
            }
            (Err(no_model), DraftSource::Skill { .. }) => {
                return Err(no_model.note("it takes a model to write queries"));
            }
            (Err(no_model), _) => return Err(no_model.note("it takes a model to read prose")),
        }
        let drafts = Vec::from_iter(
            targets
                .into_iter()
                .map(|(skill, file)| Drafting::new(&engine, skill, file, source.clone())),
        );
        if self.dry_run || engine.context().judge(None).is_ok() {
            show_cost(&drafts, &engine);
        }
        if self.dry_run {
            return Ok(Exit::Passed);
        }
        let next = match source {
            DraftSource::Skill { has_cases: false, .. } => {
                "read the queries, and `skilltest run --mode trigger --competitors all`"
            }
            DraftSource::Conversation(_) => "read the case, and `skilltest run`",
            _ => "read the suite, mend the checks that are marked, and `skilltest run`",
        };
        Ok(carry_out_all(drafts, next, &engine))
    }

    fn source(&self, project: &Project) -> Result<DraftSource> {
        let Some(file) = &self.from else {
            return Ok(DraftSource::Skill {
                has_cases: self.mode != DraftMode::Trigger,
                has_queries: self.mode != DraftMode::Eval,
            });
        };
        let name = project.show(&dunce::canonicalize(file).or_cannot("find", file)?);
        if let Some(conversation) = read_conversation(file, &name)? {
            return Ok(DraftSource::Conversation(conversation.into()));
        }
        let text = project.read_text(file)?;
        if text.trim().is_empty() {
            Err(Problem::new(format!("`{name}` is empty")))
        } else {
            Ok(DraftSource::Scenarios(name, text))
        }
    }

    /// Each skill that is to get a suite, with a file that is free for it.
    fn targets<'a>(
        &self,
        source: &DraftSource,
        engine: &'a Engine,
    ) -> Result<Vec<(&'a Arc<Skill>, DraftFile)>> {
        let (tests, mut skills) = (engine.read()?.tests, Vec::from_iter(engine.catalogue.chosen()));
        let has_tests = |skill: &Skill, mode: DraftMode| {
            let is_wanted = |kind: Kind| match mode {
                DraftMode::Eval => matches!(kind, Kind::Eval | Kind::Load),
                DraftMode::Trigger => kind == Kind::Trigger,
                DraftMode::Both => kind != Kind::Lint,
            };
            let own = tests
                .iter()
                .filter(|test| is_wanted(test.name.kind) && test.skill.name == skill.name);
            BTreeSet::from_iter(own.map(|test| test.suite.clone()))
                .into_iter()
                .any(|suite| suite.is_none_or(|path| !DraftFile { path }.is_unfinished()))
        };
        if let (DraftSource::Conversation(conversation), 2..) = (source, skills.len()) {
            let loaded = conversation
                .skills
                .iter()
                .find_map(|name| skills.iter().copied().find(|skill| skill.is_called(name)));
            skills = loaded.map_or(skills, |skill| vec![skill]);
        }
        match (skills.len(), &self.from) {
            (0, _) => return Err(engine.catalogue.nothing_found()),
            (1, _) if self.path.is_some() || self.from.is_some() => {}
            (_, Some(_)) => {
                return Err(Problem::new("that file is about one skill, and there are several")
                    .note("give the path of that skill"));
            }
            _ => skills.retain(|skill| {
                !has_tests(skill, self.mode)
                    && !skill.is_copy()
                    && (self.mode != DraftMode::Trigger || !skill.is_user_only())
            }),
        }
        if skills.is_empty() {
            let what = if self.mode == DraftMode::Trigger { "queries" } else { "evals" };
            return Err(Problem::new(format!("every skill has {what} already"))
                .note("give the path of one, to draft more for it"));
        }
        // One skill that cannot be read is no reason to leave a whole library without a draft.
        if skills.len() > 1 {
            skills.retain(|skill| {
                skill.frontmatter.as_ref().inspect_err(|problem| terminal::warning(problem)).is_ok()
            });
        }
        let target = |skill: &'a Arc<Skill>| {
            skill.frontmatter.clone()?;
            let of_file = || {
                slug(
                    &self
                        .from
                        .as_ref()
                        .and_then(|file| file.file_stem())
                        .unwrap_or_default()
                        .to_string_lossy(),
                )
            };
            let stem = match source {
                DraftSource::Conversation(_) => format!("conversation-{:.6}", digest(of_file())),
                DraftSource::Scenarios(..) => of_file(),
                _ if self.mode == DraftMode::Trigger && !has_tests(skill, self.mode) => {
                    "triggers".to_owned()
                }
                _ if has_tests(skill, DraftMode::Both) => "draft".to_owned(),
                _ => "evals".to_owned(),
            };
            Ok((skill, free_file(skill, &stem, engine.project())?))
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

pub(super) fn check_recordings(engine: &Engine) -> Result<()> {
    let problem = Problem::new(
        "`draft` uses each attempt several times, so it needs `recordings` to be `auto`",
    );
    let problem =
        problem.note("pass `--recordings auto`, which is not the default where `CI` is set");
    if engine.settings.run.recordings == RecordingMode::Auto { Ok(()) } else { Err(problem) }
}

pub(super) fn free_file(skill: &Skill, stem: &str, project: &Project) -> Result<DraftFile> {
    let file = DraftFile { path: skill.folder.join("evals").join(format!("{stem}.yaml")) };
    let taken = Problem::new(format!("`{}` exists already", project.show(&file.path)));
    if file.is_free() {
        Ok(file)
    } else {
        Err(taken.note("a draft overwrites nothing; rename that file or remove it"))
    }
}

/// Carries out `drafts`, asking the model about several skills at once. `next` is what the user should do afterwards.
pub(super) fn carry_out_all(drafts: Vec<Drafting<'_>>, next: &str, engine: &Engine) -> Exit {
    let drafts = Vec::from_iter(drafts.into_iter().map(Mutex::new));
    let propose = |draft: &Mutex<Drafting<'_>>| {
        draft.lock().unwrap_or_else(PoisonError::into_inner).propose()
    };
    let mut is_finished = true;
    // Trying a draft keeps all workers busy, so no other draft is proposed meanwhile.
    for batch in drafts.chunks(engine.settings.run.workers.get()) {
        let mut proposed = Vec::new();
        let _ = in_parallel(
            engine.settings.run.workers,
            &Vec::from_iter(batch.iter().enumerate()),
            |(_, draft)| propose(draft),
            |(at, _), counts| {
                proposed.push((*at, counts));
                Ok(())
            },
        );
        proposed.sort_by_key(|(at, _)| *at);
        for (at, counts) in proposed {
            is_finished &= carry_out(
                &mut batch[at].lock().unwrap_or_else(PoisonError::into_inner),
                counts,
                engine.project(),
            );
        }
    }
    terminal::line(format_args!("\nspent {}", engine.totals().spent));
    if is_finished {
        terminal::line(format_args!("Next: {next}."));
        return Exit::Passed;
    }
    terminal::line(
        "Next: fix the cause, and run the same command again. It goes on, and pays for nothing twice.",
    );
    Exit::Untested
}

/// `proposed` is how many cases and queries the draft has. Returns whether the draft is finished.
fn carry_out(draft: &mut Drafting<'_>, proposed: Result<[usize; 2]>, project: &Project) -> bool {
    let say = |line: &str| terminal::line(format_args!("  {}", escape_for_terminal(line)));
    terminal::heading(escape_for_terminal(&draft.skill.name));
    let outcome = proposed.and_then(|[cases, queries]| {
        let counts =
            [(cases, "case"), (queries, "query")].into_iter().filter(|(number, _)| *number > 0);
        let counts = Vec::from_iter(counts.map(|(number, noun)| count(number, noun))).join(" and ");
        say(&format!("wrote {}, with {counts}", project.show_from_here(&draft.file.path)));
        draft.prove(&say)
    });
    draft.findings.iter().for_each(|finding| say(finding));
    draft.errors.extend(outcome.err());
    draft.errors.iter().for_each(terminal::error);
    draft.errors.is_empty()
}

pub(super) fn show_cost(drafts: &[Drafting<'_>], engine: &Engine) {
    let mut bound = DraftBound::default();
    drafts.iter().for_each(|draft| bound += draft.bound());
    let DraftBound { attempts, judge_calls, cost } = bound;
    let (budget, skills) =
        (Cost::from(Some(engine.settings.budget.budget_usd.0)), count(drafts.len(), "skill"));
    terminal::line(format_args!(
        "drafting for {skills} takes about {} and {}",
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
}
