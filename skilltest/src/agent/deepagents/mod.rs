//! LangChain's deepagents, which is what Forge runs in production, through `driver.py`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::adapter::{Adapter, GOOGLE_CREDENTIALS, Invocation, Version, point_to_home_files};
use super::cli::Cli;
use super::driver::Profile;
use super::events::Events;
use super::job::Purpose;
use super::session::Session;
use super::stream_json;
use crate::attempt::SKILLS;
use crate::model::{Client, vertex_region};
use crate::problem::{Problem, Result};
use crate::settings::{Environment, Settings};

pub(super) const PROFILE: Profile = Profile {
    noticed: |settings| {
        json!({
            "max_turns": settings.agents.max_turns,
            "max_tokens": settings.api.max_tokens,
            "temperature": settings.api.temperature,
        })
    },
    uses_provider: true,
    reads_agent_folders: false,
    ..Profile::new(|settings, host| Cli::find(DeepAgents, settings, host))
};

struct DeepAgents;

impl Adapter for DeepAgents {
    fn program(&self, settings: &Settings) -> PathBuf {
        settings
            .processes
            .python
            .clone()
            .unwrap_or_else(|| if cfg!(windows) { "python" } else { "python3" }.into())
    }

    fn installation(&self) -> Option<&'static str> {
        Some("pip install deepagents")
    }

    fn version(&self) -> Version {
        Version::InEvents
    }

    fn converses(&self) -> bool {
        false
    }

    fn credentials(&self, settings: &Settings) -> Result<Option<&'static str>> {
        Client::new(settings.agents.model.as_deref(), &settings.api, &settings.project)
            .map(|client| Some(client.credentials))
    }

    fn variables(&self, _: &Environment) -> Vec<&str> {
        vec!["ANTHROPIC_*", "OPENAI_*", "GOOGLE_APPLICATION_CREDENTIALS"]
    }

    fn configure(
        &self,
        session: &Session<'_>,
        variables: &mut BTreeMap<String, String>,
    ) -> Result<Invocation> {
        let Session { job, workspace, project, .. } = session;
        if let Purpose::Judge { .. } = job.purpose {
            return Err(Problem::new("`deepagents` cannot be the judge").note("set `judge: api`"));
        }
        let client = Client::new(job.model, session.api, project)?;
        point_to_home_files(&[GOOGLE_CREDENTIALS], project, variables);
        let request = json!({
            "prompt": job.prompt,
            "system": job.system,
            "provider": Client::provider(session.api, project)?,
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
        let arguments =
            ["-I", "-X", "utf8", "-c", include_str!("driver.py")].map(str::to_owned).into();
        Ok(Invocation { arguments, stdin: request.to_string(), ..Invocation::default() })
    }

    fn events(&self) -> Box<dyn Events + '_> {
        Box::<stream_json::Stream>::default()
    }
}
