//! The manual says what the program does.

use crate::support::{Project, Server, assert_contains, repository};

fn page(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

/// The first block of `language` on a page.
pub fn block(path: &str, language: &str) -> String {
    page(path)
        .split_once(&format!("```{language}\n"))
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
        .to_owned()
}

/// The output that `docs/trust.md` shows, found by some words in it.
#[track_caller]
pub fn shown(words: &str) -> String {
    let page = page("docs/trust.md");
    page.split("```text\n")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0)
        .find(|block| block.contains(words))
        .unwrap()
        .to_owned()
}

#[test]
fn the_readmes_suite_gives_the_readmes_failure() {
    let judge = Server::judge();
    let project = Project::empty()
        .skill("skills/release-notes")
        .file("skills/release-notes/evals/evals.yaml", block("README.md", "yaml"))
        .server(&judge)
        .agent("init; load release-notes; touch notes.txt; finish done");
    project
        .skilltest("run --output out")
        .has("trigger::", "passed")
        .says(&block("README.md", "text"));
}

#[test]
fn every_setting_is_in_the_manual() {
    let help = Project::empty().skilltest("--help").exits(0).stdout;
    let flags = help
        .split_once("Settings")
        .unwrap()
        .1
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--"));
    let keys: Vec<String> =
        flags.map(|flag| flag.split([' ', '[']).next().unwrap().replace('-', "_")).collect();
    assert!(keys.len() > 30);
    keys.iter().for_each(|key| assert_contains(&page("docs/settings.md"), &format!("`{key}`")));
}
