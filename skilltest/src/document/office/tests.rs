use super::{Extracted, OfficeFormat, TextVersion, extract};

pub(super) const LIMIT: u64 = 64 << 20;

pub(super) fn read(bytes: &[u8]) -> Extracted {
    extract(bytes, LIMIT, TextVersion::Current).unwrap().unwrap()
}

pub(super) fn refusal(bytes: &[u8]) -> String {
    extract(bytes, LIMIT, TextVersion::Current).unwrap().unwrap_err().message
}

pub(super) fn assert_too_large(bytes: &[u8]) {
    assert_eq!(refusal(bytes), "it unpacks to more than 67108864 bytes");
}

/// Deflates `unit` repeated to about `size` bytes, far faster than a compressor would.
pub(super) fn bomb(unit: &str, size: usize) -> Vec<u8> {
    use miniz_oxide::deflate::core::create_comp_flags_from_zip_params as flags;
    use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress};

    // A flushed block ends on a whole byte, so copies of it can follow each other.
    let (plain, mut block) = (unit.repeat((1 << 18) / unit.len()), vec![0; 1 << 16]);
    let mut compressor = CompressorOxide::new(flags(6, -15, 0));
    let (.., length) = compress(&mut compressor, plain.as_bytes(), &mut block, TDEFLFlush::Full);
    let empty_last_block = vec![3, 0];
    [block[..length].repeat(size >> 18), empty_last_block].concat()
}

pub(super) fn corrupted(whole: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..bytes.len());
        bytes[at] = if rng.bool() { rng.u8(..) } else { whole[rng.usize(..whole.len())] };
    }
    if rng.u8(..8) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}

/// An entry of an archive, whose size may be a lie. Each of its names shares the same bytes.
struct TestEntry {
    names: Vec<String>,
    method: u16,
    packed: Vec<u8>,
    size: u32,
    checksum: u32,
}

fn stored(name: &str, content: impl AsRef<[u8]>) -> TestEntry {
    let packed = content.as_ref().to_vec();
    let (size, checksum) = (packed.len() as u32, rawzip::crc32(&packed));
    TestEntry { names: vec![name.into()], method: 0, packed, size, checksum }
}

fn archive(entries: &[TestEntry]) -> Vec<u8> {
    let (mut bytes, mut directory, mut count) = (Vec::new(), Vec::new(), 0u16);
    for entry in entries {
        let header = |name: &str| {
            let sizes = [entry.checksum, entry.packed.len() as u32, entry.size, name.len() as u32];
            let start = [20, 0, entry.method, 0, 0].map(u16::to_le_bytes);
            [start.concat(), sizes.map(u32::to_le_bytes).concat()].concat()
        };
        let offset = (bytes.len() as u32).to_le_bytes();
        for name in &entry.names {
            let record =
                [b"PK\x01\x02\x14\0", &header(name)[..], &[0; 10], &offset, name.as_bytes()];
            directory.extend(record.concat());
            count += 1;
        }
        let name = &entry.names[0];
        bytes.extend([b"PK\x03\x04", &header(name)[..], name.as_bytes(), &entry.packed].concat());
    }
    let counts = [0, 0, count, count].map(u16::to_le_bytes).concat();
    let places = [directory.len() as u32, bytes.len() as u32].map(u32::to_le_bytes).concat();
    [&bytes[..], &directory, b"PK\x05\x06", &counts, &places, &[0, 0]].concat()
}

/// Each relationship is a kind and a target, which is also its id.
fn relationships(all: &[(&str, &str)]) -> String {
    let one = |(kind, to): &(&str, &str)| {
        format!("<Relationship Id='{to}' Type='x/{kind}' Target='{to}'/>")
    };
    format!("<Relationships>{}</Relationships>", all.iter().map(one).collect::<String>())
}

/// A document whose main part leads to each of `parts`: a kind, a name and the content.
fn entries(main: &str, parts: &[(&str, &str, &str)]) -> Vec<TestEntry> {
    let related: Vec<_> = parts.iter().map(|(kind, name, _)| (*kind, *name)).collect();
    let mut entries = vec![
        stored("_rels/.rels", relationships(&[("officeDocument", "/d/Main.xml")])),
        stored("d/main.xml", main),
        stored("d/_rels/main.xml.rels", relationships(&related)),
    ];
    entries.extend(parts.iter().map(|(_, name, xml)| stored(&format!("d/{name}"), xml)));
    entries
}

