//! Finds a phrase in a PDF, whose lines and pages may end anywhere inside it.

use std::collections::HashSet;

use crate::check::passage::Passage;

const HYPHENS: [char; 3] = ['-', '\u{ad}', '\u{2010}'];

/// How many lines at a page's start or end may be its header, its footer or its number.
const MARGIN_LINES: usize = 4;

/// A shorter phrase is not put together from two ASCII words, since `4` and `2` in a column are not `42`.
const MIN_SPLIT_BYTES: usize = 8;

/// The lines of the pages, each with the number of its page.
pub(super) struct WrappedLines<'a>(Vec<(usize, &'a str)>);

impl<'a> WrappedLines<'a> {
    pub fn of(passage: &'a Passage) -> Self {
        let (mut lines, mut page, mut start) = (Vec::new(), 0, 0);
        for line in passage.text.split_inclusive('\n') {
            if passage.is_label(&(start..start + line.len())) {
                page += usize::from(line.starts_with("## "));
            } else if !line.trim().is_empty() {
                lines.push((page, line.trim()));
            }
            start += line.len();
        }
        Self(lines)
    }

    /// Whether `phrase` starts on one line and goes on in the following ones.
    pub fn contain(&self, phrase: &str) -> bool {
        let phrase = &Vec::from_iter(phrase.split_whitespace()).join(" ");
        let (mut pending, mut seen) = (Vec::new(), HashSet::new());
        for (at, (_, line)) in self.0.iter().enumerate() {
            if !phrase.is_empty() && line.contains(phrase) {
                return true;
            }
            for (split, _) in phrase.char_indices().skip(1) {
                let (start, rest) = phrase.split_at(split);
                let is_in_word = start.ends_with(|c: char| c.is_ascii_alphanumeric())
                    && rest.starts_with(|c: char| c.is_ascii_alphanumeric());
                let is_hyphenated =
                    line.strip_suffix(HYPHENS).is_some_and(|line| line.ends_with(start));
                if is_hyphenated
                    || (line.ends_with(start) && (!is_in_word || phrase.len() >= MIN_SPLIT_BYTES))
                {
                    pending.push((at, rest));
                }
            }
        }
        while let Some((before, rest)) = pending.pop() {
            let rest = rest.trim_start();
            for at in self.after(before).filter(|at| seen.insert((*at, rest.len()))) {
                let line = self.0[at].1;
                if line.starts_with(rest) {
                    return true;
                }
                let forms = [Some(line), line.strip_suffix(HYPHENS)].into_iter().flatten();
                pending.extend(forms.filter_map(|form| Some((at, rest.strip_prefix(form)?))));
            }
        }
        false
    }

    /// The lines on which a sentence may go on: the next, and near a page's end the first of the next page.
    fn after(&self, at: usize) -> impl Iterator<Item = usize> {
        let following = at + 1..self.0.len();
        let turn =
            following.clone().take(MARGIN_LINES + 1).find(|next| self.0[*next].0 != self.0[at].0);
        following
            .take(1)
            .chain(turn.into_iter().flat_map(|first| (first..self.0.len()).take(MARGIN_LINES + 1)))
    }

    /// The text on one line, for a pattern, in each way that the ends of its lines may be read.
    pub fn joined(&self) -> Vec<String> {
        // What stands for a hyphen at a line's end, and for the end of any other line.
        let readings = [("- ", " "), ("-", " "), ("", " "), ("-", "")];
        let join = |(hyphen, space): (&str, &str)| {
            let pieces = self.0.iter().flat_map(|(_, line)| match line.strip_suffix(HYPHENS) {
                Some(start) => [start, hyphen],
                None if line.ends_with(|c: char| c.is_ascii_alphanumeric()) => [line, " "],
                None => [line, space],
            });
            String::from_iter(pieces)
        };
        readings.map(join).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_found_wherever_lines_and_pages_break_it() {
        let mut random = fastrand::Rng::with_seed(32);
        for phrase in ["a well-known secret", "東京都の機密情報です", "https://example.com/a/b"]
        {
            for _ in 0..200 {
                let mut lines = vec![(1, "It is ".to_owned())];
                for character in phrase.chars() {
                    let (page, last) = lines.last_mut().unwrap();
                    let page = *page;
                    last.push(character);
                    match random.u8(..12) {
                        0 if character != ' ' => last.push('-'),
                        1 => {}
                        2 => lines
                            .extend([(page, "7".to_owned()), (page + 1, "Acme Ltd".to_owned())]),
                        _ => continue,
                    }
                    lines.push((lines.last().unwrap().0, String::new()));
                }
                let lines = lines.iter().map(|(page, line)| (*page, line.trim()));
                let lines = WrappedLines(lines.filter(|(_, line)| !line.is_empty()).collect());
                assert!(lines.contain(phrase), "{:?}", lines.0);
                assert!(!lines.contain(&format!("{phrase}!")));
            }
        }
    }

    #[test]
    fn numbers_in_a_column_stay_apart() {
        let lines = WrappedLines(vec![(1, "4"), (1, "2")]);
        assert!(!lines.contain("42") && lines.contain("4 2"));
        assert!(lines.joined().iter().all(|text| !text.contains("42")));
    }
}
