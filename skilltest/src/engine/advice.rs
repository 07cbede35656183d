//! A question to the judge's model that belongs to no test. It is paid for once, like an attempt.

use json::{Value, json};

use super::ask::{AnswerPlace, Asker, KeyedQuestion, Questions};
use super::scope::Scope;
use crate::check::{Judge, JudgeRequest};
use crate::files::digest;
use crate::model::{Cost, Meter};
use crate::problem::{Problem, Result, shorten};
use crate::run::RunFolder;

pub(crate) struct Advice<'a> {
    pub system: &'a str,
    pub prompt: &'a str,
    pub schema: &'a Value,
    /// Gets what was asked for out of an answer. If it cannot, the model is told why, once.
    pub read: &'a dyn Fn(&str) -> Result<String>,
}

/// Adds what it spends to `spent`, even if it gets no usable answer.
pub(super) fn advise(
    advice: &Advice<'_>,
    scope: Scope<'_>,
    run: &RunFolder,
    spent: &mut Cost,
) -> Result<String> {
    let secrets = scope.context.secrets();
    let prompt = secrets.text(advice.prompt);
    let key = digest(json!([advice.system, prompt]).to_string());
    let (place, mut known) = (
        AnswerPlace { subject: key.clone(), is_committed: false, has_recording: false },
        Vec::new(),
    );
    scope.context.project().private_dir()?;
    place.load(scope, &mut known)?;

    let send = |judge: &Judge, meter: &Meter<'_>, _: &[usize]| {
        let log = &run.path.join("advice.jsonl");
        let ask = |prompt: String| {
            let request = JudgeRequest {
                schema: Some(advice.schema),
                ..JudgeRequest::new(advice.system, prompt, log, secrets)
            };
            judge.ask(request, meter)
        };
        let ask_again = |problem: Problem| {
            (advice.read)(&ask(format!(
                "{prompt}\nAn earlier answer could not be used: {}.\n",
                problem.message
            ))?)
        };
        let answer =
            ask(prompt.to_string()).and_then(|answer| (advice.read)(&answer).or_else(ask_again));
        vec![answer.map(|answer| secrets.apply(answer).into_inner())]
    };
    let list = vec![KeyedQuestion { keys: vec![key], about: shorten(advice.system, 80) }];
    let questions = Questions { list, model: None, accepts: &|_| true };
    let unanswered = |_: &[usize]| Problem::new("this needs a model, and `recordings` is `replay`");
    let mut answered =
        Asker { scope, run, place: &place, known: &mut known }.ask(&questions, unanswered, send);
    *spent += answered.spent.unwrap_or_default();
    answered.values.remove(0)
}
