//! What our harness and an ordinary `#[test]` share.

use crate::problem::{Result, quoted};
use crate::run::{Record, Status};
use crate::settings::Project;

/// Turns a record into a libtest result: a pass, or the message of a failure.
pub(crate) fn conclude(record: Result<Record>) -> Result<(), String> {
    match record {
        Ok(record) if record.status == Status::Passed || record.is_left_to_insta() => Ok(()),
        Ok(record) => Err(record.message),
        Err(problem) => Err(format!("error: {problem}")),
    }
}

/// The command that runs the test `name` of this binary alone.
pub(crate) fn rerun(name: &str, project: &Project) -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    let krate = stem.rsplit_once('-').map_or(&*stem, |(krate, _hash)| krate);
    let exists = |file: &str| project.package.join("tests").join(file).exists();
    let is_target = |name: &String| exists(&format!("{name}.rs")) || exists(name);
    let target = [krate.to_owned(), krate.replace('_', "-")].into_iter().find(is_target);
    let target = target.map_or(String::new(), |target| format!(" --test {target}"));
    format!("cargo test{target} -- --exact {}", quoted(name))
}
