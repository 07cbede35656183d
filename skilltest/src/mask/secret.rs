//! Splits a private variable or file into the values that an agent might repeat.
//!
//! An agent may print a whole file, one line, or only the password in that line. So each of these
//! is a secret, whatever the file's format.

use std::sync::LazyLock;

use regex::Regex;

/// The shortest text that is masked. Masking shorter ones everywhere would garble transcripts.
pub(super) const MIN_LENGTH: usize = 8;
/// The shortest masked text that has both letters and digits, and so rarely occurs by chance.
const MIN_MIXED_LENGTH: usize = 6;
const MIN_RANDOM_LENGTH: usize = 16;

/// A text with more lines or bytes than this is data, and not a list of credentials.
const MAX_LINES: usize = 200;
const MAX_BYTES: usize = 32 << 10;
/// If one text has more random values than this, they are ids or hashes, and not secrets.
const MAX_RANDOM_VALUES: usize = 300;
/// A line with more words than this is prose.
const MAX_WORDS: usize = 6;

/// Sets of characters that may separate the fields of a line. Each set is tried by itself, since
/// the other characters may be part of a password.
const SEPARATORS: &[&str] =
    &[",", ";", ":", "|", "\t", "&", "=", "\"", "'", ",;:|&=\"'<>@/?()[]{} \t"];

#[derive(Clone)]
pub(crate) struct Secret {
    /// The placeholder, without its brackets.
    pub(super) name: String,
    pub(super) value: Vec<u8>,
    /// A short value is masked only after this text, such as `PIN=`.
    pub(super) prefix: String,
}

impl Secret {
    pub fn new(name: &str, value: impl Into<Vec<u8>>) -> Self {
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"_.-".contains(c), "_");
        Self { name, value: value.into(), prefix: String::new() }
    }

    pub fn in_variable(name: &str, value: &str) -> Vec<Self> {
        let mut secrets = Self::in_value(name, &format!("{name}="), value.trim());
        secrets.extend(Self::in_lines(name, value));
        secrets
    }

    /// The secrets in the private file `name`. In a long file, only random-looking values and the
    /// passwords of URLs count.
    pub fn in_text(name: &str, text: &str) -> Vec<Self> {
        if text.len() > MAX_BYTES || text.lines().count() > MAX_LINES {
            return Self::random_in(name, text);
        }
        Self::in_lines(name, text)
    }

    /// The secrets in a text that is known to hold credentials, however long it is.
    pub fn in_lines(name: &str, text: &str) -> Vec<Self> {
        let mut secrets = Vec::new();
        // Mask a multi-line key as a whole, so that it gets one placeholder and not one a line.
        if text.trim().contains('\n') && !setting_pattern().is_match(text) {
            secrets.extend(Self::in_value(name, "", text.trim()).into_iter().take(1));
        }
        for line in text.lines() {
            Self::add_line(name, line, &mut secrets);
        }
        secrets
    }

    /// The passwords of the URLs in `text`, and its values that look like generated keys.
    pub fn random_in(name: &str, text: &str) -> Vec<Self> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/_.~-".contains(c));
        let random = words.filter(|word| looks_random(word));
        let random = Vec::from_iter(random.take(MAX_RANDOM_VALUES + 1));
        let is_data = random.len() > MAX_RANDOM_VALUES;
        let random = random.into_iter().filter(|_| !is_data).map(|word| Self::new(name, word));
        Self::url_passwords(name, text).take(MAX_RANDOM_VALUES).chain(random).collect()
    }

    /// The value, if it is made of ordinary words and numbers, as `eu-north-1` is.
    pub fn as_words(&self) -> Option<&str> {
        str::from_utf8(&self.value).ok().filter(|text| is_words(text))
    }

    fn add_line(file: &str, line: &str, secrets: &mut Vec<Self>) {
        // A line of one word may be a secret that merely contains `:` or `=`, and not a setting.
        let is_one_word = !line.trim().contains(char::is_whitespace);
        let start = setting_pattern().find(line.trim()).map(|found| found.start());
        if is_one_word && start > Some(0) && !line.trim().starts_with(['{', '[', '<', '#']) {
            return secrets.extend(Self::in_value(file, "", line.trim()));
        }
        let mut rest = 0;
        for found in setting_pattern().captures_iter(line) {
            let mut groups = found.iter().flatten();
            let (Some(all), Some(name), Some(value)) =
                (groups.next(), groups.next(), groups.next())
            else {
                continue;
            };
            secrets.extend(Self::in_value(file, "", line[rest..all.start()].trim()));
            rest = all.end();
            // The text before a `:` or `=` may be the first half of a secret, and not a name.
            let is_name = is_words(name.as_str());
            if !is_name {
                secrets.extend(Self::in_value(file, "", &line[name.start()..value.end()]));
            }
            let (prefix, value) = (&line[name.start()..value.start()], value.as_str().trim());
            let name = if is_name { name.as_str() } else { file };
            secrets.extend(Self::in_value(name, prefix, value));
            if let Ok(unescaped) = json::from_str::<String>(&format!("\"{value}\"")) {
                for part in [&*unescaped].into_iter().chain(unescaped.lines()) {
                    secrets.extend(Self::in_value(name, prefix, part));
                }
            }
        }
        secrets.extend(Self::in_value(file, "", line[rest..].trim()));
    }

    /// The secrets in `value`: the whole value first, then its parts. `prefix` is the text before
    /// `value` in its source, such as `PIN=`.
    fn in_value(name: &str, prefix: &str, value: &str) -> Vec<Self> {
        if !is_maskable(value) {
            let is_long_enough = !value.is_empty() && is_maskable(&format!("{prefix}{value}"));
            let secret = || Self { prefix: prefix.to_owned(), ..Self::new(name, value) };
            return Vec::from_iter(is_long_enough.then(secret));
        }
        let is_prose = value.starts_with('#')
            || value.starts_with("// ")
            || value.split_whitespace().count() > MAX_WORDS;
        // In a short phrase the secret is the last word: `login ada password sunshine`.
        let last_word = value.split_whitespace().next_back().filter(|_| !is_prose);
        let words = value.split_whitespace().filter(|word| !is_words(word)).chain(last_word);
        let has_spaces = value.contains(' ');
        let fields = SEPARATORS.iter().flat_map(|set| value.split(|c| set.contains(c)));
        let fields = fields.map(str::trim).filter(|field| !has_spaces || !is_words(field));
        let ends = value.match_indices([':', '=']).take(8).map(|(at, _)| value[at + 1..].trim());
        let parts = [value].into_iter().chain(words).chain(fields).chain(ends);
        let parts = parts.filter(|part| is_maskable(part)).map(|part| Self::new(name, part));
        parts.chain(Self::url_passwords(name, value)).collect()
    }

    fn url_passwords(name: &str, text: &str) -> impl Iterator<Item = Self> {
        text.split("://").skip(1).filter_map(move |url| {
            let authority = url.split(|c: char| c.is_whitespace() || "/\"".contains(c)).next()?;
            let login = authority.rsplit_once('@')?.0;
            let password = login.split_once(':').map_or(login, |(_, password)| password);
            match is_maskable(password) {
                true => Some(Self::new(name, password)),
                false => {
                    let prefix = format!("://{}", login.strip_suffix(password)?);
                    login.contains(':').then(|| Self { prefix, ..Self::new(name, password) })
                }
            }
            .filter(|secret| !secret.value.is_empty())
        })
    }
}

