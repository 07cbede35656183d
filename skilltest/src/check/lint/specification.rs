//! The rules of the agentskills.io specification for a `SKILL.md`.

use super::problems::Lint;
use crate::document::Node;
use crate::problem::{Location, Problem, list};
use crate::settings::{LintSettings, Project};
use crate::suite::Skill;

const KEYS: &[&str] =
    &["name", "description", "license", "compatibility", "metadata", "allowed-tools"];

pub(super) fn frontmatter(
    lint: &mut Lint,
    keys: &Node<'_>,
    skill: &Skill,
    settings: &LintSettings,
    project: &Project,
) {
    // Hosts take keys exactly as they are spelt.
    let get = |name: &str| keys.entries().find(|(key, _)| *key == name).map(|(_, node)| node);
    let text = |name: &str| get(name).and_then(|node| node.text().ok()).unwrap_or_default();
    let length = |name: &str| text(name).trim().chars().count();
    for required in ["name", "description"].into_iter().filter(|key| length(key) == 0) {
        lint.errors.push(keys.problem(format!("the frontmatter has no `{required}`")));
    }

    let (name, host_limit) = (text("name"), settings.max_description_chars);
    let is_well_formed = name.split('-').all(|word| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
    });
    // A skill at the root lies in whatever folder its clone was given.
    let is_misplaced = !skill.folder.ends_with(&name) && skill.folder != project.root;
    let is_all_text = |node: Node<'_>| {
        node.value.as_object().is_some_and(|map| map.values().all(|value| value.is_string()))
    };
    let rules = [
        ("name", length("name") > 64, "is longer than 64 characters".to_owned()),
        (
            "name",
            !is_well_formed,
            "should be lower-case letters and digits, with single hyphens between them".to_owned(),
        ),
        ("name", is_misplaced, "differs from the folder's name".to_owned()),
        (
            "description",
            length("description") > 1024,
            format!("has {} characters, and the specification allows 1024", length("description")),
        ),
        (
            "description",
            length("description") > host_limit,
            format!("is cut off after {host_limit} characters by hosts (`max_description_chars`)"),
        ),
        (
            "description",
            text("description").contains(['<', '>']),
            "holds `<` or `>`, which some hosts refuse".to_owned(),
        ),
        (
            "compatibility",
            !(1..=500).contains(&length("compatibility")),
            "should be text of 1 to 500 characters".to_owned(),
        ),
        (
            "metadata",
            !get("metadata").is_some_and(is_all_text),
            "should map keys to text".to_owned(),
        ),
        (
            "allowed-tools",
            length("allowed-tools") == 0,
            "should be one text, with spaces between the tools".to_owned(),
        ),
    ];
    let broken = rules.into_iter().filter(|(_, is_broken, _)| *is_broken);
    lint.warnings.extend(
        broken.filter_map(|(key, _, rule)| Some(get(key)?.problem(format!("`{key}` {rule}")))),
    );

    let others: Vec<(&str, Node<'_>)> =
        keys.entries().filter(|(key, _)| !KEYS.contains(key)).collect();
    if let Some((_, first)) = others.first() {
        let others = list(others.iter().map(|(key, _)| key));
        lint.warnings.push(first.problem(format!(
            "the specification has no {others}, so strict hosts refuse the skill"
        )));
    }
}

pub(super) fn file(lint: &mut Lint, text: &str, skill: &Skill, here: &Location) {
    let lines = text.lines().count();
    let rules = [
        (
            !skill.file.ends_with(Skill::FILE),
            "some hosts find the file only if it is named `SKILL.md`".to_owned(),
        ),
        (
            lines > 500,
            format!("the file has {lines} lines, and the specification advises at most 500"),
        ),
    ];
    lint.warnings.extend(
        rules
            .into_iter()
            .filter(|(is_broken, _)| *is_broken)
            .map(|(_, rule)| Problem::new(rule).at(here.clone())),
    );
}
