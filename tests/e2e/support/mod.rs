pub mod documents;
mod noisy;
mod project;
mod protocols;
mod server;
mod shown;
mod vendors;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use self::noisy::NoisyProject;
pub use self::project::{KEY, Output, Project, is_users_target};
pub use self::server::{Answer, Request, Server};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A file or folder that `.ci/run` installs.
pub fn tool(path: &str) -> PathBuf {
    let path = repository().join(".tools").join(path);
    assert!(path.exists(), "{} is missing; run .ci/install", path.display());
    path
}

/// The collection of public skills and suites, which is no part of this repository.
pub fn corpus() -> PathBuf {
    std::env::var_os("SKILL_CORPUS").expect("set SKILL_CORPUS to the corpus folder").into()
}

#[track_caller]
pub fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    // MLflow takes over a minute to start while another test compiles.
    let deadline = Instant::now() + Duration::from_secs(300);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Every file below `folder`, as its path from there.
pub fn files(folder: &Path) -> Vec<String> {
    let found = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = found.filter(|entry| !entry.file_type().is_dir());
    files.map(|file| file.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

pub fn copy_tree(from: &Path, to: &Path) {
    for file in files(from) {
        std::fs::create_dir_all(to.join(&file).parent().unwrap()).unwrap();
        std::fs::write(to.join(&file), std::fs::read(from.join(&file)).unwrap()).unwrap();
    }
}

/// One of the system's own programs.
pub fn system(name: &str) -> PathBuf {
    which::which_in(name, Some("/usr/bin:/usr/sbin:/bin:/sbin"), "/")
        .unwrap_or_else(|_| panic!("{name} is missing; run .ci/install"))
}
