//! The prose checks of a case, grouped into calls to the judge.

use std::collections::BTreeSet;

use crate::check::Briefing;
use crate::document::Origin;
use crate::engine::ask::{KeyedQuestion, Questions};
use crate::mask::Mask;
use crate::recording::{PaidAnswer, verdict_key};
use crate::settings::Settings;
use crate::suite::{Check, Grading, Rule};

/// All the checks for one attempt, and the background for the judge.
pub(crate) struct Checklist<'a> {
    pub checks: Vec<Check>,
    pub background: Option<&'a str>,
}

impl<'a> Checklist<'a> {
    /// `expected_output` is the judge's background, or a check if there are only bonus checks.
    pub fn new(grading: &'a Grading, more: &[Check], origin: &Origin) -> Self {
        let mut checks = [&grading.checks[..], more].concat();
        let mut background = grading.expected_output.as_deref();
        if let Some(expected) =
            background.take_if(|_| checks.iter().all(|check| check.weight.is_bonus()))
        {
            let claim = format!("The result is as described: {expected}");
            checks.push(Check::prose(claim, origin.clone()));
        }
        Self { checks: [&grading.implied[..], &checks].concat(), background }
    }

    /// Each `after_turn` among the case's checks, and always `None`, which stands for the conversation's end.
    pub fn turns(&self) -> BTreeSet<Option<usize>> {
        self.checks.iter().map(|check| check.after_turn).chain([None]).collect()
    }

    /// The claims for each call to the judge: one call for each turn.
    pub fn claims(&self) -> impl Iterator<Item = Claims<'_>> {
        self.turns().into_iter().map(|turn| self.claims_after(turn))
    }

    pub fn claims_after(&self, after_turn: Option<usize>) -> Claims<'_> {
        let checks = self.checks.iter().filter(|check| check.after_turn == after_turn);
        let prose = checks.filter(|check| matches!(check.rule, Rule::Prose));
        // `expected_output` describes the end of the conversation, not an earlier turn.
        let brief =
            Briefing::Attempt { background: self.background.filter(|_| after_turn.is_none()) };
        Claims { texts: prose.map(|check| &*check.text).collect(), brief, model: None, after_turn }
    }
}

/// The prose checks of a case, and what else the judge is told.
pub(crate) struct Claims<'a> {
    pub texts: Vec<&'a str>,
    pub brief: Briefing<'a>,
    /// The judge's model, where the suite names one.
    pub model: Option<&'a str>,
    /// The user turn up to which the judge sees the attempt, if not the last.
    pub after_turn: Option<usize>,
}

impl Claims<'_> {
    /// The key of the verdict on `text`, about the attempt with this `identity`.
    pub fn key(&self, text: &str, identity: &str) -> String {
        verdict_key(identity, text, self.brief.digest().as_deref(), self.after_turn)
    }

    /// The claims as questions. `accepts` is [`has_majority`] for the current `judge_votes`.
    pub fn questions<'q>(
        &'q self,
        identity: &str,
        secrets: &Mask,
        accepts: &'q dyn Fn(&PaidAnswer) -> bool,
    ) -> Questions<'q> {
        let question = |text: &&str| {
            // A check that spells out a secret may have been stored under its masked text.
            let about = secrets.text(text).into_owned();
            KeyedQuestion {
                keys: vec![self.key(text, identity), self.key(&about, identity)],
                about,
            }
        };
        Questions { list: self.texts.iter().map(question).collect(), model: self.model, accepts }
    }
}

/// Accepts the verdicts on which enough answers agreed to be the majority of `judge_votes`.
pub(crate) fn has_majority(settings: &Settings) -> impl Fn(&PaidAnswer) -> bool {
    |verdict| {
        2 * verdict.answer["votes"]["hits"].as_u64().unwrap_or(1)
            > settings.judging.judge_votes.0.into()
    }
}
