//! What the vendors' APIs refuse: their documented rules, and anything outside their SDKs' types.
//!
//! A model that no vendor has is taken for a local one, which has fewer rules.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::Value;

use super::server::Request;

/// What a model that thinks sends with each call, and wants back with the call's result.
pub const SIGNATURE: &str = "c2lnbmVk";

/// Each with its context window, and whether it is of the generation that takes no temperature.
const CLAUDE: &[(&str, usize, bool)] = &[
    ("claude-fable-5-2", 1_000_000, true),
    ("claude-opus-5-6", 1_000_000, true),
    ("claude-sonnet-5-6", 1_000_000, true),
    ("claude-haiku-5-5", 1_000_000, true),
    ("claude-opus-4-6", 1_000_000, false),
    ("claude-sonnet-4-6", 1_000_000, false),
    ("claude-sonnet-4-5", 200_000, false),
    ("claude-haiku-4-5", 200_000, false),
];

type Refusal = (u16, String);

pub fn refusal(request: &Request) -> Option<Refusal> {
    let api = request.api()?;
    let rules = if api == "messages" { anthropic(request) } else { openai(request, api) };
    rules.and_then(|()| types(request, api)).err()
}

/// Whether the answers to `request` carry reasoning. Agent programs stream, and get none.
pub fn thinks(request: &Request) -> bool {
    let model = request.model();
    let is_new_claude = CLAUDE.iter().any(|(name, _, is_new)| *name == model && *is_new);
    request.body["stream"] != true
        && (is_new_claude || model.starts_with("gpt-5") || model.starts_with("gemini-3"))
}

fn refuse_if(is_wrong: bool, status: u16, message: &str) -> Result<(), Refusal> {
    if is_wrong { Err((status, message.to_owned())) } else { Ok(()) }
}

fn is_claude(model: &str) -> bool {
    model.starts_with("claude-") || ["fable", "opus", "sonnet", "haiku"].contains(&model)
}

fn anthropic(request: &Request) -> Result<(), Refusal> {
    let (body, model) = (&request.body, request.model());
    let is_dated = |name: &str| model.strip_prefix(name).is_some_and(|date| date.len() == 9);
    let known = CLAUDE.iter().find(|(name, ..)| *name == model || is_dated(name));
    refuse_if(
        known.is_none() && (is_claude(model) || model.starts_with("gpt-")),
        404,
        &format!("model: {model}"),
    )?;
    let Some(&(_, window, is_new)) = known else { return Ok(()) };
    let is_regional = request.path.contains("/locations/")
        && !["global", "us", "eu"]
            .iter()
            .any(|wide| request.path.contains(&format!("/locations/{wide}/")));
    refuse_if(is_new && is_regional, 404, "Publisher Model was not found in this location")?;
    refuse_if(
        is_new && body["temperature"].as_f64().is_some_and(|given| given != 1.0),
        400,
        "`temperature` is not supported for this model",
    )?;
    refuse_if(
        is_new && body["thinking"]["type"] == "enabled",
        400,
        "\"thinking.type.enabled\" is not supported for this model",
    )?;
    refuse_if(
        request.text().len() / 4 > window,
        400,
        &format!("prompt is too long: over {window} tokens"),
    )?;

    let bounds =
        |schema: &&Value| schema["maxItems"].is_number() || schema["minItems"].as_u64() > Some(1);
    refuse_if(
        within(&body["output_config"]).iter().any(bounds),
        400,
        "output_config.format.schema: bounds on an array are not supported",
    )?;
    let blocks = [within(&body["system"]), within(&body["messages"])].concat();
    refuse_if(
        blocks.iter().filter(|block| block["cache_control"].is_object()).count() > 4,
        400,
        "A maximum of 4 blocks with cache_control may be provided",
    )?;
    refuse_if(
        blocks.iter().any(|block| block["type"] == "text" && block["text"] == ""),
        400,
        "text content blocks must be non-empty",
    )?;
    let ids = |kind: &str, key: &str| {
        Vec::from_iter(blocks.iter().filter(|block| block["type"] == kind).map(|block| &block[key]))
    };
    refuse_if(
        ids("tool_use", "id") != ids("tool_result", "tool_use_id"),
        400,
        "`tool_use` ids were found without `tool_result` blocks",
    )?;
    refuse_if(
        has_lost_reasoning(request),
        400,
        "an assistant message with `tool_use` must start with its thinking block",
    )
}