fn word() -> Vec<TestEntry> {
    let body = "<w:document><w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>
        <w:t>Sp</w:t><w:t>lit &amp;</w:t><w:tab/><w:t>&#233;</w:t><w:br/>
        <w:del><w:delText>old</w:delText><w:tab/></w:del><w:moveFrom><w:t>old</w:t></w:moveFrom>
        <w:ins><w:t>new </w:t></w:ins><mc:AlternateContent>
        <mc:Choice><w:p><w:t>Box</w:t></w:p></mc:Choice>
        <mc:Fallback><w:p><w:t>Box</w:t></w:p></mc:Fallback></mc:AlternateContent>
        <w:fldChar w:fldCharType='begin'/><w:instrText>PAGE</w:instrText>
        <w:fldChar w:fldCharType='separate'/><w:t>7</w:t><w:fldChar w:fldCharType='end'/>
        <mc:AlternateContent><mc:Choice/><mc:Fallback><w:t>!</w:t></mc:Fallback></mc:AlternateContent>
        </w:p><w:tr><w:tc><w:p><w:t>a</w:t></w:p><w:p><w:t>b</w:t></w:p></w:tc><w:tc><w:p/></w:tc>
        <w:tc><w:p><w:t>c</w:t><a:blip/></w:p></w:tc></w:tr></w:document>";
    let note = "<x><w:p><w:t>Note</w:t></w:p></x>";
    entries(body, &[("endnotes", "e.xml", note), ("footnotes", "f.xml", note)])
}

fn workbook(sheet: &str, strings: &str) -> Vec<TestEntry> {
    let styles = "<s><cellStyleXfs><xf/></cellStyleXfs><xf/><xf numFmtId='14'/></s>";
    entries(
        "<workbook><sheet name='A&amp;B' state='hidden' r:id='s.xml'/></workbook>",
        &[
            ("worksheet", "s.xml", &format!("<worksheet>{sheet}</worksheet>")),
            ("sharedStrings", "t.xml", &format!("<sst>{strings}</sst>")),
            ("styles", "y.xml", styles),
        ],
    )
}

fn excel() -> Vec<TestEntry> {
    let sheet = "<row><c t='s'><v>0</v></c><c/><c t='b'><v>1</v></c><c s='1'><v>45366</v></c></row>
        <row r='5'><c r='A5'><f t='shared' si='0'>LOG10(B5)+$B$1&amp;\"B5\"</f><v>2</v></c></row>
        <row><c r='B6' t='e'><f t='shared' si='0'/><v>#N/A</v></c><c><f>A5</f><v/></c></row>
        <row><c r='XFD1048576' t='inlineStr'><is><t>far_x0021_</t></is></c></row>
        <oddFooter>&amp;L&amp;\"Arial\"&amp;12R&amp;&amp;D</oddFooter>";
    workbook(sheet, "<si><r><t>ri</t></r><r><t>ch</t></r><rPh><t>sound</t></rPh></si>")
}

fn powerpoint() -> Vec<TestEntry> {
    let main = "<p:presentation><p:sldId id='1' r:id='b.xml'/><p:sldId id='2' r:id='a.xml'/>
        </p:presentation>";
    let master = "<p:sldMaster><p:sp><p:ph/><p:txBody><a:p><a:t>Click</a:t></a:p></p:txBody></p:sp>
        <p:sp><p:txBody><a:p><a:t>Draft</a:t></a:p></p:txBody></p:sp></p:sldMaster>";
    let mut entries = entries(
        main,
        &[
            (
                "slide",
                "a.xml",
                "<p:sld><p:ph/><p:txBody><a:p><a:t>Last</a:t></a:p></p:txBody></p:sld>",
            ),
            ("slide", "b.xml", "<p:sld><a:p><a:t>First</a:t></a:p></p:sld>"),
            ("slideMaster", "m.xml", master),
        ],
    );
    let related = [("comments", "c.xml"), ("diagramData", "../g.xml"), ("slide", "a.xml")];
    entries.extend([
        stored("d/_rels/b.xml.rels", relationships(&related)),
        stored("d/c.xml", "<p:cm><p:text>Why?</p:text></p:cm>"),
        stored(
            "g.xml",
            "<dgm:dataModel><dgm:t><a:p><a:t>One</a:t></a:p>
            <a:p><a:t>Two</a:t></a:p></dgm:t></dgm:dataModel>",
        ),
    ]);
    entries
}

