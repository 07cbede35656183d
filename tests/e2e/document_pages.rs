//! The judge and the report see a document's pages.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::documents::{leaving, written_by_python};
use crate::report::browse;
use crate::support::documents::word;
use crate::support::{Answer, Server, assert_contains, files, repository, system};

/// Passes every check, and says that those about a colour depend on looks.
fn judge_of_looks() -> Server {
    Server::start(|request| {
        let verdict = |(n, check): (u32, String)| json!({"check": n, "quote": "", "reasoning": "It is.", "about_looks": check.contains("blue"), "passed": true});
        Answer::Text(
            json!({"verdicts": Vec::from_iter((1..).zip(request.checks()).map(verdict))})
                .to_string(),
        )
    })
}

#[test]
fn without_libreoffice_a_sentence_about_looks_is_an_error() {
    let judge = judge_of_looks();
    let project = leaving(&[("a.docx", &word("A draft"))])
        .case(json!(["The title is blue", "It is a draft"]))
        .server(&judge);
    let run = project
        .run()
        .exits(3)
        .says("the judge could not see `a.docx`: the check is about its looks")
        .says("apt install libreoffice");
    assert_contains(&run.outcomes(), "pass: It is a draft");
    assert_contains(&run.read("report.html"), "Its pages are not shown");
    assert_contains(&judge.requests()[0].body.to_string(), "about_looks");
    project
        .skilltest("doctor")
        .says("LibreOffice is not installed, so the judge sees no Office file's pages; install it");
}

/// Set `SCREENSHOTS` to a folder to keep pictures of the page.
#[test]
#[ignore = "needs LibreOffice, Poppler, Chromium and Python"]
fn the_judge_and_the_report_get_pages_and_a_replay_needs_no_libreoffice() {
    let judge = judge_of_looks();
    let project =
        written_by_python(&[repository().join("tests/documents/looks.py").to_str().unwrap()]);
    let own_path = project.outside.join("bin").display().to_string();
    let tools = system("soffice").parent().unwrap().display().to_string();
    let project = project
        .env("PATH", format!("{own_path}:{tools}"))
        .server(&judge)
        .case(json!(["The heading of sales.xlsx is blue"]));
    let run = project.skilltest("run --judge api").exits(0);

    let [request] = &judge.requests()[..] else { panic!("not one request") };
    let blocks = request.body["messages"][0]["content"].as_array().unwrap();
    let pdfs = Vec::from_iter(
        blocks.iter().filter(|block| block["source"]["media_type"] == "application/pdf"),
    );
    assert_eq!(pdfs.len(), 3);
    let workbook = project.outside.join("seen.pdf");
    fs::write(
        &workbook,
        BASE64_STANDARD.decode(pdfs[0]["source"]["data"].as_str().unwrap()).unwrap(),
    )
    .unwrap();
    let text = std::process::Command::new(system("pdftotext"))
        .arg(workbook)
        .arg("-")
        .output()
        .unwrap()
        .stdout;
    assert_contains(&String::from_utf8(text).unwrap(), "2070");

    let script = r#"
        await page.locator("details").evaluateAll((parts) => parts.forEach((part) => (part.open = part.matches(".test, .attempt, .file"))));
        const file = (name) => page.locator(`.file:has(> summary > code:text-is("${name}"))`);
        const seen = {};
        for (const name of ["sales.xlsx", "broken.pdf", "deck.pptx"]) {
            await file(name).locator("img").first().scrollIntoViewIfNeeded();
            seen[name] = await file(name).locator("img").first().evaluate((image) => image.decode().then(() => Math.max(image.naturalWidth, image.naturalHeight)));
        }
        await page.locator("iframe").scrollIntoViewIfNeeded();
        const frame = page.frameLocator("iframe");
        seen.heading = await frame.locator("h1").evaluate((heading) => [getComputedStyle(heading).color, getComputedStyle(document.body).fontFamily]);
        seen.logo = await frame.locator("img").first().evaluate((image) => image.naturalWidth);
        seen.remark = await file("index.html").locator("> .dim").innerText();
        for (const [width, colorScheme] of FOLDER ? [[1400, "light"], [1400, "dark"], [390, "light"], [390, "dark"]] : []) {
            await page.setViewportSize({ width, height: width > 400 ? 3400 : 4600 });
            await page.emulateMedia({ colorScheme });
            await page.waitForTimeout(500);
            await page.screenshot({ path: `${FOLDER}/pages-${width}-${colorScheme}.png` });
        }
        return seen;"#;
    let script = format!("const FOLDER = {};{script}", json!(std::env::var("SCREENSHOTS").ok()));
    let expected = json!({
        "sales.xlsx": 1100, "broken.pdf": 1100, "deck.pptx": 1100, "heading": ["rgb(0, 128, 128)", "sans-serif"], "logo": 120,
        "remark": "It is shown without gone.png, which the agent did not write.",
    });
    assert_eq!(browse(run.folder.join("report.html"), &project.root, &script), expected);
    assert_eq!(files(&run.folder.join("greeter/1/pages")).len(), 1 + 1 + 20);

    project.commit("recorded");
    let clone = project.fresh_clone().env("PATH", &own_path);
    assert!(!clone.root.join(".skilltest").exists());
    clone.run().exits(0).says("0 live");
}