fn openai(request: &Request, api: &str) -> Result<(), Refusal> {
    let (body, model) = (&request.body, request.model());
    // A gateway may serve Claude, but not by a short name.
    refuse_if(
        is_claude(model) && !model.contains('-'),
        404,
        &format!("The model `{model}` does not exist"),
    )?;
    if model.starts_with("gpt-5") {
        let has_tools =
            api == "completions" && body["tools"].is_array() && body["reasoning_effort"] != "none";
        refuse_if(
            has_tools,
            400,
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses.",
        )?;
        refuse_if(
            body["max_tokens"].is_number(),
            400,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        )?;
        refuse_if(
            body["temperature"].is_number(),
            400,
            "Unsupported parameter: 'temperature' is not supported with this model.",
        )?;
    }
    let is_open = |schema: &&Value| {
        let required = schema["required"].as_array().map(Vec::len);
        schema["properties"].as_object().is_some_and(|fields| {
            schema["additionalProperties"] != false || required != Some(fields.len())
        })
    };
    let formats = [within(&body["response_format"]), within(&body["text"])].concat();
    refuse_if(
        formats.iter().any(is_open),
        400,
        "Invalid schema: a strict object must require all its keys, and allow no others",
    )?;
    refuse_if(
        has_lost_reasoning(request),
        400,
        "A function call is missing its reasoning item or its thought_signature",
    )
}

/// Whether a call since the user last spoke has come back without the reasoning that led to it.
fn has_lost_reasoning(request: &Request) -> bool {
    let is_users = |message: &&Value| {
        message["role"] == "user" && message["content"][0]["type"] != "tool_result"
    };
    let messages = request.messages().as_array().into_iter().flatten();
    let latest =
        Vec::from_iter(messages.rev().take_while(|message| !is_users(message)).flat_map(within));
    let calls = latest.iter().filter(|part| {
        ["tool_use", "function", "function_call"].iter().any(|kind| part["type"] == *kind)
    });
    thinks(request) && calls.count() != latest.iter().filter(|part| **part == SIGNATURE).count()
}

/// Only where `.ci/run` has made the schemas. Agent programs send fields that no SDK has yet.
fn types(request: &Request, api: &str) -> Result<(), Refusal> {
    static SCHEMAS: LazyLock<Option<(boon::Schemas, HashMap<&str, boon::SchemaIndex>)>> =
        LazyLock::new(|| {
            let (folder, mut schemas) =
                (std::env::var("VENDOR_SCHEMAS").ok()?, boon::Schemas::new());
            let mut compile = |api| {
                let file = Path::new(&folder).join(api).with_extension("json");
                boon::Compiler::new().compile(file.to_str().unwrap(), &mut schemas).unwrap()
            };
            let indices =
                ["messages", "completions", "responses"].map(|api| (api, compile(api))).into();
            Some((schemas, indices))
        });
    let is_ours =
        request.headers.get("user-agent").is_some_and(|agent| agent.starts_with("skilltest/"));
    let Some((schemas, indices)) = is_ours.then(|| SCHEMAS.as_ref()).flatten() else {
        return Ok(());
    };
    let mut body = request.body.clone();
    body["model"] = request.model().into();
    let fields = body.as_object_mut().unwrap();
    if api == "messages" {
        // The SDK is for a later version of the API than ours, which has no temperature any more.
        fields.remove("temperature");
        fields.remove("anthropic_version");
    }
    if request.model().starts_with("gemini") {
        let messages = fields["messages"].as_array_mut().into_iter().flatten();
        let calls =
            messages.filter_map(|message| message.get_mut("tool_calls")?.as_array_mut()).flatten();
        calls.for_each(|call| drop(call.as_object_mut().unwrap().remove("extra_content")));
    }
    schemas
        .validate(&body, indices[api])
        .map_err(|error| (400, format!("outside the SDK's types: {error}")))
}

/// `value`, and every value inside it.
fn within(value: &Value) -> Vec<&Value> {
    let inner: Vec<&Value> = match value {
        Value::Array(items) => items.iter().flat_map(within).collect(),
        Value::Object(fields) => fields.values().flat_map(within).collect(),
        _ => Vec::new(),
    };
    [vec![value], inner].concat()
}
