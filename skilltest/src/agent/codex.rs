//! Codex: `codex exec`.

use json::{Value, json};

use super::adapter::{Adapter, Invocation, first_set, owned};
use super::cli::Cli;
use super::driver::{COMMON_SKILLS, Profile};
use super::events::{Events, text, tokens};
use super::quirks::Quirks;
use super::session::Session;
use crate::attempt::{Gap, Inputs, Outcome, Step, ToolCall};
use crate::model::{Usage, with_version};
use crate::problem::Result;
use crate::settings::{Provider, Settings};
use crate::workspace::{McpEndpoint, ModelApi};

const KEYS: &[&str] = ModelApi::OPENAI.keys;

/// Codex lists no tools. Its events report each call as one of these, whichever tool its model named.
const TOOLS: &[&str] = &[
    "command_execution",
    "file_change",
    "web_search",
    "spawn_agent",
    "send_input",
    "wait",
    "close_agent",
];

const NO_DESCRIPTIONS: &str =
    "by default Codex shows its model the names of skills, and not their descriptions";

pub(super) const PROFILE: Profile = Profile {
    providers: &[Provider::OpenAi],
    ignores_descriptions: Some("by default Codex shows its model no descriptions"),
    quirks: Quirks {
        silent_subagents: &["spawn_agent"],
        mcp_prefix: Some(|server| format!("mcp__{server}__")),
        ..Quirks::NONE
    },
    invoke: |skill, inputs, prompt| {
        let name = skill.staged_name();
        let is_mentioned = mentioned(prompt, inputs).contains(&name);
        Some(if is_mentioned { prompt.to_owned() } else { format!("${name} {prompt}") })
    },
    ..Profile::new(|settings, host| Cli::find(adapter(settings), settings, host))
};

fn adapter(settings: &Settings) -> Adapter {
    Adapter {
        installation: Some("npm install --global @openai/codex"),
        credentials: first_set(KEYS, "Codex", &settings.project),
        variables: owned(&[KEYS, &[ModelApi::OPENAI.base_url]].concat()),
        skills: COMMON_SKILLS.into(),
        reports_cost: false,
        apis: vec![ModelApi::OPENAI],
        home_paths: owned(&[".codex"]),
        ..Adapter::new("codex", configure, Items::default)
    }
}

fn configure(session: &Session<'_>, invocation: &mut Invocation) -> Result<()> {
    let Session { job, workspace, project, .. } = session;
    let key = first_set(KEYS, "Codex", project)?.unwrap_or_default();
    session.write_home_file(".codex/config.toml", &config(session))?;
    // The base URL is an argument, since each user turn has its own relay and `config.toml` is written only once.
    let base = invocation
        .variables
        .remove(ModelApi::OPENAI.base_url)
        .unwrap_or("https://api.openai.com".to_owned());
    let base = toml_edit::Value::from(with_version(&base));
    let provider = format!(
        r#"{{ name = "OpenAI", base_url = {base}, env_key = "{key}", wire_api = "responses" }}"#
    );
    invocation.pass(&["--config", &format!("model_providers.skilltest={provider}")]);
    invocation.set("CODEX_HOME", workspace.home.join(".codex").display());

    invocation.pass(&["exec"]);
    if session.turn.earlier.is_some() {
        invocation.pass(&["resume", "--last"]);
    }
    if let Some(model) = job.model {
        invocation.pass(&["--model", model]);
    }
    invocation.pass(&["--json", "--skip-git-repo-check", "-"]);
    Ok(())
}

fn config(session: &Session<'_>) -> String {
    let sandbox = match session.workspace.is_sandboxed {
        _ if session.is_judge() => "read-only",
        // Codex's own sandbox cannot start inside Landlock or Seatbelt.
        true => "danger-full-access",
        // On Windows, Codex silently turns `workspace-write` into `read-only`.
        false if cfg!(windows) => "danger-full-access",
        false => "workspace-write",
    };
    let line = |text: String| format!("developer_instructions = {}", toml_edit::Value::from(text));
    let instructions = session.instructions().map(line).unwrap_or_default();
    let server = |McpEndpoint { name, url, headers, .. }: &McpEndpoint| {
        let (url, headers) =
            (toml_edit::Value::from(url), toml_edit::InlineTable::from_iter(headers));
        format!(
            "mcp_servers.{name} = {{ url = {url}, http_headers = {headers}, default_tools_approval_mode = \"approve\" }}\n"
        )
    };
    let servers = String::from_iter(session.job.endpoints.iter().map(server));
    // Codex's sandbox protects `.git` unless it is listed as writable, and a login shell would reset `PATH`.
    let git = toml_edit::Value::from(session.workspace.root.join(".git").display().to_string());
    format!(
        r#"{servers}{instructions}
approval_policy = "never"
sandbox_mode = "{sandbox}"
check_for_update_on_startup = false
model_provider = "skilltest"
sandbox_workspace_write.network_access = true
sandbox_workspace_write.writable_roots = [{git}]
allow_login_shell = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false }}
"#
    )
}

