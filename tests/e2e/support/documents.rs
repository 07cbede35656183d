//! Small Word files, PDFs and pictures, for stand-in agents to leave behind.

use std::io::Write;

/// The start of a PNG file, which is all that tells a picture from other bytes.
pub const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0";

pub fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, content) in files {
        let (mut entry, config) = zip
            .new_file(name)
            .compression_method(rawzip::CompressionMethod::DEFLATE)
            .start()
            .unwrap();
        let mut writer = config.wrap(std::io::sink());
        writer.write_all(content).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.write_all(&miniz_oxide::deflate::compress_to_vec(content, 6)).unwrap();
        entry.finish(descriptor).unwrap();
    }
    zip.finish().unwrap()
}

/// Each letter is a run of its own, as Word splits text wherever it likes.
pub fn word(text: &str) -> Vec<u8> {
    let runs = String::from_iter(
        text.chars().map(|c| format!("<w:r><w:t xml:space='preserve'>{c}</w:t></w:r>")),
    );
    word_with_runs(&runs)
}

pub fn word_with_runs(runs: &str) -> Vec<u8> {
    const OFFICE: &str = "http://schemas.openxmlformats.org";
    let document = format!(
        "<w:document xmlns:w='{OFFICE}/wordprocessingml/2006/main'><w:body><w:p>{runs}</w:p></w:body></w:document>"
    );
    let types = format!(
        "<Types xmlns='{OFFICE}/package/2006/content-types'><Override PartName='/word/document.xml' ContentType='application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml'/></Types>"
    );
    let links = format!(
        "<Relationships xmlns='{OFFICE}/package/2006/relationships'><Relationship Id='r' Type='{OFFICE}/officeDocument/2006/relationships/officeDocument' Target='word/document.xml'/></Relationships>"
    );
    archive(&[
        ("[Content_Types].xml", types.as_bytes()),
        ("_rels/.rels", links.as_bytes()),
        ("word/document.xml", document.as_bytes()),
    ])
}

/// The text is spelt in hexadecimal, so it cannot be found in the file's bytes.
pub fn pdf(text: &str) -> Vec<u8> {
    let hex = String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
    let page = format!("BT /F 12 Tf 20 700 Td <{hex}> Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ];
    let (mut file, mut table) =
        ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
        .into()
}

/// A workbook with one `row` of cells, whose style 1 has the number format `code`.
pub fn workbook(row: &str, code: &str, font: &str, saved_at: &str) -> Vec<u8> {
    let links = "<R><R Id='s' Type='/worksheet' Target='sheet.xml'/><R Id='y' Type='/styles' Target='styles.xml'/></R>";
    let styles = format!(
        "<styleSheet><numFmt numFmtId='164' formatCode='{code}'/><font><name val='{font}'/></font><xf/><xf numFmtId='164'/></styleSheet>"
    );
    // The padding makes it large enough to be stored beside its recording.
    let padding = Vec::from_iter(
        std::iter::repeat_with({
            let mut random = fastrand::Rng::with_seed(1);
            move || random.u8(..)
        })
        .take(2000),
    );
    archive(&[
        ("xl/workbook.xml", b"<workbook><sheet name='Sales' r:id='s'/></workbook>"),
        ("xl/_rels/workbook.xml.rels", links.as_bytes()),
        ("xl/sheet.xml", format!("<worksheet><row>{row}</row></worksheet>").as_bytes()),
        ("xl/styles.xml", styles.as_bytes()),
        ("xl/media/logo.bin", &padding),
        ("docProps/core.xml", format!("<core><modified>{saved_at}</modified></core>").as_bytes()),
    ])
}
