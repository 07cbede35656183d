//! Starts an agent with the skill under test loaded.

use super::skill_text::instructions;
use crate::attempt::{Inputs, PLUGIN};
use crate::problem::{Problem, Result};
use crate::suite::Skill;

/// Builds the first message with which the agent's own syntax loads a skill along with a prompt. `None`
/// if the agent has no syntax that is sure to work for this skill.
pub(super) type Invoke = fn(&Skill, &Inputs, &str) -> Option<String>;

/// The text of `skill` and then `prompt`, for an agent with no syntax to load a skill. `skills` is the
/// folder in which that agent finds the skills that are in no plugin.
pub(super) fn with_instructions(
    skill: &Skill,
    prompt: &str,
    inputs: &Inputs,
    skills: &str,
    has_plugins: bool,
) -> Result<String> {
    let name = skill.staged_name();
    let (_, body) = instructions(&name, inputs)
        .ok_or_else(|| Problem::new(format!("cannot read the skill `{name}`")))?;
    let plugin = inputs.plugin.as_ref().filter(|_| has_plugins);
    let folder = match plugin.and_then(|plugin| plugin.skills.get(&name)) {
        Some(inside) => format!("{PLUGIN}/{inside}"),
        None => format!("{skills}/{name}"),
    };
    Ok(format!(
        "Follow the skill `{name}`, whose files are in `{folder}`.\n\n<skill>\n{}\n</skill>\n\n{prompt}",
        body.trim()
    ))
}
