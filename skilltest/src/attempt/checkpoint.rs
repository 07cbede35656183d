//! The state of a conversation after one of its turns.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::state::WorkspaceState;
use super::transcript::Transcript;
use crate::model::Usage;

/// The state of an attempt just before the user's next message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    steps: usize,
    #[serde(rename = "fake_calls")]
    mock_calls: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    server_calls: Option<NonZeroUsize>,
    output: String,
    turns: u32,
    usage: Option<Usage>,
    seconds: f64,
    pub files: Changes,
    #[serde(default, skip_serializing_if = "WorkspaceState::is_empty")]
    state: WorkspaceState,
}

impl Checkpoint {
    pub fn of(transcript: &Transcript, changes: &Changes, state: &WorkspaceState) -> Self {
        let Transcript { steps, mock_calls, output, turns, usage, seconds, .. } = transcript;
        Self {
            steps: steps.len(),
            mock_calls: mock_calls.len(),
            server_calls: NonZeroUsize::new(transcript.server_calls.len()),
            output: output.clone(),
            turns: *turns,
            usage: *usage,
            seconds: *seconds,
            files: changes.clone(),
            state: state.clone(),
        }
    }

    /// The transcript and the workspace at this point of the conversation that led to `whole`.
    pub(super) fn rewind(&self, whole: &Transcript) -> (Transcript, Changes, WorkspaceState) {
        let Self { steps, mock_calls, server_calls, output, turns, usage, seconds, files, state } =
            self.clone();
        let mut transcript = Transcript { output, turns, usage, seconds, ..whole.clone() };
        transcript.steps.truncate(steps);
        transcript.mock_calls.truncate(mock_calls);
        transcript.server_calls.truncate(server_calls.map_or(0, usize::from));
        (transcript, files, WorkspaceState { is_of_earlier_turn: true, ..state })
    }
}
