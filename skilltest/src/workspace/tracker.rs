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

/// The year 2000, to which access times are set back. Under `relatime`, as on macOS, a read updates
/// only an access time that is older than the last write.
const LONG_AGO: Duration = Duration::from_secs(946_684_800);

/// The staged files that were read or written, and the folders that were listed.
#[derive(Clone, Default)]
pub(crate) struct Accesses {
    pub files: BTreeSet<InnerPath>,
    pub folders: BTreeSet<String>,
}

/// What one of a suite's commands has read. `None` stands for reads that could not be seen.
#[derive(Clone, Default)]
pub(crate) struct CommandAccesses {
    pub in_workspace: Option<Accesses>,
    pub in_suite_folder: Option<Accesses>,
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
    /// The files that are not yet known to have been accessed, each with the time of its last write.
    files: BTreeMap<InnerPath, Option<SystemTime>>,
    folders: BTreeSet<String>,
    accesses: Accesses,
    has_run_process: bool,
}

/// Proves that every way to read a file in `folder` leaves a trace. Under `noatime` none does, and
/// on XFS, Btrfs and APFS a copy may be a clone, which reads nothing.
pub(super) fn has_access_times(folder: &Path) -> bool {
    let read = |file: &Path| fs::read(file).map(drop);
    let copy = |file: &Path| fs::copy(file, file.with_extension("copy")).map(drop);
    let list = |file: &Path| fs::read_dir(file.with_file_name("")).map(|all| all.for_each(drop));
    let leaves_trace = |use_file: &dyn Fn(&Path) -> io::Result<()>, is_about_folder| {
        leaves_trace(folder, use_file, is_about_folder)
    };
    matches!(leaves_trace(&read, false), Ok(true))
        && matches!(leaves_trace(&copy, false), Ok(true))
        && matches!(leaves_trace(&list, true), Ok(true))
        // An error means that this file system makes no clones.
        && !matches!(leaves_trace(&clone, false), Ok(false))
}

/// Whether `use_file` moves the access time of a new file in `parent`, or of that file's folder.
fn leaves_trace(
    parent: &Path,
    use_file: &dyn Fn(&Path) -> io::Result<()>,
    is_about_folder: bool,
) -> io::Result<bool> {
    let folder = tempfile::tempdir_in(parent)?;
    let file = folder.path().join("probe");
    // The file has 8 KiB, since Btrfs keeps a smaller one among its metadata and cannot clone it.
    fs::write(&file, [1; 8192])?;
    let watched = if is_about_folder { folder.path() } else { &file };
    age(watched)?;
    let was_aged = !was_accessed(watched);
    use_file(&file).map(|()| was_aged && was_accessed(watched))
}

/// Clones `file` as GNU `cp` does by default.
#[cfg(target_os = "linux")]
fn clone(file: &Path) -> io::Result<()> {
    let copy = File::create(file.with_extension("clone"))?;
    Ok(rustix::fs::ioctl_ficlone(copy, File::open(file)?)?)
}

/// On macOS, `fs::copy` clones already.
#[cfg(not(target_os = "linux"))]
fn clone(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Tracker {
    /// Starts to track `inputs`, which have just been written to `root`.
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

    /// Notes a read by the built-in agent, which knows what it reads even where there are no access times.
    pub fn note_read(&self, file: &Path) {
        self.state().accesses.files.extend(InnerPath::between(&self.root, file));
    }

    pub(super) fn note_process(&self) {
        self.state().has_run_process = true;
    }

    /// Does `work` of our own in the workspace, whose reads do not count.
    pub(super) fn untracked<T>(&self, work: impl FnOnce() -> T) -> T {
        self.update();
        let result = work();
        self.age_all();
        result
    }

    /// The accesses so far. `None` if they cannot be known, in which case every file counts as read.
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

    /// Sets the watched paths' access times back. If that fails for a path, it counts as accessed, which is safe.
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

/// Whether the access time of `path` has moved. A path that is gone or was replaced counts as accessed too.
fn was_accessed(path: &Path) -> bool {
    fs::symlink_metadata(path).and_then(|about| about.accessed()).ok()
        != Some(UNIX_EPOCH + LONG_AGO)
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).and_then(|about| about.modified()).ok()
}
