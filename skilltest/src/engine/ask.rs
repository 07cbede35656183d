//! The one way to ask the judge's model a question whose answer is kept: look for the answer, take a
//! lock, look again, pay, and store it at once.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;

use json::json;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::Context;
use super::scope::Scope;
use crate::check::Judge;
use crate::files::disk;
use crate::model::{Cost, Meter, Work};
use crate::problem::{Problem, Result};
use crate::recording::{AnswerFile, PaidAnswer, has_conflict, judges_variables, lock_path};
use crate::run::RunFolder;
use crate::settings::RecordingMode;

/// Where the answers about one subject are kept.
#[derive(Clone)]
pub(super) struct AnswerPlace {
    /// A hash of the subject, such as the identity of an attempt.
    pub subject: String,
    pub is_committed: bool,
    /// Whether the subject is an attempt that has a recording.
    pub has_recording: bool,
}

pub(super) struct KeyedQuestion {
    /// An answer under any of these keys will do. A new one gets the first.
    pub keys: Vec<String>,
    /// The question in words, with no secret in it.
    pub about: String,
}

/// The questions that one call to the model can answer.
pub(super) struct Questions<'a> {
    pub list: Vec<KeyedQuestion>,
    /// The judge's model, where the suite names one.
    pub model: Option<&'a str>,
    /// Whether a stored answer by the right judge is good enough in other ways.
    pub accepts: &'a dyn Fn(&PaidAnswer) -> bool,
}

pub(super) struct Answered<T> {
    /// One for each question.
    pub values: Vec<Result<T>>,
    /// `None` if the model was not asked.
    pub spent: Option<Cost>,
    pub saved: Cost,
}

pub(super) struct Asker<'a> {
    pub scope: Scope<'a>,
    pub run: &'a RunFolder,
    pub place: &'a AnswerPlace,
    /// The answers about the subject so far. New ones are added.
    pub known: &'a mut Vec<PaidAnswer>,
}

impl AnswerPlace {
    /// Adds the answers in the subject's own file to `known`.
    pub fn load(&self, scope: Scope<'_>, known: &mut Vec<PaidAnswer>) -> Result<()> {
        if matches!(
            scope.context.settings.run.recordings,
            RecordingMode::Auto | RecordingMode::Replay
        ) {
            let file = self.file(scope);
            let mut answers = match AnswerFile::read(&file, &scope.context.project().show(&file)) {
                Err(_) if scope.context.may_record() && has_conflict(&file) => Vec::new(),
                stored => stored?.answers,
            };
            PaidAnswer::merge(&mut answers, known.drain(..));
            *known = answers;
        }
        Ok(())
    }

    /// Adds the answers that other files have, such as those of an experiment or of a baseline's commit.
    pub fn load_others(&self, Scope { test, context, .. }: Scope<'_>, known: &mut Vec<PaidAnswer>) {
        let may_borrow = match context.settings.run.recordings {
            RecordingMode::Auto => true,
            // A test that borrowed an answer would pass here, and fail in CI.
            RecordingMode::Replay => test.variant.is_some() || !self.is_committed,
            RecordingMode::Refresh | RecordingMode::Off => false,
        };
        for file in context.store.other_answers(test, &self.subject).iter().filter(|_| may_borrow) {
            PaidAnswer::merge(known, AnswerFile::read(file, "").unwrap_or_default().answers);
        }
    }

    fn file(&self, Scope { test, context, .. }: Scope<'_>) -> PathBuf {
        context.store.answers_path(&test.name.skill, &self.subject, self.is_committed)
    }
}

impl Questions<'_> {
    pub fn find<'k>(
        &self,
        question: &KeyedQuestion,
        known: &'k [PaidAnswer],
        context: &Context,
    ) -> Option<&'k PaidAnswer> {
        known.iter().find(|answer| {
            question.keys.contains(&answer.key)
                && context.overrides.ask_again.as_ref() != Some(&answer.key)
                && answer.is_by_chosen_judge(self.model, &context.settings)
                && (self.accepts)(answer)
        })
    }

    /// The positions of the questions that have no answer among `known`. A repeated one counts once.
    pub fn open(&self, known: &[PaidAnswer], context: &Context) -> Vec<usize> {
        let mut seen = HashSet::new();
        let is_open = |at: &usize| {
            self.find(&self.list[*at], known, context).is_none()
                && seen.insert(&self.list[*at].keys[0])
        };
        (0..self.list.len()).filter(is_open).collect()
    }
}

