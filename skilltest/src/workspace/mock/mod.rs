//! A case's mocks, while an attempt runs. Each kind starts, tells a process where to find it, and
//! gives the calls that it got.

mod command;

mod wrapper;

pub(super) use self::command::shell_literal;

pub(super) use self::wrapper::{CALLS, LEFT_OUT, wrapper};

use std::collections::BTreeMap;
use std::path::Path;

use self::command::FakeCommands;
use crate::mask::Mask;
use crate::problem::Result;
use crate::suite::Mock;

#[derive(Default)]
pub(super) struct Mocks {
    commands: Option<FakeCommands>,
}

impl Mocks {
    /// `scripts` are further commands to put on `PATH`, by name.
    pub fn start(
        mocks: &[Mock],
        scripts: &BTreeMap<String, String>,
        scratch: &Path,
        home: &Path,
    ) -> Result<Self> {
        let commands = Vec::from_iter(mocks.iter().filter_map(Mock::command));
        let start = || FakeCommands::start(&commands, scripts, scratch, home);
        Ok(Self {
            commands: (!commands.is_empty() || !scripts.is_empty()).then(start).transpose()?,
        })
    }

    pub fn connect(&self, variables: &mut BTreeMap<String, String>) {
        if let Some(commands) = &self.commands {
            commands.connect(variables);
        }
    }

    pub fn calls(&self, mask: &Mask, max_bytes: u64) -> Result<Vec<Vec<String>>> {
        self.commands.as_ref().map_or(Ok(Vec::new()), |commands| commands.calls(mask, max_bytes))
    }
}
