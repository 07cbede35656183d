//! What a check decides.

use serde::{Deserialize, Serialize};

use crate::problem::Location;
use crate::statistics::Rate;
use crate::suite::{Check, Rule};

/// Whether a claim holds, and how we know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub passed: bool,
    pub evidence: String,
    /// The passage that a judge cites.
    pub quote: Option<String>,
    /// From 0 to 2, for a criterion.
    pub score: Option<u8>,
    /// How many of the judge's answers agree with it, if there were several.
    pub votes: Option<Rate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub text: String,
    pub passed: bool,
    pub evidence: String,
    /// Whether a model decided.
    pub judged: bool,
    /// How many of the judge's answers agree with it, if the judge was asked several times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub votes: Option<Rate>,
    /// Whether the check is only about a skill being loaded, and says nothing of the result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_about_loading: bool,
    /// Where the check was written, if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

impl Finding {
    pub(super) fn new(passed: bool, evidence: impl Into<String>) -> Self {
        Self { passed, evidence: evidence.into(), quote: None, score: None, votes: None }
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
            is_about_loading: check.rule.is_about_loading(),
            location: (!finding.passed).then(|| check.origin.location()),
        }
    }
}
