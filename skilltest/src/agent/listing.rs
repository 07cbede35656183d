//! Notices that an agent has listed a skill to its model without the description, as agents do when
//! they have too many skills. The relay sees each request, so it can tell.

use super::session::Session;
use crate::problem::Result;

/// A skill's name, and a piece of its description.
pub(super) struct ListingWatch([String; 2]);

impl ListingWatch {
    /// `None` if the model does not have to choose the skill by its description.
    pub fn start(session: &Session<'_>) -> Result<Option<Self>> {
        let is_chosen = session.turn.earlier.is_none()
            && !session.job.invokes_skill
            && session.inputs.skill_names().len() > 1;
        let Some(skill) =
            session.job.purpose.skill().filter(|skill| is_chosen && session.is_staged(skill))
        else {
            return Ok(None);
        };
        // Agents escape punctuation, fold lines and cut long descriptions, each in its own way.
        let start = String::from_iter(skill.description().chars().take(100));
        let pieces = start
            .split(|c: char| !c.is_alphanumeric() && c != ' ')
            .flat_map(|piece| piece.split("  "));
        let piece = pieces.max_by_key(|piece| piece.len()).unwrap_or_default();
        let watch = Self([skill.staged_name(), piece.trim().to_owned()]);
        session.workspace.network()?.watch_for(&watch.0);
        Ok(Some(watch))
    }

    pub fn end(self, session: &mut Session<'_>) -> Result<()> {
        let network = session.workspace.network()?;
        if self.0.each_ref().map(|text| network.was_sent(text)) == [true, false] {
            session.transcript.lacked_description = true;
        }
        Ok(())
    }
}
