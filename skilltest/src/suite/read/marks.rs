//! Reads what an author says about how a test is to be taken.

use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::Result;
use crate::suite::marks::Marks;

pub(super) const SKIP: &[&str] = &["skip", "disabled"];
pub(super) const EXPECT_FAILURE: &[&str] = &["expect_failure", "xfail"];

/// Those at the top of the file hold for all its entries.
pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>, marks: &mut Marks) -> Result<()> {
    for keys in [&suite.root, entry] {
        let switched_off =
            keys.read(&["enabled"], Node::flag)?.map(|is_on| (!is_on).then(String::new));
        marks.skip = keys.read(SKIP, reason)?.or(switched_off).unwrap_or(marks.skip.take());
        marks.expect_failure =
            keys.read(EXPECT_FAILURE, reason)?.unwrap_or(marks.expect_failure.take());
        marks.tags.extend(keys.all_items(&["tags"]).iter().flat_map(tags));
    }
    Ok(())
}

/// `true`, `false` or the reason.
fn reason(node: &Node<'_>) -> Result<Option<String>> {
    match node.flag() {
        Ok(is_marked) => Ok(is_marked.then(String::new)),
        Err(_) if node.is_blank() => Ok(None),
        Err(_) => node.text().map(Some).map_err(|_| node.expected("`true`, `false` or the reason")),
    }
}

/// A mapping gives `key=value`, and a spreadsheet's cell has commas between its tags.
fn tags(node: &Node<'_>) -> Vec<String> {
    let of_key = |(key, values): (&str, Node<'_>)| {
        Vec::from_iter(values.texts().into_iter().flatten().map(|value| format!("{key}={value}")))
    };
    let text = node.text().unwrap_or_default();
    let plain = text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(str::to_owned);
    plain.chain(node.entries().flat_map(of_key)).collect()
}
