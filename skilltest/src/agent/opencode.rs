//! OpenCode: `opencode run`.

use std::path::Path;

use json::{Value, json};

use super::adapter::{Adapter, Invocation, first_set, owned};
use super::cli::Cli;
use super::driver::{COMMON_SKILLS, ModelNames, Profile};
use super::events::{Events, text, tokens};
use super::quirks::Quirks;
use super::session::Session;
use crate::attempt::{Outcome, Step, ToolCall};
use crate::model::{ApiErrorKind, Usage, with_version};
use crate::problem::{Problem, Result};
use crate::settings::Settings;
use crate::workspace::ModelApi;

const KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "OPENROUTER_API_KEY",
    "OPENCODE_API_KEY",
];

/// OpenCode reads no base URL from a variable, so these providers' URLs go into its settings.
const PROVIDERS: &[(&str, ModelApi)] = &[
    ("anthropic", ModelApi::ANTHROPIC),
    ("openai", ModelApi::OPENAI),
    (
        "google",
        provider(
            &["GOOGLE_GENERATIVE_AI_API_KEY"],
            "GOOGLE_GENERATIVE_AI_BASE_URL",
            "https://generativelanguage.googleapis.com/v1beta",
        ),
    ),
    (
        "openrouter",
        provider(&["OPENROUTER_API_KEY"], "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1"),
    ),
    (
        "opencode",
        provider(&["OPENCODE_API_KEY"], "OPENCODE_BASE_URL", "https://opencode.ai/zen/v1"),
    ),
];

const fn provider(
    keys: &'static [&str],
    base_url: &'static str,
    usual_url: &'static str,
) -> ModelApi {
    ModelApi { keys, base_url, usual_url: Some(usual_url) }
}

/// OpenCode's features that we switch off. FFF is its file index, which would read every staged file.
const SWITCHED_OFF: &[&str] =
    &["FFF", "AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"];

const HIDDEN_CALLS: &str =
    "OpenCode does not show what its subagent did, so calls and skill loads may be missing";

pub(super) const PROFILE: Profile = Profile {
    models: ModelNames::Own,
    quirks: Quirks {
        refusals: &[
            "Unknown agent type:",
            "The * tool was called with invalid arguments",
            "The arguments provided to the tool are invalid",
        ],
        outages: &["Subagent failed (task_id:"],
        silent_subagents: &["task"],
        mcp_prefix: Some(|server| format!("{server}_")),
        ends_answers: true,
        ..Quirks::NONE
    },
    ..Profile::new(|settings, host| Cli::find(adapter(settings), settings, host))
};

fn adapter(settings: &Settings) -> Adapter {
    Adapter {
        installation: Some("npm install --global opencode-ai"),
        credentials: credentials(settings),
        variables: owned(&[KEYS, &["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"]].concat()),
        // Not `.opencode`, since OpenCode would install packages into that folder.
        skills: COMMON_SKILLS.into(),
        apis: PROVIDERS.iter().map(|(_, api)| *api).collect(),
        home_paths: owned(&[
            ".config/opencode",
            ".local/share/opencode",
            ".local/state/opencode",
            ".bun",
            "instructions.md",
        ]),
        ..Adapter::new("opencode", configure, Parts::default)
    }
}

fn credentials(settings: &Settings) -> Result<Option<&'static str>> {
    // Without `rg`, OpenCode downloads it in every attempt. Offline that fails, and no skill loads.
    if settings.project.find_program(Path::new("rg")).is_none() {
        return Err(
            Problem::new("OpenCode needs `rg` on `PATH` to load a skill").note("install ripgrep")
        );
    }
    if settings.agents.model.as_ref().is_none_or(|model| !model.contains('/')) {
        // Without a model, OpenCode may send the prompt to a free model that its makers host.
        return Err(Problem::new("OpenCode needs a `model` with its provider")
            .note("such as `anthropic/claude-sonnet-4-6`"));
    }
    // Any other provider's key comes through `env_passthrough`.
    first_set(KEYS, "OpenCode", &settings.project).or_else(|problem| {
        if settings.processes.env_passthrough.is_empty() { Err(problem) } else { Ok(None) }
    })
}

