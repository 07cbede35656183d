//! Selection by similarity, with a scripted embedder.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Answer, Project, Server, assert_contains};

/// Embeds a text as how often each of a few words occurs in it.
fn embedder() -> Server {
    Server::start(|request| {
        let vector = |text: &Value| {
            ["rain", "wind", "sun", "tax", "post"]
                .map(|word| text.as_str().unwrap().matches(word).count() as f32 + 0.01)
        };
        let rows = request.body["input"]
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
            .map(|(index, text)| json!({"index": index, "embedding": vector(text)}));
        Answer::Raw(200, None, json!({"data": rows.rev().collect::<Value>()}).to_string())
    })
}

fn embedded(server: &Server) -> Vec<String> {
    let texts = server
        .requests()
        .into_iter()
        .flat_map(|request| request.body["input"].as_array().unwrap().clone());
    texts.map(|text| text.as_str().unwrap().to_owned()).collect()
}

fn skill(name: &str, frontmatter: &str) -> String {
    format!("---\nname: {name}\ndescription: {frontmatter}\n---\nBody of {name}.")
}

/// For `rain`, the order is a, b, c and then the unrelated d.
fn project(server: &Server) -> Project {
    let skills = [("a", "rain"), ("b", "rain wind"), ("c", "rain wind sun"), ("d", "tax")];
    let project = Project::empty()
        .env("SKILLTEST_EMBEDDING_URL", &server.url)
        .file("skilltest.yaml", "skills_use_vector_search: true\n");
    skills.iter().fold(project, |project, (name, words)| {
        project.file(&format!("skills/{name}/SKILL.md"), skill(name, words))
    })
}

