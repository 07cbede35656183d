//! The small language that some suites write mechanical checks in: `contains 'a' or contains 'b'`.

use crate::suite::check::{Expect, Rule, Target};

/// Each opening, the pattern that its quoted text becomes, and whether it negates.
const QUOTED: &[(&str, &str, bool)] = &[
    ("contains ", "(?i){}", false),
    ("does not contain ", "(?i){}", true),
    ("starts with ", r"(?i)\A\s*{}", false),
    ("ends with ", r"(?i){}\s*\z", false),
];

/// `None` unless all of `text` is in the language, so that prose which only starts alike stays prose.
pub(super) fn parse(text: &str) -> Option<Result<Rule, regex::Error>> {
    let (mut rest, mut joiner, mut parts) = (text.trim(), None, Vec::new());
    loop {
        let (pattern, negated, after) = clause(rest)?;
        parts.push((pattern, negated));
        if after.is_empty() {
            break;
        }
        // A mix of the two would be ambiguous.
        let next = [" or ", " and "]
            .into_iter()
            .find(|word| after.starts_with(word) && joiner.is_none_or(|known| known == *word))?;
        (joiner, rest) = (Some(next), &after[next.len()..]);
    }
    let rule = |(pattern, negated): (Option<String>, bool)| {
        let expect = pattern
            .map(|pattern| regex::Regex::new(&pattern))
            .transpose()?
            .map_or(Expect::Json, Expect::Matches);
        Ok((Rule::Text(Target::Output, expect), negated))
    };
    Some(
        parts
            .into_iter()
            .map(rule)
            .collect::<Result<_, _>>()
            .map(|rules| Rule::Group { rules, needs_all: joiner != Some(" or ") }),
    )
}

/// The pattern of the clause that `text` starts with (none for JSON), its negation, and what follows.
fn clause(text: &str) -> Option<(Option<String>, bool, &str)> {
    if let Some(after) = text.strip_prefix("is valid JSON") {
        return Some((None, false, after));
    }
    if let Some((lines, after)) =
        text.strip_prefix("has at least ").and_then(|rest| rest.split_once(" lines"))
    {
        return Some((
            Some(format!(r"\A\s*(?:.*\n){{{}}}.", lines.parse::<u8>().ok()?.checked_sub(1)?)),
            false,
            after,
        ));
    }
    if let Some(rest) = text.strip_prefix("matches regex /") {
        let end = closing(rest, '/')?;
        return Some((Some(rest[..end].to_owned()), false, &rest[end + 1..]));
    }
    let (rest, pattern, negated) = QUOTED.iter().find_map(|(opening, pattern, negated)| {
        Some((text.strip_prefix(opening)?, pattern, *negated))
    })?;
    let quote = rest.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    let end = rest[1..].find(quote).filter(|end| *end > 0)? + 1;
    Some((Some(pattern.replace("{}", &regex::escape(&rest[1..end]))), negated, &rest[end + 1..]))
}

/// The first `mark` that ends the text or its clause.
fn closing(text: &str, mark: char) -> Option<usize> {
    let ends = |at: &usize| {
        at > &0
            && (text[at + 1..].is_empty()
                || [" or ", " and "].iter().any(|word| text[at + 1..].starts_with(word)))
    };
    text.match_indices(mark).map(|(at, _)| at).find(ends)
}
