//! A library of many skills, which compete for queries and for room in the agent's listing.

use serde_json::json;

use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Server, assert_contains};

#[test]
#[ignore = "needs Claude Code"]
fn two_commands_show_who_takes_whose_queries_and_who_lost_a_description() {
    // The model chooses the skill whose description has the query's word, or else the first.
    let server = Server::start(|request| {
        let text = request.text();
        let word = |after: &str| text.split_once(after).map(|(_, rest)| &rest[..2]);
        match word("Do topic") {
            None => Answer::Text(
                json!({"should_trigger": [format!("Do topic{}", word("About topic").unwrap())]})
                    .to_string(),
            ),
            Some(number) if request.body.to_string().contains(&format!("About topic{number}")) => {
                steps(request, &[("Skill", json!({"skill": format!("s{number}")}))])
            }
            Some(_) => steps(request, &[("Skill", json!({"skill": "s10"}))]),
        }
    });
    let skill = |number| {
        format!(
            "---\nname: s{number}\ndescription: About topic{number} {}\n---\nBe brief.\n",
            "and more ".repeat(43)
        )
    };
    let project = (10..16).fold(Project::empty(), |project, number| {
        project.file(&format!("skills/s{number}/SKILL.md"), skill(number))
    });
    let project = with_claude(project, &server)
        .file("skilltest.yaml", "{model: claude-haiku-4-5, runs: 1, lint: 'on'}")
        .env("SKILLTEST_LINT", "on");
    project.skilltest("draft --mode trigger").exits(0);
    let output = project
        .skilltest("run --competitors all")
        .exits(1)
        .says("the agent listed this skill without its description");
    let output =
        output.says("s14          s10            1 of 1    listed without its description");
    let output = output
        .says("2 skills would be listed without a description: `s14`, `s15`")
        .says("10 passed, 2 failed");
    assert_contains(
        &output.read("report.html"),
        "<tr><td>s15<td>s10<td>1 of 1<td>listed without its description",
    );
}
