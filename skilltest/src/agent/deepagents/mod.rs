//! LangChain's deepagents, which is what Forge runs in production, through `driver.py`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::adapter::{Adapter, GOOGLE_CREDENTIALS, Invocation, Version, point_to_home_files};
use super::events::Events;
use super::job::Purpose;
use super::session::Session;
use super::stream_json;
use crate::attempt::SKILLS;
use crate::model::{Client, vertex_region};
use crate::problem::{Problem, Result};
use crate::settings::{Environment, Project};

pub(super) struct DeepAgents;

impl Adapter for DeepAgents {
    fn program(&self, project: &Project) -> PathBuf {
        project
            .settings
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

    fn credentials(&self, project: &Project) -> Result<Option<&'static str>> {
        Client::new(project, project.settings.model.as_deref())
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
        let client = Client::new(project, job.model)?;
        point_to_home_files(&[GOOGLE_CREDENTIALS], project, variables);
        let request = json!({
            "prompt": job.prompt,
            "system": job.system,
            "provider": Client::provider(project)?,
            "model": client.model,
            "region": vertex_region(&project.environment),
            "max_tokens": client.max_tokens,
            "temperature": project.settings.temperature,
            "max_turns": project.settings.max_turns,
            "skills": SKILLS,
            "skills_mount": job.skills_mount,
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
