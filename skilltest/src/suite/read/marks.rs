//! Reads a test's marks: skip, expected failure and tags.

use super::suite_file::SuiteFile;
use crate::document::{Node, RowSyntax};
use crate::problem::Result;
use crate::suite::model::marks::Marks;

pub(super) const SKIP: &[&str] = &["skip", "disabled"];
pub(super) const EXPECT_FAILURE: &[&str] = &["expect_failure", "xfail"];

/// Reads the marks of `entry`. Marks at the top of the file apply to all its entries.
pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>, marks: &mut Marks) -> Result<()> {
    let reason = |node: &Node<'_>| reason(node, suite);
    let levels = [&suite.root, entry];
    // Tags come first, so that `--tag` finds a case whose other marks are wrong.
    marks.tags.extend(levels.iter().flat_map(|keys| keys.all_items(&["tags"])).flat_map(tags));
    marks.is_unread = false;
    for keys in levels {
        let switched_off =
            keys.read(&["enabled"], Node::flag)?.map(|is_on| (!is_on).then(String::new));
        let said = [keys.read(SKIP, reason)?, switched_off].into_iter().flatten();
        marks.skip = said.reduce(Option::or).unwrap_or(marks.skip.take());
        marks.expect_failure =
            keys.read(EXPECT_FAILURE, reason)?.unwrap_or(marks.expect_failure.take());
    }
    Ok(())
}

/// What spreadsheets and data frames put into a cell that has no value.
const FILLERS: &[&str] = &["n/a", "na", "nan", "none", "null"];

/// Reads a mark that is `true`, `false` or a reason. `None` means that the mark is not set.
fn reason(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Option<String>> {
    let unclear = || node.expected("`true`, `false` or the reason");
    if let Some(is_marked) = node.flag().ok().or(node.number().ok().map(|number| number != 0.0)) {
        return Ok(is_marked.then(String::new));
    }
    let text = if node.is_blank() { String::new() } else { node.text().map_err(|_| unclear())? };
    if !text.contains(char::is_alphanumeric) || Node::is_one_of(&text, FILLERS) {
        return Ok(None);
    }
    // Spreadsheets write booleans in capitals in the user's language, so `FALSCH` is not a reason.
    let is_foreign_flag =
        suite.rows() == Some(RowSyntax::Table) && text.chars().all(char::is_uppercase);
    if is_foreign_flag { Err(unclear()) } else { Ok(Some(text)) }
}

/// Reads tags. A mapping gives `key=value` tags, and a text is split at commas.
fn tags(node: Node<'_>) -> Vec<String> {
    let of_key = |(key, values): (&str, Node<'_>)| {
        Vec::from_iter(values.texts().into_iter().flatten().map(|value| format!("{key}={value}")))
    };
    let text = node.text().unwrap_or_default();
    let plain = text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(str::to_owned);
    plain.chain(node.entries().flat_map(of_key)).collect()
}
