//! Tells whether the scripts of a command have changed, without running the command.

use std::collections::BTreeMap;
use std::fs;

use json::json;
use walkdir::WalkDir;

use super::generated::is_generated;
use super::shell::SuiteCommand;
use crate::files::{InnerPath, digest, possible_paths};

/// A hash of the files in the suite's folder that `command` mentions, directly or through other
/// mentioned files.
pub(crate) fn digest_of_named_files(command: &SuiteCommand) -> String {
    if !command.uses_folder() {
        return String::new();
    }
    let (mut texts, mut hashes) = (vec![command.text.clone()], BTreeMap::new());
    let walk = WalkDir::new(&command.folder).min_depth(1).into_iter();
    let files = walk.filter_entry(|found| !is_generated(found.path())).flatten();
    let mut unnamed =
        Vec::from_iter(files.filter_map(|found| InnerPath::between(&command.folder, found.path())));
    while let Some(text) = texts.pop() {
        let words =
            Vec::from_iter(possible_paths(&text).map(|word| word.trim_end_matches(['/', '.'])));
        let is_named = |path: &str| {
            let mut starts = words.iter().filter_map(|word| word.strip_suffix(path));
            starts.any(|start| start.is_empty() || start.ends_with('/'))
        };
        for path in unnamed
            .extract_if(.., |path| is_named(path.file_name()) || path.folders().any(is_named))
        {
            let Ok(content) = fs::read(path.under(&command.folder)) else { continue };
            let content = String::from_utf8(content)
                .map_or_else(|binary| digest(binary.as_bytes()), |text| text.replace("\r\n", "\n"));
            hashes.insert(path, digest(&content));
            texts.push(content);
        }
    }
    digest(json!(hashes).to_string())
}
