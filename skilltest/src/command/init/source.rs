//! Where the dependency on skilltest comes from.

use std::path::Path;

use toml_edit::DocumentMut;

/// Whether this program came from a wheel, an npm package or an archive, and so has no source on this machine.
pub(super) fn is_prebuilt() -> bool {
    !Path::new(env!("CARGO_MANIFEST_DIR")).exists() && cargos_list().is_none()
}

/// The text of `.crates.toml`, Cargo's list of what it has installed beside this program.
fn cargos_list() -> Option<String> {
    let program = std::env::current_exe().ok()?;
    std::fs::read_to_string(program.parent()?.parent()?.join(".crates.toml")).ok()
}

/// The dependency's keys. They name the source of this program, so that the tests run the same code.
pub(super) fn keys() -> Vec<(&'static str, String)> {
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
    match cargos_list().as_deref().and_then(git_source) {
        Some((url, revision)) => vec![("git", url), ("rev", revision)],
        None if built_in.with_file_name("skilltest-macros").exists() => {
            vec![("path", built_in.display().to_string())]
        }
        None => vec![("version", env!("CARGO_PKG_VERSION").to_owned())],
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_install_leads_back_to_its_revision() {
        let installed = "[v1]\n\"skilltest 0.1.0 (git+file:///src/skilltest?branch=main#0a1b)\" = [\"skilltest\"]";
        assert_eq!(git_source(installed), Some(("file:///src/skilltest".into(), "0a1b".into())));
    }
}
