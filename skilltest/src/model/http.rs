//! Calls a JSON API, and retries after network errors, rate limits and server errors.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use json::Value;

use crate::problem::{Problem, shorten};
use crate::settings::Mask;

const RETRIES: u32 = 3;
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
    message: String,
    pub status: Option<u16>,
    retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Retry {
    Never,
    WithBackoff,
    After(Duration),
}

impl Endpoint {
    pub fn unreadable(&self, answer: &str) -> Error {
        let answer = shorten(answer, 300);
        Error::fatal(format!("cannot understand the answer of {}: {answer}", self.service))
    }

    pub fn call(
        &self,
        method: &str,
        body: Vec<u8>,
        secrets: &Mask,
        deadline: Instant,
    ) -> Result<Value, Error> {
        self.call_timed(method, body, secrets, deadline).map(|(answer, _)| answer)
    }

    /// Also returns the time that went by before the request that was answered.
    pub(super) fn call_timed(
        &self,
        method: &str,
        body: Vec<u8>,
        secrets: &Mask,
        deadline: Instant,
    ) -> Result<(Value, Duration), Error> {
        let (started, mut retries) = (Instant::now(), 0);
        loop {
            let waited = started.elapsed();
            let error = match self.call_once(method, &body, secrets, deadline) {
                Ok(answer) => return Ok((answer, waited)),
                Err(error) => error,
            };
            let pause = match error.retry {
                Retry::Never => return Err(error),
                Retry::WithBackoff => FIRST_PAUSE * 2u32.pow(retries),
                Retry::After(pause) => pause,
            };
            if retries == RETRIES || pause >= deadline.saturating_duration_since(Instant::now()) {
                return Err(error);
            }
            retries += 1;
            thread::sleep(pause);
        }
    }

    #[cfg(not(feature = "http"))]
    fn call_once(&self, _: &str, _: &[u8], _: &Mask, _: Instant) -> Result<Value, Error> {
        Err(Error::fatal(
            Problem::missing_feature(&format!("calling {}", self.service), "http").message,
        ))
    }

    #[cfg(feature = "http")]
    fn call_once(
        &self,
        method: &str,
        body: &[u8],
        secrets: &Mask,
        deadline: Instant,
    ) -> Result<Value, Error> {
        use super::transport::{self, NoResponse};

        let sent = transport::send(method, &self.url, &self.headers, body, deadline);
        let response = sent.map_err(|trouble| match trouble {
            NoResponse::TimedOut => Error::fatal(format!("{} timed out", self.service)),
            NoResponse::Unreachable { cause, may_pass } => {
                let message = format!("cannot reach {} at `{}`: {cause}", self.service, self.url);
                let retry = if may_pass { Retry::WithBackoff } else { Retry::Never };
                Error { message: secrets.text(&message).into_owned(), status: None, retry }
            }
        })?;
        let (status, text) = (response.status, secrets.text(&response.text));
        let answer = json::from_str::<Value>(&text);
        if status.is_success() {
            return if text.is_empty() {
                Ok(Value::Null)
            } else {
                answer.map_err(|_| self.unreadable(&text))
            };
        }
        let answer = answer.unwrap_or_default();
        let said = answer["error"]["message"].as_str().or(answer["message"].as_str());
        let said = shorten(said.unwrap_or(&text).trim(), 500);
        let message = format!("{} answered {status}: {said}", self.service);
        Err(Error {
            message,
            status: Some(status.as_u16()),
            retry: retry(status.as_u16(), &response.headers),
        })
    }
}

#[cfg(feature = "http")]
fn retry(status: u16, headers: &reqwest::header::HeaderMap) -> Retry {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    if !matches!(status, 408 | 409 | 429 | 500..) || header("x-should-retry") == Some("false") {
        return Retry::Never;
    }
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let date = |text: &str| httpdate::parse_http_date(text).ok();
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    let pause = header("retry-after").and_then(|text| seconds(text).or(date(text).map(until)));
    pause.map_or(Retry::WithBackoff, Retry::After)
}

impl Error {
    fn fatal(message: String) -> Self {
        Self { message, status: None, retry: Retry::Never }
    }

    pub(super) fn no_credentials(message: String) -> Self {
        Self { status: Some(401), ..Self::fatal(message) }
    }

    pub(super) fn mentions(&self, parameter: &str) -> bool {
        matches!(self.status, Some(400 | 422)) && self.message.contains(parameter)
    }

    /// Whether it may be the request's content that the server cannot take. llama.cpp answers 500.
    pub fn may_be_about_content(&self) -> bool {
        matches!(self.status, Some(400 | 413 | 415 | 422 | 500))
    }

    pub fn is_about_credentials(&self) -> bool {
        matches!(self.status, Some(401 | 403))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let hint = error.is_about_credentials().then(|| "check the credentials".to_owned());
        Self::new(error.message).notes(hint)
    }
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderMap;

    use super::*;

    fn retry_with(status: u16, name: &'static str, value: &str) -> Retry {
        retry(status, &HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
    }

    #[test]
    fn the_server_says_whether_and_when_to_retry() {
        let past = "Sun, 06 Nov 1994 08:49:37 GMT";
        assert_eq!(retry_with(429, "retry-after", "7"), Retry::After(Duration::from_secs(7)));
        assert_eq!(retry_with(503, "retry-after", past), Retry::After(Duration::ZERO));
        assert_eq!(retry_with(529, "retry-after", "-1"), Retry::WithBackoff);
        assert_eq!(retry_with(500, "x-should-retry", "false"), Retry::Never);
        assert_eq!(retry_with(401, "retry-after", "7"), Retry::Never);
    }
}
