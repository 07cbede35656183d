//! Finds the skills of a project and the files that are their suites.

pub(super) mod catalogue;
mod crowding;
pub(super) mod discovery;
pub(super) mod file_name;
pub(super) mod found;
mod gatherer;
mod homeclaw;
pub(super) mod listing;
mod namesakes;
mod omissions;
mod recorded;
pub(super) mod shipped;
mod skill_place;
