//! How a test's behaviour differs between two versions of its skill.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::record::{AttemptRecord, Record, rates_of};
use crate::model::Cost;
use crate::problem::{count, short_list, shorten};
use crate::recording::{CheckRate, Recording};

/// A test on one version: its checks over all attempts, and what its first attempt did.
pub(crate) struct Behaviour {
    pub checks: Vec<CheckRate>,
    /// Whether the test passed as a whole, if that is known.
    passed: Option<bool>,
    attempt: AttemptRecord,
}

/// Each pair is the old value and the new one.
#[derive(Default, Serialize)]
pub(crate) struct BehaviourChange {
    pub test: String,
    /// The checks that fail now, and did better or were not there before.
    pub newly_failing: Vec<String>,
    pub newly_fixed: Vec<String>,
    pub skills_loaded: Option<[Vec<String>; 2]>,
    /// How often each tool was called, where that differs.
    pub tools: BTreeMap<String, [usize; 2]>,
    /// `added`, `changed` or `removed`.
    pub files: BTreeMap<String, &'static str>,
    pub answer: Option<[String; 2]>,
    pub tokens: [Option<u64>; 2],
    pub cost_usd: [Option<f64>; 2],
}

impl Behaviour {
    /// `None` if every attempt erred.
    pub fn of_attempts(attempts: &[AttemptRecord]) -> Option<Self> {
        let attempt = attempts.iter().find(|attempt| attempt.errors.is_empty())?.clone();
        Some(Self { checks: rates_of(attempts), passed: None, attempt })
    }

    pub fn of_recording(recording: &Recording) -> Self {
        let judged = || {
            recording
                .verdicts
                .iter()
                .map(|verdict| CheckRate::once(verdict.check.clone(), verdict.passed))
                .collect()
        };
        let checks = recording.result.as_ref().map_or_else(judged, |result| result.checks.clone());
        let attempt = AttemptRecord::of(&recording.transcript, Some(&recording.files));
        Self {
            checks,
            passed: recording.result.as_ref().map(|result| result.passed),
            attempt: AttemptRecord { output: recording.transcript.output.clone(), ..attempt },
        }
    }
}

impl BehaviourChange {
    /// From the baseline of a case to the skill as it is.
    pub fn of_record(record: &Record) -> Option<Self> {
        let of = |attempts: &[AttemptRecord]| {
            Some(Behaviour {
                passed: Some(record.is_enough(attempts)),
                ..Behaviour::of_attempts(attempts)?
            })
        };
        let (baseline, mut old) = (record.baseline.as_ref()?, of(record.baseline_attempts())?);
        old.checks.retain(|rate| !baseline.new_checks.contains(&rate.check));
        Some(Self::between(record.name.clone(), Some(&old), &of(&record.attempts)?))
    }

    /// Without an `old` one, the test is new, and only its failing checks are of interest.
    pub fn between(test: String, old: Option<&Behaviour>, new: &Behaviour) -> Self {
        let before = |check: &CheckRate| old?.checks.iter().find(|old| old.check == check.check);
        // A check that failed now and then is no excuse for one that always fails, or for a test that does.
        let is_broken =
            old.is_some_and(|old| old.passed == Some(true)) && new.passed == Some(false);
        let is_worse = |check: &CheckRate| {
            before(check)
                .is_none_or(|old| is_broken || old.holds() || (old.passed > 0 && check.passed == 0))
        };
        let those = |wanted: &dyn Fn(&CheckRate) -> bool| {
            new.checks
                .iter()
                .filter(|check| wanted(check))
                .map(|check| check.check.clone())
                .collect()
        };
        let checks = Self {
            test,
            newly_failing: those(&|check| !check.holds() && is_worse(check)),
            newly_fixed: those(&|check| {
                check.holds() && before(check).is_some_and(|old| !old.holds())
            }),
            ..Self::default()
        };
        let Some(old) = old else { return checks };
        let both = [&old.attempt, &new.attempt];
        let calls = |tool: &String| {
            (
                tool.clone(),
                both.map(|attempt| attempt.calls_by_tool.get(tool).copied().unwrap_or(0)),
            )
        };
        let file = |path: &String| {
            let [old, new] =
                both.map(|attempt| Some((attempt.files.get(path)?, attempt.file_hashes.get(path))));
            (old != new).then(|| {
                (
                    path.clone(),
                    if old.is_none() {
                        "added"
                    } else if new.is_none() {
                        "removed"
                    } else {
                        "changed"
                    },
                )
            })
        };
        Self {
            skills_loaded: differing(both.map(|attempt| attempt.skills_loaded.clone())),
            tools: both
                .iter()
                .flat_map(|attempt| attempt.calls_by_tool.keys())
                .map(calls)
                .filter(|(_, [old, new])| old != new)
                .collect(),
            files: both.iter().flat_map(|attempt| attempt.files.keys()).filter_map(file).collect(),
            answer: differing(both.map(|attempt| attempt.output.trim().to_owned())),
            tokens: both.map(|attempt| Some(attempt.usage?.total())),
            cost_usd: both.map(|attempt| attempt.cost_usd),
            ..checks
        }
    }

