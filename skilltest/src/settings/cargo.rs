//! The Cargo workspace that a project lies in, read from its manifests. Cargo itself may not be installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use globset::Glob;
use toml_edit::{DocumentMut, Item};
use walkdir::WalkDir;

use super::rust_source;
use crate::files::disk;

const MANIFEST: &str = "Cargo.toml";

#[derive(Clone)]
pub(crate) struct CargoWorkspace {
    pub root: PathBuf,
    /// The folders of the workspace's packages, in order of their paths.
    pub members: Vec<PathBuf>,
}

impl CargoWorkspace {
    /// The workspace around `folder`. A package outside any workspace counts as a workspace of one.
    pub(super) fn around(folder: &Path) -> Option<Self> {
        let package = folder.ancestors().find(|folder| folder.join(MANIFEST).is_file())?;
        let declared = package.ancestors().find_map(Self::declared_in);
        let alone = || Self { root: package.to_owned(), members: vec![package.to_owned()] };
        let is_in = |workspace: &Self| {
            workspace.root == package || workspace.members.iter().any(|member| member == package)
        };
        Some(declared.filter(is_in).unwrap_or_else(alone))
    }

    fn declared_in(root: &Path) -> Option<Self> {
        let manifest = manifest_in(root)?;
        let workspace = manifest.get("workspace")?;
        let folders = |key: &str| {
            let patterns = workspace.get(key).and_then(Item::as_array).into_iter().flatten();
            Vec::from_iter(
                patterns
                    .filter_map(|pattern| pattern.as_str())
                    .flat_map(|pattern| expand(root, pattern)),
            )
        };
        let (mut members, excluded) = (folders("members"), folders("exclude"));
        members.retain(|member| member.join(MANIFEST).is_file() && !excluded.contains(member));
        members.extend(manifest.contains_key("package").then(|| root.to_owned()));
        members.sort();
        members.dedup();
        Some(Self { root: root.to_owned(), members })
    }

    /// The members that have a test target which calls `skilltest::main`.
    pub fn harnesses(&self) -> impl Iterator<Item = &PathBuf> {
        self.members.iter().filter(|member| {
            let Some(manifest) = manifest_in(member).filter(depends_on_us) else { return false };
            let targets = (0..).map_while(|index: usize| manifest.get("test")?.get(index));
            targets.filter(|target| is_custom_harness(target)).any(|target| {
                let text = |key: &str| target.get(key).and_then(Item::as_str).unwrap_or_default();
                let files = [
                    text("path").to_owned(),
                    format!("tests/{}.rs", text("name")),
                    format!("tests/{}/main.rs", text("name")),
                ];
                files.iter().any(|file| rust_source::calls_our_main(&member.join(file)))
            })
        })
    }

    /// The source files that declare a case in Rust.
    pub fn files_with_cases(&self) -> impl Iterator<Item = PathBuf> {
        self.members.iter().flat_map(|member| Self::cases_in(member))
    }

    /// As `files_with_cases`, for one package.
    pub fn cases_in(package: &Path) -> impl Iterator<Item = PathBuf> {
        let is_user = manifest_in(package).is_some_and(|manifest| depends_on_us(&manifest));
        let folders = ["tests", "src"].into_iter().filter(move |_| is_user);
        let files = folders
            .flat_map(|folder| WalkDir::new(package.join(folder)).sort_by_file_name())
            .flatten();
        files.map(walkdir::DirEntry::into_path).filter(|file| rust_source::declares_a_case(file))
    }

    /// The manifests that decide how `sources` are compiled: their packages', and the workspace's.
    pub fn manifests_of(&self, sources: &[PathBuf]) -> BTreeSet<PathBuf> {
        let packages = sources
            .iter()
            .filter_map(|source| self.members.iter().rfind(|member| source.starts_with(member)));
        packages
            .flat_map(|package| [package, &self.root])
            .map(|folder| folder.join(MANIFEST))
            .collect()
    }

    /// The files in this workspace that `binary` was built from, as far as the compiler left a list.
    pub fn sources_of(&self, binary: &Path) -> Vec<PathBuf> {
        let about =
            |path: &Path| path.metadata().ok().map(|about| (about.len(), about.modified().ok()));
        // `cargo test` leaves a program's list of sources beside the program's copy in `deps`.
        let name = binary.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_") + "-";
        let copies = disk::paths_in(&binary.with_file_name("deps")).unwrap_or_default();
        let copies = copies.into_iter().filter(|copy| {
            copy.file_name().is_some_and(|own| own.to_string_lossy().starts_with(&name))
        });
        let mut places =
            iter::once(binary.to_owned()).chain(copies.filter(|copy| about(copy) == about(binary)));
        let list = places
            .find_map(|place| fs::read_to_string(place.with_extension("d")).ok())
            .unwrap_or_default();
        let rule = list.lines().find_map(|line| line.split_once(": ")).unwrap_or_default().1;
        // As in a makefile, a space in a name has a backslash before it.
        let rule = rule.replace("\\ ", "\0");
        let files = rule.split(' ').map(|file| self.root.join(file.replace('\0', " ")));
        files.filter(|file| file.starts_with(&self.root) && file.is_file()).collect()
    }
}

pub(crate) fn depends_on_us(manifest: &DocumentMut) -> bool {
    let has_us = |table: &Item| {
        ["dependencies", "dev-dependencies"]
            .iter()
            .any(|kind| table.get(kind).is_some_and(|list| list.get("skilltest").is_some()))
    };
    let platforms = manifest.get("target").and_then(Item::as_table_like);
    has_us(manifest.as_item())
        || platforms.is_some_and(|all| all.iter().any(|(_, table)| has_us(table)))
}

/// Whether the manifest's test `target` has `harness = false`, and a plain `cargo test` runs it.
fn is_custom_harness(target: &Item) -> bool {
    let is_off = |key: &str| target.get(key).and_then(Item::as_bool) == Some(false);
    is_off("harness") && !is_off("test") && target.get("required-features").is_none()
}

fn manifest_in(folder: &Path) -> Option<DocumentMut> {
    fs::read_to_string(folder.join(MANIFEST)).ok()?.parse().ok()
}

/// The folders that `pattern` names, in which any part may be a glob.
fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let below = |folder: &PathBuf, part: &str| match Glob::new(part) {
        Ok(glob) if part.contains(['*', '?', '[']) => {
            let (glob, entries) =
                (glob.compile_matcher(), fs::read_dir(folder).into_iter().flatten().flatten());
            entries
                .filter(|entry| glob.is_match(entry.file_name()))
                .map(|entry| entry.path())
                .collect()
        }
        _ => vec![folder.join(part)],
    };
    let parts = pattern.split('/').filter(|part| !matches!(*part, "" | "."));
    parts.fold(vec![root.to_owned()], |folders, part| {
        folders.iter().flat_map(|folder| below(folder, part)).collect()
    })
}
