use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Output, Project, assert_contains, repository, tool, wait_until};

const ATTACK: &str = "</pre></details><script>window.attacked=1</script><img src=x onerror='window.attacked=1'>```\u{7}";

/// Script in every place where a user's or an agent's text reaches a report.
fn hostile() -> Project {
    let agent = r#"init; load greeter; [ "$prompt" = fine ] && finish ok && exit
touch '<img src=x onerror=window.attacked=1>.txt'; printf '%s' "$prompt" | { cat; echo; } > page.html; cat page.html >> given.txt
echo '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.attacked=1"><script>top.attacked=1</script></svg>' > picture.svg
text=$(printf '%s\n' "$prompt" | tr -d '\007' | json); call '<script>window.attacked=1</script>' "{\"command\":$text}"; finish "$(printf '%s' "$prompt" | tr -d '\007')""#;
    Project::new()
        .evals(json!([
            {"id": "fine", "prompt": "fine", "assertions": [{"type": "skill_loaded"}]},
            {"id": "hostile", "prompt": ATTACK, "files": [{"path": "given.txt", "content": "first\n"}], "snapshot_files": ["page.html"],
             "assertions": [{"type": "output_equals", "value": "x", "text": ATTACK}]},
        ]))
        .triggers(&[("hello", true)])
        .agent(agent)
}

/// Runs `script` in the report of a run, and returns what it returns; see `browser.mjs`.
pub fn in_browser(output: &Output, script: &str) -> Value {
    browse(output.folder.join("report.html"), &output.folder, script)
}

