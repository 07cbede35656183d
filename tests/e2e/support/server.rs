//! A scripted model API on loopback. It speaks Anthropic's, OpenAI's and Google's protocols, and
//! refuses what those vendors refuse.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::protocols::{
    anthropic_stream, chat_completion, gemini_stream, response, responses_stream,
};
use super::vendors::{self, SIGNATURE};

pub struct Server {
    pub url: String,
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
    /// An answer with these headers in place of its own.
    WithHeaders(Vec<(&'static str, String)>, Box<Answer>),
}

impl Server {
    pub fn start(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
            refusals: Arc::default(),
        };
        let (seen, refused) = (Arc::downgrade(&server.requests), Arc::clone(&server.refusals));
        let script = Arc::new(script);
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let Some(seen) = seen.upgrade() else { return };
                let (refused, script) = (Arc::clone(&refused), Arc::clone(&script));
                thread::spawn(move || {
                    let Some(request) = Request::read(&connection) else { return };
                    seen.lock().unwrap().push(request.clone());
                    let refusal = vendors::refusal(&request).map(|(status, message)| {
                        refused.lock().unwrap().push(message.clone());
                        Answer::error(status, &message)
                    });
                    refusal.unwrap_or_else(|| script(&request)).send(&request, &connection);
                });
            }
        });
        server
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
        let refusals = self.refusals();
        // The listening thread ends at the first connection after `requests` is gone.
        self.requests = Arc::default();
        let _ = TcpStream::connect(&self.url["http://".len()..]);
        assert!(thread::panicking() || refusals.is_empty(), "the server refused: {refusals:#?}");
    }
}

impl Request {
    fn read(connection: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(connection);
        let mut head =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let path = head.next()?.split(' ').nth(1)?.to_owned();
        let headers: HashMap<_, _> = head
            .filter_map(|line| {
                line.split_once(':')
                    .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
            })
            .collect();
        let mut body = Vec::new();
        match headers.get("content-length") {
            Some(length) => drop(reader.take(length.parse().ok()?).read_to_end(&mut body).ok()?),
            None if headers.contains_key("transfer-encoding") => body = read_chunks(&mut reader)?,
            None => {}
        }
        Some(Self { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
    }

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

    fn send(self, request: &Request, mut connection: &TcpStream) {
        let (status, headers, body) = match self {
            Self::WithHeaders(headers, answer) => {
                let (status, _, body) = answer.encode(request, fastrand::u64(..));
                (status, headers, body)
            }
            answer => {
                let (status, header, body) = answer.encode(request, fastrand::u64(..));
                let (name, value) = header.unwrap_or(("content-type", "application/json"));
                (status, vec![(name, value.to_owned())], body)
            }
        };
        let headers =
            String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let length = body.len();
        let response = format!(
            "HTTP/1.1 {status} Scripted\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n{body}"
        );
        let _ = connection.write_all(response.as_bytes());
    }

    fn encode(
        self,
        request: &Request,
        id: u64,
    ) -> (u16, Option<(&'static str, &'static str)>, String) {
        let note = if let Self::NotedCall(note, ..) = self { note } else { "" };
        let (block, stop) = match self {
            Self::Raw(status, header, body) => return (status, header, body),
            Self::WithHeaders(_, answer) => return answer.encode(request, id),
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

fn read_chunks(reader: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        reader.read_line(&mut line).ok()?;
        let size = u64::from_str_radix(line.trim(), 16).ok()?;
        reader.by_ref().take(size).read_to_end(&mut body).ok()?;
        reader.read_line(&mut line).ok()?;
        if size == 0 {
            return Some(body);
        }
    }
}
