//! An attempt's recording, and where it has yet to be written.

use std::mem;
use std::path::{Path, PathBuf};

use crate::attempt::Inputs;
use crate::problem::Result;
use crate::recording::{Recording, Storage, pool_of};
use crate::run::ATTEMPT_FILE;
use crate::settings::Project;

#[derive(Clone)]
pub(super) struct Stored {
    pub recording: Recording,
    /// Where it belongs among the project's recordings, if it does.
    pub home: Option<PathBuf>,
    /// Whether that file has yet to be written.
    pub is_unsaved: bool,
    pub warnings: Vec<String>,
}

impl Stored {
    pub fn new(recording: Recording, home: Option<PathBuf>, is_unsaved: bool) -> Self {
        Self { recording, home, is_unsaved, warnings: Vec::new() }
    }

    /// Writes it into the attempt's `folder` in the run, and into the project if it is new there.
    pub fn save(&mut self, folder: &Path, inputs: &Inputs, project: &Project) -> Result<()> {
        self.save_at_home(inputs, project)?;
        self.recording.save(&folder.join(ATTEMPT_FILE), Storage::Run(&pool_of(project))).map(drop)
    }

    pub fn save_at_home(&mut self, inputs: &Inputs, project: &Project) -> Result<()> {
        const LARGE: usize = 1 << 20;
        if let Some(home) = &self.home
            && mem::take(&mut self.is_unsaved)
            && self.recording.save(home, Storage::Project(inputs))? > LARGE
        {
            let home = project.show(home);
            self.warnings
                .push(format!("the recording `{home}` is over 1 MiB, which is a lot to commit"));
        }
        Ok(())
    }
}
