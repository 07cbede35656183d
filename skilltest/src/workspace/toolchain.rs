//! Lets an attempt use the toolchains and packages that the user has installed, which a fresh `HOME`
//! would hide. They are read-only, and what the attempt installs goes into its own home.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::files::disk;
use crate::settings::Project;

/// Each toolchain manager's variable, and its usual folder in the home. `CARGO_HOME` is left out, since
/// that folder holds credentials.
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
/// The variables that choose among a manager's toolchains.
const VERSIONS: &[&str] =
    &["RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION"];

/// mise's file of default versions, with its variable.
const MISE_VERSIONS: (&str, &str) = ("MISE_GLOBAL_CONFIG_FILE", ".config/mise/config.toml");

/// Where Playwright keeps its browsers, in a home.
const BROWSERS: &str =
    if cfg!(target_os = "macos") { "Library/Caches/ms-playwright" } else { ".cache/ms-playwright" };

/// The file through which Python finds the user's packages behind the attempt's own.
pub(super) const USERS_PACKAGES: &str = "skilltest-users-packages.pth";

#[derive(Default)]
pub(super) struct Toolchains {
    variables: Vec<(&'static str, String)>,
    /// Paths in the attempt's home, each with the user's file or folder that it is a link to.
    links: Vec<(PathBuf, PathBuf)>,
    /// The same kind of pairs as in `links`, for the folders of `pip install --user`.
    python_packages: Vec<(PathBuf, PathBuf)>,
}

impl Toolchains {
    pub fn of(project: &Project) -> Self {
        let (environment, mut found) = (&project.environment, Self::default());
        let in_home = |path: &str| {
            environment.home().map(|home| home.join(path)).filter(|path| path.exists())
        };
        let place = |name: &str, usual: &str| {
            environment.get(name).map(PathBuf::from).or_else(|| in_home(usual))
        };
        for &(name, usual) in MANAGERS.iter().chain([&MISE_VERSIONS]) {
            found
                .variables
                .extend(place(name, usual).map(|path| (name, path.display().to_string())));
        }
        found.variables.extend(
            VERSIONS.iter().filter_map(|&name| Some((name, environment.get(name)?.to_owned()))),
        );
        // An agent's `rust-toolchain.toml` must not change what the user has installed.
        if found.variables.iter().any(|(name, _)| *name == "RUSTUP_HOME") {
            found.variables.push(("RUSTUP_AUTO_INSTALL", "0".to_owned()));
        }

        found.links.extend(in_home(".tool-versions").map(|file| (".tool-versions".into(), file)));
        found.link_entries(BROWSERS, place("PLAYWRIGHT_BROWSERS_PATH", BROWSERS));
        let node =
            project.find_program(Path::new("node")).and_then(|node| dunce::canonicalize(node).ok());
        found.link_entries(
            ".local/lib/node_modules",
            node.and_then(|node| Some(node.parent()?.with_file_name("lib/node_modules"))),
        );

        let bases =
            [(".local/lib", "site-packages"), ("Library/Python", "lib/python/site-packages")];
        for (base, below) in bases {
            let named = environment
                .get("PYTHONUSERBASE")
                .filter(|_| base == bases[0].0)
                .map(|base| Path::new(base).join("lib"));
            for version in entries(named.or_else(|| in_home(base)))
                .filter(|version| version.join(below).is_dir())
            {
                let own = Path::new(base).join(version.file_name().unwrap_or_default()).join(below);
                found.python_packages.push((own, version.join(below)));
            }
        }
        found
    }

    /// Links each entry of the `users` folder and not the folder itself, so that the attempt can add more.
    fn link_entries(&mut self, own: &str, users: Option<PathBuf>) {
        let visible = entries(users).filter_map(|path| {
            Some((
                path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?.to_owned(),
                path,
            ))
        });
        self.links.extend(visible.map(|(name, path)| (Path::new(own).join(name), path)));
    }

    /// What the sandbox has to leave readable, besides the paths in `variables`.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.links.iter().chain(&self.python_packages).map(|(_, users)| users.clone()).collect()
    }

    pub fn link_into(&self, home: &Path) -> io::Result<()> {
        #[cfg(unix)]
        for (own, users) in &self.links {
            fs::create_dir_all(home.join(own).with_file_name(""))?;
            std::os::unix::fs::symlink(users, home.join(own))?;
        }
        for (own, users) in &self.python_packages {
            fs::create_dir_all(home.join(own))?;
            let line =
                format!("import site; site.addsitedir({})\n", json::json!(users.to_string_lossy()));
            fs::write(home.join(own).join(USERS_PACKAGES), line)?;
        }
        Ok(())
    }

    pub fn variables(&self, home: &Path) -> impl Iterator<Item = (String, String)> {
        let prefix = ("NPM_CONFIG_PREFIX", home.join(".local").display().to_string());
        self.variables.iter().cloned().chain([prefix]).map(|(name, value)| (name.to_owned(), value))
    }
}

/// Puts the programs that the attempt installs on `PATH`.
pub(super) fn extend_path(variables: &mut BTreeMap<String, String>, home: &Path) {
    if let Some(path) = variables.get_mut("PATH").filter(|_| cfg!(unix)) {
        *path += &format!(":{}/.local/bin", home.display());
    }
}

fn entries(folder: Option<PathBuf>) -> impl Iterator<Item = PathBuf> {
    folder.and_then(|folder| disk::paths_in(&folder).ok()).into_iter().flatten()
}
