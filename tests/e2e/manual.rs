//! The manual says what the program does.

use regex::Regex;

use crate::support::{Project, Server, assert_contains, files, repository};

fn page(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

/// The language and the text of each block of code on a page.
pub fn blocks(path: &str) -> Vec<(String, String)> {
    let page = page(path);
    let fenced =
        page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, text)| (language.to_owned(), format!("{text}\n"))).collect()
}

/// The first block of `language` on a page.
#[track_caller]
pub fn block(path: &str, language: &str) -> String {
    blocks(path).into_iter().find(|block| block.0 == language).unwrap().1
}

/// The output that `docs/trust.md` shows, found by some words in it.
#[track_caller]
pub fn shown(words: &str) -> String {
    blocks("docs/trust.md")
        .into_iter()
        .find(|(language, text)| language == "text" && text.contains(words))
        .unwrap()
        .1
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
    let help = Project::empty().skilltest("run --help").exits(0).stdout;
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

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let code = Regex::new(r"(?s)```.*?```|`[^`\n]*\]\([^`\n]*`").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    let pages = files(&repository().join("docs")).into_iter().filter(|file| file.ends_with(".md"));
    let mut broken = Vec::new();
    for path in pages.map(|file| format!("docs/{file}")).chain(["README.md".to_owned()]) {
        let own = repository().join(&path);
        for found in link.captures_iter(&code.replace_all(&page(&path), "")) {
            let target =
                if found[1].is_empty() { own.clone() } else { own.with_file_name(&found[1]) };
            let text = std::fs::read_to_string(&target).unwrap_or_default();
            let has = |wanted: &str| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            if !target.exists() || found.get(2).is_some_and(|wanted| !has(wanted.as_str())) {
                broken.push(format!("{path}: {}", &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
