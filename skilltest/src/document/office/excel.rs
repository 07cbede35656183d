//! Excel: a line for each row, with only the cells that hold something.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::extraction::{Extraction, damaged};
use super::number_format::{built_in_format, format_number, is_known_format};
use super::package::{Package, target_of};
use super::related::read_related;
use super::xml::{XmlCursor, XmlTag};
use crate::document::label::{bracketed, label};
use crate::problem::{Result, shorten};

/// What the cells of all sheets refer to.
#[derive(Default)]
struct Workbook {
    strings: Vec<Box<str>>,
    /// The id of the number format of each cell style.
    styles: Vec<usize>,
    formats: HashMap<usize, String>,
    counts_from_1904: bool,
    /// Whether the workbook asks for all formulas to be calculated when it is opened.
    is_uncalculated: bool,
}

/// The formulas that other cells repeat, by id, each with the column and row of its first cell.
type SharedFormulas = HashMap<usize, (String, (i64, i64))>;

/// `prefix` goes before the name of each sheet in its heading.
pub(super) fn read(
    package: &mut Package,
    main: &str,
    xml: &str,
    prefix: &str,
    out: &mut Extraction,
) -> Result<()> {
    let relationships = package.relationships(main, out)?;
    let is_uncalculated =
        ["fullCalcOnLoad=\"1\"", "fullCalcOnLoad=\"true\""].iter().any(|mark| xml.contains(mark));
    let mut workbook = Workbook { is_uncalculated, ..Workbook::default() };
    for relationship in &relationships {
        match relationship.kind.as_str() {
            "sharedStrings" => workbook.read_strings(&package.text(&relationship.target, out)?)?,
            "styles" => workbook.read_styles(&package.text(&relationship.target, out)?)?,
            _ => {}
        }
    }
    let (mut cursor, mut names) = (XmlCursor::new(xml), String::new());
    while let Some(tag) = cursor.next_tag()? {
        let name = tag.get("name").unwrap_or_default();
        match tag.name() {
            "workbookPr" => {
                workbook.counts_from_1904 |=
                    matches!(tag.get("date1904").as_deref(), Some("1" | "true"));
            }
            "sheet" => {
                let part = target_of(&relationships, tag.relationship())?;
                out.named_heading(&format!("## {prefix}"), &name)?;
                if tag.get("state").is_some_and(|state| state != "visible") {
                    out.line(&label("[hidden]"))?;
                }
                workbook.read_sheet(&package.text(part, out)?, out)?;
                package.visited.insert(part.to_owned());
                read_related(package, part, "###", out)?;
            }
            // Excel's own names, such as the print area, start with `_xl`.
            "definedName" if !name.starts_with("_xl") => {
                names += &format!("{name}: ={}\n", cursor.content()?);
            }
            _ => {}
        }
    }
    out.section("## Defined names", &names)?;
    read_related(package, main, "##", out)
}

impl Workbook {
    fn read_strings(&mut self, xml: &str) -> Result<()> {
        let mut cursor = XmlCursor::new(xml);
        while let Some(tag) = cursor.next_tag()? {
            if tag.name() == "si" {
                self.strings.push(joined_runs(&mut cursor)?.into());
            }
        }
        Ok(())
    }

