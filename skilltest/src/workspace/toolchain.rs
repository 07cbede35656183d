//! Lets version managers find their toolchains, which a fresh `HOME` would hide.

use std::path::PathBuf;

use crate::settings::Environment;

/// Each one's variable, and its usual folder in the home. None of these folders holds credentials,
/// which is why `CARGO_HOME` is not among them.
const MANAGERS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NODENV_ROOT", ".nodenv"),
    ("GOENV_ROOT", ".goenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];
/// They choose among a manager's toolchains.
const VERSIONS: &[&str] =
    &["RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION"];

pub(super) fn toolchains(environment: &Environment) -> impl Iterator<Item = (String, String)> {
    let folders = MANAGERS.iter().filter_map(|&(name, usual)| {
        let usual =
            || environment.home().map(|home| home.join(usual)).filter(|folder| folder.is_dir());
        Some((name, environment.get(name).map(PathBuf::from).or_else(usual)?.display().to_string()))
    });
    let mut variables = Vec::from_iter(folders.chain(
        VERSIONS.iter().filter_map(|&name| Some((name, environment.get(name)?.to_owned()))),
    ));
    // An agent's `rust-toolchain.toml` must not change what the user has installed.
    if variables.iter().any(|(name, _)| *name == "RUSTUP_HOME") {
        variables.push(("RUSTUP_AUTO_INSTALL", "0".to_owned()));
    }
    variables.into_iter().map(|(name, value)| (name.to_owned(), value))
}
