//! Recognises a skill's instructions in another file, such as the rules for another agent.

use std::collections::HashSet;
use std::path::Path;

use crate::document::split_frontmatter;
use crate::settings::Project;

/// Texts are compared in phrases of this many words, so that wrapping and markup make no difference.
const PHRASE_WORDS: usize = 5;

/// A file with fewer of the skill's phrases than this counts as a quotation and not a copy, however short it is.
const MIN_EXCERPT_PHRASES: usize = 20;

pub(super) struct SkillWords {
    words: Vec<String>,
}

impl SkillWords {
    /// The words of `file` after its frontmatter. A file that is not text has none.
    pub fn read(file: &Path, project: &Project) -> Self {
        let text = project.read_text(file).unwrap_or_default();
        let body = split_frontmatter(&text).map_or(&*text, |(_, body)| body);
        // A line break in a JSON or TOML string parts words as a real one does.
        let body = body.replace("\\n", " ").to_lowercase();
        let words = body.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Self { words: words.map(str::to_owned).collect() }
    }

    /// Whether `other` has most of this text, or is mostly made of it.
    pub fn is_copied_in(&self, other: &Self) -> bool {
        let length = self.words.len().clamp(1, PHRASE_WORDS);
        let [own, others] =
            [self, other].map(|text| HashSet::<&[String]>::from_iter(text.words.windows(length)));
        let shared = own.intersection(&others).count();
        shared * 2 > own.len() || (shared >= MIN_EXCERPT_PHRASES && shared * 2 > others.len())
    }
}
