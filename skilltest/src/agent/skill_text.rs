//! Recognises the text of a staged skill in a tool's result. That is a load, whichever command or
//! program printed the text.

use std::collections::BTreeSet;

use crate::attempt::{Inputs, SKILLS};
use crate::document::split_frontmatter;
use crate::suite::Skill;

/// A tool's result counts as a load if it has this many bytes of a skill's lines, or half of them. An
/// agent may read only the start of a long skill, while a search finds a line or two.
const ENOUGH_BYTES: usize = 500;

type Lines = BTreeSet<String>;

pub(super) struct SkillTexts(Vec<SkillText>);

struct SkillText {
    name: String,
    /// The frontmatter is left out, since an agent knows that without loading the skill.
    body: Lines,
    /// The lines that no other staged skill has. Skills often share a preamble.
    distinctive: Lines,
}

/// The frontmatter and the body of the staged skill `name`.
pub(super) fn instructions<'i>(name: &str, inputs: &'i Inputs) -> Option<(&'i str, &'i str)> {
    let file = format!("{SKILLS}/{name}/{}", Skill::FILE);
    let (_, input) =
        inputs.files.iter().find(|(path, _)| path.as_str().eq_ignore_ascii_case(&file))?;
    let text = input.entry().ok()?.text()?;
    Some(split_frontmatter(text).unwrap_or(("", text)))
}

impl SkillTexts {
    pub fn of(inputs: &Inputs) -> Self {
        let names = inputs.skill_names().into_iter();
        Self::new(names.filter_map(|name| Some((name, instructions(name, inputs)?))))
    }

    fn new<'a>(skills: impl Iterator<Item = (&'a str, (&'a str, &'a str))>) -> Self {
        let skills =
            Vec::from_iter(skills.map(|(name, (head, body))| (name, lines(head), lines(body))));
        let mut seen = BTreeSet::new();
        let all = skills.iter().flat_map(|(_, head, body)| head.union(body));
        let shared = Lines::from_iter(all.filter(|line| !seen.insert(*line)).cloned());
        let texts = skills.into_iter().map(|(name, head, body)| {
            let distinctive =
                if body.is_subset(&shared) { &head - &shared } else { &body - &shared };
            let body = if body.is_empty() { head } else { body };
            SkillText { name: name.to_owned(), body, distinctive }
        });
        Self(texts.collect())
    }

    /// The names of the skills that `result` shows.
    pub fn shown_in(&self, result: &str) -> Vec<String> {
        let result = words(result);
        let shown = self.0.iter().filter(|skill| {
            has_enough(&result, &skill.body) && has_enough(&result, &skill.distinctive)
        });
        shown.map(|skill| skill.name.clone()).collect()
    }
}

fn has_enough(result: &str, lines: &Lines) -> bool {
    let all: usize = lines.iter().map(String::len).sum();
    let found: usize = lines.iter().filter(|line| result.contains(*line)).map(String::len).sum();
    found > 0 && found >= ENOUGH_BYTES.min(all.div_ceil(2))
}

fn lines(text: &str) -> Lines {
    text.lines().map(words).filter(|line| !line.trim().is_empty()).collect()
}

/// The words of `text`, each between spaces. So line numbers, quotes and the escapes of JSON or Python
/// do not hide a line.
fn words(text: &str) -> String {
    let text = text.replace("\\n", " ").replace("\\r", " ").replace("\\t", " ");
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + word + " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str =
        "# Cards\n\nRead \"names.txt\" first.\nWrite one card for each name.\nSign it.\n";

    #[test]
    fn a_skill_is_shown_by_its_body_in_any_spelling() {
        let texts = SkillTexts::new([("cards", ("description: Makes cards", BODY))].into_iter());
        let numbered = BODY.lines().zip(1..).map(|(line, n)| format!("SKILL.md:{n}:{line}\n"));
        for result in [BODY.to_owned(), numbered.collect(), format!("{BODY:?}")] {
            assert_eq!(texts.shown_in(&result), ["cards"], "{result}");
        }
        for result in ["", "description: Makes cards", "SKILL.md:5:Sign it."] {
            assert_eq!(texts.shown_in(result), [""; 0], "{result}");
        }
    }

    #[test]
    fn the_start_of_a_long_skill_is_enough_unless_others_share_it() {
        let part = |word| String::from_iter((0..100).map(|n| format!("{word} number {n}.\n")));
        let [a, b] = ["Apple", "Berry"].map(|word| part("Preamble") + &part(word));
        let texts = SkillTexts::new([("a", ("", &*a)), ("b", ("", &*b))].into_iter());
        assert_eq!(texts.shown_in(&a[..a.len() * 3 / 4]), ["a"]);
        assert_eq!(texts.shown_in(&part("Preamble")), [""; 0]);
    }

    #[test]
    fn skills_with_one_body_are_told_apart_by_their_frontmatter() {
        let texts =
            SkillTexts::new([("a", ("name: a", BODY)), ("b", ("name: b", BODY))].into_iter());
        assert_eq!(texts.shown_in(&format!("name: b\n{BODY}")), ["b"]);
    }
}
