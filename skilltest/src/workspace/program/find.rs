//! Finds a program of the user's, by its path or by the name that Cargo built it under.

use std::path::{Path, PathBuf};

use crate::problem::{OrProblem, Problem, Result, quoted};
use crate::settings::{Frontend, Project};
use crate::suite::command_name;

pub(in crate::workspace) fn find(program: &Path, project: &Project) -> Result<PathBuf> {
    let name = command_name(program);
    let tried = match program.components().count() {
        1 => built_as(&name, project),
        _ => vec![project.root.join(program)],
    };
    // In a Cargo project, a copy on `PATH` is an older install and not the code under test.
    let installed = || project.find_program(program).filter(|_| project.cargo.is_none());
    let build = format!("build it with `cargo build --bin {name}`");
    let Some(found) = tried.iter().find(|path| path.is_file()).cloned().or_else(installed) else {
        let tried = tried.iter().map(|path| format!("tried `{}`", project.show(path)));
        let next = if project.cargo.is_some() {
            build
        } else {
            "give its path from the project's root".to_owned()
        };
        return Err(Problem::new(format!("there is no program `{name}`")).notes(tried).note(next));
    };
    // Cargo rebuilds a program only for the tests of its own package, so the program may be out of date.
    let modified = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    let Some(cargo) = &project.cargo else {
        return dunce::canonicalize(&found).or_cannot("find", &found);
    };
    let sources = cargo.sources_of(&found);
    let is_newer = |file: &&PathBuf| modified(file) > modified(&found);
    let outdated = |file: &PathBuf| {
        Problem::new(format!("the program `{name}` is older than `{}`", project.show(file)))
            .note(&build)
    };
    if let Some(source) = sources.iter().find(is_newer) {
        return Err(outdated(source));
    }
    let own = cargo
        .members
        .iter()
        .rfind(|member| sources.first().is_some_and(|main| main.starts_with(member)));
    let is_just_built = project.frontend == Frontend::Cargo && own == Some(&project.package);
    match cargo.manifests_of(&sources).iter().find(is_newer).filter(|_| !is_just_built) {
        Some(manifest) => {
            let touch = format!("touch {}", quoted(&project.show_from_here(&found)));
            Err(outdated(manifest).note(format!("if Cargo finds nothing to do, run `{touch}`")))
        }
        None => dunce::canonicalize(&found).or_cannot("find", &found),
    }
}

fn built_as(name: &str, project: &Project) -> Vec<PathBuf> {
    let (environment, file) =
        (&project.environment, format!("{name}{}", std::env::consts::EXE_SUFFIX));
    let variables =
        [format!("NEXTEST_BIN_EXE_{}", name.replace('-', "_")), format!("CARGO_BIN_EXE_{name}")];
    let told = variables.iter().filter_map(|variable| environment.get(variable)).map(PathBuf::from);
    let profiles = match (project.frontend, &project.cargo) {
        (Frontend::Cargo, _) => {
            let test = std::env::current_exe().unwrap_or_default();
            Vec::from_iter(test.ancestors().nth(2).map(Path::to_owned))
        }
        (Frontend::Command, Some(cargo)) => {
            let target = cargo.root.join(environment.get("CARGO_TARGET_DIR").unwrap_or("target"));
            vec![target.join("debug"), target.join("release")]
        }
        (Frontend::Command, None) => Vec::new(),
    };
    told.chain(profiles.iter().map(|profile| profile.join(&file))).collect()
}
