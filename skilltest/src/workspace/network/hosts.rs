//! Decides which hosts an attempt may reach, and keeps a log of those that it asked for.

use std::collections::BTreeSet;
use std::mem;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::problem::{Problem, short_list};
use crate::settings::HostName;

pub(super) struct HostRules {
    pub allows_public: bool,
    named: Mutex<Vec<HostName>>,
    log: Mutex<HostLog>,
}

#[derive(Default)]
pub(crate) struct HostLog {
    pub used: BTreeSet<String>,
    pub refused: BTreeSet<String>,
}

impl HostRules {
    pub fn new(allows_public: bool) -> Self {
        Self { allows_public, named: Mutex::default(), log: Mutex::default() }
    }

    /// Adds `host` to the hosts that are allowed by name. Returns whether it is new.
    pub fn name(&self, host: &HostName) -> bool {
        let mut named = self.named.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = !named.contains(host);
        named.extend(is_new.then(|| host.clone()));
        is_new
    }

    /// The addresses of `host`, or `None` if it is refused. The caller connects to these and looks
    /// nothing up again, since a second answer could be a private address.
    pub fn admit(&self, host: &HostName) -> Option<Vec<SocketAddr>> {
        let is_named = self
            .named
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .any(|name| name.covers(host));
        let addresses = (is_named || self.allows_public).then(|| addresses_of(host));
        let addresses = addresses.filter(|addresses| {
            is_named || addresses.iter().all(|address| is_public(address.ip()))
        });
        let HostLog { used, refused } = &mut *self.log();
        if addresses.is_some() { used } else { refused }.insert(host.to_string());
        addresses
    }

    /// The hosts that have been asked for since the last call.
    pub fn take_log(&self) -> HostLog {
        mem::take(&mut self.log())
    }

    fn log(&self) -> MutexGuard<'_, HostLog> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The error for a failure of `what` that our own refusal of `hosts` may have caused.
pub(crate) fn refusal(what: &str, hosts: &BTreeSet<String>) -> Problem {
    Problem::new(format!("{what} failed after it was refused a connection to {}", short_list(hosts)))
        .note("to allow that, name it in the setting `network`, as in `[public, HOST:PORT]`, or set `network: host`")
}

/// The addresses of a host. Empty if the name does not resolve here, as may happen behind the user's own proxy.
pub(super) fn addresses_of(HostName { host, port }: &HostName) -> Vec<SocketAddr> {
    (&**host, port.unwrap_or_default()).to_socket_addrs().into_iter().flatten().collect()
}

pub(super) fn is_public(address: IpAddr) -> bool {
    let is_reserved = match address.to_canonical() {
        IpAddr::V4(address) => {
            // 100.64.0.0/10 is private to a provider, or to a network such as Tailscale.
            let is_special = matches!(address.octets(), [0 | 224.., ..] | [100, 64..=127, ..]);
            address.is_loopback() || address.is_private() || address.is_link_local() || is_special
        }
        IpAddr::V6(address) => !matches!(address.segments(), [0x2000..=0x3fff, ..]),
    };
    // An address that can be bound is this machine's own, and so is not public.
    !is_reserved && UdpSocket::bind((address.to_canonical(), 0)).is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_private_address_is_public() {
        for address in [
            "127.0.0.2",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.0.1",
            "100.64.0.1",
            "::1",
            "::",
            "fd00::1",
            "fe80::1",
            "::ffff:10.0.0.1",
        ] {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        assert!(is_public("203.0.113.7".parse().unwrap()));
    }
}
