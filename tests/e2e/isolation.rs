use std::fs;

use serde_json::json;

use crate::support::{KEY, Project, assert_contains, files};

fn ran() -> serde_json::Value {
    json!([{"type": "max_turns", "value": 9}])
}

#[test]
fn the_environment_is_built_from_nothing() {
    let project = Project::new()
        .case(ran())
        .file("skilltest.yaml", "env_passthrough: [ACME_*, NEXTEST_RUN_ID]")
        .env("ACME_REGION", "north")
        .env("HTTPS_PROXY", "http://127.0.0.1:1")
        .env("AWS_SECRET_ACCESS_KEY", "not-for-this-provider")
        .env("NEXTEST_RUN_ID", "outer")
        .env("EDITOR", "vi")
        .agent("init; env > env.txt; finish done");
    let environment = project.run().exits(0).read("greeter/1/artifacts/env.txt");
    for wanted in [
        "ACME_REGION=[ACME_REGION]",
        "HTTPS_PROXY=",
        "HOME=[HOME]\n",
        "CLAUDE_CONFIG_DIR=[HOME]/.claude",
        "PWD=[WORKSPACE]",
    ] {
        assert_contains(&environment, wanted);
    }
    for unwanted in ["AWS_", "NEXTEST", "EDITOR", "skilltest_"] {
        assert!(!environment.contains(unwanted), "{environment}");
    }
}

#[test]
fn the_workspace_lies_outside_the_project_and_is_removed() {
    let project = Project::new()
        .case(ran())
        .file("tmp/.keep", "")
        .agent("init; pwd > \"$outside/pwd\"; finish done");
    let inside = project.root.join("tmp");
    let project = project.env("TMPDIR", inside);
    project.run().exits(0);
    let workspace = std::path::PathBuf::from(project.read("../pwd").trim());
    assert!(!workspace.starts_with(&project.root) && !workspace.exists());
}

#[test]
fn inputs_overlays_and_project_paths_are_staged_in_order() {
    let project = Project::new()
        .evals(json!([{"id": "A1", "prompt": "p", "files": ["evals/files/a.txt", "files/b.txt", "docs"], "expectations": ran()}]))
        .file("_bmad/config.yaml", "project")
        .file("_bmad/scripts/run.py", "project")
        .file("src/private.rs", "project")
        .file("docs/c.txt", "input")
        .file("skills/greeter/evals/files/a.txt", "input")
        .file("skills/greeter/evals/files/b.txt", "input")
        .file("skills/greeter/evals/setup/_bmad/config.yaml", "shared")
        .file("skills/greeter/evals/setup/note.txt", "shared")
        .file("skills/greeter/evals/setup/.claude/skills/helper/SKILL.md", "shared")
        .file("skills/greeter/evals/setup/.claude/skills/helper/evals/evals.json", "shared")
        .file("skills/greeter/evals/setup/.claude/skills/greeter/stale.md", "shared")
        .file("skills/greeter/evals/A1/setup/note.txt", "own")
        .agent("init; finish \"$(grep -rE '^(project|input|shared|own|name)' . | sort)\"");
    let expected = "\
./.claude/skills/greeter/SKILL.md:name: greeter
./.claude/skills/helper/SKILL.md:shared
./_bmad/config.yaml:shared
./_bmad/scripts/run.py:project
./docs/c.txt:input
./evals/files/a.txt:input
./files/b.txt:input
./note.txt:own";
    assert_eq!(project.run().exits(0).record("A1")["attempts"][0]["output"], expected);
}

