//! Claude on Vertex AI: Anthropic's protocol, with the model in the URL and Google's credentials.

use json::Value;

use super::anthropic::Anthropic;
use super::http::{self, Endpoint};
use super::protocol::{Options, Protocol, Reply, Request, SERVICE};
use crate::problem::{Problem, Result};
use crate::settings::Environment;

pub(super) struct Vertex;

const PROJECT: &str = "ANTHROPIC_VERTEX_PROJECT_ID";

/// The region from Forge's variable, or else from that of Anthropic's SDKs. The default is
/// `global`, since the newest models have no regional endpoint.
pub(crate) fn vertex_region(environment: &Environment) -> &str {
    environment
        .get("ANTHROPIC_VERTEX_REGION")
        .or(environment.get("CLOUD_ML_REGION"))
        .unwrap_or("global")
}

impl Protocol for Vertex {
    fn variables(&self) -> &'static [&'static str] {
        &[PROJECT]
    }

    fn default_model(&self, environment: &Environment) -> Option<String> {
        Anthropic.default_model(environment)
    }

    fn endpoint(&self, environment: &Environment, model: &str) -> Endpoint {
        let (project, region) =
            (environment.get(PROJECT).unwrap_or_default(), vertex_region(environment));
        let usual = match region {
            "global" => "https://aiplatform.googleapis.com/v1".to_owned(),
            "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
            _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
        };
        let base =
            environment.get("ANTHROPIC_VERTEX_BASE_URL").unwrap_or(&usual).trim_end_matches('/');
        let location = format!("{base}/projects/{project}/locations/{region}");
        let url = format!("{location}/publishers/anthropic/models/{model}:rawPredict");
        Endpoint { service: SERVICE, url, headers: Vec::new() }
    }

    fn check_features(&self) -> Result<()> {
        cfg!(feature = "vertex")
            .then_some(())
            .ok_or_else(|| Problem::missing_feature("the provider `vertex`", "vertex"))
    }

    #[cfg(feature = "vertex")]
    fn token(&self) -> Result<Option<String>, http::Error> {
        use std::sync::Arc;

        use once_cell::sync::OnceCell;

        use super::transport::block_on;

        // The provider caches its token until it expires.
        static CREDENTIALS: OnceCell<Arc<dyn gcp_auth::TokenProvider>> = OnceCell::new();

        let scopes = ["https://www.googleapis.com/auth/cloud-platform"];
        let token = CREDENTIALS
            .get_or_try_init(|| block_on(gcp_auth::provider()))
            .and_then(|credentials| block_on(credentials.token(&scopes)));
        token.map(|token| Some(token.as_str().to_owned())).map_err(|error| {
            let message = format!(
                "no token from Google's application default credentials ({error}); \
                 try `gcloud auth application-default login`"
            );
            http::Error::new(&message, None, Some(super::api_error::ApiErrorKind::Rejected))
        })
    }

    fn encode(&self, options: &Options, request: Request<'_>) -> Value {
        let mut body = Anthropic.encode(options, request);
        body.as_object_mut().map(|body| body.shift_remove("model"));
        body["anthropic_version"] = "vertex-2023-10-16".into();
        body
    }

    fn decode(&self, answer: &Value) -> Option<Reply> {
        Anthropic.decode(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_region_has_its_host() {
        for (region, host) in [
            ("global", "aiplatform.googleapis.com"),
            ("eu", "aiplatform.eu.rep.googleapis.com"),
            ("us-east5", "us-east5-aiplatform.googleapis.com"),
        ] {
            let environment = Environment::from_iter([(PROJECT, "p"), ("CLOUD_ML_REGION", region)]);
            let path = format!("locations/{region}/publishers/anthropic/models/m@1:rawPredict");
            let url = Vertex.endpoint(&environment, "m@1").url;
            assert_eq!(url, format!("https://{host}/v1/projects/p/{path}"));
        }
    }
}
