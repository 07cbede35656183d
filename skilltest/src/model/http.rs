//! Calls a JSON API, and says what its errors mean.

use std::thread;
use std::time::{Duration, Instant};

use json::Value;

use super::api_error::{ApiErrorKind, ApiFailure};
use crate::mask::Mask;
use crate::problem::{Problem, shorten};

pub(super) const RETRIES: i32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Endpoint {
    /// The name of the service in error messages.
    pub service: &'static str,
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub(crate) struct Error {
    pub(super) problem: Box<Problem>,
    pub status: Option<u16>,
    pub has_timed_out: bool,
    /// `None` if the fault is in this one request, or the server says not to repeat it.
    pub(super) setback: Option<ApiFailure>,
}

impl Endpoint {
    pub fn unreadable(&self, answer: &str) -> Error {
        let answer = shorten(answer, 300);
        Problem::new(format!("cannot understand the answer of {}: {answer}", self.service)).into()
    }

    /// Retries a few times after network errors, rate limits and server errors.
    pub fn call(
        &self,
        method: &str,
        body: Vec<u8>,
        secrets: &Mask,
        deadline: Instant,
    ) -> Result<Value, Error> {
        for retry in 0..RETRIES {
            let result = self.call_once(method, &body, secrets, deadline);
            let setback = result.as_ref().err().and_then(|error| error.setback.as_ref());
            let pause = setback
                .filter(|setback| setback.trouble != ApiErrorKind::Rejected)
                .map(|setback| setback.pause.unwrap_or(FIRST_PAUSE * (1 << retry)))
                .filter(|pause| *pause < deadline.saturating_duration_since(Instant::now()));
            let Some(pause) = pause else { return result };
            thread::sleep(pause);
        }
        self.call_once(method, &body, secrets, deadline)
    }

    #[cfg(not(feature = "http"))]
    pub(super) fn call_once(
        &self,
        _: &str,
        _: &[u8],
        _: &Mask,
        _: Instant,
    ) -> Result<Value, Error> {
        Err(Problem::missing_feature(&format!("calling {}", self.service), "http").into())
    }

    #[cfg(feature = "http")]
    pub(super) fn call_once(
        &self,
        method: &str,
        body: &[u8],
        secrets: &Mask,
        deadline: Instant,
    ) -> Result<Value, Error> {
        use super::transport::{self, NoResponse};

        let sent = transport::send(method, &self.url, &self.headers, body, deadline);
        let response = sent.map_err(|trouble| match trouble {
            NoResponse::TimedOut => Error {
                has_timed_out: true,
                ..Error::new(&format!("{} timed out", self.service), None, None)
            },
            NoResponse::Unreachable { cause, may_pass } => {
                let message = format!("cannot reach {} at `{}`: {cause}", self.service, self.url);
                Error::new(&secrets.text(&message), None, may_pass.then_some(ApiErrorKind::Broken))
            }
        })?;
        let (status, text) = (response.status, secrets.text(&response.text));
        if status.is_success() {
            // The caller masks the answer after parsing, since masking first could break the JSON.
            return match &*response.text {
                "" => Ok(Value::Null),
                answer => json::from_str(answer).map_err(|_| self.unreadable(&text)),
            };
        }
        let answer = json::from_str::<Value>(&text).unwrap_or_default();
        let said = answer["error"]["message"].as_str().or(answer["message"].as_str());
        let said = shorten(said.unwrap_or(&text).trim(), 500);
        let (status, code) = (status.to_string(), Some(status.as_u16()));
        let status = status.trim_end_matches(" <unknown status code>");
        let message = format!("{} answered {status}: {said}", self.service);
        let header = |name: &str| response.headers.get(name)?.to_str().ok().map(str::trim);
        // Classify by the message and codes only: the rest of the body may echo the prompt.
        let codes = ["/error/code", "/error/type", "/error/details/error_code"]
            .map(|at| answer.pointer(at).and_then(Value::as_str).unwrap_or_default());
        let trouble =
            ApiErrorKind::of(code, &format!("{said} {}", codes.join(" "))).filter(|trouble| {
                *trouble == ApiErrorKind::Rejected || header("x-should-retry") != Some("false")
            });
        let mut error = Error::new(&message, code, trouble);
        if let Some(setback) = &mut error.setback {
            setback.pause = header("retry-after").and_then(pause);
        }
        Err(error)
    }
}

/// Reads `retry-after`, which holds seconds or a date.
#[cfg(feature = "http")]
fn pause(text: &str) -> Option<Duration> {
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let date = httpdate::parse_http_date(text).ok();
    let until =
        date.map(|date| date.duration_since(std::time::SystemTime::now()).unwrap_or_default());
    until.or_else(seconds)
}

impl Error {
    pub(super) fn new(message: &str, status: Option<u16>, trouble: Option<ApiErrorKind>) -> Self {
        let hint = matches!(status, Some(401 | 403)).then(|| "check the credentials".to_owned());
        Self {
            problem: Box::new(Problem::new(message).notes(hint)),
            status,
            has_timed_out: false,
            setback: trouble.map(|trouble| ApiFailure::new(trouble, message)),
        }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { problem: Box::new(self.problem.note(note)), ..self }
    }

    pub fn is_rejection(&self) -> bool {
        self.setback.as_ref().is_some_and(|setback| setback.trouble == ApiErrorKind::Rejected)
    }

    /// Whether the server may have failed on the request's content. llama.cpp answers 500 for that.
    pub fn may_be_about_content(&self) -> bool {
        matches!(self.status, Some(400 | 404 | 413 | 415 | 422 | 500)) && !self.is_rejection()
    }

    pub fn is_about_length(&self) -> bool {
        let message = self.problem.message.to_lowercase();
        let words = ["too long", "context length", "context size", "context window"];
        self.status == Some(413) || words.iter().any(|words| message.contains(words))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { problem: Box::new(problem), status: None, has_timed_out: false, setback: None }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        *error.problem
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_says_when_to_retry() {
        assert_eq!(pause("7"), Some(Duration::from_secs(7)));
        assert_eq!(pause("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert_eq!(pause("-1"), None);
    }
}
