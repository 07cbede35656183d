//! A record under the names that Forge gives its MLflow runs, tags, metrics and artifacts.

use std::path::Path;

use crate::check::Scorecard;
use crate::model::Usage;
use crate::problem::Result;
use crate::recording::Recording;
use crate::report::forge;
use crate::run::{Record, RunFolder, Source, Status};
use crate::suite::document_name;

pub(super) struct Tracked {
    pub name: String,
    pub tags: Vec<(&'static str, String)>,
    pub metrics: Vec<(String, f64)>,
    pub artifacts: Vec<(String, Vec<u8>)>,
}

impl Tracked {
    pub fn of(record: &Record, folder: &Path) -> Result<Self> {
        let mut tracked = Self {
            name: record
                .ticket
                .as_ref()
                .map_or_else(|| record.name.clone(), |t| format!("{} — {}", t.key, t.title)),
            tags: vec![
                ("case", record.ticket.as_ref().map_or(&record.id, |ticket| &ticket.key).clone()),
                ("skill", record.skill.clone()),
                ("status", record.status.to_string()),
                ("skilltest.test", record.name.clone()),
            ],
            metrics: Vec::new(),
            artifacts: Vec::new(),
        };
        tracked.tags.extend(record.entry.clone().map(|name| ("entry", name)));
        tracked.tags.extend(record.ticket.as_ref().map(|ticket| ("feature", ticket.title.clone())));
        tracked.tags.extend(
            record.source.map(|source| ("replayed", (source == Source::Replayed).to_string())),
        );
        tracked.tags.extend(
            record.attempts.iter().find_map(|attempt| Some(("model", attempt.model.clone()?))),
        );
        tracked.tags.extend(
            (!record.message.is_empty()).then(|| ("mlflow.note.content", record.message.clone())),
        );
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
        if let Some(attempt) =
            RunFolder::first_attempt(folder, record)?.filter(|attempt| attempt.agent.is_some())
        {
            tracked.outputs(record, &attempt);
        }
        if let Some(scorecard) = record.scorecard() {
            tracked.scores(record, scorecard);
        }
        Ok(tracked)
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
        let usage =
            attempts().filter_map(|attempt| attempt.usage).reduce(|mut sum: Usage, usage| {
                sum += usage;
                sum
            });
        if let Some(usage) = usage {
            self.metric("input_tokens", usage.all_input() as f64);
            self.metric("output_tokens", usage.output_tokens as f64);
            self.metric("total_tokens", usage.total() as f64);
        }
    }

    fn outputs(&mut self, record: &Record, attempt: &Recording) {
        self.artifacts.push((
            "trace/trace.json".to_owned(),
            format!("{:#}", forge::trace(record, attempt)).into(),
        ));
        if record.ticket.is_none() {
            let texts = attempt
                .files
                .texts()
                .map(|(path, text)| (format!("generated/{path}"), text.into()));
            return self.artifacts.extend(texts);
        }
        let name = document_name(&record.skill);
        let graded = record.attempts.first().and_then(|attempt| attempt.document.as_deref());
        let is_document = |path: &str| {
            graded.map_or(path.rsplit('/').next() == Some(name), |graded| graded == path)
        };
        let document = attempt
            .files
            .texts()
            .find(|(path, _)| is_document(path.as_str()))
            .map(|(_, text)| text);
        self.artifacts.push((
            format!("generated/{name}"),
            document.unwrap_or(&attempt.transcript.output).into(),
        ));
    }

    fn scores(&mut self, record: &Record, scorecard: &Scorecard) {
        if record.ticket.is_none() {
            self.name = format!("eval — {}", record.id);
        }
        self.tags
            .extend([("type", "evaluation".to_owned()), ("grade", scorecard.grade.to_string())]);
        let (score, max) = (scorecard.total_score as f64, scorecard.max_score as f64);
        self.metric("total_score", score);
        self.metric("max_score", max);
        self.metric("score_pct", (1000.0 * score / max).round() / 10.0);
        self.metric("criteria_passed", scorecard.total_passed as f64);
        self.metric("criteria_total", scorecard.total_criteria as f64);
        self.metric(
            "critical_failures",
            scorecard.results.iter().filter(|score| score.is_critical_failure()).count() as f64,
        );
        for result in &scorecard.results {
            self.metric(&format!("c_{}", result.id), result.score.into());
        }
        self.artifacts.push((
            "eval/results.json".to_owned(),
            format!("{:#}", serde_json::json!(scorecard)).into(),
        ));
    }
}
