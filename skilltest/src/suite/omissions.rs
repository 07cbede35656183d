//! What the suites hold and no test uses: files that are not run, and keys that are not read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::case::{Case, InputSource};
use super::read::{Remarks, Unrun};
use super::test::Test;
use crate::document::Origin;
use crate::files::possible_names;
use crate::problem::{Location, Problem, count};
use crate::settings::Settings;

#[derive(Default)]
pub(super) struct Omissions {
    files: Vec<(PathBuf, Unrun)>,
    /// Each key, with its first place and the files that have it.
    keys: BTreeMap<String, (Origin, HashSet<String>)>,
    /// The files that readers have opened as parts of other suites.
    parts: HashSet<PathBuf>,
}

impl Omissions {
    pub fn add_file(&mut self, file: &Path, why: Unrun) {
        self.files.push((file.to_owned(), why));
    }

    pub fn add_key(&mut self, key: String, origin: Origin) {
        let file = origin.file().to_owned();
        self.keys.entry(key).or_insert((origin, HashSet::new())).1.insert(file);
    }

    /// Returns the warnings among the `remarks`.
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
                && !settings.staging.hide.0.is_match(file.file_name().unwrap_or_default())
                && !file.ancestors().any(|above| tickets.contains(above))
                && !ends.any(|end| used.contains(end))
        });
    }

    pub fn has_broken_file(&self) -> bool {
        self.files.iter().any(|(_, why)| matches!(why, Unrun::Broken(_)))
    }

    /// One for each reason, so that a hundred files of a kind do not bury the rest.
    pub fn warnings(self, settings: &Settings) -> Vec<Problem> {
        let mut groups: Vec<(Unrun, Vec<String>)> = Vec::new();
        for (file, why) in self.files {
            let file = settings.project.show(&file);
            match groups.iter_mut().find(|(known, _)| *known == why) {
                Some((_, files)) => files.push(file),
                None => groups.push((why, vec![file])),
            }
        }
        let of_files = groups.into_iter().map(|(why, files)| {
            let Problem { message, location, notes } = why.problem();
            let others = (files.len() > 1).then(|| format!("likewise:\n{}", files[1..].join("\n")));
            Problem::new(message)
                .at(location.map_or_else(|| Location::file(&files[0]), |at| *at))
                .notes(others)
                .notes(notes)
        });
        of_files.chain(of_keys(&self.keys)).collect()
    }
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

/// The paths that `case` names, each as a whole or as its end. What lies there is a fixture.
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

/// A ticket's folder holds its inputs and its gold documents.
fn ticket_folder(test: &Test) -> Option<&Path> {
    test.case()?.agent_task()?.ticket.as_ref().and(test.suite.as_deref()?.parent())
}

/// `path`, and each shorter path that it ends with.
fn endings(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter_map(|above| path.strip_prefix(above).ok()).chain([path])
}
