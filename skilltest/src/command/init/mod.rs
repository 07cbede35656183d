//! `skilltest init`: wires a project up for `cargo test`. It adds, and never overwrites.

mod manifest;

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::exit::Exit;
use super::terminal;
use crate::files::disk;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{AgentName, Project, SETTINGS_FILE, Settings};

const HARNESS: &str = "fn main() -> std::process::ExitCode {\n    skilltest::main()\n}\n";
const NEXTEST: &str = include_str!("nextest.toml");

pub(super) fn execute(settings: &Settings) -> Result<Exit> {
    let project = &settings.project;
    let here = dunce::canonicalize(".").or_cannot("find", Path::new("."))?;
    let mut inside = here.ancestors().take_while(|folder| folder.starts_with(&project.root));
    let package = inside.find(|folder| folder.join("Cargo.toml").exists()).unwrap_or(&project.root);
    let init = Init { project };

    let (manifest, harness) = (package.join("Cargo.toml"), package.join("tests/skills.rs"));
    if read(&harness)?.is_some_and(|text| !text.contains("skilltest::main")) {
        return Err(Problem::new(format!(
            "`{}` exists, and is not a skilltest harness",
            project.show(&harness)
        ))
        .note("rename it, and run `skilltest init` again"));
    }
    let existing = read(&manifest)?;
    init.append(&manifest, &manifest::additions(existing.as_deref(), package)?)?;
    if existing.is_none() {
        // `cargo insta test --test-runner nextest` fails in a package that has no library.
        init.create(&package.join(manifest::LIBRARY), "//! Empty. Cargo wants a library here.\n")?;
    }
    init.create(&harness, HARNESS)?;
    if !project.root.join("skilltest.yml").exists() {
        let agent = settings.agents.agent.unwrap_or(AgentName::DEFAULT);
        let model = settings
            .agents
            .model
            .as_ref()
            .map_or(String::new(), |model| format!("model: {}\n", serde_json::json!(model)));
        let settings = format!("# `skilltest --help` lists the settings.\nagent: {agent}\n{model}");
        init.create(&project.root.join(SETTINGS_FILE), &settings)?;
    }
    init.create(&project.root.join(".config/nextest.toml"), NEXTEST)?;
    init.ignore(&["target/", ".skilltest/", "*.snap.new", ".partial-*"])?;

    terminal::line(
        "\nNext: `skilltest doctor` checks the agent and its key, and `cargo test` runs the tests.",
    );
    Ok(Exit::Passed)
}

struct Init<'a> {
    project: &'a Project,
}

impl Init<'_> {
    fn create(&self, path: &Path, content: &str) -> Result<()> {
        self.append(path, if path.symlink_metadata().is_ok() { "" } else { content })
    }

    fn ignore(&self, rules: &[&str]) -> Result<()> {
        let path = self.project.root.join(".gitignore");
        let existing = read(&path)?.unwrap_or_default();
        let is_missing = |rule: &&&str| {
            !existing.lines().any(|line| line.trim().trim_matches('/') == rule.trim_matches('/'))
        };
        self.append(
            &path,
            &rules.iter().filter(is_missing).flat_map(|rule| [rule, "\n"]).collect::<String>(),
        )
    }

    fn append(&self, path: &Path, addition: &str) -> Result<()> {
        let verb = match (addition, read(path)?) {
            ("", _) => "kept",
            (_, None) => disk::write(path, addition).map(|()| "created")?,
            (_, Some(existing)) => {
                let line_end =
                    if existing.is_empty() || existing.ends_with('\n') { "" } else { "\n" };
                let append =
                    || write!(OpenOptions::new().append(true).open(path)?, "{line_end}{addition}");
                append().or_cannot("write", path).map(|()| "extended")?
            }
        };
        terminal::line(format_args!("{verb:>8} {}", self.project.show_from_here(path)));
        Ok(())
    }
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).or_cannot("read", path),
    }
}
