//! What a confined process may read. Landlock can only allow, so to hide a folder is to allow
//! everything beside the path that leads to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};

/// What programs need from the parent of their `bin` folder. The whole parent is not opened, since
/// `~/.cargo` and `~/.local` hold credentials.
const BESIDE_PROGRAMS: &[&str] = &["lib", "lib64", "libexec", "include", "pyvenv.cfg"];

#[derive(Clone)]
pub(super) struct ReadablePaths {
    pub hidden: Vec<PathBuf>,
    /// The allowed paths. Each includes everything below it.
    pub paths: BTreeSet<PathBuf>,
    /// The Unix sockets that were allowed by their own names, and so may be connected to.
    pub sockets: BTreeSet<PathBuf>,
    /// The links on the way to the allowed paths, each with its target.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl ReadablePaths {
    pub fn all_but(hidden: &[PathBuf]) -> Self {
        let real = |path: &PathBuf| dunce::canonicalize(path).unwrap_or_else(|_| path.clone());
        // `/` is never hidden, even where it is a container's home, since no program could start.
        let hidden = hidden.iter().map(real).filter(|path| path.parent().is_some()).collect();
        let mut readable = Self {
            hidden,
            paths: BTreeSet::new(),
            sockets: BTreeSet::new(),
            links: BTreeMap::new(),
        };
        readable.add(Path::new("/"));
        readable
    }

    /// Allows `path`, even inside a hidden folder, but never a hidden folder as a whole.
    pub fn add(&mut self, path: &Path) {
        if let Some(path) = self.resolve(path) {
            self.add_real(path);
        }
    }

    /// Allows all of `path`, even if it is a hidden folder or holds one.
    pub fn add_whole(&mut self, path: &Path) {
        if let Some(path) = self.resolve(path) {
            self.hidden.retain(|hidden| {
                !hidden.starts_with(&path) || hidden.parent() == Some(Path::new("/"))
            });
            self.paths.insert(path);
        }
    }

    /// Allows a folder on `PATH`, and the installations that its links lead to.
    pub fn add_programs(&mut self, folder: &Path) {
        let Some(folder) = self.resolve(folder) else { return };
        self.add_installation(&folder);
        // Skip the system's own folders: their links are many, and lead into nobody's home.
        let is_in_hidden_folder = !self.allows(&folder.with_file_name("no-such-file"));
        if folder.starts_with("/usr/local") || is_in_hidden_folder {
            entries(&folder, FileType::is_symlink).for_each(|link| self.add_program(&link));
        }
    }

    /// Allows a program, both where it is called and where it really is.
    pub fn add_program(&mut self, program: &Path) {
        self.add(program);
        let real = dunce::canonicalize(program).unwrap_or_default();
        let is_installation = |folder: &&Path| {
            folder.ends_with("bin") || folder.iter().any(|part| part == "node_modules")
        };
        for folder in [program, &real].into_iter().filter_map(Path::parent).filter(is_installation)
        {
            self.add_installation(folder);
        }
    }

    fn add_installation(&mut self, folder: &Path) {
        let packages = folder.ancestors().filter(|step| step.ends_with("node_modules")).last();
        // pyenv, asdf and mise keep the real programs beside their shims.
        let manager = folder.parent().filter(|_| folder.ends_with("shims"));
        self.add(packages.or(manager).unwrap_or(folder));
        if folder.ends_with("bin") {
            BESIDE_PROGRAMS.iter().for_each(|name| self.add(&folder.with_file_name(name)));
        }
    }

    fn add_real(&mut self, path: PathBuf) {
        if self.allows(&path) || self.hidden.contains(&path) {
            return;
        }
        if !self.hidden.iter().any(|hidden| hidden.starts_with(&path)) {
            self.paths.insert(path);
            return;
        }
        // Skip links: a link's target is either allowed under its own path, or must stay hidden.
        entries(&path, |kind| !kind.is_symlink()).for_each(|entry| self.add_real(entry));
    }

    pub fn allows(&self, path: &Path) -> bool {
        path.ancestors().any(|step| self.paths.contains(step))
    }

    pub fn is_in_hidden_folder(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    /// The allowed paths that a sandbox has to bring back after it has covered the hidden folders.
    pub fn in_hidden_folders(&self) -> impl Iterator<Item = &Path> {
        let is_top = |path: &Path| !path.parent().is_some_and(|parent| self.allows(parent));
        self.paths
            .iter()
            .map(PathBuf::as_path)
            .filter(move |path| self.is_in_hidden_folder(path) && is_top(path))
    }

    /// The links to allowed paths that a sandbox has to recreate after it has covered the hidden folders.
    pub fn links_in_hidden_folders(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| {
            self.is_in_hidden_folder(link) && !self.allows(link) && !link.starts_with("/dev")
        })
    }

    /// The real path behind `path`, if that is absolute and exists.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.is_absolute().then(|| dunce::canonicalize(path).ok())??;
        if real != path {
            self.note_links(path);
        }
        if !real.is_dir() && !real.is_file() {
            self.sockets.insert(real.clone());
        }
        Some(real)
    }

    fn note_links(&mut self, path: &Path) {
        for step in path.ancestors() {
            let (Ok(target), Some(name)) = (fs::read_link(step), step.file_name()) else {
                continue;
            };
            let folder = dunce::canonicalize(step.with_file_name("")).unwrap_or_default();
            if self.links.insert(folder.join(name), target.clone()).is_none() {
                self.note_links(&folder.join(target));
            }
        }
    }
}

fn entries(folder: &Path, is_wanted: fn(&FileType) -> bool) -> impl Iterator<Item = PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter_map(move |entry| is_wanted(&entry.file_type().ok()?).then(|| entry.path()))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn programs_in_a_hidden_folder_open_no_more_of_it_than_they_need() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let expected = [
            ("beside/file", true),
            ("home/.cargo/bin/tool", true),
            ("home/.cargo/credentials.toml", false),
            ("home/.nvm/lib/node_modules/agent/cli.js", true),
            ("home/.nvm/lib/node_modules/dependency/index.js", true),
            ("home/.pyenv/shims/python", true),
            ("home/.pyenv/versions/3/bin/python", true),
            ("home/.ssh/id", false),
            ("home/project/evals.json", false),
        ];
        expected
            .iter()
            .for_each(|(file, _)| crate::files::disk::write(&top.join(file), "").unwrap());
        std::os::unix::fs::symlink(top.join("home"), top.join("shortcut")).unwrap();
        std::os::unix::fs::symlink(top.join(expected[3].0), top.join("home/.cargo/bin/agent"))
            .unwrap();

        let mut readable = ReadablePaths::all_but(&[top.join("home"), top.join("home/project")]);
        for folder in ["home/.cargo/bin", "home/.pyenv/shims", "home/project", "shortcut", "."] {
            readable.add_programs(&top.join(folder));
        }
        for (file, is_allowed) in expected {
            assert_eq!(readable.allows(&top.join(file)), is_allowed, "{file}");
        }
    }
}
