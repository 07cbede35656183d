//! The client through which all requests to model APIs go.

use std::time::{Duration, Instant};

use json::Value;

use super::anthropic::Anthropic;
use super::api_error::{ApiErrorKind, ApiFailure};
use super::budget::{Budget, Meter};
use super::claude;
use super::http::{self, Endpoint};
use super::openai::{OpenAi, is_gpt};
use super::parameter::Parameter;
use super::protocol::{Attachment, Options, Protocol, Reply, Request};
use super::rate_limiter::RateLimiter;
use super::usage::{Usage, price_of_prompt};
use super::vertex::Vertex;
use crate::mask::{Mask, Secret};
use crate::problem::{Problem, Result, escape_for_terminal, list};
use crate::settings::{ApiSettings, Price, Project, Provider};

/// The default limit on an answer, thinking included. A much higher one would need streaming.
const MAX_TOKENS: u32 = 16_000;

pub(crate) struct Client {
    pub provider: Provider,
    protocol: &'static dyn Protocol,
    endpoint: Endpoint,
    /// The model, as the user names it.
    pub name: String,
    pub options: Options,
    api: ApiSettings,
    /// The name of the variable that holds the credentials.
    pub credentials: &'static str,
    secrets: Mask,
}

type Row = (Provider, &'static dyn Protocol);

/// In order of preference. Vertex is first, as in Forge, since nobody sets its variable by chance.
const PROTOCOLS: &[Row] =
    &[(Provider::Vertex, &Vertex), (Provider::Anthropic, &Anthropic), (Provider::OpenAi, &OpenAi)];

impl Client {
    /// Cheap, and touches no network, so that listing can ask whether there is a client.
    pub fn new(model: Option<&str>, api: &ApiSettings, project: &Project) -> Result<Self> {
        let environment = &project.environment;
        let (provider, protocol) = Self::protocol(model, api, project)?;
        protocol.check_features()?;
        let name = model.map(str::to_owned).or_else(|| protocol.default_model(environment));
        let unnamed = || {
            Problem::new(format!("no model is named for the provider `{provider}`"))
                .note("set `model`, or `judge_model` for the judge alone")
        };
        let name = name.ok_or_else(unnamed)?;
        let model = match provider {
            Provider::Anthropic | Provider::Vertex => claude::api_name(&name, environment),
            Provider::OpenAi => name.clone(),
        };
        let endpoint = protocol.endpoint(environment, &model);
        let credentials = protocol.variables().iter().find(|name| environment.has(name));
        Ok(Self {
            provider,
            protocol,
            name,
            options: Options {
                model,
                max_tokens: api.max_tokens.map_or(MAX_TOKENS, u32::from),
                temperature: api.temperature,
                url: endpoint.url.clone(),
                refused: [].into(),
            },
            api: api.clone(),
            endpoint,
            credentials: credentials.unwrap_or(&""),
            secrets: project.secrets.clone(),
        })
    }

    /// The provider that the user chose, or else the first whose variables are set.
    pub fn usual_provider(api: &ApiSettings, project: &Project) -> Result<Provider> {
        Self::protocol(None, api, project).map(|(provider, _)| provider)
    }

    /// Chooses the API for `model`: its vendor's if that is set up, or else the user's gateway.
    fn protocol(model: Option<&str>, api: &ApiSettings, project: &Project) -> Result<Row> {
        let (environment, model) = (&project.environment, model.unwrap_or_default());
        let fits = |(provider, _): &&Row| {
            api.provider.map_or(!is_foreign(model, *provider), |chosen| chosen == *provider)
        };
        let is_set =
            |(_, protocol): &&Row| protocol.variables().iter().any(|name| environment.has(name));
        let is_gateway =
            |(_, protocol): &&Row| api.provider.is_none() && protocol.is_redirected(environment);
        let set = || PROTOCOLS.iter().filter(is_set);
        set().find(fits).or_else(|| set().find(is_gateway)).copied().ok_or_else(|| {
            let variables =
                list(PROTOCOLS.iter().filter(fits).flat_map(|(_, protocol)| protocol.variables()));
            let whose = if set().next().is_some() && api.provider.is_none() {
                &format!(" for `{model}`")
            } else {
                ""
            };
            Problem::new(format!("no model API is set up{whose}"))
                .note(format!("set one of {variables}"))
        })
    }

    /// Whether the client sends one vendor's model to another's API, with no `provider` set.
    pub fn is_guess(&self) -> bool {
        self.api.provider.is_none() && is_foreign(&self.name, self.provider)
    }

    pub fn describe(&self) -> String {
        let url = self.protocol.url(&self.options);
        format!("`{}` at {url}, with `{}`", self.options.model, self.credentials)
    }

    /// The model's price for a prompt of `tokens` tokens.
    pub fn price(&self, tokens: u64) -> Option<Price> {
        let own = self.api.prices.get(&self.name).copied();
        own.or_else(|| price_of_prompt(&self.options.model, tokens, &self.api))
    }

    pub fn takes(&self, file: &Attachment) -> bool {
        file.media_type != Attachment::PDF || self.protocol.takes_pdfs(&self.options)
    }

    pub fn traffic(&self, budget: &Budget<'_>) -> RateLimiter {
        budget.traffic(&format!("{} {}", self.options.url, self.options.model))
    }

    /// Sends `request`, retries through outages, and charges the answer to `meter`. Time spent
    /// waiting to retry does not count towards `timeout`.
    pub fn ask(
        &self,
        request: Request<'_>,
        timeout: Duration,
        meter: &Meter<'_>,
    ) -> Result<Reply, http::Error> {
        let (started, mut traffic) = (Instant::now(), self.traffic(&meter.budget));
        let mut retries = 0..http::RETRIES;
        loop {
            traffic.wait();
            meter.check()?;
            if let Some(problem) = traffic.rejection() {
                let setback = Some(ApiFailure::new(ApiErrorKind::Rejected, &problem.message));
                return Err(http::Error { setback, ..problem.into() });
            }
            let options = Options { refused: traffic.refused(), ..self.options.clone() };
            let waited = started.elapsed();
            let error = match self.post(&options, request, timeout) {
                Ok(answer) => {
                    traffic.note_answer();
                    return self
                        .read(&answer, request, meter)
                        .map(|reply| Reply { waited, ..reply });
                }
                Err(error) => downgrade_rejection(error, request, &traffic),
            };
            let goes_on = match &error.setback {
                None => self.leave_out(&error, &options, request, &traffic),
                // The files may be the cause. Give up, so that the caller can retry without them.
                Some(_)
                    if request.has_files()
                        && error.may_be_about_content()
                        && retries.next().is_none() =>
                {
                    false
                }
                Some(setback) => traffic.should_retry(setback, http::RETRIES),
            };
            if !goes_on {
                return Err(self.explain(error, &traffic));
            }
        }
    }

    fn post(
        &self,
        options: &Options,
        request: Request<'_>,
        timeout: Duration,
    ) -> Result<Value, http::Error> {
        let mut endpoint = Endpoint { url: self.protocol.url(options), ..self.endpoint.clone() };
        let token = self.protocol.token()?;
        endpoint
            .headers
            .extend(token.iter().map(|token| ("authorization", format!("Bearer {token}"))));
        let token = token.map(|token| Secret::new("TOKEN", &*token));
        let body = self.protocol.encode(options, request).to_string();
        let answer = endpoint.call_once(
            "POST",
            body.as_bytes(),
            &self.secrets.with(token.clone()),
            Instant::now() + timeout,
        )?;
        // The token is fetched for this request, so no caller knows it and could mask it.
        match token {
            Some(token) => Ok(Mask::new([token]).fields(&answer)?.unwrap_or(answer)),
            None => Ok(answer),
        }
    }

    fn read(
        &self,
        answer: &Value,
        request: Request<'_>,
        meter: &Meter<'_>,
    ) -> Result<Reply, http::Error> {
        let reply = self
            .protocol
            .decode(answer)
            .ok_or_else(|| self.endpoint.unreadable(&answer.to_string()))?;
        let cost_usd =
            reply.usage.and_then(|usage| Some(usage.cost(self.price(usage.all_input())?)));
        meter.charge(cost_usd.into());
        check_was_read_whole(request, reply.usage)?;
        Ok(Reply { cost_usd, ..reply })
    }

    /// Records the parameter that `error` refuses, so that later requests omit it. Returns whether
    /// to retry, which is false if the request would not change.
    fn leave_out(
        &self,
        error: &http::Error,
        options: &Options,
        request: Request<'_>,
        traffic: &RateLimiter,
    ) -> bool {
        let (model, message) = (&options.model, &error.problem.message);
        let was_sent = |(parameter, _): &(Parameter, _)| {
            let mut without = options.clone();
            without.refused.insert(*parameter);
            self.protocol.encode(&without, request) != self.protocol.encode(options, request)
        };
        let refused = Parameter::named_in(message).find(was_sent);
        let Some((parameter, refusal)) =
            refused.filter(|_| matches!(error.status, Some(400 | 422)))
        else {
            return false;
        };
        if traffic.note_refusal(parameter) {
            eprintln!(
                "warning: {}",
                escape_for_terminal(&format!("`{model}` refuses {refusal}; {message}"))
            );
        }
        // Retry only if the refusal was saved, or the retries would never end.
        traffic.refused().contains(&parameter)
    }

    fn explain(&self, mut error: http::Error, traffic: &RateLimiter) -> http::Error {
        if error.status == Some(404) {
            let asked = self.secrets.text(&self.describe()).into_owned();
            error = error.note(format!("check the model's name and the address: {asked}"));
        }
        match error.setback.as_ref().map(|setback| setback.trouble) {
            Some(ApiErrorKind::Rejected) => traffic.note_rejection(&error.problem),
            Some(ApiErrorKind::Busy) => {
                return error.note("raise `patience` to wait longer for it");
            }
            Some(ApiErrorKind::Broken) | None => {}
        }
        error
    }
}

/// Downgrades a rejection that may concern only this request, so that it does not stop the run.
fn downgrade_rejection(
    mut error: http::Error,
    request: Request<'_>,
    traffic: &RateLimiter,
) -> http::Error {
    match error.status {
        // Gateways use these for moderation, or if none of their servers accepts pictures.
        Some(403 | 404) if traffic.has_answered() => error.setback = None,
        Some(404) if request.has_files() => error.setback = None,
        // The credentials worked before, so renewing the token failed, which may be temporary.
        None if error.is_rejection() && traffic.has_answered() => {
            error.setback = Some(ApiFailure::new(ApiErrorKind::Broken, &error.problem.message));
        }
        _ => {}
    }
    error
}

fn is_foreign(model: &str, provider: Provider) -> bool {
    if provider == Provider::OpenAi { claude::is_claude(model) } else { is_gpt(model) }
}

/// Fails if the server truncated the prompt. Ollama does so, and says it only in its own log.
fn check_was_read_whole(request: Request<'_>, usage: Option<Usage>) -> Result<()> {
    // No context window is this small, so a lower count means that the server miscounts.
    const SMALLEST_WINDOW: u64 = 1024;
    let Some(tokens) = usage.map(Usage::all_input).filter(|tokens| *tokens >= SMALLEST_WINDOW)
    else {
        return Ok(());
    };
    let words = request.words();
    if tokens >= words / 10 * 9 {
        return Ok(());
    }
    Err(Problem::new(format!(
        "the model read {tokens} tokens of a prompt of {words} words, so its server cut the prompt"
    ))
    .note("raise the server's context window; for Ollama, set `OLLAMA_CONTEXT_LENGTH`"))
}
