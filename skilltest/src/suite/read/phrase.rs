//! The small language that some suites write mechanical checks in: `contains 'a' or contains 'b'`.

use crate::problem::Result;
use crate::suite::model::check::{Expect, Rule, Target};
use crate::suite::model::pattern::Pattern;

/// Each phrase's prefix, the pattern that its quoted text becomes, and whether it is negated.
const QUOTED: &[(&str, &str, bool)] = &[
    ("contains ", "(?i){}", false),
    ("does not contain ", "(?i){}", true),
    ("starts with ", r"(?i)\A\s*{}", false),
    ("ends with ", r"(?i){}\s*\z", false),
];

/// `None` unless all of `text` is in the language, so prose that only starts like it stays prose.
pub(super) fn parse(text: &str) -> Option<Result<Rule>> {
    let (mut rest, mut joiner, mut parts) = (text.trim(), None, Vec::new());
    loop {
        let (pattern, negated, after) = clause(rest)?;
        parts.push((pattern, negated));
        if after.is_empty() {
            break;
        }
        // Mixing `and` with `or` would be ambiguous.
        let next = joiner_at(after).filter(|next| joiner.is_none_or(|known| known == *next))?;
        (joiner, rest) = (Some(next), &after[next.len()..]);
    }
    let rule = |(pattern, negated): (Option<String>, bool)| {
        let pattern = pattern.as_deref().map(|pattern| Pattern::new(pattern, "")).transpose()?;
        let expect = pattern.map_or(Expect::Json, Expect::Matches);
        Ok((Rule::Text(Target::Output, expect), negated))
    };
    let rules: Result<_> = parts.into_iter().map(rule).collect();
    Some(rules.map(|rules| Rule::Group { rules, needs_all: joiner != Some(" or ") }))
}

/// Parses the first clause: its pattern (none for JSON), whether it is negated, and what follows.
fn clause(text: &str) -> Option<(Option<String>, bool, &str)> {
    if let Some(after) = text.strip_prefix("is valid JSON") {
        return Some((None, false, after));
    }
    if let Some((lines, after)) =
        text.strip_prefix("has at least ").and_then(|rest| rest.split_once(" lines"))
    {
        let breaks = lines.parse::<u8>().ok()?.checked_sub(1)?;
        return Some((Some(format!(r"\A\s*(?:.*\n){{{breaks}}}.")), false, after));
    }
    if let Some(rest) = text.strip_prefix("matches regex /") {
        let end = closing_slash(rest)?;
        return Some((Some(rest[..end].to_owned()), false, &rest[end + 1..]));
    }
    let (rest, pattern, negated) = QUOTED.iter().find_map(|(opening, pattern, negated)| {
        Some((text.strip_prefix(opening)?, pattern, *negated))
    })?;
    let quote = rest.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    let end = rest[1..].find(quote).filter(|end| *end > 0)? + 1;
    Some((Some(pattern.replace("{}", &regex::escape(&rest[1..end]))), negated, &rest[end + 1..]))
}

fn joiner_at(text: &str) -> Option<&'static str> {
    [" or ", " and "].into_iter().find(|word| text.starts_with(word))
}

/// The first `/` that ends the text or its clause.
fn closing_slash(text: &str) -> Option<usize> {
    let ends = |after: &str| after.is_empty() || joiner_at(after).is_some();
    text.match_indices('/').map(|(at, _)| at).find(|&at| at > 0 && ends(&text[at + 1..]))
}
