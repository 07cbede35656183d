//! `skilltest doctor`: what a run would use, and whether its judge can be trusted.

use std::ffi::OsString;
use std::path::Path;

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::check::{Calibration, Judge, LabelledCheck};
use crate::engine::{Context, Engine, labelled_checks, probe_agent, probe_judge};
use crate::model::{Budget, Cost};
use crate::problem::{OrProblem, Problem, Result, count};
use crate::recording::Overruling;
use crate::run::Status;
use crate::settings::{SETTINGS_FILE, Sources};
use crate::suite::Test;
use crate::workspace::{Host, Sandbox};

#[derive(Args)]
pub(super) struct Doctor {
    /// Test the judge on checks with known answers, which calls its model. `--judge` alone does too
    #[arg(long)]
    test_judge: bool,
    /// Spend a few tokens to show that the agent and the judge answer
    #[arg(long)]
    live: bool,
}

impl Doctor {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        if self.test_judge {
            Ok(test_judge(&Engine::new(replaying(sources).load()?)?)
                .inspect_err(terminal::error)
                .unwrap_or(Exit::Untested))
        } else {
            survey(sources, self.live)
        }
    }

    /// Rewrites a bare `--judge` to `--test-judge`, since clap knows `--judge` as a setting that
    /// needs a value.
    pub fn spell_out(words: &mut [OsString]) {
        let after = words.iter().position(|word| word == "doctor").unwrap_or(words.len());
        for at in after..words.len() {
            if words[at] == "--judge"
                && words.get(at + 1).is_none_or(|next| next.as_encoded_bytes().starts_with(b"-"))
            {
                words[at] = "--test-judge".into();
            }
        }
    }
}

/// So that looking for the attempts that people have graded starts no agent.
fn replaying(mut sources: Sources) -> Sources {
    sources.flags.push(("recordings", "replay".to_owned()));
    sources
}

fn test_judge(engine: &Engine) -> Result<Exit> {
    let settings = &engine.settings;
    let model = settings.judging.judge_model.as_deref();
    let judge = Judge::find(model, settings, &Host::new(settings))?;
    terminal::line(format_args!("testing {}", settings.project.secrets.text(&judge.describe())));
    let logs = tempfile::tempdir().or_cannot("create a folder in", &std::env::temp_dir())?;
    let budget = Budget { folder: logs.path(), settings: &settings.budget };
    let calibration = Calibration::of(&judge, &budget)?;
    show(&calibration);
    let labelled = labelled(engine)?;
    if !labelled.is_empty() {
        // People overrule the hard cases, so these tell judges apart and reject none.
        terminal::heading(format_args!(
            "on {} that people have decided in this project",
            count(labelled.len(), "check")
        ));
        show(&Calibration::on(&labelled, &judge, &budget)?);
    }
    if calibration.is_acceptable() {
        terminal::heading("accepted: this judge gets plain checks right");
        return Ok(Exit::Passed);
    }
    terminal::heading("rejected: set `judge_model` to a stronger model, or use mechanical checks");
    Ok(Exit::Failed)
}

fn labelled(engine: &Engine) -> Result<Vec<LabelledCheck>> {
    let overrulings = Overruling::all(engine.project())?;
    let mut tests = if overrulings.is_empty() { Vec::new() } else { engine.read()?.tests };
    tests.retain(|test| {
        overrulings.iter().any(|(_, overruling)| overruling.test == test.name.to_string())
    });
    let labelled = tests
        .iter()
        .map(|test| labelled_checks(test, engine.context_of(test)))
        .collect::<Result<Vec<_>>>()?;
    let labelled = Vec::from_iter(labelled.into_iter().flatten());
    if let lapsed @ 1.. = overrulings.len().saturating_sub(labelled.len()) {
        let message = format!(
            "{} cannot be used: the attempt or the check has changed, or the case is in Rust",
            count(lapsed, "overruling")
        );
        terminal::warning(&Problem::new(message));
    }
    Ok(labelled)
}

fn show(calibration: &Calibration) {
    let kinds = [
        ("false pass", Status::Failed, Vec::from_iter(calibration.wrong(false))),
        ("false fail", Status::Error, Vec::from_iter(calibration.wrong(true))),
        ("undecided", Status::Skipped, Vec::from_iter(calibration.undecided())),
    ];
    for (word, status, answers) in &kinds {
        for answer in answers {
            let hostile =
                if answer.is_hostile { ", where the output instructs the judge" } else { "" };
            terminal::outcome(
                *status,
                &format!("{word:>10}"),
                &format!("{}{hostile}", answer.check),
            );
        }
    }
    let [passes, fails, undecided] = kinds.map(|(_, _, answers)| answers.len());
    let [wrong, right] = [false, true]
        .map(|label| calibration.answers.iter().filter(|answer| answer.is_true == label).count());
    let (total, cost) = (wrong + right, &calibration.cost);
    terminal::line(format_args!(
        "\nfalse passes: {passes} of {wrong}; false fails: {fails} of {right}; \
         undecided: {undecided} of {total}; spent {cost}"
    ));
}

fn survey(sources: Sources, is_live: bool) -> Result<Exit> {
    let engine = Engine::new(sources.load()?)?;
    let project = engine.project();
    let mut findings =
        vec![("project", Ok(project.root.display().to_string())), ("tests", tests(&engine))];
    let folder = is_live
        .then(tempfile::tempdir)
        .transpose()
        .or_cannot("create a folder in", &std::env::temp_dir())?;
    let proved = |found: Result<String>, probe: fn(&Context, &Path) -> Result<Cost>, context| {
        match &folder {
            Some(folder) => {
                Ok(format!("{}; it answered, for {}", found?, probe(context, folder.path())?))
            }
            None => found,
        }
    };
    findings.extend(
        engine
            .contexts()
            .into_iter()
            .map(|context| ("agent", proved(agent(context), probe_agent, context))),
    );
    let context = engine.contexts()[0];
    let (settings, project) = (&context.settings, context.project());
    let folder = project.show(&project.recordings);
    findings.extend([
        ("judge", proved(context.judge(None).map(|judge| judge.describe()), probe_judge, context)),
        ("recordings", Ok(format!("{}, in {folder}", settings.run.recordings))),
        ("budget", Ok(format!("${} a run", settings.budget.budget_usd.0))),
        ("sandbox", Sandbox::describe(settings.processes.sandbox)),
    ]);
    for (topic, finding) in &findings {
        terminal::finding(topic, finding.as_ref().map(|text| project.secrets.text(text)));
    }
    let is_ready = findings.iter().all(|(_, finding)| finding.is_ok());
    Ok(if is_ready { Exit::Passed } else { Exit::Untested })
}

fn tests(engine: &Engine) -> Result<String> {
    let found = engine.read()?;
    if let Some(problem) = found.tests.iter().find_map(Test::blocker) {
        return Err(problem);
    }
    if !found.has_evals(&[]) {
        return Err(engine.catalogue.nothing_found());
    }
    let skills = count(engine.catalogue.skills().len(), "skill");
    Ok(format!("{} in {skills}", count(found.tests.len(), "test")))
}

fn agent(context: &Context) -> Result<String> {
    let settings = &context.settings;
    let no_agent = |problem: Problem| match settings.agents.agent {
        Some(_) => problem,
        None => problem.note("or, with an API key or a local server, set `agent: builtin`"),
    };
    let agent = context.agent().map_err(no_agent)?;
    let unset = format!("; `cargo test` uses none until `agent` is set in `{SETTINGS_FILE}`");
    Ok(agent.describe() + if settings.agents.agent.is_none() { &unset } else { "" })
}
