//! Reads keys that no format defines, and whose names say that they hold checks, such as
//! `expected_repo_state` and `forbidden_behaviors`.

use super::arguments::tool_used;
use super::field::LOADS;
use super::suite_file::SuiteFile;
use super::{check, checklist, keys};
use crate::document::{Node, RowSyntax, Syntax, UnreadKey};
use crate::problem::Result;
use crate::suite::case::Case;
use crate::suite::check::{Check, Rule, Weight};

/// How the words of such a key begin.
const DEMANDS: &[&str] = &[
    "expect",
    "assert",
    "check",
    "criteri",
    "must",
    "should",
    "judge",
    "rubric",
    "required",
    "success",
    "acceptance",
];
const PROHIBITIONS: &[&str] =
    &["forbid", "avoid", "anti", "prohibit", "disallow", "banned", "reject", "unexpected"];
const BONUSES: &[&str] = &["bonus", "optional", "nice"];
const NEGATIONS: &[&str] = &["not", "no", "never"];

/// With one of these words, a key is about what the case needs or how it is graded, and not about its result.
const OTHER_MATTERS: &[&str] = &[
    "env",
    "model",
    "threshold",
    "score",
    "rate",
    "mode",
    "type",
    "trigger",
    "fail",
    "failure",
    "checkout",
    "checksum",
    "checkpoint",
];

/// What the name of a key says about the checks under it.
#[derive(Clone)]
struct Heading {
    words: Vec<String>,
}

pub(super) fn has_any(entry: &Node<'_>) -> bool {
    entry.entries().any(|(key, node)| !node.is_blank() && Heading::of(key).is_some())
}

/// A single sentence under such a key is often a note, so it counts only if nothing else is checked.
/// A cell of a table cannot hold a list, and always counts.
pub(super) fn read(entry: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let (lists, sentences): (Vec<_>, Vec<_>) = headed(entry, suite)
        .partition(|(_, node)| node.is_structured() || suite.rows() == Some(RowSyntax::Table));
    let is_needed = lists.is_empty() && !case.grading.has_checks();
    for (heading, node) in lists.into_iter().chain(sentences.into_iter().filter(|_| is_needed)) {
        let checks = heading.checks(&node.taken(), suite)?;
        for check in &checks {
            if let (Rule::SkillLoaded(Some(skill)), false) = (&check.rule, check.negated) {
                case.environment.skills.push((skill.clone(), check.origin.clone()));
            }
        }
        case.grading.implied.extend(checks);
    }
    Ok(())
}

/// The checks at the top of a file, which hold for all its cases. An item may name a file of them.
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
                checks.push(heading.check(&item, suite)?);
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
                    checks.extend(heading.checks(&list, suite)?);
                }
            }
            if checks.len() == before {
                return Err(item.problem("this file has no list of checks"));
            }
        }
    }
    Ok(checks)
}

/// The keys of `entry` that are still unread and are named like checks. A misspelt key is left to be reported.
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

impl Heading {
    fn of(key: &str) -> Option<Self> {
        let heading = Self { words: words(key) };
        let is_about_checks =
            [DEMANDS, PROHIBITIONS, BONUSES].iter().any(|starts| heading.has_start(starts));
        (is_about_checks && !key.starts_with('_') && !heading.has(OTHER_MATTERS)).then_some(heading)
    }

    fn has(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&&**word))
    }

    fn has_start(&self, starts: &[&str]) -> bool {
        self.words.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    fn is_negative(&self) -> bool {
        self.has_start(PROHIBITIONS) || self.has(NEGATIONS)
    }

    /// The keys of a mapping carry the heading on.
    fn checks(&self, node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Vec<Check>> {
        let is_one_check = node.has(&["type"]);
        if !node.value.is_object() || is_one_check {
            return node.items().iter().map(|item| self.check(item, suite)).collect();
        }
        let mut checks = Vec::new();
        for (key, inner) in
            node.entries().filter(|(key, inner)| !inner.is_blank() && !key.starts_with('_'))
        {
            if Node::is_one_of(key, LOADS) {
                checks.push(
                    Check::mechanical(Rule::SkillLoaded(None), !inner.flag()?, inner.origin())
                        .required(),
                );
            } else {
                checks.extend(
                    Self { words: [self.words.clone(), words(key)].concat() }
                        .checks(&inner, suite)?,
                );
            }
        }
        Ok(checks)
    }

    fn check(&self, item: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Check> {
        let (is_negative, name) =
            (self.is_negative(), item.value.as_str().filter(|text| !text.contains(' ')));
        let mechanical = |rule| Check::mechanical(rule, is_negative, item.origin());
        let check = match name {
            Some(_) if self.has(&["tool", "tools"]) => mechanical(tool_used(item)?),
            Some(skill) if self.has(&["skill", "skills"]) => {
                mechanical(Rule::SkillLoaded(Some(skill.to_owned())))
            }
            _ if item.value.is_object() => {
                let check = check::read(item, suite)?;
                let is_avoided_already = item.value["type"] == "avoid";
                if is_negative && !is_avoided_already { check.avoided() } else { check }
            }
            _ => {
                let (verb, heading) =
                    (if is_negative { "avoids" } else { "meets" }, self.words.join(" "));
                Check::prose(
                    format!("The result {verb} this ({heading}): {}", item.text()?),
                    item.origin(),
                )
            }
        };
        let is_required = is_negative || self.has(&["must", "required"]);
        let weight = if self.has_start(BONUSES) {
            Weight::BONUS
        } else {
            Weight { is_required: is_required || check.weight.is_required, ..check.weight }
        };
        Ok(Check { weight, ..check })
    }
}

/// `mustNot` and `must_not` both give `must` and `not`.
fn words(key: &str) -> Vec<String> {
    let (mut spaced, mut is_after_small) = (String::new(), false);
    for letter in key.chars() {
        spaced.extend((letter.is_uppercase() && is_after_small).then_some(' '));
        spaced.extend(letter.to_lowercase());
        is_after_small = letter.is_lowercase();
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
