//! What a `Cargo.toml` lacks. It is only ever appended to, so that the user's layout stays theirs.

use std::path::Path;

use crate::problem::{Problem, Result};

pub(super) const LIBRARY: &str = "tests/lib/empty.rs";

const TARGET: &str = "\n[[test]]\nname = \"skills\"\nharness = false\n";

pub(super) fn additions(existing: Option<&str>, package: &Path) -> Result<String> {
    let dependency = format!("\n[dev-dependencies.skilltest]\n{}\n", source());
    let Some(existing) = existing else {
        // Its own `[workspace]` keeps a workspace further up from claiming it.
        return Ok(format!(
            "[package]\nname = \"skill-tests\"\nedition = \"2024\"\npublish = false\n\n[workspace]\n\n\
             [lib]\npath = \"{LIBRARY}\"\ntest = false\ndoctest = false\n{TARGET}{dependency}"
        ));
    };
    let lines: Vec<String> = existing
        .lines()
        .map(|line| line.split('#').next().unwrap_or(line).replace([' ', '\t', '"', '\''], ""))
        .collect();
    if !lines.iter().any(|line| line == "[package]") {
        return Err(Problem::new(format!("`{}` is a workspace with no package of its own", package.join("Cargo.toml").display()))
            .note("run `skilltest init` in the member that is to hold the tests; cargo-insta looks only in packages"));
    }
    let is_dependency = |line: &String| {
        ["skilltest=", "skilltest."].iter().any(|start| line.starts_with(start))
            || line.ends_with("dependencies.skilltest]")
    };
    let has_target = lines.split(|line| line == "[[test]]").skip(1).any(|table| {
        table.iter().take_while(|line| !line.starts_with('[')).any(|line| line == "name=skills")
    });
    Ok([(has_target, TARGET), (lines.iter().any(is_dependency), &dependency)]
        .iter()
        .filter(|(has, _)| !has)
        .map(|(_, text)| *text)
        .collect())
}

/// Where this very program came from, so that the tests run the same code.
fn source() -> String {
    let installed = std::env::current_exe().ok().and_then(|program| {
        std::fs::read_to_string(program.parent()?.parent()?.join(".crates.toml")).ok()
    });
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
    match installed.as_deref().and_then(git_source) {
        Some((url, revision)) => format!("git = {url:?}\nrev = {revision:?}"),
        None if built_in.with_file_name("skilltest-macros").exists() => {
            format!("path = {}", serde_json::json!(built_in))
        }
        None => format!("version = {:?}", env!("CARGO_PKG_VERSION")),
    }
}

/// Reads Cargo's list of installed programs.
fn git_source(installed: &str) -> Option<(&str, &str)> {
    let line = installed.lines().find(|line| line.starts_with("\"skilltest "))?;
    let (url, revision) = line.split_once("(git+")?.1.split_once(')')?.0.split_once('#')?;
    Some((url.split('?').next()?, revision))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_missing_is_added() {
        let added = |manifest: &str| additions(Some(manifest), Path::new("."));
        let fresh = added("[package]\nname = 'skills'\n[[test]]\nname = 'other'\n").unwrap();
        assert!(fresh.contains("[[test]]") && fresh.contains("[dev-dependencies.skilltest]"));
        assert_eq!(added(&format!("[package]{fresh}")).unwrap(), "");
        assert_eq!(
            added("[package]\n[dev-dependencies]\nskilltest.workspace = true").unwrap(),
            TARGET
        );
        assert!(added("[workspace]\n[workspace.package]").is_err());
    }

    #[test]
    fn a_git_install_leads_back_to_its_revision() {
        let installed = "[v1]\n\"skilltest 0.1.0 (git+file:///src/skilltest?branch=main#0a1b)\" = [\"skilltest\"]";
        assert_eq!(git_source(installed), Some(("file:///src/skilltest", "0a1b")));
    }
}
