//! Notices a pass that proves nothing.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use super::checker::RuleChecker;
use super::text;
use crate::attempt::{Attempt, Changes, SKILLS, Transcript};
use crate::check::passage::Passage;
use crate::files::InnerPath;
use crate::settings::Seconds;
use crate::suite::{CallPattern, Check, Expect, Interpreter, Rule, Skill, Target, ToolUse};
use crate::workspace::Host;

/// Why a pass of `check` may prove nothing. This is only a warning, since it may be intended.
pub(crate) fn suspect_pass(
    check: &Check,
    attempt: &Attempt,
    skill: &Skill,
    host: &Arc<Host>,
) -> Option<String> {
    let doubt = misspelling(check, attempt).or_else(|| held_before(check, attempt, skill, host));
    doubt.or_else(|| matches_skill_text(check, attempt, skill))
}

/// Warns if `check` held before the agent started. Checks for absence are meant to, and are exempt.
fn held_before(
    check: &Check,
    attempt: &Attempt,
    skill: &Skill,
    host: &Arc<Host>,
) -> Option<String> {
    let is_idle = attempt.changes.iter().next().is_none() && attempt.state.git.is_empty();
    let asks_for_a_file = |(rule, negated): &(&Rule, bool)| match rule {
        Rule::Text(Target::File(_), Expect::Count(_, times)) | Rule::FileCount(_, times) => {
            !negated && !times.contains(&0)
        }
        Rule::Text(Target::File(_), _) | Rule::Exists(_) => !negated,
        _ => false,
    };
    let has_held =
        match &check.rule {
            // A command may be slow, so do not rerun it. Warn only if the agent changed nothing.
            Rule::Command { command, status, .. } => {
                let is_on_files = command.interpreter == Interpreter::Shell;
                is_idle
                    && is_on_files
                    && *status == 0
                    && !check.negated
                    && !command.text.trim_start().starts_with('!')
            }
            rule if rule.leaves(check.negated).iter().all(asks_for_a_file) => {
                let start =
                    Attempt::new("", &attempt.inputs, Transcript::default(), Changes::default());
                let finding = RuleChecker::new(&start, skill, Seconds(Duration::ZERO), host)
                    .examine(check, &[], "")?;
                finding.is_ok_and(|finding| finding.passed)
            }
            _ => false,
        };
    has_held.then(|| format!("this held before the agent started: {}", check.text))
}

/// Warns if the skill's own text passes a transcript check, as a load may put that text there.
fn matches_skill_text(check: &Check, attempt: &Attempt, skill: &Skill) -> Option<String> {
    let Rule::Text(Target::Trace, expect) = &check.rule else { return None };
    let file =
        InnerPath::parse(&format!("{SKILLS}/{}/{}", skill.staged_name(), Skill::FILE)).ok()?;
    let entry = attempt.inputs.read(&file).ok()??;
    let spellings = [entry.text()?.to_owned(), json::Value::from(entry.text()?).to_string()];
    let is_met = |text: String| {
        text::observe(expect, &Passage::new(&text, &[])).is_ok_and(|seen| seen.holds == Some(true))
    };
    (!check.negated && expect.sought().is_some() && spellings.into_iter().any(is_met)).then(|| {
        format!("the skill's own text is enough to pass this, once it is loaded: {}", check.text)
    })
}

/// Warns if a check for absence may pass only because a skill's or a tool's name is misspelt.
fn misspelling(check: &Check, attempt: &Attempt) -> Option<String> {
    let tools = match &check.rule {
        Rule::SkillLoaded(Some(skill))
            if check.negated && !attempt.inputs.skill_names().contains(&**skill) =>
        {
            return Some(format!(
                "no skill `{skill}` was staged, so it could not have been loaded"
            ));
        }
        Rule::ToolUsed(ToolUse { call, times, .. }) if times.contains(&0) != check.negated => {
            slice::from_ref(call)
        }
        Rule::ToolOrder { calls, .. } if check.negated => calls,
        _ => return None,
    };
    let calls = || attempt.transcript.calls();
    tools
        .iter()
        .filter_map(CallPattern::exact_name)
        .filter(|tool| !calls().any(|call| call.is(tool)))
        .find_map(|tool| {
            let meant = calls().find(|call| is_one_typo_apart(tool, &call.tool))?;
            Some(format!("`{tool}` was never called, but `{}` was; is it misspelt?", meant.tool))
        })
}

/// Stricter than `nearest`, which takes `WebFetch` for `WebSearch`.
fn is_one_typo_apart(a: &str, b: &str) -> bool {
    strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase()) == 1
}
