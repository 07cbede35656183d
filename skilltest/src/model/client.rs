//! The one client for model APIs.

use std::time::Instant;

use super::anthropic::Anthropic;
use super::http;
use super::openai::OpenAi;
use super::protocol::{Attachment, Options, Protocol, Reply, Request};
use super::usage::price;
use super::vertex::Vertex;
use crate::problem::{Problem, Result, list};
use crate::settings::{ApiSettings, Mask, Price, Project, Provider};

pub(crate) struct Client {
    protocol: &'static dyn Protocol,
    endpoint: http::Endpoint,
    pub options: Options,
    pub price: Option<Price>,
    /// The name of the variable that holds the credentials.
    pub credentials: &'static str,
    secrets: Mask,
}

/// In order of preference. Vertex is first, as in Forge, since nobody sets its variable by chance.
const PROTOCOLS: &[(Provider, &dyn Protocol)] =
    &[(Provider::Vertex, &Vertex), (Provider::Anthropic, &Anthropic), (Provider::OpenAi, &OpenAi)];

impl Client {
    /// Cheap, and touches no network, so that listing can ask whether there is a client.
    pub fn new(model: Option<&str>, api: &ApiSettings, project: &Project) -> Result<Self> {
        let (provider, protocol) = Self::protocol(api, project)?;
        protocol.check_features()?;
        let model =
            model.map(str::to_owned).or_else(|| protocol.default_model(&project.environment));
        let unnamed = || {
            Problem::new(format!("no model is named for the provider `{provider}`"))
                .note("set `model`, or `judge_model` for the judge alone")
        };
        let model = model.ok_or_else(unnamed)?;
        let endpoint = protocol.endpoint(&project.environment, &model);
        let credentials = protocol.variables().iter().find(|name| project.environment.has(name));
        Ok(Self {
            protocol,
            price: price(&model, api),
            options: Options {
                model,
                max_tokens: api.max_tokens.map_or(8192, u32::from),
                temperature: api.temperature,
                url: endpoint.url.clone(),
            },
            endpoint,
            credentials: credentials.unwrap_or(&""),
            secrets: project.secrets.clone(),
        })
    }

    /// The provider that the user chose, or else the one whose variables are set.
    pub fn provider(api: &ApiSettings, project: &Project) -> Result<Provider> {
        Self::protocol(api, project).map(|(provider, _)| provider)
    }

    fn protocol(api: &ApiSettings, project: &Project) -> Result<(Provider, &'static dyn Protocol)> {
        let allowed =
            || PROTOCOLS.iter().filter(|(name, _)| api.provider.is_none_or(|p| p == *name));
        let is_set = |protocol: &dyn Protocol| {
            protocol.variables().iter().any(|name| project.environment.has(name))
        };
        allowed().find(|(_, protocol)| is_set(*protocol)).copied().ok_or_else(|| {
            let variables = list(allowed().flat_map(|(_, protocol)| protocol.variables()));
            Problem::new("no model API is set up").note(format!("set one of {variables}"))
        })
    }

    pub fn describe(&self) -> String {
        format!("`{}` at {}, with `{}`", self.options.model, self.endpoint.url, self.credentials)
    }

    pub fn takes(&self, file: &Attachment) -> bool {
        file.media_type != Attachment::PDF || self.protocol.takes_pdfs(&self.options)
    }

    pub fn ask(&self, request: Request<'_>, deadline: Instant) -> Result<Reply, http::Error> {
        let (mut endpoint, mut secrets) = (self.endpoint.clone(), self.secrets.clone());
        if let Some(token) = self.protocol.token()? {
            secrets = secrets.with(&token, "[TOKEN]");
            endpoint.headers.push(("authorization", format!("Bearer {token}")));
        }
        let post = |request| {
            let body = self.protocol.encode(&self.options, request).to_string();
            endpoint.call_timed("POST", body.into(), &secrets, deadline)
        };
        let (answer, waited) = match post(request) {
            Err(error) if request.schema.is_some() && error.mentions("response_format") => {
                post(Request { schema: None, ..request })
            }
            answer => answer,
        }?;
        self.protocol
            .decode(&answer)
            .map(|reply| Reply { waited, ..reply })
            .ok_or_else(|| endpoint.unreadable(&answer.to_string()))
    }
}
