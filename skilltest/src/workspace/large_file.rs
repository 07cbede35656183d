//! Keeps a large file of an agent's without holding it in memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::folder::Workspace;
use crate::attempt::{ExternalFile, FileEntry};
use crate::files::{digest_file, disk};
use crate::mask::Mask;
use crate::problem::{OrProblem, Result};

const PIECE_BYTES: u64 = 4 << 20;
/// Each piece that is searched repeats this much of the one before, so that no secret is split between two.
const OVERLAP_BYTES: usize = 256 << 10;

/// The entry for `file`, and whether it can stand in for the original. A file that may hold a secret is not kept.
pub(super) fn keep(file: &Path, bytes: u64, workspace: &Workspace) -> Result<(FileEntry, bool)> {
    let why = match ExternalFile::is_packed(file) {
        true => Some("it is too large to be searched for secrets".to_owned()),
        false => first_secret(file, &workspace.secrets)
            .or_cannot("read", file)?
            .map(|secret| format!("it held {secret}")),
    };
    if let Some(why) = why {
        let content = format!("(A file of {bytes} bytes is not kept, since {why}.)\n").into();
        return Ok((FileEntry::File { content, executable: false }, false));
    }
    let hash = digest_file(file).or_cannot("read", file)?;
    workspace.host.project.private_dir()?;
    let pooled = workspace.host.project.file_pool().join(&hash);
    disk::copy(file, &pooled)?;
    let (bytes, executable) = (bytes as usize, FileEntry::is_executable_at(file));
    Ok((
        FileEntry::External(ExternalFile {
            hash,
            bytes,
            executable,
            copy_of: None,
            at: Some(pooled),
        }),
        true,
    ))
}

fn first_secret<'m>(file: &Path, secrets: &'m Mask) -> io::Result<Option<&'m str>> {
    let (mut file, mut piece) = (File::open(file)?, Vec::new());
    while (&mut file).take(PIECE_BYTES).read_to_end(&mut piece)? > 0 {
        // UTF-16 spells ASCII with a zero beside each character.
        let without_zeros = || Vec::from_iter(piece.iter().copied().filter(|byte| *byte != 0));
        let in_utf_16 =
            || memchr::memchr(0, &piece).and_then(|_| secrets.first_in(&without_zeros()));
        if let Some(secret) = secrets.first_in(&piece).or_else(in_utf_16) {
            return Ok(Some(secret));
        }
        piece.drain(..piece.len().saturating_sub(OVERLAP_BYTES));
    }
    Ok(None)
}
