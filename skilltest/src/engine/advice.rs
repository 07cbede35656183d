//! A question to the judge's model that belongs to no test. It is paid for once, like an attempt.

use json::{Value, json};

use super::context::Context;
use crate::check::JudgeRequest;
use crate::files::digest;
use crate::model::{Cost, Work};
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

/// Adds what it spends to `spent`, even if it gets no usable answer.
pub(super) fn advise(
    advice: &Advice<'_>,
    context: &Context,
    folder: &RunFolder,
    spent: &mut Cost,
) -> Result<String> {
    let (project, settings) = (context.project(), &context.settings);
    let secrets = context.secrets();
    let prompt = secrets.text(advice.prompt);
    let key = digest(
        json!([advice.system, prompt, settings.judging.judge, settings.judging.judge_model])
            .to_string(),
    );
    let file = project.private_dir()?.join("advice").join(format!("{key}.txt"));
    match (settings.run.recordings, std::fs::read_to_string(&file)) {
        (RecordingMode::Auto | RecordingMode::Replay, Ok(known)) => return Ok(known),
        (RecordingMode::Replay, Err(_)) => {
            return Err(Problem::new("this needs a model, and `recordings` is `replay`"));
        }
        _ => {}
    }
    let judge = context.judge(None)?;
    let mut ask = |prompt: String| {
        let (system, log) = (advice.system, &folder.path.join("advice.jsonl"));
        let request = JudgeRequest {
            schema: Some(advice.schema),
            ..JudgeRequest::new(system, prompt, log, secrets)
        };
        let (answer, cost) =
            context
                .budget(&folder.path)
                .spend(Work::Judge, judge.estimate(), |meter| judge.ask(request, meter))?;
        *spent += cost;
        answer
    };
    let result = (advice.read)(&ask(prompt.to_string())?).or_else(|problem| {
        (advice.read)(&ask(format!(
            "{prompt}\nAn earlier answer could not be used: {}.\n",
            problem.message
        ))?)
    })?;
    if settings.run.recordings != RecordingMode::Off {
        secrets.apply(result.clone()).write(&file)?;
    }
    Ok(result)
}
