//! A person's verdict in place of the judge's: `overrulings/<skill>/<key>.json`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::files::disk;
use crate::problem::{Location, Problem, Result};
use crate::settings::Project;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overruling {
    pub test: String,
    pub check: String,
    pub passed: bool,
    pub reason: String,
    /// A hash of the attempt and the check. Once either changes, no verdict has this key.
    pub key: String,
}

impl Overruling {
    pub fn find(skill: &str, key: &str, project: &Project) -> Result<Option<Self>> {
        let path = path(skill, key, project);
        let damaged = |problem: Problem| {
            problem
                .at(Location::file(project.show(&path)))
                .note("mend this overruling, or remove it")
        };
        Ok(disk::read_json::<Self>(&path).map_err(damaged)?.filter(|found| found.key == key))
    }

    /// All the project's overrulings, each with its path.
    pub fn all(project: &Project) -> Result<Vec<(PathBuf, Self)>> {
        let files = WalkDir::new(project.overrulings())
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let files =
            files.filter(|file| file.extension().is_some_and(|extension| extension == "json"));
        files
            .filter_map(|file| disk::read_json(&file).transpose().map(|read| Ok((file, read?))))
            .collect()
    }

    /// Writes the overruling and returns its path.
    pub fn save(&self, skill: &str, project: &Project) -> Result<PathBuf> {
        if self.reason.trim().is_empty() {
            return Err(Problem::new("an overruling needs a reason, for whoever reviews it"));
        }
        let path = path(skill, &self.key, project);
        let masked =
            Self { reason: project.secrets.text(self.reason.trim()).into_owned(), ..self.clone() };
        disk::write_json(&path, &masked).map(|()| path)
    }
}

fn path(skill: &str, key: &str, project: &Project) -> PathBuf {
    // Keep only hex digits, since the key may come from someone else's run folder.
    let key = String::from_iter(key.chars().filter(char::is_ascii_hexdigit));
    project.overrulings().join(skill).join(key + ".json")
}
