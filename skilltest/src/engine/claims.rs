//! The prose checks of a case, grouped into calls to the judge.

use std::collections::BTreeSet;

use json::json;

use crate::check::Briefing;
use crate::document::Origin;
use crate::files::digest;
use crate::recording::{CheckRate, RecordedVerdict, Recording};
use crate::settings::{JudgeSettings, Settings};
use crate::suite::{Check, Grading, Rule};

/// All that is to be checked of one attempt.
pub(super) struct Checklist<'a> {
    pub checks: Vec<Check>,
    pub background: Option<&'a str>,
}

impl<'a> Checklist<'a> {
    /// A description of the result is background, unless there is nothing else to go by.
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

    /// Each check, with what results call it.
    pub fn named(&self) -> impl Iterator<Item = (String, &Check)> {
        CheckRate::names(self.checks.iter().map(Check::title)).zip(&self.checks)
    }

    /// The turns after which something is checked. The end is always among them.
    pub fn turns(&self) -> BTreeSet<Option<usize>> {
        self.checks.iter().map(|check| check.after_turn).chain([None]).collect()
    }

    /// What the judge is asked, for each call.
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
pub(super) struct Claims<'a> {
    pub texts: Vec<&'a str>,
    pub brief: Briefing<'a>,
    /// The judge's model, where the suite names one.
    pub model: Option<&'a str>,
    /// The user turn up to which the judge sees the attempt, if not the last.
    pub after_turn: Option<usize>,
}

impl Claims<'_> {
    /// Those that `recording` has no fresh verdict for, once each.
    pub fn open(&self, recording: &Recording, settings: &Settings) -> Vec<&str> {
        let mut open = Vec::new();
        for &text in &self.texts {
            if self.recorded(text, recording, settings).is_none() && !open.contains(&text) {
                open.push(text);
            }
        }
        open
    }

    /// What stands for the verdict on `text`, about the attempt with this `identity`.
    pub fn key(&self, text: &str, identity: &str) -> String {
        digest(json!([identity, text, self.brief.digest(), self.after_turn]).to_string())
    }

    /// Whether a verdict on these claims makes `verdict` obsolete: it came from a call of the same kind.
    pub fn replace(&self, verdict: &RecordedVerdict) -> bool {
        verdict.after_turn == self.after_turn
            && verdict.score.is_some() == matches!(self.brief, Briefing::Documents { .. })
    }

    pub fn recorded<'r>(
        &self,
        text: &str,
        recording: &'r Recording,
        settings: &Settings,
    ) -> Option<&'r RecordedVerdict> {
        let (check, background) = (settings.project.secrets.text(text), self.brief.digest());
        if settings
            .doubted
            .as_ref()
            .is_some_and(|key| *key == self.key(text, &recording.identity()))
        {
            return None;
        }
        let JudgeSettings { judge_model, judge_votes, .. } = &settings.judging;
        recording.verdicts.iter().find(|v| {
            (v.is_on(text) || (v.unmasked_hash.is_none() && v.check == check))
                && v.after_turn == self.after_turn
                && v.background == background
                && v.would_win(judge_votes.0)
                && v.is_by(judge_model.as_deref().or(self.model), settings)
        })
    }
}
