//! Runs a trigger: does this query load the skill as often as it should, or as seldom?

use super::obtain::{Obtained, obtain};
use super::plan::plan;
use super::schedule::Schedule;
use super::scope::Scope;
use crate::attempt::{Detail, Gap, Transcript};
use crate::problem::Problem;
use crate::run::{Record, RunFolder, Stage, Status, TriggerRecord};
use crate::suite::{Catalogue, Skill, Trigger};

pub(super) fn run(scope: Scope<'_>, trigger: &Trigger, run: &RunFolder) -> Record {
    let (Scope { test, context, .. }, mut record) = (scope, scope.blank_record());
    if let Some(problem) = inapplicable(trigger, &test.skill) {
        return record.with_error(Stage::Load.error(problem.at(test.origin.location())));
    }
    let plan = match plan(scope) {
        Ok(plan) => plan,
        Err(error) => return record.with_error(error),
    };
    record.secrets = plan.inputs.secrets.clone();
    let tally = Schedule::of(&plan).follow(|number, action| {
        let Obtained { record: mut attempt, ready, spent, saved } =
            obtain(&plan, number, action, &record.attempts, run);
        if let Some(ready) = &ready {
            attempt.warnings.extend(ready.stored.warnings.clone());
            attempt.warnings.extend(failed_load(&ready.attempt.transcript, &test.skill));
        }
        let hit = ready.map(|ready| {
            is_hit(&ready.attempt.transcript, trigger, &test.skill, &context.catalogue)
        });
        let hit = hit.and_then(|hit| {
            hit.map_err(|gap| attempt.errors.push(Stage::Agent.error(gap.problem()))).ok()
        });
        record.attempts.push(attempt);
        record.spent += spent;
        record.saved += saved;
        hit
    });
    let status = match tally.reaches_threshold() {
        Some(triggers) if triggers == trigger.should_trigger => Status::Passed,
        Some(_) => Status::Failed,
        None => Status::Error,
    };
    let location = (status == Status::Failed).then(|| test.origin.location());
    let measured = |planned| TriggerRecord {
        triggers: tally.hits,
        runs: tally.hits + tally.misses,
        location,
        ..planned
    };
    Record { status, runs: plan.runs, trigger: record.trigger.map(measured), ..record }
}

/// Why `trigger` could only ever go one way. One that other skills can meet or break is of use.
pub(super) fn inapplicable(trigger: &Trigger, skill: &Skill) -> Option<Problem> {
    (skill.is_user_only() && trigger.also_ok.is_none()).then(|| {
        Problem::new("triggers cannot apply to a skill that only a user may invoke")
            .note("its frontmatter has `disable-model-invocation: true`")
    })
}

/// A positive needs a load that worked. A negative is wrong as soon as the agent tries.
pub(super) fn is_hit(
    transcript: &Transcript,
    trigger: &Trigger,
    skill: &Skill,
    catalogue: &Catalogue,
) -> Result<bool, Gap> {
    let mut substitutes =
        trigger.also_ok.iter().flatten().filter_map(|name| catalogue.find(name).ok());
    let is_hit = match (trigger.should_trigger, &trigger.also_ok) {
        (true, _) => {
            transcript.has_loaded(&skill.staged_name())
                || substitutes.any(|other| transcript.has_loaded(&other.staged_name()))
        }
        (false, Some(_)) => {
            catalogue.skills().iter().any(|skill| transcript.has_tried(&skill.staged_name()))
        }
        (false, None) => transcript.has_tried(&skill.staged_name()),
    };
    // Even an agent that prints only text shows a load, by a marker that it is told to print.
    transcript.missing_steps(Detail::Text).next().filter(|_| !is_hit).map_or(Ok(is_hit), Err)
}

fn failed_load(transcript: &Transcript, skill: &Skill) -> Option<String> {
    let skill = skill.staged_name();
    let call = transcript
        .calls()
        .find(|call| call.loads.as_ref() == Some(&skill))
        .filter(|_| !transcript.has_loaded(&skill))?;
    Some(format!("the agent tried to load the skill, and failed: {}", call.output))
}
