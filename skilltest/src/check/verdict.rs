//! What a check decides.

use serde::{Deserialize, Serialize};

use crate::problem::Location;
use crate::recording::Overruling;
use crate::statistics::Rate;
use crate::suite::{Check, Rule, Weight};
use crate::tally::Mark;

/// Whether a claim holds, and how we know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub passed: bool,
    pub evidence: String,
    /// The passage that a judge cites.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// From 0 to 2, for a criterion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<u8>,
    /// How many of the judge's answers agree with this finding, if there were several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub votes: Option<Rate>,
    /// From 0 to 1, for a rule that can be met in part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credit: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub text: String,
    pub passed: bool,
    pub evidence: String,
    /// Whether a model decided.
    pub judged: bool,
    /// How many of the judge's answers agree with this verdict, if there were several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub votes: Option<Rate>,
    /// Whether the check is only about a skill being loaded, and says nothing of the result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_about_loading: bool,
    /// The check's weight in the attempt's score, if that is not 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// The share of its weight that the check earned, if its rule gives partial credit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credit: Option<f64>,
    /// Whether other checks can make up for this one, in a case that has a `min_score`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_optional: bool,
    /// The check's key. Without it, `text` identifies the check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_key: Option<String>,
    /// For a judge's verdict, the key of the question. An overruling has the same key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Set if `passed` is a person's verdict. The `evidence` is still the judge's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<PersonsVerdict>,
    /// Where the check was written, if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PersonsVerdict {
    pub reason: String,
    pub judge_passed: bool,
}

impl Finding {
    pub(super) fn new(passed: bool, evidence: impl Into<String>) -> Self {
        Self {
            passed,
            evidence: evidence.into(),
            quote: None,
            score: None,
            votes: None,
            credit: None,
        }
    }
}

impl Verdict {
    pub fn new(check: &Check, finding: Finding) -> Self {
        Self {
            text: check.title(),
            passed: finding.passed,
            evidence: match finding.quote {
                Some(quote) => format!("“{quote}” {}", finding.evidence).trim_end().to_owned(),
                None => finding.evidence,
            },
            judged: matches!(check.rule, Rule::Prose),
            votes: finding.votes,
            is_about_loading: check.needs_skill || check.rule.is_about_loading(),
            weight: Some(check.weight.share).filter(|share| *share != 1.0),
            check_key: Some(check.key()),
            credit: finding.credit,
            key: None,
            person: None,
            is_optional: !check.weight.is_required,
            location: (!finding.passed).then(|| check.origin.location()),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            key: self.check_key.clone().unwrap_or_default(),
            title: self.text.clone(),
            weight: Weight { share: self.weight.unwrap_or(1.0), is_required: !self.is_optional },
            passed: self.passed,
            credit: self.credit,
        }
    }

    pub fn overrule(&mut self, overruling: Overruling) {
        let judge_passed = self.person.as_ref().map_or(self.passed, |earlier| earlier.judge_passed);
        self.person = Some(PersonsVerdict { reason: overruling.reason, judge_passed });
        self.passed = overruling.passed;
    }

    /// A sentence that says that a person confirmed or overruled the judge, if so.
    pub fn persons_word(&self) -> Option<String> {
        let PersonsVerdict { reason, judge_passed } = self.person.as_ref()?;
        let (verb, outcome) = (
            if *judge_passed == self.passed { "confirmed" } else { "overruled" },
            if self.passed { "passes" } else { "fails" },
        );
        Some(format!("a person {verb} the judge, so it {outcome}: {reason}"))
    }

    pub fn is_bonus(&self) -> bool {
        self.is_optional && self.weight == Some(0.0)
    }
}
