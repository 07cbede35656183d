//! A record under the names that Forge gives its MLflow runs, tags, metrics and artifacts.

use std::path::Path;

use crate::check::Scorecard;
use crate::problem::Result;
use crate::recording::Recording;
use crate::report::forge;
use crate::run::{AttemptRecord, Record, RunFolder, Source, Status};
use crate::suite::document_name;

#[derive(Default)]
pub(super) struct Tracked {
    pub name: String,
    pub tags: Vec<(&'static str, String)>,
    pub metrics: Vec<(String, f64)>,
    pub artifacts: Vec<(String, Vec<u8>)>,
}

impl Tracked {
    pub fn of(record: &Record, folder: &Path) -> Result<Self> {
        let mut tracked = Self { name: record.name.clone(), ..Self::default() };
        tracked.tag("case", record.ticket.as_ref().map_or(&record.id, |ticket| &ticket.key));
        tracked.tag("skill", &record.skill);
        tracked.tag("status", record.status);
        tracked.tag("skilltest.test", &record.name);
        if let Some(entry) = &record.entry {
            tracked.tag("entry", entry);
        }
        if let Some(ticket) = &record.ticket {
            tracked.name = format!("{} — {}", ticket.key, ticket.title);
            tracked.tag("feature", &ticket.title);
        }
        if let Some(source) = record.source {
            // Grading a document runs no agent, so it counts as replayed if the judge was not asked live.
            let is_free = |attempt: &AttemptRecord| {
                attempt.agent.is_none() && attempt.scorecard.is_some() && !attempt.was_judged_live
            };
            tracked
                .tag("replayed", source == Source::Replayed || record.attempts.iter().all(is_free));
        }
        if let Some(model) = record.attempts.iter().find_map(|attempt| attempt.model.as_ref()) {
            tracked.tag("model", model);
        }
        if !record.message.is_empty() {
            tracked.tag("mlflow.note.content", &record.message);
        }
        if record.status != Status::Error {
            tracked.metric("passed", f64::from(record.status == Status::Passed));
        }
        if record.spent.unpriced == 0 {
            tracked.metric("cost_usd", record.spent.usd);
        }
        if let Some(trigger) = record.trigger.as_ref().filter(|trigger| trigger.runs > 0) {
            tracked.metric("trigger_rate", trigger.rate());
        }
        tracked.effort(record);
        let attempt = RunFolder::first_attempt(folder, record)?;
        if let Some(attempt) = attempt.filter(|attempt| attempt.agent.is_some()) {
            tracked.outputs(record, &attempt);
        }
        if let Some(scorecard) = record.scorecard() {
            tracked.scores(record, scorecard);
        }
        Ok(tracked)
    }

    pub fn tag(&mut self, key: &'static str, value: impl ToString) {
        self.tags.push((key, value.to_string()));
    }

    fn metric(&mut self, key: &str, value: f64) {
        self.metrics.push((key.to_owned(), value));
    }

    fn effort(&mut self, record: &Record) {
        let attempts = || record.attempts.iter().filter(|attempt| attempt.agent.is_some());
        if attempts().next().is_some() {
            self.metric("elapsed_seconds", attempts().map(|attempt| attempt.seconds).sum());
            self.metric("iterations", attempts().map(|attempt| f64::from(attempt.turns)).sum());
        }
        let mut usages = attempts().filter_map(|attempt| attempt.usage);
        if let Some(mut usage) = usages.next() {
            usages.for_each(|more| usage += more);
            self.metric("input_tokens", usage.all_input() as f64);
            self.metric("output_tokens", usage.output_tokens as f64);
            self.metric("total_tokens", usage.total() as f64);
        }
    }

    fn outputs(&mut self, record: &Record, attempt: &Recording) {
        let trace = format!("{:#}", forge::trace(record, attempt));
        self.artifacts.push(("trace/trace.json".to_owned(), trace.into()));
        let mut texts = attempt.files.texts();
        if record.ticket.is_none() {
            let files = texts.map(|(path, text)| (format!("generated/{path}"), text.into()));
            return self.artifacts.extend(files);
        }
        let name = document_name(&record.skill);
        let graded = record.attempts.first().and_then(|attempt| attempt.document.as_deref());
        let is_document = |path: &str| {
            graded.map_or(path.rsplit('/').next() == Some(name), |graded| graded == path)
        };
        let document = texts.find(|(path, _)| is_document(path.as_str()));
        let text = document.map_or(&*attempt.transcript.output, |(_, text)| text);
        self.artifacts.push((format!("generated/{name}"), text.into()));
    }

    fn scores(&mut self, record: &Record, scorecard: &Scorecard) {
        if record.ticket.is_none() {
            self.name = format!("eval — {}", record.id);
        }
        self.tag("type", "evaluation");
        self.tag("grade", scorecard.grade);
        let (score, max) = (scorecard.total_score as f64, scorecard.max_score as f64);
        self.metric("total_score", score);
        self.metric("max_score", max);
        self.metric("score_pct", (1000.0 * score / max).round() / 10.0);
        self.metric("criteria_passed", scorecard.total_passed as f64);
        self.metric("criteria_total", scorecard.total_criteria as f64);
        let critical = scorecard.results.iter().filter(|score| score.is_critical_failure());
        self.metric("critical_failures", critical.count() as f64);
        for result in &scorecard.results {
            self.metric(&format!("c_{}", result.id), result.score.into());
        }
        let results = format!("{:#}", json::json!(scorecard));
        self.artifacts.push(("eval/results.json".to_owned(), results.into()));
    }
}