impl Asker<'_> {
    /// `send` is given the positions of the open questions, and returns an answer for each. `unanswered`
    /// says what is missing if the model cannot be asked.
    pub fn ask<T: Serialize + DeserializeOwned>(
        &mut self,
        questions: &Questions<'_>,
        unanswered: impl Fn(&[usize]) -> Problem,
        send: impl FnOnce(&Judge, &Meter<'_>, &[usize]) -> Vec<Result<T>>,
    ) -> Answered<T> {
        let context = self.scope.context;
        let is_complete = questions.open(self.known, context).is_empty();
        let _lock = (!is_complete).then(|| self.lock_and_look_again());
        let found = Vec::from_iter(
            questions
                .list
                .iter()
                .map(|question| questions.find(question, self.known, context).cloned()),
        );
        let saved = found.iter().flatten().map(|answer| answer.cost_usd.into()).sum();

        let open = questions.open(self.known, context);
        let (bought, spent) =
            match (!open.is_empty()).then(|| self.buy(questions, &open, unanswered(&open), send)) {
                None => (Vec::new(), None),
                Some(Ok((answers, cost))) => (answers, Some(cost)),
                Some(Err(problem)) => (vec![Err(problem); open.len()], None),
            };
        let keys = open.iter().map(|at| &questions.list[*at].keys[0]);
        let bought = HashMap::<_, _>::from_iter(keys.zip(bought));
        let answers =
            questions.list.iter().zip(found).map(|(question, found)| {
                found.map_or_else(|| bought[&question.keys[0]].clone(), Ok)
            });
        let answers = Vec::from_iter(answers);

        let stored = if is_complete {
            Ok(())
        } else {
            self.store(answers.iter().flatten().cloned().collect())
        };
        let read = |answer: Result<PaidAnswer>| {
            let value = answer.and_then(|answer| stored.clone().map(|()| answer.answer))?;
            json::from_value(value)
                .map_err(|error| Problem::new(format!("a recorded answer is damaged: {error}")))
        };
        Answered { values: answers.into_iter().map(read).collect(), spent, saved }
    }

    /// Takes a lock, so that two processes never pay for the same answer, and reads what others have
    /// stored meanwhile. If there is no lock to be had, storing will fail with a clearer error.
    fn lock_and_look_again(&mut self) -> Option<File> {
        let lock = match self.scope.context.settings.run.recordings {
            RecordingMode::Replay => None,
            RecordingMode::Off => disk::lock_file(&self.run_file().with_extension("lock")).ok(),
            _ => lock_path(&self.place.file(self.scope), self.scope.context.project()).ok(),
        };
        self.place.load_others(self.scope, self.known);
        PaidAnswer::merge(
            self.known,
            AnswerFile::read(&self.run_file(), "").unwrap_or_default().answers,
        );
        lock
    }

    fn buy<T: Serialize>(
        &self,
        questions: &Questions<'_>,
        open: &[usize],
        unanswered: Problem,
        send: impl FnOnce(&Judge, &Meter<'_>, &[usize]) -> Vec<Result<T>>,
    ) -> Result<(Vec<Result<PaidAnswer>>, Cost)> {
        let context = self.scope.context;
        if context.settings.run.recordings == RecordingMode::Replay
            && context.overrides.ask_again.is_none()
        {
            return Err(unanswered.note(self.scope.hint("record it", RecordingMode::Auto)));
        }
        let judge =
            context.judge(questions.model).map_err(|no_judge| match self.known.is_empty() {
                true => no_judge,
                false => unanswered.note(no_judge.message).notes(no_judge.notes),
            })?;
        context.tell_of(&judge, self.run);
        let budget = context.budget(&self.run.path);
        let (values, cost) =
            budget.spend(Work::Judge, judge.estimate(), |meter| send(&judge, meter, open))?;

        let ((name, model), share) = (judge.identity(), 1.0 / open.len() as f64);
        let answer = |(at, value): (&usize, Result<T>)| {
            let (question, answer) = (&questions.list[*at], json!(value?));
            Ok(PaidAnswer {
                about: question.about.clone(),
                key: question.keys[0].clone(),
                judge: name,
                model: model.clone(),
                variables: Some(judges_variables(name, &context.settings)),
                cost_usd: cost.dollars().map(|usd| usd * share),
                calls: share * answer["votes"]["of"].as_f64().unwrap_or(1.0),
                answer,
            })
        };
        Ok((open.iter().zip(values).map(answer).collect(), cost))
    }

    fn store(&mut self, mut answers: Vec<PaidAnswer>) -> Result<()> {
        let Scope { test, context, .. } = self.scope;
        let files = match context.settings.run.recordings {
            _ if answers.is_empty() => Vec::new(),
            RecordingMode::Replay if context.overrides.ask_again.is_none() => Vec::new(),
            RecordingMode::Auto | RecordingMode::Replay => vec![self.place.file(self.scope)],
            RecordingMode::Refresh => vec![self.run_file(), self.place.file(self.scope)],
            RecordingMode::Off => vec![self.run_file()],
        };
        for path in files {
            let mut file = AnswerFile {
                test: test.name.to_string(),
                has_recording: self.place.has_recording,
                answers: Vec::new(),
            };
            let older = AnswerFile::read(&path, "").unwrap_or_default().answers;
            PaidAnswer::merge(&mut file.answers, answers.iter().cloned().chain(older));
            file.write(&path)?;
        }
        PaidAnswer::merge(&mut answers, self.known.drain(..));
        *self.known = answers;
        Ok(())
    }

    /// Under `refresh` and `off`, only the answers that this run has paid for count.
    fn run_file(&self) -> PathBuf {
        self.run.working_file(&self.place.subject, "answers")
    }
}
