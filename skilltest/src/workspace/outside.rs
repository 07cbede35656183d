//! Finds files that an agent wrote outside its workspace, which explain why a check misses one.

use std::collections::BTreeSet;
use std::path::Path;

use walkdir::WalkDir;

use super::folder::Workspace;
use crate::attempt::{Outcome, ToolCall, Transcript};
use crate::files::InnerPath;

const MAX_VISITED: usize = 5000;
const MAX_LISTED: usize = 10;

/// The files outside the workspace that `transcript` names. Others do not count, since agent programs
/// keep files of their own in the same places.
pub(super) fn files_outside(workspace: &Workspace, transcript: &Transcript) -> BTreeSet<String> {
    let calls = transcript.calls().map(|call| call.input_text() + "\n" + &call.output + "\n");
    let said = calls.collect::<String>() + &transcript.output;
    let places = [("$TMPDIR", workspace.scratch.join("tmp")), ("$HOME", workspace.home.clone())];
    let ours = places.iter().flat_map(|(name, folder)| {
        let is_visible =
            |found: &walkdir::DirEntry| !found.file_name().to_string_lossy().starts_with('.');
        let walk =
            WalkDir::new(folder).follow_root_links(false).into_iter().filter_entry(is_visible);
        let files = walk.flatten().take(MAX_VISITED).filter(|found| found.file_type().is_file());
        let paths = files.filter_map(move |found| InnerPath::between(folder, found.path()));
        paths.filter(|path| said.contains(path.as_str())).map(move |path| format!("{name}/{path}"))
    });
    let written = transcript
        .calls()
        .filter(|call| call.outcome == Outcome::Worked)
        .filter_map(ToolCall::file_written);
    let is_elsewhere = |file: &&str| Path::new(file).is_absolute() && Path::new(file).is_file();
    let all = ours.chain(written.filter(is_elsewhere).map(str::to_owned));
    all.take(MAX_LISTED).map(|path| workspace.masked(&path)).collect()
}
