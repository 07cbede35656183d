//! OpenAI's two protocols. OpenAI's reasoning models accept tools only in the Responses API, and
//! other servers support only chat completions.

mod chat;
mod responses;

use json::Value;

use super::http::Endpoint;
use super::parameter::Parameter;
use super::protocol::{Options, Protocol, Reply, Request, SERVICE};
use crate::settings::Environment;

pub(super) struct OpenAi;

const AZURE: &str = ".azure.com";

impl Protocol for OpenAi {
    fn variables(&self) -> &'static [&'static str] {
        &["OPENAI_API_KEY", "OPENAI_BASE_URL"]
    }

    fn is_redirected(&self, environment: &Environment) -> bool {
        environment.get("OPENAI_BASE_URL").is_some_and(|base| !is_openai(base))
    }

    fn default_model(&self, environment: &Environment) -> Option<String> {
        environment.get("OPENAI_MODEL").map(str::to_owned)
    }

    fn endpoint(&self, environment: &Environment, _model: &str) -> Endpoint {
        let base = environment.get("OPENAI_BASE_URL").unwrap_or("https://api.openai.com");
        let key =
            environment.get("OPENAI_API_KEY").map(|key| ("authorization", format!("Bearer {key}")));
        Endpoint { service: SERVICE, url: with_version(base), headers: Vec::from_iter(key) }
    }

    fn url(&self, options: &Options) -> String {
        format!("{}/{}", options.url, if chats(options) { "chat/completions" } else { "responses" })
    }

    /// Only OpenAI and Azure get PDFs, since other servers may silently drop a file.
    fn takes_pdfs(&self, options: &Options) -> bool {
        is_openai(&options.url)
    }

    fn encode(&self, options: &Options, request: Request<'_>) -> Value {
        if chats(options) {
            chat::encode(options, request)
        } else {
            responses::encode(options, request)
        }
    }

    fn decode(&self, answer: &Value) -> Option<Reply> {
        chat::decode(answer).or_else(|| responses::decode(answer))
    }
}

/// Adds `/v1` to a base URL that lacks it, since people give the URL either way.
pub(crate) fn with_version(base: &str) -> String {
    let base = base.trim_end_matches('/');
    let version = match base.matches('/').count() {
        2 if host(base).ends_with(AZURE) => "/openai/v1",
        2 => "/v1",
        3 if host(base).ends_with(AZURE) && base.ends_with("/openai") => "/v1",
        _ => "",
    };
    format!("{base}{version}")
}

/// Whether `name` is that of one of OpenAI's hosted models.
pub(super) fn is_gpt(name: &str) -> bool {
    let digit_after = |prefix| {
        name.strip_prefix(prefix)
            .is_some_and(|rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    digit_after("gpt-") || digit_after("o")
}

/// Whether to use chat completions. On Azure, other vendors' models support only that protocol.
fn chats(options: &Options) -> bool {
    let is_openais =
        is_openai(&options.url) && (!host(&options.url).ends_with(AZURE) || is_gpt(&options.model));
    !is_openais && options.sends(Parameter::Chat)
}

fn is_openai(url: &str) -> bool {
    [".openai.com", AZURE].iter().any(|domain| host(url).ends_with(domain))
}

fn host(url: &str) -> &str {
    url.split('/').nth(2).and_then(|authority| authority.split(':').next()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_server_gets_its_protocol() {
        for (base, model, url) in [
            ("https://api.openai.com", "any", "https://api.openai.com/v1/responses"),
            (
                "https://a.openai.azure.com/",
                "gpt-5.6",
                "https://a.openai.azure.com/openai/v1/responses",
            ),
            (
                "https://a.openai.azure.com/openai",
                "o3",
                "https://a.openai.azure.com/openai/v1/responses",
            ),
            ("https://a.ai.azure.com", "phi", "https://a.ai.azure.com/openai/v1/chat/completions"),
            ("http://localhost:1", "gpt-5.6", "http://localhost:1/v1/chat/completions"),
            ("http://h/a.openai.com/x", "m", "http://h/a.openai.com/x/chat/completions"),
        ] {
            let (model, refused) = (model.to_owned(), [].into());
            let options = Options {
                model,
                max_tokens: 1,
                temperature: None,
                url: with_version(base),
                refused,
            };
            assert_eq!(OpenAi.url(&options), url);
        }
    }
}
