//! Calls a JSON API, and retries after network errors, rate limits and server errors.

use std::error::Error as _;
use std::time::{Duration, Instant, SystemTime};

use once_cell::sync::OnceCell;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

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
        method: Method,
        body: Vec<u8>,
        secrets: &Mask,
        deadline: Instant,
    ) -> Result<Value, Error> {
        self.call_timed(method, body, secrets, deadline).map(|(answer, _)| answer)
    }

    /// Also returns the time that went by before the request that was answered.
    pub(super) fn call_timed(
        &self,
        method: Method,
        body: Vec<u8>,
        secrets: &Mask,
        deadline: Instant,
    ) -> Result<(Value, Duration), Error> {
        let ((runtime, client), started) = (connections()?, Instant::now());
        let post = async {
            let mut retries = 0;
            loop {
                let request = client.request(method.clone(), &self.url).body(body.clone());
                let waited = started.elapsed();
                let error = match self.call_once(request, secrets).await {
                    Ok(answer) => return Ok((answer, waited)),
                    Err(error) => error,
                };
                let pause = match error.retry {
                    Retry::Never => return Err(error),
                    Retry::WithBackoff => FIRST_PAUSE * 2u32.pow(retries),
                    Retry::After(pause) => pause,
                };
                if retries == RETRIES || pause >= deadline.saturating_duration_since(Instant::now())
                {
                    return Err(error);
                }
                retries += 1;
                tokio::time::sleep(pause).await;
            }
        };
        runtime
            .block_on(async { tokio::time::timeout_at(deadline.into(), post).await })
            .unwrap_or_else(|_| Err(Error::fatal(format!("{} timed out", self.service))))
    }

    async fn call_once(&self, request: RequestBuilder, secrets: &Mask) -> Result<Value, Error> {
        let unreachable = |error: reqwest::Error| {
            let cause = std::iter::successors(error.source(), |e| (*e).source()).last();
            let cause = cause.map_or_else(|| error.to_string(), ToString::to_string);
            let message = format!("cannot reach {} at `{}`: {cause}", self.service, self.url);
            let retry = if error.is_builder() { Retry::Never } else { Retry::WithBackoff };
            Error { message: secrets.text(&message).into_owned(), status: None, retry }
        };
        let request =
            self.headers.iter().fold(request, |r, (name, value)| r.header(*name, value.trim()));
        let response =
            request.header("content-type", "application/json").send().await.map_err(unreachable)?;
        let status = response.status();
        let retry = retry(status.as_u16(), response.headers());
        let text = response.text().await.map_err(unreachable)?;
        let text = secrets.text(&text);
        let answer = serde_json::from_str::<Value>(&text);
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
        Err(Error { message, status: Some(status.as_u16()), retry })
    }
}

pub(crate) fn runtime() -> Result<&'static Runtime, Error> {
    connections().map(|(runtime, _)| runtime)
}

/// Built at the first request. Pooled connections belong to one runtime, so all threads share it.
fn connections() -> Result<&'static (Runtime, reqwest::Client), Error> {
    static CONNECTIONS: OnceCell<(Runtime, reqwest::Client)> = OnceCell::new();
    let cannot =
        |e: &dyn std::fmt::Debug| Error::fatal(format!("cannot start the HTTP client: {e:?}"));
    CONNECTIONS.get_or_try_init(|| {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(|e| cannot(&e))?;
        let client = reqwest::Client::builder()
            .user_agent(concat!("skilltest/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry `x-api-key` to whichever host it names.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(20))
            .build()
            .map_err(|e| cannot(&e))?;
        Ok((runtime, client))
    })
}

fn retry(status: u16, headers: &HeaderMap) -> Retry {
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
