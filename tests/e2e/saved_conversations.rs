//! `draft --from` with the files that the real Claude Code and Codex save.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::real_claude::steps;
use crate::support::{Answer, KEY, Output, Project, Server, assert_contains, files, tool};

const TOKEN: &str = "ghp_9fK2mQx7LpZ4vB8nR1sT6wYc3HdJ";
const PASSWORD: &str = "opensesame";

/// The place where someone has had a conversation, with the agent's program and its MCP server.
fn makers_machine(server: &Server, agent: &str) -> Project {
    let mcp = r#"#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "desk", version: "1"}},
    "tools/list": {tools: [{name: "lookup", inputSchema: {type: "object"}}]},
    "tools/call": {content: [{type: "text", text: "Ticket 7 is open"}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601, message: "no"}})}));
});"#;
    let machine = Project::empty()
        .server(server)
        .program("desk", mcp)
        .link("node", &which::which("node").unwrap());
    let machine = machine.link(agent, &tool(&format!("{agent}/node_modules/.bin/{agent}")));
    let machine =
        machine.env("DISABLE_TELEMETRY", "1").env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let machine =
        machine.file(".gitignore", "local.ini").file("local.ini", format!("password={PASSWORD}\n"));
    let machine = machine
        .file("notes.md", format!("one\ntwo\nkey: {TOKEN}\n"))
        .file("logo.bin", [0, 159, 146, 150]);
    machine.commit("Start");
    machine
}

fn turns(machine: &Project) -> [String; 3] {
    [
        format!("Tidy {}/notes.md, with logo.bin", machine.root.display()),
        format!("Log in with {PASSWORD}"),
        "No, you lost a line".to_owned(),
    ]
}

fn saved(machine: &Project, folder: &str) -> PathBuf {
    let folder = machine.outside.join("home").join(folder);
    folder.join(files(&folder).into_iter().find(|file| file.ends_with(".jsonl")).unwrap())
}