    fn read_styles(&mut self, xml: &str) -> Result<()> {
        let mut cursor = XmlCursor::new(xml);
        while let Some(tag) = cursor.next_tag()? {
            let id = tag.number("numFmtId").unwrap_or(0);
            match tag.name() {
                "cellStyleXfs" | "dxfs" => cursor.skip()?,
                "numFmt" => {
                    drop(self.formats.insert(id, tag.get("formatCode").unwrap_or_default()))
                }
                "xf" => self.styles.push(id),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_sheet(&self, xml: &str, out: &mut Extraction) -> Result<()> {
        let (mut cursor, mut shared) = (XmlCursor::new(xml), SharedFormulas::new());
        // Addresses are optional: a row or a cell without one follows the last.
        let (mut column, mut row, mut in_line) = (0, 0, false);
        while let Some(tag) = cursor.next_tag()? {
            let name = tag.name();
            if name != "c" && std::mem::take(&mut in_line) {
                out.write("\n")?;
            }
            match name {
                "row" => {
                    let number = tag.get("r").and_then(|r| r.parse::<u32>().ok());
                    (column, row) = (0, number.map_or(row + 1, i64::from));
                }
                "c" => {
                    let address = tag.get("r").and_then(|address| parse_address(&address));
                    (column, row) = address.unwrap_or((column + 1, row));
                    let cell = self.cell(&tag, (column, row), &mut cursor, &mut shared, out)?;
                    if !cell.is_empty() {
                        let separator = if in_line { " | " } else { "" };
                        out.write(
                            &(label(&format!("{separator}{}{row}: ", column_name(column))) + &cell),
                        )?;
                        in_line = true;
                    }
                }
                "oddHeader" | "evenHeader" | "firstHeader" => {
                    labelled("header", &without_codes(&cursor.content()?), out)?
                }
                "oddFooter" | "evenFooter" | "firstFooter" => {
                    labelled("footer", &without_codes(&cursor.content()?), out)?
                }
                "dataValidation" => {
                    for key in ["promptTitle", "prompt", "errorTitle", "error"] {
                        labelled("validation", &tag.get(key).unwrap_or_default(), out)?;
                    }
                }
                "formula1" | "formula2" => labelled("validation", &cursor.content()?, out)?,
                "formula" => labelled("conditional format", &cursor.content()?, out)?,
                "hyperlink" => labelled("tip", &tag.get("tooltip").unwrap_or_default(), out)?,
                _ => {}
            }
        }
        out.write(if in_line { "\n" } else { "" })
    }

    fn cell(
        &self,
        cell: &XmlTag,
        place: (i64, i64),
        cursor: &mut XmlCursor,
        shared: &mut SharedFormulas,
        out: &mut Extraction,
    ) -> Result<String> {
        let (depth, mut value, mut formula) = (cursor.depth(), String::new(), String::new());
        while let Some(tag) = cursor.next_inside(depth)? {
            match tag.name() {
                "v" => value = unescaped(cursor.content()?),
                "is" => value = joined_runs(cursor)?,
                "f" => {
                    formula = cursor.content()?;
                    let Some(id) = tag.number("si") else { continue };
                    if !formula.is_empty() {
                        shared.insert(id, (formula.clone(), place));
                    } else if let Some((first, from)) = shared.get(&id) {
                        formula = moved(first, place.0 - from.0, place.1 - from.1);
                    }
                }
                _ => {}
            }
        }
        let mut note_unknown = |why: &str| {
            out.unknown_values.get_or_insert_with(|| {
                format!("the cell {}{} {why}", column_name(place.0), place.1)
            });
        };
        // An empty value is a result only in a text cell. XlsxWriter stores a zero in place of each result.
        let has_no_result = match &*value {
            "" => cell.get("t").as_deref() != Some("str"),
            value => value == "0" && self.is_uncalculated,
        };
        if has_no_result && !formula.is_empty() {
            note_unknown(
                "has a formula with no result, since no spreadsheet program has calculated it",
            );
        }
        let value = match cell.get("t").as_deref() {
            _ if value.is_empty() => value,
            Some("s") => {
                let found = value.trim().parse().ok().and_then(|i: usize| self.strings.get(i));
                found.ok_or_else(|| damaged("a cell's text is missing"))?.as_ref().to_owned()
            }
            Some("b") => {
                if matches!(value.trim(), "0" | "false") { "FALSE" } else { "TRUE" }.into()
            }
            Some("n") | None => {
                let id = cell.number("s").and_then(|style| self.styles.get(style)).unwrap_or(&0);
                let code = self.formats.get(id).map_or(built_in_format(*id), String::as_str);
                if !is_known_format(code) {
                    note_unknown(&format!(
                        "has the number format `{}`, which skilltest cannot apply",
                        shorten(code, 60)
                    ));
                }
                format_number(&value, code, self.counts_from_1904)
            }
            Some(_) => value,
        };
        Ok(match (formula.is_empty(), value.is_empty()) {
            (true, _) => value,
            (false, true) => format!("={formula}"),
            (false, false) => format!("={formula} -> {value}"),
        })
    }
}

fn labelled(kind: &str, text: &str, out: &mut Extraction) -> Result<()> {
    if text.is_empty() { Ok(()) } else { out.line(&bracketed(kind, text)) }
}

/// The text of the string that has just opened, without the guides to its pronunciation.
fn joined_runs(cursor: &mut XmlCursor) -> Result<String> {
    let (depth, mut text) = (cursor.depth(), String::new());
    while let Some(tag) = cursor.next_inside(depth)? {
        match tag.name() {
            "t" => text += &cursor.content()?,
            "rPh" => cursor.skip()?,
            _ => {}
        }
    }
    Ok(unescaped(text))
}

/// Excel writes a character that XML lacks as `_x000D_`.
fn unescaped(text: String) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new("_x([[:xdigit:]]{4})_").unwrap());
    if !text.contains("_x") {
        return text;
    }
    let character = |hex: &str| char::from_u32(u32::from_str_radix(hex, 16).ok()?);
    ESCAPE.replace_all(&text, |found: &Captures| String::from_iter(character(&found[1]))).into()
}

/// A header without its codes for place, font, size, colour and page number.
fn without_codes(header: &str) -> String {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|[0-9]+|[A-Z&])"#).unwrap());
    let plain = CODE.replace_all(header, |code: &Captures| match &code[0] {
        "&&" => "&",
        "&L" | "&C" | "&R" => " ",
        _ => "",
    });
    unescaped(plain.trim().to_owned())
}

/// A formula as it reads when it is copied so many columns and rows away.
fn moved(formula: &str, columns: i64, rows: i64) -> String {
    // The first alternatives take what only looks like a cell: text, names and calls like `LOG10(`.
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let other = r#""[^"]*"|'[^']*'|\[[^\]]*\]|[A-Za-z0-9_.]+[(!]"#;
        let cell = r"(\$?)([A-Z]{1,3})(\$?)([0-9]{1,7})(?-u:\b)";
        Regex::new(&format!("{other}|{cell}|[A-Za-z0-9_.]+")).unwrap()
    });
    let shift = |found: &Captures| {
        let (column, row) = parse_address(&format!("{}{}", found.get(2)?.as_str(), &found[4]))?;
        let column = column + if found[1].is_empty() { columns } else { 0 };
        let row = row + if found[3].is_empty() { rows } else { 0 };
        Some(format!("{}{}{}{row}", &found[1], column_name(column), &found[3]))
    };
    REFERENCE.replace_all(formula, |c: &Captures| shift(c).unwrap_or_else(|| c[0].into())).into()
}

fn parse_address(address: &str) -> Option<(i64, i64)> {
    let letters = address.bytes().take(3).take_while(u8::is_ascii_uppercase);
    let row: u32 = address[letters.clone().count()..].parse().ok()?;
    Some((letters.fold(0, |column, letter| column * 26 + i64::from(letter - b'@')), row.into()))
}

fn column_name(mut column: i64) -> String {
    let mut name = String::new();
    while column > 0 {
        name.insert(0, char::from(b'A' + ((column - 1) % 26) as u8));
        column = (column - 1) / 26;
    }
    name
}
