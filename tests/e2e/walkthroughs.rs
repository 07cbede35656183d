//! The commands in the tutorial and in the companion skill, run in their order.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use regex::Regex;

use crate::drafting::{drafter, project};
use crate::manual::{block, blocks};
use crate::support::{Project, Server};

fn user(model: &Server) -> Project {
    let project = project(model).link("skilltest", Path::new(env!("CARGO_BIN_EXE_skilltest")));
    project.write("../home/.gitconfig", "[user]\nname = t\nemail = t@example.com\n");
    project
        .shell(
            "git init --quiet --initial-branch main && git commit --quiet --allow-empty -m start",
        )
        .exits(0);
    project.env("SKILLTEST_LINT", "").env("SKILLTEST_WORKERS", "1")
}

/// What a command prints before it waits for the browser.
fn served(project: &Project) -> String {
    let mut server = project.skilltest_command("review").stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(server.stdout.take().unwrap()).lines().take(2);
    let text = String::from_iter(lines.map(|line| line.unwrap() + "\n"));
    server.kill().and_then(|()| server.wait()).unwrap();
    text
}

/// A line `...` stands for any lines. Times, ports, the names of runs and the sandbox may differ.
fn pattern(shown: &str) -> Regex {
    let changing =
        Regex::new(r"\d+\\\.\d s|\d{8}\\-\d{6}\\-\d+|127\\\.0\\\.0\\\.1:\S+|sandboxed").unwrap();
    let line = |line: &str| match line.trim() {
        "..." => r"(?:.*\n)*".to_owned(),
        _ => changing.replace_all(&regex::escape(line), ".+").into_owned() + r"\n",
    };
    Regex::new(&format!("^{}$", String::from_iter(shown.lines().map(line)))).unwrap()
}

fn apply(diff: &str, project: &Project) {
    let (file, changes) = diff.strip_prefix("--- ").unwrap().split_once('\n').unwrap();
    let side = |sign| {
        String::from_iter(
            changes.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix(sign)?))),
        )
    };
    project.edit(file, &side('-'), &side('+'));
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let model = Server::start(drafter);
    let (project, mut commands) = (user(&model), 0);
    let said = ["A card for Lin", "No, it must begin with Dear"]
        .map(|text| serde_json::json!({"type": "user", "message": {"content": text}}));
    project.write(
        "../home/.claude/projects/cards/54d6adb9.jsonl",
        format!("{}\n{}\n", said[0], said[1]),
    );
    for (language, text) in blocks("docs/tutorial.md") {
        if language == "diff" {
            apply(&text, &project);
        }
        for step in format!("\n{text}").split("\n$ ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = if line == "skilltest review" {
                served(&project)
            } else {
                project.shell(line).text
            };
            assert!(pattern(shown).is_match(&printed), "`{line}` printed:\n{printed}");
            commands += 1;
        }
    }
    assert!(commands > 10);
}

#[test]
fn every_command_of_the_companion_skill_works() {
    let model = Server::start(drafter);
    let project = user(&model);
    let scripts = blocks("skills/skilltest/SKILL.md");
    let lines = Vec::from_iter(scripts.iter().flat_map(|(_, script)| script.lines()));
    assert!(lines.len() > 10);
    for line in lines {
        // Until there is a draft, these two rightly miss the evals.
        let code = match line.split(' ').nth(1) {
            Some("doctor") => 3,
            Some("list") => 2,
            _ => 0,
        };
        project.shell(line).exits(code);
        project.commit("step");
    }

    let suite = block("skills/skilltest/references/suites.md", "yaml");
    project.write("skills/greeter/evals/evals.yaml", suite);
    project.skilltest("run --dry-run").exits(0).says("from-a-list").never_says("warning");
}
