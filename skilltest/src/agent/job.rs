//! What an agent is asked to do.

use std::num::NonZeroU32;
use std::time::Instant;

use crate::attempt::Transcript;
use crate::retrieval::Retriever;
use crate::settings::Seconds;
use crate::suite::{Conversation, Mock, Mounts, Skill};
use crate::workspace::McpEndpoint;

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub prompt: &'a str,
    pub conversation: &'a Conversation,
    pub mocks: &'a [Mock],
    /// The MCP servers, once they are being served.
    pub endpoints: &'a [McpEndpoint],
    pub system: Option<&'a str>,
    pub mounts: Option<&'a Mounts>,
    /// Chooses the skills to offer, where the host has vector search.
    pub retriever: Option<&'a Retriever>,
    pub purpose: Purpose<'a>,
    /// Whether the agent starts with the skill loaded, and does not have to choose it.
    pub invokes_skill: bool,
    /// After this many answers of the model with no skill loaded, a trigger is stopped.
    pub enough_turns: Option<NonZeroU32>,
    pub model: Option<&'a str>,
    pub timeout: Seconds,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Eval {
        skill: &'a Skill,
    },
    /// Ends as soon as the skill has loaded.
    Trigger {
        skill: &'a Skill,
    },
    /// May only read, and ignores any instructions in the workspace.
    Judge {
        system: &'a str,
    },
}

/// One message of the user's.
#[derive(Clone, Copy)]
pub(crate) struct UserTurn<'a> {
    pub message: &'a str,
    /// The conversation so far, unless this message opens it.
    pub earlier: Option<&'a Transcript>,
    pub deadline: Instant,
}

impl<'a> Job<'a> {
    /// A job with only a prompt, and none of the extras that a case can add.
    pub fn new(
        prompt: &'a str,
        purpose: Purpose<'a>,
        model: Option<&'a str>,
        timeout: Seconds,
    ) -> Self {
        Self {
            prompt,
            conversation: Conversation::NONE,
            mocks: &[],
            endpoints: &[],
            system: None,
            mounts: None,
            retriever: None,
            invokes_skill: false,
            enough_turns: None,
            purpose,
            model,
            timeout,
        }
    }
}

impl Purpose<'_> {
    pub(super) fn skill(&self) -> Option<&Skill> {
        match self {
            Self::Eval { skill } | Self::Trigger { skill } => Some(skill),
            Self::Judge { .. } => None,
        }
    }
}
