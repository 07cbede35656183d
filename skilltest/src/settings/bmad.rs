//! Imports the settings that follow from a BMad project's folder and variable.

use std::path::PathBuf;

use super::adapter::AdapterSource;
use super::project::Project;
use super::table::Settings;
use crate::document::Document;

/// Marks the project's root, and holds what BMad's skills need at run time.
pub(super) const FOLDER: &str = "_bmad";

/// The files in which BMad's versions keep their settings, strongest first.
const CONFIGS: &[&str] =
    &["config.user.yaml", "config.user.toml", "config.yaml", "config.toml", "bmb/config.yaml"];

pub(super) fn import(settings: &mut Settings) {
    // Unlike our own variable, this one does not override `agent` or `matrix`.
    if let Some(file) = settings.project.environment.get("BMAD_EVAL_ADAPTER") {
        settings.agents.adapter = Some(AdapterSource::File(file.into()));
    }
    if settings.project.root.join(FOLDER).is_dir() {
        settings.staging.copy.get_or_insert_with(|| vec![FOLDER.to_owned()]);
        settings.project.command_runs = reports(&settings.project);
    }
}

/// The folder that `bmad_builder_reports` names. The key is written alike in YAML and in TOML.
fn reports(project: &Project) -> Option<PathBuf> {
    let value = |line: &str| {
        let (_, value) =
            line.split_once([':', '=']).filter(|(key, _)| key.trim() == "bmad_builder_reports")?;
        Some(Document::yaml_value(value)?.as_str()?.to_owned())
    };
    let mut texts = CONFIGS
        .iter()
        .filter_map(|name| project.read_text(&project.root.join(FOLDER).join(name)).ok());
    let folder = texts.find_map(|text| text.lines().find_map(value))?;
    let folder = folder.trim_start_matches("{project-root}/");
    // We cannot fill in BMad's other placeholders.
    (!folder.contains('{')).then(|| project.root.join(folder))
}
