//! HomeClaw's conventions for a catalogue of skills.

use crate::problem::Problem;
use crate::settings::SelectionSettings;
use crate::suite::model::name::slug;
use crate::suite::model::skill::{Skill, folder_name};

/// The id of a skill in `skills_test_dir`, where a new version stands beside the released one.
pub(super) fn trial_id(skill: &Skill) -> String {
    format!("test__{}", slug(&folder_name(&skill.folder)))
}

/// Warnings about selection settings that cancel each other out.
pub(super) fn conflicts(settings: &SelectionSettings) -> Vec<Problem> {
    let (searches, usual) = (settings.skills_use_vector_search, SelectionSettings::default());
    let is_tuned = !settings.skills_force_include_rules.is_empty()
        || settings.skills_similarity_threshold != usual.skills_similarity_threshold
        || (settings.skills_max_retrieved, settings.skills_max_in_prompt)
            != (usual.skills_max_retrieved, usual.skills_max_in_prompt);
    let conflicts = [
        (!settings.use_skills, "`use_skills` is false, so no skill is ever selected"),
        (
            !searches && is_tuned,
            "`skills_use_vector_search` is false, so the threshold, the caps and the \
             force-include rules do nothing",
        ),
        (
            searches && settings.skills_max_in_prompt > settings.skills_max_retrieved,
            "`skills_max_in_prompt` is above `skills_max_retrieved`, so it is never reached",
        ),
        (
            searches && !settings.skills_refresh_on_startup,
            "`skills_refresh_on_startup` is false, so new and changed skills do not reach the \
             index",
        ),
        (
            settings.skills_test_dir.is_some() && settings.skills_test_dir == settings.skills_dir,
            "`skills_test_dir` is `skills_dir`, so every skill counts as one under test",
        ),
    ];
    let found = conflicts.into_iter().filter(|(applies, _)| *applies);
    found.map(|(_, message)| Problem::new(message)).collect()
}
