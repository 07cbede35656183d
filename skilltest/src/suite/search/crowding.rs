//! Which skills lose their descriptions when Claude Code lists a folder of skills to its model.

use crate::settings::Settings;
use crate::suite::model::skill::Skill;

/// What Claude Code 2.1.358 spends on its own skills, which always keep their descriptions.
const BUNDLED_CHARS: usize = 6_300;

/// Every name is listed. The descriptions follow in order of the names, each if it still fits.
pub(super) fn without_description<'s>(
    siblings: &[&'s Skill],
    settings: &Settings,
) -> Vec<&'s Skill> {
    let mut listed = Vec::from_iter(siblings.iter().copied().filter(|skill| !skill.is_user_only()));
    listed.sort_by_key(|skill| skill.staged_name());
    let names = listed.iter().map(|skill| "- \n".len() + skill.staged_name().len()).sum();
    let budget = settings
        .linting
        .max_listing_chars
        .unwrap_or_else(|| budget_of(settings.agents.model.as_deref()) - BUNDLED_CHARS);
    let mut room = budget.saturating_sub(names);
    listed.retain(|skill| {
        let length = ": ".len()
            + skill.description().chars().count().min(settings.linting.max_description_chars);
        room.checked_sub(length).map(|left| room = left).is_none()
    });
    listed
}

/// The budget follows the model's context window, which was smaller up to Claude 4.6.
fn budget_of(model: Option<&str>) -> usize {
    let model = model.unwrap_or_default();
    let mut version = model.split('-').filter_map(|part| part.parse::<u8>().ok());
    let is_old = model.contains("claude-")
        && version.next().is_some_and(|major| (major, version.next().unwrap_or(0)) <= (4, 6));
    match (model.ends_with("[1m]"), is_old) {
        (true, _) => 40_000,
        (false, true) => 8_000,
        (false, false) => 30_000,
    }
}
