//! nextest lists the tests once, and then starts a process for each. So that these need not each
//! search the whole project, the listing leaves a note on every skill.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::catalogue::{Catalogue, Neighbours};
use super::found::{Found, OwnedSuite};
use super::name::slug;
use super::skill::Skill;
use crate::files::{digest, disk};

/// The notes of other runs are removed at this age. A run that outlasts its notes only gets slower.
const LIFETIME: Duration = Duration::from_secs(6 * 60 * 60);

pub(super) struct Recalled {
    pub skill: Arc<Skill>,
    pub neighbours: Neighbours,

    pub suites: Vec<OwnedSuite>,
}

#[derive(Serialize, Deserialize)]
struct Memo {
    skill: Place,
    neighbours: Neighbours,
    suites: Vec<(PathBuf, Option<Place>)>,
}

/// A skill's id depends on the others, so its file alone would not do.
#[derive(Serialize, Deserialize)]
struct Place {
    id: String,
    file: PathBuf,
}

impl Catalogue {
    /// A note that cannot be written is not missed, so nothing here fails.
    pub fn memorise(&self, found: &Found) {
        let Some(folder) = self.memo_folder().filter(|folder| !folder.exists()) else { return };
        let is_old = |other: &fs::DirEntry| {
            other
                .metadata()
                .and_then(|about| about.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME))
        };
        let others = folder.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        others.filter(is_old).for_each(|old| drop(fs::remove_dir_all(old.path())));

        let place = |skill: &Skill| Place { id: skill.id.clone(), file: skill.file.clone() };
        for skill in self.skills() {
            let suites = found.sources.get(&skill.id).into_iter().flatten();
            let suites =
                suites.map(|(file, owner)| (file.clone(), owner.as_deref().map(place))).collect();
            let _ = disk::write_json(
                &folder.join(digest(&skill.id)),
                &Memo { skill: place(skill), neighbours: self.neighbours(skill), suites },
            );
        }
    }

    /// Has `read` and `find` go by the note on the skill `id`, if there is one.
    pub fn recall(&self, id: &str) {
        let memo =
            self.memo_folder().and_then(|folder| disk::read_json(&folder.join(digest(id))).ok()?);
        let Some(Memo { skill, neighbours, suites }) = memo else { return };
        let read = |Place { id, file }| Arc::new(Skill { id, ..Skill::read(&file, &self.project) });
        let skill = read(skill);
        let owner =
            |place: Place| if place.id == skill.id { Arc::clone(&skill) } else { read(place) };
        let suites = suites
            .into_iter()
            .filter(|(file, _)| file.exists())
            .map(|(file, place)| (file, place.map(owner)))
            .collect();
        let _ = self.recalled.set(Recalled { skill, neighbours, suites });
    }

    fn memo_folder(&self) -> Option<PathBuf> {
        let (run, root) =
            (self.project.environment.get("NEXTEST_RUN_ID")?, self.project.package().as_os_str());
        Some(self.project.cargo_runs()?.join(".listings").join(format!(
            "{}-{}",
            slug(run),
            digest(root.as_encoded_bytes())
        )))
    }
}
