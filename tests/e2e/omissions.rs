//! No key and no file of tests is dropped in silence.

use serde_json::{Value, json};

use crate::support::{Project, Server};

const AGENT: &str =
    r#"init; load greeter; finish "Hello Ada $(ls .claude/skills/greeter | paste -sd' ' -)""#;

fn word(rng: &mut fastrand::Rng) -> String {
    (0..8).map(|_| char::from(*rng.choice(b"bdfgjkqwxz").unwrap())).collect()
}

#[test]
fn any_unknown_structured_key_is_mentioned_and_stops_its_case() {
    // Each file has a valid case, and the pointers of the mappings in it.
    let files = [
        (
            "evals.json",
            json!([{"prompt": "Hi", "files": [{"path": "a", "content": "b"}], "checks": [{"text": "Is polite"}, {"type": "contains", "value": "H"}]}]),
            &["/0", "/0/files/0", "/0/checks/0", "/0/checks/1"][..],
        ),
        ("triggers.json", json!([{"query": "Hi", "should_trigger": true}]), &["/0"]),
        (
            "eval.yaml",
            json!({"defaults": {}, "stimuli": [{"name": "a", "prompt": "Hi", "environment": {}, "graders": [{"type": "completed", "config": {}}]}]}),
            &[
                "",
                "/defaults",
                "/stimuli/0",
                "/stimuli/0/environment",
                "/stimuli/0/graders/0",
                "/stimuli/0/graders/0/config",
            ],
        ),
        (
            "eval.yaml",
            json!({"config": {}, "tasks": [{"id": "a", "inputs": {"prompt": "Hi"}, "expected": {"should_trigger": true}}]}),
            &["", "/config", "/tasks/0", "/tasks/0/inputs", "/tasks/0/expected"],
        ),
        (
            "eval.yaml",
            json!({"defaults": {}, "tasks": [{"name": "a", "instruction": "Hi", "graders": [{"type": "llm_rubric", "rubric": "Polite"}]}]}),
            &["", "/defaults", "/tasks/0", "/tasks/0/graders/0"],
        ),
        (
            "a.eval.yaml",
            json!({"sandbox": {}, "tasks": [{"name": "a", "prompt": "Hi", "expect": "It is polite"}]}),
            &["", "/sandbox", "/tasks/0"],
        ),
        (
            "a/case.yaml",
            json!({"execution": {"prompt": "Hi"}, "graders": [{"type": "llm", "criteria": "Polite"}]}),
            &["", "/execution", "/graders/0"],
        ),
    ];
    let (mut project, mut rng, mut keys) =
        (Project::empty().agent(AGENT), fastrand::Rng::with_seed(19), Vec::new());
    for (name, valid, pointers) in &files {
        for pointer in pointers.iter().flat_map(|pointer| [pointer; 3]) {
            let (key, mut suite) = (word(&mut rng), valid.clone());
            suite.pointer_mut(pointer).unwrap()[&key] =
                rng.choice([json!(["x"]), json!({"a": 1}), json!([{"a": [2]}])]).unwrap();
            project = project
                .skill(&format!("skills/{key}"))
                .file(&format!("skills/{key}/evals/{name}"), suite.to_string());
            keys.push(key);
        }
    }
    let output = project.run().exits(3);
    for key in keys {
        let record = output.record(&key);
        assert!(
            record["status"] == "error"
                && record["message"].as_str().unwrap().contains(&format!("`{key}`")),
            "{record:#}"
        );
    }
    assert_eq!(project.calls(), [""; 0]);
}

