//! Says what a key such as `forbidden_tools` means for the checks under it.

use crate::document::Node;

/// What the checks under a key ask for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Demand {
    Expected,
    Required,
    Bonus,
    Forbidden,
}

/// A known key is one of these prefixes, alone or followed by one of the `SUBJECTS`.
const OPENINGS: &[(Demand, &[&str])] = &[
    (
        Demand::Expected,
        &[
            "expect",
            "expected",
            "expectations",
            "assert",
            "assertions",
            "check",
            "checks",
            "criteria",
            "should",
            "judge",
            "rubric",
            "success",
            "acceptance",
            "global",
            "grading",
            "evaluation",
            "pass",
        ],
    ),
    (Demand::Required, &["must", "required"]),
    (Demand::Bonus, &["bonus", "optional", "nice_to_have"]),
    (
        Demand::Forbidden,
        &[
            "must_not",
            "must_never",
            "must_avoid",
            "should_not",
            "should_never",
            "should_avoid",
            "not_expected",
            "unexpected",
            "forbid",
            "forbidden",
            "avoid",
            "anti",
            "prohibited",
            "disallowed",
            "banned",
        ],
    ),
];

/// Words that may follow a prefix in `OPENINGS`. None of them can reverse the prefix's meaning.
const SUBJECTS: &[&str] = &[
    "actions",
    "answer",
    "assertions",
    "behavior",
    "behaviors",
    "behaviour",
    "behaviours",
    "checks",
    "commands",
    "contain",
    "contains",
    "content",
    "criteria",
    "do",
    "files",
    "have",
    "include",
    "keywords",
    "mention",
    "output",
    "outputs",
    "patterns",
    "phrases",
    "repo_state",
    "response",
    "result",
    "say",
    "skill",
    "skills",
    "strings",
    "terms",
    "tool",
    "tools",
    "use",
    "words",
];

/// A key with a word that starts with one of these is meant to hold checks. These lists only detect
/// such keys; what their checks demand comes from `OPENINGS`.
const ABOUT_CHECKS: &[&str] = &[
    "expect",
    "assert",
    "check",
    "criteri",
    "must",
    "should",
    "judge",
    "rubric",
    "required",
    "success",
    "acceptance",
    "bonus",
    "optional",
    "nice",
];
const ABOUT_PROHIBITIONS: &[&str] =
    &["forbid", "avoid", "anti", "prohibit", "disallow", "banned", "reject", "unexpected"];
const NEGATIONS: &[&str] = &["not", "no", "never"];

/// A key with one of these words is about the case's setup or grading, and holds no checks.
const OTHER_MATTERS: &[&str] = &[
    "env",
    "model",
    "threshold",
    "score",
    "rate",
    "mode",
    "type",
    "trigger",
    "fail",
    "failure",
    "checkout",
    "checksum",
    "checkpoint",
];

/// A key that is named like a list of checks, with the keys above it if it is nested.
pub(super) struct Heading {
    pub key: String,
    pub words: Vec<String>,
    /// `None` if the key does not follow from `OPENINGS` and `SUBJECTS`.
    pub demand: Option<Demand>,
}

impl Heading {
    pub fn of(key: &str) -> Option<Self> {
        let heading = Self { key: key.to_owned(), words: words(key), demand: demand_of(key) };
        let is_about_checks =
            heading.has_start(ABOUT_CHECKS) || heading.has_start(ABOUT_PROHIBITIONS);
        (is_about_checks && !key.starts_with('_') && !heading.has(OTHER_MATTERS)).then_some(heading)
    }

    /// The heading of `key` in the mapping under this one.
    pub fn nested(&self, key: &str) -> Self {
        let demand = match (self.demand, demand_of(key)) {
            (outer, _) if Node::is_one_of(key, SUBJECTS) => outer,
            (Some(Demand::Expected), inner) => inner,
            (Some(Demand::Required), inner @ Some(Demand::Forbidden)) => inner,
            _ => None,
        };
        Self {
            key: format!("{}.{key}", self.key),
            words: [self.words.clone(), words(key)].concat(),
            demand,
        }
    }

    /// Whether this unknown key is a plain `expect…` with no negation, so that the judge can be
    /// given its sentences together with the key.
    pub fn is_plain_expectation(&self) -> bool {
        self.words.first().is_some_and(|word| word == "expect" || word == "expected")
            && !self.has_start(ABOUT_PROHIBITIONS)
            && !self.has(NEGATIONS)
    }

    pub fn has(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&&**word))
    }

    fn has_start(&self, starts: &[&str]) -> bool {
        self.words.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }
}

fn demand_of(key: &str) -> Option<Demand> {
    let words = words(key);
    (1..=words.len()).find_map(|length| {
        let (opening, subject) = (words[..length].concat(), words[length..].concat());
        let (demand, _) = OPENINGS.iter().find(|(_, names)| Node::is_one_of(&opening, names))?;
        (subject.is_empty() || Node::is_one_of(&subject, SUBJECTS)).then_some(*demand)
    })
}

/// Splits a key into lower-case words: `mustNot` and `must_not` both give `must` and `not`.
pub(super) fn words(key: &str) -> Vec<String> {
    let (mut spaced, mut is_after_small) = (String::new(), false);
    for letter in key.chars() {
        spaced.extend((letter.is_uppercase() && is_after_small).then_some(' '));
        spaced.extend(letter.to_lowercase());
        is_after_small = letter.is_lowercase();
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
