//! The one table of agents. All else that is particular to one is in its own file.

use super::driver::Profile;
use super::{builtin, claude, codex, command, copilot, deepagents, gemini, opencode};
use crate::settings::AgentName;

pub(crate) fn profile(agent: AgentName) -> &'static Profile {
    match agent {
        AgentName::Builtin => &builtin::PROFILE,
        AgentName::Claude => &claude::PROFILE,
        AgentName::Codex => &codex::PROFILE,
        AgentName::Command => &command::PROFILE,
        AgentName::Copilot => &copilot::PROFILE,
        AgentName::DeepAgents => &deepagents::PROFILE,
        AgentName::Gemini => &gemini::PROFILE,
        AgentName::OpenCode => &opencode::PROFILE,
    }
}
