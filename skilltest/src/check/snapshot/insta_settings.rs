//! What insta's variables and its settings file ask of a snapshot that does not match. They apply under
//! Cargo, where `cargo insta test` sets the variables.

use json::Value;

use crate::settings::{Frontend, Project};

const FILES: [&str; 3] = [".config/insta.yaml", "insta.yaml", ".insta.yaml"];

pub(super) struct InstaSettings {
    mode: String,
    is_in_ci: bool,
    /// Whether the test goes on, so that cargo-insta can collect all mismatches.
    pub forces_pass: bool,
}

/// Where the new content goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Update {
    InPlace,
    ForReview,
    Nowhere,
}

impl InstaSettings {
    pub fn of(project: &Project) -> Self {
        if project.frontend == Frontend::Command {
            return Self { mode: "new".to_owned(), is_in_ci: false, forces_pass: false };
        }
        let (environment, root) = (
            &project.environment,
            project.cargo.as_ref().map_or(&project.root, |cargo| &cargo.root),
        );
        let file = FILES.iter().find_map(|file| project.read(&root.join(file)).ok());
        let behaviour = file.as_ref().map_or(&Value::Null, |file| &file.root().value["behavior"]);
        let mode = environment.get("INSTA_UPDATE").or(behaviour["update"].as_str());
        Self {
            mode: mode
                .unwrap_or(if behaviour["update"] == false { "no" } else { "auto" })
                .to_owned(),
            is_in_ci: environment.is_on("CI"),
            forces_pass: environment.is_on("INSTA_FORCE_PASS") || behaviour["force_pass"] == true,
        }
    }

    pub fn update(&self, has_snapshot: bool) -> Update {
        match &*self.mode {
            "always" | "1" | "force" => Update::InPlace,
            "unseen" if !has_snapshot => Update::InPlace,
            "no" => Update::Nowhere,
            "auto" if self.is_in_ci => Update::Nowhere,
            _ => Update::ForReview,
        }
    }
}
