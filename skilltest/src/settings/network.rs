//! The setting `network`: what an attempt can reach besides its model.

use std::fmt::{self, Display};
use std::net::IpAddr;

use http_types::uri::{Authority, Uri};
use json::Value;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "serde_json::Value"))]
#[serde(try_from = "Value")]
pub(crate) enum NetworkAccess {
    /// This machine's own network, with nothing in between.
    Host,
    /// Only what our proxy lets through.
    Proxied { public: bool, named: Vec<HostName> },
}

/// A host, with or without a port. A leading `*` stands for any start of a name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HostName {
    pub host: String,
    pub port: Option<u16>,
}

impl NetworkAccess {
    pub const PUBLIC: Self = Self::Proxied { public: true, named: Vec::new() };
}

impl TryFrom<Value> for NetworkAccess {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        const EXPECTED: &str = "expected `public`, `off`, `host`, or a list of hosts such as `[public, localhost:5432]`";
        let words: Vec<&str> = match &value {
            Value::Bool(false) => Vec::new(),
            Value::String(text) => text.split(',').map(str::trim).collect(),
            Value::Array(items) => {
                items.iter().map(Value::as_str).collect::<Option<_>>().ok_or(EXPECTED)?
            }
            _ => return Err(EXPECTED.to_owned()),
        };
        let is = |word: &str, keyword| word.eq_ignore_ascii_case(keyword);
        let hosts = match words[..] {
            [word] if is(word, "host") => return Ok(Self::Host),
            [word] if is(word, "off") => &[],
            _ => &words[..],
        };
        let named = |word: &&str| match HostName::parse(word) {
            Some(name) if name.is_loopback() && name.port.is_none() => {
                Err(format!("`{word}` needs a port"))
            }
            // Otherwise a misspelt keyword would be taken for a host.
            Some(name) if name.port.is_some() || name.host.contains(['.', ':']) => Ok(name),
            _ => Err(EXPECTED.to_owned()),
        };
        let named =
            hosts.iter().filter(|word| !is(word, "public")).map(named).collect::<Result<_, _>>()?;
        Ok(Self::Proxied { public: hosts.iter().any(|word| is(word, "public")), named })
    }
}

impl HostName {
    /// Takes a host or a URL.
    pub fn parse(text: &str) -> Option<Self> {
        Self::in_url(text).or_else(|| Self::of(&text.parse().ok()?, None))
    }

    pub fn in_url(url: &str) -> Option<Self> {
        let url: Uri = url.trim().parse().ok()?;
        let usual_port = match url.scheme_str()? {
            "http" | "ws" => Some(80),
            "https" | "wss" => Some(443),
            _ => None,
        };
        Self::of(url.authority()?, usual_port)
    }

    fn of(authority: &Authority, usual_port: Option<u16>) -> Option<Self> {
        let has_port = authority.as_str().rsplit('@').next() != Some(authority.host());
        let port = if has_port { Some(authority.port_u16()?) } else { usual_port };
        let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_owned();
        let is_name = !host.is_empty() && !host.contains([':', '[', ']']);
        (is_name || host.parse::<IpAddr>().is_ok()).then_some(Self { host, port })
    }

    pub fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// Whether this name stands for `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let (own, host) = (self.host.to_lowercase(), other.host.to_lowercase());
        let is_host = own.strip_prefix('*').map_or(own == host, |end| host.ends_with(end));
        is_host && self.port.is_none_or(|port| Some(port) == other.port)
    }
}

impl Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]", self.host),
            false => f.write_str(&self.host),
        }?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

impl Display for NetworkAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Proxied { public, named } = self else { return f.write_str("host") };
        let words = public
            .then(|| "public".to_owned())
            .into_iter()
            .chain(named.iter().map(HostName::to_string));
        f.write_str(&words.reduce(|all, word| format!("{all}, {word}")).unwrap_or("off".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_however_it_is_spelled_and_a_typo_is_refused() {
        for (written, meant) in [
            ("Public", Some("public")),
            ("OFF", Some("off")),
            ("host", Some("host")),
            (
                "*.acme.com, public,https://pypi.org/simple",
                Some("public, *.acme.com, pypi.org:443"),
            ),
            ("[::1]:80, db:5432", Some("[::1]:80, db:5432")),
            ("pubic", None),
            ("localhost", None),
            ("a.com:99999", None),
            ("host, a.com", None),
        ] {
            let read = NetworkAccess::try_from(Value::from(written));
            assert_eq!(read.ok().map(|access| access.to_string()).as_deref(), meant, "{written}");
        }
    }

    #[test]
    fn any_text_is_refused_or_reads_back_as_it_is_shown() {
        const PIECES: &[&str] = &[
            "a", ".", "com", ":", "80", "*", "[", "]", "::1", ",", " ", "http://", "@", "public",
            "é",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let text = String::from_iter(
                (0..random.usize(..6)).map(|_| PIECES[random.usize(..PIECES.len())]),
            );
            if let Ok(access) = NetworkAccess::try_from(Value::from(&*text)) {
                assert_eq!(
                    NetworkAccess::try_from(Value::from(access.to_string())),
                    Ok(access),
                    "{text}"
                );
            }
        }
    }
}
