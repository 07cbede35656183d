//! Exports a skill or its suite from git, without touching the work tree or the index.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::files::{InnerPath, git};
use crate::problem::{OrProblem, Problem, Result};
use crate::recording::tallies_beside;
use crate::settings::Project;
use crate::suite::{Skill, Variant};

/// The copies exported from the baseline's revision, keyed by each folder's current path.
#[derive(Default)]
pub(crate) struct Checkouts {
    skills: Mutex<HashMap<PathBuf, Result<Checkout>>>,
    others: Mutex<HashMap<PathBuf, Option<TempDir>>>,
}

/// A skill and its recordings, as a revision has them.
struct Checkout {
    /// `Variant::Without` if the revision has no such skill.
    variant: Variant,
    _removal: TempDir,
}

struct Revision<'a> {
    top: PathBuf,
    commit: String,
    scratch: &'a Path,
}

impl Checkouts {
    pub fn variant(&self, revision: &str, skill: &Skill, project: &Project) -> Result<Variant> {
        let mut checkouts = self.skills.lock().unwrap_or_else(PoisonError::into_inner);
        let checkout = checkouts
            .entry(skill.folder.clone())
            .or_insert_with(|| check_out(revision, skill, project));
        checkout.as_ref().map(|checkout| checkout.variant.clone()).map_err(Problem::clone)
    }

    /// The path of a copy of `folder` at `revision`. The copy is missing if the revision lacks it.
    pub fn folder(&self, revision: &str, folder: &Path) -> Option<PathBuf> {
        let export = || {
            let scratch = tempfile::tempdir().ok()?;
            let revision = Revision::find(revision, folder, scratch.path()).ok()?;
            let place = InnerPath::between(&revision.top, folder);
            let place = place.as_ref().map_or("", InnerPath::as_str);
            revision.export(place, &scratch.path().join("copy")).ok().map(|()| scratch)
        };
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        let scratch = others.entry(folder.to_owned()).or_insert_with(export).as_ref()?;
        Some(scratch.path().join("copy"))
    }
}

fn check_out(name: &str, skill: &Skill, project: &Project) -> Result<Checkout> {
    let removal = tempfile::tempdir().or_cannot("create a folder in", &std::env::temp_dir())?;
    let scratch = &dunce::canonicalize(removal.path()).or_cannot("find", removal.path())?;
    let revision = Revision::find(name, &skill.folder, scratch).map_err(|problem| {
        Problem::new(format!("the baseline `{name}` is not `without`, a folder or a git revision"))
            .note(problem.message)
            .note("a shallow clone, as CI makes, has only its latest commit")
    })?;
    let Some(folder) = revision.skill(skill, project)? else {
        return Ok(Checkout { variant: Variant::Without, _removal: removal });
    };
    let mut entries = WalkDir::new(&folder).into_iter().flatten();
    if let Some(link) = entries.find(|entry| entry.path_is_symlink() && !entry.path().exists()) {
        let link = link.file_name().display();
        let hint =
            "check that revision out with `git worktree add`, and name its folder as the baseline";
        return Err(
            Problem::new(format!("at `{name}`, `{link}` is a link out of the skill")).note(hint)
        );
    }
    let recordings = scratch.join("recordings");
    let tallies = [&project.recordings, &recordings].map(|folder| tallies_beside(folder));
    for [ours, copy] in [[&project.recordings, &recordings], tallies.each_ref()] {
        if let Some(place) = InnerPath::between(&revision.top, &ours.join(&skill.id)) {
            revision.export(place.as_str(), &copy.join(&skill.id))?;
        }
    }
    let variant = Variant::Old { skill: folder, recordings: Some(recordings) };
    Ok(Checkout { variant, _removal: removal })
}

impl<'a> Revision<'a> {
    fn find(name: &str, inside: &Path, scratch: &'a Path) -> Result<Self> {
        let name = format!("{name}^{{commit}}");
        let commit = ask(inside, scratch, &["rev-parse", "--verify", "--end-of-options", &name])?;
        let top = ask(inside, scratch, &["rev-parse", "--show-toplevel"])?;
        let top = dunce::canonicalize(&top).or_cannot("find", Path::new(&top))?;
        Ok(Self { top, commit, scratch })
    }

    /// Exports `skill` from its current path, or else from wherever the revision has a skill of
    /// that name.
    fn skill(&self, skill: &Skill, project: &Project) -> Result<Option<PathBuf>> {
        let (here, folder) =
            (InnerPath::between(&self.top, &skill.folder), self.scratch.join("skill"));
        self.export(here.as_ref().map_or("", InnerPath::as_str), &folder)?;
        if Skill::in_folder(&folder, project).is_some() {
            return Ok(Some(folder));
        }
        let pattern =
            format!("^name:[ \"']*{}[ \"'\r]*$", regex::escape(&skill.name).replace(r"\-", "-"));
        let search = ["grep", "-lzE", &pattern, &self.commit, "--", "*/SKILL.md"];
        let found = ask(&self.top, self.scratch, &search).unwrap_or_default();
        let places =
            found.split('\0').filter_map(|file| file.split_once(':')?.1.strip_suffix("/SKILL.md"));
        // Prefer a visible folder, since a hidden one usually holds an installed copy.
        let Some(place) = places.min_by_key(|place| (place.starts_with('.'), place.len())) else {
            return Ok(None);
        };
        let folder = self.scratch.join("moved");
        self.export(place, &folder).map(|()| Some(folder))
    }

    /// Copies the revision's `folder` to `to`. Does nothing if the revision has no such folder.
    fn export(&self, folder: &str, to: &Path) -> Result<()> {
        let here = |arguments: &[&str]| ask(&self.top, self.scratch, arguments);
        if here(&["rev-parse", "--verify", &format!("{}:{folder}", self.commit)]).is_err() {
            return Ok(());
        }
        // The index gets the whole commit, so that a `.gitattributes` above the folder applies.
        here(&["read-tree", "--no-sparse-checkout", &self.commit])?;
        let (repository, tree) =
            (here(&["rev-parse", "--absolute-git-dir"])?, self.scratch.join("tree"));
        let exported = tree.join(folder);
        fs::create_dir_all(&exported).or_cannot("create", &exported)?;
        // From within a folder, `--all` means all files below that folder.
        let place = ["--git-dir", &repository, "--work-tree", &tree.to_string_lossy()];
        ask(&exported, self.scratch, &[&place[..], &["checkout-index", "--all"]].concat())?;
        fs::create_dir_all(to.with_file_name(""))
            .and_then(|()| fs::rename(&exported, to))
            .or_cannot("create", to)
    }
}

/// Runs git with a temporary index, so that the user's index is not changed.
fn ask(folder: &Path, scratch: &Path, arguments: &[&str]) -> Result<String> {
    git::output(git::command(folder, arguments).env("GIT_INDEX_FILE", scratch.join("index")))
}
