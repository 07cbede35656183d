//! Keeps secret values out of everything that we write.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use json::Value;
use memchr::memmem;
use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::environment::Environment;

/// Shorter values are placeholders such as `dummy`, and masking those would garble ordinary text.
const MIN_LENGTH: usize = 8;

const SECRET_WORDS: &[&str] = &[
    "KEY",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PAT",
    "AUTH",
    "CREDENTIAL",
    "CREDENTIALS",
    "COOKIE",
];

/// Texts to replace, each with its placeholder, longest first.
#[derive(Clone, Default)]
pub(crate) struct Mask(Vec<(String, String)>);

impl Mask {
    /// Masks the secrets in all variables, even those not passed on, which an agent may still find.
    pub(super) fn of_secrets(environment: &Environment, passthrough: &[String]) -> Self {
        let passed = passthrough.iter().flat_map(|pattern| environment.matching(pattern));
        let tokens = passed.filter(|(_, value)| looks_like_a_token(value));
        let named = environment.matching("*").flat_map(|(name, value)| {
            secrets_in(name, value).into_iter().map(move |secret| (name, secret))
        });
        let secrets = named.chain(tokens).filter(|(_, secret)| secret.len() >= MIN_LENGTH);
        secrets
            .fold(Self::default(), |mask, (name, secret)| mask.with(secret, &format!("[{name}]")))
    }

    /// Also masks the secrets among variables that the settings define.
    pub(super) fn with_those_in(self, variables: &BTreeMap<String, String>) -> Self {
        let more = Self::of_secrets(&variables.iter().collect(), &[]);
        more.0.iter().fold(self, |mask, (secret, placeholder)| mask.with(secret, placeholder))
    }

    /// Also masks the secrets in a file whose lines each give a name a value, as in `.env`, YAML or JSON.
    pub fn with_those_set_in(self, text: &str) -> Self {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s{\[]\S*))"#).expect("it is valid")
        });
        let settings = SETTING.captures_iter(text).map(|found| found.extract()).filter_map(
            |(_, [name, value])| {
                // `apiKey` and `api-key` are `API_KEY`.
                let name = name
                    .replace("Key", "_Key")
                    .replace("Token", "_Token")
                    .replace("Secret", "_Secret")
                    .replace(['-', '.'], "_");
                let secret =
                    secrets_in(&name, value).pop().or(looks_like_a_token(value).then_some(value))?;
                (secret.len() >= MIN_LENGTH).then(|| {
                    (
                        secret,
                        format!(
                            "[{}]",
                            name.trim_start_matches('_').replace("__", "_").to_uppercase()
                        ),
                    )
                })
            },
        );
        settings.fold(self, |mask, (secret, placeholder)| mask.with(secret, &placeholder))
    }

    pub(super) fn with_password_of(self, url: Option<&str>) -> Self {
        let Some(password) = url.and_then(password_in_url) else { return self };
        // The password may be a short and ordinary word, so it is only masked before an `@`.
        self.with(&format!("{password}@"), "[PASSWORD]@")
    }

    /// Also replaces `text`, plain or as JSON spells it.
    pub fn with(mut self, text: &str, placeholder: &str) -> Self {
        for spelling in [text, &as_in_json(text)] {
            if !self.0.iter().any(|(known, _)| known == spelling) {
                self.0.push((spelling.to_owned(), placeholder.to_owned()));
            }
        }
        self.0.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        self
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, (secret, placeholder)| {
            if text.contains(secret) { text.replace(secret, placeholder).into() } else { text }
        })
    }

    /// A copy of `data` with its texts masked, or `None` if it holds no secret.
    ///
    /// A weak password can also be the name of a field, a number or a variant such as `replayed`.
    /// Those are our own words, and masking them would leave a copy that does not load.
    pub fn data<T: Serialize + DeserializeOwned>(&self, data: &T) -> Option<T> {
        self.first_in(&json::to_vec(data).ok()?)?;
        let (mut copy, mut places) = (json::to_value(data).ok()?, vec![String::new()]);
        while let Some(place) = places.pop() {
            let below =
                |key: &str| format!("{place}/{}", key.replace('~', "~0").replace('/', "~1"));
            match copy.pointer_mut(&place)? {
                Value::Array(items) => {
                    places.extend((0..items.len()).map(|n| format!("{place}/{n}")))
                }
                Value::Object(fields) => places.extend(fields.keys().map(|key| below(key))),
                Value::String(text) if self.first_in(text.as_bytes()).is_some() => {
                    let masked = self.text(text).into_owned();
                    let original = std::mem::replace(text, masked);
                    if T::deserialize(&copy).is_err() {
                        *copy.pointer_mut(&place)? = original.into();
                    }
                }
                _ => {}
            }
        }
        json::from_value(copy).ok()
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, placeholder)| &**placeholder)
    }

    /// What `placeholder` stands for, unless it stands for several secrets. Never write the result.
    pub fn secret_behind(&self, placeholder: &str) -> Option<&str> {
        // From the shortest, which is the plain spelling.
        let mut spellings = self.0.iter().rev().filter(|(_, known)| known == placeholder);
        let (secret, _) = spellings.next()?;
        spellings.all(|(other, _)| *other == as_in_json(secret)).then_some(secret)
    }

    /// The placeholder of the longest of its texts that is in `bytes`.
    pub fn first_in(&self, bytes: &[u8]) -> Option<&str> {
        let found =
            self.0.iter().find(|(secret, _)| memmem::find(bytes, secret.as_bytes()).is_some());
        found.map(|(_, placeholder)| &**placeholder)
    }

    pub fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(bytes, |bytes, (secret, placeholder)| {
            let (mut masked, mut rest) = (Vec::new(), 0);
            for start in memmem::find_iter(&bytes, secret) {
                masked.extend_from_slice(&bytes[rest..start]);
                masked.extend_from_slice(placeholder.as_bytes());
                rest = start + secret.len();
            }
            if rest == 0 { bytes } else { [&masked, &bytes[rest..]].concat() }
        })
    }
}

