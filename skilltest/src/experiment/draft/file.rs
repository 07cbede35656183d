//! The file of a draft, which is ours to write only until it is finished or a person has touched it.

use std::fs;
use std::path::PathBuf;

use crate::files::{InnerPath, digest, disk};
use crate::problem::{Problem, Result};
use crate::settings::Project;

pub(crate) struct DraftFile {
    pub path: PathBuf,
}

impl DraftFile {
    pub fn is_unfinished(&self) -> bool {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        text.split_once('\n').is_some_and(|(_, suite)| text == unfinished(suite))
    }

    pub fn is_free(&self) -> bool {
        self.path.symlink_metadata().is_err() || self.is_unfinished()
    }

    /// The folder for the input files of the draft's cases, relative to the draft's own folder.
    pub fn folder_of_files(&self) -> String {
        format!("files/{}", self.path.file_stem().unwrap_or_default().display())
    }

    /// Stores an input of the case `id`. It overwrites no other content.
    pub fn store(&self, id: &str, path: &str, content: &[u8], project: &Project) -> Result<()> {
        let file = InnerPath::parse(&format!("{}/{id}/{path}", self.folder_of_files()))?
            .under(&self.path.with_file_name(""));
        match fs::read(&file) {
            Ok(present) if present == content => Ok(()),
            Ok(_) => Err(Problem::new(format!("`{}` exists already", project.show(&file)))
                .note("a draft overwrites nothing; rename that file or remove it")),
            Err(_) => disk::write(&file, content),
        }
    }

    pub fn write(&self, suite: &str, is_finished: bool, project: &Project) -> Result<()> {
        if !self.is_free() {
            return Err(Problem::new(format!(
                "`{}` has been changed meanwhile, so it is left as it is",
                project.show(&self.path)
            )));
        }
        let suite = project.secrets.text(suite);
        let text = if is_finished { suite.into_owned() } else { unfinished(&suite) };
        project.secrets.apply(text).write(&self.path)
    }
}

/// `suite`, marked as unfinished. The hash in the first line shows whether anyone has edited the rest.
fn unfinished(suite: &str) -> String {
    format!(
        "# UNFINISHED ({:.8}): until you edit this file, `skilltest draft` goes on with it.\n{suite}",
        digest(suite)
    )
}
