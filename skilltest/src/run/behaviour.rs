//! How a test's behaviour differs between two versions of its skill.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::record::{AttemptRecord, Record};
use crate::document::document_changes;
use crate::files::InnerPath;
use crate::model::Cost;
use crate::problem::{short_list, shorten};
use crate::recording::Recording;
use crate::tally::{CheckChange, Trend};

/// Each pair is the old value and the new one.
#[derive(Default, Serialize)]
pub(crate) struct BehaviourChange {
    pub test: String,
    /// The checks that do otherwise, with both counts.
    pub checks: Vec<CheckChange>,
    /// The titles of those that have regressed, or that are new and fail.
    pub newly_failing: Vec<String>,
    /// The titles of those that are confirmed as fixed.
    pub newly_fixed: Vec<String>,
    pub model: Option<[String; 2]>,
    pub skills_loaded: Option<[Vec<String>; 2]>,
    /// How often each tool was called, where that differs.
    pub tools: BTreeMap<String, [usize; 2]>,
    /// `added`, `changed` or `removed`.
    pub files: BTreeMap<String, &'static str>,
    /// What differs in the text and the formatting of each changed document.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub documents: BTreeMap<String, Vec<String>>,
    pub answer: Option<[String; 2]>,
    pub tokens: [Option<u64>; 2],
    pub cost_usd: [Option<f64>; 2],
}

/// The checks of several tests that have the same trend.
pub(crate) struct CheckGroup<'a> {
    pub trend: Trend,
    /// Each with the name of its test.
    pub checks: Vec<(&'a str, &'a CheckChange)>,
}

impl CheckGroup<'_> {
    pub fn heading(&self) -> String {
        self.trend.heading(self.checks.len())
    }
}

impl BehaviourChange {
    /// From the baseline of a test to the skill as it is.
    pub fn of_record(record: &Record) -> Option<Self> {
        let [old, new] = [record.baseline_attempts(), &record.attempts]
            .map(|attempts| attempts.iter().find(|attempt| attempt.errors.is_empty()));
        Some(Self::of(record.name.clone(), record.check_changes(), Some([old?, new?])))
    }

    /// `attempts` are the first on each version, if both have one.
    pub fn of(
        test: String,
        mut checks: Vec<CheckChange>,
        attempts: Option<[&AttemptRecord; 2]>,
    ) -> Self {
        checks.retain(|check| check.trend != Trend::Same);
        let change = Self {
            test,
            newly_failing: titles_with(&checks, &[Trend::Regressed, Trend::New]),
            newly_fixed: titles_with(&checks, &[Trend::Fixed]),
            checks,
            ..Self::default()
        };
        let Some(both @ [old, new]) = attempts else { return change };
        Self {
            model: old
                .model
                .clone()
                .zip(new.model.clone())
                .and_then(|models| differing(models.into())),
            skills_loaded: differing(both.map(|attempt| attempt.skills_loaded.clone())),
            tools: compare_tools(both),
            files: compare_files(both),
            answer: differing(both.map(|attempt| attempt.output.trim().to_owned())),
            tokens: both.map(|attempt| Some(attempt.usage?.total())),
            cost_usd: both.map(|attempt| attempt.cost_usd),
            ..change
        }
    }

    /// Compares the changed documents by their content. `both` must have their large files.
    pub fn with_documents(mut self, both: [&Recording; 2], max_unpacked_bytes: u64) -> Self {
        for path in self.files.clone().into_keys().filter_map(|path| InnerPath::parse(&path).ok()) {
            let [old, new] = both.map(|recording| recording.files.get(&path)?.entry()?.content());
            match old
                .zip(new)
                .and_then(|contents| document_changes(contents.into(), max_unpacked_bytes))
            {
                Some(lines) if lines.is_empty() => drop(self.files.remove(path.as_str())),
                Some(lines) => drop(self.documents.insert(path.to_string(), lines)),
                None => {}
            }
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.checks.is_empty() && self.details().is_empty()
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
            self.model.as_ref().map(|[old, new]| format!("model: `{old}` → `{new}`")),
        );
        lines.extend(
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
        for (path, changes) in &self.documents {
            lines.extend(changes.iter().map(|change| format!("`{path}`: {change}")));
        }
        lines.extend(
            self.answer.as_ref().map(|[old, new]| format!("answer: {}", where_they_part(old, new))),
        );
        lines.extend(bill(std::slice::from_ref(self)));
        lines
    }

    /// The checks of all `changes` by their trends, regressions first.
    pub fn groups(changes: &[Self]) -> Vec<CheckGroup<'_>> {
        let mut groups: BTreeMap<Trend, Vec<_>> = BTreeMap::new();
        for Self { test, checks, .. } in changes {
            checks
                .iter()
                .for_each(|check| groups.entry(check.trend).or_default().push((&**test, check)));
        }
        groups.into_iter().map(|(trend, checks)| CheckGroup { trend, checks }).collect()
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
        let mut lines = Vec::new();
        for group in Self::groups(changes) {
            lines.push(group.heading());
            for (test, check) in group.checks {
                lines.push(format!(
                    "  {test}: {} ({})",
                    shorten(&check.title, 200),
                    check.counts()
                ));
            }
        }
        lines
    }
}

fn titles_with(checks: &[CheckChange], trends: &[Trend]) -> Vec<String> {
    checks
        .iter()
        .filter(|check| trends.contains(&check.trend))
        .map(|check| check.title.clone())
        .collect()
}

fn compare_tools(both: [&AttemptRecord; 2]) -> BTreeMap<String, [usize; 2]> {
    let tools = both.iter().flat_map(|attempt| attempt.calls_by_tool.keys());
    let calls =
        |tool: &String| both.map(|attempt| attempt.calls_by_tool.get(tool).copied().unwrap_or(0));
    tools.filter_map(|tool| Some((tool.clone(), differing(calls(tool))?))).collect()
}

fn compare_files(both: [&AttemptRecord; 2]) -> BTreeMap<String, &'static str> {
    let verb = |path: &String| match both
        .map(|attempt| Some((attempt.files.get(path)?, attempt.file_hashes.get(path))))
    {
        [old, new] if old == new => None,
        [None, _] => Some("added"),
        [_, None] => Some("removed"),
        _ => Some("changed"),
    };
    let paths = both.iter().flat_map(|attempt| attempt.files.keys());
    paths.filter_map(|path| Some((path.clone(), verb(path)?))).collect()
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
