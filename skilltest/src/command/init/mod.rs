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

    let (manifest, harness) = (package.join("Cargo.toml"), package.join("tests/skills.rs"));
    if read(&harness)?.is_some_and(|text| !text.contains("skilltest::main")) {
        let path = project.show(&harness);
        return Err(Problem::new(format!("`{path}` exists, and is not a skilltest harness"))
            .note("rename it, and run `skilltest init` again"));
    }
    let existing = read(&manifest)?;
    append(&manifest, &manifest::additions(existing.as_deref(), package)?, project)?;
    if existing.is_none() {
        // `cargo insta test --test-runner nextest` fails in a package that has no library.
        let library = package.join(manifest::LIBRARY);
        create(&library, "//! Empty. Cargo wants a library here.\n", project)?;
    }
    create(&harness, HARNESS, project)?;
    if !project.root.join("skilltest.yml").exists() {
        let agent = settings.agents.agent.unwrap_or(AgentName::DEFAULT);
        let mut yaml = format!("# `skilltest --help` lists the settings.\nagent: {agent}\n");
        if let Some(model) = &settings.agents.model {
            yaml += &format!("model: {}\n", json::json!(model));
        }
        create(&project.root.join(SETTINGS_FILE), &yaml, project)?;
    }
    create(&project.root.join(".config/nextest.toml"), NEXTEST, project)?;
    ignore(&["target/", ".skilltest/", "*.snap.new", ".partial-*"], project)?;

    terminal::line(
        "\nNext: `skilltest doctor` checks the agent and its key, and `cargo test` runs the tests.",
    );
    Ok(Exit::Passed)
}

fn create(path: &Path, content: &str, project: &Project) -> Result<()> {
    append(path, if path.symlink_metadata().is_ok() { "" } else { content }, project)
}

fn ignore(rules: &[&str], project: &Project) -> Result<()> {
    let path = project.root.join(".gitignore");
    let existing = read(&path)?.unwrap_or_default();
    let present: Vec<&str> = existing.lines().map(|line| line.trim().trim_matches('/')).collect();
    let missing = rules.iter().filter(|rule| !present.contains(&rule.trim_matches('/')));
    append(&path, &missing.flat_map(|rule| [rule, "\n"]).collect::<String>(), project)
}

fn append(path: &Path, addition: &str, project: &Project) -> Result<()> {
    let verb = match (addition, read(path)?) {
        ("", _) => "kept",
        (_, None) => disk::write(path, addition).map(|()| "created")?,
        (_, Some(existing)) => {
            let line_end = if existing.is_empty() || existing.ends_with('\n') { "" } else { "\n" };
            let mut file = OpenOptions::new().append(true).open(path).or_cannot("write", path)?;
            write!(file, "{line_end}{addition}").or_cannot("write", path).map(|()| "extended")?
        }
    };
    terminal::line(format_args!("{verb:>8} {}", project.show_from_here(path)));
    Ok(())
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).or_cannot("read", path),
    }
}
