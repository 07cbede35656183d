//! Gemini CLI: `gemini`, headless.

use json::{Value, json};

use super::adapter::{Adapter, GOOGLE_CREDENTIALS, Invocation, first_set, owned};
use super::cli::Cli;
use super::driver::{COMMON_SKILLS, ModelNames, Profile};
use super::events::{Events, text, tokens};
use super::quirks::Quirks;
use super::session::Session;
use crate::attempt::{Outcome, Step, ToolCall};
use crate::model::Usage;
use crate::problem::Result;
use crate::settings::Settings;
use crate::workspace::ModelApi;

const KEY: &str = "GEMINI_API_KEY";
const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const VERTEX: &str = "GOOGLE_GENAI_USE_VERTEXAI";

const HIDDEN_RESULTS: &str =
    "Gemini CLI reports neither what a file held nor a command's exit status";

pub(super) const PROFILE: Profile = Profile {
    models: ModelNames::Own,
    cloud_switch: |environment| environment.is_on(VERTEX).then_some(VERTEX),
    quirks: Quirks {
        ends_answers: false,
        refusals: &["Tool \"*\" not found", "Subagent '*' not found"],
        outages: &["Subagent '*' failed"],
        silent_subagents: &["invoke_agent"],
        retry: Some("Retrying with backoff"),
        hides_exits: true,
        has_plugins: false,
        asks_user: false,
        mcp_prefix: Some(|server| format!("mcp_{server}_")),
    },
    ..Profile::new(|settings, host| Cli::find(adapter(settings), settings, host))
};

fn adapter(settings: &Settings) -> Adapter {
    let (credentials, variables) = match settings.project.environment.is_on(VERTEX) {
        true => (Ok(Some(VERTEX)), &["GOOGLE_*"][..]),
        false => (first_set(&[KEY], "Gemini CLI", &settings.project), &[KEY, BASE_URL][..]),
    };
    Adapter {
        installation: Some("npm install --global @google/gemini-cli"),
        credentials,
        variables: owned(variables),
        logins: vec![GOOGLE_CREDENTIALS.1],
        skills: COMMON_SKILLS.into(),
        reports_cost: false,
        apis: vec![ModelApi::GEMINI],
        home_paths: owned(&[".gemini"]),
        ..Adapter::new("gemini", configure, Deltas::default)
    }
}

fn configure(session: &Session<'_>, invocation: &mut Invocation) -> Result<()> {
    let Session { job, workspace, project, .. } = session;
    let is_vertex = project.environment.is_on(VERTEX);
    if is_vertex {
        invocation.point_to(&[GOOGLE_CREDENTIALS], &project.environment);
    }
    let settings = json!({
        "security": {"auth": {"selectedType": if is_vertex { "vertex-ai" } else { "gemini-api-key" }}},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
        "mcpServers": session.servers(|server| json!({if server.is_sse { "url" } else { "httpUrl" }: server.url, "headers": server.headers})),
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    });
    session.write_home_file(".gemini/settings.json", &settings.to_string())?;
    if let Some(instructions) = session.instructions() {
        session.write_home_file(".gemini/GEMINI.md", &instructions)?;
    }
    // Gemini CLI starts no MCP server in a workspace that it does not trust.
    invocation.set("GEMINI_CLI_TRUST_WORKSPACE", true);
    invocation.set("GEMINI_CLI_HOME", workspace.home.display());

    // Headless, the default mode has only tools that read, and cannot load a skill.
    let approval = if session.is_judge() { "default" } else { "yolo" };

    invocation.pass(&["--output-format", "stream-json", "--skip-trust"]);
    invocation.pass(&["--approval-mode", approval]);
    if let Some(model) = job.model {
        invocation.pass(&["--model", model]);
    }
    if session.turn.earlier.is_some() {
        invocation.pass(&["--resume", "latest"]);
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Deltas {
    /// The latest error. Gemini CLI may yet recover from it; if not, it is the cause of the failure.
    last_error: Option<String>,
    result: Option<Result<()>>,
}

impl Events for Deltas {
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        let transcript = &mut session.transcript;
        match text(&event["type"]) {
            "init" => transcript.model = event["model"].as_str().map(str::to_owned),
            "message" if event["role"] == "assistant" => {
                transcript.ensure_turn();
                let piece = text(&event["content"]);
                match transcript.steps.last_mut() {
                    Some(Step::Say(said)) => {
                        [said, &mut transcript.output].into_iter().for_each(|text| *text += piece)
                    }
                    _ => transcript.say(piece),
                }
                self.last_error = None;
            }
            "tool_use" => {
                transcript.ensure_turn();

                let (tool, input) = (text(&event["tool_name"]), event["parameters"].clone());
                let mut call = ToolCall::new(tool, input, &session.skill_folders);
                call.id = text(&event["tool_id"]).to_owned();
                if call.is("read") || call.is("shell") {
                    transcript.caveats.insert(HIDDEN_RESULTS.to_owned());
                }
                transcript.steps.push(Step::Call(call));
            }
            "tool_result" => {
                if let Some(call) = transcript.call_with(text(&event["tool_id"])) {
                    let error = event["error"]["message"].as_str();
                    call.output = error.unwrap_or(text(&event["output"])).to_owned();
                    call.outcome = match (text(&event["status"]), text(&event["error"]["type"])) {
                        ("success", _) => Outcome::Worked,
                        (_, "policy_violation") => Outcome::Denied,
                        (_, "tool_not_registered" | "invalid_tool_params") => Outcome::Refused,
                        _ => Outcome::Failed,
                    };
                }
            }
            "error" => self.last_error = Some(text(&event["message"]).to_owned()),
            "result" => {
                transcript.usage = usage(&event["stats"]);
                let cause = event["error"]["message"].as_str().or(self.last_error.as_deref());
                self.result = Some(match (text(&event["status"]), cause) {
                    ("success", None) => Ok(()),
                    (status, cause) => Err(session.failed(cause.unwrap_or(status))),
                });
            }
            _ => {}
        }
        session.check_turns()
    }

    fn finish(&mut self, session: &mut Session<'_>) -> Result<()> {
        session.conclude(self.result.take())
    }
}

/// Thoughts are billed as output, and show only in the total.
fn usage(stats: &Value) -> Option<Usage> {
    let (input, cached) = (stats["input_tokens"].as_u64()?, tokens(&stats["cached"]));
    Some(Usage {
        input_tokens: input.saturating_sub(cached),
        output_tokens: tokens(&stats["total_tokens"])
            .saturating_sub(input)
            .max(tokens(&stats["output_tokens"])),
        cache_read_input_tokens: cached,
        cache_creation_input_tokens: 0,
    })
}
