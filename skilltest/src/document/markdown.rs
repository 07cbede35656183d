//! Finds the frontmatter, the headings and the links of a Markdown file.

use pulldown_cmark::{Event, Parser, Tag};

/// The frontmatter of a Markdown file with its opening line, and the body.
pub(crate) fn split_frontmatter(text: &str) -> Option<(&str, &str)> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let mut end = lines.next().filter(|line| is_fence(line.trim_start_matches('\u{feff}')))?.len();
    for line in lines {
        if is_fence(line) {
            return Some((&text[..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    None
}

/// The offset of each heading whose line starts with `#`.
pub(crate) fn heading_offsets(text: &str) -> impl Iterator<Item = usize> {
    let is_marked =
        |at: &usize| text[*at..].starts_with('#') && (*at == 0 || text[..*at].ends_with('\n'));
    let headings = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    headings.map(|(_, bytes)| bytes.start).filter(is_marked)
}

/// The offset and the target of each link, image and link definition, except those in code.
pub(crate) fn link_targets(text: &str) -> Vec<(usize, String)> {
    let parser = Parser::new(text);
    let definitions = parser.reference_definitions().iter();
    let mut targets =
        Vec::from_iter(definitions.map(|(_, link)| (link.span.start, link.dest.to_string())));
    for (event, bytes) in parser.into_offset_iter() {
        if let Event::Start(
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
        ) = event
            && link_type == pulldown_cmark::LinkType::Inline
        {
            targets.push((bytes.start, dest_url.into_string()));
        }
    }
    targets.sort();
    targets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frontmatter_ends_at_the_first_line_that_is_only_a_fence() {
        let text = "---\r\na: b --- c\r\n---\r\nbody\n---\n";
        assert_eq!(split_frontmatter(text), Some(("---\r\na: b --- c\r\n", "body\n---\n")));
        assert_eq!(split_frontmatter("---\na: b\n"), None);
        assert_eq!(split_frontmatter("# Title\n---\n---\n"), None);
    }

    #[test]
    fn a_link_in_a_nested_fence_is_code() {
        let text =
            "````md\n```\n[a](in.md)\n```\n````\n`[b](code.md)` ![c](<c d.png>)\n\n[e]: e.md";
        let targets = link_targets(text).into_iter().map(|(_, target)| target);
        assert_eq!(Vec::from_iter(targets), ["c d.png", "e.md"]);
    }
}
