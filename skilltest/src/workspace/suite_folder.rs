//! The folder that commands get as `$SUITE_DIR`.
//!
//! To see which of its files a command reads, we give the command a copy. Access times in the user's
//! own folder would not tell one test's reads from another's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::tracker::Tracker;
use crate::attempt::{Input, InputContent, Inputs, Reason, is_litter};
use crate::files::InnerPath;
use crate::files::disk::is_empty_folder;
use crate::problem::{OrProblem, Result};
use crate::settings::Project;
use crate::suite::{is_cache, is_dependency_folder, is_generated};

pub(crate) struct SuiteFiles {
    folder: PathBuf,
    /// The files whose reads count.
    pub inputs: Inputs,
    /// Folders such as `node_modules`. Commands can read them, but as with any installed package, reads do not count.
    dependencies: Vec<InnerPath>,
}

/// A copy of the suite's folder. It is removed when dropped, so that no agent finds the answers in it.
pub(super) struct SuiteCopy {
    pub path: PathBuf,
    pub tracker: Tracker,
}

impl SuiteFiles {
    pub(super) fn list(folder: &Path, project: &Project) -> Result<Self> {
        let mut files =
            Self { folder: folder.to_owned(), inputs: Inputs::default(), dependencies: Vec::new() };
        let mut walk = WalkDir::new(folder).min_depth(1).follow_links(true).into_iter();
        while let Some(found) = walk.next() {
            let found = match found {
                // A link to nothing, or to a folder above it, has nothing to add.
                Err(error) if error.path().is_none_or(Path::is_symlink) => continue,
                found => found.or_cannot("read", folder)?,
            };
            let Some(path) = InnerPath::between(folder, found.path()) else { continue };
            let real = match found.path_is_symlink() {
                true => dunce::canonicalize(found.path()).or_cannot("find", found.path())?,
                false => found.path().to_owned(),
            };
            if !found.file_type().is_dir() {
                if found.file_type().is_file() && !is_litter(path.file_name()) {
                    files.add(path, InputContent::File(real));
                }
            } else if is_output(&real, project) {
                walk.skip_current_dir();
            } else if is_dependency_folder(&real) && !real.ends_with(".git") {
                files.dependencies.push(path);
                walk.skip_current_dir();
            } else if is_empty_folder(&real) {
                files.add(path, InputContent::EmptyFolder);
            }
        }
        Ok(files)
    }

    fn add(&mut self, path: InnerPath, content: InputContent) {
        self.inputs.files.insert(path, Input::new(content, Reason::Background));
    }

    pub(super) fn copy_into(&self, scratch: &Path, has_access_times: bool) -> Result<SuiteCopy> {
        let path = scratch.join("suite");
        // The agent may have left something under this name.
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        let mut copy = SuiteCopy { path, tracker: Tracker::default() };
        self.write(&copy.path).or_cannot("copy", &self.folder)?;
        copy.tracker = Tracker::start(&copy.path, &self.inputs, has_access_times);
        copy.tracker.note_process();
        Ok(copy)
    }

    fn write(&self, copy: &Path) -> io::Result<()> {
        fs::create_dir(copy)?;
        for (path, input) in &self.inputs.files {
            let target = path.under(copy);
            match input.original() {
                Some(file) => copy_file(file, &target)?,
                None => fs::create_dir_all(target)?,
            }
        }
        for top in &self.dependencies {
            for found in WalkDir::new(top.under(&self.folder)) {
                let found = found?;
                let Some(path) = InnerPath::between(&self.folder, found.path()) else { continue };
                match found.file_type() {
                    kind if kind.is_file() => copy_file(found.path(), &path.under(copy))?,
                    #[cfg(unix)]
                    kind if kind.is_symlink() => {
                        std::os::unix::fs::symlink(fs::read_link(found.path())?, path.under(copy))?
                    }
                    _ => fs::create_dir_all(path.under(copy))?,
                }
            }
        }
        Ok(())
    }
}

impl Drop for SuiteCopy {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.with_file_name(""))?;
    fs::copy(from, to).map(drop)
}

/// Whether `folder` holds what runs and builds write, which a suite at the project's top has beside it.
///
/// Python's cache is among these, since Python would read it in place of a module's source.
fn is_output(folder: &Path, project: &Project) -> bool {
    [
        &project.snapshots,
        &project.recordings,
        &project.recordings.with_file_name(""),
        &project.root.join(".git"),
    ]
    .iter()
    .any(|own| folder == *own)
        || is_cache(folder)
        || (folder.join("CACHEDIR.TAG").exists() && !folder.join("pyvenv.cfg").exists())
        || (is_generated(folder) && !is_dependency_folder(folder))
}
