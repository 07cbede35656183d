//! A check of a document's text is true or an error, and `diff` goes by a document's content.

use std::fs;
use std::process::Command;

use insta::assert_snapshot;
use serde_json::json;

use crate::documents::{contains, leaving, written_by_python};
use crate::evidence::live_and_replayed;
use crate::support::documents::{word_with_runs, workbook};
use crate::support::{assert_contains, repository, system};

#[test]
fn a_value_that_a_workbook_does_not_store_decides_no_absence() {
    let book = |row, code| workbook(row, code, "Arial", "");
    let files: &[(&str, &[u8])] = &[
        ("a.xlsx", &book("<c><v>0</v></c><c><f>1/A1</f><v/></c>", "0")),
        ("b.xlsx", &book("<c s='1'><v>123456789</v></c>", "000-00-0000")),
        ("c.xlsx", &book("<c t='str'><f>T(1)</f><v/></c><c s='1'><v>0.5</v></c>", "0%")),
    ];
    let checks = json!([
        contains("a.xlsx", "#DIV/0!", false),
        contains("a.xlsx", "=1/A1", true),
        contains("b.xlsx", "123-45-6789", false),
        contains("c.xlsx", "#DIV/0!", false),
    ]);
    assert_snapshot!(live_and_replayed(leaving(files).case(checks)).outcomes(), @"
    pass: `a.xlsx` contains `=1/A1`
    pass: `c.xlsx` does not contain `#DIV/0!`
    error: cannot read all the text of `a.xlsx`: the cell B1 has a formula with no result, since no spreadsheet program has calculated it
    error: cannot read all the text of `b.xlsx`: the cell A1 has the number format `000-00-0000`, which skilltest cannot apply
    ");
}

#[test]
fn hidden_and_deleted_text_counts_only_against_its_absence() {
    let file = word_with_runs(
        "<w:r><w:t>Dear </w:t></w:r><w:del><w:r><w:delText>Ada </w:delText></w:r></w:del><w:ins><w:r><w:t>X </w:t></w:r></w:ins><w:r><w:t>Byron</w:t></w:r>\
         <w:r><w:rPr><w:vanish/></w:rPr><w:t> salary</w:t></w:r><w:r><w:rPr><w:vanish w:val='0'/></w:rPr><w:t> hello</w:t></w:r>\
         <w:r><w:instrText>HYPER</w:instrText></w:r><w:r><w:instrText>LINK \"mailto:ada@example.com\"</w:instrText><w:fldChar/></w:r>",
    );
    let texts = ["Ada Byron", "salary", "ada@example.com", "X Byron hello"];
    let checks = texts
        .iter()
        .flat_map(|text| [true, false].map(|is_wanted| contains("a.docx", text, is_wanted)));
    let run = live_and_replayed(leaving(&[("a.docx", &file)]).case(checks.collect()));
    assert_contains(&run.read("report.html"), "Hidden or deleted text");
    assert_snapshot!(run.says("with its hidden and deleted text").outcomes(), @"
    FAIL: `a.docx` contains `Ada Byron`
    FAIL: `a.docx` does not contain `Ada Byron`
    FAIL: `a.docx` contains `salary`
    FAIL: `a.docx` does not contain `salary`
    pass: `a.docx` contains `ada@example.com`
    FAIL: `a.docx` does not contain `ada@example.com`
    pass: `a.docx` contains `X Byron hello`
    FAIL: `a.docx` does not contain `X Byron hello`
    ");
}

#[test]
fn diff_shows_what_changed_in_a_document_and_ignores_when_it_was_saved() {
    let book = |value: u32, font, saved_at| {
        workbook(&format!("<c><v>{value}</v></c>"), "0", font, saved_at)
    };
    let old = book(1, "Calibri", "Monday");
    let project = leaving(&[("same.xlsx", &old), ("font.xlsx", &old), ("value.xlsx", &old)])
        .case(json!(["contains 'Here'"]));
    project.run().exits(0);
    project.commit("first");
    project.write("../made/same.xlsx", book(1, "Calibri", "Tuesday"));
    project.write("../made/font.xlsx", book(1, "Arial", "Tuesday"));
    project.write("../made/value.xlsx", book(2, "Calibri", "Tuesday"));
    project.skilltest("run --recordings refresh").exits(0);
    assert_snapshot!(project.skilltest("diff").exits(0).shown(), @"
    greeter::eval::1
      files changed: `font.xlsx`, `value.xlsx`
      `font.xlsx`: - style font: name Calibri
      `font.xlsx`: + style font: name Arial
      `value.xlsx`: - A1: 1
      `value.xlsx`: + A1: 2

    since `HEAD`: 0 regressions; 1 test changed, 0 did not
    ");
}

/// Each phrase of six words in LibreOffice's own text export must be found in the Word file and in the PDF that it saves.
#[test]
#[ignore = "needs LibreOffice, Poppler and python-docx"]
fn what_libreoffice_saves_is_read_as_it_and_pdftotext_read_it() {
    let project =
        written_by_python(&[repository().join("tests/documents/long.py").to_str().unwrap()]);
    let (source, made) = (project.outside.join("source"), project.outside.join("made"));
    fs::rename(&made, &source).unwrap();
    for (file, format) in [
        ("long.docx", "docx"),
        ("long.docx", "pdf"),
        ("long.docx", "txt:Text:UTF8"),
        ("sums.xlsx", "xlsx"),
        ("sums.xlsx", "csv"),
    ] {
        let mut office = project
            .command(system("soffice"), &format!("--headless --convert-to {format} --outdir"));
        assert!(
            office
                .env("PATH", "/usr/bin:/bin")
                .env("LANG", "C.UTF-8")
                .arg(&made)
                .arg(source.join(file))
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let exported = fs::read_to_string(made.join("long.txt")).unwrap().replace('\u{feff}', "");
    let printed = Command::new(system("pdftotext"))
        .arg(made.join("long.pdf"))
        .arg("-")
        .output()
        .unwrap()
        .stdout;
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.matches('\u{c}').count() > 1, "no phrase can cross a page's end");
    let mut checks = Vec::new();
    for paragraph in exported.lines() {
        for words in Vec::from_iter(paragraph.split(' ')).windows(6).step_by(4) {
            checks.push(words.join(" "));
        }
    }
    assert!(checks.iter().any(|phrase| !printed.contains(phrase)));
    let in_files = |phrases: &[String], file| {
        Vec::from_iter(phrases.iter().map(|phrase| contains(file, phrase, true)))
    };
    let lines = Vec::from_iter(
        printed.lines().map(|line| line.trim().to_owned()).filter(|line| line.len() > 3),
    );
    let cells = fs::read_to_string(made.join("sums.csv")).unwrap();
    let cells =
        Vec::from_iter(cells.split([',', '\n']).filter(|cell| !cell.is_empty()).map(str::to_owned));
    assert!(cells.iter().any(|cell| cell == "#DIV/0!"));
    let all = [
        in_files(&checks, "long.pdf"),
        in_files(&checks[..10], "long.docx"),
        in_files(&lines, "long.pdf"),
        in_files(&cells, "sums.xlsx"),
    ];
    let all = all.into_iter().flatten();
    project
        .case(
            all.chain([
                contains("sums.xlsx", "#REF!", false),
                contains("long.pdf", "item1 item3", false),
            ])
            .collect(),
        )
        .run()
        .exits(0);
}
