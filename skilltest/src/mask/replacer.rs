//! Finds all secrets in a text in one pass, also when JSON-escaped, and replaces each with its own
//! placeholder.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use aho_corasick::{AhoCorasick, Match, MatchKind};
use json::Value;

use super::secret::{MIN_LENGTH, Secret};

/// The placeholders of an attempt's working folder, its home, and the folder that holds both.
pub(crate) const PATH_PLACEHOLDERS: [&str; 3] = ["[WORKSPACE]", "[HOME]", "[TEMP]"];

#[derive(Default)]
pub(super) struct Replacer {
    /// In the order of the patterns of `searcher`.
    replacements: Vec<Replacement>,
    searcher: Option<AhoCorasick>,
    /// The value behind each placeholder.
    values: BTreeMap<String, Vec<u8>>,
}

struct Replacement {
    from: Vec<u8>,
    to: String,
    placeholder: String,
}

impl Replacer {
    pub fn of_secrets(secrets: &[Secret]) -> Self {
        let (mut replacer, mut seen) = (Self::default(), HashSet::new());
        for secret in secrets.iter().filter(|secret| seen.insert((&secret.prefix, &secret.value))) {
            let numbered = (2..).map(|number| format!("[{}#{number}]", secret.name));
            let mut placeholders = [format!("[{}]", secret.name)].into_iter().chain(numbered);
            let is_free = |placeholder: &String| {
                !replacer.values.contains_key(placeholder)
                    && !PATH_PLACEHOLDERS.contains(&&**placeholder)
            };
            let placeholder = placeholders.find(is_free).expect("there is no last number");
            replacer.add(placeholder, &secret.prefix, &secret.value);
        }
        replacer.finish()
    }

    /// `texts` are pairs of a placeholder and the text that it stands for.
    pub fn of_texts<'a>(texts: impl Iterator<Item = (&'a str, String)>) -> Self {
        let mut replacer = Self::default();
        for (placeholder, text) in texts {
            replacer.add(placeholder.to_owned(), "", text.as_bytes());
        }
        replacer.finish()
    }

    fn add(&mut self, placeholder: String, prefix: &str, value: &[u8]) {
        let (from, to) = ([prefix.as_bytes(), value].concat(), format!("{prefix}{placeholder}"));
        let mut pairs = vec![(from, to)];
        // Also match the secret JSON-escaped once and twice: a transcript is JSON, and the tool
        // results in it may be JSON too.
        for _ in 0..2 {
            let escaped = pairs.last().and_then(|(from, to)| {
                Some((as_in_json(str::from_utf8(from).ok()?).into_bytes(), as_in_json(to)))
            });
            pairs.extend(escaped);
        }
        // A placeholder replaces itself, so that no secret is found inside it.
        pairs.push((placeholder.clone().into(), placeholder.clone()));
        pairs.dedup();
        for (from, to) in pairs {
            self.replacements.push(Replacement { from, to, placeholder: placeholder.clone() });
        }
        self.values.insert(placeholder, value.to_owned());
    }

    fn finish(mut self) -> Self {
        let patterns = self.replacements.iter().map(|replacement| &replacement.from);
        // A DFA searches faster, but takes longer to build than most tests take to run.
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest);
        builder.kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
        self.searcher = (!self.values.is_empty())
            .then(|| builder.build(patterns).expect("the number of secrets is limited"));
        self
    }

    pub fn replace<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let (mut masked, mut rest) = (Vec::new(), 0);
        for (found, replacement) in self.find(bytes).filter(|(_, found)| found.is_secret()) {
            masked.extend_from_slice(&bytes[rest..found.start()]);
            masked.extend_from_slice(replacement.to.as_bytes());
            rest = found.end();
        }
        if rest == 0 { bytes.into() } else { [&masked, &bytes[rest..]].concat().into() }
    }

    /// Replaces the start of a secret before a `…`, and the end of one after it.
    pub fn replace_cut_secrets(&self, text: &str) -> String {
        let mut parts = Vec::from_iter(text.split('…').map(str::to_owned));
        for cut in 1..parts.len() {
            if let Some((length, secret)) = self.longest_overlap(|value, length| {
                parts[cut - 1].as_bytes().ends_with(&value[..length])
            }) {
                let before = &mut parts[cut - 1];
                before.replace_range(before.len() - length.., secret);
            }
            if let Some((length, secret)) = self.longest_overlap(|value, length| {
                parts[cut].as_bytes().starts_with(&value[value.len() - length..])
            }) {
                parts[cut].replace_range(..length, secret);
            }
        }
        parts.join("…")
    }

    /// The greatest length for which a secret `overlaps` a text, with that secret's placeholder.
    fn longest_overlap(&self, overlaps: impl Fn(&[u8], usize) -> bool) -> Option<(usize, &str)> {
        let texts = self.values.iter().filter(|(_, value)| str::from_utf8(value).is_ok());
        let longest = texts.filter_map(|(placeholder, value)| {
            let length = (MIN_LENGTH..value.len()).rfind(|length| overlaps(value, *length))?;
            Some((length, &**placeholder))
        });
        longest.max()
    }

    pub fn first_in(&self, bytes: &[u8]) -> Option<&str> {
        self.find(bytes).find(|(_, found)| found.is_secret()).map(|(_, found)| &*found.placeholder)
    }

    pub fn placeholders_in<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = &'a str> {
        self.find(bytes).filter(|(_, found)| !found.is_secret()).map(|(_, found)| &*found.to)
    }

    pub fn value_of(&self, placeholder: &str) -> Option<&[u8]> {
        self.values.get(placeholder).map(Vec::as_slice)
    }

    fn find<'s>(&'s self, bytes: &[u8]) -> impl Iterator<Item = (Match, &'s Replacement)> {
        let matches = self.searcher.iter().flat_map(move |searcher| searcher.find_iter(bytes));
        matches.map(|found| (found, &self.replacements[found.pattern()]))
    }
}

impl Replacement {
    fn is_secret(&self) -> bool {
        self.from != self.placeholder.as_bytes()
    }
}

fn as_in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
