//! Files with a record in each row: JSON Lines, and tables as spreadsheets save them.

use std::cmp::Reverse;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};
use json::{Map, Value};

use super::syntax::{Syntax, SyntaxError};
use super::tree::{LimitCounter, Limits, Tree};

/// How many rows are searched for the headings, which may follow titles and empty rows.
const MAX_TITLE_ROWS: usize = 20;

/// The key under which a row's cells without a heading are listed, so that they get reported.
pub(crate) const STRAY_CELLS: &str = "cells without a heading";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RowSyntax {
    JsonLines,
    Table,
}

/// Each record with the line that it starts on.
type Records = Vec<(usize, Value)>;

#[derive(Default)]
pub(super) struct Rows {
    /// A table's headings. A record has no key for a cell that is empty.
    pub columns: Vec<String>,
    pub records: Records,
}

impl RowSyntax {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "csv" | "tsv" => Some(Self::Table),
            _ => None,
        }
    }

    /// Parses `text` into records. A table's heading row is one that has a cell for which
    /// `is_heading` is true. A table without such a row has no records.
    pub(super) fn read(
        self,
        text: &str,
        is_heading: fn(&str) -> bool,
        limits: Limits,
    ) -> Result<Rows, SyntaxError> {
        match self {
            Self::JsonLines => Ok(Rows { records: json_lines(text, limits)?, ..Rows::default() }),
            Self::Table => table(text, is_heading, limits),
        }
    }
}

fn json_lines(text: &str, limits: Limits) -> Result<Records, SyntaxError> {
    let allowance = LimitCounter::new(limits);
    let is_record = |line: &str| !line.is_empty() && !line.starts_with(['#', '/']);
    let record = |(number, line)| match Syntax::Json.read(line, Tree::new(&allowance)) {
        Ok(value) => Ok((number, value)),
        Err(error) => Err(SyntaxError {
            line: Some(number),
            hint: Some("each line must hold one whole JSON object"),
            ..error
        }),
    };
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| is_record(line)).map(record).collect()
}

fn table(text: &str, is_heading: fn(&str) -> bool, limits: Limits) -> Result<Rows, SyntaxError> {
    let filled = |row: &StringRecord| row.iter().filter(|cell| !cell.is_empty()).count();
    let candidates = [b',', b';', b'\t'].into_iter().flat_map(|separator| {
        let top = rows(text, separator).take(MAX_TITLE_ROWS).enumerate();
        top.filter(|(_, (_, row))| row.iter().any(is_heading))
            .map(move |(above, (line, row))| (separator, above, line, row))
    });
    // Prefer a row of several headings to a title row that is only the word "Prompt".
    let best =
        candidates.min_by_key(|(_, _, line, row)| (filled(row) < 2, *line, Reverse(filled(row))));
    let Some((separator, above, line, headings)) = best else { return Ok(Rows::default()) };
    let error = |line, cause| SyntaxError { cause, line: Some(line), hint: None };
    // The CSV parser accepts an unclosed quote. To detect one, append a sentinel row and check that
    // it is parsed as a row of its own.
    let (end, marked) = ("\u{1}", format!("{text}\n\u{1}"));
    if let Some((line, _)) = rows(&marked, separator).last().filter(|(_, row)| *row != vec![end]) {
        return Err(error(line, "a quote in this row is never closed".to_owned()));
    }
    let mut seen = std::collections::HashSet::new();
    if let Some(again) =
        headings.iter().find(|heading| !heading.is_empty() && !seen.insert(*heading))
    {
        return Err(error(line, format!("the column `{again}` is repeated")));
    }
    let (mut records, mut cells) = (Records::new(), 0);
    for (line, row) in
        rows(text, separator).skip(above + 1).filter(|(_, row)| filled(row) > 0 && *row != headings)
    {
        cells += row.len();
        if cells > limits.nodes {
            return Err(error(
                line,
                format!("the table holds over {} values (`max_nodes`)", limits.nodes),
            ));
        }
        records.push((line, record(&headings, &row)));
    }
    Ok(Rows { columns: headings.iter().map(str::to_owned).collect(), records })
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    let reader = builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    // With rows of any length, reading valid text cannot fail.
    reader.into_records().flatten().map(|row| {
        // The parser's position for a row is at the empty lines before it, so skip those.
        let (byte, line) =
            row.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
        (line + text.as_bytes()[byte..].iter().take_while(|byte| **byte == b'\n').count(), row)
    })
}

fn record(headings: &StringRecord, row: &StringRecord) -> Value {
    let (mut fields, mut stray) = (Map::new(), Vec::new());
    for (column, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        match headings.get(column).filter(|heading| !heading.is_empty()) {
            Some(heading) => drop(fields.insert(heading.to_owned(), cell.into())),
            None => stray.push(Value::from(cell)),
        }
    }
    fields.extend((!stray.is_empty()).then(|| (STRAY_CELLS.to_owned(), stray.into())));
    fields.into()
}

#[cfg(test)]
mod tests {
    use json::json;

    use super::*;

    fn read(syntax: RowSyntax, text: &str) -> Result<Records, Option<usize>> {
        syntax
            .read(text, |cell| cell == "prompt", Limits::DEFAULT)
            .map(|rows| rows.records)
            .map_err(|error| error.line)
    }

    #[test]
    fn any_way_of_saving_a_table_gives_the_same_records() {
        let mut rng = fastrand::Rng::with_seed(19);
        for _ in 0..500 {
            let pieces = ["a", "é", ",", ";", "\t", "\"", "\n", " ", "prompt"];
            let text = format!(
                "x{}y",
                String::from_iter((0..rng.usize(..6)).map(|_| rng.choice(pieces).unwrap()))
            );
            let s = rng.choice([",", ";", "\t"]).unwrap();
            let title = rng
                .choice([
                    "".to_owned(),
                    "prompt\n\n".to_owned(),
                    format!("sep={s}\nOur tests{s}{s}\n"),
                ])
                .unwrap();
            let gap = rng.choice(["".to_owned(), "\n".to_owned(), format!("{s}{s}\n")]).unwrap();
            let above = format!("{title}id{s}prompt{s}\n{gap}");
            let table = format!("{above}1{s}\"{}\"{s}\n{gap}", text.replace('"', "\"\""));
            let expected = (above.lines().count() + 1, json!({"id": "1", "prompt": text}));
            assert_eq!(read(RowSyntax::Table, &table), Ok(vec![expected]), "{table}");
        }
    }

    #[test]
    fn a_comma_outside_quotes_leaves_a_stray_cell() {
        let expected = json!({"id": "1", "prompt": "Hi", STRAY_CELLS: ["Ada"]});
        assert_eq!(read(RowSyntax::Table, "id,prompt\n1,Hi, Ada"), Ok(vec![(2, expected)]));
    }

    #[test]
    fn an_open_quote_swallows_no_rows() {
        assert_eq!(read(RowSyntax::Table, "id,prompt\n1,\"Hi\n2,Ho\n"), Err(Some(2)));
    }

    #[test]
    fn json_lines_know_their_line() {
        assert_eq!(
            read(RowSyntax::JsonLines, "\n// note\n{\"a\": 1}\n"),
            Ok(vec![(3, json!({"a": 1}))])
        );
        assert_eq!(read(RowSyntax::JsonLines, "{}\n\n{\"a\"\n"), Err(Some(3)));
    }
}
