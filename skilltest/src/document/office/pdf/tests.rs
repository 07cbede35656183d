use lopdf::{Dictionary, Object, Stream, dictionary};
use miniz_oxide::deflate::compress_to_vec_zlib;

use crate::document::office::tests::{LIMIT, assert_too_large, bomb, corrupted, read, refusal};
use crate::document::office::{OfficeFormat, extract};

fn plain(dictionary: Dictionary, content: &str) -> Object {
    Stream::new(dictionary, content.into()).into()
}

fn flate(mut dictionary: Dictionary, deflated: &[u8]) -> Object {
    dictionary.set("Filter", "FlateDecode");
    Stream::new(dictionary, [b"\x78\x9c", deflated].concat()).into()
}

fn form(content: &str) -> Object {
    plain(dictionary! { "Subtype" => "Form" }, content)
}

/// Each of `named` is both a font and an XObject, called `R0`, `R1` and so on. `F` is Helvetica.
fn document(pages: Vec<Object>, named: Vec<Object>) -> lopdf::Document {
    let mut document = lopdf::Document::with_version("1.5");
    let helvetica = dictionary! { "BaseFont" => "Helvetica", "Encoding" => "WinAnsiEncoding" };
    let mut all = dictionary! { "F" => helvetica };
    for (index, object) in named.into_iter().enumerate() {
        all.set(format!("R{index}"), document.add_object(object));
    }
    let page = |content| {
        let content = document.add_object(content);
        document.add_object(dictionary! { "Type" => "Page", "Contents" => content }).into()
    };
    let kids: Vec<Object> = pages.into_iter().map(page).collect();
    let resources = dictionary! { "Font" => all.clone(), "XObject" => all };
    let tree = dictionary! { "Type" => "Pages", "Kids" => kids, "Resources" => resources };
    let tree = document.add_object(tree);
    let root = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    document.trailer.set("Root", root);
    document
}

