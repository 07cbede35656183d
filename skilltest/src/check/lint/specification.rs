//! The rules of the agentskills.io specification for a `SKILL.md`.

use super::problems::LintFindings;
use crate::document::Node;
use crate::problem::{Location, Problem, list};
use crate::settings::{LintSettings, Project};
use crate::suite::Skill;

const KEYS: &[&str] =
    &["name", "description", "license", "compatibility", "metadata", "allowed-tools"];

pub(super) fn frontmatter(
    lint: &mut LintFindings,
    keys: &Node<'_>,
    skill: &Skill,
    settings: &LintSettings,
    project: &Project,
) {
    // Hosts match keys exactly, so no other spelling is accepted here.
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
    // A skill at the project's root is exempt, since a clone's folder can have any name.
    let is_misplaced = !skill.folder.ends_with(&name) && skill.folder != project.root;
    let is_all_text = |node: Node<'_>| {
        node.value.as_object().is_some_and(|map| map.values().all(|value| value.is_string()))
    };
    let mut warn = |key: &str, is_broken: bool, rule: &str| {
        if is_broken && let Some(node) = get(key) {
            lint.warnings.push(node.problem(format!("`{key}` {rule}")));
        }
    };
    warn("name", length("name") > 64, "is longer than 64 characters");
    let rule = "should be lower-case letters and digits, with single hyphens between them";
    warn("name", !is_well_formed, rule);
    warn("name", is_misplaced, "differs from the folder's name");

    let chars = length("description");
    let rule = format!("has {chars} characters, and the specification allows 1024");
    warn("description", chars > 1024, &rule);
    let rule =
        format!("is cut off after {host_limit} characters by hosts (`max_description_chars`)");
    warn("description", chars > host_limit, &rule);
    let has_brackets = text("description").contains(['<', '>']);
    warn("description", has_brackets, "holds `<` or `>`, which some hosts refuse");

    let rule = "should be text of 1 to 500 characters";
    warn("compatibility", !(1..=500).contains(&length("compatibility")), rule);
    warn("metadata", !get("metadata").is_some_and(is_all_text), "should map keys to text");
    let rule = "should be one text, with spaces between the tools";
    warn("allowed-tools", length("allowed-tools") == 0, rule);

    let others: Vec<(&str, Node<'_>)> =
        keys.entries().filter(|(key, _)| !KEYS.contains(key)).collect();
    if let Some((_, first)) = others.first() {
        let others = list(others.iter().map(|(key, _)| key));
        let message =
            format!("the specification has no {others}, so strict hosts refuse the skill");
        lint.warnings.push(first.problem(message));
    }
}

pub(super) fn file(lint: &mut LintFindings, text: &str, skill: &Skill, here: &Location) {
    let mut warn = |message: &str| lint.warnings.push(Problem::new(message).at(here.clone()));
    if !skill.file.ends_with(Skill::FILE) {
        warn("some hosts find the file only if it is named `SKILL.md`");
    }
    let lines = text.lines().count();
    if lines > 500 {
        warn(&format!("the file has {lines} lines, and the specification advises at most 500"));
    }
}
