//! MCP servers, mocked and real.

use serde_json::{Value, json};

use crate::real_agents::{Tools, with_agents};
use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Server, is_users_target, tool};

/// A stand-in agent whose `mcp SERVER TOOL INPUT` calls a tool, and adds the result to its answer.
const CLIENT: &str = r#"init; load greeter; said=
mcp() {
    url=$(sed "s|.*\(http://[^\"]*/$1\)\".*|\1|" "$HOME/mcp.json")
    result=$(curl -s "$url" -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'$2'","arguments":'"$3"'}}')
    case $result in *'"isError":true'*) said="$said!";; esac
    said="$said$(printf %s "$result" | sed 's/.*"text":"\(.*\)"}].*/\1/; s/\\//g');"
}
"#;

const REAL_SERVER: &str = r#"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
const server = new McpServer({ name: "adder", version: "1.0.0" });
const seen = Object.keys(process.env).filter((name) => name.includes("KEY")).length;
server.registerTool("add", { inputSchema: { a: z.number(), b: z.number() } }, ({ a, b }) => ({
  content: [{ type: "text", text: `${process.env.WORD} ${a + b}, with ${seen} keys` }],
}));
await server.connect(new StdioServerTransport());
"#;

fn calling(case: Value, calls: &str) -> Project {
    let mut whole = json!({"id": 1, "prompt": "Go", "assertions": [{"type": "skill_loaded"}]});
    whole.as_object_mut().unwrap().extend(case.as_object().cloned().unwrap());
    let project = Project::new().link("curl", &which::which("curl").unwrap());
    project.evals(json!([whole])).agent(&format!("{CLIENT}{calls}\nfinish \"$said\""))
}

#[track_caller]
fn answer(project: &Project, code: i32) -> Value {
    project.run().exits(code).record("eval")["attempts"][0]["output"].take()
}

#[test]
fn a_listed_mock_answers_by_input_in_sequence_and_with_errors() {
    let responses = json!([
        {"match": {"id": 1}, "return": {"title": "One"}},
        {"match_regex": {"id": "^2"}, "sequence": [{"return": "busy"}, {"return": "ready"}]},
        {"match_schema": {"required": ["bad"]}, "error": "no"},
    ]);
    let mocks = json!([{"name": "jira", "tools": {"get": {"responses": responses}}}]);
    let calls = r#"for input in '{"id":1}' '{"id":20}' '{"id":21}' '{"id":22}' '{"bad":1}'; do mcp jira get "$input"; done"#;
    let project = calling(json!({"mcp_mocks": mocks}), calls);
    assert_eq!(
        answer(&project, 0),
        r#"{"title":"One"};"busy";"ready";!the mock of `get` has no answer for {"id":22};!no;"#
    );
    project.skilltest("run --recordings replay").exits(0);
    project.edit("skills/greeter/evals/evals.json", "One", "Two");
    project.skilltest("run --recordings replay").exits(3).says("the MCP servers changed");
}

