//! A verdict is about what the agent could have done, and about all that it said.

use serde_json::{Value, json};

use crate::real_agents::with_agents;
use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Server};

fn not_used(tool: &str) -> Value {
    json!([{"type": "tool_not_used", "tool": tool}])
}

#[test]
fn task_and_agent_are_one_tool_and_a_tool_that_was_never_offered_is_an_error() {
    let agent = r#"echo '{"type":"system","subtype":"init","tools":["Task","Skill","Read"]}'
        load greeter; call Agent '{}'; finish done"#;
    let run = |tool| Project::new().case(not_used(tool)).agent(agent).run();
    run("Task").exits(1);
    run("Read").exits(0);
    run("WebFetch").exits(3).says("the agent was never offered a tool `WebFetch`");
}

#[test]
fn a_success_with_no_message_of_a_model_is_an_error() {
    let agent = r#"init; echo '{"type":"result","subtype":"success","num_turns":1,"result":""}'"#;
    let project = Project::new().triggers(&[("Fix my bike", false)]).agent(agent);
    project.run().exits(3).says("without a message from a model");
}

#[test]
fn a_git_baseline_gets_the_attributes_from_above_the_skill() {
    let project = Project::new()
        .case(json!([{"type": "max_turns", "value": 9}]))
        .file(".gitattributes", "*.dat text eol=crlf\n")
        .file("skills/greeter/a.dat", "a\r\n")
        .agent(r#"init; load greeter; finish "$(tr '\r' R < .claude/skills/greeter/a.dat)""#);
    project.commit("old");
    project.edit("skills/greeter/SKILL.md", "brief", "long");
    let record = project.skilltest("run --baseline HEAD").exits(0).record("eval");
    assert_eq!(record["baseline"]["attempts"][0]["output"], "aR");
}

#[test]
fn on_a_cloud_provider_the_agent_judges_although_there_is_an_api_key() {
    let project = Project::new().agent("true").env("CLAUDE_CODE_USE_BEDROCK", "1");
    project.skilltest("doctor").never_says("127.0.0.1:1");
    project.skilltest("doctor --judge-model opus").never_says("127.0.0.1:1");
    project.env("SKILLTEST_JUDGE", "api").skilltest("doctor").says("127.0.0.1:1");
}

#[test]
fn a_faked_pgrep_or_rm_is_not_called_by_the_supervisor() {
    let never = |command| json!({"type": "command_not_called", "command": command});
    let fakes = json!({"pgrep": "", "rm": "", "sleep": ""});
    let case = json!([{"id": 1, "prompt": "p", "fake_commands": fakes, "assertions": [never("pgrep"), never("rm"), never("sleep")]}]);
    let agent = "init; load greeter; setsid /bin/sleep 60 >/dev/null 2>&1 & finish done";
    Project::new().evals(case).agent(agent).run().exits(0);
}

#[test]
fn cases_of_claude_plugin_eval_get_its_variables_and_javascripts_patterns() {
    let patterns = [
        (r"\bAPI\b", true),
        (r"[\w-.]", true),
        ("stage=beta", true),
        (r"\<b\>", false),
        (r"^\w+$", false),
    ];
    let project = Project::new()
        .agent(r#"load greeter; finish "使用API密钥 plan b stage=$EVAL_S""#)
        .env("EVAL_S", "beta")
        .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#)
        .file("evals/card/prompt.md", "Greet Ada");
    for (n, (pattern, _)) in patterns.iter().enumerate() {
        project.write(
            &format!("evals/card/graders/{n}.md"),
            format!("---\ntype: regex\n---\n{pattern}"),
        );
    }
    let outcomes = project.run().outcomes();
    let passed = Vec::from_iter(outcomes.lines().map(|line| line.starts_with("pass")));
    assert_eq!(passed, patterns.map(|(_, passes)| passes), "{outcomes}");
}

#[test]
#[ignore = "needs Claude Code"]
fn an_answer_that_was_continued_after_the_limit_on_tokens_is_checked_whole() {
    let server = Server::start(|request| match request.turn() {
        0 => Answer::Call("Skill", json!({"skill": "greeter"})),
        1 => Answer::CutOff("The secret word is plum, "),
        _ => Answer::text("and that is all."),
    });
    let checks =
        json!([{"type": "output_equals", "value": "The secret word is plum, and that is all."}]);
    with_claude(Project::new(), &server).case(checks).run().exits(0);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_skill_that_a_bundled_one_replaces_is_an_error() {
    let server =
        Server::start(|request| steps(request, &[("Skill", json!({"skill": "claude-api"}))]));
    with_claude(Project::empty(), &server)
        .skill("skills/claude-api")
        .file(
            "skills/claude-api/evals/evals.yaml",
            "- {prompt: Hi, assertions: [{type: skill_loaded}]}",
        )
        .run()
        .exits(3)
        .says("Claude Code has a bundled skill named `claude-api`");
}

#[test]
#[ignore = "needs Codex"]
fn codex_loads_a_skill_however_it_prints_it() {
    let server = Server::start(|request| {
        steps(request, &[("exec_command", json!({"cmd": "cat .a*/skills/*/S*"}))])
    });
    let project = with_agents(Project::new(), &server).triggers(&[("Fix my bike", false)]);
    project.skilltest("run --agent codex --model gpt-5.5").exits(1);
}

#[test]
#[ignore = "needs Claude Code"]
fn an_adopted_answer_of_a_played_mock_is_given_without_a_model() {
    let server = Server::start(|request| {
        let calls =
            [("Skill", json!({"skill": "cards:greeter"})), ("mcp__crm__find", json!({"id": 7}))];
        steps(request, &calls)
    });
    let adopted = json!({"input": {"id": 7}, "output": "Ada likes tea"}).to_string();
    with_claude(Project::new(), &server)
        .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#)
        .file("evals/card/prompt.md", "Greet Ada")
        .file("evals/card/graders/a.md", "---\ntype: regex\ntarget: mock_calls\n---\nAda likes tea")
        .file("evals/mocks/crm/find.md", "---\ntype: agent\n---\nYou are a list of customers.")
        .file("evals/mocks/.replay/crm/find-0a1b.json", adopted)
        .run()
        .exits(0);
}