fn as_in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let value = value.trim();
    let name = name.to_uppercase();
    if name.ends_with("_HEADERS") {
        let values = value.lines().filter_map(|header| header.split_whitespace().last());
        return values.filter(|value| value.contains(|c: char| c.is_ascii_digit())).collect();
    }
    let is_path = std::path::Path::new(value).is_absolute() && std::path::Path::new(value).exists();
    if is_secret_name(&name) && !is_path {
        return vec![value];
    }
    Vec::from_iter(password_in_url(value))
}

/// `name` is that of a variable, in upper case.
pub(crate) fn is_secret_name(name: &str) -> bool {
    name.split('_').any(|word| SECRET_WORDS.contains(&word))
}

fn password_in_url(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split('/').next()?;
    let user = authority.rsplit_once('@')?.0;
    Some(user.split_once(':').map_or(user, |(_, password)| password))
}

fn looks_like_a_token(value: &str) -> bool {
    value.len() >= 20
        && value.contains(|c: char| c.is_ascii_digit())
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+=".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_other_values_are_not() {
        let environment = Environment::from_iter([
            ("ANTHROPIC_API_KEY", "sk-\"quoted\"-key"),
            ("HTTPS_PROXY", "http://ada:hunter2hunter2@proxy:80"),
            ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: platform\nX-Auth: Bearer 12345678"),
            ("ACME", "a1b2c3d4e5f6g7h8i9j0k"),
            ("REGION", "europe-west4"),
            ("GIT_AUTHOR_NAME", "Some Author"),
            ("OPENAI_API_KEY", "dummy"),
        ]);
        let mask = Mask::of_secrets(&environment, &["ACME".into(), "REGION".into()]);
        let text = r#"sk-"quoted"-key sk-\"quoted\"-key hunter2hunter2 12345678 a1b2c3d4e5f6g7h8i9j0k europe-west4 Some Author dummy platform"#;
        let masked = "[ANTHROPIC_API_KEY] [ANTHROPIC_API_KEY] [HTTPS_PROXY] [ANTHROPIC_CUSTOM_HEADERS] [ACME] europe-west4 Some Author dummy platform";
        assert_eq!(mask.text(text), masked);
        let not_utf8 = |text: &str| [b"\xff", text.as_bytes()].concat();
        assert_eq!(mask.bytes(not_utf8(text)), not_utf8(masked));
    }
}
