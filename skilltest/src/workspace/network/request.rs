//! One HTTP request, from an attempt or a browser. We take only one on each connection.

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_BODY_BYTES: u64 = 256 << 20;

/// Headers that describe one connection, and so are not passed on to the next.
const OF_THE_CONNECTION: &[&str] = &[
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
];

pub(crate) struct HttpRequest {
    pub method: String,
    pub target: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpRequest {
    /// `reader` reads the connection that `client` writes to.
    pub fn read(reader: &mut impl BufRead, mut client: impl Write) -> io::Result<Self> {
        let (mut head, mut limited) = (Vec::new(), reader.take(MAX_HEAD_BYTES));
        while !head.ends_with(b"\r\n\r\n") && limited.read_until(b'\n', &mut head)? > 0 {}
        let mut room = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut room);
        if !parsed.parse(&head).is_ok_and(|status| status.is_complete()) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let header = |header: &httparse::Header<'_>| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        let mut headers = Vec::from_iter(parsed.headers.iter().map(header));
        let value =
            |name: &str| headers.iter().find(|(own, _)| own == name).map(|(_, value)| value);
        if value("expect").is_some() {
            client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = Vec::new();
        match value("content-length") {
            _ if value("transfer-encoding").is_some() => read_chunks(reader, &mut body)?,
            Some(length) => {
                read_exactly(length.parse().map_err(io::Error::other)?, reader, &mut body)?
            }
            None => {}
        }
        headers.retain(|(name, _)| is_passed_on(name));
        let [method, target] =
            [parsed.method, parsed.path].map(|part| part.unwrap_or_default().to_owned());
        Ok(Self { method, target, headers, body })
    }

    pub(super) fn send(&self, mut server: &TcpStream) -> io::Result<()> {
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        if !self.is_tunnel() {
            head += &format!("content-length: {}\r\nconnection: close\r\n", self.body.len());
        }
        server.write_all(&[head.as_bytes(), b"\r\n", &self.body].concat())
    }

    pub(super) fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }
}

pub(super) fn is_passed_on(header: &str) -> bool {
    !OF_THE_CONNECTION.contains(&header)
}

pub(in crate::workspace) fn respond(
    mut client: &TcpStream,
    status: &str,
    media_type: &str,
    body: &str,
) -> io::Result<()> {
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: {media_type}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    client.write_all((head + body).as_bytes())
}

fn read_chunks(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        reader.take(1024).read_until(b'\n', &mut line)?;
        let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        read_exactly(size, reader, body)?;
        reader.read_exact(&mut [0; 2])?;
        if size == 0 {
            return Ok(());
        }
    }
}

fn read_exactly(bytes: u64, reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<()> {
    let fits = bytes <= MAX_BODY_BYTES - body.len() as u64;
    let is_whole = fits && reader.take(bytes).read_to_end(body)? as u64 == bytes;
    is_whole.then_some(()).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_read_whole_in_any_chunks_and_a_request_that_is_cut_is_refused() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let body =
                Vec::from_iter((0..random.usize(..40)).map(|_| b"a\r\n0"[random.usize(..4)]));
            let mut bytes =
                b"POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\nX-Key: k\r\n\r\n".to_vec();
            for chunk in body.chunks(random.usize(1..20)).chain([&[][..]]) {
                bytes
                    .extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            let request = HttpRequest::read(&mut &bytes[..], io::sink()).unwrap();
            assert_eq!((request.body, request.headers), (body, vec![("x-key".into(), "k".into())]));
            assert!(
                HttpRequest::read(&mut &bytes[..random.usize(..bytes.len())], io::sink()).is_err()
            );
        }
    }
}