#[test]
fn any_file_of_tests_is_run_or_named_and_never_staged() {
    let contents = [
        ("json", r#"{"testCases": [{"query": "Hi", "expectedBehavior": ["Is polite"]}]}"#),
        ("json", r#"{"things": [{"ask": "Hi", "want": "A greeting"}]}"#),
        ("json", r#"[{"prompt": "Hi", "rubric": ["#),
        ("yaml", "tests:\n- vars: {ask: Hi}\n  assert: [{type: icontains, value: a}]"),
        ("yml", "id: a\ninputs: {prompt: Hi}"),
        ("jsonl", r#"{"prompt": "Hi", "criteria": ["Is polite"]}"#),
        ("csv", "id,should_trigger,prompt\n1,true,Hi"),
        ("tsv", "ask\twant\nHi\tA greeting"),
        ("md", "## Scenario 1\n**Prompt:** Hi\n**Expected:** A greeting"),
        ("txt", "Query: Hi\nShould greet"),
    ];
    let (mut project, mut rng, mut stems) = (
        Project::new().agent(AGENT).case(json!(["contains 'Ada'"])),
        fastrand::Rng::with_seed(20),
        Vec::new(),
    );
    for (extension, content) in contents.iter().flat_map(|file| [file; 6]) {
        let folder = rng
            .choice([
                "skills/greeter",
                "skills/greeter/evals",
                "evals/greeter",
                "skills/greeter/evals/more",
                "evals",
            ])
            .unwrap();
        let stem = word(&mut rng);
        let name = rng
            .choice([
                format!("{stem}-tests"),
                format!("test_{stem}"),
                format!("{stem}.scenarios"),
                format!("Eval {stem}"),
            ])
            .unwrap();
        project = project.file(&format!("{folder}/{name}.{extension}"), content);
        stems.push(stem);
    }
    let listed = project.skilltest("list").exits(0);
    for stem in stems {
        assert!(listed.text.contains(&stem), "`{stem}` is not in:\n{}", listed.text);
    }
    let output = project.skilltest("run --exact --filter greeter::eval::1").exits(0);
    assert_eq!(output.record("")["attempts"][0]["output"], "Hello Ada SKILL.md");
}

#[test]
fn a_reference_about_testing_stays_with_its_skill() {
    let project = Project::new()
        .agent(AGENT)
        .case(json!(["contains 'scenarios.md'"]))
        .file("skills/greeter/scenarios.md", "Given a guest\nThen greet");
    project.edit("skills/greeter/SKILL.md", "Be brief.", "See scenarios.md.");
    project.run().exits(0).never_says("warning");
}

#[test]
fn known_formats_that_are_not_run_say_what_to_do() {
    let project = Project::new()
        .case(json!(["Is polite"]))
        .file("tasks/tide/task.toml", "")
        .file("tasks/tide/instruction.md", "Hi")
        .file("evals/promptfooconfig.yaml", "providers: [a]\nprompts: [b]")
        .file("evals/scenarios.md", "Prompt: Hi\nExpected: Ho")
        .file("evals/more.md", "Prompt: Hi\nExpected: Ho")
        .file("evals/README.md", "Prompt: Hi\nExpected: Ho");
    insta::assert_snapshot!(project.skilltest("list").exits(0).text);
}

#[test]
fn a_projects_own_notes_can_be_named() {
    let project = Project::new().agent(AGENT).evals(
        json!([{"prompt": "Hi", "checks": ["contains 'Ada'"], "owners": ["ada"], "risk": "low"}]),
    );
    project
        .run()
        .exits(3)
        .says("`owners` is not understood")
        .says("`risk` at skills/greeter/evals/evals.json:");
    project.skilltest("run --note-keys owners,risk").exits(0).never_says("warning");
}

#[test]
fn a_bad_check_costs_its_own_case_and_no_filter_hides_a_broken_file() {
    let project = Project::new()
        .agent(AGENT)
        .evals(json!([{"id": "fine", "prompt": "Hi", "checks": ["contains 'Ada'"]}, {"id": "odd", "prompt": "Ho", "checks": [{"type": "sparkles", "value": 1}]}]));
    project
        .run()
        .exits(3)
        .has("eval::fine", "passed")
        .has("eval::odd", "error")
        .says("unknown check type `sparkles`");
    project.write("skills/greeter/evals/triggers.json", "[{");
    project
        .skilltest("run --filter fine")
        .exits(0)
        .says("the filter leaves out `greeter::load::triggers.json`");
}

#[test]
fn lists_that_are_named_like_checks_are_checked() {
    let server = Server::judge();
    let case = json!({"prompt": "Hi", "expected_repo_state": ["Is clean"], "forbiddenBehaviors": ["Shouts"], "expect_tools": ["Bash"], "judge": [{"check": "Names a time", "weight": 1}]});
    let output = Project::new()
        .server(&server)
        .agent(AGENT)
        .evals(json!({"global_criteria": ["Is short"], "evals": [case]}))
        .run()
        .exits(1);
    insta::assert_snapshot!(output.outcomes());
}

#[test]
fn a_name_does_not_decide_what_a_file_is() {
    let case = json!({"prompt": "Hi", "rubric": ["Is polite"]}).to_string();
    let project = Project::empty()
        .skill("skills/tide-feedback")
        .skill("skills/doc-retrieval")
        .file("evals/tide-feedback.json", &case)
        .file("evals/doc-retrieval.eval.yaml", format!("quality_evals: [{case}]"));
    let kinds = project
        .list("--json")
        .into_iter()
        .map(|row| serde_json::from_str::<Value>(&row).unwrap()["kind"].to_string());
    assert_eq!(Vec::from_iter(kinds), ["\"eval\""; 2]);
}

#[test]
fn inputs_are_found_from_the_folders_above_the_suite() {
    let case = |id: &str, more: Value| json!({"id": id, "prompt": "Hi", "files": more, "checks": [{"type": "file_exists", "path": "**/port.csv"}]});
    let project =
        Project::new().agent(AGENT).file("skills/shared/port.csv", "noon").evals(json!([
            case("above", json!(["shared/port.csv"])),
            case("dots", json!(["../shared/port.csv"]))
        ]));
    project.run().exits(0);
}

#[test]
fn the_seeds_own_settings_count() {
    let project = Project::new()
        .agent(AGENT)
        .case(json!(["contains 'Ada'"]))
        .triggers(&[("Greet", true)])
        .file("_bmad/bmb/config.yaml", "bmad_builder_reports: \"{project-root}/reports\"\n");
    let output = project
        .skilltest("run --mode trigger --eval-ids 1")
        .exits(0)
        .says("does nothing with `--mode trigger`");
    assert!(output.folder.starts_with(project.root.join("reports")), "{}", output.text);

    let project = Project::new()
        .skill("external_skills/waver")
        .skill("more/bower")
        .skill("downloads/raw")
        .file(
            "config/core.yml",
            "skills_dir: skills\nskills_extra_dirs: [more]\nskills_disabled: [Waver]\n",
        );
    let output = project
        .skilltest("retrieve --homeclaw-config config/core.yml hello")
        .exits(0)
        .never_says("raw");
    let rows = Vec::from_iter(
        output.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace().skip(2)).join(" ")),
    );
    assert_eq!(rows, ["selected bower", "selected greeter", "disabled waver"]);
}

#[test]
fn a_key_of_another_kind_of_file_hides_no_cases() {
    let suite =
        json!({"jira_key": "X-1", "evals": [{"id": 1, "prompt": "Hi", "assertions": ["Is kind"]}]});
    assert_eq!(Project::new().evals(suite).list(""), ["greeter::eval::1"]);
}

#[test]
fn no_score_outweighs_what_is_forbidden() {
    let case = json!([{"prompt": "Hi", "checks": ["contains 'Ada'"], "min_score": 0.5, "forbidden_tools": ["Skill"]}]);
    Project::new().agent("init; load greeter; finish Ada").evals(case).run().exits(1);
}

#[test]
fn an_expected_skill_is_the_one_that_must_load() {
    let case = |skill: &str| json!({"id": skill, "prompt": "Hi", "checks": ["contains 'Ada'"], "expected_skill": skill});
    let project = Project::new()
        .skill("skills/other")
        .agent("init; load greeter; finish Ada")
        .evals(json!(["greeter", "other", "none"].map(case)));
    let run = project.run().has("eval::greeter", "passed").has("eval::none", "failed");
    assert_ne!(run.record("eval::other")["status"], "passed");
}

#[test]
fn a_tables_cells_mean_what_their_author_meant() {
    let judge = Server::judge();
    let table = "id,prompt,expected,must_not_contain,skip,expect_failure
short,Is 7 even?,no,,0.0,
filler,Hi,WRONG,,-,N/A
column,Ho,Is kind,WRONG,,
foreign,Hu,Is kind,,FALSCH,
comma,Ha,Is kind,,,,surplus
";
    let project =
        Project::new().server(&judge).agent(AGENT).file("skills/greeter/evals/evals.csv", table);
    let outcomes = [
        ("short", "passed"),
        ("filler", "failed"),
        ("column", "failed"),
        ("foreign", "error"),
        ("comma", "error"),
    ];
    let run = outcomes
        .iter()
        .fold(project.run(), |run, (id, status)| run.has(&format!("eval::{id}"), status));
    assert_eq!(run.says("into double quotes").never_says("known failure").records().len(), 5);
}
