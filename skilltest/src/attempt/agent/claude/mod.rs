//! Claude Code: `claude -p`.

mod events;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::cli::{Adapter, Events};
use super::{Purpose, Session};
use crate::inner_path::slashed;
use crate::problem::{Problem, Result};
use crate::settings::Environment;

pub(super) struct Claude;

const KEYS: &[&str] = &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];

/// A cloud provider. Its credentials open more than models, so they pass only when it is in use.
struct Cloud {
    switch: &'static str,
    variables: &'static [&'static str],
    /// Files in the real home that a fresh one would hide, by the variable that points to each.
    files: &'static [(&'static str, &'static str)],
}

const CLOUDS: &[Cloud] = &[
    Cloud {
        switch: "CLAUDE_CODE_USE_BEDROCK",
        variables: &["AWS_*"],
        files: &[
            ("AWS_CONFIG_FILE", ".aws/config"),
            ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
        ],
    },
    Cloud {
        switch: "CLAUDE_CODE_USE_VERTEX",
        variables: &[
            "CLOUD_ML_REGION",
            "VERTEX_REGION_*",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_PROJECT",
            "GCLOUD_PROJECT",
        ],
        files: &[(
            "GOOGLE_APPLICATION_CREDENTIALS",
            ".config/gcloud/application_default_credentials.json",
        )],
    },
    Cloud { switch: "CLAUDE_CODE_USE_FOUNDRY", variables: &["AZURE_*"], files: &[] },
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

fn clouds_in_use(environment: &Environment) -> impl Iterator<Item = &'static Cloud> {
    CLOUDS.iter().filter(|cloud| environment.is_on(cloud.switch))
}

impl Adapter for Claude {
    fn program(&self) -> &'static str {
        "claude"
    }

    fn installation(&self) -> &'static str {
        "npm install --global @anthropic-ai/claude-code"
    }

    fn credentials(&self, environment: &Environment) -> Result<&'static str> {
        let cloud = clouds_in_use(environment).next().map(|cloud| cloud.switch);
        if let Some(variable) = cloud.or(KEYS.iter().copied().find(|key| environment.has(key))) {
            return Ok(variable);
        }
        Err(Problem::new("Claude Code has no credentials: tests run in a fresh `HOME`, which hides a login")
            .note("with a subscription, run `claude setup-token` and export the token as `CLAUDE_CODE_OAUTH_TOKEN`")
            .note("with an API key, export `ANTHROPIC_API_KEY`"))
    }

    fn variables(&self, environment: &Environment) -> Vec<&'static str> {
        let mut variables = vec![
            "ANTHROPIC_*",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "CLAUDE_CODE_SKIP_*",
            "CLAUDE_CODE_CLIENT_*",
            "CLAUDE_CODE_MAX_RETRIES",
            "CLAUDE_CODE_GIT_BASH_PATH",
        ];
        for cloud in clouds_in_use(environment) {
            variables.push(cloud.switch);
            variables.extend(cloud.variables);
        }
        variables
    }

    fn configure(
        &self,
        session: &Session<'_>,
        variables: &mut BTreeMap<String, String>,
    ) -> Vec<String> {
        let Session { job, workspace, project, .. } = session;
        variables.insert(
            "CLAUDE_CONFIG_DIR".into(),
            workspace.home.join(".claude").display().to_string(),
        );
        variables.extend(SWITCHED_OFF.iter().map(|&name| (name.into(), "1".into())));
        // Its own ten retries would keep a dead server's first test waiting for three minutes.
        variables.entry("CLAUDE_CODE_MAX_RETRIES".into()).or_insert("4".into());
        let home = project.environment.get("HOME").or(project.environment.get("USERPROFILE"));
        for (name, file) in clouds_in_use(&project.environment).flat_map(|cloud| cloud.files) {
            if let Some(file) =
                home.map(|home| Path::new(home).join(file)).filter(|file| file.exists())
            {
                variables.entry((*name).into()).or_insert(file.display().to_string());
            }
        }

        let mut arguments = Vec::new();
        let mut pass = |words: &[&str]| arguments.extend(words.iter().map(|&word| word.to_owned()));
        pass(&[
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--no-session-persistence",
            "--strict-mcp-config",
        ]);
        if let Some(model) = job.model {
            pass(&["--model", model]);
        }
        match job.purpose {
            Purpose::Eval { .. } | Purpose::Trigger { .. } => {
                let more = project.settings.allowed_tools.iter().map(String::as_str);
                let allowed: Vec<&str> = ["Skill", "Bash"].into_iter().chain(more).collect();
                pass(&["--permission-mode", "acceptEdits", "--allowedTools", &allowed.join(",")]);
                pass(&["--setting-sources", "project", "--settings", &settings(&workspace.root)]);
                if let Some(turns) = project.settings.max_turns {
                    pass(&["--max-turns", &turns.to_string()]);
                }
            }
            Purpose::Judge { system } => {
                variables.insert("CLAUDE_CODE_DISABLE_CLAUDE_MDS".into(), "1".into());
                // On one line, since Windows cannot pass a line break to a `.cmd` file.
                pass(&["--tools", "Read,Grep,Glob", "--system-prompt", &system.replace('\n', " ")]);
                pass(&["--setting-sources", "user", "--disable-slash-commands"]);
            }
        }
        arguments
    }

    fn events(&self) -> Box<dyn Events> {
        Box::<events::Stream>::default()
    }
}

/// Claude Code reads instructions from every folder above its own, even past a git root.
fn settings(workspace: &Path) -> String {
    let above = workspace.ancestors().skip(1);
    let excluded = above.flat_map(|folder| {
        ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**"]
            .map(|name| slashed(&folder.join(name)))
    });
    json!({"claudeMdExcludes": excluded.collect::<Vec<_>>()}).to_string()
}
