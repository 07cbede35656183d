//! GitHub Copilot CLI: `copilot`, with the prompt on stdin.

use json::{Value, json};

use super::adapter::{Adapter, Invocation, first_set, owned};
use super::cli::Cli;
use super::driver::{COMMON_SKILLS, ModelNames, Profile};
use super::events::{Events, text, tokens};
use super::quirks::Quirks;
use super::session::Session;
use crate::attempt::{Gap, Outcome, Step, ToolCall};
use crate::files::disk;
use crate::model::Usage;
use crate::problem::{Problem, Result};
use crate::settings::Settings;
use crate::workspace::{McpEndpoint, ModelApi};

/// GitHub's other token variables are left out, since they would let the agent's shell act on GitHub.
const KEYS: &[&str] = &["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"];
const VARIABLES: &[&str] = &[
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_GH_HOST",
    "COPILOT_MODEL",
    "COPILOT_OFFLINE",
    "COPILOT_PROVIDER_*",
];
const PROVIDER: ModelApi = ModelApi {
    keys: &["COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"],
    base_url: "COPILOT_PROVIDER_BASE_URL",
    usual_url: None,
};

/// Copilot's events count no tokens. It writes the counts to this file as it ends.
const USAGE_FILE: &str = "usage.json";

pub(super) const PROFILE: Profile = Profile {
    variables: &["COPILOT_MODEL", "COPILOT_PROVIDER_*"],
    models: ModelNames::Own,
    quirks: Quirks {
        refusals: &["Tool '*' does not exist"],
        mcp_prefix: Some(|server| format!("{server}-")),
        ..Quirks::NONE
    },
    ..Profile::new(|settings, host| Cli::find(adapter(settings), settings, host))
};

fn adapter(settings: &Settings) -> Adapter {
    Adapter {
        installation: Some("npm install --global @github/copilot"),
        credentials: first_set(KEYS, "Copilot CLI", &settings.project),
        variables: owned(VARIABLES),
        skills: COMMON_SKILLS.into(),
        reports_cost: false,
        apis: vec![PROVIDER],
        home_paths: owned(&[".copilot", USAGE_FILE]),
        ..Adapter::new("copilot", configure, Messages::default)
    }
}

fn configure(session: &Session<'_>, invocation: &mut Invocation) -> Result<()> {
    let Session { job, workspace, .. } = session;
    match session.instructions() {
        // The judge reads no file of instructions, since the agent may have left one.
        Some(instructions) if session.is_judge() => {
            invocation.stdin.insert_str(0, &format!("{instructions}\n\n"))
        }
        Some(instructions) => {
            session.write_home_file(".copilot/copilot-instructions.md", &instructions)?
        }
        None => {}
    }

    let server = |server: &McpEndpoint| json!({"type": if server.is_sse { "sse" } else { "http" }, "url": server.url, "headers": server.headers, "tools": ["*"]});
    session.write_home_file(
        ".copilot/mcp-config.json",
        &json!({"mcpServers": session.servers(server)}).to_string(),
    )?;
    invocation.pass(&[
        "--output-format",
        "json",
        "--allow-all-tools",
        "--no-ask-user",
        "--no-auto-update",
        "--disable-client-telemetry",
        "--disable-builtin-mcps",
    ]);
    invocation.pass(&["--usage-output-file", &workspace.home.join(USAGE_FILE).to_string_lossy()]);
    if session.is_judge() {
        invocation.pass(&["--no-custom-instructions", "--available-tools", "view", "grep", "glob"]);
    }
    if let Some(model) = job.model {
        invocation.pass(&["--model", model]);
    }
    if session.turn.earlier.is_some() {
        invocation.pass(&["--continue"]);
    }
    Ok(())
}

#[derive(Default)]
struct Messages {
    result: Option<Result<()>>,
}

impl Events for Messages {
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        let (data, transcript) = (&event["data"], &mut session.transcript);
        match text(&event["type"]) {
            "assistant.message" => {
                transcript.begin_turn(None);
                transcript.model =
                    transcript.model.take().or(data["model"].as_str().map(str::to_owned));
                match text(&data["content"]) {
                    "" => {}
                    said if data["parentToolCallId"].is_null() => transcript.say(said),
                    said => transcript.steps.push(Step::Say(said.to_owned())),
                }
            }
            "tool.execution_start" => {
                let call = ToolCall::new(
                    text(&data["toolName"]),
                    data["arguments"].clone(),
                    &session.skill_folders,
                );
                transcript.steps.push(Step::Call(ToolCall {
                    id: text(&data["toolCallId"]).to_owned(),
                    ..call
                }));
            }
            "tool.execution_complete" => {
                if let Some(call) = transcript.call_with(text(&data["toolCallId"])) {
                    call.output = data["error"]["message"]
                        .as_str()
                        .unwrap_or(text(&data["result"]["content"]))
                        .to_owned();
                    let has_worked = data["success"] == true
                        && data["shellExecution"]["exitCode"].as_i64().unwrap_or(0) == 0;
                    call.outcome = match text(&data["error"]["code"]) {
                        "denied" | "rejected" => Outcome::Denied,
                        _ if has_worked => Outcome::Worked,
                        _ => Outcome::Failed,
                    };
                }
            }
            "model.call_failure" => transcript.gaps.extend([Gap::Retried]),
            "subagent.failed" => {
                return Err(
                    Problem::new("a subagent could not reach its model").note(text(&data["error"]))
                );
            }
            "session.error" => return Err(session.failed(text(&data["message"]))),
            "result" => self.result = Some(Ok(())),
            _ => {}
        }
        session.check_turns()
    }

    fn finish(&mut self, session: &mut Session<'_>) -> Result<()> {
        session.transcript.usage = usage(session);
        session.conclude(self.result.take())
    }
}

/// Copilot counts cached tokens among the input, and from the start of the conversation.
fn usage(session: &Session<'_>) -> Option<Usage> {
    let file = session.workspace.home.join(USAGE_FILE);
    let all: Value =
        disk::read_json(disk::reject_symlinks(&file, &session.workspace.scratch).ok()?).ok()??;
    let mut total = Usage::default();
    for counts in all["modelMetrics"].as_object()?.values().map(|model| &model["usage"]) {
        let [input, output_tokens, read, written] =
            ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]
                .map(|key| tokens(&counts[key]));
        let input_tokens = input.saturating_sub(read).saturating_sub(written);
        total += Usage {
            input_tokens,
            output_tokens,
            cache_read_input_tokens: read,
            cache_creation_input_tokens: written,
        };
    }
    Some(total.since(session.turn.earlier.and_then(|earlier| earlier.usage).unwrap_or_default()))
}
