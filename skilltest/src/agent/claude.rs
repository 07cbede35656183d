//! Claude Code: `claude -p`.

use std::path::Path;

use json::{Map, Value, json};

use super::adapter::{Adapter, GOOGLE_CREDENTIALS, HomeFile, Invocation, Version, owned};
use super::cli::Cli;
use super::driver::{ModelNames, Profile};
use super::job::Purpose;
use super::namesake::debug_log;
use super::quirks::Quirks;
use super::session::Session;
use super::stream_json::{Stream, command_of};
use crate::attempt::{Inputs, PLUGIN};
use crate::files::{disk, slashed};
use crate::problem::{Problem, Result};
use crate::settings::{Environment, Provider, Settings};
use crate::suite::{Skill, slug};
use crate::workspace::{McpEndpoint, ModelApi, USER_SERVER, USER_TOOL};

pub(super) const PROFILE: Profile = Profile {
    providers: &[Provider::Anthropic, Provider::Vertex],
    noticed: |settings| {
        json!({
            "max_turns": settings.agents.max_turns,
            "allowed_tools": settings.agents.allowed_tools,
            "write_config": settings.agents.write_config,
            "env_passthrough": settings.processes.env_passthrough,
        })
    },
    variables: &["ANTHROPIC_*", "CLAUDE_CODE_USE_*"],
    models: ModelNames::Own,
    cloud_switch,
    reads_agent_folders: false,
    quirks: Quirks {
        refusals: &["No such tool available", "InputValidationError", "Agent type '*' not found"],
        outages: &["Agent terminated early due to an API error"],
        has_plugins: true,
        asks_user: true,
        mcp_prefix: Some(|server| format!("mcp__{server}__")),
        ends_answers: true,
        ..Quirks::NONE
    },
    invoke,
    ..Profile::new(|settings, host| Cli::find(adapter(settings), settings, host))
};

const VARIABLES: &[&str] = &[
    "ANTHROPIC_*",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_SKIP_*",
    "CLAUDE_CODE_CLIENT_*",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_CODE_GIT_BASH_PATH",
];

/// A cloud provider. Its credentials give access to more than models, so the agent gets them only if it is in use.
struct Cloud {
    switches: &'static [&'static str],
    variables: &'static [&'static str],
    files: &'static [HomeFile],
    /// A folder of the user's home that holds a login, and that no variable can point to.
    login: Option<&'static str>,
}

const CLOUDS: &[Cloud] = &[
    Cloud {
        switches: &[
            "CLAUDE_CODE_USE_BEDROCK",
            "CLAUDE_CODE_USE_MANTLE",
            "CLAUDE_CODE_USE_ANTHROPIC_AWS",
        ],
        variables: &["AWS_*"],
        files: &[
            ("AWS_CONFIG_FILE", ".aws/config"),
            ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
        ],
        login: Some(".aws/sso/cache"),
    },
    Cloud {
        switches: &["CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD"],
        variables: &[
            "CLOUD_ML_REGION",
            "VERTEX_REGION_*",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_PROJECT",
            "GCLOUD_PROJECT",
        ],
        files: &[GOOGLE_CREDENTIALS],
        login: None,
    },
    Cloud {
        switches: &["CLAUDE_CODE_USE_FOUNDRY"],
        variables: &["AZURE_*"],
        files: &[],
        login: None,
    },
];

const SWITCHED_OFF: &[&str] = &[
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    // With subagents in the background, one prompt would end several times.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
];

/// The cloud providers that are switched on, each with the variable that does so.
fn clouds_in_use(
    environment: &Environment,
) -> impl Iterator<Item = (&'static Cloud, &'static str)> {
    let switches =
        CLOUDS.iter().flat_map(|cloud| cloud.switches.iter().map(move |switch| (cloud, *switch)));
    switches.filter(|(_, switch)| environment.is_on(switch))
}

fn cloud_switch(environment: &Environment) -> Option<&'static str> {
    clouds_in_use(environment).next().map(|(_, switch)| switch)
}