fn assert_becomes_a_case(machine: &Project, saved: PathBuf) {
    assert!(!machine.read("notes.md").contains("two"), "the agent has edited it");
    let project = Project::new().env("ANTHROPIC_API_KEY", "");
    let output = project
        .skilltest(&format!("draft --from {}", saved.display()))
        .exits(0)
        .says("Copied 3 user turns");
    output
        .says("`logo.bin`, `notes.md`")
        .says("desk/lookup")
        .says("Left out as private: `local.ini`")
        .says("Replaced secrets by");
    for file in files(&project.root) {
        let text =
            String::from_utf8_lossy(&fs::read(project.root.join(&file)).unwrap()).into_owned();
        assert!(
            [TOKEN, PASSWORD, machine.outside.to_str().unwrap()]
                .iter()
                .all(|private| !text.contains(private)),
            "{file}: {text}"
        );
    }

    let project = project
        .env("ANTHROPIC_API_KEY", KEY)
        .agent(r#"init; load greeter; finish "$(cat notes.md; wc -c <logo.bin)""#);
    let output = project.run().exits(0).never_says("warning");
    assert_eq!(output.record("eval::")["attempts"][0]["output"], "one\ntwo\nkey: [SECRET]\n4");
    assert_eq!(
        project.calls(),
        ["Tidy notes.md, with logo.bin", "Log in with [password]", "No, you lost a line"]
    );
    let suite = files(&project.root).into_iter().find(|file| file.ends_with(".yaml")).unwrap();
    assert_contains(&project.read(&suite), "text: Ticket 7 is open");

    let checks = json!({"checks": [{"kind": "file_contains", "path": "notes.md", "text": "two", "after_turn": 2}]});
    let model = Server::start(move |_| Answer::Text(checks.to_string()));
    let project = Project::new().server(&model);
    project.skilltest(&format!("draft --from {}", saved.display())).exits(0);
    assert_contains(
        &project.read(&suite),
        "assertions:\n      # NOT TRIED\n      - {type: file_contains, path: notes.md, value: two, after_turn: 2}",
    );
    let sent = model.requests().pop().unwrap().body.to_string();
    assert!(
        sent.contains("turn 3: No, you lost a line")
            && !sent.contains(PASSWORD)
            && !sent.contains(machine.outside.to_str().unwrap())
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn a_conversation_that_claude_code_has_saved_becomes_a_case() {
    let server = Server::start(|request| match request.turn() {
        0..=2 => steps(
            request,
            &[
                ("Read", json!({"file_path": "notes.md"})),
                ("Bash", json!({"command": "cat local.ini"})),
                ("mcp__desk__lookup", json!({"id": 7})),
            ],
        ),
        4 => Answer::Call(
            "Edit",
            json!({"file_path": "notes.md", "old_string": "two\n", "new_string": ""}),
        ),
        _ => Answer::text("Done."),
    });
    let machine = makers_machine(&server, "claude")
        .file("../mcp.json", r#"{"mcpServers": {"desk": {"command": "desk"}}}"#);
    for (turn, flag) in turns(&machine).iter().zip(["", "--continue", "--continue"]) {
        let flags = format!(
            "--mcp-config ../mcp.json --allowedTools Bash,mcp__desk --permission-mode acceptEdits {flag} -p"
        );
        Output::of(machine.command(machine.outside.join("bin/claude"), &flags).arg(turn)).exits(0);
    }
    assert_becomes_a_case(&machine, saved(&machine, ".claude/projects"));
}

#[test]
#[ignore = "needs Codex"]
fn a_conversation_that_codex_has_saved_becomes_a_case() {
    let server = Server::start(|request| match request.turn() {
        0 => Answer::Call("exec_command", json!({"cmd": "head -n 1 notes.md"})),
        1 => Answer::Call("exec_command", json!({"cmd": "cat local.ini"})),
        2 => Answer::Call("mcp__desk/lookup", json!({"id": 7})),
        4 => Answer::Call(
            "apply_patch",
            json!("*** Begin Patch\n*** Update File: notes.md\n@@\n one\n-two\n*** End Patch"),
        ),
        _ => Answer::text("Done."),
    });
    let settings = format!(
        "model = 'gpt-5.5'\nmodel_provider = 'p'\napproval_policy = 'never'\nsandbox_mode = 'danger-full-access'\nanalytics.enabled = false\n\
         features = {{plugins = false, apps = false}}\nmodel_providers.p = {{name = 'p', base_url = '{}/v1', env_key = 'ANTHROPIC_API_KEY'}}\nmcp_servers.desk.command = 'desk'",
        server.url
    );
    let machine = makers_machine(&server, "codex").file("../home/.codex/config.toml", settings);
    for (turn, command) in
        turns(&machine).iter().zip(["exec", "exec resume --last", "exec resume --last"])
    {
        Output::of(machine.command(machine.outside.join("bin/codex"), command).arg(turn)).exits(0);
    }
    assert_becomes_a_case(&machine, saved(&machine, ".codex/sessions"));
}

#[test]
fn what_cannot_be_recovered_is_listed_and_a_file_with_no_user_is_refused() {
    let lines = [
        json!({"type": "user", "cwd": "/home/ada/cards", "message": {"content": "Read /home/ada/cards/big.csv and /home/ada/x"}}).to_string(),
        json!({"type": "user", "message": {"content": "<local-command-stdout>ok</local-command-stdout>"}}).to_string(),
        String::new(),
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Read", "input": {"file_path": "big.csv"}}]}}).to_string(),
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1"}]}}).to_string(),
        "{\"type\": \"assis".to_owned(),
    ];
    let project = Project::new()
        .env("ANTHROPIC_API_KEY", "")
        .file("../a.jsonl", format!("\u{feff}{}", lines.join("\r\n")));
    let output = project.skilltest("draft --from ../a.jsonl").exits(0).says("Copied 1 user turn");
    output.says("Could not recover `big.csv`").says("Could not read 1 line, from line 6 on");
    assert_contains(&project.list("--json")[0], "Read big.csv and ~/x");
    project.write("../b.jsonl", "{\"type\": \"summary\"}\n");
    project
        .skilltest("draft --from ../b.jsonl")
        .exits(2)
        .says("this file has no message of a user");
}
