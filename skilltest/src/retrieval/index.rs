//! The skills' vectors, cached on disk by model and content.
//!
//! A file is a sequence of entries: the skill's id, the hash of its text and its vector, each
//! prefixed with its length. It is only a cache, so an unreadable file counts as empty.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::embedder::Embedder;
use crate::files::{digest, disk};
use crate::problem::{OrProblem, Problem, Result, count};
use crate::settings::Project;
use crate::suite::Skill;

#[derive(Default)]
pub(super) struct Index {
    entries: HashMap<String, Embedded>,
    pub counts: SyncCounts,
}

#[derive(Debug, PartialEq)]
struct Embedded {
    text: String,
    vector: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct SyncCounts {
    embedded: usize,
    unchanged: usize,
    removed: usize,
}

impl Index {
    pub fn read(project: &Project, embedder: &Embedder) -> Self {
        let entries = fs::read(file(project, embedder)).ok().and_then(|bytes| decode(&bytes));
        Self { entries: entries.unwrap_or_default(), ..Self::default() }
    }

    /// Embeds new and changed skills, under a lock so that other processes do not repeat that.
    pub fn sync(project: &Project, embedder: &Embedder, skills: &[Arc<Skill>]) -> Result<Self> {
        let _lock = disk::lock(&project.private_dir()?.join("index"))?;
        let before = Self::read(project, embedder).entries;
        let texts: Vec<(&String, String)> =
            skills.iter().filter_map(|skill| Some((&skill.id, skill.search_text()?))).collect();
        // Key vectors by content, so that a skill whose id changes is not embedded again.
        let mut vectors: HashMap<String, Vec<f32>> =
            before.values().map(|e| (e.text.clone(), e.vector.clone())).collect();
        let is_new = |text: &&str| !vectors.contains_key(&digest(text));
        let new: Vec<&str> = texts.iter().map(|(_, text)| &**text).filter(is_new).collect();
        vectors.extend(new.iter().map(digest).zip(embedder.embed(&new)?));

        let entry = |(id, text): &(&String, String)| {
            let text = digest(text);
            ((*id).clone(), Embedded { vector: vectors[&text].clone(), text })
        };
        let entries: HashMap<String, Embedded> = texts.iter().map(entry).collect();
        let is_same = |(id, entry): (&String, &Embedded)| {
            before.get(id).is_some_and(|old| old.text == entry.text)
        };
        if entries.len() != before.len() || !entries.iter().all(is_same) {
            disk::write(&file(project, embedder), encode(&entries))?;
        }
        let removed = before.keys().filter(|id| !entries.contains_key(*id)).count();
        let (embedded, unchanged) = (new.len(), entries.len() - new.len());
        Ok(Self { entries, counts: SyncCounts { embedded, unchanged, removed } })
    }

    pub fn clear(project: &Project) -> Result<()> {
        let folder = project.private_dir()?.join("index");
        let _lock = disk::lock(&folder)?;
        disk::paths_in(&folder)?
            .into_iter()
            .filter(|file| file.extension() == Some("v1".as_ref()))
            .try_for_each(|file| fs::remove_file(&file).or_cannot("remove", &file))
    }

    pub fn vector(&self, id: &str) -> Option<&[f32]> {
        self.entries.get(id).map(|entry| &*entry.vector)
    }

    /// `None` if the skill is not in the index.
    pub fn similarity(&self, id: &str, query: &[f32]) -> Result<Option<f32>> {
        match self.vector(id) {
            Some(vector) if vector.len() != query.len() => Err(Problem::new(
                "the embedder's vectors no longer have the size of those in the index",
            )
            .note("run `skilltest retrieve --clear-index`")),
            vector => Ok(vector.map(|vector| cosine(vector, query))),
        }
    }
}

/// The cosine similarity of two vectors of length 1.
pub(super) fn cosine(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn file(project: &Project, embedder: &Embedder) -> PathBuf {
    project.root.join(format!(".skilltest/index/{}.v1", digest(&embedder.identity)))
}

fn encode(entries: &HashMap<String, Embedded>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (id, entry) in entries {
        let vector: Vec<u8> = entry.vector.iter().flat_map(|x| x.to_le_bytes()).collect();
        for field in [id.as_bytes(), entry.text.as_bytes(), &vector] {
            bytes.extend((field.len() as u32).to_le_bytes());
            bytes.extend(field);
        }
    }
    bytes
}

fn decode(mut bytes: &[u8]) -> Option<HashMap<String, Embedded>> {
    let mut entries = HashMap::new();
    while !bytes.is_empty() {
        let mut field = || {
            let (length, rest) = bytes.split_first_chunk()?;
            let (field, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            bytes = rest;
            Some(field)
        };
        let (id, text) = (str::from_utf8(field()?).ok()?, str::from_utf8(field()?).ok()?);
        let vector = field()?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        entries.insert(id.to_owned(), Embedded { text: text.to_owned(), vector });
    }
    Some(entries)
}

impl Display for SyncCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { embedded, unchanged, removed } = *self;
        let skills = count(embedded + unchanged, "skill");
        write!(f, "synced {skills}: {embedded} embedded, {unchanged} unchanged, {removed} removed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_file_gives_only_entries_that_were_written() {
        let mut rng = fastrand::Rng::with_seed(8);
        let entry = |n: u32| {
            let vector = vec![rng.f32(), -rng.f32()];
            (format!("é{n}"), Embedded { text: digest(n.to_string()), vector })
        };
        let entries: HashMap<String, Embedded> = (0..5).map(entry).collect();
        let bytes = encode(&entries);
        assert_eq!(decode(&bytes).as_ref(), Some(&entries));
        for end in 0..bytes.len() {
            let decoded = decode(&bytes[..end]).unwrap_or_default();
            assert!(decoded.iter().all(|(id, entry)| entries[id] == *entry));
        }
    }
}
