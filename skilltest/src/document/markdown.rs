//! Finds the frontmatter, the headings and the links of a Markdown file, and renders one.

use pulldown_cmark::html::push_html;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::problem::shorten;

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

/// Renders Markdown as HTML that cannot run or fetch anything. Embedded HTML, links and pictures
/// become text.
pub(crate) fn safe_html(text: &str) -> String {
    let mut targets = Vec::new();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(
        |event| match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                targets.push(dest_url);
                Event::Html("<u>".into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let mut html = "</u> <small>".to_owned();
                push_html(
                    &mut html,
                    targets
                        .pop()
                        .into_iter()
                        .map(|target| Event::Text(shorten(&target, 200).into())),
                );
                Event::Html((html + "</small>").into())
            }
            // Keep single line breaks, since people and agents usually mean them.
            Event::SoftBreak => Event::HardBreak,
            event => event,
        },
    );
    let mut html = String::new();
    push_html(&mut html, events);
    html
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
    fn no_markdown_gives_a_tag_of_its_own_or_an_address() {
        let pieces = [
            "<script>",
            "<img src=x>",
            "[a](",
            "![a](",
            "javascript:1",
            ")",
            "\n",
            "\n\n",
            "```",
            "<http://a>",
            "\"",
            "|",
            "> ",
            "<!--",
            "&lt;",
        ];
        let tags = regex::Regex::new(r#"</?(p|u|small|pre|code|blockquote|br|table|thead|tbody|tr|th|td)( /| class="language-[^"<>]*")?>"#).unwrap();
        let mut rng = fastrand::Rng::with_seed(20);
        for _ in 0..3000 {
            let text = String::from_iter((0..rng.usize(..10)).map(|_| rng.choice(pieces).unwrap()));
            assert!(!tags.replace_all(&safe_html(&text), "").contains('<'), "{text}");
        }
    }

    #[test]
    fn a_link_in_a_nested_fence_is_code() {
        let text =
            "````md\n```\n[a](in.md)\n```\n````\n`[b](code.md)` ![c](<c d.png>)\n\n[e]: e.md";
        let targets = link_targets(text).into_iter().map(|(_, target)| target);
        assert_eq!(Vec::from_iter(targets), ["c d.png", "e.md"]);
    }
}
