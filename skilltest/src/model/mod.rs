//! Model APIs: their clients, their prices and the budget that limits what they may cost.

mod anthropic;
mod api_error;
mod budget;
mod claude;
mod client;
mod guess;
pub(crate) mod http;
mod openai;
mod parameter;
mod protocol;
mod rate_limiter;
#[cfg(feature = "http")]
pub(crate) mod transport;
mod usage;
mod vertex;

pub(crate) use self::api_error::{ApiErrorKind, ApiFailure};
pub(crate) use self::budget::{Budget, Estimate, Meter, Work};
pub(crate) use self::claude::{is_claude, is_same_model};
pub(crate) use self::client::Client;
pub(crate) use self::guess::guess;
pub(crate) use self::openai::with_version;
pub(crate) use self::protocol::{
    Attachment, Call, MODEL_VARIABLES, Message, Reply, Request, Stop, Tool, ToolResult,
};
pub(crate) use self::rate_limiter::RateLimiter;
#[cfg(feature = "http")]
pub(crate) use self::transport::StreamedResponse;
pub(crate) use self::usage::{Cost, Usage, price};
pub(crate) use self::vertex::vertex_region;
