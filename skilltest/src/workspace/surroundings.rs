//! Finds what lies outside a skill's folder and belongs with it: the rest of its plugin, or else what
//! it links to.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::files::{InnerPath, disk, possible_names};
use crate::settings::Project;
use crate::suite::{Plugin, Skill, is_generated};

/// A plugin's folder with more files than this is staged only if the plugin names it. If the plugin is
/// a whole repository, most of its files have nothing to do with the plugin.
const MAX_UNNAMED_FILES: usize = 500;
/// The folders that an agent looks for in a plugin.
pub(crate) const COMPONENTS: &[&str] =
    &[".claude-plugin", "agents", "bin", "commands", "hooks", "output-styles", "skills"];
/// Folders that are only for the plugin's developers.
const NOT_SHIPPED: &[&str] = &[".agents", ".claude", ".git", ".github", "evals", "test", "tests"];

/// The files and folders at the top of `plugin` that are staged.
pub(super) fn parts_of(plugin: &Plugin, project: &Project) -> Vec<PathBuf> {
    let is_one_of = |path: &Path, names: &[&str]| names.iter().any(|name| path.ends_with(name));
    let entries = disk::paths_in(&plugin.root).unwrap_or_default().into_iter();
    let parts = BTreeSet::from_iter(
        entries.filter(|part| !is_one_of(part, NOT_SHIPPED) && !is_generated(part)),
    );
    let is_small = |part: &PathBuf| {
        is_one_of(part, COMPONENTS) || files_below(part).nth(MAX_UNNAMED_FILES).is_none()
    };
    let (mut small, mut large): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_small);

    let active = small
        .iter()
        .filter(|part| is_one_of(part, COMPONENTS) || is_one_of(part, &["scripts", ".mcp.json"]))
        .chain(&plugin.skills);
    let mut named = Vec::new();
    for file in active.flat_map(|part| files_below(part)) {
        if large.is_empty() {
            break;
        }
        let text = project.read_text(&file).unwrap_or_default();
        let words = HashSet::<&str>::from_iter(possible_names(&text));
        named.extend(large.extract_if(.., |part| {
            words.contains(&*part.file_name().unwrap_or_default().to_string_lossy())
        }));
    }
    small.append(&mut named);
    small
}

/// Each file or folder in the project that the Markdown of `skill` reaches with `../`, and where to
/// stage it so that the link works from `place`. A link into another skill brings all of that skill.
pub(super) fn linked_from(
    skill: &Skill,
    place: &InnerPath,
    project: &Project,
) -> Vec<(PathBuf, InnerPath)> {
    static CLIMB: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:\.\./)+[\w.-][\w./-]*").expect("it is valid"));
    let (mut linked, mut unread): (Vec<(PathBuf, InnerPath)>, _) =
        (Vec::new(), vec![skill.folder.clone()]);
    while let Some(top) = unread.pop() {
        for file in files_below(&top).filter(|file| file.extension() == Some("md".as_ref())) {
            let text = project.read_text(&file).unwrap_or_default();
            for link in CLIMB.find_iter(&text).map(|link| link.as_str().trim_end_matches('.')) {
                let Ok(target) = dunce::canonicalize(file.with_file_name(link)) else { continue };
                let other_skill = target
                    .ancestors()
                    .take_while(|above| !skill.folder.starts_with(above))
                    .find(|above| above.join(Skill::FILE).is_file());
                let target = other_skill.map_or(target.clone(), Path::to_owned);
                let is_known = linked
                    .iter()
                    .map(|(known, _)| known)
                    .chain([&skill.folder])
                    .any(|known| target.starts_with(known));
                let is_apart = target.starts_with(&project.root)
                    && !skill.folder.starts_with(&target)
                    && !is_known;
                if let Some(path) = seen_from(place, &skill.folder, &target).filter(|_| is_apart) {
                    unread.push(target.clone());
                    linked.push((target, path));
                }
            }
        }
    }
    linked
}

/// Where `target` is, if `folder` is moved to `place`. `None` if that is outside the workspace.
fn seen_from(place: &InnerPath, folder: &Path, target: &Path) -> Option<InnerPath> {
    let (climbs, common) =
        folder.ancestors().enumerate().find(|(_, above)| target.starts_with(above))?;
    let (parts, below) =
        (Vec::from_iter(place.as_str().split('/')), InnerPath::between(common, target)?);
    InnerPath::parse(
        &[&parts[..parts.len().checked_sub(climbs)?], &[below.as_str()]].concat().join("/"),
    )
    .ok()
}

fn files_below(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_own = |found: &DirEntry| {
        found.depth() == 0
            || !found.file_type().is_dir()
            || !(is_generated(found.path()) || found.file_name() == "evals")
    };
    WalkDir::new(top)
        .into_iter()
        .filter_entry(is_own)
        .flatten()
        .filter(|found| !found.file_type().is_dir())
        .map(DirEntry::into_path)
}
