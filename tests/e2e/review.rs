//! `skilltest review`

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::report::browse;
use crate::support::{Project, Server, assert_contains, files, repository, tool, wait_until};

pub struct Served {
    process: Child,
    pub address: String,
    host: String,
    token: String,
}

impl Served {
    pub fn start(project: &Project) -> Self {
        let mut process =
            project.skilltest_command("review").stdout(Stdio::piped()).spawn().unwrap();
        let address =
            BufReader::new(process.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
        let [_, _, host, token, _] =
            address.split('/').map(str::to_owned).collect::<Vec<_>>().try_into().unwrap();
        Self { process, address, host, token }
    }

    /// The status and the body. `headers` replace those of the same names that a browser would send.
    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, String) {
        let origin = format!("http://{}", self.host);
        let usual = [("Host", &*self.host), ("Origin", &*origin)]
            .into_iter()
            .filter(|(name, _)| headers.iter().all(|(own, _)| own != name));
        let headers = usual.chain(headers.iter().copied()).filter(|(_, value)| !value.is_empty());
        let headers =
            String::from_iter(headers.map(|(name, value)| format!("{name}: {value}\r\n")));
        let (mut stream, mut reply) = (TcpStream::connect(&self.host).unwrap(), String::new());
        write!(
            stream,
            "{method} {path} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[test]
fn only_its_own_page_can_act_and_nothing_outside_the_run_is_served() {
    let project = Project::new()
        .case(json!(["contains 'Hello'"]))
        .agent("init; load greeter; echo inside > a.txt; finish Hello")
        .file("secret.txt", "outside");
    let run = project.skilltest("run --snapshots").exits(1);
    std::os::unix::fs::symlink(project.root.join("secret.txt"), run.folder.join("link")).unwrap();
    let (served, before) = (Served::start(&project), files(&project.root));
    let (act, comment) = (
        format!("/{}/act", served.token),
        r#"{"test": "greeter::eval::1", "comment": "Too terse"}"#,
    );
    for (path, headers) in [
        ("/act", &[][..]),
        ("//act", &[]),
        (&format!("/{}/act", "0".repeat(served.token.len())), &[]),
        (&act, &[("Origin", "http://example.com")]),
        (&act, &[("Origin", "null")]),
        (&act, &[("Origin", "")]),
        (&act, &[("Host", "example.com")]),
    ] {
        assert_eq!(served.send("POST", path, headers, comment).0, 403, "{path} {headers:?}");
    }
    assert_eq!(served.send("GET", &act, &[], comment).0, 404);
    assert_eq!(files(&project.root), before);

    let get = |path: &str| served.send("GET", &format!("/{}/{path}", served.token), &[], "");
    assert_eq!(get("greeter/1/artifacts/a.txt"), (200, "inside\n".to_owned()));
    let absolute = project.root.join("secret.txt").display().to_string();
    for path in [
        "../../../secret.txt",
        "%2e%2e%2f%2e%2e%2f%2e%2e%2fsecret.txt",
        "..\\..\\..\\secret.txt",
        "link",
        &absolute,
    ] {
        assert_eq!(get(path).0, 404, "{path}");
    }

    assert_eq!(served.send("POST", &act, &[], comment).0, 200);
    let review = &run.json("feedback.json")["reviews"][0];
    assert_eq!(
        (&review["run_id"], &review["feedback"]),
        (&json!("greeter-1"), &json!("Too terse"))
    );
    assert_eq!(
        served.send("POST", &act, &[], r#"{"test": "greeter::eval::1", "accept": null}"#).0,
        200
    );
    project.run().exits(0);
}

#[test]
fn a_snapshot_that_a_later_run_has_written_again_is_not_accepted() {
    let agent = |answer| format!("init; load greeter; echo a > {answer}.txt; finish Hello");
    let project = Project::new().case(json!(["contains 'Hello'"])).agent(&agent("seen"));
    project.skilltest("run --snapshots").exits(1);
    let served = Served::start(&project);
    let project = project.agent(&agent("unseen"));
    project.skilltest("run --snapshots --recordings refresh").exits(1);
    let accept = r#"{"test": "greeter::eval::1", "accept": null}"#;
    let (status, answer) = served.send("POST", &format!("/{}/act", served.token), &[], accept);
    assert_eq!(status, 400);
    assert_contains(&answer, "a later run has written this snapshot again");
    project.skilltest("run --snapshots").exits(1);
}

#[test]
fn a_snapshot_of_a_verdict_that_has_been_overruled_is_not_accepted() {
    let judge = Server::start(|request| request.grade(|_| false));
    let project = Project::new()
        .server(&judge)
        .case(json!(["Is kind"]))
        .agent("init; load greeter; finish Hi");
    let run = project.skilltest("run --snapshots").exits(1);
    let served = Served::start(&project);
    let act = |deed: &str, value: Value| {
        let action = json!({"test": "greeter::eval::1", deed: value}).to_string();
        served.send("POST", &format!("/{}/act", served.token), &[], &action)
    };
    let key = &run.record("1")["attempts"][0]["verdicts"][0]["key"];
    assert_eq!(act("overrule", json!({"key": key, "passed": true, "reason": "It is"})).0, 200);
    assert_contains(&act("accept", Value::Null).1, "Run the test again");
}

#[test]
fn a_run_that_was_killed_is_not_shown_as_whole() {
    let case = |id| json!({"id": id, "prompt": id, "checks": ["contains 'Hello'"]});
    let agent = "[ $prompt = b ] && sleep 20; init; load greeter; finish Hello";
    let project = Project::new().agent(agent).evals(json!([case("a"), case("b")]));
    let mut run =
        project.skilltest_command("run --workers 1").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("passed greeter::eval::a")));
    run.kill().and_then(|()| run.wait()).unwrap();
    let served = Served::start(&project);
    assert_contains(
        &served.send("GET", &format!("/{}/", served.token), &[], "").1,
        "the end of the run",
    );
}

/// Set `SCREENSHOTS` to a folder to keep pictures of the page.
#[test]
#[ignore = "needs Chromium and Python"]
fn a_reviewer_reads_real_outputs_and_overrules_a_verdict_for_good() {
    let (judge, trap) = (
        Server::start(|request| request.grade(|check| !check.contains("total"))),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let agent = r#"init; [ -d .claude/skills/greeter ] || { finish 'Sales were fine.'; exit; }; load greeter
words=$(sed -n '$p' .claude/skills/greeter/SKILL.md); cost=0.0${#words}; [ "$prompt" = Greet ] && finish "$words" && exit
for file in "$outside"/made/*; do cat "$file" >"${file##*/}"; done
while [ $n -lt 100 ]; do call Bash '{"command":"python step.py '$n'"}'; done
finish "$words I wrote:

- **report.md**, with the totals
- a chart and a workbook""#;
    let project = Project::new().server(&judge).agent(agent).evals(json!([
        {"id": "report", "prompt": "Report on this quarter's sales", "checks": ["The answer mentions the totals", "It is polite", {"type": "file_exists", "path": "sales.xlsx"}]},
        {"id": "short", "prompt": "Greet", "checks": ["contains 'Done'"]},
    ]));
    let trapped = format!("http://{}", trap.local_addr().unwrap());
    project.write("../made/page.html", format!("<link rel=preconnect href={trapped}><h1 style='color:teal'>Sales</h1><p id=p>East leads.</p><img src={trapped}/a alt=''><script>p.innerText='ran'; fetch('{trapped}')</script>"));
    let mut python = project.command(tool("python/bin/python"), "");
    assert!(
        python
            .arg(repository().join("tests/documents/outputs.py"))
            .arg(project.outside.join("made"))
            .status()
            .unwrap()
            .success()
    );
    let edits = [("Be brief.", "Finished."), ("Finished.", "Done."), ("Done.", "Done at last.")];
    let [.., last] = edits.map(|(old, new)| {
        project.edit("skills/greeter/SKILL.md", old, new);
        let run = project.skilltest("run --baseline without").exits(1);
        project.commit(new);
        run
    });

    let served = Served::start(&project);
    let script = r#"
        await page.waitForSelector("header .plot");
        await page.keyboard.press("j");
        await page.waitForSelector(".test[open] .controls");
        await page.keyboard.press("p");
        await page.locator(".test[open] .file").evaluateAll((files) => files.forEach((file) => (file.open = true)));
        await page.locator(".file img").scrollIntoViewIfNeeded();
        const seen = {
            chart: await page.locator(".file img").evaluate((image) => image.decode().then(() => [image.naturalWidth, image.src.length > 260000])),
            cells: await page.locator(".file:has-text('sales.xlsx') tr:nth-child(3) td").allInnerTexts(),
            end: await page.locator(".file:has-text('Quarterly') strong").innerText(),
            calls: await page.locator(".call").count(),
            previous: await page.locator(".previous .added:not(.place)").first().innerText(),
            plots: await page.locator(".controls .plot").count(),
            threeOfFour: await page.locator(".controls circle").first().getAttribute("cy"),
        };
        await page.locator("iframe").scrollIntoViewIfNeeded();
        seen.page = await page.frameLocator("iframe").locator("p").innerText();
        await page.locator(".attempt .failed .overrule").first().click();
        await page.keyboard.type("It names them in its list");
        await page.click("button[value=pass]");
        seen.verdict = await page.locator(".person").innerText();
        await page.locator(".test[open] > summary").focus();
        await page.keyboard.press("c");
        await page.keyboard.type("Good chart");
        await page.waitForSelector("text=saved in feedback.json");
        for (const [width, colorScheme] of FOLDER ? [[1400, "light"], [1400, "dark"], [390, "light"], [390, "dark"]] : []) {
            await page.locator(".test[open] :is(.file, .previous)").evaluateAll((parts) => parts.forEach((part) => (part.open = true)));
            await page.setViewportSize({ width, height: 4400 });
            await page.emulateMedia({ colorScheme });
            await page.waitForTimeout(500);
            await page.screenshot({ path: `${FOLDER}/${width}-${colorScheme}.png` });
        }
        await page.keyboard.type(", too");
        await page.goto("about:blank");
        return seen;"#;
    let script = format!("const FOLDER = {};{script}", json!(std::env::var("SCREENSHOTS").ok()));
    let seen: Value = browse(served.address.clone().into(), &project.root, &script);
    let expected = json!({
        "chart": [1000, true], "cells": ["2", "North", "1200"], "end": "4240", "calls": 100, "previous": "+Done at last. I wrote:\n", "plots": 3,
        "threeOfFour": "25.0%", "page": "East leads.", "verdict": "a person overruled the judge, so it passes: It names them in its list",
    });
    assert_eq!(seen, expected);
    // The page was left before the comment's end would have been saved.
    wait_until("the comment is whole", || last.read("feedback.json").contains("Good chart, too"));
    trap.set_nonblocking(true).unwrap();
    assert!(trap.accept().is_err(), "the agent's page has reached the network");

    project.commit("reviewed");
    let replayed = project.fresh_clone().run().exits(0).says("a person overruled 1 verdict");
    for wanted in [
        "data:image/png",
        "<td>North",
        "East leads this quarter",
        "Dear board",
        "<strong>4240</strong>",
    ] {
        assert_contains(&replayed.read("report.html"), wanted);
    }
}
