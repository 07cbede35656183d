//! Finds recordings that belong to no known test. They show that a file is a suite, even if the
//! file no longer looks like one.

use std::collections::HashSet;

use walkdir::WalkDir;

use crate::files::InnerPath;
use crate::settings::Project;
use crate::suite::model::name::Kind;
use crate::suite::model::skill::Skill;
use crate::suite::model::test::Test;

/// The skill and the id of each test that has a recording and is not among the known tests.
pub(super) struct UnclaimedRecordings(HashSet<(String, String)>);

impl UnclaimedRecordings {
    pub fn find(known: &[Test], project: &Project) -> Self {
        let files =
            WalkDir::new(&project.recordings).min_depth(3).max_depth(3).into_iter().flatten();
        let paths = files.filter_map(|file| InnerPath::between(&project.recordings, file.path()));
        let mut tests = HashSet::from_iter(paths.filter_map(|path| test_of(path.as_str())));
        for Test { name, .. } in known {
            tests.remove(&(name.skill.clone(), name.id.clone()));
        }
        Self(tests)
    }

    /// The test ids of the unclaimed recordings of `skill`, or of all skills if it is `None`.
    pub fn ids(&self, skill: Option<&Skill>) -> impl Iterator<Item = &str> {
        let own = self.0.iter().filter(move |(id, _)| skill.is_none_or(|skill| skill.id == *id));
        own.map(|(_, id)| id.as_str())
    }
}

/// The skill and the test id in a path
/// `<skill>/<kind>/<id>[+<entry>][@<variant>][~<attempt>].json`.
fn test_of(path: &str) -> Option<(String, String)> {
    let [skill, kind, name] = path.split('/').collect::<Vec<_>>()[..] else { return None };
    let id = name.strip_suffix(".json")?.split(['+', '@', '~']).next()?;
    let is_from_a_suite = [Kind::Eval, Kind::Trigger].iter().any(|own| own.to_string() == kind);
    is_from_a_suite.then(|| (skill.to_owned(), id.to_owned()))
}
