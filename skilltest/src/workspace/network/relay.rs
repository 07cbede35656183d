//! Passes an agent's requests on to its model API, and puts the key into them on the way. So the agent
//! holds only a placeholder, which is worth nothing anywhere else.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, PoisonError};

use super::request::{HttpRequest, is_passed_on, respond};
use crate::model::StreamedResponse;

pub(super) struct Relay {
    /// The scheme and the host of the model API. Requests go nowhere else.
    pub origin: String,
    /// The path of the API's base URL, without a final slash.
    pub base_path: String,
    /// Each placeholder with its key.
    pub keys: Vec<(String, String)>,
    /// Texts to look for, each with whether a request has contained it.
    pub watched: Arc<Mutex<BTreeMap<String, bool>>>,
    /// Why the latest request got no answer, if it got none.
    pub failure: Mutex<Option<String>>,
}

impl Relay {
    /// Relays one request. If the API breaks the connection off, so do we, and the agent retries as usual.
    pub fn answer(&self, client: &TcpStream) -> io::Result<()> {
        let HttpRequest { method, target, mut headers, body } =
            HttpRequest::read(&mut BufReader::new(client), client)?;
        if !self.is_below_base(&target) {
            return respond(
                client,
                "404 Not Found",
                "text/plain",
                "skilltest: this is no address of the model API\n",
            );
        }
        for (text, was_sent) in
            self.watched.lock().unwrap_or_else(PoisonError::into_inner).iter_mut()
        {
            *was_sent = *was_sent || memchr::memmem::find(&body, text.as_bytes()).is_some();
        }
        headers.retain(|(name, _)| name != "host");
        // A key goes only into the headers for keys, since an API may repeat others in its answer.
        for (_, value) in headers
            .iter_mut()
            .filter(|(name, _)| name == "authorization" || name.ends_with("api-key"))
        {
            *value = self.keys.iter().fold(value.clone(), |value, (placeholder, key)| {
                value.replace(placeholder, key.trim())
            });
        }
        let response =
            StreamedResponse::open(&method, &format!("{}{target}", self.origin), &headers, body);
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) =
            response.as_ref().err().cloned();
        send_back(response.map_err(io::Error::other)?, method == "HEAD", client)
    }

    fn is_below_base(&self, target: &str) -> bool {
        let path = target.split('?').next().unwrap_or_default().to_lowercase().replace("%2e", ".");
        let is_below = target
            .strip_prefix(&self.base_path)
            .is_some_and(|rest| rest.starts_with('/') || (rest.is_empty() && !target.is_empty()));
        is_below && !path.split(['/', '\\']).any(|part| part == "..")
    }
}

/// Streams `response` to the agent, in chunked encoding, so that it can tell a broken stream from a finished one.
fn send_back(
    mut response: StreamedResponse,
    is_head: bool,
    mut client: &TcpStream,
) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {}\r\nconnection: close\r\n", response.status()).into_bytes();
    for (name, value) in response.headers().iter().filter(|(name, _)| is_passed_on(name.as_str())) {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    if is_head || matches!(response.status().as_u16(), 204 | 304) {
        return client.write_all(&[&head[..], b"\r\n"].concat());
    }
    client.write_all(&[&head[..], b"transfer-encoding: chunked\r\n\r\n"].concat())?;
    while let Some(piece) = response.next_piece().map_err(io::Error::other)? {
        if !piece.is_empty() {
            client.write_all(
                &[format!("{:x}\r\n", piece.len()).as_bytes(), &piece, b"\r\n"].concat(),
            )?;
        }
    }
    client.write_all(b"0\r\n\r\n")
}
