//! Test names. They are typed into shells and become paths, so they are made of slugs.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::files::digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Load,
    Lint,
    Eval,
    Trigger,
    Retrieval,
    Script,
    Gate,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Name {
    pub skill: String,
    pub kind: Kind,
    pub id: String,
    /// The matrix entry that the test runs on.
    pub entry: Option<String>,
}

impl Kind {
    pub fn needs_agent(self) -> bool {
        matches!(self, Self::Eval | Self::Trigger)
    }
}

impl Name {
    /// The name of the test's folder and snapshot. Kinds that need no agent get a suffix, since an
    /// eval and a script may share an id. A trigger needs none, as its id ends in a hash.
    pub fn file_stem(&self) -> String {
        if self.kind.needs_agent() { self.id.clone() } else { format!("{}@{}", self.id, self.kind) }
    }

    /// The matrix entry's suffix in the file names of the test's recordings and snapshot.
    pub fn entry_suffix(&self) -> String {
        self.entry.as_ref().map_or(String::new(), |entry| format!("+{entry}"))
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Load => "load",
            Self::Lint => "lint",
            Self::Eval => "eval",
            Self::Trigger => "trigger",
            Self::Retrieval => "retrieval",
            Self::Script => "script",
            Self::Gate => "gate",
        })
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.skill, self.kind)?;
        let id = (!matches!(self.kind, Kind::Lint | Kind::Gate)).then_some(&self.id);
        id.into_iter().chain(&self.entry).try_for_each(|part| write!(f, "::{part}"))
    }
}

/// `text` with everything but letters, digits, `_` and inner `.` turned into hyphens.
pub(crate) fn slug(text: &str) -> String {
    const MAX_BYTES: usize = 80;
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    match joined.trim_matches(['.', '-']) {
        "" => short_digest(text),
        long if long.len() > MAX_BYTES => {
            format!("{}-{}", start(long, MAX_BYTES), short_digest(text))
        }
        slug => slug.to_owned(),
    }
}

/// An id made of the first words of `text` and its hash, so that it depends on no other test.
pub(crate) fn id_from_text(text: &str) -> String {
    const MAX_BYTES: usize = 40;
    let lower = text.to_lowercase().replace(['\'', '’'], "");
    let mut id = String::new();
    for word in lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if !id.is_empty() && id.len() + word.len() > MAX_BYTES {
            break;
        }
        id += start(word, MAX_BYTES);
        id.push('-');
    }
    id + &short_digest(text)
}

fn short_digest(text: &str) -> String {
    digest(text)[..6].to_owned()
}

fn start(text: &str, max_bytes: usize) -> &str {
    let end = (0..=max_bytes).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users' filters, snapshots and recordings depend on these, so they may never change.
    #[test]
    fn ids_are_fixed() {
        assert_eq!(slug("A1"), "A1");
        assert_eq!(slug("../empty input: 空"), "empty-input-空");
        assert_eq!(id_from_text("abc"), "abc-ba7816");
        let long = id_from_text("Review my brief and tell me if it's investor-ready");
        assert!(long.starts_with("review-my-brief-and-tell-me-if-its-"));
    }

    #[test]
    fn any_text_gives_a_safe_name() {
        let long = "long".repeat(5);
        let pieces = ["-", ".", "/", "\\", "::", "\n", " ", "a", "語", "İ", "'", "~", &long];
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let text: String = (0..rng.usize(..40)).map(|_| rng.choice(pieces).unwrap()).collect();
            for id in [slug(&text), id_from_text(&text)] {
                assert!((1..100).contains(&id.len()) && !id.starts_with(['-', '.']), "{text:?}");
                assert!(!id.contains(['/', '\\', ':', '\n', ' ', '~']), "{text:?}");
            }
        }
    }
}
