//! Stores large and binary files by their hash, in a folder beside the recording.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::attempt::{ExternalFile, FileEntry, Input, Inputs};
use crate::files::{InnerPath, digest, digest_file, disk};
use crate::problem::{Problem, Result};

pub(super) const FOLDER: &str = "files";
/// Files up to these sizes stay in the JSON. Text may be larger, since it helps in a diff.
const MAX_BINARY_BYTES: usize = 1 << 10;
const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Storage<'a> {
    /// In the project's recordings. A file equal to one of these inputs is stored as a reference.
    Project(&'a Inputs),
    /// In a run folder, which must be self-contained. Files are hard links into this pool folder.
    Run(&'a Path),
}

/// As `FileEntry::write`, but a large file that the `pool` has takes no more room.
pub(crate) fn write_shared(
    entry: &FileEntry,
    folder: &Path,
    path: &InnerPath,
    pool: &Path,
) -> Result<()> {
    match entry {
        FileEntry::File { content, executable: false } if is_large(entry) => {
            disk::reject_symlinks(&path.under(folder), folder)?;
            link(content, &digest(content), &path.under(folder), pool)
        }
        FileEntry::External(ExternalFile { at: Some(file), executable: false, .. })
            if file.starts_with(pool) =>
        {
            share(file, disk::reject_symlinks(&path.under(folder), folder)?)
        }
        _ => entry.write(folder, path),
    }
}

pub(super) fn folder_of(recording: &Path) -> PathBuf {
    recording.with_file_name(FOLDER)
}

pub(super) fn file_of(entry: &FileEntry, folder: &Path) -> Option<PathBuf> {
    let FileEntry::External(ExternalFile { hash, copy_of: None, .. }) = entry else { return None };
    hash.chars().all(|c| c.is_ascii_hexdigit()).then(|| folder.join(hash))
}

/// Replaces a large `entry` with a reference, and stores its content in `folder` if needed. Content
/// that was never fetched is copied from the folder `loaded`.
pub(super) fn store_externally(
    entry: &mut FileEntry,
    folder: &Path,
    loaded: &Path,
    storage: Storage<'_>,
    is_read: impl Fn(&InnerPath) -> bool,
) -> Result<()> {
    if file_of(entry, folder).is_some_and(|file| !file.exists()) {
        fetch(entry, loaded, &Inputs::default())?;
    }
    if let FileEntry::External(ExternalFile { at: Some(source), hash, .. }) = &*entry {
        return match (folder.join(hash), storage) {
            (file, _) if file.exists() => Ok(()),
            (file, Storage::Run(pool)) if source.starts_with(pool) => share(source, &file),
            (file, _) => mark_as_binary(folder).and_then(|()| disk::copy(source, &file)),
        };
    }
    let (FileEntry::File { content, executable }, true) = (&*entry, is_large(entry)) else {
        return Ok(());
    };
    let (hash, mut copy_of) = (digest(content), None);
    let file = folder.join(&hash);
    match storage {
        Storage::Run(pool) => link(content, &hash, &file, pool)?,
        Storage::Project(inputs) => {
            let is_same = |input: &Input| matches!(input.entry(), Ok(FileEntry::File { content: other, .. }) if other == content);
            copy_of = inputs
                .files
                .iter()
                .find(|(path, input)| is_read(path) && is_same(input))
                .map(|(path, _)| path.clone());
            if copy_of.is_none() && !has(&file, content) {
                mark_as_binary(folder)?;
                disk::write(&file, content)?;
            }
        }
    }
    *entry = FileEntry::External(ExternalFile {
        hash,
        bytes: content.len(),
        executable: *executable,
        copy_of,
        at: None,
    });
    Ok(())
}

pub(super) fn fetch(entry: &mut FileEntry, folder: &Path, inputs: &Inputs) -> Result<()> {
    let large = file_of(entry, folder).filter(|file| ExternalFile::suits(file));
    if let (FileEntry::External(ExternalFile { hash, at, .. }), Some(file)) = (&mut *entry, large) {
        let is_whole = digest_file(&file).is_ok_and(|own| own == *hash);
        *at = Some(is_whole.then_some(file).ok_or_else(|| damaged(hash, folder))?);
    }
    let FileEntry::External(ExternalFile { hash, executable, copy_of, at: None, .. }) = &*entry
    else {
        return Ok(());
    };
    let candidates = match copy_of {
        Some(path) => {
            let input = inputs.read(path)?;
            let unix =
                input.as_ref().and_then(FileEntry::text).map(|text| text.replace("\r\n", "\n"));
            let windows = unix.as_ref().map(|text| text.replace('\n', "\r\n"));
            [
                input.and_then(FileEntry::into_content),
                unix.map(String::into_bytes),
                windows.map(String::into_bytes),
            ]
        }
        None => [file_of(entry, folder).and_then(|file| fs::read(file).ok()), None, None],
    };
    let content =
        candidates.into_iter().flatten().find(|content| digest(content) == *hash).ok_or_else(
            || match copy_of {
                Some(path) => Problem::new(format!(
                    "the recording holds a copy of `{path}`, which has changed"
                )),
                None => damaged(hash, folder),
            },
        )?;
    *entry = FileEntry::File { content, executable: *executable };
    Ok(())
}

fn is_large(entry: &FileEntry) -> bool {
    let FileEntry::File { content, .. } = entry else { return false };
    content.len() > MAX_TEXT_BYTES || (content.len() > MAX_BINARY_BYTES && entry.text().is_none())
}

/// Makes `file` a hard link to `content` in `pool`, or a copy if linking fails, as across disks.
fn link(content: &[u8], hash: &str, file: &Path, pool: &Path) -> Result<()> {
    let pooled = pool.join(hash);
    // Compare the content, since the pooled file may have been edited through a link.
    if !has(&pooled, content) {
        let _ = disk::write(&pooled, content);
    }
    let _ = fs::remove_file(file);
    let linked =
        fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::hard_link(&pooled, file));
    linked.or_else(|_| disk::write(file, content))
}

fn has(file: &Path, content: &[u8]) -> bool {
    fs::read(file).is_ok_and(|stored| stored == content)
}

/// Links `file` to the `pooled` one, or else copies that.
fn share(pooled: &Path, file: &Path) -> Result<()> {
    let _ = fs::remove_file(file);
    let linked =
        fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::hard_link(pooled, file));
    linked.or_else(|_| disk::copy(pooled, file))
}

/// Git must not rewrite the line ends of a file that is known by its hash.
fn mark_as_binary(folder: &Path) -> Result<()> {
    disk::write(&folder.join(".gitattributes"), "* binary\n")
}

fn damaged(hash: &str, folder: &Path) -> Problem {
    const POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
    let mut start = [0; POINTER.len()];
    let read = fs::File::open(folder.join(hash)).and_then(|mut file| file.read_exact(&mut start));
    if read.is_ok() && start == POINTER {
        let problem = Problem::new(format!(
            "the recording's file `{FOLDER}/{hash}` is a pointer that Git LFS has not fetched"
        ));
        return problem
            .note("run `git lfs pull`; in GitHub Actions, give the checkout `lfs: true`");
    }
    Problem::new(format!("the recording's file `{FOLDER}/{hash}` is missing or damaged"))
}
