//! The rules about a text.

use std::ops::Range;

use serde_json::Value;

use super::observation::Observation;
use crate::check::passage::Passage;
use crate::problem::{Result, count, shorten};
use crate::suite::Expect;

/// Applies `expect` to `passage`. The observation's words lack a subject, as in "is empty".
pub(super) fn observe(expect: &Expect, passage: &Passage) -> Result<Observation> {
    let text = &*passage.text;
    let whole = || match text.trim() {
        "" => "is empty".to_owned(),
        text => format!("is `{}`", shorten(text, 400)),
    };
    let search = |matches: &mut dyn Iterator<Item = Range<usize>>| {
        let mut matches = matches.filter(|found| !passage.is_label(found));
        let Some(first) = matches.next() else { return Observation::found(false, whole()) };
        let line = text[..first.start].matches('\n').count();
        let shown = shorten(text.lines().nth(line).unwrap_or_default().trim(), 200);
        let is_certain = [first].into_iter().chain(matches).any(|found| passage.is_sure(&found));
        Observation {
            is_certain,
            ..Observation::so_far(true, format!("has `{shown}` on line {}", line + 1))
        }
    };
    Ok(match expect {
        Expect::Contains(needle) => {
            search(&mut text.match_indices(needle).map(|(at, _)| at..at + needle.len()))
        }
        Expect::Matches(pattern) => {
            let seen = search(&mut pattern.find_all(text)?);
            Observation { is_certain: seen.is_certain && passage.shows_enough_for(pattern), ..seen }
        }
        Expect::Count(pattern, times) => {
            let found = pattern.find_all(text)?.filter(|found| !passage.is_label(found)).count();
            let counted =
                Observation::counted(found, times, format!("matches {}", count(found, "time")));
            Observation { is_certain: counted.is_certain && passage.is_whole(), ..counted }
        }
        Expect::Equals(expected) => Observation::so_far(text.trim() == expected.trim(), whole()),
        // Not the `json` crate, which allows comments and trailing commas.
        Expect::Json | Expect::Schema(_) => match (serde_json::from_str::<Value>(text), expect) {
            (Err(error), _) => {
                Observation::so_far(false, format!("is not JSON ({error}); it {}", whole()))
            }
            (Ok(value), Expect::Schema(schema)) => fit(&schema.violations(&value)),
            (Ok(_), _) => Observation::so_far(true, "is valid JSON"),
        },
    })
}

fn fit(violations: &[String]) -> Observation {
    if violations.is_empty() {
        return Observation::so_far(true, "fits the schema");
    }
    let (places, all) = (count(violations.len(), "place"), shorten(&violations.join("; "), 600));
    Observation::so_far(false, format!("breaks the schema in {places}: {all}"))
}
