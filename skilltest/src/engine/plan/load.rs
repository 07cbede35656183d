//! Whether an eval case must load its skill. An attempt in which the skill never loaded says
//! nothing about the skill, so it fails even if its checks hold.

use json::json;

use super::thresholds::thresholds_of;
use crate::attempt::{Attempt, Detail, Inputs, PLUGIN, ToolCall};
use crate::check::Verdict;
use crate::engine::scope::Scope;
use crate::problem::Result;
use crate::settings::Settings;
use crate::suite::{Case, Check, Rule, Test, ToolUse, Variant};
use crate::tally::{Mark, has_fatal_failure};

const ADVICE: &str = "the agent never loaded the skill, so this attempt did not test it; \
    if the prompt assumes a loaded skill, set `preload_skill: true`";

/// Whether the agent starts the case with the skill loaded.
pub(crate) fn is_preloaded(test: &Test, inputs: &Inputs, settings: &Settings) -> bool {
    let Some(case) = test.case().filter(|case| case.needs_agent()) else { return false };
    let is_wanted =
        settings.agents.preload_skill || case.preloads_skill || test.skill.is_user_only();
    is_wanted
        && inputs.skill_names().contains(&*test.skill.staged_name())
        && !checks_of(case).any(|check| forbids_load(check, test, inputs))
}

/// The verdict on whether `attempt` loaded its skill, or an error if that is unknown. `None` if no
/// load is required, or one of `verdicts` already requires it.
pub(crate) fn required_load(
    Scope { test, context, .. }: Scope<'_>,
    attempt: &Attempt,
    verdicts: &[Verdict],
) -> Option<Result<Verdict>> {
    let Attempt { transcript, inputs, .. } = attempt;
    let case = test.case().filter(|case| case.needs_agent())?;
    let skills = skills_under_test(test, case, inputs);
    let is_required = context.settings.run.require_load
        && !skills.is_empty()
        && transcript.detail != Detail::Text
        && !expects_no_load(case, test, inputs);
    if !is_required {
        return None;
    }
    let passed = skills.iter().any(|skill| transcript.has_loaded(skill));
    if let Some(gap) = transcript.missing_steps(Detail::Loads).next().filter(|_| !passed) {
        let problem = gap.problem().at(test.origin.location());
        return Some(Err(problem.note(
            "so it is unknown whether the skill was loaded; set `preload_skill: true`, or `require_load: false`",
        )));
    }
    let text = match skills.len() {
        1 => Rule::SkillLoaded(None).describe(false),
        _ => "one of the skills is loaded".to_owned(),
    };
    let min_score = thresholds_of(Some(test), &context.settings.run).min_score;
    let is_needed =
        |own: &Verdict| has_fatal_failure(&[Mark { passed: false, ..own.mark() }], min_score);
    let is_said_already = verdicts.iter().any(|own| own.text == text && is_needed(own));
    let verdict = Verdict {
        text,
        passed,
        evidence: ADVICE.to_owned(),
        is_about_loading: true,
        location: Some(test.origin.location()),
        ..Verdict::default()
    };
    (!is_said_already).then_some(Ok(verdict))
}

/// The staged skills of which one must load.
fn skills_under_test<'i>(test: &Test, case: &Case, inputs: &'i Inputs) -> Vec<&'i str> {
    let is_of_all = test.skill.is_group() || case.is_about_plugin;
    if matches!(test.variant, Some(Variant::Without)) || (is_of_all && has_other_parts(inputs)) {
        return Vec::new();
    }
    let own = test.skill.staged_name();
    inputs.skill_names().into_iter().filter(|skill| is_of_all || *skill == own).collect()
}

/// Whether the staged plugin can act without any of its skills.
fn has_other_parts(inputs: &Inputs) -> bool {
    inputs.plugin.as_ref().is_some_and(|plugin| !plugin.servers.is_empty())
        || !plugin_parts(inputs).is_empty()
}

/// Which of hooks, subagents and commands the staged plugin has.
pub(crate) fn plugin_parts(inputs: &Inputs) -> Vec<&'static str> {
    let parts = [("hooks", "hooks"), ("agents", "subagents"), ("commands", "commands")];
    let is_staged = |folder: &str| {
        let folder = format!("{PLUGIN}/{folder}");
        inputs.paths().any(|path| path.below(&folder).is_some())
    };
    parts.into_iter().filter(|(folder, _)| is_staged(folder)).map(|(_, part)| part).collect()
}

fn expects_no_load(case: &Case, test: &Test, inputs: &Inputs) -> bool {
    // A key such as `expected_skill` may send the prompt to another skill.
    let expected = Vec::from_iter(case.grading.implied.iter().filter_map(expected_skill));
    let is_routed_elsewhere =
        !expected.is_empty() && !expected.iter().any(|name| test.skill.is_called(name));
    let is_about_the_end = |check: &&Check| {
        check.after_turn.is_none_or(|turn| turn >= case.conversation().max_turns())
    };
    is_routed_elsewhere
        || checks_of(case).filter(is_about_the_end).any(|check| forbids_load(check, test, inputs))
}

fn checks_of(case: &Case) -> impl Iterator<Item = &Check> {
    case.grading.implied.iter().chain(&case.grading.checks)
}

fn expected_skill(check: &Check) -> Option<&str> {
    match &check.rule {
        Rule::SkillLoaded(name) if !check.negated => name.as_deref(),
        _ => None,
    }
}

/// Whether loading the skill under test would break `check`. For a group, any of its skills counts.
fn forbids_load(check: &Check, test: &Test, inputs: &Inputs) -> bool {
    let own = test.skill.staged_name();
    let mut skills = inputs.skill_names();
    skills.retain(|skill| test.skill.is_group() || *skill == own);
    check.rule.leaves(check.negated).into_iter().any(|(rule, negated)| match rule {
        Rule::SkillLoaded(name) => {
            negated && name.as_deref().is_none_or(|name| skills.contains(name))
        }
        Rule::ToolUsed(ToolUse { call, times, .. }) => {
            let is_broken_by_one = times.contains(&0) != negated && times.contains(&1) == negated;
            let mut loads = skills.iter().flat_map(|skill| calls_that_load(skill, inputs));
            call.is_about_loading()
                && is_broken_by_one
                && loads
                    .any(|load| load.fits(call, |text, pattern| pattern.is_match(text)) == Ok(true))
        }
        _ => false,
    })
}

/// The tool calls that would load `skill`: by its name, or as `plugin:skill`.
fn calls_that_load(skill: &str, inputs: &Inputs) -> Vec<ToolCall> {
    let in_plugin = inputs.plugin.as_ref().map(|plugin| format!("{}:{skill}", plugin.name));
    let call = |name| ToolCall {
        loads: Some(skill.to_owned()),
        ..ToolCall::new("Skill", json!({"skill": name}), &[])
    };
    [skill.to_owned()].into_iter().chain(in_plugin).map(call).collect()
}
