//! What the suites hold and no test uses: files that are not run, and keys that are not read.

use std::collections::{BTreeMap, HashSet};
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use super::file_name::tests_folder;
use crate::document::Origin;
use crate::files::possible_names;
use crate::problem::{Location, Problem, count};
use crate::settings::{Project, Settings};
use crate::suite::model::case::{Case, InputSource};
use crate::suite::model::test::Test;
use crate::suite::read::{Remarks, Unrun};

/// How many further files a warning names, before it only counts them.
const MAX_NAMED: usize = 10;

#[derive(Default)]
pub(super) struct Omissions {
    files: Vec<(PathBuf, Unrun)>,
    /// Each unread key, with its first location and the files that have it.
    keys: BTreeMap<String, (Origin, HashSet<String>)>,
    /// The files that readers have opened as parts of other suites.
    parts: HashSet<PathBuf>,
}

impl Omissions {
    pub fn add_file(&mut self, file: &Path, why: Unrun) {
        self.files.push((file.to_owned(), why));
    }

    pub fn remove_file(&mut self, file: &Path) {
        self.files.retain(|(own, _)| own != file);
    }

    /// Removes and returns the broken suites, which become failing tests.
    pub fn take_broken_suites(&mut self) -> Vec<(PathBuf, Problem)> {
        let broken = self.files.extract_if(.., |(_, why)| matches!(why, Unrun::BrokenSuite(_)));
        broken.map(|(file, why)| (file, why.problem())).collect()
    }

    pub fn add_key(&mut self, key: String, origin: Origin) {
        let file = origin.file().to_owned();
        self.keys.entry(key).or_insert((origin, HashSet::new())).1.insert(file);
    }

    /// Records the parts and unread keys in `remarks`, and returns its warnings if `is_wanted`.
    pub fn add_remarks(&mut self, remarks: Remarks, is_wanted: bool) -> Vec<Problem> {
        self.parts.extend(remarks.parts);
        if !is_wanted {
            return Vec::new();
        }
        for (key, origin) in remarks.unread_keys {
            self.add_key(key, origin);
        }
        remarks.warnings.into_iter().map(|(_, warning)| warning).collect()
    }

    /// Forgets the files that `tests` use after all, as fixtures or as parts of their suites.
    pub fn forget_used(&mut self, tests: &[Test], settings: &Settings) {
        let cases =
            Vec::from_iter(tests.iter().filter(|_| !self.files.is_empty()).filter_map(Test::case));
        let used = HashSet::<PathBuf>::from_iter(cases.into_iter().flat_map(paths_in));
        let tickets = HashSet::<&Path>::from_iter(tests.iter().filter_map(ticket_folder));
        self.files.retain(|(file, _)| {
            let mut ends = file
                .ancestors()
                .take_while(|above| *above != settings.project.root)
                .flat_map(endings);
            !self.parts.contains(file)
                && !settings.staging.hide.set.is_match(file.file_name().unwrap_or_default())
                && !file.ancestors().any(|above| tickets.contains(above))
                && !ends.any(|end| used.contains(end))
        });
    }

    pub fn has_broken_file(&self) -> bool {
        self.files.iter().any(|(_, why)| matches!(why, Unrun::Broken(_)))
    }

    /// One warning for each reason and test folder, so that similar files do not hide the rest.
    pub fn warnings(self, project: &Project) -> Vec<Problem> {
        let mut groups: Vec<(Unrun, Vec<PathBuf>)> = Vec::new();
        for (file, why) in self.files {
            let folder = tests_folder(&file, &project.root);
            let group = groups.iter_mut().find(|(known, files)| {
                discriminant(known) == discriminant(&why)
                    && tests_folder(&files[0], &project.root) == folder
            });
            match group {
                Some((_, files)) => files.push(file),
                None => groups.push((why, vec![file])),
            }
        }
        let of_files = groups.into_iter().map(|(why, files)| {
            let Problem { message, location, notes } = why.problem();
            Problem::new(message)
                .at(location.map_or_else(|| Location::file(project.show(&files[0])), |at| *at))
                .notes(likewise(&files[1..], project))
                .notes(notes)
        });
        of_files.chain(of_keys(&self.keys)).collect()
    }
}

/// Names the further `files` of a warning, or the folder that holds them if they are many.
fn likewise(files: &[PathBuf], project: &Project) -> Option<String> {
    let mut above = files.first()?.ancestors();
    if files.len() <= MAX_NAMED {
        let names = Vec::from_iter(files.iter().map(|file| project.show(file)));
        return Some(format!("likewise:\n{}", names.join("\n")));
    }
    let folder = above.find(|folder| files.iter().all(|file| file.starts_with(folder)))?;
    Some(format!("likewise {} in `{}`", count(files.len(), "more file"), project.show(folder)))
}

fn of_keys(keys: &BTreeMap<String, (Origin, HashSet<String>)>) -> Option<Problem> {
    let place = |(key, (origin, files)): (&String, &(Origin, HashSet<String>))| {
        let more = if files.len() > 1 {
            format!(", and in {}", count(files.len() - 1, "more file"))
        } else {
            String::new()
        };
        format!("`{key}` at {}{more}", origin.location())
    };
    let problem =
        Problem::new("these keys are not read, so their tests run as if they were not there");
    (!keys.is_empty()).then(|| {
        problem
            .notes(keys.iter().map(place))
            .note("list those that are only notes in the setting `note_keys`")
    })
}

/// The paths that `case` uses as inputs, each a whole path or a path's suffix.
fn paths_in(case: &Case) -> Vec<PathBuf> {
    let environment = &case.environment;
    let files =
        environment.files.iter().filter(|file| !matches!(file.source, InputSource::Inline(_)));
    let files = files.map(|file| file.source.path().unwrap_or(&file.path).as_str());
    let fixtures = environment.fixtures.iter().map(|(fixture, _)| fixture.as_str());
    let commands = case
        .grading
        .checks
        .iter()
        .filter_map(|check| check.rule.command())
        .chain(&environment.before);
    let words = commands.flat_map(|command| possible_names(&command.text));
    let written = files.chain(fixtures).chain(words.filter(|word| word.contains('.')));
    let relative = written
        .map(|path| Path::new(path).iter().filter(|part| *part != "." && *part != "..").collect());
    relative.chain(environment.overlays.iter().cloned()).collect()
}

/// The folder of a Forge test's ticket, which holds its inputs and gold documents.
fn ticket_folder(test: &Test) -> Option<&Path> {
    test.case()?.agent_task()?.ticket.as_ref().and(test.suite.as_deref()?.parent())
}

/// `path`, and each shorter path that it ends with.
fn endings(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter_map(|above| path.strip_prefix(above).ok()).chain([path])
}
