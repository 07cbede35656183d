//! Finds out which staged files a process has read, by their access times. That sees the files that a
//! script reads too, which no transcript names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, FileTimes};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::attempt::Inputs;
use crate::files::InnerPath;

/// The year 2000. Under `relatime`, as on macOS, a read updates a time that is older than the last write.
const LONG_AGO: Duration = Duration::from_secs(946_684_800);

/// The staged files that were read or written, and the folders that were listed.
#[derive(Clone, Default)]
pub(crate) struct Accesses {
    pub files: BTreeSet<InnerPath>,
    pub folders: BTreeSet<String>,
}

#[derive(Default)]
pub(crate) struct Tracker {
    root: PathBuf,
    /// Whether this file system keeps access times.
    has_times: bool,
    state: Mutex<Watched>,
}

#[derive(Default)]
struct Watched {
    /// What is not known to be accessed yet. Each file has the time of its last write.
    files: BTreeMap<InnerPath, Option<SystemTime>>,
    folders: BTreeSet<String>,
    accesses: Accesses,
    has_run_process: bool,
}

/// Proves with a canary that reads in `folder` leave a trace. Under `noatime` they silently do not.
pub(super) fn has_access_times(folder: &Path) -> bool {
    let probe = || -> io::Result<bool> {
        let cage = tempfile::tempdir_in(folder)?;
        let canary = cage.path().join("canary");
        fs::write(&canary, "tweet")?;
        let paths = [cage.path(), &canary];
        paths.into_iter().try_for_each(age)?;
        let was_aged = !paths.into_iter().any(was_accessed);
        fs::read(&canary)?;
        fs::read_dir(cage.path())?.for_each(drop);
        Ok(was_aged && paths.into_iter().all(was_accessed))
    };
    probe().unwrap_or(false)
}

impl Tracker {
    /// `inputs` have just been written to `root`.
    pub(super) fn start(root: &Path, inputs: &Inputs, has_times: bool) -> Self {
        let (empty, files): (Vec<_>, Vec<_>) =
            inputs.paths().partition(|path| inputs.is_folder(path));
        let folders = inputs
            .paths()
            .flat_map(InnerPath::folders)
            .chain(empty.into_iter().map(InnerPath::as_str));
        let state = Watched {
            files: files
                .into_iter()
                .map(|path| (path.clone(), modified(&path.under(root))))
                .collect(),
            folders: folders.map(str::to_owned).collect(),
            ..Watched::default()
        };
        let tracker = Self { root: root.to_owned(), has_times, state: Mutex::new(state) };
        tracker.age_all();
        tracker
    }

    /// For the built-in agent, which knows what it reads even where there are no access times.
    pub fn note_read(&self, file: &Path) {
        self.state().accesses.files.extend(InnerPath::between(&self.root, file));
    }

    pub(super) fn note_process(&self) {
        self.state().has_run_process = true;
    }

    /// Does `work` of our own in the workspace, whose reads do not count.
    pub(super) fn looking_away<T>(&self, work: impl FnOnce() -> T) -> T {
        self.update();
        let result = work();
        self.age_all();
        result
    }

    /// All so far. `None` if they are not known, so that everything has to count.
    pub fn accesses(&self) -> Option<Accesses> {
        self.update();
        let state = self.state();
        (self.has_times || !state.has_run_process).then(|| state.accesses.clone())
    }

    fn update(&self) {
        let Watched { files, folders, accesses, .. } = &mut *self.state();
        files.retain(|path, written| {
            let file = path.under(&self.root);
            let is_touched = (self.has_times && was_accessed(&file)) || modified(&file) != *written;
            accesses.files.extend(is_touched.then(|| path.clone()));
            !is_touched
        });
        folders.retain(|folder| {
            let is_listed = !self.has_times || was_accessed(&self.root.join(folder));
            accesses.folders.extend(is_listed.then(|| folder.clone()));
            !is_listed
        });
    }

    /// What cannot be aged will count as accessed, which is the safe side.
    fn age_all(&self) {
        let state = self.state();
        let paths = state
            .files
            .keys()
            .map(InnerPath::as_str)
            .chain(state.folders.iter().map(String::as_str));
        for path in paths.filter(|_| self.has_times).map(|path| self.root.join(path)) {
            let _ = age(&path);
        }
    }

    fn state(&self) -> MutexGuard<'_, Watched> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn age(path: &Path) -> io::Result<()> {
    File::open(path)?.set_times(FileTimes::new().set_accessed(UNIX_EPOCH + LONG_AGO))
}

/// A path that is gone, or has been replaced, has been accessed too.
fn was_accessed(path: &Path) -> bool {
    fs::symlink_metadata(path).and_then(|about| about.accessed()).ok()
        != Some(UNIX_EPOCH + LONG_AGO)
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).and_then(|about| about.modified()).ok()
}
