//! Notices a check that passes because something is absent, when it may just have misspelt it.

use std::slice;

use crate::attempt::Attempt;
use crate::suite::{Check, Rule};

/// Why a pass of `check` may mean nothing. This is only a warning, since agents have skills of
/// their own, and tools with very similar names.
pub(crate) fn suspect_pass(check: &Check, attempt: &Attempt) -> Option<String> {
    let tools = match &check.rule {
        Rule::SkillLoaded(Some(skill))
            if check.negated && !attempt.inputs.skill_names().contains(&**skill) =>
        {
            return Some(format!(
                "no skill `{skill}` was staged, so it could not have been loaded"
            ));
        }
        Rule::ToolUsed { tool, times, .. } if times.contains(&0) != check.negated => {
            slice::from_ref(tool)
        }
        Rule::ToolOrder(tools) if check.negated => tools,
        _ => return None,
    };
    let calls = || attempt.transcript.calls();
    tools.iter().filter(|tool| !calls().any(|call| call.is(tool))).find_map(|tool| {
        let meant = calls().find(|call| is_one_typo_apart(tool, &call.tool))?;
        Some(format!("`{tool}` was never called, but `{}` was; is it misspelt?", meant.tool))
    })
}

/// Stricter than `nearest`, which takes `WebFetch` for `WebSearch`.
fn is_one_typo_apart(a: &str, b: &str) -> bool {
    strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase()) == 1
}