/// Claude Code has no command for a skill that it does not list for users, and it hides the steps of a
/// forked skill that a command has started.
fn invoke(skill: &Skill, inputs: &Inputs, prompt: &str) -> Option<String> {
    let frontmatter = skill.frontmatter.as_ref().ok()?;
    if !frontmatter.user_invocable || frontmatter.waits_for_paths || frontmatter.is_forked {
        return None;
    }
    let name = skill.staged_name();
    // The bare name of a plugin's skill may be that of a bundled skill too.
    let in_plugin = inputs.plugin.as_ref().and_then(|plugin| {
        Some(format!("{}:{}", plugin.name, plugin.skills.get(&name)?.file_name()))
    });
    let command = in_plugin.as_ref().unwrap_or(&name);
    let is_invoked = command_of(prompt).is_some_and(|given| given == name || given == command);
    Some(if is_invoked { prompt.to_owned() } else { format!("/{command} {prompt}") })
}

fn adapter(settings: &Settings) -> Adapter {
    let environment = &settings.project.environment;
    let (mut variables, mut logins) = (owned(VARIABLES), Vec::new());
    for (cloud, switch) in clouds_in_use(environment) {
        variables.extend(owned(cloud.variables).into_iter().chain([switch.to_owned()]));
        logins.extend(cloud.files.iter().map(|(_, file)| *file).chain(cloud.login));
    }
    Adapter {
        installation: Some("npm install --global @anthropic-ai/claude-code"),
        credentials: credentials(environment),
        variables,
        logins,
        version: Version::InEvents,
        apis: vec![ModelApi::ANTHROPIC],
        home_paths: owned(&[".claude", "mcp.json", ".local/state/claude", ".aws"]),
        ..Adapter::new("claude", configure, Stream::default)
    }
}

fn credentials(environment: &Environment) -> Result<Option<&'static str>> {
    let key = ModelApi::ANTHROPIC.keys.iter().copied().find(|key| environment.has(key));
    if let Some(variable) = cloud_switch(environment).or(key) {
        return Ok(Some(variable));
    }
    Err(Problem::new("Claude Code has no credentials: tests run in a fresh `HOME`, which hides a login")
            .note("with a subscription, run `claude setup-token` and export the token as `CLAUDE_CODE_OAUTH_TOKEN`")
            .note("with an API key, export `ANTHROPIC_API_KEY`"))
}

