//! Finds and rewrites parts of a `SKILL.md`, and leaves every other byte as it is.

use std::ops::Range;

use crate::document::{Document, heading_offsets, split_frontmatter};

#[derive(Debug, PartialEq)]
pub(crate) struct Section<'a> {
    /// Empty for the text before the first heading.
    pub heading: &'a str,
    pub line: usize,
    pub bytes: Range<usize>,
}

/// Splits the body at each heading of any level. A section with only a heading is left out.
pub(crate) fn sections(text: &str) -> Vec<Section<'_>> {
    let body = text.len() - split_frontmatter(text).map_or(text, |(_, body)| body).len();
    let mut starts = vec![body];
    starts.extend(heading_offsets(&text[body..]).map(|at| body + at));
    starts.push(text.len());

    let mut line = text[..body].lines().count() + 1;
    let mut sections = Vec::new();
    for (position, bytes) in starts.windows(2).map(|pair| pair[0]..pair[1]).enumerate() {
        let content = &text[bytes.clone()];
        let heading = content.lines().next().filter(|_| position > 0).unwrap_or_default().trim();
        if content.trim() != heading {
            sections.push(Section { heading, line, bytes });
        }
        line += content.matches('\n').count();
    }
    sections
}

/// Replaces the description. `None` if that cannot be done without changing other frontmatter.
pub(crate) fn with_description(text: &str, description: &str) -> Option<String> {
    let (frontmatter, _) = split_frontmatter(text)?;
    let lines: Vec<&str> = frontmatter.split_inclusive('\n').collect();
    let start = lines.iter().position(|line| line.starts_with("description:"))?;
    let continued =
        lines[start + 1..].iter().take_while(|line| line.starts_with(char::is_whitespace)).count();
    let line_end = if lines[start].ends_with("\r\n") { "\r\n" } else { "\n" };
    let parse = |yaml: &str| Document::yaml_value(yaml.trim_start_matches('\u{feff}'));
    let mut wanted = parse(frontmatter)?;
    wanted.as_object_mut()?.insert("description".to_owned(), description.into());
    let spellings = [description.to_owned(), json::json!(description).to_string()];
    let (before, after) = (lines[..start].concat(), lines[start + 1 + continued..].concat());
    let rewrite = |value: String| format!("{before}description: {value}{line_end}{after}");
    let rewritten =
        spellings.map(rewrite).into_iter().find(|yaml| parse(yaml).as_ref() == Some(&wanted))?;
    Some(rewritten + &text[frontmatter.len()..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_in_code_starts_no_section() {
        let text = "---\nname: a\n# a comment\n---\nIntro\n# Title\n\n## One\n````sh\n```\n# code\n````\n#tag\n### Two\r\nEnd";
        let found: Vec<_> = sections(text)
            .iter()
            .map(|section| (section.heading, section.line, &text[section.bytes.clone()]))
            .collect();
        let one = ("## One", 8, "## One\n````sh\n```\n# code\n````\n#tag\n");
        assert_eq!(found, [("", 5, "Intro\n"), one, ("### Two", 14, "### Two\r\nEnd")]);
    }

    #[test]
    fn any_description_replaces_any_other_and_nothing_else() {
        const PIECES: &[&str] = &[
            "Use when", ": ", " #", "\"", "'", "\n", "\n---\n", "name: x", "é", "true", "- ", "\\",
            "{", " ",
        ];
        let mut random = fastrand::Rng::with_seed(8);
        for old in ["old", ">-\n  old\n\n  text", "\"old\n  text\""] {
            for line_end in ["\n", "\r\n"] {
                let head = "---\nname: a\n".replace('\n', line_end);
                let tail = "# kept\nlicense: MIT\n---\ndescription: body\n".replace('\n', line_end);
                let text =
                    format!("{head}description: {}{line_end}{tail}", old.replace('\n', line_end));
                for _ in 0..40 {
                    let new: String = (0..random.usize(1..6))
                        .map(|_| PIECES[random.usize(..PIECES.len())])
                        .collect();
                    let rewritten = with_description(&text, &new).unwrap();
                    assert!(rewritten.starts_with(&head), "{rewritten}");
                    assert!(
                        rewritten.ends_with(&tail) && !rewritten.contains("old"),
                        "{rewritten}"
                    );
                    let (_, body) = split_frontmatter(&rewritten).unwrap();
                    assert_eq!(body.trim(), "description: body");
                }
            }
        }
        assert_eq!(with_description("---\n{name: a, description: b}\n---\n", "c"), None);
    }
}
