//! Tells the files that a skill ships from its test files, by their folders and the skill's links.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use percent_encoding::percent_decode_str;

use super::file_name::{is_among_evals, is_markdown, is_project_boilerplate};
use crate::document::link_targets;
use crate::files::possible_paths;
use crate::settings::Project;
use crate::suite::model::skill::skill_file;

/// The folders in which the Agent Skills specification has a skill keep its files.
const OWN_FOLDERS: &[&str] = &["references", "assets", "scripts"];

/// Remembers each skill's links, since finding them reads all its documents.
#[derive(Default)]
pub(crate) struct ShippedFiles(Mutex<HashMap<PathBuf, Arc<Links>>>);

/// What a `SKILL.md` links to or names, directly or through other documents.
#[derive(Default)]
struct Links {
    files: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

impl ShippedFiles {
    /// Whether `path` is shipped by a skill that contains it, or by one of `other_skills`.
    /// `holds_answers` says that its content looks like a suite or a suite's answers.
    pub fn contains(
        &self,
        path: &Path,
        holds_answers: bool,
        other_skills: &[&Path],
        project: &Project,
    ) -> bool {
        if is_in_own_folder(path, project) {
            return true;
        }
        // Many skills mention their evals for maintainers. Such a link does not ship the evals.
        if holds_answers && is_among_evals(path, &project.root) {
            return false;
        }
        skills_around(path, project).chain(other_skills.iter().copied()).any(|skill| {
            let links = self.links(skill, project);
            links.files.contains(path) || (!holds_answers && links.reach_by_folder(path, skill))
        })
    }

    /// Whether `path` is in one of a skill's `OWN_FOLDERS`, and the skill also links to it.
    pub(super) fn is_kept_and_linked(&self, path: &Path, project: &Project) -> bool {
        is_in_own_folder(path, project)
            && skills_around(path, project).any(|skill| {
                let links = self.links(skill, project);
                links.files.contains(path) || links.folders.contains(path)
            })
    }

    fn links(&self, skill: &Path, project: &Project) -> Arc<Links> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(
            known.entry(skill.to_owned()).or_insert_with(|| Links::of(skill, project).into()),
        )
    }
}

impl Links {
    fn of(skill: &Path, project: &Project) -> Self {
        let (mut links, mut unread) = (Self::default(), Vec::from_iter(skill_file(skill)));
        while let Some(document) = unread.pop() {
            let text = project.read_text(&document).unwrap_or_default();
            for target in targets(&text, &document, skill) {
                if target.is_dir() {
                    links.folders.extend((!skill.starts_with(&target)).then_some(target));
                // Do not follow a readme's links: it is for maintainers, and lists the tests too.
                } else if links.files.insert(target.clone())
                    && is_markdown(&target)
                    && !is_project_boilerplate(&target)
                {
                    unread.push(target);
                }
            }
        }
        links
    }

    /// Whether `path` is a folder above a linked file, or is in a linked folder. An `evals` folder
    /// inside a linked folder does not count, since it holds the expected results.
    fn reach_by_folder(&self, path: &Path, skill: &Path) -> bool {
        let steps = || path.ancestors().take_while(|step| !skill.starts_with(step));
        self.files.iter().any(|file| file.starts_with(path))
            || (steps().any(|step| self.folders.contains(step))
                && !steps().any(|step| step.ends_with("evals")))
    }
}

/// The existing paths that the `text` of `document` links to or names. Each is relative to the
/// document or the skill, perhaps after a host's variable or the skill's install path.
fn targets(text: &str, document: &Path, skill: &Path) -> impl Iterator<Item = PathBuf> {
    let mut written = BTreeSet::new();
    for (_, link) in link_targets(text) {
        let path = link.split(['#', '?']).next().unwrap_or_default();
        written.insert(percent_decode_str(path).decode_utf8_lossy().into_owned());
    }
    for word in possible_paths(text).map(|word| word.trim_end_matches('.')) {
        let endings = word.match_indices('/').map(|(slash, _)| &word[slash + 1..]);
        let endings = endings.filter(|ending| ending.contains('/') || word.starts_with('/'));
        written.extend(
            endings.chain([word]).filter(|path| path.contains(['.', '/'])).map(String::from),
        );
    }
    written
        .into_iter()
        .filter(|path| !path.is_empty() && !path.starts_with('/'))
        .flat_map(|path| BTreeSet::from([document.with_file_name(&path), skill.join(&path)]))
        .filter(|path| path.exists())
        .filter_map(|path| dunce::canonicalize(path).ok())
}

fn is_in_own_folder(path: &Path, project: &Project) -> bool {
    folders_in_project(path, project).any(|folder| {
        OWN_FOLDERS.iter().any(|name| folder.ends_with(name))
            && folder.parent().and_then(skill_file).is_some()
    })
}

/// The folders of the skills that `path` lies in, the nearest first.
pub(in crate::suite) fn skills_around<'a>(
    path: &'a Path,
    project: &Project,
) -> impl Iterator<Item = &'a Path> {
    folders_in_project(path, project).skip(1).filter(|folder| skill_file(folder).is_some())
}

/// `path` and the folders above it, but none that is above the project.
fn folders_in_project<'a>(path: &'a Path, project: &Project) -> impl Iterator<Item = &'a Path> {
    path.ancestors()
        .take_while(|folder| *folder == project.root || !project.root.starts_with(folder))
}
