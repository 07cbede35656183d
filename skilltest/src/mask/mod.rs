//! Replaces secrets by placeholders such as `[PGPASSWORD]`.
//!
//! Reports, recordings, snapshots and the judge accept only a [`Masked`] value, and only a [`Mask`]
//! can make one. Which values are secret is decided by where they came from: see
//! `settings/secrets.rs` for variables, and `workspace/secrets.rs` for files.

mod replacer;
mod secret;

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use json::Value;
use once_cell::sync::OnceCell;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::replacer::PATH_PLACEHOLDERS;
use self::replacer::Replacer;
pub(crate) use self::secret::{Secret, looks_random};
use crate::files::disk;
use crate::problem::{Problem, Result};

/// A set of secrets. Clones are cheap.
#[derive(Clone, Default)]
pub(crate) struct Mask {
    secrets: Arc<[Secret]>,
    /// Built on first use, since listing tests needs a mask and never applies it.
    replacer: Arc<OnceCell<Replacer>>,
}

/// A value that a [`Mask`] has been applied to.
pub(crate) struct Masked<T>(T);

/// Data that may hold secrets.
pub(crate) trait Maskable {
    fn mask(&mut self, mask: &Mask);
}

impl Mask {
    pub fn new(secrets: impl IntoIterator<Item = Secret>) -> Self {
        Self { secrets: secrets.into_iter().collect(), replacer: Arc::default() }
    }

    /// Replaces the folders that differ from one attempt to the next by [`PATH_PLACEHOLDERS`].
    pub fn of_paths(paths: [&Path; 3]) -> Self {
        let paths = paths.map(|path| path.to_string_lossy().into_owned());
        let replacer = Replacer::of_texts(PATH_PLACEHOLDERS.into_iter().zip(paths));
        Self { secrets: Arc::default(), replacer: Arc::new(replacer.into()) }
    }

    /// This mask with `more` secrets.
    pub fn with(&self, more: impl IntoIterator<Item = Secret>) -> Self {
        let mut more = more.into_iter().peekable();
        match more.peek() {
            Some(_) => Self::new(self.secrets.iter().cloned().chain(more)),
            None => self.clone(),
        }
    }

    pub fn secrets(&self) -> &[Secret] {
        &self.secrets
    }

