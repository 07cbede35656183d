//! `skilltest init`: sets a project up, with or without `cargo test`. It adds, and never overwrites.

mod features;
mod manifest;
mod source;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::Args;
use toml_edit::InlineTable;

use self::manifest::Manifest;
use super::exit::Exit;
use super::terminal;
use crate::engine::Engine;
use crate::files::{InnerPath, disk};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{AgentName, Project, SETTINGS_FILE, Settings, Sources};

const HARNESS: &str = "fn main() -> std::process::ExitCode {\n    skilltest::main()\n}\n";
const NO_CARGO: &str = "`skilltest init --no-cargo` sets the project up without Rust";
const NEXTEST: &str = include_str!("nextest.toml");

#[derive(Args)]
pub(super) struct Init {
    /// Set it up for the `skilltest` command alone, with no crate
    #[arg(long)]
    no_cargo: bool,
}

impl Init {
    pub fn execute(&self, sources: &Sources) -> Result<Exit> {
        if !self.no_cargo {
            return with_cargo(sources);
        }
        let settings = sources.load()?;
        write_settings(&settings)?;
        write_git_files(&[], &settings.project)?;
        terminal::line(
            "\nNext: `skilltest doctor` checks the agent and its key, and `skilltest run` runs the tests.",
        );
        Ok(Exit::Passed)
    }
}

fn with_cargo(sources: &Sources) -> Result<Exit> {
    if source::is_prebuilt() {
        let problem = Problem::new(
            "this skilltest came ready built, so there is no source for a crate to depend on",
        );
        return Err(problem.note(NO_CARGO).note("for `cargo test`, install skilltest with Cargo"));
    }
    let engine = Engine::new(sources)?;
    let (settings, project) = (&engine.settings, engine.project());
    let package = package(project)?;
    let harness = package.join("tests/skills.rs");
    if read(&harness)?.is_some_and(|text| !text.contains("skilltest::main")) {
        let path = project.show(&harness);
        return Err(Problem::new(format!("`{path}` exists, and is not a skilltest harness"))
            .note("rename it, and run `skilltest init` again"));
    }
    let top = write_manifests(&package, &features::needed(&engine), project)?;
    create(&harness, HARNESS, project)?;
    write_settings(settings)?;
    create(&top.join(".config/nextest.toml"), NEXTEST, project)?;
    write_git_files(&["target/"], project)?;

    terminal::line(
        "\nNext: `skilltest doctor` checks the agent and its key, and `cargo test` runs the tests.",
    );
    if project.find_program(Path::new("cargo")).is_none() {
        terminal::warning(&Problem::new("`cargo` is not on `PATH`").note(NO_CARGO));
    }
    Ok(Exit::Passed)
}

fn write_settings(Settings { project, agents, .. }: &Settings) -> Result<()> {
    if project.root.join("skilltest.yml").exists() {
        return Ok(());
    }
    let agent = agents.agent.unwrap_or(AgentName::DEFAULT);
    let mut yaml = format!("# `skilltest --help` lists the settings.\nagent: {agent}\n");
    if let Some(model) = &agents.model {
        yaml += &format!("model: {}\n", json::json!(model));
    }
    create(&project.root.join(SETTINGS_FILE), &yaml, project)
}

/// The folder of the package that is to hold the tests. cargo-insta looks only in packages, so in a
/// virtual workspace this is a member.
fn package(project: &Project) -> Result<PathBuf> {
    let here = dunce::canonicalize(".").or_cannot("find", Path::new("."))?;
    let mut inside = here.ancestors().take_while(|folder| folder.starts_with(&project.root));
    let nearest = inside.find(|folder| folder.join("Cargo.toml").exists()).unwrap_or(&project.root);
    if read_manifest(nearest, project)?.is_none_or(|manifest| manifest.is_package()) {
        return Ok(nearest.to_owned());
    }
    let harness = project.cargo.as_ref().and_then(|cargo| cargo.harnesses().next());
    Ok(harness.cloned().unwrap_or_else(|| nearest.join(manifest::PACKAGE)))
}

