//! `skilltest draft`

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::manual::block;
use crate::support::{Answer, Project, Request, Server, assert_contains, files};

const SUITE: &str = "skills/greeter/evals/evals.yaml";

/// Follows the tutorial's skill as far as that is there, and loads it for anything about a card.
pub const AGENT: &str = r#"init; skill=$(cat .claude/skills/greeter/SKILL.md 2>/dev/null)
case $prompt in *card*) [ -n "$skill" ] && load greeter;; esac
quoted() { printf '%s\n' "$skill" | grep "^$1" | cut -d'"' -f2; }
name=$(cat guest.txt 2>/dev/null || printf '%s\n' "$prompt" | awk '{ print $NF }')
finish "$(quoted Start) $name, all the best! $(quoted End)""#;

fn case(id: &str, prompt: &str, texts: &[&str]) -> Value {
    let check = |text| json!({"kind": "output_contains", "path": "", "text": text});
    json!({"id": id, "prompt": prompt, "files": [], "checks": Value::from_iter(texts.iter().map(check))})
}

/// Its first cases forget the skill's closing, and one of their checks is met by any card.
pub fn drafter(request: &Request) -> Answer {
    let text = request.text();
    let task = text.rsplit_once("# Task").map_or("", |(_, task)| task);
    let answer = if task.contains("near_misses") {
        let occasions = [
            "birthday",
            "welcome",
            "farewell",
            "wedding",
            "thank-you",
            "get-well",
            "holiday",
            "retirement",
            "graduation",
            "new-baby",
        ];
        let all = |form: fn(&str) -> String| occasions.map(form);
        json!({
            "should_trigger": all(|occasion| format!("I need a {occasion} card")),
            "near_misses": all(|occasion| format!("Suggest a {occasion} present")),
        })
    } else if task.contains("This conversation") {
        json!({"checks": [{"kind": "output_contains", "text": "Dear Lin", "after_turn": 1}]})
    } else if task.contains("Closing") {
        json!({"cases": [case("signed", "Write and sign a card for Alan", &["Warmly, the team"])]})
    } else if task.contains("6 cases") {
        let mut cases =
            vec![case("by-name", "Write a birthday card for Ada", &["Dear Ada", "Ada"])];
        cases.push(case(
            "from-a-file",
            "Write a card for the person in guest.txt",
            &["Dear Grace"],
        ));
        cases[1]["files"] = json!([{"path": "guest.txt", "content": "Grace\n"}]);
        for (id, name) in [
            ("welcome", "Lin"),
            ("farewell", "Omar"),
            ("wedding", "Zoë"),
            ("thank-you", "Jean-Luc"),
        ] {
            cases.push(case(
                id,
                &format!("Write a {id} card for {name}"),
                &[&format!("Dear {name}")],
            ));
        }
        json!({"cases": cases})
    } else {
        return request.grade(|_| true);
    };
    Answer::Text(answer.to_string())
}

pub fn project(model: &Server) -> Project {
    let skill = block("docs/tutorial.md", "markdown");
    Project::empty().file("skills/greeter/SKILL.md", skill).server(model).agent(AGENT)
}

#[test]
fn an_empty_check_is_marked_and_an_untested_section_gains_a_case() {
    let model = Server::start(drafter);
    let project = project(&model);
    project.skilltest("draft").exits(0).says("tried `by-name` without the skill");
    assert_snapshot!(project.read(SUITE));
    assert_eq!(project.calls().len(), 12);

    project.skilltest("run --filter eval::").exits(0).says("6 passed");
    assert_eq!(project.calls(), [""; 0], "the draft has paid for these attempts");
    project.skilltest("mutate").exits(1).says("With `--draft`");
    project
        .skilltest("mutate --draft")
        .exits(1)
        .says("with 1 case")
        .says("1 passed only with the skill");
    project.skilltest("mutate").exits(0);
}