    pub fn is_empty(&self) -> bool {
        self.newly_failing.is_empty() && self.newly_fixed.is_empty() && self.details().is_empty()
    }

    /// Everything but the checks, in words.
    pub fn details(&self) -> Vec<String> {
        let skills = |names: &Vec<String>| {
            if names.is_empty() { "none".to_owned() } else { short_list(names) }
        };
        let tools = Vec::from_iter(
            self.tools.iter().map(|(tool, [old, new])| format!("`{tool}` {old} → {new}")),
        );
        let mut lines = Vec::from_iter(
            self.skills_loaded
                .as_ref()
                .map(|[old, new]| format!("skills loaded: {} → {}", skills(old), skills(new))),
        );
        lines.extend((!tools.is_empty()).then(|| format!("tool calls: {}", tools.join(", "))));
        for verb in BTreeSet::from_iter(self.files.values()) {
            lines.push(format!(
                "files {verb}: {}",
                short_list(self.files.iter().filter(|(_, own)| *own == verb).map(|(path, _)| path))
            ));
        }
        lines.extend(
            self.answer.as_ref().map(|[old, new]| format!("answer: {}", where_they_part(old, new))),
        );
        lines.extend(bill(std::slice::from_ref(self)));
        lines
    }

    /// The checks of all `changes` that fail now, and then those that are fixed: each kind with its
    /// title, and each check with its test.
    pub fn checks_in(changes: &[Self]) -> [(String, Vec<(&str, &str)>); 2] {
        let kind = |words: &str, checks: fn(&Self) -> &Vec<String>| {
            let all =
                Vec::from_iter(changes.iter().flat_map(|change| {
                    checks(change).iter().map(|check| (&*change.test, &**check))
                }));
            (format!("{} {words}", count(all.len(), "check")), all)
        };
        [
            kind("newly failing", |change| &change.newly_failing),
            kind("newly fixed", |change| &change.newly_fixed),
        ]
    }

    /// All of `changes` as text: the checks first, and then what else differs in each test.
    pub fn paragraphs(changes: &[Self]) -> Vec<String> {
        let checks = Some(Self::check_lines(changes).join("\n")).filter(|text| !text.is_empty());
        let details = changes
            .iter()
            .map(|change| (&change.test, change.details()))
            .filter(|(_, lines)| !lines.is_empty());
        checks
            .into_iter()
            .chain(details.map(|(test, lines)| format!("{test}\n  {}", lines.join("\n  "))))
            .collect()
    }

    /// The checks of all `changes`, as lines of text.
    pub fn check_lines(changes: &[Self]) -> Vec<String> {
        let kinds = Self::checks_in(changes).into_iter().filter(|(_, checks)| !checks.is_empty());
        let line = |(test, check): (&str, &str)| format!("  {test}: {}", shorten(check, 200));
        kinds
            .flat_map(|(title, checks)| [title].into_iter().chain(checks.into_iter().map(line)))
            .collect()
    }
}

/// What `changes` make of the tokens and the cost, if anything.
pub(crate) fn bill(changes: &[BehaviourChange]) -> Option<String> {
    let tokens = changes
        .iter()
        .filter_map(|change| change.tokens[0].zip(change.tokens[1]))
        .fold([0, 0], |[a, b], (old, new)| [a + old, b + new]);
    let usd = changes
        .iter()
        .filter_map(|change| change.cost_usd[0].zip(change.cost_usd[1]))
        .fold([0.0, 0.0], |[a, b], (old, new)| [a + old, b + new]);
    let parts = [
        differing(tokens).map(|[old, new]| format!("tokens: {old} → {new}")),
        differing(usd.map(|usd| Cost::from(Some(usd)).to_string()))
            .map(|[old, new]| format!("cost: {old} → {new}")),
    ];
    parts.into_iter().flatten().reduce(|tokens, cost| format!("{tokens}; {cost}"))
}

fn differing<T: PartialEq>(pair: [T; 2]) -> Option<[T; 2]> {
    (pair[0] != pair[1]).then_some(pair)
}

/// Both texts, from a few words before their first difference.
fn where_they_part(old: &str, new: &str) -> String {
    let words = [old, new].map(|text| Vec::from_iter(text.split_whitespace()));
    let start = words[0]
        .iter()
        .zip(&words[1])
        .take_while(|(old, new)| old == new)
        .count()
        .saturating_sub(3);
    let [old, new] = words.map(|words| {
        format!("“{}{}”", if start > 0 { "…" } else { "" }, shorten(&words[start..].join(" "), 80))
    });
    format!("{old} → {new}")
}
