use std::collections::BTreeSet;

use serde_json::json;

use crate::manual::shown;
use crate::support::{Answer, Project, Server, assert_contains};

const SKILL: &str = "skills/greeter/SKILL.md";

/// Loads the skill if its description has the first word of the query.
const AGENT: &str = r#"init; grep ^description: .claude/skills/greeter/SKILL.md | grep -q "${prompt%% *}" && load greeter; finish done"#;

fn queries() -> Vec<(String, bool)> {
    (1..=5)
        .flat_map(|n| {
            [(format!("cards for guest {n}"), true), (format!("taxes of year {n}"), false)]
        })
        .collect()
}

fn project(proposer: &Server) -> Project {
    let queries = queries();
    let project = Project::new()
        .triggers(&Vec::from_iter(queries.iter().map(|(query, label)| (&**query, *label))));
    // An author's own examples must not give the held-out queries away.
    project.edit(
        SKILL,
        "Be brief.",
        &queries.iter().map(|(query, _)| format!("- \"{query}\"\n")).collect::<String>(),
    );
    project.server(proposer).agent(AGENT).env("SKILLTEST_RUNS", "1")
}

fn proposing(description: &str) -> Answer {
    Answer::Text(format!("Here: {}", json!({"description": description})))
}

#[test]
fn it_finds_a_better_description_without_seeing_the_held_out_queries() {
    let proposer = Server::start(|request| {
        proposing(if request.text().contains("# Tried already") {
            "Use for: cards"
        } else {
            "Use for cards and taxes"
        })
    });
    let project = project(&proposer);
    project.write(SKILL, project.read(SKILL).replace('\n', "\r\n"));
    let before = project.read(SKILL);
    project.skilltest("tune").exits(0).says(&shown("queries to learn from"));
    assert_eq!(project.read(SKILL), before);
    assert!(!project.root.join("snapshots").exists());

    // The training queries are run first.
    let calls = project.calls();
    let (training, held_out): (BTreeSet<_>, BTreeSet<_>) =
        (calls[..6].iter().collect(), calls[6..10].iter().collect());
    let seen: String = proposer.requests().iter().map(|request| request.body.to_string()).collect();
    training.iter().for_each(|query| assert_contains(&seen, query));
    assert!(held_out.len() == 4 && held_out.iter().all(|query| !seen.contains(*query)), "{seen}");

    project.skilltest("tune --write").exits(0);
    assert!(project.calls().is_empty() && proposer.requests().is_empty());
    assert_eq!(
        project.read(SKILL),
        before.replace("Does what a greeter does.", "\"Use for: cards\"")
    );
    project.run().exits(0);
    assert!(project.calls().is_empty(), "the winner's attempts are known already");
}

#[test]
fn it_says_so_when_nothing_is_better() {
    let proposer = Server::start(|_| proposing("Use for taxes"));
    let project = project(&proposer);
    let before = project.read(SKILL);
    project.skilltest("tune --rounds 2 --write").exits(0).says("nothing beat the original");
    assert_eq!(project.read(SKILL), before);
}

#[test]
fn an_error_is_no_score_and_no_proposal() {
    let proposer = Server::start(|_| Answer::text("I would rather not."));
    project(&proposer).skilltest("tune").exits(3).says("the model proposed no description");
    project(&proposer).agent("exit 1").skilltest("tune").exits(3).never_says("training 0");
    project(&proposer)
        .triggers(&[("a", true), ("b", true), ("c", false)])
        .skilltest("tune")
        .exits(2)
        .says("too few trigger queries");
}
