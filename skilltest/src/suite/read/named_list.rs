//! Reads keys that no format defines, and whose names say that they hold checks, such as
//! `expected_repo_state` and `forbidden_behaviors`.

use super::arguments::tool_used;
use super::field::LOADS;
use super::heading::{Demand, Heading};
use super::suite_file::SuiteFile;
use super::{check, checklist, keys};
use crate::document::{Node, RowSyntax, Syntax, UnreadKey};
use crate::problem::{Problem, Result};
use crate::suite::model::case::Case;
use crate::suite::model::check::{Check, Rule, Weight};

pub(super) fn has_any(entry: &Node<'_>) -> bool {
    entry.entries().any(|(key, node)| !node.is_blank() && Heading::of(key).is_some())
}

/// Adds the checks under such keys to `case`. A single sentence is often a note, so it counts only
/// if nothing else is checked, or in a table, whose cells cannot hold lists.
pub(super) fn read(entry: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let (lists, sentences): (Vec<_>, Vec<_>) = headed(entry, suite)
        .partition(|(_, node)| node.is_structured() || suite.rows() == Some(RowSyntax::Table));
    let is_needed = lists.is_empty() && !case.grading.has_checks();
    for (heading, node) in lists.into_iter().chain(sentences.into_iter().filter(|_| is_needed)) {
        let checks = checks_under(&heading, &node.taken(), suite)?;
        for check in &checks {
            if let (Rule::SkillLoaded(Some(skill)), false) = (&check.rule, check.negated) {
                case.environment.skills.push((skill.clone(), check.origin.clone()));
            }
        }
        case.grading.implied.extend(checks);
    }
    Ok(())
}

/// The checks at the top of a file, which apply to all its cases. An item may be the path of a file
/// of checks.
pub(super) fn at_top(suite: &SuiteFile<'_>, entries: &[(&str, Node<'_>)]) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let lists = suite.root.entries().filter(|(key, list)| {
        list.value.is_array()
            && !keys::is_note(key, suite)
            && entries.iter().all(|(own, _)| own != key)
    });
    for (heading, list) in lists.filter_map(|(key, list)| Some((Heading::of(key)?, list))) {
        for item in list.taken().items() {
            let folders = suite
                .folder
                .ancestors()
                .take_while(|folder| folder.starts_with(&suite.project.root));
            let mut files = folders.filter_map(|folder| Some(folder.join(item.value.as_str()?)));
            let Some(file) = files.find(|file| Syntax::of(file).is_some() && file.is_file()) else {
                checks.push(check_under(&heading, &item, suite)?);
                continue;
            };
            let part = suite.part(&file)?;
            let holders = part
                .root()
                .entries()
                .flat_map(|(_, list)| list.items())
                .chain([part.root()])
                .collect::<Vec<_>>();
            let before = checks.len();
            for holder in holders.iter().map(Node::watched) {
                checks.extend(checklist::read(&holder, suite)?);
                for (heading, list) in
                    headed(&holder, suite).filter(|(_, list)| list.is_structured())
                {
                    checks.extend(checks_under(&heading, &list, suite)?);
                }
            }
            if checks.len() == before {
                return Err(item.problem("this file has no list of checks"));
            }
        }
    }
    Ok(checks)
}

/// The keys of `entry` that are still unread and are named like checks. A misspelt key is left to
/// be reported.
fn headed<'a>(
    entry: &Node<'a>,
    suite: &SuiteFile<'_>,
) -> impl Iterator<Item = (Heading, Node<'a>)> {
    entry.unread().into_iter().filter_map(move |UnreadKey { key, node, known }| {
        let counts = !node.is_blank()
            && !node.value.is_boolean()
            && !keys::is_note(key, suite)
            && keys::meant(key, &known).is_none();
        Some((Heading::of(key).filter(|_| counts)?, node))
    })
}

/// The checks in `node`. In a mapping, each key extends `heading`, as in `expected.tools`.
fn checks_under(heading: &Heading, node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Vec<Check>> {
    let is_one_check = node.has(&["type"]);
    if !node.value.is_object() || is_one_check {
        return node.items().iter().map(|item| check_under(heading, item, suite)).collect();
    }
    let mut checks = Vec::new();
    for (key, inner) in
        node.entries().filter(|(key, inner)| !inner.is_blank() && !key.starts_with('_'))
    {
        if Node::is_one_of(key, LOADS) {
            let check = Check::mechanical(Rule::SkillLoaded(None), !inner.flag()?, inner.origin());
            checks.push(check.required());
        } else {
            checks.extend(checks_under(&heading.nested(key), &inner, suite)?);
        }
    }
    Ok(checks)
}

fn check_under(heading: &Heading, item: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Check> {
    let is_forbidden = heading.demand == Some(Demand::Forbidden);
    let mechanical = |rule| Check::mechanical(rule, is_forbidden, item.origin());
    let check = match item.value.as_str().filter(|text| !text.contains(' ')) {
        Some(_) if heading.has(&["tool", "tools"]) => mechanical(tool_used(item)?),
        Some(skill) if heading.has(&["skill", "skills"]) => {
            mechanical(Rule::SkillLoaded(Some(skill.to_owned())))
        }
        _ if item.value.is_object() => match check::read(item, suite)? {
            check if !is_forbidden || check::is_avoided(item) => check,
            check if check.negated => return Err(negated_twice(heading, item)),
            check => check.avoided(),
        },
        _ => {
            let (verb, words) =
                (if is_forbidden { "avoids" } else { "meets" }, heading.words.join(" "));
            Check::prose(
                format!("The result {verb} this ({words}): {}", item.text()?),
                item.origin(),
            )
        }
    };
    let is_judged_with_key = matches!(check.rule, Rule::Prose) && !item.value.is_object();
    let weight = match heading.demand {
        Some(Demand::Expected) => check.weight,
        Some(Demand::Required | Demand::Forbidden) => Weight { is_required: true, ..check.weight },
        Some(Demand::Bonus) => Weight::BONUS,
        None if is_judged_with_key && heading.is_plain_expectation() => check.weight,
        None => return Err(unclear(heading, item)),
    };
    Ok(Check { weight, ..check })
}

fn unclear(Heading { key, .. }: &Heading, item: &Node<'_>) -> Problem {
    item.problem(format!("`{key}` does not say whether its checks must hold or must not"))
        .note("name it `must` or `should` if they must, or `should_not` if they must not")
        .note("if it is only a note, list it in the setting `note_keys`")
}

fn negated_twice(Heading { key, .. }: &Heading, item: &Node<'_>) -> Problem {
    item.problem(format!("this check is negated, and `{key}` negates it again"))
        .note("move it to `assertions`, and write there what must hold")
}
