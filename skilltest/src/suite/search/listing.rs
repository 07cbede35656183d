//! nextest lists the tests once, and then starts a process for each. The listing is cached skill by
//! skill, so that those processes need not each search the whole project.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::files::{digest, disk};
use crate::settings::Project;
use crate::suite::model::name::slug;
use crate::suite::model::skill::Skill;

/// The age at which other runs' caches are removed. A run that loses its cache only gets slower.
const LIFETIME: Duration = Duration::from_secs(6 * 60 * 60);

/// A suite, and the skill that owns it.
pub(super) type OwnedSuite<S = Arc<Skill>> = (PathBuf, Option<S>);

/// What the tests of one skill need to know about the other skills.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Neighbours {
    /// The `SKILL.md` of each other skill that has the same name.
    pub namesakes: Vec<PathBuf>,
    /// The skills of its folder that an agent would list without a description. Only the first of them
    /// has this list.
    pub crowded_out: Vec<String>,
}

/// All that a test of one skill needs to know from the search.
#[derive(Serialize, Deserialize)]
pub(super) struct Listing<S = Arc<Skill>> {
    pub skill: S,
    pub neighbours: Neighbours,
    pub suites: Vec<OwnedSuite<S>>,
}

/// A cached skill's id and file. The id is stored since it depends on the other skills.
type SkillKey = (String, PathBuf);

impl<S> Listing<S> {
    fn map<T>(self, convert: impl Fn(S) -> T) -> Listing<T> {
        let suites = self.suites.into_iter().map(|(file, owner)| (file, owner.map(&convert)));
        let suites = suites.collect();
        Listing { skill: convert(self.skill), neighbours: self.neighbours, suites }
    }
}

/// Caches the listings for this nextest run. Errors are ignored, as they only cost time.
pub(super) fn save(listings: impl Iterator<Item = Listing>, project: &Project) {
    let Some(folder) = folder(project).filter(|folder| !folder.exists()) else { return };
    let is_old = |other: &fs::DirEntry| {
        let modified = other.metadata().and_then(|about| about.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME))
    };
    let others = fs::read_dir(folder.with_file_name("")).into_iter().flatten().flatten();
    others.filter(is_old).for_each(|old| drop(fs::remove_dir_all(old.path())));
    for listing in listings {
        let listing = listing.map(|skill| (skill.id.clone(), skill.file.clone()));
        let _ = disk::write_json(&folder.join(digest(&listing.skill.0)), &listing);
    }
}

pub(super) fn load(id: &str, project: &Project) -> Option<Listing> {
    let mut listing: Listing<SkillKey> =
        disk::read_json(&folder(project)?.join(digest(id))).ok()??;
    listing.suites.retain(|(file, _)| file.exists());
    let read = |(id, file): SkillKey| Arc::new(Skill { id, ..Skill::read(&file, project) });
    let own = read(listing.skill.clone());
    Some(listing.map(|key| if key.0 == own.id { Arc::clone(&own) } else { read(key) }))
}

fn folder(project: &Project) -> Option<PathBuf> {
    let run = slug(project.environment.get("NEXTEST_RUN_ID")?);
    let package = digest(project.package.as_os_str().as_encoded_bytes());
    Some(project.cargo_runs.as_ref()?.join(".listings").join(format!("{run}-{package}")))
}
