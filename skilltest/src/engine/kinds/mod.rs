//! Takes each kind of test through its steps, and returns its record.

pub(super) mod any;
pub(super) mod gate;
pub(super) mod lint;
pub(super) mod measured;
pub(super) mod open;
pub(super) mod retrieval;
