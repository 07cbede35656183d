//! Makes the workbooks and Word files that a model has described as text.

use std::io::{self, Write};

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const MEDIA_TYPES: &str = "application/vnd.openxmlformats-officedocument";

/// `csv` has a line such as `# Sales` before each sheet, unless there is only one.
pub(super) fn workbook(csv: &str) -> io::Result<Vec<u8>> {
    let mut sheets: Vec<(String, String)> = Vec::new();
    for line in csv.lines() {
        match (line.strip_prefix("# "), sheets.last_mut()) {
            (Some(name), _) => sheets.push((
                name.trim().chars().filter(|c| !r"\/?*[]:".contains(*c)).take(31).collect(),
                String::new(),
            )),
            (None, Some((_, rows))) => rows.extend([line, "\n"]),
            (None, None) => sheets.push(("Sheet1".to_owned(), format!("{line}\n"))),
        }
    }
    if sheets.is_empty() {
        sheets.push(("Sheet1".to_owned(), String::new()));
    }
    let (mut parts, mut names, mut links) = (Vec::new(), String::new(), Vec::new());
    for (number, (name, rows)) in (1..).zip(&sheets) {
        let xml = format!(
            r#"<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main"><sheetData>{}</sheetData></worksheet>"#,
            sheet_data(rows)?
        );
        parts.push((format!("xl/sheet{number}.xml"), "spreadsheetml.worksheet", xml));
        names +=
            &format!(r#"<sheet name="{}" sheetId="{number}" r:id="r{number}"/>"#, escaped(name));
        links.push(("worksheet", format!("sheet{number}.xml")));
    }
    let namespaces = format!(
        r#"xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships""#
    );
    let main = format!(
        r#"<workbook {namespaces}><sheets>{names}</sheets><calcPr fullCalcOnLoad="1"/></workbook>"#
    );
    parts.insert(0, ("xl/workbook.xml".to_owned(), "spreadsheetml.sheet.main", main));
    package(parts, Some(("xl/_rels/workbook.xml.rels", relationships(&links))))
}

/// Each line of `text` is a paragraph.
pub(super) fn word_file(text: &str) -> io::Result<Vec<u8>> {
    let paragraph = |line| {
        format!(r#"<w:p><w:r><w:t xml:space="preserve">{}</w:t></w:r></w:p>"#, escaped(line))
    };
    let body = String::from_iter(text.lines().map(paragraph));
    let main = format!(
        r#"<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>"#
    );
    package(vec![("word/document.xml".to_owned(), "wordprocessingml.document.main", main)], None)
}

fn sheet_data(csv: &str) -> io::Result<String> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(csv.as_bytes());
    let mut xml = String::new();
    for record in reader.records() {
        let record = record?;
        // The CSV reader skips empty lines but formulas count them, so the row's number comes from the text.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let row = csv[..csv.len() - csv[start..].trim_start_matches(['\r', '\n']).len()]
            .matches('\n')
            .count()
            + 1;
        let cells = record.iter().enumerate().filter(|(_, text)| !text.is_empty());
        let cells = String::from_iter(
            cells.map(|(column, text)| cell(&format!("{}{row}", column_name(column)), text)),
        );
        xml += &format!(r#"<row r="{row}">{cells}</row>"#);
    }
    Ok(xml)
}

fn cell(place: &str, text: &str) -> String {
    match text.strip_prefix('=') {
        Some(formula) => format!(r#"<c r="{place}"><f>{}</f></c>"#, escaped(formula)),
        // Parsing as JSON keeps codes such as `007` as text, since JSON allows no leading zeros.
        None if json::from_str::<f64>(text).is_ok() => {
            format!(r#"<c r="{place}"><v>{}</v></c>"#, text.trim())
        }
        None => format!(
            r#"<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>"#,
            escaped(text)
        ),
    }
}

fn column_name(index: usize) -> String {
    let before = (index / 26).checked_sub(1).map(column_name).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (index % 26) as u8))
}

fn relationships(links: &[(&str, String)]) -> String {
    let link = |(number, (kind, target)): (u32, &(&str, String))| {
        format!(
            r#"<Relationship Id="r{number}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#
        )
    };
    format!(
        r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{}</Relationships>"#,
        String::from_iter((1..).zip(links).map(link))
    )
}

/// `parts` have a name, a kind and their XML. The first is the main one.
fn package(
    parts: Vec<(String, &str, String)>,
    links: Option<(&str, String)>,
) -> io::Result<Vec<u8>> {
    let kinds = parts.iter().map(|(name, kind, _)| {
        format!(r#"<Override PartName="/{name}" ContentType="{MEDIA_TYPES}.{kind}+xml"/>"#)
    });
    let of_links = r#"<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#;
    let kinds = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types">{of_links}{}</Types>"#,
        String::from_iter(kinds)
    );
    let around = [
        ("[Content_Types].xml", kinds),
        ("_rels/.rels", relationships(&[("officeDocument", parts[0].0.clone())])),
    ];
    let mut zip = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, xml) in around
        .into_iter()
        .chain(links)
        .chain(parts.iter().map(|(name, _, xml)| (&**name, xml.clone())))
    {
        let (mut entry, config) = zip.new_file(name).start().map_err(io::Error::other)?;
        let mut writer = config.wrap(&mut entry);
        write!(writer, r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>{xml}"#)?;
        let (_, descriptor) = writer.finish().map_err(io::Error::other)?;
        entry.finish(descriptor).map_err(io::Error::other)?;
    }
    zip.finish().map_err(io::Error::other)
}

fn escaped(text: &str) -> String {
    crate::problem::printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}