#[test]
fn changes_are_collected_and_links_are_not_followed() {
    let project = Project::new()
        .evals(json!([{"id": 1, "prompt": "p", "files": ["in"], "expectations": [{"type": "file_contains", "path": "leak", "value": "PRIVATE"}]}]))
        .file("in/kept.txt", "same")
        .file("in/edited.txt", "old")
        .file("in/gone.txt", "old")
        .file("../private/secret.txt", "PRIVATE")
        .agent("init; printf new > in/edited.txt; rm in/gone.txt; ln -s \"$outside/private/secret.txt\" leak; ln -s \"$outside/private\" leaks; finish done");
    let output = project.run().exits(1).says("`leak` is not a regular file");
    let expected = json!({"in/edited.txt": "changed", "in/gone.txt": "deleted", "leak": "created", "leaks": "created"});
    assert_eq!(output.record("eval::1")["attempts"][0]["files"], expected);
    let artifacts = output.folder.join("greeter/1/artifacts");
    assert_eq!(files(&artifacts), ["in/edited.txt", "leak", "leaks"]);
    assert_contains(&output.read("greeter/1/artifacts/leak"), "(a link to ");
}

#[test]
fn a_skills_link_out_of_the_project_is_refused() {
    let project =
        Project::new().case(ran()).file("../private.txt", "PRIVATE").agent("init; finish done");
    std::os::unix::fs::symlink(
        project.outside.join("private.txt"),
        project.root.join("skills/greeter/notes.txt"),
    )
    .unwrap();
    project
        .run()
        .exits(3)
        .says("`skills/greeter/notes.txt` is a link that leads out of the project");
}

#[test]
fn an_agent_that_prints_its_key_leaves_it_in_no_file() {
    let server = crate::support::Server::judge();
    let project = Project::new()
        .evals(json!([{"id": 1, "prompt": format!("Use {KEY}"), "snapshot_files": ["key.txt"], "expectations": [
            "Is kind", {"type": "output_equals", "value": "x"}, {"type": "command", "command": "env; cat key.txt; exit 1"},
        ]}]))
        .server(&server)
        .agent(
            r#"init; k=$ANTHROPIC_SPARE_KEY; echo $k; echo $k >&2; echo $k > key.txt; printf '\377%s' $k > key.bin; touch $k
            ln -s $k link; call Bash "{\"command\":\"echo $k\"}"; finish "it is $k""#,
        );
    let output = project.skilltest("run --snapshots").exits(1).never_says(KEY);
    assert_eq!(output.read("greeter/1/artifacts/key.txt"), "[ANTHROPIC_API_KEY]\n");
    for file in files(&project.root).iter().filter(|file| !file.starts_with("skills/")) {
        let content = fs::read(project.root.join(file)).unwrap();
        assert!(!file.contains(KEY) && !String::from_utf8_lossy(&content).contains(KEY), "{file}");
    }
    assert!(!server.requests()[0].text().contains(KEY));
}

#[test]
fn a_password_that_is_a_word_of_the_record_unmasks_nothing() {
    let project = Project::new()
        .evals(json!([{"id": 1, "prompt": format!("Use {KEY}"), "expectations": ran()}]))
        .agent("init; finish done")
        .env("DB_PASSWORD", "attempts")
        .env("MAIL_PASSWORD", "replayed");
    for source in ["live", "replayed"] {
        let record = project.skilltest("run").exits(0).record("eval::1");
        assert_eq!(record["prompt"], "Use [ANTHROPIC_API_KEY]");
        assert_eq!(record["attempts"][0]["source"], source);
    }
}

#[test]
fn a_subscription_login_gets_the_token_step_before_any_attempt() {
    let project = Project::new()
        .case(ran())
        .agent("init; finish \"$CLAUDE_CODE_OAUTH_TOKEN\"")
        .env("ANTHROPIC_API_KEY", "");
    project.run().exits(3).says("run `claude setup-token`");
    assert!(project.calls().is_empty());
    let output = project.env("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token").run().exits(0);
    assert!(
        output.record("eval::1")["attempts"][0]["output"]
            .as_str()
            .unwrap()
            .starts_with("placeholder-")
    );
}

#[test]
fn limits_are_named_when_they_are_passed() {
    let run = |script, flags| Project::new().case(ran()).agent(script).skilltest(flags).exits(3);
    run("init; yes", "run --max-transcript-bytes 9000").says("`max_transcript_bytes`");
    run("init; yes | head -c 2000 > big; finish done", "run --max-artifact-bytes 1000")
        .says("`max_artifact_bytes`");
    run("true", "run --max-file-bytes 90").says("`max_file_bytes`");
}