#[test]
fn word_reads_as_it_is_shown() {
    let found = read(&archive(&word()));
    let text = "Split &\té\nnew 7!\nBox\na b |  | c\n\n## Footnotes\nNote\n\n## Endnotes\nNote\n";
    assert_eq!(found.text, text);
    assert_eq!((found.format, found.unread, found.pictures), (OfficeFormat::Word, None, 1));
}

#[test]
fn excel_lists_only_the_cells_that_hold_something() {
    let found = read(&archive(&excel()));
    let text = "## A&B\n[hidden]\nA1: rich | C1: TRUE | D1: 2024-03-15\n\
        A5: =LOG10(B5)+$B$1&\"B5\" -> 2\nB6: =LOG10(C6)+$B$1&\"B5\" -> #N/A | C6: =A5\n\
        XFD1048576: far!\n[footer: R&D]\n";
    assert_eq!(found.text, text);
    assert_eq!((found.format, found.unread), (OfficeFormat::Excel, None));
}

#[test]
fn slides_come_in_the_order_of_the_presentation() {
    let found = read(&archive(&powerpoint()));
    let text = "## Slide 1\nFirst\n\n### SmartArt\nOne\nTwo\n\n### Comments\nWhy?\n\n\
        ## Slide 2\nLast\n\n## Slide master\nDraft\n";
    assert_eq!(found.text, text);
    assert_eq!((found.format, found.unread), (OfficeFormat::PowerPoint, None));
}

#[test]
fn a_part_that_is_not_read_is_reported() {
    for (kind, content, reason) in [
        ("oleObject", "", Some("it embeds an object")),
        ("novelty", "", Some("it has a part of the kind `novelty`")),
        ("vmlDrawing", "<v:textbox><div>Go<br></div>", Some("it has a form control with a label")),
        ("vmlDrawing", "<v:textbox a='b'><div/></v:textbox><x:Row>1</x:Row>", None),
        ("theme", "", None),
    ] {
        let found = read(&archive(&entries("<document/>", &[(kind, "x", content)])));
        assert_eq!(found.unread.as_deref(), reason);
    }
}

#[test]
fn other_files_are_not_documents() {
    let zip = archive(&[stored("notes.txt", "word/document.xml")]);
    for bytes in [&b""[..], b"text", b"PK\x03\x04", &zip, &zip[..60]] {
        assert!(extract(bytes, LIMIT, TextVersion::Current).is_none());
    }
}

#[test]
fn a_damaged_or_encrypted_document_is_an_error() {
    let (whole, mut changed) = (archive(&word()), word());
    changed[1].packed[100] ^= 1;
    let cut_xml = archive(&entries("<document><p><t>a</t>", &[]));
    for bytes in [&whole[..whole.len() - 30], &archive(&changed), &archive(&word()[..4]), &cut_xml]
    {
        assert!(refusal(bytes).starts_with("it is damaged: "));
    }
    let name = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes);
    let locked: Vec<u8> = b"\xD0\xCF\x11\xE0".iter().copied().chain(name).collect();
    assert_eq!(refusal(&locked), "it is encrypted");
}

#[test]
fn zip_bombs_are_refused() {
    let packed = bomb("<p/>", 2 << 30);
    let with_main = |size, names| {
        let mut entries = entries("", &[]);
        entries[1] = TestEntry { names, method: 8, packed: packed.clone(), size, checksum: 0 };
        archive(&entries)
    };
    let main = || vec!["d/main.xml".to_owned()];
    assert_too_large(&with_main(2 << 30, main()));
    assert_too_large(&with_main(1 << 20, (0..4000).map(|n| n.to_string()).chain(main()).collect()));
    for lie in [100, 63 << 20] {
        assert!(refusal(&with_main(lie, main())).contains("does not match its size"));
    }
}

#[test]
fn a_string_repeated_to_a_huge_text_is_refused() {
    let string = format!("<si><t>{}</t></si>", "x".repeat(32_000));
    assert_too_large(&archive(&workbook(&"<c t='s'><v>0</v></c>".repeat(70_000), &string)));
}

#[test]
fn a_corrupted_document_never_panics() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        for mut entries in [word(), excel(), powerpoint()] {
            extract(&corrupted(&archive(&entries), &mut rng), LIMIT, TextVersion::Current);
            // With a right checksum, the damage reaches the readers.
            let entry = rng.choice(entries.iter_mut()).unwrap();
            *entry = stored(&entry.names[0], corrupted(&entry.packed, &mut rng));
            extract(&archive(&entries), LIMIT, TextVersion::Current);
        }
    }
}
