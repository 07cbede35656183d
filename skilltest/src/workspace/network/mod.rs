//! The network of one attempt: its loopback, the proxy to other hosts, and the relay to its model.

mod hosts;
mod listener;
mod model_api;
mod proxy;
#[cfg(feature = "http")]
mod relay;
mod request;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use self::hosts::refusal;
use self::hosts::{HostLog, HostRules, addresses_of, is_public};
use self::listener::{Listener, splice};
pub(crate) use self::model_api::ModelApi;
use self::proxy::UsersProxies;
pub(crate) use self::request::HttpRequest;
pub(super) use self::request::respond;
use super::sandbox::{Mechanism, Namespace};
use crate::problem::{Problem, Result};
use crate::settings::{Environment, HostName, NetworkAccess};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

#[derive(Default)]
pub(crate) struct Network {
    /// `None` if the attempt shares this machine's loopback.
    pub(super) namespace: Option<Namespace>,
    /// Our proxy's address and rules. `None` if the attempt uses this machine's network as it is.
    proxy: Option<(SocketAddr, Arc<HostRules>)>,
    listeners: Mutex<Vec<Arc<Listener>>>,
    /// The ports on loopback that the attempt may use: ours, its services' and those that the user has named.
    open_ports: Mutex<Vec<u16>>,
    /// Texts to look for in the requests to the model, each with whether a request has contained it.
    watched: Arc<Mutex<BTreeMap<String, bool>>>,
    #[cfg(feature = "http")]
    relays: Mutex<Vec<Arc<relay::Relay>>>,
}

impl Network {
    pub(super) fn new(
        access: &NetworkAccess,
        sandbox: Option<&Mechanism>,
        environment: &Environment,
    ) -> Result<Self> {
        let mut network = Self::default();
        let (NetworkAccess::Proxied { public, named }, Some(sandbox)) = (access, sandbox) else {
            return Ok(network);
        };
        network.namespace = sandbox.namespace().map_err(cannot_set_up)?;
        let (rules, proxies) = (Arc::new(HostRules::new(*public)), UsersProxies::of(environment)?);
        let (listener, shared) = (network.listen()?, Arc::clone(&rules));
        network.proxy = Some((listener.address, rules));
        listener.serve(move |client| proxy::answer(client, &shared, &proxies));
        named.iter().try_for_each(|host| network.allow(host)).map(|()| network)
    }

    /// A free port on the attempt's loopback.
    pub(super) fn listen(&self) -> Result<Arc<Listener>> {
        self.listen_at((LOOPBACK[0], 0).into()).map_err(cannot_set_up)
    }

    /// Lets the attempt reach `host`. A port of this machine's loopback appears on the attempt's own.
    pub fn allow(&self, host: &HostName) -> Result<()> {
        let Some((_, rules)) = self.proxy.as_ref().filter(|(_, rules)| rules.name(host)) else {
            return Ok(());
        };
        let Some(port) = host.port.filter(|_| host.is_loopback()) else { return Ok(()) };
        self.open_port(port);
        let addresses = host.host.parse().map_or(LOOPBACK.to_vec(), |address| vec![address]);
        for address in addresses.into_iter().filter(|_| self.namespace.is_some()) {
            let listener = match self.listen_at((address, port).into()) {
                // The port is already forwarded under another host name, or this machine has no IPv6.
                Err(error) if error.kind() == io::ErrorKind::AddrInUse || address.is_ipv6() => {
                    continue;
                }
                listener => listener.map_err(cannot_set_up)?,
            };
            let (rules, host) = (Arc::clone(rules), host.clone());
            listener.serve(move |client| {
                splice(client, client, &proxy::connect(&rules.admit(&host).unwrap_or_default())?)
            });
        }
        Ok(())
    }