#[derive(Default)]
pub(super) struct Items {
    result: Option<Result<()>>,
}

impl Events for Items {
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        match text(&event["type"]) {
            "turn.started" => {
                session.transcript.caveats.insert(NO_DESCRIPTIONS.to_owned());
                // With MCP servers, `TOOLS` would be incomplete, since only the servers know their tools' names.
                if session.job.endpoints.is_empty() {
                    session.note_tools(TOOLS.iter().copied());
                }
            }
            "item.completed" => item(&event["item"], session),
            "turn.completed" => {
                session.transcript.usage = usage(&event["usage"], session);
                self.result = Some(Ok(()));
            }
            // Codex may recover from an `error` event. Only `turn.failed` is final.
            "error" => session.transcript.gaps.extend([Gap::Retried]),
            "turn.failed" => return Err(session.failed(text(&event["error"]["message"]))),
            _ => {}
        }
        session.check_turns()
    }

    fn finish(&mut self, session: &mut Session<'_>) -> Result<()> {
        session.conclude(self.result.take())
    }
}

fn item(item: &Value, session: &mut Session<'_>) {
    let kind = text(&item["type"]);
    let mcp_tool = format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"]));
    let (tool, input) = match kind {
        "agent_message" => (kind, Value::Null),
        "command_execution" => (kind, json!({"command": script(text(&item["command"]))})),
        "file_change" => (kind, json!({"changes": item["changes"]})),
        "web_search" => (kind, json!({"query": item["query"]})),
        "collab_tool_call" => (text(&item["tool"]), json!({"prompt": item["prompt"]})),
        "mcp_tool_call" => (&*mcp_tool, item["arguments"].clone()),
        _ => return,
    };
    if session.transcript.turns == 0 {
        let skills = mentioned(session.turn.message, session.inputs);
        session.transcript.steps.extend(skills.into_iter().map(Step::Invoke));
    }
    let transcript = &mut session.transcript;
    transcript.ensure_turn();
    if kind == "agent_message" {
        return transcript.say(text(&item["text"]));
    }
    let mut call = ToolCall::new(tool, input, &session.skill_folders);
    call.output = item["aggregated_output"]
        .as_str()
        .map_or_else(|| item.get("result").map_or(String::new(), Value::to_string), str::to_owned);
    call.outcome = match text(&item["status"]) {
        "failed" => Outcome::Failed,
        "declined" => Outcome::Denied,
        _ => Outcome::Worked,
    };
    transcript.steps.push(Step::Call(call));
}

/// The skills that `message` names as `$name`. Codex loads those without an event.
fn mentioned(message: &str, inputs: &Inputs) -> Vec<String> {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let mentions = message.split('$').skip(1);
    let words = mentions.filter_map(|rest| rest.split(|c| !is_in_name(c)).next());
    let skills = inputs.skill_names();
    words.filter(|word| skills.contains(word)).map(str::to_owned).collect()
}

/// What the model asked for, without the shell that Codex puts around it.
fn script(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_shell, flag, script]) if ["-lc", "-c", "-Command"].contains(&&**flag) => {
            script.clone()
        }
        _ => command.to_owned(),
    }
}

/// Codex counts cached tokens among the input, and from the start of the conversation.
fn usage(usage: &Value, session: &Session<'_>) -> Option<Usage> {
    let [read, written] =
        ["cached_input_tokens", "cache_write_input_tokens"].map(|key| tokens(&usage[key]));
    let total = Usage {
        input_tokens: usage["input_tokens"].as_u64()?.saturating_sub(read).saturating_sub(written),
        output_tokens: tokens(&usage["output_tokens"]),
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
    };
    Some(total.since(session.turn.earlier.and_then(|earlier| earlier.usage).unwrap_or_default()))
}