fn selected(project: &Project, arguments: &str) -> Vec<String> {
    let output = project.skilltest(&format!("retrieve --json {arguments}")).exits(0);
    let rows = output.stdout.lines().map(|row| serde_json::from_str::<Value>(row).unwrap());
    rows.filter(|row| row["selected"] == true)
        .map(|row| row["skill"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn retrieve_ranks_every_skill() {
    let server = embedder();
    let table = "  1.  1.000  selected         a\n  2.  0.714  selected         b\n  3.  0.589  selected         c\n  4.  0.020  under threshold  d\n";
    assert_eq!(project(&server).skilltest("retrieve rain").exits(0).stdout, table);
    assert_eq!(
        selected(&project(&server), "rain --skills-use-vector-search=false"),
        ["a", "b", "c", "d"]
    );
}

#[test]
fn the_report_draws_recall_against_threshold() {
    let server = embedder();
    let project = project(&server)
        .file("evals/retrieval.yaml", "- {query: rain, expected: [a, b, c, d], forbidden: []}");
    let output = project.skilltest("run --skills-max-in-prompt 3");
    assert_eq!(
        output.json("run.json")["recall"],
        json!({"expected": 4, "selected": [3, 3, 3, 3, 3, 3, 2, 2, 1, 1]})
    );
    assert_contains(&output.read("report.html"), "recall of 4 expected skills");
}

#[test]
fn a_failure_shows_the_ranking_and_names_the_cause() {
    let server = embedder();
    let project = project(&server)
        .file("evals/retrieval.yaml", "- {id: q, query: rain, expected: [c], forbidden: [d]}");
    project.run().exits(0).has("c::retrieval::retrieval.q", "passed");
    for (flags, cause) in [
        (
            "--skills-similarity-threshold 0.6",
            "its similarity of 0.589 is under the threshold of 0.6",
        ),
        ("--skills-max-retrieved 2", "it is outranked by `a`, `b`, and only 2 are retrieved"),
        ("--skills-max-in-prompt 2", "it ranks 3 and is cut by the cap of 2"),
        ("--skills-similarity-threshold 0", "failed: expected that `rain` does not select `d`"),
        ("--use-skills=false", "`use_skills` is false"),
    ] {
        project
            .skilltest(&format!("run {flags}"))
            .exits(1)
            .says(cause)
            .says("evals/retrieval.yaml:1")
            .says("2.  0.714");
    }
    project.write("skills/e/SKILL.md", skill("e", "post"));
    project.write(
        "evals/retrieval.yaml",
        "- {query: 写一篇文章, expected: e}\n- {query: rain, forbidden: [nobody]}",
    );
    let output = project.skilltest("run --workers 1 --skills-refresh-on-startup=false").exits(1);
    assert_snapshot!(output.shown(), @"
    running 2 tests
     failed e::retrieval::retrieval.写一篇文章-682d3f ([SECONDS] s)
      error evals::retrieval::retrieval.rain-319b44

    ---- e::retrieval::retrieval.写一篇文章-682d3f ----
    failed: expected that `写一篇文章` selects `e`
      --> evals/retrieval.yaml:1
       = seen: it is not in the index; run `skilltest retrieve --sync`
         `all-MiniLM-L6-v2` covers only English, so its scores for this query are noise; set `embedding_model: multilingual`
       = ranking:
           1.  0.780  selected         c
           2.  0.642  selected         b
           3.  0.465  selected         a
           4.  0.465  selected         d
           5.      -  not indexed      e
       = rerun: skilltest run --workers 1 '--skills-refresh-on-startup=false' --exact --filter 'e::retrieval::retrieval.写一篇文章-682d3f'

    ---- evals::retrieval::retrieval.rain-319b44 ----
    error (load): there is no skill named `nobody`
      --> evals/retrieval.yaml:2
       | - {query: rain, forbidden: [nobody]}
       = expected one of `a`, `b`, `c`, `d`, `e`
       = rerun: skilltest run --workers 1 '--skills-refresh-on-startup=false' --exact --filter evals::retrieval::retrieval.rain-319b44

    0 passed, 1 failed, 1 error, 0 skipped
    0 attempts replayed, 0 live, 0 judged; spent $0.00
    run:    .skilltest/runs/[RUN]
    report: .skilltest/runs/[RUN]/report.html
    --- stderr ---
    warning: `skills_refresh_on_startup` is false, so new and changed skills do not reach the index
    warning: no evals found for 4 skills: `a`, `b`, `c`, `d`
       = `skilltest draft` writes a first suite for each
    ");
}

#[test]
fn positive_triggers_become_retrieval_tests_when_search_is_on() {
    let server = embedder();
    let project = project(&server).file(
        "skills/a/evals/triggers.yaml",
        "- {query: abc, should_trigger: true}\n- {query: tax, should_trigger: false}",
    );
    let retrieval = |flags| {
        project
            .list(flags)
            .into_iter()
            .filter(|name| name.contains("::retrieval::"))
            .collect::<Vec<_>>()
    };
    assert_eq!(retrieval(""), ["a::retrieval::abc-ba7816"]);
    assert!(
        retrieval("--skills-use-vector-search=false").is_empty() && server.requests().is_empty()
    );
    project.env("ANTHROPIC_API_KEY", "").skilltest("run --filter retrieval").exits(0);
}

#[test]
fn a_dead_embedder_is_an_error_and_never_an_empty_result() {
    let answers = [
        (500, "down"),
        (200, r#"{"data": []}"#),
        (200, r#"{"data": [{"embedding": [0, 0]}]}"#),
        (200, "{}"),
    ];
    for (status, body) in answers {
        let server = Server::start(move |_| {
            Answer::Raw(status, Some(("x-should-retry", "false")), body.into())
        });
        let project =
            project(&server).file("evals/retrieval.yaml", "- {query: rain, forbidden: [d]}");
        project.run().exits(3).has("retrieval::", "error").says("embedder");
        project.skilltest("retrieve rain").exits(3);
    }
}

#[test]
#[cfg(not(feature = "embed"))]
fn without_the_feature_it_says_how_to_get_an_embedder() {
    Project::new()
        .skilltest("retrieve hi --skills-use-vector-search")
        .exits(3)
        .says("--features embed")
        .says("`embedding_url`");
    assert_eq!(selected(&Project::new(), "hi"), ["greeter"]);
}

#[test]
fn only_what_changed_is_embedded_again() {
    let server = embedder();
    let project = project(&server);
    let sync = |flags: &str, counts: &str| {
        drop(project.skilltest(&format!("retrieve --sync {flags}")).exits(0).says(counts))
    };
    sync("", "synced 4 skills: 4 embedded, 0 unchanged, 0 removed");
    server.requests();
    project.edit("skills/a/SKILL.md", "Body", "Another body");
    sync("", "0 embedded, 4 unchanged");
    assert!(server.requests().is_empty());

    let homeclaw = "sun\nkeywords: [beach, 天气]\ntrigger: {instruction: Call it., patterns: ['fore(cast|see)']}";
    project.write("skills/b/SKILL.md", skill("b", homeclaw));
    std::fs::remove_dir_all(project.root.join("skills/c")).unwrap();
    sync("", "1 embedded, 2 unchanged, 1 removed");
    assert_eq!(embedded(&server), ["b\nsun\nbeach 天气\nCall it.\nfore cast see"]);
    assert_eq!(selected(&project, "'tax tax tax FORECAST'"), ["d", "b"]);
    sync("--embedding-model other", "3 embedded");
    sync("--clear-index", "3 embedded");
}

#[test]
fn parallel_processes_embed_each_skill_once() {
    let server = embedder();
    let project = project(&server);
    let runs: Vec<_> = (0..8)
        .map(|_| {
            project.skilltest_command("retrieve --sync").stderr(Stdio::null()).spawn().unwrap()
        })
        .collect();
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));
    assert_eq!(embedded(&server).len(), 4);
}

#[test]
fn homeclaws_config_is_read_and_gives_way_to_ours() {
    let core = "\
name: core
port: 9000
skills_dir: skills
skills_test_dir: skills_test
skills_use_vector_search: true
skills_max_in_prompt: 1
skills_force_include_rules:
  - {patterns: ['umbrella'], folders: [d, gone], instruction: Use it.}
tools: {exec_allowlist: [ls], run_skill_allowlist: [main.py]}
";
    let server = embedder();
    let project = project(&server)
        .file("config/core.yml", core)
        .file("skilltest.yaml", "homeclaw_config: config/core.yml")
        .file("skills_test/new-1.0.0/SKILL.md", skill("New", "post"))
        .file("elsewhere/x/SKILL.md", skill("x", "rain"))
        .file("skills/a/evals/scripts.yaml", "scripts: [{script: other.py, refused: true}]");
    assert_eq!(selected(&project, "'rain umbrella'"), ["a", "d"]);
    assert_eq!(selected(&project, "rain --skills-max-in-prompt 2"), ["a", "b"]);
    assert_eq!(selected(&project, "post"), ["test__new-1.0.0"]);
    let output = project
        .skilltest("run --skills-max-in-prompt 20")
        .exits(0)
        .says("there is no skill named `gone`");
    output.says("`skills_max_in_prompt` is above `skills_max_retrieved`");
    project
        .skilltest("run --skills-use-vector-search=false")
        .says("the force-include rules do nothing");
    project.edit("config/core.yml", "prompt: 1", "prompt: many");
    project.run().exits(2).says("config/core.yml:6");
}

#[test]
fn a_survey_shows_recall_and_lookalikes() {
    let server = embedder();
    let project =
        project(&server).file("evals/retrieval.yaml", "- {query: rain, expected: [a, c]}");
    assert_snapshot!(project.skilltest("retrieve --survey").exits(0).shown(), @"
    of 2 queries, 1 rank their skill first and 2 in the top 5

    threshold  recall
          0.0    100%  ########################################
          0.1    100%  ########################################
          0.2    100%  ########################################
          0.3    100%  ########################################
          0.4    100%  ########################################
          0.5    100%  ########################################
          0.6     50%  ####################
          0.7     50%  ####################

    most easily confused
        0.821  b  c
        0.714  a  b
        0.589  a  c
        0.023  c  d
        0.021  b  d
        0.020  a  d
    --- stderr ---
    synced 4 skills: 4 embedded, 0 unchanged, 0 removed
    ");
}

#[test]
fn the_builtin_agent_is_offered_only_selected_skills() {
    let (server, model) =
        (embedder(), Server::start(|_| Answer::Call("skill", json!({"name": "d"}))));
    let project = project(&server)
        .server(&model)
        .file("skills/d/evals/triggers.yaml", "- {query: tax, should_trigger: true}");
    let run = "run --mode trigger --agent builtin --competitors all";
    project.skilltest(run).exits(0);
    assert_contains(&model.requests()[0].body["tools"].to_string(), r#""enum":["d"]"#);
    server.requests();
    project.skilltest(&format!("{run} --recordings replay")).exits(0);
    assert!(server.requests().is_empty());
    project
        .skilltest(&format!("{run} --recordings replay --skills-max-in-prompt 1"))
        .exits(3)
        .says("that vector search goes by changed");
}
