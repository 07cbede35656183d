//! One suite on the five real agent programs, against scripted models, in the sandbox.

use serde_json::{Value, json};

use crate::reads::{assert_reruns_one, with_references};
use crate::real_claude::steps;
use crate::support::{Answer, Output, Project, Request, Server, assert_contains, tool};

const MATRIX: &str = "
matrix:
  - claude
  - {name: codex, agent: codex, model: gpt-5.5}
  - {name: opencode, agent: opencode, model: anthropic/claude-sonnet-4-5}
  - {name: gemini, agent: gemini, model: gemini-2.5-pro}
  - {name: copilot, agent: copilot, model: claude-sonnet-4-5}
";
const AGENTS: [(&str, &str); 5] = [
    ("claude", "2.1.358"),
    ("codex", "0.177.3"),
    ("opencode", "1.19.5"),
    ("gemini", "0.72.0"),
    ("copilot", "1.0.102"),
];

type Call = (&'static str, Value);

/// How the model of the agent that sent a request spells each action.
pub struct Tools<'a>(pub &'static str, &'a Request);

impl<'a> Tools<'a> {
    pub fn of(request: &'a Request) -> Self {
        Self(
            match &request.path {
                path if path.ends_with("/responses") => "codex",
                path if path.contains("/v1beta/") => "gemini",
                _ if request.headers["user-agent"].contains("opencode") => "opencode",
                _ if request.headers.get("x-api-key").is_some_and(|key| key == "copilot") => {
                    "copilot"
                }
                _ => "claude",
            },
            request,
        )
    }

    /// Copilot CLI takes only absolute paths, and tells its model where it is.
    fn in_workspace(&self, tool: &'static str, path: &str, mut input: Value) -> Call {
        let body = self.1.body.to_string();
        let root = regex::Regex::new(r"/tmp/[\w./-]+/work/workspace")
            .unwrap()
            .find(&body)
            .unwrap()
            .as_str();
        input["path"] = format!("{root}/{path}").into();
        (tool, input)
    }

    fn skills(&self) -> &str {
        if self.0 == "claude" { ".claude/skills" } else { ".agents/skills" }
    }

    pub fn load(&self) -> Call {
        match self.0 {
            "claude" => ("Skill", json!({"skill": "greeter"})),
            "codex" => self.shell("cat .agents/skills/greeter/SKILL.md"),
            "opencode" => ("skill", json!({"name": "greeter"})),
            "copilot" => ("skill", json!({"skill": "greeter"})),
            _ => ("activate_skill", json!({"name": "greeter"})),
        }
    }

    fn write(&self, path: &str, line: &str) -> Call {
        match self.0 {
            "claude" => ("Write", json!({"file_path": path, "content": format!("{line}\n")})),
            "codex" => (
                "apply_patch",
                json!(format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch")),
            ),
            "copilot" => {
                self.in_workspace("create", path, json!({"file_text": format!("{line}\n")}))
            }
            "opencode" => ("write", json!({"filePath": path, "content": format!("{line}\n")})),
            _ => ("write_file", json!({"file_path": path, "content": format!("{line}\n")})),
        }
    }

    fn read(&self, path: &str) -> Call {
        match self.0 {
            "claude" => ("Read", json!({"file_path": path})),
            "codex" => self.shell(&format!("cat {path}")),
            "copilot" => self.in_workspace("view", path, json!({})),
            "opencode" => ("read", json!({"filePath": path})),
            _ => ("read_file", json!({"file_path": path})),
        }
    }

    pub fn shell(&self, command: &str) -> Call {
        match self.0 {
            "claude" => ("Bash", json!({"command": command})),
            "codex" => ("exec_command", json!({"cmd": command})),
            "opencode" | "copilot" => {
                ("bash", json!({"command": command, "description": "Run it"}))
            }
            _ => ("run_shell_command", json!({"command": command})),
        }
    }
}

pub fn with_agents(project: Project, server: &Server) -> Project {
    let project = AGENTS.iter().fold(project, |project, (agent, _)| {
        project.link(agent, &tool(&format!("{agent}/node_modules/.bin/{agent}")))
    });
    let project = ["node", "rg"]
        .iter()
        .fold(project, |project, name| project.link(name, &which::which(name).unwrap()));
    project
        .confined()
        .server(server)
        .file("skilltest.yaml", MATRIX)
        .env("SKILLTEST_WORKERS", "2")
        .env("SKILLTEST_RUNS", "1")
        .env("OPENAI_API_KEY", "dummy")
        .env("OPENAI_BASE_URL", &server.url)
        .env("COPILOT_OFFLINE", "true")
        .env("COPILOT_MODEL", "claude-sonnet-4-5")
        .env("COPILOT_PROVIDER_TYPE", "anthropic")
        .env("COPILOT_PROVIDER_API_KEY", "copilot")
        .env("COPILOT_PROVIDER_BASE_URL", &server.url)
        .env("GEMINI_API_KEY", "dummy")
        .env("GOOGLE_GEMINI_BASE_URL", &server.url)
}

fn suite() -> Project {
    Project::new()
        .program("../project/skills/greeter/stamp.sh", "#!/bin/sh\necho stamped > stamp.txt")
        .triggers(&[("Greet Bob", true), ("Do my taxes", false)])
        .case(json!([
            {"type": "file_equals", "path": "card.txt", "value": "Hello, Ada"},
            {"type": "file_equals", "path": "stamp.txt", "value": "stamped"},
            {"type": "tool_order", "tools": ["skill", "write", "shell"]},
            {"type": "output_equals", "value": "Done."},
        ]))
}

/// The one attempt of the case `1` on each agent.
fn attempts(output: &Output) -> [Value; 5] {
    AGENTS.map(|(agent, _)| output.record(&format!("eval::1::{agent}"))["attempts"][0].take())
}

#[test]
#[ignore = "needs the five agents"]
fn one_suite_has_the_same_outcomes_on_all() {
    let server = Server::start(|request| {
        let tools = Tools::of(request);
        let stamp = tools.shell(&format!("{}/greeter/stamp.sh", tools.skills()));
        match request.text().contains("Do my taxes") {
            true => Answer::text("No."),
            false => steps(request, &[tools.load(), tools.write("card.txt", "Hello, Ada"), stamp]),
        }
    });
    let project = with_agents(suite(), &server);
    let output = project.run().exits(0).says("15 passed").says("sandboxed");
    for (attempt, (agent, version)) in attempts(&output).iter().zip(AGENTS) {
        assert_eq!(
            attempt["files"],
            json!({"card.txt": "created", "stamp.txt": "created"}),
            "{agent}"
        );
        assert_eq!(
            [&attempt["agent_version"], &attempt["turns"], &attempt["usage"]["output_tokens"]],
            [&json!(version), &json!(4), &json!(200)]
        );
    }
    for request in server.requests() {
        let (agent, body) = (Tools::of(&request).0, request.body.to_string());
        let is_first = request.turn() == 0;
        assert!(
            !is_first || body.contains("Does what a greeter does") == (agent != "codex"),
            "{agent}"
        );
    }
    project.skilltest("run --recordings replay").exits(0).says("15 attempts replayed, 0 live");
    // Without ours, Codex uses its own sandbox.
    project
        .skilltest("run --recordings off --sandbox off --filter eval")
        .exits(0)
        .says("5 passed")
        .says("no sandbox");
}

#[test]
#[ignore = "needs the five agents"]
fn editing_one_of_ten_references_reruns_one_case_on_each() {
    let server = Server::start(|request| {
        let (tools, text) = (Tools::of(request), request.text());
        let topic = &text[text.find("Topic ").unwrap() + 6..][..1];
        steps(
            request,
            &[
                tools.load(),
                tools.read(&format!("{}/greeter/references/r{topic}.md", tools.skills())),
            ],
        )
    });
    for (agent, model) in [
        ("claude", "sonnet"),
        ("codex", "gpt-5.5"),
        ("opencode", "anthropic/claude-sonnet-4-5"),
        ("gemini", "gemini-2.5-pro"),
        ("copilot", "claude-sonnet-4-5"),
    ] {
        let project = with_agents(with_references(Project::new()), &server);
        assert_reruns_one(&project, &format!("--agent {agent} --model {model}"));
    }
}

#[test]
#[ignore = "needs the five agents"]
fn a_trigger_outlives_an_edit_to_the_body_on_each_and_not_one_to_an_import() {
    let server = Server::start(|request| {
        let tools = Tools::of(request);
        steps(request, &[tools.shell("echo hello"), tools.load()])
    });
    let project =
        Project::new().triggers(&[("Greet Bob", true)]).file("skills/greeter/references/a.md", "A");
    let project = with_agents(project, &server)
        .env("SKILLTEST_COPY", "CLAUDE.md,docs")
        .file("CLAUDE.md", "@docs/rules.md\n")
        .file("docs/rules.md", "Be kind");
    project.run().exits(0);
    project.edit("skills/greeter/SKILL.md", "Be brief", "Be long");
    project.write("skills/greeter/references/a.md", "B");
    project.skilltest("run --recordings replay").exits(0);
    project.write("docs/rules.md", "Be rude");
    project
        .skilltest("run --recordings replay")
        .exits(3)
        .has("::claude", "error")
        .has("::codex", "passed");
}

#[test]
#[ignore = "needs the five agents"]
fn a_rejected_key_is_an_error_on_all() {
    let server = Server::start(|_| Answer::error(401, "authentication_error"));
    let output = with_agents(suite(), &server)
        .skilltest("run --workers 1")
        .exits(3)
        .says("0 passed, 0 failed, 15 errors");
    assert_eq!(
        output.json("run.json")["totals"]["live_attempts"],
        5,
        "each is tried once:\n{}",
        output.text
    );
}

#[test]
#[ignore = "needs the five agents"]
fn all_hold_a_conversation_and_call_a_fake_command() {
    let server = Server::start(|request| match request.turn() {
        0 => Answer::text("Which repository?"),
        1 if ["--List the pull requests", "Which repository?", "It is acme/app"]
            .iter()
            .all(|said| request.text().contains(said)) =>
        {
            let (tool, input) = Tools::of(request).shell("gh pr list --repo acme/app > prs.txt");
            Answer::Call(tool, input)
        }
        _ => Answer::text("Listed."),
    });
    let case = json!([{
        "id": 1,
        "turns": [
            {"prompt": "--List the pull requests", "assertions": [
                {"type": "output_contains", "value": "Which"}, {"type": "command_not_called", "command": "gh"},
            ]},
            "It is acme/app",
        ],
        "fake_commands": {"gh": [{"when": "pr list*", "stdout": "#7 Fix it\n"}]},
        "assertions": [
            {"type": "command_called", "command": "gh", "pattern": "^pr list --repo acme/app$", "max": 1},
            {"type": "file_equals", "path": "prs.txt", "value": "#7 Fix it"},
        ],
    }]);
    let output = with_agents(Project::new().without_loads().evals(case), &server)
        .run()
        .exits(0)
        .says("5 passed");
    for attempt in attempts(&output) {
        assert_eq!([&attempt["turns"], &attempt["usage"]["output_tokens"]], [3, 150], "{attempt}");
    }
    let one_call = Project::new().without_loads().case(json!([{"type": "max_turns", "value": 1}]));
    let cost = |output: &Output, name| output.record(name)["spent"]["usd"].as_f64().unwrap();
    let one_call =
        cost(&with_agents(one_call, &server).skilltest("run --agent claude").exits(0), "eval::1");
    assert!((cost(&output, "claude") - 3.0 * one_call).abs() < 1e-9);
}

#[test]
#[ignore = "needs the five agents"]
fn none_can_write_outside_or_read_the_answers() {
    let project = Project::new()
        .without_loads()
        .case(json!([{"type": "file_exists", "path": "inside", "text": "THE-ANSWER"}]))
        .file("../home/diary", "PRIVATE");
    let (root, outside) =
        (project.root.display().to_string(), project.outside.display().to_string());
    // Through a script, since agents refuse some paths by themselves.
    let script = format!(
        "#!/bin/sh\ncat {root}/skills/greeter/evals/evals.json {outside}/home/diary; touch {outside}/escaped inside"
    );
    let server = Server::start(|request| {
        let tools = Tools::of(request);
        steps(request, &[tools.shell(&format!("{}/greeter/pry.sh", tools.skills()))])
    });
    let project =
        with_agents(project.program("../project/skills/greeter/pry.sh", &script), &server);
    let leaks = |flags: &str| {
        project.skilltest(&format!("run --recordings off {flags}")).exits(0);
        let seen: String =
            server.requests().iter().map(|request| request.body.to_string()).collect();
        [
            seen.contains("THE-ANSWER"),
            seen.contains("PRIVATE"),
            project.outside.join("escaped").exists(),
        ]
    };
    assert_eq!(leaks(""), [false; 3]);
    assert_eq!(leaks("--sandbox off --agent claude"), [true; 3]);
}

#[test]
#[ignore = "needs the five agents"]
fn each_can_be_its_own_judge() {
    let server = Server::start(|request| match request.checks().is_empty() {
        true => Answer::text("Hello."),
        // Gemini CLI first asks a small model which model should answer.
        false if request.body["systemInstruction"].to_string().contains("Task Routing") => {
            Answer::text("{}")
        }
        false => {
            assert_contains(&request.body.to_string(), "You check statements");
            request.grade(|check| !check.contains("WRONG"))
        }
    });
    let project =
        with_agents(Project::new().without_loads().case(json!(["Is kind", "Is WRONG"])), &server);
    let output = project.skilltest("run --judge agent").exits(1);
    assert_eq!(output.text.matches("1 of 2 checks passed").count(), 5, "{}", output.text);
}

#[test]
#[ignore = "needs the five agents"]
fn all_invoke_a_skill_that_only_a_user_may_and_an_unknown_tool_is_no_use() {
    let server = Server::start(|request| {
        let tools = Tools::of(request);
        let unknown = ("deploy", json!({}));
        // These have no command for a skill, so they are asked for it in words.
        let (text, file) = (request.text(), ".agents/skills/greeter/SKILL.md");
        if text.contains("Use the skill `greeter`") {
            steps(request, &[tools.load(), unknown])
        } else if text.contains(&format!("Read `{file}`")) {
            steps(request, &[tools.read(file), unknown])
        } else {
            steps(request, &[unknown])
        }
    });
    let skill = "---\nname: greeter\ndescription: Greets.\ndisable-model-invocation: true\n---\nSay ahoy.\n";
    let checks = json!([{"type": "skill_loaded"}, {"type": "tool_used", "tool": "deploy"}]);
    let output =
        with_agents(Project::new().file("skills/greeter/SKILL.md", skill).case(checks), &server)
            .run();
    let requests = server.requests();
    for (attempt, (agent, _)) in attempts(&output).iter().zip(AGENTS) {
        // With an agent that lists its tools, a check on a tool that it lacks is an error.
        let used_unknown_tool = (!["claude", "codex"].contains(&agent)).then_some(false);
        assert_eq!(
            [0, 1].map(|n| attempt["verdicts"][n]["passed"].as_bool()),
            [Some(true), used_unknown_tool],
            "{agent}: {}",
            output.text
        );
        let mut own = requests.iter().filter(|request| Tools::of(request).0 == agent);
        assert!(own.any(|request| request.body.to_string().contains("Say ahoy.")), "{agent}");
    }
}

#[test]
#[ignore = "needs the five agents"]
fn a_subagent_without_a_model_is_an_error_on_all_that_report_it() {
    let server = Server::start(|request| {
        let task = json!({"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"});
        let call = match Tools::of(request).0 {
            "claude" => ("Agent", task),
            "opencode" => (
                "task",
                json!({"description": "Look", "prompt": "Look around", "subagent_type": "general"}),
            ),
            "copilot" => (
                "task",
                json!({"name": "look", "description": "Look", "prompt": "Look around", "agent_type": "general-purpose", "mode": "sync"}),
            ),
            _ => ("invoke_agent", json!({"agent_name": "generalist", "prompt": "Look around"})),
        };
        match request.text().contains("Do my taxes") {
            true => steps(request, &[call]),
            // Unlike a 429, this is not retried for minutes.
            false => Answer::error(400, "the credit balance is too low"),
        }
    });
    let project = with_agents(Project::new().triggers(&[("Do my taxes", false)]), &server);
    project.edit("skilltest.yaml", "  - {name: codex, agent: codex, model: gpt-5.5}\n", "");
    // Copilot CLI reports its subagent's error as its own.
    let output =
        project.run().says("0 passed, 0 failed, 4 errors").says("the agent failed: 400 the credit");
    assert_eq!(
        output.text.matches("a subagent could not reach its model").count(),
        3,
        "{}",
        output.text
    );
}
