//! Classifies a model API's errors, whether our client got them or an agent reports them.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ApiErrorKind {
    /// The credentials, the account or the model's name is wrong, so every request will fail.
    Rejected,
    /// The API is overloaded, or limits our rate.
    Busy,
    /// A server error or a lost connection. It is an outage only if the API has worked before.
    Broken,
}

/// One request that failed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ApiFailure {
    pub trouble: ApiErrorKind,
    pub cause: String,
    /// How long the API asked us to wait before a retry.
    pub pause: Option<Duration>,
}

/// Phrases that mean `Rejected`, although some vendors send them with status 400 or 429.
const REJECTIONS: &[&str] = &[
    "api key not valid",
    "authentication",
    "credit balance",
    "enforced_spend_limit_reached",
    "hit your usage limit",
    "insufficient_quota",
    "invalid api key",
    "model_not_found",
    "quota exceeded. check your plan",
    "usage_limit_reached",
    "unauthenticated",
    "unauthorized",
];
const OVERLOADS: &[&str] =
    &["high demand", "overloaded", "rate limit", "rate_limit", "resource_exhausted"];
const BREAKS: &[&str] = &["connection error", "connection refused", "stream disconnected"];

impl ApiErrorKind {
    /// `None` if only this request is at fault. Without a `status`, one is looked for in `words`.
    pub fn of(status: Option<u16>, words: &str) -> Option<Self> {
        static STATUS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:status|error|code|http)[^a-z0-9]{0,6}([45][0-9]{2})(?-u:\b)")
                .expect("it is valid")
        });
        let words = words.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        match status.or_else(|| STATUS.captures(&words)?[1].parse().ok()) {
            Some(401..=404) => Some(Self::Rejected),
            None | Some(400 | 429) if says(REJECTIONS) => Some(Self::Rejected),
            Some(429 | 503 | 529) => Some(Self::Busy),
            None | Some(500..) if says(OVERLOADS) => Some(Self::Busy),
            Some(408 | 409 | 500..) => Some(Self::Broken),
            None if says(BREAKS) => Some(Self::Broken),
            _ => None,
        }
    }
}

impl ApiFailure {
    pub fn new(trouble: ApiErrorKind, cause: impl Into<String>) -> Self {
        Self { trouble, cause: cause.into(), pause: None }
    }
}

#[cfg(test)]
mod tests {
    use super::ApiErrorKind::{self, Broken, Busy, Rejected};

    #[test]
    fn errors_are_told_apart() {
        for (status, words, trouble) in [
            (Some(529), "Overloaded", Some(Busy)),
            (Some(429), r#"{"code": "insufficient_quota"}"#, Some(Rejected)),
            (Some(400), "Your credit balance is too low", Some(Rejected)),
            (Some(404), "model: sonnet", Some(Rejected)),
            (Some(400), "prompt is too long: 529 tokens", None),
            (Some(503), "the authentication service is down", Some(Busy)),
            (Some(502), "", Some(Broken)),
            (None, "exceeded retry limit, last status: 429 Too Many Requests", Some(Busy)),
            (None, "unexpected status 404 Not Found", Some(Rejected)),
            (None, "We're currently experiencing high demand", Some(Busy)),
            (None, "cannot read line 503 of the file", None),
            (None, "error: 4040 files", None),
        ] {
            assert_eq!(ApiErrorKind::of(status, words), trouble, "{words}");
        }
    }
}
