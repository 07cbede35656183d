//! The text of a document as headings, lines and tables, for showing it to a person.

use std::collections::BTreeSet;

use super::label::find_labels;

#[derive(Debug, PartialEq)]
pub(crate) enum Block {
    Heading(String),
    Line(String),
    /// The first row holds the headings.
    Table(Vec<Vec<String>>),
}

/// A cell's address (column and row, in a spreadsheet only) and its text.
type Cell = (Option<(String, String)>, String);

/// Splits a document's text, with its labels marked, into blocks.
pub(crate) fn blocks(labelled: &str) -> Vec<Block> {
    let lines = Vec::from_iter(labelled.lines().filter(|line| !line.trim().is_empty()).map(split));
    let is_row = |(_, cells): &(String, Vec<Cell>)| cells.len() > 1 || cells[0].0.is_some();
    let block = |lines: &[(String, Vec<Cell>)]| match (&lines[0], is_row(&lines[0])) {
        (_, true) => table(lines),
        ((text, _), false) => text
            .strip_prefix("## ")
            .map_or_else(|| Block::Line(text.clone()), |title| Block::Heading(title.to_owned())),
    };
    lines.chunk_by(|a, b| is_row(a) && is_row(b)).map(block).collect()
}

/// A line's plain text and its cells. Only our labels separate cells, not a `|` in the document.
fn split(line: &str) -> (String, Vec<Cell>) {
    let (text, labels) = find_labels(line);
    let (mut cells, mut start, mut address) = (Vec::new(), 0, None);
    for label in labels {
        let words = text[label.clone()].trim_start_matches([' ', '|']).trim_end_matches([' ', ':']);
        let column = words.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_address = column.len() < words.len()
            && !column.is_empty()
            && column.chars().all(|c| c.is_ascii_uppercase());
        if is_address || text[label.clone()].trim() == "|" {
            cells.extend(
                (label.start > 0 || !is_address)
                    .then(|| (address.take(), text[start..label.start].trim().to_owned())),
            );
            (start, address) = (
                label.end,
                is_address.then(|| (column.to_owned(), words[column.len()..].to_owned())),
            );
        }
    }
    cells.push((address, text[start..].trim().to_owned()));
    (text, cells)
}

fn table(lines: &[(String, Vec<Cell>)]) -> Block {
    let addresses =
        || lines.iter().flat_map(|(_, cells)| cells).filter_map(|(address, _)| address.as_ref());
    let columns = Vec::from_iter(
        BTreeSet::from_iter(addresses().map(|(column, _)| (column.len(), column)))
            .into_iter()
            .map(|(_, column)| column),
    );
    if columns.is_empty() {
        return Block::Table(
            lines
                .iter()
                .map(|(_, cells)| cells.iter().map(|(_, text)| text.clone()).collect())
                .collect(),
        );
    }
    // Show a sparse sheet as lines, since a grid for a few scattered cells could be huge.
    if columns.len() * lines.len() > 20 * addresses().count() {
        return Block::Line(Vec::from_iter(lines.iter().map(|(text, _)| &**text)).join("\n"));
    }
    let row = |(_, cells): &(String, Vec<Cell>)| {
        let number = cells.iter().find_map(|(address, _)| Some(address.as_ref()?.1.clone()));
        let text = |column: &&String| {
            cells
                .iter()
                .find(|(address, _)| address.as_ref().is_some_and(|(own, _)| own == *column))
                .map(|(_, text)| text.clone())
        };
        [number]
            .into_iter()
            .chain(columns.iter().map(text))
            .map(Option::unwrap_or_default)
            .collect()
    };
    let headings =
        [String::new()].into_iter().chain(columns.iter().map(|column| (*column).clone())).collect();
    Block::Table([headings].into_iter().chain(lines.iter().map(row)).collect())
}

#[cfg(test)]
mod tests {
    use super::super::label::label;
    use super::*;

    #[test]
    fn cells_find_their_columns_whatever_their_text() {
        let text = format!(
            "{}\n{}Tea | B9: no{}4\n{}7\nNorth {} 1",
            label("## Sales"),
            label("A1: "),
            label(" | AA1: "),
            label("AA3: "),
            label("|")
        );
        let (sheet, word) = text.rsplit_once('\n').unwrap();
        let table = |rows: &[&[&str]]| {
            Block::Table(
                rows.iter().map(|row| row.iter().map(|cell| cell.to_string()).collect()).collect(),
            )
        };
        assert_eq!(
            blocks(sheet),
            [
                Block::Heading("Sales".into()),
                table(&[&["", "A", "AA"], &["1", "Tea | B9: no", "4"], &["3", "", "7"]])
            ]
        );
        assert_eq!(blocks(word), [table(&[&["North", "1"]])]);
    }
}
