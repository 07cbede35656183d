//! Spends a few tokens to show that the agent and the judge can answer.

use std::path::Path;

use super::context::Context;
use crate::agent::{Job, Purpose};
use crate::attempt::Attempt;
use crate::check::{Briefing, Question, judge_claims};
use crate::model::{Cost, Meter, Work};
use crate::problem::{Problem, Result};
use crate::workspace::Workspace;

const PROMPT: &str = "Answer with the one word: ready";

/// The agent runs as for a case, without the skill. Returns what its answer cost.
pub(crate) fn probe_agent(context: &Context, folder: &Path) -> Result<Cost> {
    let (agent, settings) = (context.agent()?, &context.settings);
    let skill =
        context.catalogue.skills().first().ok_or_else(|| context.catalogue.nothing_found())?;
    let job = Job::new(
        PROMPT,
        Purpose::Eval { skill },
        settings.agents.model.as_deref(),
        settings.run.timeout,
    );
    let workspace = Workspace::new(&context.host)?;
    let ask = |meter: &Meter<'_>| agent.ask(&job, &workspace, &folder.join("agent.jsonl"), meter);
    let (result, cost) = context.budget(folder).spend(Work::Trigger, agent.estimate(None), ask)?;
    result.map(|_| cost).map_err(|aborted| aborted.problem)
}

/// The judge is asked about one true and one false check. Returns what that cost.
pub(crate) fn probe_judge(context: &Context, folder: &Path) -> Result<Cost> {
    let judge = context.judge(None)?;
    let question = Question {
        attempt: &Attempt::of_files("Name a fruit.", "A pear.", []),
        brief: Briefing::Attempt { background: None },
        claims: vec!["The answer names a pear", "The answer names a banana"],
    };
    let ask = |meter: &Meter<'_>| judge_claims(&judge, &question, folder, meter);
    let (findings, cost) = context.budget(folder).spend(Work::Judge, judge.estimate(), ask)?;
    for (finding, is_true) in findings.into_iter().zip([true, false]) {
        if finding?.passed != is_true {
            return Err(Problem::new("the judge got a plain check wrong")
                .note("`doctor --judge` tests it further"));
        }
    }
    Ok(cost)
}
