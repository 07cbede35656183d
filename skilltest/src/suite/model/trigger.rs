//! Trigger queries and retrieval queries, in the form into which every suite format is read.

use std::path::PathBuf;

use super::blocker::Blocker;
use super::marks::Marks;
use crate::settings::{Seconds, Share};

#[derive(Clone, Debug)]
pub(crate) struct Trigger {
    pub query: String,
    pub should_trigger: bool,
    /// The skills that may load instead of this one. Only set in a routing set, where all skills
    /// compete, and where a negative query means that no skill may load.
    pub also_ok: Option<Vec<String>>,
    pub blocker: Option<Blocker>,
    pub marks: Marks,
    /// The query's position in its file, so that results can keep that order.
    pub position: usize,
    pub overlays: Vec<PathBuf>,
    pub timeout: Option<Seconds>,
    pub runs: Option<u32>,
    pub threshold: Option<Share>,
}

/// A query, and the skills that a host should and should not select for it.
#[derive(Clone, Debug)]
pub(crate) struct Retrieval {
    pub query: String,
    pub expected: Vec<String>,
    pub forbidden: Vec<String>,
}
