//! `skilltest review` loses nothing that a reviewer has done, and stays quick.

use serde_json::{Value, json};

use crate::documents::leaving;
use crate::report::browse;
use crate::review::Served;
use crate::support::documents::{PICTURE, workbook};
use crate::support::{Project, Server, assert_contains};

/// Starts `review` anew, and runs `script` on its page. `open` opens the first test of a tab.
fn review(project: &Project, script: &str) -> Value {
    let served = Served::start(project);
    let open = r#"const open = async (tab) => { await tab.click(".test > summary"); await tab.waitForSelector(".test[open] .comment"); };"#;
    browse(served.address.clone().into(), &project.root, &format!("{open}{script}"))
}

#[test]
#[ignore = "needs Chromium"]
fn each_kind_of_outcome_has_its_own_look_and_an_accepted_snapshot_stays_accepted() {
    let project = Project::new().agent("init; load greeter; finish Hello").evals(json!([
        {"id": "a", "prompt": "a", "checks": ["contains 'Hello'"]},
        {"id": "b", "prompt": "b", "checks": ["contains 'Bye'"]},
        {"id": "c", "prompt": "c", "checks": ["contains 'Bye'"], "expect_failure": "not yet"},
    ]));
    let first = project.skilltest("run --snapshots --filter eval::c").exits(1);
    assert_contains(&first.read("report.html"), r#"data-outcome="review""#);
    project.skilltest("accept").exits(0);
    project.skilltest("run --snapshots").exits(1);
    let looks = r#"return page.locator(".test > summary > b").evaluateAll((words) => [words.map((word) => word.textContent), new Set(words.map((word) => getComputedStyle(word).color)).size]);"#;
    assert_eq!(review(&project, looks), json!([["failed", "review", "known"], 3]));
    review(
        &project,
        r#"await page.click(".test.review > summary"); await page.click(".accept"); await page.waitForSelector(".test.accepted");"#,
    );
    assert_eq!(review(&project, looks), json!([["failed", "known", "accepted"], 3]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_comment_follows_its_attempt_through_replays_and_no_further() {
    let project =
        Project::new().case(json!(["contains 'Hello'"])).agent("init; load greeter; finish Hello");
    let comment = r#"await open(page); return page.inputValue(".comment");"#;
    project.run().exits(0);
    review(
        &project,
        r#"await open(page); await page.fill(".comment", "Too terse"); await page.waitForSelector("text=saved in");"#,
    );
    let replay = project.run().exits(0).says("0 live");
    assert_eq!(review(&project, comment), "Too terse");
    assert_contains(&replay.read("feedback.json"), "Too terse");
    let project = project.agent("init; load greeter; finish 'Hello again'");
    project.skilltest("run --recordings refresh").exits(0);
    assert_eq!(review(&project, comment), "");
}

#[test]
#[ignore = "needs Chromium"]
fn typed_text_survives_another_form_and_another_tab() {
    let judge = Server::start(|request| request.grade(|_| false));
    let project = Project::new()
        .server(&judge)
        .case(json!(["Is kind", "Is short"]))
        .agent("init; load greeter; finish Hi");
    let run = project.run().exits(1);
    let script = r#"
        const other = await page.context().browser().newPage();
        await other.goto(page.url());
        for (const tab of [page, other]) await open(tab);
        for (const reason of ["Kind enough", "Still typing"]) {
            await page.locator(".overrule").first().click();
            await page.keyboard.type(reason);
        }
        await page.fill(".comment", "First");
        await page.locator("button[value=pass]").first().click();
        await page.waitForSelector(".person");
        await page.waitForSelector("text=saved in feedback.json");
        const seen = { reason: await page.inputValue("[name=reason]"), comment: await page.inputValue(".comment") };
        await other.fill(".comment", "Second");
        await other.waitForSelector(".both");
        seen.warning = await other.innerText(".conflict [role=status]");
        await other.click(".both");
        await other.waitForSelector("text=saved in feedback.json");
        await other.locator(".overrule").first().click();
        await other.keyboard.type("Rude");
        await other.click("button[value=fail]");
        seen.verdict = await other.innerText("form.conflict [role=status]");
        return seen;"#;
    let expected = json!({
        "reason": "Still typing", "comment": "First", "warning": "Not saved, since another tab has saved “First”. Keep both",
        "verdict": "Not saved, since another tab has saved “Kind enough”. Send yours again to replace it.",
    });
    assert_eq!(review(&project, script), expected);
    assert_eq!(run.json("feedback.json")["reviews"][0]["feedback"], "First\nSecond");
}

#[test]
#[ignore = "needs Chromium"]
fn large_and_many_files_come_when_they_are_opened() {
    let big = String::from_iter((0..700_000).map(|line| format!("{line:09}\n")));
    let agent = r#"init; load greeter; cat "$outside/big" >big.txt; i=0; while [ $i -lt 600 ]; do echo "file $i" >z$i.txt; i=$((i + 1)); done; finish Hello"#;
    let project = Project::new().file("../big", big).case(json!(["contains 'Hello'"])).agent(agent);
    project.run().exits(0);
    let script = r#"
        await open(page);
        const seen = { files: await page.locator(".file").count(), isSmall: (await page.content()).length < 500000 };
        await page.click("code:text-is('z599.txt')");
        seen.last = await page.innerText(".file:has(code:text-is('z599.txt')) pre");
        await page.click("code:text-is('big.txt')");
        await page.click(".more");
        seen.next = (await page.locator(".file:has(code:text-is('big.txt')) pre").nth(1).innerText()).slice(0, 9);
        return seen;"#;
    assert_eq!(
        review(&project, script),
        json!({"files": 601, "isSmall": true, "last": "file 599\n", "next": "000020000"})
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_previous_output_from_git_has_its_documents_and_pictures() {
    let book = |saved_at| workbook("<c><v>1</v></c>", "0", "Arial", saved_at);
    let picture = |shade| [PICTURE, &[shade; 2000]].concat();
    let project = leaving(&[("a.xlsx", &book("Monday")), ("b.png", &picture(1))])
        .case(json!(["contains 'Here'"]));
    project.run().exits(0);
    project.commit("first");
    project.write("../made/a.xlsx", book("Tuesday"));
    project.write("../made/b.png", picture(2));
    std::fs::remove_dir_all(project.root.join(".skilltest")).unwrap();
    project.skilltest("run --recordings refresh").exits(0);
    let script = r#"
        await open(page);
        await page.keyboard.press("p");
        await page.waitForSelector(".previous figure");
        const pictures = await page.locator(".previous img").evaluateAll((images) => new Set(images.map((image) => image.src)).size);
        return [pictures, await page.innerText(".previous")];"#;
    let seen = review(&project, script);
    let text = seen[1].as_str().unwrap();
    assert_eq!(seen[0], 2);
    assert!(
        text.contains("from the commit")
            && text.contains("b.png, before")
            && !text.contains("a.xlsx"),
        "{text}"
    );
}
