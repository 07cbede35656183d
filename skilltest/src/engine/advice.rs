//! A question to the judge's model that belongs to no test. It is paid for once, like an attempt.

use serde_json::{Value, json};

use super::runner::Runner;
use crate::check::{Judge, JudgeRequest};
use crate::files::{digest, disk};
use crate::model::{Cost, Estimate, Work};
use crate::problem::{Problem, Result};
use crate::run::RunFolder;
use crate::settings::RecordingMode;

pub(crate) struct Advice<'a> {
    pub system: &'a str,
    pub prompt: &'a str,
    pub schema: &'a Value,
    /// Gets what was asked for out of an answer. If it cannot, the model is told why, once.
    pub read: fn(&str) -> Result<String>,
}

impl Runner {
    pub fn advise(
        &self,
        advice: &Advice<'_>,
        folder: &RunFolder,
        spent: &mut Cost,
    ) -> Result<String> {
        let (project, settings) = (&*self.project, &self.project.settings);
        let prompt = project.secrets.text(advice.prompt);
        let key = digest(
            json!([advice.system, prompt, settings.judge, settings.judge_model]).to_string(),
        );
        let file = project.private_dir()?.join("advice").join(format!("{key}.txt"));
        match (settings.recordings, std::fs::read_to_string(&file)) {
            (RecordingMode::Auto | RecordingMode::Replay, Ok(known)) => return Ok(known),
            (RecordingMode::Replay, Err(_)) => {
                return Err(Problem::new("this needs a model, and `recordings` is `replay`"));
            }
            _ => {}
        }
        let judge = Judge::find(project, settings.judge_model.as_deref())?;
        let mut ask = |prompt: String| {
            let reservation = folder.ledger().reserve(
                Work::Judge,
                Estimate::for_judge(&judge, settings),
                settings,
            )?;
            let (log, mut cost) = (&folder.path.join("advice.jsonl"), Cost::default());
            let answer = judge.consult(
                JudgeRequest {
                    system: advice.system,
                    prompt,
                    schema: Some(advice.schema),
                    files: None,
                    log,
                },
                project,
                &mut cost,
            );
            *spent += cost;
            reservation.pay(cost).and(answer)
        };
        let result = (advice.read)(&ask(prompt.to_string())?).or_else(|problem| {
            (advice.read)(&ask(format!(
                "{prompt}\nAn earlier answer could not be used: {}.\n",
                problem.message
            ))?)
        })?;
        if settings.recordings != RecordingMode::Off {
            disk::write(&file, &result)?;
        }
        Ok(result)
    }
}