    /// Allows the host of each URL among `variables`, since the URL is useless if its host is refused.
    pub fn allow_hosts_in<'v>(
        &self,
        variables: impl IntoIterator<Item = (&'v str, &'v str)>,
    ) -> Result<()> {
        let urls =
            variables.into_iter().filter(|(name, _)| !name.to_uppercase().ends_with("_PROXY"));
        urls.filter_map(|(_, value)| HostName::in_url(value)).try_for_each(|host| self.allow(&host))
    }

    /// Whether `host` is this machine or a private address.
    pub(super) fn is_private(host: &HostName) -> bool {
        addresses_of(host).iter().any(|address| !is_public(address.ip()))
    }

    pub(super) fn open_port(&self, port: u16) {
        self.open_ports.lock().unwrap_or_else(PoisonError::into_inner).push(port);
    }

    /// The only ports to which a process may connect, if public hosts are forbidden. Without a network
    /// namespace, nothing else enforces that.
    pub(super) fn only_ports(&self) -> Option<Vec<u16>> {
        let is_closed = self.proxy.as_ref().is_some_and(|(_, rules)| !rules.allows_public);
        is_closed.then(|| self.open_ports.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    pub(super) fn is_proxied(&self) -> bool {
        self.proxy.is_some()
    }

    /// Whether a server answers on this port of the attempt's loopback.
    pub(super) fn is_served(&self, port: u16) -> bool {
        LOOPBACK.into_iter().any(|address| match &self.namespace {
            Some(namespace) => namespace.connect((address, port).into()).is_ok(),
            None => TcpStream::connect((address, port)).is_ok(),
        })
    }

    /// Sends the programs that get `variables` through our proxy, and to their own loopback directly.
    pub(super) fn connect(&self, variables: &mut BTreeMap<String, String>) {
        let mut direct = "localhost,127.0.0.1,::1".to_owned();
        let mut set = Vec::new();
        match &self.proxy {
            Some((address, _)) => {
                set.extend(
                    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
                        .map(|name| (name, format!("http://{address}"))),
                );
                variables.insert("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned());
            }
            None if !variables.keys().any(|name| name.to_uppercase().ends_with("_PROXY")) => return,
            None => direct.extend(
                ["no_proxy", "NO_PROXY"]
                    .iter()
                    .find_map(|name| Some(format!(",{}", variables.get(*name)?))),
            ),
        }
        for (name, value) in set.into_iter().chain([("NO_PROXY", direct)]) {
            variables.extend([(name.to_lowercase(), value.clone()), (name.to_owned(), value)]);
        }
    }

    /// Has the relays look for `texts` in what the agent sends to its model.
    pub fn watch_for(&self, texts: &[String]) {
        self.watched
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(texts.iter().map(|text| (text.clone(), false)));
    }

    pub fn was_sent(&self, text: &str) -> bool {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner).get(text) == Some(&true)
    }

    /// The hosts that the attempt has asked for since this was last called.
    pub fn take_log(&self) -> HostLog {
        let mut log = self.proxy.as_ref().map(|(_, rules)| rules.take_log()).unwrap_or_default();
        let missed = self.namespace.iter().flat_map(Namespace::take_missed_ports);
        log.refused.extend(missed.map(|port| format!("localhost:{port}")));
        log
    }

    fn listen_at(&self, address: SocketAddr) -> io::Result<Arc<Listener>> {
        let socket = self
            .namespace
            .as_ref()
            .map_or_else(|| TcpListener::bind(address), |namespace| namespace.listen(address))?;
        let listener = Arc::new(Listener::new(socket)?);
        self.open_port(listener.address.port());
        self.listeners.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&listener));
        Ok(listener)
    }
}

#[cfg(feature = "http")]
impl Network {
    /// Replaces the keys for `api` in an agent's `variables` by placeholders, and its base URL by a relay's.
    pub fn relay(&self, api: ModelApi, variables: &mut BTreeMap<String, String>) -> Result<()> {
        let has_key = api.keys.iter().any(|key| variables.contains_key(*key));
        let Some(url) =
            variables.get(api.base_url).map(|url| url.trim()).or(api.usual_url.filter(|_| has_key))
        else {
            return Ok(());
        };
        let url = url
            .parse::<http_types::Uri>()
            .ok()
            .filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or_else(|| {
            Problem::new(format!("`{}` is no URL", api.base_url))
                .note("it must start with `https://` or `http://`")
        })?;
        let origin = format!(
            "{}://{}",
            url.scheme_str().unwrap_or_default(),
            url.authority().map_or("", |host| host.as_str())
        );

        let mut keys = Vec::new();
        for (_, value) in variables.iter_mut().filter(|(name, _)| api.keys.contains(&name.as_str()))
        {
            // Where loopback is shared, other users can reach the relay, so the placeholder must be unguessable.
            let placeholder = format!("placeholder-{}", unguessable());
            keys.push((placeholder.clone(), std::mem::replace(value, placeholder)));
        }
        let base_path = url.path().trim_end_matches('/').to_owned();
        let listener = self.listen()?;
        variables
            .insert(api.base_url.to_owned(), format!("http://{}{base_path}", listener.address));
        let relay = Arc::new(relay::Relay {
            origin,
            base_path,
            keys,
            watched: Arc::clone(&self.watched),
            failure: Mutex::default(),
        });
        self.relays.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&relay));
        listener.serve(move |client| relay.answer(client));
        Ok(())
    }

    /// Why the model API could not be reached, if that is how a relay's latest request ended.
    pub fn relay_failure(&self) -> Option<String> {
        let relays = self.relays.lock().unwrap_or_else(PoisonError::into_inner);
        relays.iter().rev().find_map(|relay| {
            let cause = relay.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
            Some(format!(
                "cannot reach the model API at `{}`: {cause}",
                HostName::in_url(&relay.origin)?
            ))
        })
    }
}

/// Without an HTTP client there is no relay, and the agent gets its key.
#[cfg(not(feature = "http"))]
impl Network {
    pub fn relay(&self, api: ModelApi, variables: &mut BTreeMap<String, String>) -> Result<()> {
        let has_key = api.keys.iter().any(|key| variables.contains_key(*key));
        let url =
            variables.get(api.base_url).map(String::as_str).or(api.usual_url.filter(|_| has_key));
        self.allow_hosts_in(url.map(|url| (api.base_url, url)))
    }

    pub fn relay_failure(&self) -> Option<String> {
        None
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.listeners
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .for_each(|listener| listener.stop());
    }
}

/// A random word for a secret address. The standard library seeds its hashers from the system.
pub(super) fn unguessable() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(0))
}

fn cannot_set_up(error: io::Error) -> Problem {
    Problem::new(format!("cannot set up the attempt's network: {error}"))
}
