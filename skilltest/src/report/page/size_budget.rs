//! How much a part of the page may show, so that a page of thousands of tests stays quick.

/// In bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SizeBudget(usize);

impl SizeBudget {
    pub const ENDLESS: Self = Self(usize::MAX);
    pub const NONE: Self = Self(0);

    /// For one more test on a page of this size.
    pub fn on_page(page_bytes: u64, has_passed: bool) -> Self {
        Self(match (has_passed, page_bytes >> 20) {
            (false, ..48) => 2 << 20,
            (true, ..16) => 1 << 20,
            (false, ..96) => 64 << 10,
            (true, ..32) => 24 << 10,
            (false, _) => 8 << 10,
            (true, _) => 0,
        })
    }

    /// Lets `fill` use one of `parts` equal parts. What it leaves stays here.
    pub fn lend<T>(&mut self, parts: usize, fill: impl FnOnce(&mut Self) -> T) -> T {
        if *self == Self::ENDLESS {
            return fill(self);
        }
        let mut part = Self(self.0 / parts.max(1));
        self.0 -= part.0;
        let filled = fill(&mut part);
        self.0 += part.0;
        filled
    }

    pub fn fits(self, bytes: usize) -> bool {
        bytes <= self.0
    }

    /// Takes `bytes`, or all that is left.
    pub fn spend(&mut self, bytes: usize) {
        if *self != Self::ENDLESS {
            self.0 = self.0.saturating_sub(bytes);
        }
    }

    /// As much of `text` as fits, but `least` bytes in any case.
    pub fn take(&mut self, text: &str, least: usize) -> String {
        let text = abridged(text, self.0.max(least));
        self.spend(text.len());
        text
    }

    /// Like `take`, for one of many texts, which gets `most` bytes at most.
    pub fn take_some(&mut self, text: &str, most: usize) -> String {
        let text = if *self == Self::ENDLESS { text.to_owned() } else { abridged(text, most) };
        self.spend(text.len());
        text
    }
}

/// The start and the end, since a result often stands last.
fn abridged(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let boundary = |at: usize| (0..=at).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let (start, end) = (&text[..boundary(bytes / 2)], &text[boundary(text.len() - bytes / 2)..]);
    let start = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
    let end = end.trim_end().split_once('\n').map_or(end, |(_, lines)| lines);
    let missing = text.len() - start.len() - end.len();
    format!(
        "{start}\n\n[… {missing} bytes are left out here; `skilltest review` shows them …]\n\n{end}"
    )
}
