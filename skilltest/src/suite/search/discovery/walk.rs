//! Walks a tree for skills, skipping generated folders and dependencies.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::files::disk;
use crate::suite::model::generated::{is_generated, is_one_of};
use crate::suite::model::skill::skill_file;

/// A `SKILL.md` below one of these is a test's input.
const FIXTURE_FOLDERS: &[&str] = &["evals", "fixtures", "testdata", "__fixtures__"];

/// The folders at and below `tree`, links included, that pass `enter`.
pub(crate) fn folders(tree: &Path, enter: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(tree).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let is_link = entry.path_is_symlink() && entry.path().is_dir();
        if !entry.file_type().is_dir() && !is_link {
            continue;
        }
        if entry.depth() == 0 || (!is_generated(entry.path()) && enter(entry.path())) {
            found.push(entry.into_path());
        } else if !is_link {
            walk.skip_current_dir();
        }
    }
    found
}

/// Whether `file` is only a page about skills: a `skill.md` in lower case, without frontmatter,
/// inside another skill.
fn is_a_reference(file: &Path) -> bool {
    let is_exact = || {
        disk::paths_in(&file.with_file_name(""))
            .is_ok_and(|all| all.iter().any(|path| path.ends_with("SKILL.md")))
    };
    file.ancestors().skip(2).take(3).any(|above| skill_file(above).is_some())
        && !is_exact()
        && !fs::read(file).is_ok_and(|text| text.starts_with(b"---"))
}

/// Every `SKILL.md` in `trees`, once each, with the parent folders of its skill and of links to the
/// skill. Skills in hidden folders come last, since they are usually installed copies.
pub(crate) fn skill_files(trees: &[PathBuf]) -> Vec<(PathBuf, Vec<PathBuf>)> {
    let enter = |folder: &Path| !is_one_of(folder, FIXTURE_FOLDERS) || skill_file(folder).is_some();
    let mut parents = HashMap::<PathBuf, Vec<PathBuf>>::new();
    for folder in trees.iter().flat_map(|tree| folders(tree, enter)) {
        let Some(file) = skill_file(&folder).filter(|file| !is_a_reference(file)) else { continue };
        let Ok(real) = dunce::canonicalize(&folder) else { continue };
        let holders = [&real, &folder].into_iter().filter_map(|folder| folder.parent());
        let real_file = real.join(file.file_name().unwrap_or_default());
        parents.entry(real_file).or_default().extend(holders.map(Path::to_owned));
    }
    let mut files = Vec::from_iter(parents);
    files.sort_by_cached_key(|(file, _)| {
        let hidden = file.iter().filter(|part| part.as_encoded_bytes().starts_with(b".")).count();
        (hidden, file.iter().count(), file.clone())
    });
    files
}
