//! File checks, snapshots and the judge get a document's text, or say that they cannot.

use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::evidence::live_and_replayed;
use crate::support::documents::{PICTURE, archive, pdf, word};
use crate::support::{Answer, KEY, Project, Server, assert_contains, repository, tool};

/// An agent that leaves these files.
pub fn leaving(files: &[(&str, &[u8])]) -> Project {
    let project = Project::new().agent(
        r#"init; load greeter; for file in "$outside"/made/*; do cat "$file" >"${file##*/}"; done; finish 'Here it is'"#,
    );
    files
        .iter()
        .fold(project, |project, (name, content)| project.file(&format!("../made/{name}"), content))
}

pub fn contains(path: &str, value: &str, is_wanted: bool) -> Value {
    json!({"type": "file_contains", "path": path, "value": value, "not": !is_wanted})
}

#[test]
fn file_checks_read_the_text_or_end_in_an_error() {
    let utf16 = Vec::from_iter("\u{feff}Zoë's draft".encode_utf16().flat_map(u16::to_le_bytes));
    let files: &[(&str, &[u8])] = &[
        ("a.docx", &word("A draft")),
        ("b.pdf", &pdf("A draft")),
        ("c.txt", &utf16),
        ("d.csv", b"Zo\xeb;1"),
        ("e.png", PICTURE),
        ("f.docx", &word("A draft")[..200]),
    ];
    let checks = json!([
        contains("a.docx", "draft", false),
        contains("a.docx", "final", true),
        contains("b.pdf", "A draft", true),
        contains("b.pdf", "%PDF-", true),
        contains("b.pdf", "##", false),
        contains("b.pdf", "Page 1", true),
        contains("c.txt", "Zoë's", true),
        contains("d.csv", "draft", false),
        contains("d.csv", "Zoë", false),
        contains("e.png", "draft", false),
        contains("f.docx", "draft", false),
    ]);
    let run = live_and_replayed(leaving(files).case(checks)).says("seen: `a.docx` is `A draft`");
    assert_snapshot!(run.outcomes(), @"
    FAIL: `a.docx` does not contain `draft`
    FAIL: `a.docx` contains `final`
    pass: `b.pdf` contains `A draft`
    pass: `b.pdf` contains `%PDF-`
    pass: `b.pdf` does not contain `##`
    FAIL: `b.pdf` contains `Page 1`
    pass: `c.txt` contains `Zoë's`
    pass: `d.csv` does not contain `draft`
    error: cannot read all the text of `d.csv`: it is neither UTF-8 nor UTF-16
    error: cannot read all the text of `e.png`: it is a picture
    error: cannot read all the text of `f.docx`: it is damaged: its zip directory cannot be read
    ");
}

#[test]
fn a_secret_in_a_document_fails_its_check_and_is_not_stored() {
    let project = leaving(&[("a.docx", &word(&format!("Use {KEY}")))])
        .case(json!([contains("a.docx", "sk-", false)]));
    let run = live_and_replayed(project).exits(1);
    assert!(run.read("greeter/1/artifacts/a.docx").ends_with("kept.)\nUse [ANTHROPIC_API_KEY]\n"));
}

#[test]
fn nor_is_one_that_is_compressed_or_in_utf_16() {
    let deflated = miniz_oxide::deflate::compress_to_vec(KEY.repeat(3).as_bytes(), 6);
    let gzip = [&b"\x1f\x8b\x08\x08\0\0\0\0\0\x03key\0"[..], &deflated].concat();
    let utf16 = Vec::from_iter(KEY.encode_utf16().flat_map(u16::to_le_bytes));
    let zip = archive(&[("key", KEY.repeat(3).as_bytes())]);
    let project = leaving(&[("a.gz", &gzip), ("b.txt", &utf16), ("c.zip", &zip)]);
    let run =
        project.case(json!([{"type": "skill_loaded"}])).run().says("holds the value of a secret");
    for file in ["a.gz", "b.txt", "c.zip"] {
        assert_contains(
            &run.read(&format!("greeter/1/artifacts/{file}")),
            "The file held [ANTHROPIC_API_KEY]",
        );
    }
}

#[test]
fn the_judge_gives_no_verdict_on_a_folder_that_was_not_kept() {
    let server = Server::judge();
    let project =
        Project::new().agent("init; mkdir .next; touch .next/a.html; finish Built").server(&server);
    project
        .case(json!([".next/a.html has no TODO"]))
        .run()
        .exits(3)
        .says("the judge could not see `.next`");
}

#[test]
fn a_snapshot_has_a_documents_text() {
    let case = json!({"id": 1, "prompt": "Write", "snapshot_files": ["a.docx"]});
    let project = leaving(&[("a.docx", &word("A draft"))]).evals(json!([case]));
    project.skilltest("run --snapshots").exits(1);
    assert_contains(&project.read("snapshots/greeter/1.snap.new"), "==> a.docx <==\nA draft");
}

fn for_the_judge(server: &Server) -> Project {
    let files: &[(&str, &[u8])] = &[
        ("chart.png", PICTURE),
        ("memo.docx", &word("A draft")),
        ("bill.pdf", &pdf("Pay")),
        ("tune.mp3", b"ID3\0"),
    ];
    let claims = json!([
        "chart.png has a legend",
        "The memo is a draft",
        "bill.pdf asks for payment",
        "The audio is cheerful"
    ]);
    leaving(files).case(claims).server(server)
}

#[test]
fn the_judge_gets_text_pictures_and_pdfs() {
    let server = Server::judge();
    assert_snapshot!(for_the_judge(&server).run().outcomes(), @"
    pass: chart.png has a legend
    pass: The memo is a draft
    pass: bill.pdf asks for payment
    error: the judge could not see `tune.mp3`: it is a binary file
    ");
    let [request] = &server.requests()[..] else { panic!("not one request") };
    assert_contains(&request.text(), "A draft");
    assert_eq!(request.checks().len(), 3);
    let blocks = request.body["messages"][0]["content"].as_array().unwrap();
    let types =
        Vec::from_iter(blocks.iter().filter_map(|block| block["source"]["media_type"].as_str()));
    assert_eq!(types, ["application/pdf", "image/png"]);
}

#[test]
fn a_judge_that_cannot_see_a_picture_gives_no_verdict_on_it() {
    let server = Server::start(|request| match request.body.to_string().contains("image_url") {
        true => Answer::error(400, "image input is not supported"),
        false => request.grade(|_| true),
    });
    let project = for_the_judge(&server)
        .env("OPENAI_BASE_URL", &server.url)
        .env("SKILLTEST_PROVIDER", "openai");
    assert_snapshot!(project.skilltest("run --judge-model small").outcomes(), @"
    pass: The memo is a draft
    pass: bill.pdf asks for payment
    error: the judge could not see `chart.png`: it is a picture
    error: the judge could not see `tune.mp3`: it is a binary file
    ");
}

#[test]
fn a_judge_may_say_that_it_cannot_tell_where_something_is_not_shown() {
    let server = Server::start(|_| {
        Answer::text(
            r#"{"verdicts": [{"check": 1, "reasoning": "I cannot hear it.", "passed": null}]}"#,
        )
    });
    let project =
        leaving(&[("a.mp3", b"ID3\0")]).case(json!(["The result is cheerful"])).server(&server);
    project
        .run()
        .exits(3)
        .says("the judge could not tell from what it was shown")
        .says("I cannot hear it.");
    assert_eq!(server.requests().len(), 1);
}

/// Runs the Python `code` with the folder of the files that the agent is to leave.
pub fn written_by_python(arguments: &[&str]) -> Project {
    let project = leaving(&[]);
    std::fs::create_dir(project.outside.join("made")).unwrap();
    let mut python = Command::new(tool("python/bin/python"));
    assert!(python.args(arguments).arg(project.outside.join("made")).status().unwrap().success());
    project
}

#[test]
#[ignore = "needs python-docx, openpyxl, python-pptx and reportlab"]
fn what_the_usual_python_libraries_write_is_read_rightly() {
    let folder = repository().join("tests/documents");
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut checks = Vec::new();
    for (file, texts) in expected.as_object().unwrap() {
        for (key, is_wanted) in [("has", true), ("lacks", false)] {
            checks.extend(
                texts[key]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|text| contains(file, text.as_str().unwrap(), is_wanted)),
            );
        }
    }
    let project =
        written_by_python(&[folder.join("write.py").to_str().unwrap()]).case(checks.clone().into());
    assert_eq!(
        live_and_replayed(project).exits(0).outcomes().matches("pass: ").count(),
        checks.len()
    );
}

#[test]
#[ignore = "needs python-docx"]
fn a_document_that_unpacks_to_gigabytes_is_refused_within_512_mib() {
    const BOMB: &str = r#"
import docx, io, sys, zipfile
sound = io.BytesIO()
docx.Document().save(sound)
with zipfile.ZipFile(sound) as old, zipfile.ZipFile(sys.argv[1] + "/a.docx", "w", zipfile.ZIP_DEFLATED) as new:
    for name in old.namelist():
        with new.open(name, "w", force_zip64=True) as part:
            part.write(old.read(name))
            for _ in range(2048 * (name == "word/document.xml")):
                part.write(b" " * 2**20)
"#;
    let project =
        written_by_python(&["-c", BOMB]).case(json!([contains("a.docx", "draft", false)]));
    let mut capped = project.command("sh", "-c 'ulimit -d 524288 && exec \"$0\" run'");
    project
        .output(capped.arg(env!("CARGO_BIN_EXE_skilltest")))
        .exits(3)
        .says("it unpacks to more than 67108864 bytes");
}
