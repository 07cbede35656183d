//! What a model proposes for a suite, and how much of it can be used.

use std::collections::HashSet;

use json::{Map, Value, json};
use serde::Deserialize;

use super::office;
use crate::document::json_objects;
use crate::files::InnerPath;
use crate::problem::{Problem, Result, shorten};
use crate::settings::Project;
use crate::suite::is_check_without_command;
use crate::tally::CheckChange;

pub(super) const JUDGED: &str = "judge";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ProposedCase {
    pub id: String,
    pub prompt: String,
    pub replies: Vec<String>,
    pub files: Vec<ProposedFile>,
    pub checks: Vec<ProposedCheck>,
    /// The case's `mcp_mocks`.
    #[serde(skip)]
    pub mocks: Vec<Value>,
    /// The part of the skill that no other case tests.
    #[serde(skip)]
    pub added_for: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ProposedFile {
    pub path: String,
    pub content: String,
    /// The content of a file that is stored beside the suite, and not in it.
    #[serde(skip)]
    pub stored: Option<Vec<u8>>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct ProposedCheck {
    pub kind: String,
    pub path: String,
    pub text: String,
    /// The user turn after which the check applies, or 0 for the end of the conversation.
    pub after_turn: usize,
    /// Any further arguments, as a JSON object.
    pub arguments: String,
    /// How the check did without the skill and with it, once it has been tried.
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
    let case = object(
        json!({"id": text, "prompt": text, "replies": list(&text), "files": list(&file), "checks": list(&check_schema())}),
    );
    object(json!({"cases": list(&case)}))
}

pub(super) fn checks_schema() -> Value {
    object(json!({"checks": list(&check_schema())}))
}

fn check_schema() -> Value {
    let text = json!({"type": "string"});
    object(
        json!({"kind": text, "path": text, "text": text, "after_turn": {"type": "integer"}, "arguments": text}),
    )
}

pub(super) fn queries_schema() -> Value {
    let texts = list(&json!({"type": "string"}));
    object(json!({"should_trigger": texts, "near_misses": texts}))
}

/// The usable cases in a model's `answer`, and how many cases and checks are not.
pub(super) fn cases_in(answer: &str, project: &Project) -> (Vec<ProposedCase>, usize) {
    let proposed = object_with("cases", answer)["cases"].as_array().cloned().unwrap_or_default();
    let (mut cases, mut left_out) = (Vec::new(), 0);
    for case in proposed {
        let mut case: ProposedCase = json::from_value(case).unwrap_or_default();
        let checks = case.checks.len();
        case.replies.retain(|reply| !reply.trim().is_empty());
        case.keep_usable_checks(project);
        if case.prompt.trim().is_empty()
            || case.checks.is_empty()
            || !case.files.iter_mut().all(ProposedFile::make)
        {
            left_out += 1;
        } else {
            left_out += checks - case.checks.len();
            cases.push(case);
        }
    }
    (cases, left_out)
}

pub(super) fn checks_in(answer: &str) -> Vec<ProposedCheck> {
    let proposed = object_with("checks", answer)["checks"].as_array().cloned().unwrap_or_default();
    proposed.into_iter().filter_map(|check| json::from_value(check).ok()).collect()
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

pub(super) fn with_checks(answer: &str) -> Result<String> {
    accept(answer, !checks_in(answer).is_empty(), "a check")
}

pub(super) fn with_cases(answer: &str, project: &Project) -> Result<String> {
    accept(answer, !cases_in(answer, project).0.is_empty(), "a case that has a prompt and a check")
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

impl ProposedCase {
    /// No check may run a command, since nobody has read the draft when it is first run.
    pub fn keep_usable_checks(&mut self, project: &Project) {
        self.checks.dedup();
        self.checks
            .iter_mut()
            .filter(|check| check.after_turn > self.replies.len())
            .for_each(|check| check.after_turn = 0);
        self.checks.retain(|check| {
            check.written().is_some_and(|written| is_check_without_command(&written, project))
        });
    }
}

impl ProposedFile {
    /// Builds the document that the text describes, if it is one. Returns whether the file can be used.
    fn make(&mut self) -> bool {
        // A hidden folder could hold settings for the agent, or take the place of the skill.
        let is_allowed =
            |path: &InnerPath| !path.as_str().starts_with('.') || !path.as_str().contains('/');
        let Some(path) = InnerPath::parse(&self.path).ok().filter(is_allowed) else { return false };
        self.stored = match &*path.as_str().rsplit('.').next().unwrap_or_default().to_lowercase() {
            "xlsx" => office::workbook(&self.content).ok(),
            "docx" => office::word_file(&self.content).ok(),
            _ => return true,
        };
        self.stored.is_some()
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

    /// The check as a suite has it. `None` if its `arguments` are no object.
    pub fn written(&self) -> Option<Value> {
        let (text, mut check) = (self.text.trim(), Map::new());
        if self.kind == JUDGED {
            return Some(if self.after_turn == 0 {
                text.into()
            } else {
                json!({"text": text, "after_turn": self.after_turn})
            });
        }
        let needs_text =
            !["exists", "is_json", "schema"].iter().any(|ending| self.kind.ends_with(ending));
        let value = self
            .text
            .parse::<u64>()
            .ok()
            .filter(|_| self.kind.starts_with("max_"))
            .map_or_else(|| self.text.as_str().into(), Value::from);
        check.insert("type".to_owned(), self.kind.as_str().into());
        check.extend(
            (!self.path.is_empty() && !self.kind.starts_with("output_"))
                .then(|| ("path".to_owned(), self.path.as_str().into())),
        );
        check.extend((needs_text && !self.text.is_empty()).then(|| ("value".to_owned(), value)));
        if !self.arguments.trim().is_empty() {
            check.extend(json::from_str::<Map<String, Value>>(&self.arguments).ok()?);
        }
        check.extend(
            (self.after_turn > 0).then(|| ("after_turn".to_owned(), self.after_turn.into())),
        );
        Some(check.into())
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
