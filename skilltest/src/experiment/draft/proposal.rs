//! What a model proposes for a suite, and how much of it can be used.

use json::{Value, json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::InnerPath;
use crate::problem::{Problem, Result};
use crate::suite::PathPattern;

/// None of these runs a command, since nobody has read the draft when it is first run.
const KINDS: [&str; 5] =
    [JUDGED, "file_exists", "file_contains", "output_contains", "output_not_contains"];
pub(super) const JUDGED: &str = "judge";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ProposedCase {
    pub id: String,
    pub prompt: String,
    pub files: Vec<ProposedFile>,
    pub checks: Vec<ProposedCheck>,
    /// Comments for whoever reads the suite.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ProposedFile {
    pub path: String,
    pub content: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ProposedCheck {
    pub kind: String,
    pub path: String,
    pub text: String,
    /// What running it has shown to be wrong with it.
    #[serde(skip)]
    pub flaw: Option<&'static str>,
}

#[derive(Default, Serialize, Deserialize)]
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

/// The usable cases in a model's `answer`, as JSON.
pub(super) fn cases_in(answer: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Cases {
        cases: Vec<ProposedCase>,
    }
    let mut cases = parse::<Cases>(answer)?.cases;
    for case in &mut cases {
        // A hidden folder could hold settings for the agent, or take the place of the skill.
        case.files.retain(|file| {
            InnerPath::parse(&file.path)
                .is_ok_and(|path| !path.as_str().starts_with('.') || !path.as_str().contains('/'))
        });
        case.checks.retain(ProposedCheck::is_usable);
        case.checks.dedup();
    }
    cases.retain(|case| !case.prompt.trim().is_empty() && !case.checks.is_empty());
    if cases.is_empty() {
        Err(Problem::new("it has no case with a prompt and a check"))
    } else {
        Ok(json!(cases).to_string())
    }
}

/// Likewise. A query is kept once, with its first label.
pub(super) fn queries_in(answer: &str) -> Result<String> {
    let (mut queries, mut seen) =
        (parse::<ProposedQueries>(answer)?, std::collections::HashSet::new());
    for list in [&mut queries.should_trigger, &mut queries.near_misses] {
        list.retain(|query| !query.trim().is_empty() && seen.insert(query.trim().to_lowercase()));
    }
    if seen.is_empty() {
        Err(Problem::new("it has no query"))
    } else {
        Ok(json!(queries).to_string())
    }
}

pub(super) fn parse<T: DeserializeOwned>(answer: &str) -> Result<T> {
    let end = answer.rfind(['}', ']']).map_or(answer.len(), |at| at + 1);
    let start = answer[..end].find(['{', '[']).unwrap_or(0);
    json::from_str(&answer[start..end])
        .map_err(|error| Problem::new(format!("it is not the JSON that was asked for: {error}")))
}

impl ProposedCheck {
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