    pub fn apply<T: Maskable>(&self, mut value: T) -> Masked<T> {
        value.mask(self);
        Masked(value)
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(masked) => String::from_utf8_lossy(&masked).into_owned().into(),
        }
    }

    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.replacer().replace(bytes)
    }

    /// Masks one of our own messages. Messages shorten what they quote, so this also masks a part
    /// of a secret that is left beside a `…`.
    pub fn message(&self, message: &str) -> Masked<String> {
        Masked(self.replacer().replace_cut_secrets(&self.text(message)))
    }

    /// Masks a line that may be JSON, in which an escape such as `\u00e9` would hide a secret.
    pub fn json_line(&self, line: &str) -> Masked<String> {
        let may_hide_secret = line.contains("\\u") || line.contains("\\/");
        let event = may_hide_secret.then(|| json::from_str::<Value>(line).ok()).flatten();
        let respelled = event.map(|event| event.to_string());
        let respelled = respelled.filter(|line| self.first_in(line.as_bytes()).is_some());
        Masked(self.text(respelled.as_deref().unwrap_or(line)).into_owned())
    }

    /// A copy of `data` with each of its texts masked as a [message](Self::message), or `None` if
    /// no text changes.
    ///
    /// A weak password can equal one of our own words, such as the variant `replayed`. Such a text
    /// is left unmasked, since the copy could not be deserialised otherwise.
    pub fn fields<T: Serialize + DeserializeOwned>(&self, data: &T) -> Result<Option<T>> {
        let failed = |error: json::Error| Problem::new(format!("cannot mask the secrets: {error}"));
        let (mut copy, mut has_changed) = (json::to_value(data).map_err(failed)?, false);
        let mut edits = Vec::new();
        self.find_edits(&copy, &mut String::new(), &mut edits);
        for (pointer, masked) in edits {
            let Some(place) = copy.pointer_mut(&pointer) else { continue };
            let original = std::mem::replace(place, masked.into());
            let is_ours = original.as_str().is_some_and(is_identifier);
            match is_ours && T::deserialize(&copy).is_err() {
                true => {
                    copy.pointer_mut(&pointer).into_iter().for_each(|at| *at = original.clone())
                }
                false => has_changed = true,
            }
        }
        has_changed.then(|| json::from_value(copy).map_err(failed)).transpose()
    }

    /// Adds the JSON pointer and the masked form of each text in `value` that holds a secret.
    fn find_edits(&self, value: &Value, pointer: &mut String, edits: &mut Vec<(String, String)>) {
        let children: Vec<(String, &Value)> = match value {
            Value::String(text) => {
                let Masked(masked) = self.message(text);
                return edits.extend((masked != *text).then(|| (pointer.clone(), masked)));
            }
            Value::Array(items) => (0..).map(|n: usize| n.to_string()).zip(items).collect(),
            Value::Object(fields) => {
                let escaped = |key: &String| key.replace('~', "~0").replace('/', "~1");
                fields.iter().map(|(key, value)| (escaped(key), value)).collect()
            }
            _ => return,
        };
        for (key, child) in children {
            let length = pointer.len();
            pointer.extend(["/", &key]);
            self.find_edits(child, pointer, edits);
            pointer.truncate(length);
        }
    }

    /// The placeholders that occur in `bytes`.
    pub fn placeholders_in<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = &'a str> {
        self.replacer().placeholders_in(bytes)
    }

    /// The secret that `placeholder` stands for. Never write it to a file or a message.
    pub fn secret_behind(&self, placeholder: &str) -> Option<&str> {
        str::from_utf8(self.replacer().value_of(placeholder)?).ok()
    }

    /// The placeholder of the first secret in `bytes`.
    pub fn first_in(&self, bytes: &[u8]) -> Option<&str> {
        self.replacer().first_in(bytes)
    }

    fn replacer(&self) -> &Replacer {
        self.replacer.get_or_init(|| Replacer::of_secrets(&self.secrets))
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask({} secrets)", self.secrets.len())
    }
}

impl<T> Masked<T> {
    pub fn into_inner(self) -> T {
        self.0
    }

    pub fn write_json(&self, path: &Path) -> Result<()>
    where
        T: Serialize,
    {
        disk::write_json(path, &self.0)
    }
}

impl Masked<String> {
    /// Replaces the file atomically.
    pub fn write(&self, path: &Path) -> Result<()> {
        disk::write(path, &self.0)
    }

    /// Quicker than `write`, for a file that nobody reads until a record names it.
    pub fn create(&self, path: &Path) -> Result<()> {
        disk::create(path, &self.0)
    }
}

impl<T> Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Maskable for String {
    fn mask(&mut self, mask: &Mask) {
        if let Cow::Owned(masked) = mask.text(self) {
            *self = masked;
        }
    }
}

impl<T: Maskable> Maskable for Vec<T> {
    fn mask(&mut self, mask: &Mask) {
        self.iter_mut().for_each(|item| item.mask(mask));
    }
}

impl Maskable for Problem {
    fn mask(&mut self, mask: &Mask) {
        let excerpt = self.location.as_mut().and_then(|location| location.excerpt.as_mut());
        for text in self.notes.iter_mut().chain([&mut self.message]).chain(excerpt) {
            *text = mask.message(text).0;
        }
    }
}

impl Maskable for Value {
    fn mask(&mut self, mask: &Mask) {
        match self {
            Self::String(text) => text.mask(mask),
            Self::Number(number) => {
                if let Cow::Owned(masked) = mask.text(&number.to_string()) {
                    *self = masked.into();
                }
            }
            Self::Array(items) => items.mask(mask),
            Self::Object(fields) => {
                // Checks find a tool's argument by key, so keys like `file_path` are not masked.
                let masked = std::mem::take(fields).into_iter().map(|(mut key, mut value)| {
                    if !is_identifier(&key) {
                        key.mask(mask);
                    }
                    value.mask(mask);
                    (key, value)
                });
                *fields = masked.collect();
            }
            Self::Null | Self::Bool(_) => {}
        }
    }
}

