//! Hashes a git repository, so that repositories made by the same steps have the same hash.

use std::collections::BTreeMap;

use crate::attempt::FileEntry;
use crate::files::{InnerPath, digest};

/// A hash of the refs, the stored content and the commit messages, without authors or times. `None`
/// if there is no repository.
pub(crate) fn history_digest(repository: &BTreeMap<InnerPath, FileEntry>) -> Option<String> {
    let mut facts =
        Vec::from_iter(repository.iter().filter_map(|(path, entry)| fact(path, entry, repository)));
    facts.sort();
    (!repository.is_empty()).then(|| digest(facts.join("\0")))
}

fn fact(
    path: &InnerPath,
    entry: &FileEntry,
    repository: &BTreeMap<InnerPath, FileEntry>,
) -> Option<String> {
    if path.below(".git/objects").is_some() {
        // Only commits and tags contain times. Any other object's path is a stable hash.
        return Some(timeless(entry).unwrap_or_else(|| path.to_string()));
    }
    let is_pointer = path.as_str() == ".git/HEAD" || path.below(".git/refs").is_some();
    let target = entry.text().filter(|_| is_pointer)?.trim();
    let object = target
        .split_at_checked(2)
        .and_then(|(folder, name)| repository.get(&*format!(".git/objects/{folder}/{name}")));
    Some(format!("{path} {}", object.and_then(timeless).as_deref().unwrap_or(target)))
}

/// The tree and the message of a commit or a tag.
fn timeless(object: &FileEntry) -> Option<String> {
    let FileEntry::File { content, .. } = object else { return None };
    let object = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(content, 1 << 20).ok()?;
    let object = String::from_utf8_lossy(&object);
    let (kind, body) = object.split_once('\0')?;
    let (headers, message) = body
        .split_once("\n\n")
        .filter(|_| kind.starts_with("commit ") || kind.starts_with("tag "))?;
    Some(format!(
        "{} {message}",
        headers.lines().find(|line| line.starts_with("tree ")).unwrap_or_default()
    ))
}