fn saved(mut document: lopdf::Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

fn page(content: &str, named: Vec<Object>) -> Vec<u8> {
    saved(document(vec![plain(Dictionary::new(), content)], named))
}

#[test]
fn gaps_become_spaces_and_lines() {
    let content = r"BT /F 10 Tf 12 TL [(Ker) 20 (ned) -300 (w\157rds)] TJ (W) ' 9.44 0 Td (ide) Tj
        100 0 Td (\(caf\351\)) Tj ET q 0 1 -1 0 50 50 cm BT (W) Tj 9.44 0 Td (est) Tj ET Q /R0 Do";
    let found = read(&page(content, vec![form("BT /F 9 Tf <496E20666F726D> Tj ET")]));
    assert_eq!(found.text, "## Page 1\nKerned words\nWide (café)\nWest\nIn form\n");
    assert_eq!((found.format, found.unread), (OfficeFormat::Pdf, None));
}

#[test]
fn fonts_are_decoded_by_their_maps_and_glyph_names() {
    let map = "1 beginbfchar <0001> <65E5> endbfchar
        2 beginbfrange <0002> <0003> <0434> <0004> <0005> [<FB01> <D83DDE00>] endbfrange";
    let composite = dictionary! {
        "Subtype" => "Type0", "Encoding" => "Identity-H", "ToUnicode" => Object::Reference((1, 0)),
    };
    let names = vec![1.into(), "eacute".into(), "f_f".into(), "uni03A9".into()];
    let renamed = dictionary! { "Encoding" => dictionary! { "Differences" => names } };
    let content = "BT /R1 9 Tf <00010002000300040005> Tj /R2 9 Tf <01020341> Tj
        /Span <</ActualText (!)>> BDC <0909> Tj EMC ET";
    let found =
        read(&page(content, vec![plain(Dictionary::new(), map), composite.into(), renamed.into()]));
    assert_eq!((found.text.as_str(), found.unread), ("## Page 1\n日деfi😀éffΩA!\n", None));
}

#[test]
fn a_type_1_font_may_have_its_own_encoding() {
    let program = plain(Dictionary::new(), "/Encoding 256 array dup 15 /bullet put readonly def");
    let descriptor = dictionary! { "FontFile" => Object::Reference((1, 0)) };
    let font = dictionary! { "FontDescriptor" => descriptor };
    let found = read(&page("/R1 9 Tf <0F41> Tj", vec![program, font.into()]));
    assert_eq!(found.text, "## Page 1\n•\u{FFFD}\n");
    assert!(found.unread.is_some());
}

#[test]
fn letters_that_are_spaced_out_stay_one_word() {
    let font = dictionary! { "Subtype" => "Type0", "Encoding" => "UniJIS-UCS2-H" };
    let content = "BT /R0 10 Tf <0041> Tj 8 0 Td <0042> Tj 20 0 Td [<0043> -300 <0044>] TJ ET";
    assert_eq!(read(&page(content, vec![font.into()])).text, "## Page 1\nAB C D\n");
}

#[test]
fn what_cannot_be_read_is_reported() {
    let unmapped = dictionary! { "Subtype" => "Type0", "Encoding" => "Identity-H" };
    let picture = plain(dictionary! { "Subtype" => "Image" }, "x");
    let named = vec![unmapped.into(), picture, form("/R2 Do")];
    for (content, reason) in [
        ("BT /R0 9 Tf <0041> Tj ET", "has text in a font that cannot be decoded"),
        ("/R1 Do", "is a picture with no text"),
        ("BI /W 1 /H 1 ID (( EI", "is a picture with no text"),
        ("/R2 Do", "has content that cannot be read"),
        ("BT /F 9 Tf (never closed Tj", "has content that cannot be read"),
    ] {
        assert_eq!(read(&page(content, named.clone())).unread, Some(format!("page 1 {reason}")));
    }
}

#[test]
fn object_streams_are_read() {
    let mut bytes = Vec::new();
    let content = plain(Dictionary::new(), "BT /F 9 Tf (packed) Tj ET");
    document(vec![content], vec![]).save_modern(&mut bytes).unwrap();
    assert_eq!(read(&bytes).text, "## Page 1\npacked\n");
}

#[test]
fn only_a_file_that_asks_for_a_password_is_refused() {
    let locked = |user_password| {
        let mut document = document(vec![plain(Dictionary::new(), "/F 9 Tf (open) Tj")], vec![]);
        document.trailer.set("ID", vec![Object::string_literal("id"); 2]);
        let version = lopdf::EncryptionVersion::V1 {
            document: &document,
            owner_password: "owner",
            user_password,
            permissions: lopdf::Permissions::all(),
        };
        let state = version.try_into().unwrap();
        document.encrypt(&state).unwrap();
        saved(document)
    };
    assert_eq!(read(&locked("")).text, "## Page 1\nopen\n");
    assert_eq!(refusal(&locked("user")), "it is encrypted");
}

#[test]
fn huge_streams_are_refused() {
    let huge = bomb("q Q\n", 2 << 30);
    assert_too_large(&saved(document(vec![flate(Dictionary::new(), &huge)], vec![])));

    let inner = [b"\x78\x9c".as_slice(), &bomb("ab", 2 << 30)].concat();
    let filters = vec![Object::from("FlateDecode"); 2];
    let nested = Stream::new(dictionary! { "Filter" => filters }, compress_to_vec_zlib(&inner, 1));
    assert_too_large(&saved(document(vec![nested.into()], vec![])));
}

#[test]
fn many_large_streams_are_refused() {
    let large = bomb("0 0 m\n", 20 << 20);
    assert_too_large(&saved(document(vec![flate(Dictionary::new(), &large); 100], vec![])));
    let forms = vec![flate(dictionary! { "Subtype" => "Form" }, &large); 100];
    assert_too_large(&page("", forms));

    // lopdf does not save an object stream that it did not make, so these are renamed afterwards.
    let objects =
        flate(dictionary! { "Type" => "ObjStX", "N" => 1, "First" => 4 }, &bomb("1 0 ", 2 << 20));
    let mut bytes = page("", vec![objects; 1000]);
    for at in memchr::memmem::find_iter(&bytes.clone(), b"ObjStX") {
        bytes[at + 5] = b'm';
    }
    assert_too_large(&bytes);
}

#[test]
fn forms_that_multiply_their_text_are_refused() {
    let mut forms: Vec<_> = (1..20).map(|next| form(&format!("/R{next} Do ").repeat(10))).collect();
    forms.push(form("BT /F 9 Tf (again) Tj ET"));
    assert_too_large(&page("/R0 Do", forms));
}

#[test]
fn a_corrupted_file_never_panics() {
    let whole = page("BT /F 9 Tf [(a) -300 <62>] TJ ET /R0 Do", vec![form("/F 9 Tf (c) '")]);
    assert_eq!(refusal(&whole[..whole.len() / 2]), "it is damaged: it is cut short");
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        // Call `read_pages` directly, since its caller catches panics and would hide one of our own.
        let mut out = super::Extraction::new(LIMIT);
        let _ = super::read_pages(&corrupted(&whole, &mut rng), &mut out);
    }
    assert!(extract(b"A PDF starts with %PDF-1.7", LIMIT, Default::default()).is_none());
}
