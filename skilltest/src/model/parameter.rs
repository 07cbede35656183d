//! The optional parts of a request. Models differ in which they accept, and a list would go out of
//! date, so a part is left out once a model has refused it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Parameter {
    /// Using chat completions at all. If a model refuses that, it gets the Responses API.
    Chat,
    Temperature,
    Schema,
    Cache,
    Reasoning,
    MaxTokens,
}

/// Each parameter, the text of its warning, and the words by which servers' errors name it.
const NAMES: &[(Parameter, &str, &[&str])] = &[
    (Parameter::Chat, "chat completions, so it gets the Responses API", &["/v1/responses"]),
    (Parameter::Temperature, "a temperature, so it gets none", &["temperature"]),
    (
        Parameter::Schema,
        "a JSON Schema for its answer, so it gets none",
        &["response_format", "json_schema", "text.format", "output_config", "output format"],
    ),
    (Parameter::Cache, "marks for the cache, so it gets none", &["cache_control"]),
    (
        Parameter::Reasoning,
        "its own reasoning, so it does not get that back",
        &["encrypted content", "reasoning", "extra_content"],
    ),
    (
        Parameter::MaxTokens,
        "our limit on its answer, so it gets none",
        &["max_tokens", "max_output_tokens"],
    ),
];

impl Parameter {
    /// The parameters that `error` names, each with warning text to follow "the model refuses".
    pub(super) fn named_in(error: &str) -> impl Iterator<Item = (Self, &'static str)> {
        let error = error.to_lowercase();
        let named =
            NAMES.iter().filter(move |(.., words)| words.iter().any(|word| error.contains(word)));
        named.map(|&(parameter, refusal, _)| (parameter, refusal))
    }
}
