//! `skilltest doctor`: what a run would use.

use std::ffi::OsString;
use std::path::Path;

use clap::Args;

use super::exit::Exit;
use super::{judge_test, terminal};
use crate::engine::{Context, Engine, probe_agent, probe_judge};
use crate::model::Cost;
use crate::problem::{OrProblem, Problem, Result, count};
use crate::settings::{SETTINGS_FILE, Sources};
use crate::suite::Test;
use crate::workspace::{Host, Renderer};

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
        if self.test_judge { judge_test::execute(sources) } else { survey(sources, self.live) }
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

fn survey(sources: Sources, is_live: bool) -> Result<Exit> {
    let engine = Engine::new(&sources)?;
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
        ("sandbox", sandbox(&context.host)),
        ("pages", Ok(pages(&context.host))),
    ]);
    for (topic, finding) in &findings {
        terminal::finding(topic, finding.as_ref().map(|text| context.secrets().text(text)));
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

/// Describes the sandbox: what is in force, what is missing, and how to fix that.
fn sandbox(host: &Host) -> Result<String> {
    host.check_confinement()?;
    let Some(mechanism) = host.mechanism()? else { return Ok("off".to_owned()) };
    let lack = mechanism.shortcomings().map(|lack| format!("; {}", lack.into_line()));
    Ok(format!(
        "{}, with `network: {}`{}",
        mechanism.name(),
        host.settings.network,
        lack.unwrap_or_default()
    ))
}

/// Describes the programs that render documents' pages. Rendering is optional, so a missing one is no error.
fn pages(host: &Host) -> String {
    let uses = [
        (Renderer::LibreOffice, "the judge sees no Office file's pages"),
        (Renderer::Poppler, "the report shows no pages"),
    ];
    let lacks = uses.into_iter().filter_map(|(renderer, loss)| {
        let Problem { message, notes, .. } = renderer.find(host).err()?;
        Some(format!("{message}, so {loss}; {}", notes.concat()))
    });
    lacks
        .reduce(|first, second| format!("{first}\n{:19}{second}", ""))
        .unwrap_or_else(|| "rendered by LibreOffice and Poppler".to_owned())
}
