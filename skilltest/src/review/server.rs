//! Serves a review to one browser. Any page that the user visits can send requests to loopback, so
//! each must have the secret in our address, and come from our own page.

use std::io::{Cursor, Read};
use std::net::Ipv4Addr;

use percent_encoding::percent_decode_str;
use tiny_http::{Header, Method, Request, Response, Server};

use super::run::Review;
use crate::files::digest;
use crate::problem::{Problem, Result};

const MAX_BODY_BYTES: u64 = 1 << 20;
const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";

type HttpReply = Response<Cursor<Vec<u8>>>;

pub(crate) struct ReviewServer {
    server: Server,
    /// The address and the port, as a browser names them.
    host: String,
    token: String,
}

impl ReviewServer {
    /// With the `port` 0, the system chooses one.
    pub fn bind(port: u16) -> Result<Self> {
        let server = Server::http((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| Problem::new(format!("cannot listen on port {port}: {error}")))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret)
            .map_err(|error| Problem::new(format!("cannot make a token: {error}")))?;
        Ok(Self {
            host: server.server_addr().to_string(),
            token: format!("{:032x}", u128::from_le_bytes(secret)),
            server,
        })
    }

    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.host, self.token)
    }

    /// Until the process is ended.
    pub fn serve(&self, review: &Review) {
        for mut request in self.server.incoming_requests() {
            let reply = match self.admit(&request) {
                Some(path) => route(&path, &mut request, review)
                    .unwrap_or_else(|problem| reply(400, TEXT, problem.to_string())),
                None => reply(403, TEXT, "Open the address that `skilltest review` has printed."),
            };
            // A browser that has gone away needs no answer.
            let _ = request.respond(reply);
        }
    }

    /// What follows the token in its address, if the request may be answered.
    fn admit(&self, request: &Request) -> Option<String> {
        let header = |name: &'static str| {
            request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name))
                .map(|header| header.value.as_str())
        };
        let (token, rest) = request.url().strip_prefix('/')?.split_once('/')?;
        // Browsers send no origin when they only read from their own.
        let is_ours = header("Origin").map_or(*request.method() == Method::Get, |origin| {
            origin == format!("http://{}", self.host)
        });
        // Comparing hashes takes the same time however much of a guess is right.
        (is_ours && header("Host") == Some(&self.host) && digest(token) == digest(&self.token))
            .then(|| rest.to_owned())
    }
}

fn route(address: &str, request: &mut Request, review: &Review) -> Result<HttpReply> {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(match (request.method(), path) {
        (Method::Get, "") => reply(200, HTML, review.page()),
        (Method::Get, "overview") => reply(200, TEXT, review.overview()),
        (Method::Get, "test") => {
            reply(200, TEXT, review.test(&decoded(query.trim_start_matches("name=")))?)
        }
        (Method::Get, path) => match review.file(&decoded(path)) {
            Some(content) => reply(200, "application/octet-stream", content)
                .with_header(header("Content-Disposition", "attachment")),
            None => reply(404, TEXT, "The run has no such file."),
        },
        (Method::Post, "act") => {
            let action = json::from_reader(request.as_reader().take(MAX_BODY_BYTES));
            reply(
                200,
                TEXT,
                review.act(
                    action.map_err(|error| Problem::new(format!("invalid action: {error}")))?,
                )?,
            )
        }
        _ => reply(405, TEXT, "There is no such action."),
    })
}

fn reply(status: u16, media_type: &str, content: impl Into<Vec<u8>>) -> HttpReply {
    let headers = [
        ("Content-Type", media_type),
        ("X-Content-Type-Options", "nosniff"),
        ("X-Frame-Options", "DENY"),
        ("Referrer-Policy", "same-origin"),
        ("Cache-Control", "no-store"),
    ];
    let reply = Response::from_data(content).with_status_code(status);
    headers.into_iter().fold(reply, |reply, (name, value)| reply.with_header(header(name, value)))
}

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).expect("our headers are ASCII")
}
