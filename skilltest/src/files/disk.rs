//! Reads and writes files. Neither a killed process nor a parallel one can leave one half written.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::problem::{OrProblem, Problem, Result};

/// The prefix of a temporary file's name while the file is being written.
pub(crate) const PARTIAL_PREFIX: &str = ".partial-";

/// Replaces the file atomically, and creates its folder if needed.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_from(path, content.as_ref())
}

/// As `write`, with the content of the file `source`, which is never held in memory.
pub(crate) fn copy(source: &Path, path: &Path) -> Result<()> {
    write_from(path, File::open(source).or_cannot("read", source)?)
}

fn write_from(path: &Path, mut content: impl io::Read) -> Result<()> {
    let mut replace = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        // Made with `File::create_new` for the usual permissions; tempfile's are owner-only.
        let create = |path: &Path| File::create_new(path);
        let mut builder = tempfile::Builder::new();
        builder.prefix(PARTIAL_PREFIX);
        let mut partial = in_folder(path, || builder.make_in(folder, create))?;
        io::copy(&mut content, partial.as_file_mut())?;
        partial.persist(path)?;
        Ok(())
    };
    replace().or_cannot("write", path)
}

/// Appends `text` and returns its offset in the file. The caller must lock out other writers.
pub(crate) fn append(path: &Path, text: &str) -> Result<u64> {
    let append = || -> io::Result<u64> {
        let mut file = in_folder(path, || File::options().append(true).create(true).open(path))?;
        let start = file.metadata()?.len();
        file.write_all(text.as_bytes()).map(|()| start)
    };
    append().or_cannot("write", path)
}

/// Calls `create`. If the folder of `path` is missing, makes it and tries again.
fn in_folder<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| create())
        }
        result => result,
    }
}

/// Cheaper than `write` but not atomic, for a file that nobody reads until a record names it.
pub(crate) fn create(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    in_folder(path, || fs::write(path, &content)).or_cannot("write", path)
}

/// Updates a small JSON file in place, under a lock, since many processes change it often. An
/// atomic replacement is several times slower, and a kill cannot interrupt one short write.
pub(crate) fn update_json<T: Default + Serialize + DeserializeOwned, R>(
    path: &Path,
    change: impl FnOnce(&mut T) -> R,
) -> Result<R> {
    let update = || -> io::Result<R> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        file.lock()?;
        let before = io::read_to_string(&file)?;
        let mut value = if before.is_empty() { T::default() } else { json::from_str(&before)? };
        let result = change(&mut value);
        let mut after = json::to_string_pretty(&value)?;
        if after != before.trim_end() {
            after += &" ".repeat(before.len().saturating_sub(after.len() + 1));
            file.rewind()?;
            file.write_all((after + "\n").as_bytes())?;
        }
        Ok(result)
    };
    update().or_cannot("update", path)
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, json::to_string_pretty(value).or_cannot("write", path)? + "\n")
}

/// Reads one of our own JSON files, if it exists.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(e) if e.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => json::from_slice(&bytes.or_cannot("read", path)?).or_cannot("read", path),
    }
}

/// The paths directly in `folder`, sorted by name. A missing folder counts as empty.
pub(crate) fn paths_in(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    match fs::read_dir(folder) {
        Err(e) if e.kind() == io::ErrorKind::NotFound => Ok(BTreeSet::new()),
        entries => entries
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .or_cannot("read", folder),
    }
}

/// Locks `folder` against other threads and processes, until the returned file is dropped.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    lock_file(&folder.join(".lock"))
}

/// Like `lock`, with `path` as the lock file.
pub(crate) fn lock_file(path: &Path) -> Result<File> {
    let acquire = || -> io::Result<File> {
        // Windows cannot lock a file that is open only for appending.
        let file =
            in_folder(path, || File::options().read(true).append(true).create(true).open(path))?;
        file.lock()?;
        Ok(file)
    };
    acquire().or_cannot("lock", path)
}

/// Creates `folder`, or empties it of what an earlier try at the same test left.
pub(crate) fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).or_cannot("empty", folder)?;
    }
    fs::create_dir_all(folder).or_cannot("create", folder)
}

/// Returns `path`, or fails if there is a symbolic link between it and `top`. An agent may have
/// left one, and following it would take us out of the agent's sandbox.
pub(crate) fn reject_symlinks<'p>(path: &'p Path, top: &Path) -> Result<&'p Path> {
    let mut steps = path.ancestors().take_while(|step| *step != top);
    let Some(link) = steps.find(|step| step.is_symlink()) else { return Ok(path) };
    let name = link.file_name().unwrap_or_default().display();
    Err(Problem::new(format!("the agent replaced `{name}` with a link")))
}

pub(crate) fn is_empty_folder(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}
