//! The HTTP proxy through which an attempt reaches other hosts.

use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_types::Uri;
use percent_encoding::percent_decode_str;

use super::hosts::{HostRules, addresses_of};
use super::listener::splice;
use super::request::{HttpRequest, respond};
use crate::problem::{Problem, Result};
use crate::settings::{Environment, HostName};

/// The user's own proxies, which ours passes requests on to.
pub(super) struct UsersProxies {
    http: Option<UsersProxy>,
    https: Option<UsersProxy>,
    /// The hosts in `NO_PROXY`, which are reached directly.
    exceptions: Vec<HostName>,
}

struct UsersProxy {
    host: HostName,
    authorization: Option<String>,
}

impl UsersProxies {
    pub fn of(environment: &Environment) -> Result<Self> {
        let get = |name: &str| environment.get(&name.to_lowercase()).or(environment.get(name));
        let proxy = |name| {
            [name, "ALL_PROXY"]
                .into_iter()
                .find_map(|name| Some(UsersProxy::parse(name, get(name)?)))
                .transpose()
        };
        let entries = get("NO_PROXY")
            .unwrap_or_default()
            .split(',')
            .map(|entry| entry.trim().trim_start_matches('.'));
        let exceptions = entries
            .filter(|entry| !entry.is_empty())
            .flat_map(|entry| [entry.to_owned(), format!("*.{entry}")]);
        let exceptions = exceptions.filter_map(|entry| HostName::parse(&entry)).collect();
        Ok(Self { http: proxy("HTTP_PROXY")?, https: proxy("HTTPS_PROXY")?, exceptions })
    }

    fn for_request(&self, request: &HttpRequest, host: &HostName) -> Option<&UsersProxy> {
        let is_direct = host.is_loopback() || self.exceptions.iter().any(|name| name.covers(host));
        if request.is_tunnel() { &self.https } else { &self.http }.as_ref().filter(|_| !is_direct)
    }
}

impl UsersProxy {
    fn parse(variable: &str, value: &str) -> Result<Self> {
        let url = if value.contains("://") { value.to_owned() } else { format!("http://{value}") };
        let host =
            HostName::in_url(&url).filter(|_| url.starts_with("http://")).ok_or_else(|| {
                Problem::new(format!(
                    "`{variable}` is no `http://` proxy, so attempts cannot be sent through it"
                ))
                .note("give it your proxy's HTTP port, or set `network: host`")
            })?;
        let login = url["http://".len()..]
            .rsplit_once('@')
            .map(|(login, _)| Vec::from_iter(percent_decode_str(login)));
        Ok(Self {
            host,
            authorization: login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login))),
        })
    }
}

pub(super) fn answer(
    mut client: &TcpStream,
    rules: &HostRules,
    proxies: &UsersProxies,
) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let mut request = HttpRequest::read(&mut reader, client)?;
    let fail =
        |status, why: String| respond(client, status, "text/plain", &format!("skilltest: {why}\n"));
    let Some(host) = HostName::parse(&request.target).filter(|host| host.port.is_some()) else {
        return fail(
            "400 Bad Request",
            "this is a proxy, and the request names no host".to_owned(),
        );
    };
    let Some(addresses) = rules.admit(&host) else {
        return fail("403 Forbidden", format!("the setting `network` does not allow {host}"));
    };
    let proxy = proxies.for_request(&request, &host);
    let server = match connect(&proxy.map_or(addresses, |proxy| addresses_of(&proxy.host))) {
        Ok(server) => server,
        Err(error) => return fail("502 Bad Gateway", format!("cannot reach {host}: {error}")),
    };
    match proxy {
        Some(proxy) => {
            request.headers.extend(
                proxy.authorization.clone().map(|login| ("proxy-authorization".to_owned(), login)),
            );
            request.send(&server)?;
        }
        None if request.is_tunnel() => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?,
        None => {
            let url: Uri = request.target.parse().map_err(io::Error::other)?;
            request.target = url.path_and_query().map_or("/".to_owned(), ToString::to_string);
            request.send(&server)?;
        }
    }
    // A connection that is no tunnel carries only one request, since the next could name another host.
    if request.is_tunnel() {
        splice(reader, client, &server)
    } else {
        io::copy(&mut &server, &mut client).map(drop)
    }
}

pub(super) fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let unknown = Err(io::Error::other("no address is known for that name"));
    addresses.iter().fold(unknown, |so_far, address| {
        so_far.or_else(|_| TcpStream::connect_timeout(address, Duration::from_secs(20)))
    })
}
