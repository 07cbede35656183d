//! Imports the settings that follow from a BMad project's folder and variable.

use super::adapter::AdapterSource;
use super::table::Settings;

/// Marks the project's root, and holds what BMad's skills need at run time.
pub(super) const FOLDER: &str = "_bmad";

pub(super) fn import(settings: &mut Settings) {
    // Unlike our own variable, this one does not override `agent` or `matrix`.
    if let Some(file) = settings.project.environment.get("BMAD_EVAL_ADAPTER") {
        settings.agents.adapter = Some(AdapterSource::File(file.into()));
    }
    if settings.project.root.join(FOLDER).is_dir() {
        settings.staging.copy.get_or_insert_with(|| vec![FOLDER.to_owned()]);
    }
}
