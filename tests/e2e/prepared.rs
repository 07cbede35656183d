//! A workspace that is prepared for its case, and what is said when it may lack something.

use serde_json::{Value, json};

use crate::real_claude::{steps, with_claude};
use crate::support::{Project, Server};

const EVALS: &str = "skills/greeter/evals";

fn project(keys: Value, agent: &str) -> Project {
    let mut case = json!({"id": 1, "prompt": "Go", "assertions": [{"type": "skill_loaded"}]});
    case.as_object_mut().unwrap().extend(keys.as_object().cloned().unwrap());
    Project::new().evals(json!([case])).agent(&format!("init; load greeter; finish \"$({agent})\""))
}

#[track_caller]
fn attempt(project: &Project) -> Value {
    project.run().exits(0).record("eval")["attempts"][0].take()
}

#[test]
fn what_before_makes_is_input_and_a_replay_does_not_run_it() {
    let before = [
        "echo ran >> $OUT/before; echo $PWD > where.txt; echo $WORD > a.txt",
        "git add a.txt && git commit -qm First",
        "mkdir -p node_modules/pad && echo 1 > node_modules/pad/index.js",
    ];
    let checks = json!([
        {"type": "file_equals", "path": "a.txt", "value": "old"},
        {"type": "command", "command": "test -f node_modules/pad/index.js && test \"$(git log --format=%s | paste -sd,)\" = Second,First"},
    ]);
    let project = project(
        json!({"before": before, "env": {"WORD": "old"}, "assertions": checks}),
        "echo $WORD > b.txt; git add b.txt; git commit -qm Second; cat b.txt",
    );
    let project = project.env("SKILLTEST_ENV_PASSTHROUGH", "OUT");
    let out = project.outside.clone();
    let project = project.env("OUT", out);
    for source in ["live", "replayed"] {
        let attempt = attempt(&project);
        assert_eq!(
            [&attempt["source"], &attempt["output"], &attempt["files"]],
            [&json!(source), &json!("old"), &json!({"b.txt": "created"})]
        );
    }
    assert_eq!(project.read("../before"), "ran\n");
    project.edit(&format!("{EVALS}/evals.json"), "First\"", "Other\"");
    project.skilltest("run --recordings replay").exits(3).says("`before` or `env` changed");
}

#[test]
fn a_before_that_fails_is_a_staging_error_with_its_output() {
    let project = project(json!({"before": ["echo no such package >&2; exit 4"]}), "true");
    project
        .run()
        .exits(3)
        .says("error (staging)")
        .says("exited with status 4")
        .says("no such package");
    assert!(project.calls().is_empty());
}

#[test]
fn a_fixture_keeps_its_git_history_at_the_top_and_inside() {
    let keys = json!({"fixture": "shop", "files": [{"from": "fixtures/shop", "to": "inner"}]});
    let project = project(
        keys,
        "git log --format=%s; git -C inner log --format=%s; git status --short a.txt; cat a.txt",
    )
    .file(&format!("{EVALS}/fixtures/shop/a.txt"), "A");
    let commit = |message: &str| {
        let script = format!(
            "cd {EVALS}/fixtures/shop; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit --allow-empty -qm {message}"
        );
        assert!(project.command("sh", "-c").arg(script).status().unwrap().success());
    };
    commit("First");
    assert_eq!(attempt(&project)["output"], "First\nFirst\nA");
    commit("Second");
    project.skilltest("run --recordings replay").exits(3).says("the git repository changed");
}

#[test]
fn a_plugin_case_has_its_scaffold_and_its_folders() {
    let case = "schema_version: '1.1'\nname: a\nexecution: {prompt: Go, env: {EVAL_WORD: hi}}\ncontext: {scaffold_script: make.sh, add_dirs: [docs]}\n\
                graders: [{name: g, type: regex, pattern: '^hi seed doc$'}]";
    let project = Project::new()
        .file(&format!("{EVALS}/a/case.yaml"), case)
        .file(&format!("{EVALS}/a/make.sh"), "cat \"$(dirname \"$0\")/seed.txt\" > made.txt")
        .file(&format!("{EVALS}/a/seed.txt"), "seed")
        .file(&format!("{EVALS}/a/docs/a.md"), "doc")
        .agent("init; load greeter; finish \"$EVAL_WORD $(cat made.txt) $(cat docs/a.md)\"");
    project.run().exits(0);
    project.write(&format!("{EVALS}/a/seed.txt"), "other");
    project.skilltest("run --recordings replay").exits(3).says("is stale");
}

