//! Reads a grader: `{type, name, weight, config}`, as waza and vally write it.

pub(super) mod vally;
pub(super) mod waza;

use super::arguments::{CheckArguments, GraderTypes};
use super::check::{self, Labels};
use super::suite_file::SuiteFile;
use super::{check_types, keys};
use crate::document::Node;
use crate::problem::{Result, list};
use crate::suite::model::check::Check;

pub(super) const GRADERS: &[&str] = &["graders", "validators"];

/// Reads a grader in a file of no specific runner's format: waza's, vally's or one of our checks.
pub(super) fn of_any_runner(grader: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Vec<Check>> {
    let Some(kind) = grader
        .read(&["type"], Node::text)?
        .filter(|kind| grader.has(&["config"]) || check_types::find(kind).is_none())
    else {
        return Ok(vec![check::read(grader, suite)?]);
    };
    let knows = |types: &GraderTypes| types.iter().any(|(names, _)| names.contains(&&*kind));
    read(grader, [waza::TYPES, vally::TYPES].into_iter().find(knows).unwrap_or(waza::TYPES), suite)
}

/// Reads a grader of one of `types` into checks, which share the grader's weight equally.
pub(super) fn read(
    grader: &Node<'_>,
    types: GraderTypes,
    suite: &SuiteFile<'_>,
) -> Result<Vec<Check>> {
    let kind = grader
        .read(&["type"], Node::text)?
        .ok_or_else(|| grader.expected("a grader with a `type`"))?;
    let Some((_, build)) = types.iter().find(|(names, _)| names.contains(&&*kind)) else {
        let problem = grader
            .problem(format!("skilltest cannot run a `{kind}` grader, so this case is not run"));
        return Err(
            problem.note(format!("it can run {}", list(types.iter().map(|(names, _)| names[0]))))
        );
    };
    let mut labels = Labels::read(grader)?;
    grader.mark_known(&["model"]);
    let config = grader.get(&["config"])?.unwrap_or_else(|| grader.clone());
    // Mark `config` as looked into, so that unknown keys are refused even if the grader reads none.
    config.mark_known(&[]);
    let arguments = CheckArguments { node: &config, suite, is_by_line: false };
    let checks = build(&arguments).map_err(|unbuilt| unbuilt.problem(grader, &kind))?;
    keys::refuse_unread(grader, &kind, suite)?;
    if checks.is_empty() {
        return Err(grader.problem(format!("this `{kind}` grader checks nothing")));
    }
    labels.weight.share /= checks.len() as f64;
    Ok(checks.into_iter().map(|check| labels.put_on(check)).collect())
}
