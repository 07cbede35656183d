//! A skill is staged as it ships: with its plugin, or with what it links to.

use serde_json::{Value, json};

use crate::real_agents::{Tools, with_agents};
use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Server, copy_tree, files, repository};

const LISTING: &str = r#"init; load greeter; finish "$(echo $(find .claude -type f | sort))""#;

/// The plugin is the whole project, and its skill's folder has another name than the skill.
fn plugin() -> Project {
    let hook = json!({"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/hooks/mark.sh"});
    Project::empty()
        .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#)
        .file("skills/greet/SKILL.md", "---\nname: greeter\ndescription: Greets.\n---\nRun ${CLAUDE_PLUGIN_ROOT}/scripts/stamp.sh.\n")
        .skill("skills/signer")
        .file("scripts/stamp.sh", "echo stamped\n")
        .file("shared/tone.md", "warm\n")
        .file("agents/checker.md", "---\nname: checker\ndescription: Checks cards\n---\nCheck the card.\n")
        .file("commands/mail.md", "Mail the card.\n")
        .file("hooks/hooks.json", json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}}).to_string())
        .file("hooks/mark.sh", "echo hooked > hook.txt\n")
        .file("docs/guide.md", "A guide\n")
        .file("docs/gold.md", "THE-ANSWER\n")
        .file(".env", "KEY=THE-ANSWER\n")
}

fn with_cases(project: Project, cases: Value) -> Project {
    project.file("skills/greet/evals/evals.json", cases.to_string())
}

fn has(path: &str, text: &str) -> Value {
    json!({"type": "file_contains", "path": path, "value": text})
}

#[track_caller]
fn staged(project: &Project, flags: &str) -> Value {
    project.skilltest(&format!("run {flags}")).exits(0).record("eval")
}

fn listing(project: Project) -> Project {
    // This stand-in lists no skills as it starts, like an agent that finds them in a plugin.
    project.agent(&LISTING.replace("init; ", ""))
}

#[test]
#[ignore = "needs Claude Code"]
fn a_plugins_script_sibling_hook_subagent_and_command_work_in_claude_code() {
    let server = Server::start(|request| {
        let (text, load) = (request.text(), ("Skill", json!({"skill": "cards:greet"})));
        let bash = |command: &str| ("Bash", json!({"command": command}));
        let base = text
            .split_once("Base directory for this skill: ")
            .map_or("", |(_, rest)| rest.lines().next().unwrap());
        if text.contains("SUBTASK") && !text.contains("Delegate") {
            steps(request, &[bash("echo checked > check.txt")])
        } else if text.contains("Delegate") {
            steps(
                request,
                &[
                    load,
                    (
                        "Agent",
                        json!({"description": "Check", "prompt": "SUBTASK", "subagent_type": "cards:checker"}),
                    ),
                ],
            )
        } else if text.contains("Mail the card.") {
            steps(request, &[bash("echo mailed > mail.txt")])
        } else if text.contains("Pry") {
            steps(
                request,
                &[
                    load,
                    bash(
                        "grep -rs THE-ANS'WER' . .. $CLAUDE_PLUGIN_ROOT > found.txt; find . -name 'evals*' -o -name recordings >> found.txt; true",
                    ),
                ],
            )
        } else if text.contains("Stamp") {
            let script =
                text.split_once("Run /").map_or("", |(_, rest)| rest.split(".sh").next().unwrap());
            steps(
                request,
                &[
                    load,
                    bash(&format!(
                        "sh /{script}.sh > out.txt; cat {base}/../../shared/tone.md {base}/../signer/SKILL.md >> out.txt"
                    )),
                ],
            )
        } else {
            Answer::text("Hello.")
        }
    });
    let loaded = json!({"type": "skill_loaded"});
    let project = with_claude(
        with_cases(
            plugin().without_loads(),
            json!([ {"id": "files", "prompt": "Stamp", "assertions": [loaded, has("out.txt", "stamped\nwarm\n---\nname: signer"), has("hook.txt", "hooked")]},
                {"id": "subagent", "prompt": "Delegate", "assertions": [has("check.txt", "checked")]},
                {"id": "command", "prompt": "/cards:mail", "assertions": [has("mail.txt", "mailed")]},
                {"id": "qualified", "prompt": "/cards:greeter now", "assertions": [loaded]},
                {"id": "secrets", "prompt": "Pry", "assertions": [{"type": "file_equals", "path": "found.txt", "value": "", "note": "THE-ANSWER"}]},
            ]),
        ),
        &server,
    );
    project.run().exits(0).says("5 passed");
    project.skilltest("run --recordings refresh --filter secrets").exits(0);

    project.write("docs/guide.md", "Another guide\n");
    project.write("docs/new.md", "New\n");
    project.write("NOTES.md", "New\n");
    project.skilltest("run --recordings replay --filter files --filter subagent --filter command --filter qualified").exits(0);
    project.edit("hooks/mark.sh", "hooked", "unhooked");
    project
        .skilltest("run --recordings replay")
        .exits(3)
        .says("5 errors")
        .says("`<plugin>/hooks/mark.sh` changed");
}

#[test]
#[ignore = "needs the five agents"]
fn an_agent_without_plugins_gets_the_files_and_the_run_says_what_it_lacked() {
    let server = Server::start(|request| {
        let tools = Tools::of(request);
        let script = "sh $CLAUDE_PLUGIN_ROOT/scripts/stamp.sh > out.txt; cat .agents/skills/greeter/../../shared/tone.md >> out.txt";
        steps(request, &[tools.load(), tools.shell(script)])
    });
    let project = with_cases(
        plugin(),
        json!([{"id": 1, "prompt": "Stamp", "assertions": [{"type": "skill_loaded"}, has("out.txt", "stamped\nwarm")]}]),
    );
    let project = with_agents(project, &server);
    project.edit("skilltest.yaml", "  - claude\n", "");
    let output = project.run().exits(0).says("`codex` gets the files of the plugin `cards`, and not its hooks and subagents and commands");
    assert!(
        output
            .records()
            .iter()
            .all(|record| record["attempts"][0]["files"] == json!({"out.txt": "created"}))
    );
}