/// Writes the manifests, and returns the root of the package's workspace.
fn write_manifests<'a>(
    package: &'a Path,
    features: &[&str],
    project: &'a Project,
) -> Result<&'a Path> {
    let existing = read_manifest(package, project)?;
    let is_new = existing.is_none();
    let cargo = project.cargo.as_ref().filter(|cargo| match is_new {
        true => package == cargo.root.join(manifest::PACKAGE),
        false => cargo.members.iter().any(|member| member == package),
    });
    let top = cargo.map_or(package, |cargo| &cargo.root);
    let mut own = existing.unwrap_or_else(|| Manifest::new_package(top != package));
    let mut above = if top == package { None } else { read_manifest(top, project)? };

    own.add_target();
    if !own.depends_on_us() {
        let mut dependency = manifest::dependency(features);
        if let Some(workspace) = above.as_mut().or(own.shares_dependencies().then_some(&mut own)) {
            workspace.add_dependency(&["workspace", "dependencies"], dependency);
            dependency = InlineTable::from_iter([("workspace", true)]);
        }
        own.add_dependency(&["dev-dependencies"], dependency);
    }
    if let Some(mut workspace) = above {
        ["members", "default-members"]
            .iter()
            .filter(|_| is_new)
            .for_each(|key| workspace.add_member(key));
        replace(&top.join("Cargo.toml"), &workspace.to_string(), project)?;
    }
    replace(&package.join("Cargo.toml"), &own.to_string(), project)?;
    if is_new {
        // `cargo insta test --test-runner nextest` fails in a package that has no library.
        create(
            &package.join(manifest::LIBRARY),
            "//! Empty. Cargo wants a library here.\n",
            project,
        )?;
    }
    Ok(top)
}

fn read_manifest(folder: &Path, project: &Project) -> Result<Option<Manifest>> {
    let file = folder.join("Cargo.toml");
    read(&file)?.map(|text| Manifest::parse(&text, &project.show(&file))).transpose()
}

fn create(path: &Path, content: &str, project: &Project) -> Result<()> {
    append(path, if path.symlink_metadata().is_ok() { "" } else { content }, project)
}

/// GitHub and GitLab fold a file that is marked as generated, so a pull request shows the tallies.
fn write_git_files(also_ignored: &[&str], project: &Project) -> Result<()> {
    add_lines(
        ".gitignore",
        &[also_ignored, &[".skilltest/", "*.snap.new", ".partial-*"]].concat(),
        project,
    )?;
    let Some(recordings) = InnerPath::between(&project.root, &project.recordings) else {
        return Ok(());
    };
    let rule = format!(
        "{}/** linguist-generated gitlab-generated",
        recordings.as_str().replace(' ', "[[:space:]]")
    );
    add_lines(".gitattributes", &[&rule], project)
}

fn add_lines(file: &str, rules: &[&str], project: &Project) -> Result<()> {
    let path = project.root.join(file);
    let existing = read(&path)?.unwrap_or_default();
    let present: Vec<&str> = existing.lines().map(|line| line.trim().trim_matches('/')).collect();
    let missing = rules.iter().filter(|rule| !present.contains(&rule.trim_matches('/')));
    append(&path, &missing.flat_map(|rule| [rule, "\n"]).collect::<String>(), project)
}

fn append(path: &Path, addition: &str, project: &Project) -> Result<()> {
    let existing = read(path)?.unwrap_or_default();
    let line_end = if existing.is_empty() || existing.ends_with('\n') || addition.is_empty() {
        ""
    } else {
        "\n"
    };
    replace(path, &format!("{existing}{line_end}{addition}"), project)
}

/// Writes `text` to `path`. An existing file is written in place, so that a link stays a link, and keeps its line ends.
fn replace(path: &Path, text: &str, project: &Project) -> Result<()> {
    let unix = |text: &str| text.replace("\r\n", "\n");
    let verb = match read(path)? {
        existing
            if unix(existing.as_deref().unwrap_or_default()).trim_end()
                == unix(text).trim_end() =>
        {
            "kept"
        }
        None => disk::write(path, text).map(|()| "created")?,
        Some(existing) => {
            let line_end = if existing.contains("\r\n") { "\r\n" } else { "\n" };
            disk::create(path, unix(text).replace('\n', line_end)).map(|()| "extended")?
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
