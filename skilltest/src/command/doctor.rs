//! `skilltest doctor`: what a run would use. It calls no model.

use super::{Exit, terminal};
use crate::attempt::{Agent, Sandbox, Shelf};
use crate::check::Judge;
use crate::engine::Engine;
use crate::problem::{Problem, Result, count};
use crate::settings::{Project, SETTINGS_FILE};
use crate::suite::Test;

pub(super) fn execute(project: Project) -> Result<Exit> {
    let engine = Engine::new(project, None)?;
    let project = &*engine.project;
    let mut findings =
        vec![("project", Ok(project.root.display().to_string())), ("tests", tests(&engine))];
    findings.extend(engine.projects().into_iter().map(|project| ("agent", agent(project))));
    let project = engine.projects()[0];
    findings.extend([
        (
            "judge",
            Judge::find(project, project.settings.judge_model.as_deref())
                .map(|judge| judge.describe(project)),
        ),
        (
            "recordings",
            Ok(format!(
                "{}, in {}",
                project.settings.recordings,
                project.show(&Shelf::of(project).folder)
            )),
        ),
        ("budget", Ok(format!("${} a run", project.settings.budget_usd.0))),
        ("sandbox", Sandbox::describe(project)),
    ]);
    for (topic, finding) in &findings {
        terminal::finding(topic, finding.as_ref().map(|text| project.secrets.text(text)));
    }
    Ok(if findings.iter().all(|(_, finding)| finding.is_ok()) {
        Exit::Passed
    } else {
        Exit::Untested
    })
}

fn tests(engine: &Engine) -> Result<String> {
    let found = engine.read()?;
    let broken = found.tests.iter().find_map(Test::flaw);
    match (broken, found.tests.len()) {
        (Some(problem), _) => Err(problem),
        (None, _) if !found.has_evals(None) => Err(engine.catalogue.nothing_found()),
        (None, tests) => Ok(format!(
            "{} in {}",
            count(tests, "test"),
            count(engine.catalogue.skills().len(), "skill")
        )),
    }
}

fn agent(project: &Project) -> Result<String> {
    let no_agent = |problem: Problem| match project.settings.agent {
        Some(_) => problem,
        None => problem.note("or, with an API key or a local server, set `agent: builtin`"),
    };
    let agent = Agent::find(project).map_err(no_agent)?;
    let unset = format!("; `cargo test` uses none until `agent` is set in `{SETTINGS_FILE}`");
    Ok(agent.describe(project) + if project.settings.agent.is_none() { &unset } else { "" })
}
