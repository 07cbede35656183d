//! Serves a review to one browser. Any page that the user visits can send requests to loopback, so
//! each must have the secret in our address, and come from our own page.

use std::io::{BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::run::{ActionResult, Review};
use crate::files::digest;
use crate::problem::{Problem, Result};
use crate::workspace::HttpRequest;

const MAX_REQUEST_BYTES: u64 = 4 << 20;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
const DOWNLOAD: &str = "application/octet-stream\r\nContent-Disposition: attachment";
const GUARDS: &str = "X-Content-Type-Options: nosniff\r\nX-Frame-Options: DENY\r\nReferrer-Policy: same-origin\r\nCache-Control: no-store";

pub(crate) struct ReviewServer {
    listener: TcpListener,
    /// The address and the port, as a browser names them.
    host: String,
    token: String,
}

struct HttpReply {
    status: &'static str,
    media_type: &'static str,
    content: Vec<u8>,
}

impl ReviewServer {
    /// With the `port` 0, the system chooses one.
    pub fn bind(port: u16) -> Result<Self> {
        let (host, listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .and_then(|listener| Ok((listener.local_addr()?.to_string(), listener)))
            .map_err(|error| Problem::new(format!("cannot listen on port {port}: {error}")))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret)
            .map_err(|error| Problem::new(format!("cannot make a token: {error}")))?;
        Ok(Self { listener, host, token: format!("{:032x}", u128::from_le_bytes(secret)) })
    }

    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.host, self.token)
    }

    /// Answers one request at a time, until the process is ended.
    pub fn serve(&self, review: &Review) {
        let (sender, requests) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| {
                self.listener
                    .incoming()
                    .flatten()
                    .for_each(|client| read_request(client, sender.clone()))
            });
            for (request, client) in requests {
                let reply = match self.admit(&request) {
                    Some(address) => route(address, &request, review).unwrap_or_else(|problem| {
                        HttpReply::text("400 Bad Request", problem.to_string())
                    }),
                    None => HttpReply::text(
                        "403 Forbidden",
                        "Open the address that `skilltest review` has printed.",
                    ),
                };
                // A browser that has gone away needs no answer.
                let _ = reply.send(client);
            }
        });
    }

    /// What follows the token in its address, if the request may be answered.
    fn admit<'r>(&self, request: &'r HttpRequest) -> Option<&'r str> {
        let header = |name: &str| {
            request.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value)
        };
        let (token, rest) = request.target.strip_prefix('/')?.split_once('/')?;
        // Browsers send no origin when they only read from their own.
        let is_ours = header("origin")
            .map_or(request.method == "GET", |origin| *origin == format!("http://{}", self.host));
        // Comparing hashes takes the same time however much of a guess is right.
        (is_ours && header("host") == Some(&self.host) && digest(token) == digest(&self.token))
            .then_some(rest)
    }
}

/// Reads on a thread, since browsers open connections on which they may never send anything.
fn read_request(client: TcpStream, requests: Sender<(HttpRequest, TcpStream)>) {
    thread::spawn(move || {
        let request =
            HttpRequest::read(&mut BufReader::new((&client).take(MAX_REQUEST_BYTES)), &client)
                .ok()?;
        requests.send((request, client)).ok()
    });
}

fn route(address: &str, request: &HttpRequest, review: &Review) -> Result<HttpReply> {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let parameter = |name: &str| {
        let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        decoded(&value.unwrap_or_default().replace('+', " "))
    };
    let text = match (&*request.method, path) {
        ("GET", "") => {
            return Ok(HttpReply { media_type: HTML, ..HttpReply::text("200 OK", review.page()) });
        }
        ("GET", "overview") => review.overview(),
        ("GET", "test") => review.test(&parameter("name"))?,
        ("GET", "previous") => review.previous(&parameter("name"))?,
        ("GET", "view") => review.view(
            &parameter("attempt"),
            &parameter("path"),
            parameter("from").parse().unwrap_or(0),
        )?,
        ("GET", path) => {
            return Ok(match review.file(&decoded(path)) {
                Some(content) => HttpReply { status: "200 OK", media_type: DOWNLOAD, content },
                None => HttpReply::text("404 Not Found", "The run has no such file."),
            });
        }
        ("POST", "act") => {
            let action = json::from_slice(&request.body)
                .map_err(|error| Problem::new(format!("invalid action: {error}")))?;
            match review.act(action)? {
                ActionResult::Done(words) => words,
                ActionResult::Conflict(theirs) => {
                    return Ok(HttpReply::text("409 Conflict", theirs));
                }
            }
        }
        _ => return Ok(HttpReply::text("405 Method Not Allowed", "There is no such action.")),
    };
    Ok(HttpReply::text("200 OK", text))
}

impl HttpReply {
    fn text(status: &'static str, text: impl Into<Vec<u8>>) -> Self {
        Self { status, media_type: TEXT, content: text.into() }
    }

    fn send(self, mut client: TcpStream) -> std::io::Result<()> {
        let Self { status, media_type, content } = self;
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {media_type}\r\nContent-Length: {}\r\n{GUARDS}\r\nConnection: close\r\n\r\n",
            content.len()
        );
        client.set_write_timeout(Some(WRITE_TIMEOUT))?;
        client.write_all(&[head.into_bytes(), content].concat())
    }
}
