//! How much of an attempt its transcript holds. The file in the run folder always has all that the
//! agent printed; memory and recordings have a limit.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::tool::Outcome;
use super::transcript::{Step, Transcript};
use crate::problem::{Problem, Result};

/// About what a step takes in memory besides its text.
const STEP_BYTES: usize = 256;

/// A call among this many latest steps may still get its result.
const OPEN_STEPS: usize = 64;

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Detail {
    /// The agent prints only text.
    Text,
    Loads,
    /// Without their results.
    Calls,
    #[default]
    Everything,
}

impl Detail {
    pub fn is_everything(&self) -> bool {
        *self == Self::Everything
    }

    /// What is missing from a transcript must not pass for what did not happen.
    pub fn require(self, needed: Self) -> Result<()> {
        match self {
            _ if self >= needed => Ok(()),
            Self::Text => {
                Err(Problem::new("the agent printed only text, so what it did is unknown")
                    .note("have it print events, or check its output and its files"))
            }
            _ => Err(Problem::new("the transcript was too long to be kept whole")
                .note("raise `max_kept_bytes`, and record the attempt anew")),
        }
    }
}

impl Transcript {
    /// Gives up detail until the steps fit into `max_bytes`.
    pub fn abridge(&mut self, max_bytes: usize) {
        if self.detail >= Detail::Calls
            && (self.detail == Detail::Calls || self.bytes() > max_bytes)
        {
            self.detail = Detail::Calls;
            for step in &mut self.steps {
                if let Step::Call(call) = step {
                    call.output = String::new();
                }
            }
        }
        if self.detail == Detail::Loads
            || (self.detail == Detail::Calls && self.bytes() > max_bytes)
        {
            self.detail = Detail::Loads;
            let (mut left, mut seen) = (self.steps.len(), HashSet::new());
            self.steps.retain(|step| {
                left -= 1;
                left == 0
                    || match step {
                        Step::Call(call) if call.outcome == Outcome::Unfinished => {
                            left < OPEN_STEPS
                        }
                        step => step.load().is_some_and(|(skill, outcome)| {
                            seen.insert((skill.to_owned(), outcome))
                        }),
                    }
            });
        }
    }

    fn bytes(&self) -> usize {
        let text = |step: &Step| match step {
            Step::Turn(_) => 0,
            Step::Say(text) | Step::Invoke(text) | Step::Reply(text) => text.len(),
            Step::Call(call) => call.input_text().len() + call.output.len() + STEP_BYTES,
        };
        self.steps.iter().map(|step| STEP_BYTES + text(step)).sum()
    }
}
