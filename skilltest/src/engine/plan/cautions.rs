//! Warnings about what the agent will probably lack, such as an unstaged file. They are shown
//! before anything is spent, and again if the test fails.

use std::collections::BTreeSet;

use super::load::plugin_parts;
use super::test_plan::Plan;
use crate::agent::profile;
use crate::engine::scope::Scope;
use crate::files::InnerPath;
use crate::problem::list;
use crate::suite::{Case, Check};

pub(crate) fn of(plan: &Plan<'_>) -> Vec<String> {
    let mut cautions = plan.inputs.cautions.clone();
    if plan.scope.test.case().is_some_and(Case::needs_agent) {
        cautions.extend(unstaged_paths(plan).into_iter().chain(lacking_plugins(plan)));
    }
    let uncapped = plan
        .job
        .enough_turns
        .and_then(|_| plan.scope.context.agent().ok())
        .filter(|agent| !profile(agent.name).quirks.ends_answers);
    cautions.extend(uncapped.map(|agent| {
        format!(
            "`max_negative_turns` does not apply to `{}`, which does not show where an answer ends",
            agent.name
        )
    }));
    cautions
}

fn unstaged_paths(plan: &Plan<'_>) -> Option<String> {
    let Plan { scope: Scope { test, context, .. }, inputs, job, .. } = plan;
    // Skip cases with `before`, which may create the path. A bare name that a check mentions is
    // probably an output.
    let grading = &test.case().filter(|_| inputs.before.is_empty())?.grading;
    let checked = String::from_iter(
        grading.checks.iter().map(Check::title).chain(grading.expected_output.clone()),
    );
    let words = job
        .prompt
        .split(|c: char| c.is_whitespace() || "`'\"(),:;<>@".contains(c))
        .map(|word| word.trim_end_matches(['.', '?', '!']));
    let paths = words
        .filter(|word| word.contains(['/', '.']) && !word.starts_with('/'))
        .filter_map(|word| InnerPath::parse(word).ok());
    let is_missing = |path: &InnerPath| {
        let is_staged =
            || inputs.paths().any(|staged| staged == path || staged.below(path.as_str()).is_some());
        path.under(&context.project().root).exists()
            && (path.as_str().contains('/') || !checked.contains(path.as_str()))
            && !is_staged()
    };
    let missing = list(BTreeSet::from_iter(paths.filter(is_missing)));
    (!missing.is_empty()).then(|| format!("the prompt names {missing}, which the project has and the agent does not; add it to `files`, or to the setting `copy`"))
}

fn lacking_plugins(plan: &Plan<'_>) -> Option<String> {
    let (plugin, agent) = (plan.inputs.plugin.as_ref()?, plan.scope.context.agent().ok()?.name);
    let lacking = plugin_parts(&plan.inputs).join(" and ");
    (!lacking.is_empty() && !profile(agent).quirks.has_plugins).then(|| {
        format!("`{agent}` gets the files of the plugin `{}`, and not its {lacking}", plugin.name)
    })
}
