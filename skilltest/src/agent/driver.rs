//! What each agent has to provide.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use json::{Map, Value, json};

use super::preload::Invoke;
use super::quirks::Quirks;
use super::session::Session;
use crate::attempt::{Inputs, SKILLS};
use crate::mask::Secret;
use crate::problem::Result;
use crate::settings::{
    CommandAdapter, Environment, Project, Provider, Settings, portable_variables,
};
use crate::workspace::Host;

/// Where most agents look for skills.
pub(super) const COMMON_SKILLS: &str = ".agents/skills";

type Find = fn(&Settings, &Arc<Host>) -> Result<Box<dyn Driver>>;

/// What is known of an agent without finding it, as on a machine that only replays.
pub(crate) struct Profile {
    pub(super) find: Find,
    /// The settings that change what the agent does. They hold no secret, since recordings keep them.
    pub(super) noticed: fn(&Settings) -> Value,
    /// The variables that the agent gets, which may choose its model. A final `*` stands for any ending.
    pub(super) variables: &'static [&'static str],
    pub models: ModelNames,
    /// The model APIs that the agent itself calls, and that therefore see its work anyway.
    pub providers: &'static [Provider],
    /// The variable that sends the agent's requests to a cloud provider, if one is switched on.
    pub cloud_switch: fn(&Environment) -> Option<&'static str>,
    /// Whether the setting `provider` decides where the agent's requests go.
    pub uses_provider: bool,
    /// Whether the agent reads folders such as `.agents` as it starts.
    pub reads_agent_folders: bool,
    /// Whether vector search, if that is on, decides which skills the agent is offered.
    pub uses_retrieval: bool,
    /// Why a skill's description makes no difference to the agent, if that is so.
    pub ignores_descriptions: Option<&'static str>,
    /// What the user can do to let the agent take a second user turn, if it cannot.
    pub conversation_hint: Option<&'static str>,
    pub quirks: Quirks,
    pub(super) invoke: Invoke,
}

/// What the setting `model` means to an agent, which tells whether the judge can use that model.
#[derive(Clone, Copy)]
pub(crate) enum ModelNames {
    /// The name is sent to the model API that the judge uses.
    Api,
    /// The judge can use the name if the API is OpenAI's, and the model is not Claude.
    OpenAi,
    /// Only the agent is sure to know the name.
    Own,
}

impl Profile {
    /// The profile of a typical agent program.
    pub(super) const fn new(find: Find) -> Self {
        Self {
            find,
            noticed: |settings| json!({"max_turns": settings.agents.max_turns, "env_passthrough": settings.processes.env_passthrough}),
            variables: &[],
            models: ModelNames::OpenAi,
            providers: &[],
            cloud_switch: |_| None,
            uses_provider: false,
            reads_agent_folders: true,
            uses_retrieval: false,
            ignores_descriptions: None,
            conversation_hint: None,
            quirks: Quirks::NONE,
            invoke: |_, _, _| None,
        }
    }

    /// A hash of each variable that the agent gets, except those that differ between machines.
    pub fn noticed_variables(
        &self,
        settings: &Settings,
        inputs: &Inputs,
    ) -> BTreeMap<String, String> {
        let passed = settings
            .processes
            .env_passthrough
            .iter()
            .chain(&inputs.passed_variables)
            .map(String::as_str);
        let of_adapter =
            settings.agents.command_adapter().into_iter().flat_map(CommandAdapter::variables);
        portable_variables(
            self.variables.iter().copied().chain(passed).chain(of_adapter),
            &settings.project,
        )
    }

    pub fn own_variables(&self, project: &Project) -> BTreeMap<String, String> {
        portable_variables(self.variables.iter().copied(), project)
    }

    /// The settings that change what the agent does, where they are not at their default.
    pub fn noticed_settings(&self, settings: &Settings) -> Map<String, Value> {
        let Value::Object(mut noticed) = (self.noticed)(settings) else { return Map::new() };
        noticed.retain(|_, value| ![json!(null), json!(false), json!([])].contains(value));
        noticed
    }
}

pub(super) trait Driver: Send + Sync {
    /// What the agent is and how it logs in, for a person to read.
    fn describe(&self) -> String;

    /// The secrets in the variables and the logins that the agent gets.
    fn secrets(&self) -> Vec<Secret> {
        Vec::new()
    }

    /// The model whose price we have to know, since the agent reports no cost.
    fn priced_model(&self) -> Option<&str>;

    /// The agent's executable, if it has one.
    fn program(&self) -> Option<&Path> {
        None
    }

    /// The agent's version. Asking for it may start the program.
    fn version(&self) -> Option<String> {
        None
    }

    fn converses(&self) -> bool {
        true
    }

    fn skills(&self) -> &str {
        SKILLS
    }

    /// Fills `transcript` as far as the agent gets.
    fn run(&self, session: &mut Session<'_>) -> Result<()>;
}
