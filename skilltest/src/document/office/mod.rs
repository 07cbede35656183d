//! The text of Word, Excel, PowerPoint and PDF files.
//!
//! A check that a word is absent is only as good as the reader, so whatever may hold text and is
//! not read is named in [`Extracted::unread`].

mod design;
mod excel;
mod extraction;
mod number_format;
mod package;
mod paragraphs;
mod pdf;
mod powerpoint;
mod related;
#[cfg(test)]
mod tests;
mod word;
mod xml;

use memchr::memmem;

pub(super) use self::design::design;
use self::extraction::{Extraction, encrypted};
use self::package::Package;
use self::xml::{XmlCursor, XmlEvent};
use super::format::{Extracted, OfficeFormat, TextVersion, is_pdf};
use crate::problem::{Problem, Result};

/// `None` if the bytes are in none of the formats, and an error if the document is damaged,
/// encrypted or over the limit.
pub(super) fn extract(
    bytes: &[u8],
    max_unpacked_bytes: u64,
    version: TextVersion,
) -> Option<Result<Extracted>> {
    let mut out = Extraction::new(max_unpacked_bytes);
    out.version = version;
    let format = if bytes.starts_with(b"PK\x03\x04") {
        read_package(bytes, &mut out).transpose()?
    } else if is_pdf(bytes) {
        pdf::read(bytes, &mut out).map(|()| OfficeFormat::Pdf)
    } else if is_encrypted_package(bytes) {
        Err(encrypted())
    } else {
        return None;
    };
    Some(format.map(|format| out.finish(format)))
}

fn read_package(bytes: &[u8], out: &mut Extraction) -> Result<Option<OfficeFormat>> {
    let Some((mut package, main)) = Package::open(bytes, out)? else { return Ok(None) };
    if main.ends_with(".bin") {
        return Err(Problem::new("it is a binary workbook").note("save it as `.xlsx`"));
    }
    let xml = package.text(&main, out)?;
    let mut cursor = XmlCursor::new(&xml);
    let format = loop {
        match cursor.next()? {
            Some(XmlEvent::Open(root)) => match root.name() {
                "document" => break OfficeFormat::Word,
                "workbook" => break OfficeFormat::Excel,
                "presentation" => break OfficeFormat::PowerPoint,
                _ => return Ok(None),
            },
            Some(_) => {}
            None => return Err(extraction::damaged(format!("`{main}` is not XML"))),
        }
    };
    match format {
        OfficeFormat::Word => word::read(&mut package, &main, &xml, out)?,
        OfficeFormat::Excel => excel::read(&mut package, &main, &xml, "", out)?,
        _ => powerpoint::read(&mut package, &main, &xml, out)?,
    }
    for name in std::mem::take(&mut package.chart_workbooks) {
        read_chart_data(&package.bytes(&name, out)?, out)?;
    }
    Ok(Some(format))
}

/// A chart in Word or PowerPoint keeps its data in a workbook, which may hold more than it plots.
fn read_chart_data(bytes: &[u8], out: &mut Extraction) -> Result<()> {
    if let Some((mut package, main)) = Package::open(bytes, out)?
        && main.ends_with("workbook.xml")
    {
        let xml = package.text(&main, out)?;
        excel::read(&mut package, &main, &xml, "Chart data: ", out)?;
        if package.chart_workbooks.is_empty() {
            return Ok(());
        }
    }
    out.skipped("it embeds an object");
    Ok(())
}

/// Office wraps an encrypted document in a compound file, whose stream names are in UTF-16.
fn is_encrypted_package(bytes: &[u8]) -> bool {
    let name: Vec<u8> = "EncryptedPackage".bytes().flat_map(|byte| [byte, 0]).collect();
    bytes.starts_with(b"\xD0\xCF\x11\xE0") && memmem::find(bytes, &name).is_some()
}