#[test]
fn a_check_runs_a_script_beside_the_suite_that_the_agent_cannot_see() {
    let checks = json!([{"type": "command", "command": "sh $SUITE_DIR/check.sh"}, {"type": "output_equals", "value": "none"}]);
    let project = project(
        json!({"assertions": checks}),
        "echo Hello > card.txt; find . -name check.sh; echo ${SUITE_DIR:-none}",
    );
    let project = project.confined().file(&format!("{EVALS}/check.sh"), "grep -q Hello card.txt");
    project.run().exits(0);
    project.edit(&format!("{EVALS}/check.sh"), "Hello", "Bye");
    project.run().exits(1).says("1 attempt replayed");
    project.edit(&format!("{EVALS}/evals.json"), "sh $SUITE_DIR/", "./");
    project.run().exits(3).says("a script beside the suite is at `$SUITE_DIR/…`");
}

#[test]
fn a_missing_path_and_a_hidden_file_are_named_before_the_attempt_and_in_its_failure() {
    let keys = json!({"prompt": "Style `src/app.js`, and write out.css.", "assertions": [{"type": "file_exists", "path": "out.css"}]});
    let project = project(keys, "true")
        .file("src/app.js", "")
        .file("out.css", "")
        .file("skills/greeter/themes/gold.css", "");
    let [dry, failed] = [project.skilltest("run --dry-run"), project.run().exits(1)];
    for caution in [
        "the prompt names `src/app.js`, which the project has and the agent does not",
        "`hide` keeps `skills/greeter/themes/gold.css` from the agent",
    ] {
        assert_eq!(
            [&dry, &failed].map(|output| output.text.matches(caution).count()),
            [1, 2],
            "{caution}: {}",
            failed.text
        );
    }
    project.skilltest("run --dry-run --copy src").never_says("the prompt names");
}

#[test]
fn a_version_manager_finds_its_toolchains_and_not_the_credentials_beside_them() {
    let project = project(json!({}), "cat $RUSTUP_HOME/settings.toml $PYENV_ROOT/version $RUSTUP_HOME/../.cargo/credentials.toml")
        .confined()
        .file("../home/.rustup/settings.toml", "stable ")
        .file("../home/.pyenv/version", "3.13")
        .file("../home/.cargo/credentials.toml", "token");
    let attempt = attempt(&project);
    assert_eq!(
        attempt["output"],
        if attempt["was_sandboxed"] == true { "stable 3.13" } else { "stable 3.13token" }
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn a_setting_lets_a_skill_write_protected_folders() {
    let paths = [".claude/agents/a.md", ".vscode/settings.json"];
    let server = Server::start(move |request| {
        steps(request, &paths.map(|path| ("Write", json!({"file_path": path, "content": "x"}))))
    });
    let project = with_claude(
        Project::new().without_loads().case(json!([{"type": "file_exists", "paths": paths}])),
        &server,
    );
    project.run().exits(1).says("was denied `Write`").says("`write_config`");
    project.skilltest("run --write-config").exits(0);
}

#[test]
fn a_fake_answers_in_sequence_and_records_its_input() {
    let keys = json!({
        "fake_commands": {"kubectl": [{"when": "get*", "stdout": "NotReady "}, {"when": "get*", "stdout": "Ready "}, {"when": "apply*"}]},
        "assertions": [
            {"type": "output_equals", "value": "NotReady Ready Ready a b"},
            {"type": "command_called", "command": "kubectl", "pattern": "^apply -f -$", "stdin": "replicas: 3"},
            {"type": "command_not_called", "command": "kubectl", "stdin": "replicas: 4"},
        ],
    });
    let agent = "kubectl get; kubectl get; kubectl get; echo 'replicas: 3' | kubectl apply -f -
                 printf 'a\\nb\\n' | while read -r line; do kubectl apply; printf \"$line \"; done";
    project(keys, agent).run().exits(0);
}