fn configure(session: &Session<'_>, invocation: &mut Invocation) -> Result<()> {
    let Session { job, workspace, .. } = session;
    let mut config = json!({"share": "disabled", "snapshot": false, "provider": {}});
    for (provider, api) in PROVIDERS {
        if let Some(base) = invocation.variables.get(api.base_url) {
            config["provider"][provider] = json!({"options": {"baseURL": with_version(base)}});
        }
    }
    if let Some(instructions) = session.instructions() {
        session.write_home_file("instructions.md", &instructions)?;
        config["instructions"] = json!([workspace.home.join("instructions.md")]);
    }
    config["permission"] = match session.is_judge() {
        true => json!({"*": "deny", "read": "allow", "glob": "allow", "grep": "allow"}),
        // By default OpenCode asks for permission, and ends the attempt when nobody answers.
        false => json!({"external_directory": "deny"}),
    };
    config["mcp"] = session.servers(|server| json!({"type": "remote", "url": server.url, "headers": server.headers, "oauth": false}));
    invocation.set("OPENCODE_CONFIG_CONTENT", config);
    SWITCHED_OFF.iter().for_each(|what| invocation.set(&format!("OPENCODE_DISABLE_{what}"), 1));

    // Without a title, OpenCode asks a model to write one.
    invocation.pass(&["run", "--format", "json", "--pure", "--title", "skilltest"]);
    if let Some(model) = job.model.or(session.settings.model.as_deref()) {
        invocation.pass(&["--model", model]);
    }
    if session.turn.earlier.is_some() {
        invocation.pass(&["--continue"]);
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Parts {
    /// How the latest step ended. OpenCode has no final event, so this stands for the attempt's result.
    result: Option<Result<()>>,
}

impl Events for Parts {
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        let (part, transcript) = (&event["part"], &mut session.transcript);
        match text(&event["type"]) {
            "step_start" => {
                self.result = None;
                transcript.begin_turn(None);
            }
            "text" => transcript.say(text(&part["text"])),
            "tool_use" => {
                transcript
                    .caveats
                    .extend((part["tool"] == "task").then(|| HIDDEN_CALLS.to_owned()));
                transcript.steps.push(Step::Call(call(part, &session.skill_folders)));
            }
            "step_finish" => {
                *transcript.usage.get_or_insert_default() += usage(&part["tokens"]);
                // OpenCode reports a cost of zero for a model whose price it does not know.
                if let Some(usd) = part["cost"].as_f64().filter(|usd| *usd > 0.0) {
                    *transcript.cost_usd.get_or_insert(0.0) += usd;
                }
                self.result = Some(match text(&part["reason"]) {
                    "stop" => Ok(()),
                    "content-filter" => Err(Problem::new("the model refused the request")),
                    why => Err(Problem::new(format!(
                        "the agent stopped early, for the reason `{why}`"
                    ))),
                });
            }
            "error" => {
                let error = &event["error"];
                let status =
                    error["data"]["statusCode"].as_u64().and_then(|status| status.try_into().ok());
                session.trouble = ApiErrorKind::of(status, text(&error["data"]["message"]));
                return Err(session
                    .failed(error["data"]["message"].as_str().unwrap_or(text(&error["name"]))));
            }
            _ => {}
        }
        // OpenCode reports each call as it ends. Once the skill has loaded, the answer's other calls do not matter.
        session.is_answering = event["type"] != "step_finish" && !session.has_triggered();
        session.check_turns()
    }

    fn finish(&mut self, session: &mut Session<'_>) -> Result<()> {
        session.conclude(self.result.take())
    }
}

fn call(part: &Value, skills: &[&str]) -> ToolCall {
    let state = &part["state"];
    let error = text(&state["error"]);
    let outcome = match text(&state["status"]) {
        // OpenCode reports the call of an unknown tool as a call of `invalid`.
        _ if part["tool"] == "invalid" => Outcome::Refused,
        "completed" if state["metadata"]["exit"].as_i64().unwrap_or(0) == 0 => Outcome::Worked,
        _ if error.starts_with("The user ") => Outcome::Denied,
        _ => Outcome::Failed,
    };
    let output = state["output"].as_str().unwrap_or(error).to_owned();
    ToolCall {
        outcome,
        output,
        ..ToolCall::new(text(&part["tool"]), state["input"].clone(), skills)
    }
}

fn usage(counts: &Value) -> Usage {
    Usage {
        input_tokens: tokens(&counts["input"]),
        output_tokens: tokens(&counts["output"]).saturating_add(tokens(&counts["reasoning"])),
        cache_read_input_tokens: tokens(&counts["cache"]["read"]),
        cache_creation_input_tokens: tokens(&counts["cache"]["write"]),
    }
}