fn is_identifier(text: &str) -> bool {
    text.len() <= 16 && text.chars().all(|c| c.is_ascii_lowercase() || c == '_')
}

#[cfg(test)]
mod tests {
    use json::json;

    use super::*;
    use crate::problem::shorten;

    fn of_file(text: &str) -> Mask {
        Mask::new(Secret::in_text("f", text))
    }

    #[test]
    fn a_file_of_settings_keeps_its_names_and_loses_its_values() {
        let file = "export TOKEN='abc def 123'\nDB=postgres://me:sunshine@db/x\nPIN_CODE=1234\n\
                    \"dbPassword\": \"a\\\"quoted one\",\n<key>opensesame</key>";
        let masked = "export TOKEN='[TOKEN]'\nDB=[DB]\nPIN_CODE=[PIN_CODE]\n\
                      \"dbPassword\": \"[dbPassword]\",\n<key>[key]</key>";
        let mask = of_file(file);
        assert_eq!(mask.text(file), masked);
        for value in ["sunshine", "a\"quoted one"] {
            assert!(mask.first_in(value.as_bytes()).is_some(), "{value}");
        }
        assert_eq!(mask.text("room 1234"), "room 1234");
    }

    #[test]
    fn a_password_is_found_in_a_line_that_gives_it_no_name() {
        for line in [
            "machine example.com login ada password {}",
            "db.example.com:5432:shop:ada:{}",
            "https://ada:{}@example.com",
            "ada,{},admin",
            "{}",
        ] {
            for password in ["sunshineday", "p4$$w0rd!x"] {
                let mask = of_file(&line.replace("{}", password));
                assert!(!mask.text(password).contains(password), "{password} in {line}");
            }
        }
    }

    #[test]
    fn the_words_of_a_comment_are_no_secrets() {
        let mask =
            of_file("# Database settings\nNever share these important files with anybody else");
        assert_eq!(mask.text("important settings"), "important settings");
    }

    #[test]
    fn a_long_file_loses_only_a_few_random_values() {
        let rows = |row: fn(usize) -> String| String::from_iter((0..1000).map(row));
        let people = rows(|n| format!("{n},Person number {n},somewhere\n"));
        let file = people.clone() + "key,9f8e7d6c5b4a39281706\n";
        assert_eq!(of_file(&file).text(&file), people + "key,[f]\n");
        let ids = rows(|n| format!("9f8e7d6c5b4a3928{n:04}\n"));
        assert_eq!(of_file(&ids).text(&ids), ids);
    }

    #[test]
    fn each_value_has_its_own_placeholder_and_masking_twice_changes_nothing() {
        let mask = of_file(
            "A=first-value\nA=second-value\nHOME=somewhere\nB=somewher\nC=A_NAME_2\nA_NAME_2=12345678",
        );
        let masked = mask.text("first-value second-value somewhere 12345678");
        assert_eq!(masked, "[A] [A#2] [HOME#2] [A_NAME_2]");
        assert_eq!(mask.text(&masked), masked);
        assert_eq!(mask.secret_behind("[A#2]"), Some("second-value"));
    }

    #[test]
    fn a_secret_is_found_when_it_is_escaped_or_cut() {
        let secret = "pâss\"word/0123456789";
        let mask = Mask::new(Secret::in_variable("P", secret));
        assert_eq!(*mask.json_line(r#"{"a":"p\u00e2ss\"word\/0123456789"}"#), r#"{"a":"[P]"}"#);
        assert_eq!(*mask.apply(json!({secret: [secret]})), json!({"[P]": ["[P]"]}));
        assert_eq!(*mask.message(&shorten(&format!("it is {secret}"), 18)), "it is [P]…");
        assert!(!mask.message("…ord/0123456789 ends").contains("6789"));
    }

    #[test]
    fn no_text_makes_the_search_for_values_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts =
            ["=", ":", "\"", "'", "\\", "<a>", "</a>", " ", "\n", "é", "…", "key", "a1b2c3"];
        for _ in 0..500 {
            let text = String::from_iter((0..rng.usize(..30)).map(|_| rng.choice(parts).unwrap()));
            let mask = of_file(&text);
            assert_eq!(mask.first_in(mask.message(&text).as_bytes()), None, "{text}");
        }
    }
}
