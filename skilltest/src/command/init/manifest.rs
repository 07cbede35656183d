//! Works out what to add to a `Cargo.toml`. We only append to it, to preserve the user's layout.

use std::path::Path;

use toml_edit::{DocumentMut, Item, Value};

use crate::problem::{Location, Problem, Result};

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
    let file = package.join("Cargo.toml").display().to_string();
    let manifest: DocumentMut = existing.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(1, |bytes| existing[..bytes.start].split('\n').count());
        Problem::new(format!("invalid TOML: {}", error.message())).at(Location::line(&file, line))
    })?;
    if !manifest.contains_key("package") {
        let hint = "run `skilltest init` in the member that is to hold the tests; \
                    cargo-insta looks only in packages";
        let problem = Problem::new(format!("`{file}` is a workspace with no package of its own"));
        return Err(problem.note(hint));
    }
    let platforms = manifest.get("target").and_then(Item::as_table_like);
    let on_a_platform =
        platforms.is_some_and(|all| all.iter().any(|(_, table)| depends_on_us(table)));
    let has_dependency = depends_on_us(manifest.as_item()) || on_a_platform;
    let mut targets = (0..).map_while(|index: usize| manifest.get("test")?.get(index));
    let has_target =
        targets.any(|target| target.get("name").and_then(Item::as_str) == Some("skills"));
    Ok([if has_target { "" } else { TARGET }, if has_dependency { "" } else { &dependency }]
        .concat())
}

/// The dependency's source: wherever this program came from, so that the tests run the same code.
fn source() -> String {
    let installed = std::env::current_exe().ok().and_then(|program| {
        std::fs::read_to_string(program.parent()?.parent()?.join(".crates.toml")).ok()
    });
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
    match installed.as_deref().and_then(git_source) {
        Some((url, revision)) => {
            format!("git = {}\nrev = {}", Value::from(url), Value::from(revision))
        }
        None if built_in.with_file_name("skilltest-macros").exists() => {
            format!("path = {}", Value::from(env!("CARGO_MANIFEST_DIR")))
        }
        None => format!("version = {:?}", env!("CARGO_PKG_VERSION")),
    }
}

/// The URL and revision that skilltest was installed from, according to Cargo's `.crates.toml`.
fn git_source(installed: &str) -> Option<(String, String)> {
    let installed: DocumentMut = installed.parse().ok()?;
    let mut packages = installed.get("v1")?.as_table()?.iter().map(|(package, _)| package);
    let package = packages.find(|package| package.starts_with("skilltest "))?;
    let (url, revision) = package.split_once("(git+")?.1.strip_suffix(')')?.split_once('#')?;
    Some((url.split('?').next()?.to_owned(), revision.to_owned()))
}

fn depends_on_us(table: &Item) -> bool {
    ["dependencies", "dev-dependencies"]
        .iter()
        .any(|kind| table.get(kind).is_some_and(|list| list.get("skilltest").is_some()))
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
        let inherited = "[package]\n[dev-dependencies]\nskilltest.workspace = true";
        assert_eq!(added(inherited).unwrap(), TARGET);
        assert!(added("[workspace]\n[workspace.package]").is_err());
    }

    #[test]
    fn a_git_install_leads_back_to_its_revision() {
        let installed = "[v1]\n\"skilltest 0.1.0 (git+file:///src/skilltest?branch=main#0a1b)\" = [\"skilltest\"]";
        assert_eq!(git_source(installed), Some(("file:///src/skilltest".into(), "0a1b".into())));
    }
}