#[test]
fn a_draft_can_have_any_check_without_a_command_a_conversation_and_documents() {
    let check = |kind: &str, path: &str, text: &str, arguments: &str| json!({"kind": kind, "path": path, "text": text, "arguments": arguments});
    let checks = [
        check("file_contains", "in.xlsx", "=SUM(B2:B4)", ""),
        check("file_matches", "notes.docx", "^Tom & Jerry$", ""),
        check("grep_count", "in.xlsx", "", r#"{"pattern": "007", "min": 1}"#),
        check("max_turns", "", "5", ""),
        json!({"kind": "output_not_matches", "text": "Bye", "after_turn": 1}),
        check("output_matches", "", "(", ""),
        check("output_contains", "", "a", r#"{"type": "command", "command": "touch ran"}"#),
        check("output_matches_schema", "", "", r#"{"schema": "../../secret.json"}"#),
    ];
    let files = json!([{"path": "in.xlsx", "content": "# Sales\nCode,Sum\n007,1\n\nb,2.5\n,=SUM(B2:B4)\n# Empty"}, {"path": "notes.docx", "content": "Hello\nTom & Jerry"}]);
    let case = json!({"id": "a", "prompt": "A card", "replies": ["A card for Ada"], "files": files, "checks": checks});
    let model = Server::start(move |_| Answer::Text(json!({"cases": [case]}).to_string()));
    let project = project(&model);
    project.skilltest("draft --mode eval").exits(0).says("3 could not be used").says("0 failed");
    assert_eq!(project.calls(), ["A card", "A card for Ada", "A card", "A card for Ada"]);
    project.skilltest("run --filter eval").exits(0).says("1 attempt replayed");
}

#[test]
fn a_model_that_proposes_too_many_cases_causes_at_most_twenty_attempts() {
    let cases = Value::from_iter(
        (0..30).map(|number| case("a", &format!("A card for {number}"), &["Dear"])),
    );
    let model = Server::start(move |_| {
        Answer::Text(json!({"cases": cases, "should_trigger": ["A card"]}).to_string())
    });
    let project = project(&model);
    project.skilltest("draft").exits(0);
    assert_eq!(project.calls().len(), 20);
}

#[test]
fn queries_alone_take_one_call_for_each_skill_and_no_attempt() {
    let model = Server::start(drafter);
    let project = project(&model).skill("skills/a").skill("skills/b").case(json!(["Is kind"]));
    project
        .skilltest("draft --mode trigger")
        .exits(0)
        .says("wrote skills/a/evals/triggers.yaml, with 20 queries");
    assert_eq!(
        (model.requests().len(), project.calls().len(), project.list("--mode trigger").len()),
        (3, 0, 60)
    );
    project.skilltest("draft --mode trigger").exits(2).says("every skill has queries already");
}

#[test]
fn a_check_that_nothing_meets_is_marked_too() {
    let model = Server::start(|_| {
        Answer::Text(
            json!({"cases": [case("a", "A card for Ada", &["Dear Ada", "Bonjour"])], "should_trigger": ["A card"]}).to_string(),
        )
    });
    let project = project(&model);
    project.skilltest("draft").exits(0).says("The model proposed only 1 case");
    assert_contains(
        &project.read(SUITE),
        "0 of 1 without.\n      - {type: output_contains, value: Bonjour}",
    );
}

#[test]
fn the_cost_comes_first_and_the_budget_holds() {
    let model = Server::start(drafter);
    let project = project(&model);
    project.skilltest("draft --dry-run").exits(0).says("estimate: $");
    assert!(model.requests().is_empty() && project.calls().is_empty());
    assert!(!project.root.join(SUITE).exists());

    project.skilltest("draft --budget-usd 0.05 --workers 1").exits(3).says("budget");
    assert!(project.calls().len() <= 5);
    assert_contains(&project.read(SUITE), "NOT TRIED");
    assert!(project.read(SUITE).starts_with("# UNFINISHED"));

    project.skilltest("draft").exits(0).says("Of 7 checks, 6 passed only with the skill");
    assert!(
        !project.read(SUITE).contains("NOT TRIED") && project.read(SUITE).starts_with("# A model")
    );
    assert_eq!(model.requests().len(), 2, "the cases and the queries are each asked for once");
    project.skilltest("draft skills/greeter --recordings off").exits(2).says("`--recordings auto`");
}

#[test]
fn it_overwrites_nothing() {
    let (model, mine) = (Server::start(drafter), "- {query: Hello, should_trigger: true} # mine");
    let project = project(&model).file(SUITE, mine);
    project.skilltest("draft").exits(2).says("every skill has evals already");
    project.skilltest("draft skills/greeter").exits(0);
    let drafted = project.read("skills/greeter/evals/draft.yaml");
    project.skilltest("draft skills/greeter").exits(2).says("draft.yaml` exists already");
    assert_eq!(
        [project.read(SUITE), project.read("skills/greeter/evals/draft.yaml")],
        [mine, &drafted]
    );
}

#[test]
fn an_edit_made_while_it_works_is_kept() {
    let model = Server::start(drafter);
    let project =
        project(&model).agent(&format!("echo '# mine' >>$outside/project/{SUITE}\n{AGENT}"));
    project.skilltest("draft").exits(3).says("has been changed meanwhile");
    assert!(project.read(SUITE).ends_with("# mine\n"));
}

#[test]
fn with_no_model_it_writes_a_starter_that_cannot_pass() {
    let project = Project::new().env("ANTHROPIC_API_KEY", "");
    project.run().exits(2).says("`skilltest draft` writes a first suite");
    project.skilltest("draft").exits(0).says("starter suite");
    assert_contains(&project.read(SUITE), "Does what a greeter does.");

    let project = project.env("ANTHROPIC_API_KEY", "key").agent("init; load greeter; finish done");
    let run = project.run().exits(3);
    assert!(run.records().iter().all(|record| record["status"] == "error"), "{}", run.text);
    assert!(project.calls().is_empty());

    let model = Server::start(drafter);
    project
        .server(&model)
        .skilltest("draft")
        .exits(0)
        .says("wrote skills/greeter/evals/evals.yaml, with 6 cases");
}

#[test]
fn scenarios_in_prose_become_cases_and_are_no_longer_warned_of() {
    let model = Server::start(|request| {
        assert_contains(&request.text(), "Expected: the card names Ada");
        Answer::Text(json!({"cases": [case("ada", "A card for Ada", &["Dear Ada"])]}).to_string())
    });
    let prose = "## Scenario 1\n\nPrompt: A card for Ada\n\nExpected: the card names Ada\n";
    let project = project(&model).file("skills/greeter/evals/scenarios.md", prose);
    project.run().says("skilltest draft --from");
    project.skilltest("draft --from skills/greeter/evals/scenarios.md").exits(0);
    project.run().exits(0).has("eval::", "passed").never_says("scenarios.md");
}

#[test]
fn a_model_can_plant_no_command_and_no_file_outside_the_case() {
    let with_file = |path: &str| {
        let mut case = case(path, path, &["Dear"]);
        case["files"] = json!([{"path": path}]);
        case
    };
    let mut cases =
        Vec::from(["../out.txt", "/tmp/out.txt", ".claude/settings.json"].map(with_file));
    cases.push(case("../../x", "A card for Ada", &["Dear Ada"]));
    cases[3]["checks"]
        .as_array_mut()
        .unwrap()
        .push(json!({"kind": "command", "text": "touch ran"}));
    let model = Server::start(move |_| {
        Answer::Text(format!("Sure {{!}} {} Hope {{this}} helps", json!({"cases": cases})))
    });
    let project = project(&model);
    project.skilltest("draft").says("4 could not be used");
    let suite = project.read(SUITE);
    assert!(
        suite.contains("Dear Ada") && !suite.contains("files:") && !suite.contains("touch"),
        "{suite}"
    );
    assert_eq!(
        files(&project.root.join("skills")),
        ["greeter/SKILL.md", "greeter/evals/evals.yaml"]
    );
}

#[test]
fn a_model_that_proposes_nothing_leaves_no_suite() {
    let model = Server::start(|_| Answer::text("I would rather not."));
    let project = project(&model);
    project.skilltest("draft").exits(3).says("it said: I would rather not.");
    assert!(!project.root.join(SUITE).exists());
}
