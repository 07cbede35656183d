//! JSON, YAML and CSV files as one kind of tree, whose every node can say where it was written.

mod difference;
mod embedded;
mod encoding;
mod format;
mod key_log;
mod label;
mod layout;
mod locate;
mod markdown;
mod node;
#[cfg(feature = "documents")]
mod office;
mod reading;
mod rows;
#[cfg_attr(not(feature = "schema"), path = "no_schema.rs")]
mod schema;
mod syntax;
mod tree;
mod unpack;

use std::path::Path;
use std::sync::Arc;

use json::Value;

pub(crate) use self::difference::document_changes;
pub(crate) use self::embedded::json_objects;
pub(crate) use self::encoding::read_text;
pub(crate) use self::format::OfficeFormat;
pub(crate) use self::label::find_labels;
pub(crate) use self::layout::{Block, blocks};
use self::locate::{SourceText, TextLayout};
pub(crate) use self::markdown::{heading_offsets, link_targets, safe_html, split_frontmatter};
pub(crate) use self::node::{Node, Origin, UnreadKey};
pub(crate) use self::reading::{ContentKind, Reading};
pub(crate) use self::rows::{RowSyntax, STRAY_CELLS};
pub(crate) use self::schema::Schema;
pub(crate) use self::syntax::Syntax;
use self::syntax::SyntaxError;
pub(crate) use self::tree::Limits;
pub(crate) use self::unpack::unpack;
use crate::problem::{Problem, Result};

#[derive(Debug)]
pub(crate) struct Document {
    source: Arc<SourceText>,
    value: Value,
    columns: Vec<String>,
}

impl Document {
    pub fn read(path: &Path, name: String, limits: Limits) -> Result<Self> {
        let text = read_text(path, &name, limits.bytes)?;
        Self::parse(name, text, Syntax::of(path).unwrap_or(Syntax::Yaml), limits)
    }

    pub fn parse(name: String, text: String, syntax: Syntax, limits: Limits) -> Result<Self> {
        let value = syntax.read(&text, tree::Tree::new(&tree::LimitCounter::new(limits)));
        Self::of(SourceText::new(name, text, TextLayout::Tree(syntax)), value)
    }

    /// Parses JSON Lines or a table into a list of records. A table's heading row is one that has a
    /// cell for which `is_heading` is true.
    pub fn parse_rows(
        name: String,
        text: String,
        syntax: RowSyntax,
        is_heading: fn(&str) -> bool,
        limits: Limits,
    ) -> Result<Self> {
        let mut rows = syntax.read(&text, is_heading, limits);
        let columns = rows.iter_mut().flat_map(|rows| rows.columns.drain(..)).collect();
        let lines = rows.iter().flat_map(|rows| &rows.records).map(|(line, _)| *line).collect();
        let value = rows.map(|rows| rows.records.into_iter().map(|(_, record)| record).collect());
        Ok(Self {
            columns,
            ..Self::of(SourceText::new(name, text, TextLayout::Rows(lines)), value)?
        })
    }

    pub fn empty() -> Self {
        let source = SourceText::new(String::new(), String::new(), TextLayout::Rows(Vec::new()));
        Self { source: Arc::new(source), value: Value::Null, columns: Vec::new() }
    }

    /// The headings of a table; none for any other document.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    fn of(source: SourceText, value: Result<Value, SyntaxError>) -> Result<Self> {
        match value {
            Ok(value) => Ok(Self { source: Arc::new(source), value, columns: Vec::new() }),
            Err(error) => Err(Problem::new(error.cause)
                .at(source.location(error.line))
                .notes(error.hint.map(str::to_owned))),
        }
    }

    /// Parses YAML text, for callers that do not need the error.
    pub fn yaml_value(text: &str) -> Option<Value> {
        let document = Self::parse(String::new(), text.to_owned(), Syntax::Yaml, Limits::DEFAULT);
        Some(document.ok()?.value)
    }

    pub fn root(&self) -> Node<'_> {
        Node::root(&self.source, &self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(syntax: Syntax, text: &str) -> Result<Document> {
        Document::parse("f".into(), text.into(), syntax, Limits::DEFAULT)
    }

    fn line_of_second_b(document: &Document) -> Option<usize> {
        let items = document.root().get(&["a"]).unwrap().unwrap().items();
        items[1].get(&["b"]).unwrap().unwrap().origin().location().line
    }

    #[test]
    fn nodes_know_their_line() {
        let json = "{\"a\": [\n {\"b\": 1},\n {\"c\": 0,\n  \"b\": \"x\"}\n]}";
        assert_eq!(line_of_second_b(&parse(Syntax::Json, json).unwrap()), Some(4));
        let yaml = "a:\n- b: 1\n- c: 0\n  b: x\n";
        assert_eq!(line_of_second_b(&parse(Syntax::Yaml, yaml).unwrap()), Some(4));
    }

    #[test]
    fn a_repeated_key_is_an_error_at_the_repeat() {
        for (syntax, text) in
            [(Syntax::Json, "{\"a\": 1,\n\"a\": 2}"), (Syntax::Yaml, "a: 1\na: 2")]
        {
            let problem = parse(syntax, text).unwrap_err();
            assert!(problem.message.contains("`a` is repeated"), "{problem}");
            assert_eq!(problem.location.unwrap().line, Some(2));
        }
    }

    #[test]
    fn an_unquoted_colon_gets_a_hint() {
        let problem = parse(Syntax::Yaml, "name: a\ndescription: Use when: asked").unwrap_err();
        assert!(problem.to_string().contains("quotes"), "{problem}");
        assert_eq!(problem.location.unwrap().line, Some(2));
    }

    #[test]
    fn yaml_merge_keys_merge() {
        let document = parse(Syntax::Yaml, "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}").unwrap();
        assert_eq!(document.value["b"], json::json!({"y": 3, "x": 1}));
    }

    #[test]
    fn a_yaml_scalar_is_text_as_it_was_written() {
        let spellings = ["True", "FALSE", "0xFF", "0o17", "+1", "1.10", "1e3", "-0", "007"];
        let text = format!("a: &a {{all: [{}]}}\nb: {{<<: *a, n: 0x10}}", spellings.join(", "));
        let document = parse(Syntax::Yaml, &text).unwrap();
        let merged = document.root().get(&["b"]).unwrap().unwrap();
        let texts = merged.all_items(&["all"]).into_iter().map(|item| item.exact_text().unwrap());
        assert_eq!(Vec::from_iter(texts), spellings);
        assert_eq!(merged.read(&["n"], Node::number).unwrap(), Some(16.0));
    }

    #[test]
    fn aliases_count_against_the_node_limit() {
        let text = "a: &a [1, 2, 3, 4]\nb: [*a, *a, *a]".to_owned();
        let limits = Limits { nodes: 15, ..Limits::DEFAULT };
        let problem = Document::parse("f".into(), text, Syntax::Yaml, limits).unwrap_err();
        assert!(problem.message.contains("`max_nodes`"), "{problem}");
    }

    #[test]
    fn any_text_parses_or_names_the_file() {
        let pieces = [
            "{", "}", "[", "]", ":", ": ", ",", "\"", "a", "é", "\n", "- ", "&a ", "*a", "1", " ",
            "!t ", "\\",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let text: String = (0..rng.usize(..14)).map(|_| rng.choice(pieces).unwrap()).collect();
            for syntax in [Syntax::Json, Syntax::Yaml] {
                match parse(syntax, &text) {
                    Ok(document) => assert_eq!(document.root().origin().location().file, "f"),
                    Err(problem) => assert_eq!(problem.location.unwrap().file, "f"),
                }
            }
        }
    }
}
