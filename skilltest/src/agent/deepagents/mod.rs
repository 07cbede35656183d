//! LangChain's deepagents, which is what Forge runs in production, through `driver.py`.

use json::json;

use super::adapter::{Adapter, GOOGLE_CREDENTIALS, Invocation, Version, owned};
use super::cli::Cli;
use super::driver::Profile;
use super::job::Purpose;
use super::session::Session;
use super::stream_json::Stream;
use crate::attempt::SKILLS;
use crate::model::{Client, MODEL_VARIABLES, vertex_region};
use crate::problem::{Problem, Result};
use crate::settings::{Provider, Settings};
use crate::workspace::ModelApi;

pub(super) const PROFILE: Profile = Profile {
    providers: &[Provider::Anthropic, Provider::Vertex, Provider::OpenAi],
    noticed: |settings| {
        json!({
            "max_turns": settings.agents.max_turns,
            "max_tokens": settings.api.max_tokens,
            "temperature": settings.api.temperature,
        })
    },
    variables: MODEL_VARIABLES,
    uses_provider: true,
    reads_agent_folders: false,
    ..Profile::new(|settings, host| Cli::find(adapter(settings), settings, host))
};

fn adapter(settings: &Settings) -> Adapter {
    let Settings { agents, api, processes, project, .. } = settings;
    let usual = if cfg!(windows) { "python" } else { "python3" };
    let client = Client::new(agents.model.as_deref(), api, project);
    Adapter {
        installation: Some("pip install deepagents"),
        credentials: client.map(|client| Some(client.credentials)),
        variables: owned(&["ANTHROPIC_*", "OPENAI_*", "GOOGLE_APPLICATION_CREDENTIALS"]),
        logins: vec![GOOGLE_CREDENTIALS.1],
        converses: false,
        version: Version::InEvents,
        apis: vec![ModelApi::ANTHROPIC, ModelApi::OPENAI],
        ..Adapter::new(processes.python.clone().unwrap_or(usual.into()), configure, Stream::default)
    }
}

fn configure(session: &Session<'_>, invocation: &mut Invocation) -> Result<()> {
    let Session { job, workspace, project, .. } = session;
    if let Purpose::Judge { .. } = job.purpose {
        return Err(Problem::new("`deepagents` cannot be the judge").note("set `judge: api`"));
    }
    let client = Client::new(job.model, session.api, project)?;
    invocation.point_to(&[GOOGLE_CREDENTIALS], &project.environment);
    let request = json!({
        "prompt": session.turn.message,
        "system": job.system,
        "provider": client.provider,
        "model": client.options.model,
        "region": vertex_region(&project.environment),
        "max_tokens": client.options.max_tokens,
        "temperature": client.options.temperature,
        "max_turns": session.settings.max_turns,
        "skills": SKILLS,
        "mounts": job.mounts,
        "scratch": workspace.scratch,
    });
    // Isolated mode, so that no file in the workspace can stand in for a module.
    invocation.pass(&["-I", "-X", "utf8", "-c", include_str!("driver.py")]);
    invocation.stdin = request.to_string();
    Ok(())
}
