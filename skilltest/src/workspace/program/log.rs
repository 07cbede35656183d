//! Reads the log of the calls to the user's programs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::attempt::{Changes, FileEntry, Inputs, ProgramCall};
use crate::files::disk::is_empty_folder;
use crate::files::{InnerPath, digest, disk, slashed};
use crate::problem::{OrProblem, Result};
use crate::workspace::collect::mask_entry;
use crate::workspace::folder::Workspace;
use crate::workspace::mock::{CALLS, LEFT_OUT};

type Entries = BTreeMap<InnerPath, FileEntry>;

/// The calls so far, in order. `is_set` tells the variables that the agent set from all the others.
pub(super) fn read(
    workspace: &Workspace,
    inputs: &Inputs,
    is_set: impl Fn(&str) -> bool,
) -> Result<Vec<ProgramCall>> {
    let folders = (1..).map(|number: usize| workspace.scratch.join(CALLS).join(number.to_string()));
    let (mut files, mut calls) = (at_start(inputs)?, Vec::new());
    for folder in folders.take_while(|folder| folder.is_dir()) {
        let text = |name: &str| -> Result<String> {
            let file = folder.join(name);
            let bytes = disk::reject_symlinks(&file, &workspace.scratch)?
                .is_file()
                .then(|| fs::read(&file));
            let bytes = bytes.transpose().or_cannot("read", &file)?.unwrap_or_default();
            // Output that is not text is replaced by its hash, so that a change in it is still noticed.
            let text = String::from_utf8(bytes)
                .unwrap_or_else(|bytes| format!("(binary data {})", digest(bytes.as_bytes())));
            Ok(workspace.masked(&text))
        };
        let (command, variables) = (text("command")?, text("variables")?);
        let mut words = command.split_terminator('\0').map(str::to_owned);
        let variables = variables
            .lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(name, _)| *name != "PATH" && is_set(name));
        let before = copied(&folder.join("before"), workspace)?;
        let after = folder.join("after");
        let after = if after.is_dir() { copied(&after, workspace)? } else { before.clone() };
        calls.push(ProgramCall {
            edits: Changes::between(&files, &before),
            folder: words.next().unwrap_or_default(),
            command: words.collect(),
            variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            stdin: text("stdin")?,
            status: text("status")?.trim().parse().ok(),
            stdout: text("stdout")?,
            stderr: text("stderr")?,
            effects: Changes::between(&before, &after),
            meanwhile: Changes::default(),
        });
        files = after;
    }
    Ok(calls)
}

/// The input files, without the folders that the wrapper does not copy.
fn at_start(inputs: &Inputs) -> Result<Entries> {
    let has_skills = |path: &&InnerPath| {
        path.as_str().starts_with('.') && path.as_str().split('/').nth(1) == Some("skills")
    };
    let tops = inputs.paths().filter(has_skills).filter_map(|path| path.folders().next());
    let left_out = BTreeSet::from_iter(tops.chain(LEFT_OUT.iter().copied()));
    let paths = inputs
        .paths()
        .filter(|path| path.folders().next().is_none_or(|top| !left_out.contains(top)));
    paths
        .filter_map(|path| Some(inputs.read(path).transpose()?.map(|entry| (path.clone(), entry))))
        .collect()
}

fn copied(folder: &Path, workspace: &Workspace) -> Result<Entries> {
    let mut files = Entries::new();
    for found in
        WalkDir::new(disk::reject_symlinks(folder, &workspace.scratch)?).into_iter().flatten()
    {
        let Some(path) = InnerPath::between(folder, found.path()) else { continue };
        let mut entry = match found.file_type() {
            kind if kind.is_file() => FileEntry::read_file(found.path())?,
            kind if kind.is_symlink() => FileEntry::Link(slashed(
                &fs::read_link(found.path()).or_cannot("read", found.path())?,
            )),
            kind if kind.is_dir() && is_empty_folder(found.path()) => FileEntry::EmptyFolder,
            _ => continue,
        };
        mask_entry(&mut entry, workspace);
        files.insert(InnerPath::try_from(workspace.masked(path.as_str()))?, entry);
    }
    Ok(files)
}
