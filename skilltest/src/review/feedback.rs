//! A reviewer's comments, as skill-creator's `feedback.json`.

use std::path::{Path, PathBuf};

use json::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::files::disk;
use crate::problem::Result;
use crate::run::{FEEDBACK_FILE, Record};

#[derive(Default, Serialize, Deserialize)]
struct Feedback {
    reviews: Vec<Comment>,
    /// What other tools have put there.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Comment {
    run_id: String,
    feedback: String,
    timestamp: String,
    /// Our own name for what it is about.
    test: String,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub(super) fn comment_on(record: &Record, run: &Path) -> Result<String> {
    let mut comments =
        disk::read_json::<Feedback>(&file(run))?.unwrap_or_default().reviews.into_iter();
    Ok(comments
        .find(|comment| comment.test == record.name)
        .map(|comment| comment.feedback)
        .unwrap_or_default())
}

pub(super) fn save(text: String, record: &Record, run: &Path) -> Result<()> {
    let mut feedback = disk::read_json::<Feedback>(&file(run))?.unwrap_or_default();
    // skill-creator calls a run by the path of its folder.
    let folder = record.representative_attempt().and_then(|attempt| attempt.folder.as_ref());
    let run_id = folder.map_or_else(|| record.name.clone(), |folder| folder.replace('/', "-"));
    feedback.reviews.retain(|comment| comment.test != record.name);
    feedback.reviews.push(Comment {
        run_id,
        feedback: text,
        timestamp: format!("{:.0}", jiff::Timestamp::now()),
        test: record.name.clone(),
        rest: Map::new(),
    });
    disk::write_json(&file(run), &feedback)
}

fn file(run: &Path) -> PathBuf {
    run.join(FEEDBACK_FILE)
}
