//! What a model proposes for a suite, and how much of it can be used.

use std::collections::HashSet;

use json::{Value, json};
use serde::Deserialize;

use crate::document::json_objects;
use crate::files::InnerPath;
use crate::problem::{Problem, Result, shorten};
use crate::suite::PathPattern;
use crate::tally::CheckChange;

/// None of these runs a command, since nobody has read the draft when it is first run.
const KINDS: [&str; 5] =
    [JUDGED, "file_exists", "file_contains", "output_contains", "output_not_contains"];
pub(super) const JUDGED: &str = "judge";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ProposedCase {
    pub id: String,
    pub prompt: String,
    pub files: Vec<ProposedFile>,
    pub checks: Vec<ProposedCheck>,
    /// The section that no other case tests.
    #[serde(skip)]
    pub added_for: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ProposedFile {
    pub path: String,
    pub content: String,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct ProposedCheck {
    pub kind: String,
    pub path: String,
    pub text: String,
    /// How it did without the skill and with it, once it has been tried.
    #[serde(skip)]
    pub trial: Option<CheckChange>,
}

/// When a check passes: with the skill, without it, or both.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CheckEffect {
    Untried,
    OnlyWithSkill,
    EitherWay,
    OnlyWithout,
    Never,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ProposedQueries {
    pub should_trigger: Vec<String>,
    pub near_misses: Vec<String>,
}

pub(super) fn cases_schema() -> Value {
    let text = json!({"type": "string"});
    let file = object(json!({"path": text, "content": text}));
    let check =
        object(json!({"kind": {"type": "string", "enum": KINDS}, "path": text, "text": text}));
    let case =
        object(json!({"id": text, "prompt": text, "files": list(&file), "checks": list(&check)}));
    object(json!({"cases": list(&case)}))
}

pub(super) fn queries_schema() -> Value {
    let texts = list(&json!({"type": "string"}));
    object(json!({"should_trigger": texts, "near_misses": texts}))
}

/// The usable cases in a model's `answer`, and how many cases and checks are not.
pub(super) fn cases_in(answer: &str) -> (Vec<ProposedCase>, usize) {
    let proposed = object_with("cases", answer)["cases"].as_array().cloned().unwrap_or_default();
    let (mut cases, mut left_out) = (Vec::new(), 0);
    for case in proposed {
        let mut case: ProposedCase = json::from_value(case).unwrap_or_default();
        case.checks.dedup();
        let checks = case.checks.len();
        case.checks.retain(ProposedCheck::is_usable);
        if case.prompt.trim().is_empty()
            || case.checks.is_empty()
            || !case.files.iter().all(ProposedFile::is_usable)
        {
            left_out += 1;
        } else {
            left_out += checks - case.checks.len();
            cases.push(case);
        }
    }
    (cases, left_out)
}

/// Each query in a model's `answer` once, and none that has both labels.
pub(super) fn queries_in(answer: &str) -> ProposedQueries {
    let mut queries: ProposedQueries =
        json::from_value(object_with("should_trigger", answer)).unwrap_or_default();
    let plain = |query: &String| query.trim().to_lowercase();
    let positive = HashSet::<String>::from_iter(queries.should_trigger.iter().map(plain));
    let mut seen = HashSet::<String>::from_iter(
        queries.near_misses.iter().map(plain).filter(|query| positive.contains(query)),
    );
    for list in [&mut queries.should_trigger, &mut queries.near_misses] {
        list.retain(|query| !query.trim().is_empty() && seen.insert(plain(query)));
    }
    queries
}

pub(super) fn with_cases(answer: &str) -> Result<String> {
    accept(answer, !cases_in(answer).0.is_empty(), "a case that has a prompt and a check")
}

pub(super) fn with_queries(answer: &str) -> Result<String> {
    let ProposedQueries { should_trigger, near_misses } = queries_in(answer);
    accept(answer, should_trigger.len() + near_misses.len() > 0, "a query")
}

fn accept(answer: &str, is_usable: bool, wanted: &str) -> Result<String> {
    if is_usable {
        return Ok(answer.to_owned());
    }
    Err(Problem::new(format!("the model's answer is not JSON with {wanted}"))
        .note(format!("it said: {}", shorten(answer, 200)))
        .note("try again, or set another `judge_model`"))
}

fn object_with(key: &str, answer: &str) -> Value {
    json_objects(answer).into_iter().rfind(|object| object[key].is_array()).unwrap_or_default()
}

impl ProposedFile {
    /// A hidden folder could hold settings for the agent, or take the place of the skill.
    fn is_usable(&self) -> bool {
        InnerPath::parse(&self.path)
            .is_ok_and(|path| !path.as_str().starts_with('.') || !path.as_str().contains('/'))
    }
}

impl ProposedCheck {
    pub fn effect(&self) -> CheckEffect {
        match self.trial.as_ref().map(|trial| [trial.new.is_full(), trial.old.is_full()]) {
            Some([true, false]) => CheckEffect::OnlyWithSkill,
            Some([true, true]) => CheckEffect::EitherWay,
            Some([false, true]) => CheckEffect::OnlyWithout,
            Some([false, false]) => CheckEffect::Never,
            None => CheckEffect::Untried,
        }
    }

    pub fn needs_path(&self) -> bool {
        self.kind.starts_with("file_")
    }

    pub fn needs_text(&self) -> bool {
        self.kind != "file_exists"
    }

    fn is_usable(&self) -> bool {
        KINDS.contains(&&*self.kind)
            && (!self.needs_path() || PathPattern::parse(&self.path).is_ok())
            && (!self.needs_text() || !self.text.trim().is_empty())
    }
}

fn object(properties: Value) -> Value {
    let required =
        Vec::from_iter(properties.as_object().into_iter().flat_map(|fields| fields.keys()));
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn list(items: &Value) -> Value {
    json!({"type": "array", "items": items})
}
