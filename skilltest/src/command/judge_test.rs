//! `skilltest doctor --judge`: whether the judge can be trusted.

use super::exit::Exit;
use super::terminal;
use crate::check::{Calibration, Judge, LabelledCheck};
use crate::engine::{Engine, labelled_checks};
use crate::model::Budget;
use crate::problem::{OrProblem, Problem, Result, count};
use crate::recording::Overruling;
use crate::run::Status;
use crate::settings::Sources;
use crate::workspace::Host;

pub(super) fn execute(mut sources: Sources) -> Result<Exit> {
    // Looking for the attempts that people have graded must start no agent.
    sources.flags.push(("recordings", "replay".to_owned()));
    let engine = Engine::new(&sources)?;
    Ok(test_judge(&engine).inspect_err(terminal::error).unwrap_or(Exit::Untested))
}

fn test_judge(engine: &Engine) -> Result<Exit> {
    let settings = &engine.settings;
    let model = settings.judging.judge_model.as_deref();
    let judge = Judge::find(model, settings, &Host::new(settings))?;
    terminal::line(format_args!("testing {}", settings.project.secrets.text(&judge.describe())));
    let logs = tempfile::tempdir().or_cannot("create a folder in", &std::env::temp_dir())?;
    let budget = Budget { folder: logs.path(), settings: &settings.budget, shard: None };
    let calibration = Calibration::of(&judge, &budget)?;
    show(&calibration);
    let labelled = labelled(engine)?;
    if !labelled.is_empty() {
        // People overrule only hard cases, so this result helps to compare judges but never rejects one.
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
