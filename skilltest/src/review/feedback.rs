//! A reviewer's comments, as skill-creator's `feedback.json`.

use std::path::{Path, PathBuf};

use json::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::files::disk;
use crate::problem::Result;
use crate::run::{FEEDBACK_FILE, Record, RunFolder};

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
    Ok(Feedback::of(run)?.on(record).map(|comment| comment.feedback.clone()).unwrap_or_default())
}

pub(super) fn save(text: String, record: &Record, run: &Path) -> Result<()> {
    let mut feedback = Feedback::of(run)?;
    feedback.put(text, format!("{:.3}", jiff::Timestamp::now()), record);
    disk::write_json(&file(run), &feedback)
}

/// Copies into `run` the later comments that `others` have on the same attempts, as a replay has them.
pub(super) fn carry_over(records: &[Record], run: &Path, others: &[PathBuf]) -> Result<()> {
    let identity =
        |run: &Path, record: &Record| Some(RunFolder::first_attempt(run, record).ok()??.identity());
    let (mut feedback, mut has_grown) = (Feedback::of(run)?, false);
    for other in others.iter().filter(|other| file(other).exists()) {
        let (Ok(theirs), Ok(their_records)) = (Feedback::of(other), RunFolder::records(other))
        else {
            continue;
        };
        for their_record in &their_records {
            let Some(comment) = theirs.on(their_record) else { continue };
            let Some(record) = records.iter().find(|record| record.name == their_record.name)
            else {
                continue;
            };
            let is_later = feedback.on(record).is_none_or(|own| own.timestamp < comment.timestamp);
            if is_later && identity(run, record) == identity(other, their_record) {
                feedback.put(comment.feedback.clone(), comment.timestamp.clone(), record);
                has_grown = true;
            }
        }
    }
    if has_grown { disk::write_json(&file(run), &feedback) } else { Ok(()) }
}

impl Feedback {
    fn of(run: &Path) -> Result<Self> {
        Ok(disk::read_json(&file(run))?.unwrap_or_default())
    }

    fn on(&self, record: &Record) -> Option<&Comment> {
        self.reviews.iter().find(|comment| comment.test == record.name)
    }

    fn put(&mut self, feedback: String, timestamp: String, record: &Record) {
        // skill-creator calls a run by the path of its folder.
        let folder = record.representative_attempt().and_then(|attempt| attempt.folder.as_ref());
        let run_id = folder.map_or_else(|| record.name.clone(), |folder| folder.replace('/', "-"));
        self.reviews.retain(|comment| comment.test != record.name);
        self.reviews.push(Comment {
            run_id,
            feedback,
            timestamp,
            test: record.name.clone(),
            rest: Map::new(),
        });
    }
}

fn file(run: &Path) -> PathBuf {
    run.join(FEEDBACK_FILE)
}
