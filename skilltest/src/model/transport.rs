//! Sends one HTTP request, from code that is not async.

use std::error::Error as _;
use std::time::{Duration, Instant};
use std::{iter, panic, thread};

use once_cell::sync::{Lazy, OnceCell};
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use tokio::runtime::{Builder, Runtime};

/// Pooled connections belong to one runtime, so all threads share it.
static RUNTIME: Lazy<Runtime> =
    Lazy::new(|| Builder::new_current_thread().enable_all().build().expect("a runtime for HTTP"));

pub(super) struct HttpResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub text: String,
}

pub(super) enum NoResponse {
    TimedOut,
    /// `may_pass` says that a retry may help. It is false if the request itself is invalid.
    Unreachable {
        cause: String,
        may_pass: bool,
    },
}

pub(super) fn send(
    method: &str,
    url: &str,
    headers: &[(&str, String)],
    body: &[u8],
    deadline: Instant,
) -> Result<HttpResponse, NoResponse> {
    let method = Method::from_bytes(method.as_bytes()).expect("we name only valid methods");
    let exchange = async {
        let request = client()?.request(method, url).header("content-type", "application/json");
        let request =
            headers.iter().fold(request, |r, (name, value)| r.header(*name, value.trim()));
        let response = request.body(body.to_vec()).send().await?;
        let (status, headers) = (response.status(), response.headers().clone());
        Ok(HttpResponse { status, headers, text: response.text().await? })
    };
    let unreachable = |error: reqwest::Error| NoResponse::Unreachable {
        cause: cause_of(&error),
        may_pass: !error.is_builder(),
    };
    let timed = block_on(async { tokio::time::timeout_at(deadline.into(), exchange).await });
    timed.map_err(|_| NoResponse::TimedOut)?.map_err(unreachable)
}

/// A response whose body is read as it comes. Its methods must not be called from async code.
pub(crate) struct StreamedResponse(reqwest::Response);

impl StreamedResponse {
    /// An error says why there is no response.
    pub fn open(
        method: &str,
        url: &str,
        headers: &[(String, String)],
        body: Vec<u8>,
    ) -> Result<Self, String> {
        let method = Method::from_bytes(method.as_bytes()).map_err(|error| error.to_string())?;
        let exchange = async {
            let request =
                headers.iter().fold(client()?.request(method, url), |request, (name, value)| {
                    request.header(name, value)
                });
            request.body(body).send().await
        };
        RUNTIME.block_on(exchange).map(Self).map_err(|error| cause_of(&error))
    }

    pub fn status(&self) -> StatusCode {
        self.0.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.0.headers()
    }

    pub fn next_piece(&mut self) -> reqwest::Result<Option<Vec<u8>>> {
        Ok(RUNTIME.block_on(self.0.chunk())?.map(Vec::from))
    }
}

fn cause_of(error: &reqwest::Error) -> String {
    let cause = iter::successors(error.source(), |error| (*error).source()).last();
    cause.map_or_else(|| error.to_string(), ToString::to_string)
}

/// Waits on a thread of its own, since the caller may be a `#[tokio::test]`, and tokio allows no
/// runtime inside another.
pub(crate) fn block_on<T: Send>(work: impl Future<Output = T> + Send) -> T {
    let result = thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(work)).join());
    result.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// The shared client. It is built at the first request, so that listing tests stays fast.
fn client() -> reqwest::Result<&'static reqwest::Client> {
    static CLIENT: OnceCell<reqwest::Client> = OnceCell::new();
    CLIENT.get_or_try_init(|| {
        // Agents that run on Node trust these, so their relay has to as well.
        let extra =
            std::env::var_os("NODE_EXTRA_CA_CERTS").and_then(|file| std::fs::read(file).ok());
        reqwest::Client::builder()
            .tls_certs_merge(
                extra
                    .and_then(|pem| reqwest::Certificate::from_pem_bundle(&pem).ok())
                    .unwrap_or_default(),
            )
            .user_agent(concat!("skilltest/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry `x-api-key` to whichever host it names.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(20))
            .build()
    })
}
