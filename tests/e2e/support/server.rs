//! A scripted model API on loopback. It speaks Anthropic's, OpenAI's and Google's protocols, and
//! refuses what those vendors refuse.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::protocols::{
    anthropic_stream, chat_completion, gemini_stream, response, responses_stream,
};
use super::vendors::{self, SIGNATURE};

pub struct Server {
    pub url: String,
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
    refusals: Arc<Mutex<Vec<String>>>,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

pub enum Answer {
    Text(String),
    /// A text that has reached the limit on output tokens.
    CutOff(&'static str),
    Call(&'static str, Value),
    /// A note to the user in a thinking block, as Claude's newest models write it, and a call.
    NotedCall(&'static str, &'static str, Value),
    /// A status, a header and a body.
    Raw(u16, Option<(&'static str, &'static str)>, String),
}

impl Server {
    pub fn start(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let refusals = Arc::new(Mutex::new(Vec::new()));
        let (incoming, seen, refused, script) =
            (Arc::clone(&server), Arc::clone(&requests), Arc::clone(&refusals), Arc::new(script));
        thread::spawn(move || {
            for mut http in incoming.incoming_requests() {
                let (seen, refused, script) =
                    (Arc::clone(&seen), Arc::clone(&refused), Arc::clone(&script));
                thread::spawn(move || {
                    let header =
                        |h: &Header| (h.field.to_string().to_lowercase(), h.value.to_string());
                    let request = Request {
                        path: http.url().to_owned(),
                        headers: http.headers().iter().map(header).collect(),
                        body: serde_json::from_reader(http.as_reader()).unwrap_or_default(),
                    };
                    seen.lock().unwrap().push(request.clone());
                    let refusal = vendors::refusal(&request).map(|(status, message)| {
                        refused.lock().unwrap().push(message.clone());
                        Answer::error(status, &message)
                    });
                    let (status, header, body) = refusal
                        .unwrap_or_else(|| script(&request))
                        .encode(&request, fastrand::u64(..));
                    let (name, value) = header.unwrap_or(("content-type", "application/json"));
                    let response = Response::from_data(body).with_status_code(status);
                    let _ = http
                        .respond(response.with_header(Header::from_bytes(name, value).unwrap()));
                });
            }
        });
        Self { url: format!("http://{}", server.server_addr()), server, requests, refusals }
    }

    /// A judge that passes every check but those that hold the word `WRONG`.
    pub fn judge() -> Self {
        Self::start(|request| request.grade(|check| !check.contains("WRONG")))
    }

    /// What it has refused as a vendor would, since this was last asked.
    pub fn refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.refusals.lock().unwrap())
    }

    /// The requests since this was last asked.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for Server {
    /// A client may get round a refusal, so each must be one that the test expects.
    fn drop(&mut self) {
        self.server.unblock();
        let refusals = self.refusals();
        assert!(thread::panicking() || refusals.is_empty(), "the server refused: {refusals:#?}");
    }
}

impl Request {
    /// All text in the messages.
    pub fn text(&self) -> String {
        fn strings(value: &Value) -> Vec<&str> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(items) => items.iter().flat_map(strings).collect(),
                Value::Object(fields) => ["content", "text", "parts"]
                    .iter()
                    .filter_map(|key| fields.get(*key))
                    .flat_map(strings)
                    .collect(),
                _ => Vec::new(),
            }
        }
        strings(self.messages()).join("\n")
    }

    /// The last word of the address of the API that it is for.
    pub fn api(&self) -> Option<&'static str> {
        let path = self.path.split('?').next()?.replace(":rawPredict", "/messages");
        ["messages", "completions", "responses"]
            .into_iter()
            .find(|api| path.ends_with(&format!("/{api}")))
    }

    pub fn model(&self) -> &str {
        let in_path = self.path.rsplit('/').next().and_then(|last| last.split(':').next());
        self.body["model"].as_str().or(in_path).unwrap_or_default()
    }

    pub fn messages(&self) -> &Value {
        ["messages", "input", "contents"]
            .iter()
            .find_map(|key| self.body.get(key))
            .unwrap_or(&Value::Null)
    }

    /// How often the model has answered in this conversation.
    pub fn turn(&self) -> usize {
        let is_answer = |message: &&Value| {
            ["assistant", "model"].iter().any(|role| message["role"] == *role)
                || message["name"].is_string()
        };
        self.messages().as_array().into_iter().flatten().filter(is_answer).count()
    }

    /// The checks, if this is a request to the judge.
    pub fn checks(&self) -> Vec<String> {
        let text = self.text();
        let list = text.rsplit_once("\n# Checks\n").map_or("", |(_, list)| list);
        let numbered = list
            .lines()
            .filter_map(|line| line.split_once(". True or false? "))
            .filter(|(n, _)| n.parse::<u32>().is_ok());
        numbered.map(|(_, check)| check.to_owned()).collect()
    }

    pub fn grade(&self, passes: impl Fn(&str) -> bool) -> Answer {
        let verdict = |(n, check): (u32, String)| json!({"check": n, "quote": "", "reasoning": "As scripted.", "passed": passes(&check)});
        Answer::Text(
            json!({"verdicts": (1..).zip(self.checks()).map(verdict).collect::<Value>()})
                .to_string(),
        )
    }
}

impl Answer {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn error(status: u16, message: &str) -> Self {
        let body = json!({"type": "error", "error": {"type": "api_error", "message": message}});
        Self::Raw(status, Some(("x-should-retry", "false")), body.to_string())
    }

    /// An error that a client is meant to wait out.
    pub fn busy(status: u16) -> Self {
        let kind = if status == 429 { "rate_limit_error" } else { "overloaded_error" };
        Self::Raw(
            status,
            None,
            json!({"type": "error", "error": {"type": kind, "message": "Try later"}}).to_string(),
        )
    }

    fn encode(
        self,
        request: &Request,
        id: u64,
    ) -> (u16, Option<(&'static str, &'static str)>, String) {
        let note = if let Self::NotedCall(note, ..) = self { note } else { "" };
        let (block, stop) = match self {
            Self::Raw(status, header, body) => return (status, header, body),
            Self::CutOff(text) => (json!({"type": "text", "text": text}), "max_tokens"),
            Self::Text(text) => (json!({"type": "text", "text": text}), "end_turn"),
            Self::Call(name, input) | Self::NotedCall(_, name, input) => (
                json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input}),
                "tool_use",
            ),
        };
        let signature = (stop == "tool_use" && vendors::thinks(request)).then_some(SIGNATURE);
        if request.path.ends_with("/chat/completions") {
            return (200, None, chat_completion(&block, signature).to_string());
        }

        let events = Some(("content-type", "text/event-stream"));
        if request.path.ends_with("/responses") && request.body["stream"] != true {
            return (200, None, response(&block, signature).to_string());
        }
        if request.path.ends_with("/responses") {
            return (200, events, responses_stream(&block, id));
        }
        if request.path.contains(":streamGenerateContent") {
            return (200, events, gemini_stream(&block));
        }
        let thinking = (signature.is_some() || !note.is_empty())
            .then(|| json!({"type": "thinking", "thinking": note, "signature": SIGNATURE}));
        let content = Value::from_iter(thinking.into_iter().chain([block]));
        let message = json!({
            "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": request.body["model"],
            "content": content, "stop_reason": stop, "usage": {"input_tokens": 1000, "output_tokens": 50},
        });
        if request.body["stream"] == true {
            (200, events, anthropic_stream(message))
        } else {
            (200, None, message.to_string())
        }
    }
}