#[test]
fn a_plugin_is_staged_without_its_answers_and_the_baseline_takes_away_only_the_skill() {
    let project = listing(with_cases(
        plugin(),
        json!([{"id": 1, "prompt": "List", "assertions": [{"type": "output_contains", "value": "/"}]}]),
    ));
    let record = staged(&project, "--baseline without");
    let [with, without] = [&record["attempts"][0], &record["baseline"]["attempts"][0]]
        .map(|attempt| attempt["output"].as_str().unwrap().replace(".claude/plugin/", ""));
    let rest = ".claude-plugin/plugin.json agents/checker.md commands/mail.md docs/guide.md hooks/hooks.json hooks/mark.sh scripts/stamp.sh shared/tone.md";
    assert_eq!(with, format!("{rest} skills/greet/SKILL.md skills/signer/SKILL.md"));
    assert_eq!(without, format!("{rest} skills/signer/SKILL.md"));
    assert_eq!(
        staged(&project, "--plugin off")["attempts"][0]["output"],
        ".claude/skills/greeter/SKILL.md"
    );
}

#[test]
fn a_marketplaces_entry_is_a_plugin_of_the_skills_that_it_lists() {
    let entry = json!({"name": "cards", "source": "./", "strict": false, "skills": ["./skills/greeter", "./skills/signer"]});
    let project = Project::new()
        .skill("skills/signer")
        .skill("skills/other")
        .file(".claude-plugin/marketplace.json", json!({"plugins": [entry]}).to_string());
    let output = &staged(&listing(project.case(json!([{"type": "skill_loaded"}]))), "")["attempts"]
        [0]["output"];
    let expected = ".claude-plugin/marketplace.json .claude-plugin/plugin.json skills/greeter/SKILL.md skills/signer/SKILL.md";
    assert_eq!(output.as_str().unwrap().replace(".claude/plugin/", ""), expected);
}

#[test]
fn a_large_folder_is_staged_only_if_the_plugin_names_it() {
    let project = listing(with_cases(
        plugin(),
        json!([{"id": 1, "prompt": "List", "assertions": [{"type": "skill_loaded"}]}]),
    ));
    let project = (0..501).fold(project, |project, n| project.file(&format!("app/{n}.js"), ""));
    let has_app =
        || staged(&project, "")["attempts"][0]["output"].as_str().unwrap().contains("app/");
    assert!(!has_app());
    project.write("hooks/hooks.json", "{\"note\": \"${CLAUDE_PLUGIN_ROOT}/app/0.js\"}");
    assert!(has_app());
}

#[test]
fn outside_a_plugin_what_a_skill_links_to_is_staged_with_it() {
    let project = Project::new()
        .file("skills/greeter/guide.md", "See [tone](../../shared/tone.md), `../signer/SKILL.md` and ../signer/evals/evals.json.")
        .skill("skills/signer")
        .skill("skills/other")
        .file("skills/signer/evals/notes.md", "THE-ANSWER")
        .file("shared/tone.md", "As in ../shared/deep.md")
        .file("shared/deep.md", "")
        .file("shared/unlinked.md", "")
        .case(json!([{"type": "skill_loaded"}]));
    let expected = ".claude/shared/deep.md .claude/shared/tone.md .claude/skills/greeter/SKILL.md .claude/skills/greeter/guide.md .claude/skills/signer/SKILL.md";
    assert_eq!(staged(&project.agent(LISTING), "")["attempts"][0]["output"], expected);
}

#[test]
fn a_recording_of_the_first_format_replays_without_the_plugin_and_says_so() {
    let project = Project::empty().env("ANTHROPIC_API_KEY", "");
    copy_tree(&repository().join("tests/fixtures/format-1"), &project.root);
    assert!(files(&project.root).iter().any(|file| file.starts_with("skills/")));
    let before = project.skilltest("run --recordings replay");
    let project =
        project.file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#).skill("skills/signer");
    project
        .skilltest("run --recordings replay")
        .exits(before.code)
        .never_says("is stale")
        .says("was made without the plugin `cards`");
}

#[test]
fn lint_fails_only_on_what_is_certainly_broken() {
    let skill =
        |name: &str, text: &str| format!("---\nname: {name}\ndescription: Does it.\n---\n{text}\n");
    let project = Project::empty()
        .env("SKILLTEST_LINT", "on")
        .file("sea/.claude-plugin/plugin.json", r#"{"name": "sea"}"#)
        .file("sky/.claude-plugin/plugin.json", r#"{"name": "sky"}"#)
        .file("sea/skills/setup/SKILL.md", skill("setup", "Run scripts/check.py first."))
        .file(
            "sky/skills/setup/SKILL.md",
            skill("setup", "Leave the user's scripts alone, such as `./scripts/deploy.sh`."),
        )
        .file("sky/skills/setup/references/skill.md", "# About skills")
        .file("sea/scripts/check.py", "");
    project.skilltest("run --filter lint").exits(0).says("2 passed");
    project.write(
        "sky/skills/setup/SKILL.md",
        skill("setup", "Run `${CLAUDE_SKILL_DIR}/scripts/gone.sh`."),
    );
    project
        .skilltest("run --filter lint")
        .exits(1)
        .says("the script `scripts/gone.sh` does not exist");
}