#[test]
fn a_folder_of_mocks_fills_in_inputs_and_files_and_fails_a_call_that_it_does_not_expect() {
    let checks = json!([{"type": "regex", "target": "mock_calls", "pattern": "mcp__docs__get.*Page a.*\"verdict\":\"ok\""}]);
    let project = |input: &str| {
        calling(json!({"assertions": checks}), &format!("mcp docs get '{{\"page\":{{\"id\":\"a\"}}}}'; mcp docs get '{input}'"))
            .file("skills/greeter/evals/mocks/docs/get.md", "---\nexpect:\n  page.id: /^[a-z]$/\n---\n{{input.page.id}}: {{file:pages/{input.page.id}.txt}}")
            .file("skills/greeter/evals/mocks/docs/pages/a.txt", "Page a")
    };
    assert_eq!(
        answer(&project(r#"{"page":{"id":"b"}}"#), 0),
        "a: Page a;!the mock has no file `pages/b.txt`;"
    );
    project(r#"{"page":{"id":7}}"#)
        .run()
        .exits(1)
        .says("each mocked tool is called as it expects")
        .says("expected `page.id` to be \"/^[a-z]$/\", and it is 7");
}

#[test]
fn the_judges_model_plays_a_tool_and_its_outage_is_an_error() {
    let model = Server::start(|request| {
        Answer::text(&format!("call {}", request.text().matches("Call: ").count()))
    });
    let project = calling(json!({}), "mcp crm find {}; mcp crm find {}")
        .file(
            "skills/greeter/evals/mocks/crm/_server.md",
            "---\ntools: [find]\n---\nYou have two customers.",
        )
        .server(&model);
    assert_eq!(answer(&project, 0), "call 1;call 2;");
    assert!(model.requests()[0].body.to_string().contains("You have two customers."));
    let down = Server::start(|_| Answer::error(400, "no credit"));
    project.server(&down).skilltest("run --recordings off").exits(3).says("playing a mocked tool");
}

#[test]
fn a_server_that_cannot_start_or_be_given_costs_no_attempt() {
    let project = calling(
        json!({"mcp_servers": {"db": {"command": "sh", "args": ["-c", "echo no database >&2"]}}}),
        "",
    );
    project
        .run()
        .exits(3)
        .says("the MCP server `db` ended before it answered `initialize`")
        .says("no database");
    project
        .skilltest("run --agent builtin")
        .exits(3)
        .says("`builtin` cannot be given the MCP server `db`");
    assert!(project.calls().is_empty());
}

#[test]
fn a_tool_can_be_mocked_in_rust() {
    use skilltest::{Eval, FakeTool};
    if is_users_target() {
        let eval = Eval::new("greeter", "Go")
            .fake_tool(FakeTool::new("jira", "get", "gone").when("id", "2").error());
        let eval = ["first", "later"]
            .iter()
            .fold(eval, |eval, text| eval.fake_tool(FakeTool::new("jira", "get", *text)));
        return assert_eq!(eval.run().output(), "first;!gone;later;later;");
    }
    let project = calling(json!({}), r#"for id in 1 2 3 4; do mcp jira get "{\"id\":$id}"; done"#)
        .file("skilltest.yaml", "agent: claude");
    project
        .output(
            &mut project
                .own_binary_command("ordinary", "--exact mcp::a_tool_can_be_mocked_in_rust"),
        )
        .exits(0)
        .says("1 passed");
}

fn with_real_server(project: Project, folder: &str) -> Project {
    let project = project.file(&format!("{folder}/server.mjs"), REAL_SERVER);
    std::os::unix::fs::symlink(tool("mcp/node_modules"), project.root.join("node_modules"))
        .unwrap();
    project
}

#[test]
#[ignore = "needs the five agents and the MCP SDK"]
fn a_mocked_and_a_real_server_pass_one_suite_on_all_agents() {
    let server = Server::start(|request| {
        let call = |server: &str, tool: &str, input: Value| {
            let name = match Tools::of(request).0 {
                "claude" => format!("mcp__{server}__{tool}"),
                "codex" => format!("mcp__{server}/{tool}"),
                "gemini" => format!("mcp_{server}_{tool}"),
                "copilot" => format!("{server}-{tool}"),
                _ => format!("{server}_{tool}"),
            };
            (&*name.leak(), input)
        };
        steps(
            request,
            &[
                Tools::of(request).load(),
                call("jira", "get_issue", json!({"id": 7})),
                call("adder", "add", json!({"a": 2, "b": 3})),
            ],
        )
    });
    let case = json!([{
        "id": 1,
        "prompt": "Add up the issue",
        "mcp_mocks": [{"name": "jira", "tools": {"get_issue": {"responses": [{"match": {"id": 7}, "return": "2 and 3"}]}}}],
        "mcp_servers": {"adder": {"command": "node", "args": ["tools/server.mjs"], "env": {"WORD": "${WORD:-sum}"}}},
        "assertions": [
            {"type": "tool_order", "tools": ["mcp__jira__get_issue", "mcp__adder__add"]},
            {"type": "tool_used", "tool": "mcp__adder__add", "must_succeed": true},
            {"type": "regex", "target": "trace", "pattern": "sum 5, with 0 keys"},
            {"type": "regex", "target": "mock_calls", "pattern": "2 and 3"},
        ],
    }]);
    let project = with_agents(with_real_server(Project::new().evals(case), "tools"), &server);
    project.run().exits(0).says("5 passed").says("sandboxed");
    let project = project.env("PATH", "/nowhere");
    project.skilltest("run --recordings replay").exits(0).says("5 attempts replayed");
    project.edit("tools/server.mjs", "a + b", "a - b");
    project.skilltest("run --recordings replay").exits(3).says("the MCP servers changed");
}

#[test]
#[ignore = "needs Claude Code and the MCP SDK"]
fn a_declared_server_starts_only_when_it_is_named() {
    let declared = json!({"mcpServers": {"adder": {"command": "node", "args": ["server.mjs"], "env": {"WORD": "sum"}}}}).to_string();
    let checks = json!([{"type": "tool_used", "tool": "mcp__adder__add", "must_succeed": true}]);
    let in_plugin = Project::new().file(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    for (project, name) in [
        (in_plugin, "mcp__plugin_kit_adder__add"),
        (Project::new().env("SKILLTEST_COPY", ".mcp.json"), "mcp__adder__add"),
    ] {
        let server =
            Server::start(move |request| steps(request, &[(name, json!({"a": 2, "b": 3}))]));
        let project =
            with_real_server(project.case(checks.clone()).file(".mcp.json", &declared), ".");
        let project = with_claude(project.without_loads(), &server)
            .link("node", &which::which("node").unwrap());
        project
            .skilltest("run --dry-run")
            .says("the MCP server `adder` is declared, and the agent does not get it");
        assert_eq!(
            project.run().exits(3).text.matches("name it in `mcp_servers`").count(),
            2,
            "before the attempt, and in the failure"
        );
        project.skilltest("run --mcp-servers adder").exits(0).never_says("does not get it");
    }
}