fn configure(session: &Session<'_>, invocation: &mut Invocation) -> Result<()> {
    let Session { job, workspace, project, .. } = session;
    invocation.set("CLAUDE_CONFIG_DIR", workspace.home.join(".claude").display());
    SWITCHED_OFF.iter().for_each(|name| invocation.set(name, 1));
    // Claude Code's default of ten retries would keep the first test waiting for three minutes on a dead server.
    invocation.variables.entry("CLAUDE_CODE_MAX_RETRIES".into()).or_insert("4".into());
    // Without the watchdog, Claude Code gives up after three answers of 529, and its work so far is lost.
    invocation.set("CLAUDE_CODE_RETRY_WATCHDOG", 1);
    for (cloud, _) in clouds_in_use(&project.environment) {
        invocation.point_to(cloud.files, &project.environment);
        cloud.login.map_or(Ok(()), |folder| invocation.link_to(folder, session))?;
    }

    // Claude Code's default is `/tmp`, which the sandbox does not let it write.
    invocation.set("CLAUDE_CODE_TMPDIR", workspace.scratch.join("tmp").display());

    if session.is_judge() {
        invocation.set("CLAUDE_CODE_DISABLE_CLAUDE_MDS", 1);
    }

    let base_url = invocation.variables.get(ModelApi::ANTHROPIC.base_url).cloned();
    let mut pass = |words: &[&str]| invocation.pass(words);
    pass(&["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]);
    // Partial messages tell what each answer costs, so that we can enforce the budget.
    // `--max-budget-usd` would show the model its budget.
    pass(&["--include-partial-messages"]);
    if session.turn.earlier.is_some() {
        pass(&["--continue"]);
    } else if job.conversation.is_empty() {
        pass(&["--no-session-persistence"]);
    }
    if let Some(model) = job.model {
        pass(&["--model", model]);
    }
    match job.purpose {
        Purpose::Eval { .. } | Purpose::Trigger { .. } => {
            let more = session.settings.allowed_tools.iter().map(String::as_str);
            let servers = servers(session);
            let tools = Vec::from_iter(
                servers
                    .keys()
                    .filter(|server| *server != USER_SERVER)
                    .map(|server| format!("mcp__{server}")),
            );
            let allowed: Vec<&str> = ["Skill", "Bash"]
                .into_iter()
                .chain(cfg!(windows).then_some("PowerShell"))
                .chain(more)
                .chain(tools.iter().map(String::as_str))
                .collect();
            if !servers.is_empty() {
                session.write_home_file("mcp.json", &json!({"mcpServers": servers}).to_string())?;
                pass(&["--mcp-config", &workspace.home.join("mcp.json").to_string_lossy()]);
            }
            // Without a permission tool, Claude Code does not let its model ask questions or present plans.
            if servers.contains_key(USER_SERVER) {
                pass(&["--permission-prompt-tool", &format!("mcp__{USER_SERVER}__{USER_TOOL}")]);
            }
            if session.inputs.plugin.is_some() {
                pass(&["--plugin-dir", &workspace.root.join(PLUGIN).to_string_lossy()]);
            }
            pass(&["--permission-mode", "acceptEdits", "--allowedTools", &allowed.join(",")]);
            pass(&["--setting-sources", "project", "--settings", &own_settings(session, base_url)]);
            pass(&["--debug-file", &debug_log(workspace).to_string_lossy()]);
            if let Some(instructions) = session.instructions() {
                let file = workspace.scratch.join("system.md");
                disk::write(&file, instructions)?;
                pass(&["--append-system-prompt-file", &file.to_string_lossy()]);
            }
            if let Some(turns) = session.settings.max_turns {
                pass(&["--max-turns", &turns.to_string()]);
            }
        }
        Purpose::Judge { system } => {
            // The system prompt goes on one line, since Windows cannot pass a line break to a `.cmd` file.
            pass(&["--tools", "Read,Grep,Glob", "--system-prompt", &system.replace('\n', " ")]);
            pass(&["--setting-sources", "user", "--disable-slash-commands"]);
        }
    }
    Ok(())
}

/// The MCP servers for Claude Code. A plugin's server gets the prefix that it would have if the plugin started it.
fn servers(session: &Session<'_>) -> Map<String, Value> {
    let entry = |server: &McpEndpoint| {
        let plugin =
            session.inputs.plugin.as_ref().filter(|plugin| plugin.servers.contains(&server.name));
        let name = plugin.map_or(String::new(), |plugin| format!("plugin_{}_", slug(&plugin.name)))
            + &server.name;
        (
            name,
            json!({"type": if server.is_sse { "sse" } else { "http" }, "url": server.url, "headers": server.headers}),
        )
    };
    session.job.endpoints.iter().map(entry).collect()
}

fn own_settings(session: &Session<'_>, base_url: Option<String>) -> String {
    let mut settings = json!({"claudeMdExcludes": exclusions(&session.workspace.root)});
    // The base URL goes here since these settings override a fixture's, which could name another model server.
    if let Some(url) = base_url {
        settings["env"] = json!({ModelApi::ANTHROPIC.base_url: url});
    }
    settings.to_string()
}

/// The instruction files to ignore: Claude Code reads those in every folder above its own, even past a git root.
fn exclusions(workspace: &Path) -> Vec<String> {
    let above = workspace.ancestors().skip(1);
    let excluded = above.flat_map(|folder| {
        ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**"]
            .map(|name| slashed(&folder.join(name)))
    });
    excluded.collect()
}
