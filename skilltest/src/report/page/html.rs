//! What the page's templates share.

use askama::Template;
use askama::filters::HtmlSafe;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::document::safe_html;
use crate::problem::printable;

pub(crate) const STYLE: &str = include_str!("../../../templates/report.css");

pub(crate) fn render(template: &impl Template) -> String {
    printable(&template.render().expect("our values can be displayed"))
}

/// One of our messages, in which backticks mark values.
#[derive(Template)]
#[template(
    source = "{% for part in parts %}{% if loop.index % 2 == 0 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}",
    ext = "html"
)]
pub(crate) struct Prose {
    parts: Vec<String>,
}

impl HtmlSafe for Prose {}

pub(crate) fn prose(text: &str) -> Prose {
    let parts: Vec<String> = text.split('`').map(str::to_owned).collect();
    // Backticks that do not pair up are an agent's or a user's own.
    let is_paired = parts.len() % 2 == 1 && !text.contains("``");
    Prose { parts: if is_paired { parts } else { vec![text.to_owned()] } }
}

pub(crate) fn data_url(media_type: &str, content: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(content))
}

pub(super) fn escaped_for_url(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// A share from 0 to 1 as a CSS length, for the charts.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0))
}

/// With a comma between thousands.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// An agent's Markdown.
#[derive(Template)]
#[template(source = r#"<div class="markdown">{{ html|safe }}</div>"#, ext = "html")]
pub(super) struct Rendered {
    html: String,
}

impl HtmlSafe for Rendered {}

pub(super) fn markdown(text: &str) -> Rendered {
    Rendered { html: safe_html(text) }
}

/// A unified diff, in colour.
#[derive(Template)]
#[template(
    source = "<pre class=\"diff\">{% for line in text.lines() %}<span class=\"{{ self::tone(line) }}\">{{ line }}\n</span>{% endfor %}</pre>",
    ext = "html"
)]
pub(crate) struct ColouredDiff {
    text: String,
}

impl HtmlSafe for ColouredDiff {}

pub(crate) fn diff(text: &str) -> ColouredDiff {
    ColouredDiff { text: text.to_owned() }
}

/// The CSS class of a line of a diff.
fn tone(line: &str) -> &'static str {
    let tones =
        [("+++ ", "place"), ("--- ", "place"), ("@@", "place"), ("+", "added"), ("-", "removed")];
    tones.iter().find(|(start, _)| line.starts_with(start)).map_or("", |(_, tone)| tone)
}