/// Matches a setting in `.env`, INI, YAML, JSON or XML, and captures its name and its value.
fn setting_pattern() -> &'static Regex {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r#"["']?NAME["']?[ \t]*[=:][ \t]*"((?:[^"\\\n]|\\.)*)"(?:[ \t]*[,;}\]/>]|[ \t]|$)"#,
            r#"["']?NAME["']?[ \t]*[=:][ \t]*'([^'\n]*)'(?:[ \t]*[,;}\]/>]|[ \t]|$)"#,
            r#""NAME"[ \t]*:[ \t]*([^,{}\[\]"\n]*)"#,
            r"<NAME>([^<\n]*)</[^>\n]*>",
            r"NAME[ \t]*[=:][ \t]*([^=\s].*|$)",
        ];
        let pattern = forms.join("|").replace("NAME", "([A-Za-z_][A-Za-z0-9_.-]*)");
        Regex::new(&pattern).expect("it is valid")
    });
    &PATTERN
}

fn is_maskable(text: &str) -> bool {
    let is_mixed = text.contains(char::is_alphabetic) && text.contains(char::is_numeric);
    let mut distinct = Vec::from_iter(text.chars().take(64));
    distinct.sort_unstable();
    distinct.dedup();
    // Require three distinct characters, so that a line of dashes is not masked.
    text.len() >= if is_mixed { MIN_MIXED_LENGTH } else { MIN_LENGTH } && distinct.len() > 2
}

/// Whether `text` has the length and the form of a generated key.
pub(crate) fn looks_random(text: &str) -> bool {
    text.len() >= MIN_RANDOM_LENGTH
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && !text.contains(char::is_whitespace)
        && !is_words(text)
}

/// Whether `text` is only words, in `camelCase` too, and short codes such as `3000` or `x86`.
fn is_words(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).all(|word| {
        let capitals = word.chars().filter(|c| c.is_uppercase()).count();
        let length = word.chars().count();
        let is_cased_like_words = capitals == length || 4 * capitals <= length + 3;
        let longest = if capitals == 0 { 16 } else { 24 };
        length <= 4
            || (word.chars().all(char::is_alphabetic) && is_cased_like_words && length <= longest)
    })
}