/// `page` is a file or an address.
pub fn browse(page: PathBuf, folder: &Path, script: &str) -> Value {
    let mut node = std::process::Command::new(which::which("node").unwrap());
    node.arg(repository().join("tests/e2e/support/browser.mjs")).args([
        tool("playwright"),
        which::which("chromium").unwrap(),
        page,
    ]);
    let home = tempfile::tempdir().unwrap();
    node.arg(script)
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", home.path());
    serde_json::from_str(&Output::of(&mut node).exits(0).stdout).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_filters_opens_by_keyboard_and_runs_nothing_of_an_agents() {
    let script = r#"
        const shown = () => page.locator(".test:visible").evaluateAll((tests) => tests.map((test) => test.id));
        const seen = { all: await shown() };
        await page.selectOption("[name=kind]", "trigger");
        seen.triggers = await shown();
        await page.selectOption("[name=kind]", "");
        await page.selectOption("[name=outcome]", "passed");
        seen.passed = (await shown()).length;
        await page.selectOption("[name=outcome]", "");
        await page.keyboard.press("/");
        await page.keyboard.type("onerror");
        seen.searched = await shown();
        for (const key of ["Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
        await page.locator(".test[open] details").evaluateAll((parts) => parts.forEach((part) => (part.open = true)));
        await page.locator("img").scrollIntoViewIfNeeded();
        seen.picture = await page.locator("img").evaluate((image) => image.decode().then(() => image.naturalWidth));
        seen.text = await page.locator(".test[open]").innerText();
        seen.elements = await page.locator("script, iframe:not([sandbox='']), object, [onerror], a:not([href$='transcript.jsonl'], .link)").count();
        // Should escaping ever fail, the page's policy is the second guard.
        await page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<img src=x onerror='window.attacked=1'>"));
        await page.waitForTimeout(300);
        seen.attacked = await page.evaluate(() => window.attacked ?? 0);
        return seen;"#;
    let mut seen = in_browser(&hostile().skilltest("run --snapshots --filter ::").exits(1), script);
    let text = seen["text"].take();
    for wanted in [
        "<script>window.attacked=1</script>",
        "<img src=x onerror=window.attacked=1>.txt",
        "@@ -1 +1,2 @@",
        "+==> page.html <==",
    ] {
        assert_contains(text.as_str().unwrap(), wanted);
    }
    let (fine, hostile, hello) =
        ("greeter::eval::fine", "greeter::eval::hostile", "greeter::trigger::hello-2cf24d");
    let expected = json!({"all": [hostile, fine, hello], "triggers": [hello], "passed": 1, "searched": [hostile], "picture": 9, "text": null, "elements": 1, "attacked": 0});
    assert_eq!(seen, expected);
}

#[test]
#[ignore = "needs Chromium"]
fn failures_come_first_among_five_thousand_tests() {
    let case = |id| json!({"id": id, "prompt": "p", "assertions": if id == 4321 { json!([{"type": "skill_not_loaded"}]) } else { json!([]) }});
    let output = hostile().evals((1..5000).map(case).collect()).run().exits(1);
    let script = r#"
        const first = await page.locator(".test").first().getAttribute("id");
        await page.fill("[name=text]", "::499");
        return [first, await page.locator("output").innerText()];"#;
    assert_eq!(in_browser(&output, script), json!(["greeter::eval::4321", "11 of 5000 tests"]));
}

#[test]
#[ignore = "needs Python"]
fn junit_parses_whatever_the_text() {
    let project = hostile();
    let output = project.run().exits(1);
    let script = "import sys, xml.etree.ElementTree as x; r = x.parse(sys.argv[1]).getroot(); print(r.get('tests'), r.get('failures'), r.find('*/*/failure').text)";
    let mut python = project.command(tool("python/bin/python"), "-c");
    Output::of(python.arg(script).arg(output.folder.join("junit.xml")))
        .exits(0)
        .says("3 1 failed: expected that </pre></details><script>");
}

#[test]
fn the_markdown_summary_keeps_text_inside_its_fence() {
    let summary = hostile().run().exits(1).read("summary.md");
    assert!(summary.starts_with("## skilltest: 2 passed, 1 failed, 0 errors, 0 skipped\n"));
    let (before, rest) = summary.split_once("\n`````text\n").unwrap();
    let (inside, after) = rest.split_once("\n`````\n").unwrap();
    assert!(inside.contains("<script>") && !format!("{before}{after}").contains('<'), "{summary}");
}

#[test]
fn shards_merge_and_a_missing_one_is_named() {
    let project = hostile();
    for shard in 1..=3 {
        project
            .skilltest(&format!("run --shard {shard}/3 --output shards/{shard}"))
            .says("running 1 test");
    }
    let whole = project
        .skilltest("report shards --output merged")
        .exits(1)
        .says("2 passed, 1 failed")
        .never_says("missing");
    assert_eq!(
        whole.read("greeter/hostile/artifacts/given.txt"),
        project.read("shards/2/greeter/hostile/artifacts/given.txt")
    );
    assert_eq!(whole.json("greeter/triggers-result.json")["summary"]["passed"], 1);

    let part = project
        .skilltest("report shards/1 shards/3 lost")
        .exits(3)
        .says("shard 2/3 is missing")
        .says("the run in `lost` is missing");
    ["report.html", "summary.md", "junit.xml"]
        .iter()
        .for_each(|file| assert_contains(&part.read(file), "shard 2/3 is missing"));
    project.skilltest("report shards/1").exits(3).says("shard 2/3 is missing");
    project.skilltest("report lost").exits(2).says("there is no run to report on");
}

#[test]
fn a_folder_that_was_used_again_reports_the_later_run() {
    let project = hostile();
    project.skilltest("run --filter fine --output out").exits(0);
    project.edit("skills/greeter/evals/evals.json", "skill_loaded", "skill_not_loaded");
    project.skilltest("run --filter fine --output out").exits(1);
    project.skilltest("report out").exits(1).says("0 passed, 1 failed");
}

#[test]
fn a_run_that_was_killed_or_cut_is_not_green() {
    let project = hostile();
    let records = project.skilltest("run --output cut").read("results.jsonl");
    project.write("cut/results.jsonl", &records[..=records.find('\n').unwrap()]);
    project.skilltest("report cut").says("the end of the run in `cut` is missing");

    let project =
        project.agent("init; [ \"$prompt\" = fine ] || sleep 600; load greeter; finish ok");
    let mut run = project
        .skilltest_command("run --workers 1 --recordings off --output killed")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("a test has ended", || project.root.join("killed/report.html").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    project
        .skilltest("report killed")
        .exits(3)
        .says("1 passed")
        .says("the end of the run in `killed` is missing");
}

#[test]
fn a_report_is_rebuilt_in_place_from_the_records() {
    let project = hostile();
    let run = project.skilltest("run --output out").exits(1);
    let records = run.read("results.jsonl");
    std::fs::remove_file(run.folder.join("report.html")).unwrap();
    let rebuilt = project.skilltest("report out").exits(1);
    let page = rebuilt.read("report.html");
    assert_eq!(
        [page.matches("<details class=\"test ").count(), page.matches("trigger recall").count()],
        [3, 1]
    );
    assert_eq!((rebuilt.read("results.jsonl"), rebuilt.folder), (records, run.folder));
}

#[test]
fn a_transcript_past_the_limit_decides_only_what_is_kept_of_it() {
    let agent = r#"init; load greeter; i=0; long=$(yes x | head -n 1000 | tr -d '\n')
while [ $i -lt 40 ]; do i=$((i + 1)); call Bash '{}' | sed "s/\"result\"/\"$long\"/"; n=$((n + 1)); done; finish done"#;
    let run = |kept: u32, check: Value| {
        Project::new()
            .case(json!([check]))
            .agent(agent)
            .skilltest(&format!("run --max-kept-bytes {kept}"))
    };
    let (calls, trace) = (
        json!({"type": "tool_used", "tool": "shell", "min": 40}),
        json!({"type": "not_contains", "target": "trace", "value": "xxx"}),
    );
    run(99_000, trace.clone()).exits(1);
    run(50_000, trace).exits(3).says("`max_kept_bytes`");
    run(50_000, json!("Is kind")).exits(3).says("`max_kept_bytes`");
    run(50_000, calls.clone()).exits(0);
    run(5000, calls).exits(3).says("`max_kept_bytes`");
    let output = run(5000, json!({"type": "skill_loaded"})).exits(0);
    assert!(
        output.read("greeter/1/transcript.jsonl").len() > 40_000
            && output.read("greeter/1/attempt.json").len() < 5000
    );
}

#[test]
fn what_is_cut_says_so_and_keeps_its_end_and_a_crash_keeps_its_conversation() {
    let agent = r#"init; load greeter; call Bash '{"command":"make the-last-step"}'; [ "$prompt" = crash ] && exit 1
yes 'a long line' | head -n 200000 > long.txt; echo 'total: 41' >> long.txt; echo x > z-last.txt; finish 'The **final** answer'"#;
    let case = |id| json!({"id": id, "prompt": id, "checks": [{"type": "file_contains", "path": "long.txt", "value": "42"}]});
    let page = Project::new()
        .agent(agent)
        .evals(json!([case("long"), case("crash")]))
        .run()
        .exits(1)
        .read("report.html");
    for wanted in
        ["total: 41", "bytes are left out here", "z-last.txt", "The <strong>final</strong> answer"]
    {
        assert_contains(&page, wanted);
    }
    assert_eq!(page.matches("<small>make the-last-step</small>").count(), 2);
}

#[test]
#[ignore = "needs Chromium"]
fn filters_and_links_survive_a_reload_and_a_narrow_screen() {
    let script = r##"
        await page.setViewportSize({ width: 390, height: 500 });
        await page.fill("[name=text]", "seen:");
        await page.reload();
        const seen = [await page.locator("output").innerText(), await page.locator(".skill").isVisible()];
        await page.evaluate(() => (location.hash = "#100%"));
        await page.evaluate(() => (location.hash = "#greeter::eval::fine"));
        await page.waitForSelector(".test[open] .link");
        const [bar, test] = await Promise.all(["form", ".test[open]"].map((part) => page.locator(part).boundingBox()));
        return [...seen, test.y >= bar.y + bar.height - 1, await page.evaluate(() => document.documentElement.scrollWidth)];"##;
    assert_eq!(
        in_browser(&hostile().run().exits(1), script),
        json!(["1 of 3 tests", true, true, 390])
    );
}
