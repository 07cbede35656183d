//! What a test came to, as its recording keeps it. With that, git's history of the recordings is a
//! history of results.

use std::collections::HashMap;

use json::Value;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::file::join_lines;
use crate::model::Usage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TestResult {
    pub passed: bool,
    pub checks: Vec<CheckRate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckRate {
    pub check: String,
    /// In how many attempts it held, `of` those in which it was decided.
    pub passed: u32,
    pub of: u32,
}

/// The little that a history needs of a recording. Reading only this is many times quicker.
#[derive(Clone, Debug)]
pub(crate) struct Glance {
    pub test: String,
    /// `None` in an older recording, which knows only what the judge said.
    pub passed: Option<bool>,
    pub checks: Vec<CheckRate>,
    pub is_kept: bool,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

impl TestResult {
    pub fn of_trigger(should_trigger: bool, passed: bool) -> Self {
        let check = if should_trigger { "the skill is loaded" } else { "the skill is not loaded" };
        Self { passed, checks: vec![CheckRate::once(check.to_owned(), passed)] }
    }

    /// `None` if no attempt has decided `check`.
    pub fn holds(&self, check: &str) -> Option<bool> {
        self.checks.iter().find(|own| own.check == check).map(CheckRate::holds)
    }
}

impl CheckRate {
    /// What results call the checks with these `titles`. A title that comes again gets a number, or
    /// a check that fails would be counted together with a namesake that passes.
    pub fn names(titles: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
        let mut seen: HashMap<String, u32> = HashMap::new();
        titles.into_iter().map(move |title| {
            let times = *seen.entry(title.clone()).and_modify(|times| *times += 1).or_insert(1);
            if times == 1 { title } else { format!("{title} ({times})") }
        })
    }

    pub fn once(check: String, passed: bool) -> Self {
        Self { check, passed: passed.into(), of: 1 }
    }

    pub fn add(&mut self, passed: bool) {
        self.passed += u32::from(passed);
        self.of += 1;
    }

    pub fn holds(&self) -> bool {
        self.passed == self.of
    }
}

impl Glance {
    /// `None` if it is no recording.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct File {
            test: String,
            result: Option<Value>,
            transcript: Bill,
            verdicts: Vec<Said>,
            #[serde(default)]
            kept_over: Vec<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct Bill {
            usage: Option<Usage>,
            cost_usd: Option<f64>,
        }
        #[derive(Deserialize)]
        struct Said {
            check: Value,
            passed: bool,
        }
        let File { test, result, transcript, verdicts, kept_over } =
            json::from_slice(bytes).ok()?;
        let result: Option<TestResult> =
            result.and_then(|result| json::from_value(join_lines(result)).ok());
        let judged = |said: Said| {
            Some(CheckRate::once(join_lines(said.check).as_str()?.to_owned(), said.passed))
        };
        Some(Self {
            test,
            passed: result.as_ref().map(|result| result.passed),
            checks: result.map_or_else(
                || verdicts.into_iter().filter_map(judged).collect(),
                |result| result.checks,
            ),
            is_kept: !kept_over.is_empty(),
            tokens: transcript.usage.map(Usage::total),
            cost_usd: transcript.cost_usd,
        })
    }
}
