use std::path::PathBuf;

use serde_json::{Value, json};

use crate::meter::{Reading, measure, medians};
use crate::support::{Answer, Output, Project, Server, repository};

pub const ALL: &[(&str, fn())] = &[
    ("triggers", triggers),
    ("replay", replay),
    ("plugin", plugin),
    ("staging", staging),
    ("scaling", scaling),
    ("exact", exact),
    ("transcript", transcript),
    ("history", history),
];

fn triggers() {
    let queries = Vec::from_iter(
        (0..200).map(|n| (format!("{} guest {n}", ["Greet", "Bill"][n % 2]), n % 2 == 0)),
    );
    let task = |(query, loads): &(String, bool)| json!({"name": query, "prompt": query, "activates": if *loads { json!(["greeter"]) } else { json!([]) }});
    let suite = json!({"skills": ["skills/greeter/SKILL.md"], "user_customizations": false, "tasks": queries.iter().map(task).collect::<Value>()});
    let project = with_agent(Project::new())
        .triggers(&Vec::from_iter(queries.iter().map(|(query, loads)| (&**query, *loads))));
    let ours = |flags: &str| {
        skilltest(
            &project,
            &format!("run --runs 1 --workers 2 --recordings off {flags}"),
            "200 passed",
        )
    };
    let Some(caliper) = peer("caliper/bin/caliper") else {
        let [ours] = medians(5, || [ours("")]);
        return println!("  {:.2} s of CPU, {:.0} MiB", ours.cpu_seconds, ours.peak_mib);
    };
    let theirs = || {
        project.write("peer.eval.yaml", suite.to_string());
        let reading = measure(
            &project,
            &project
                .command(&caliper, "run peer.eval.yaml --k 1 --workers 2 --no-user-customizations"),
            "100",
        );
        std::fs::remove_file(project.root.join("peer.eval.yaml")).unwrap();
        reading
    };
    let readings = medians(5, || [theirs(), ours(""), ours("--sandbox off")]);
    for (name, reading) in ["caliper-eval", "skilltest", "without the sandbox"].iter().zip(readings)
    {
        println!(
            "  {name}: {:.2} s of CPU, ratio {:.2}; {:.0} MiB",
            reading.cpu_seconds,
            reading.cpu_seconds / readings[0].cpu_seconds,
            reading.peak_mib
        );
    }
}

fn replay() {
    let Some(claude) = peer("claude/node_modules/.bin/claude") else { return };
    let model = Server::start(|request| match request.turn() {
        0 => Answer::Call("Skill", json!({"skill": "greeter"})),
        1 => Answer::Call("Write", json!({"file_path": "card.txt", "content": "Hello"})),
        _ => Answer::text("Hello"),
    });
    let project =
        Project::new().confined().server(&model).link("claude", &claude).evals(cases(200));
    let live = skilltest(&project, "run --workers 2", "200 live");
    let [replayed] = medians(5, || {
        [skilltest(&project, "run --workers 2 --recordings replay", "200 attempts replayed")]
    });
    println!(
        "  live {:.1} s, replayed {:.3} s, ratio {:.0}",
        live.seconds,
        replayed.seconds,
        live.seconds / replayed.seconds
    );
}

/// The same cases for both, in the peer's format.
fn plugin() {
    const CASES: usize = 20;
    let Some(claude) = peer("claude/node_modules/.bin/claude") else { return };
    let model = Server::start(|request| {
        let skill = if request.body.to_string().contains("cards:greeter") {
            "cards:greeter"
        } else {
            "greeter"
        };
        match request.turn() {
            0 => Answer::Call("Skill", json!({"skill": skill})),
            _ => Answer::text("Hello"),
        }
    });
    let project = Project::new()
        .confined()
        .server(&model)
        .link("claude", &claude)
        .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#);
    let project =
        ["DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
            .iter()
            .fold(project, |project, name| project.env(name, "1"));
    for case in 0..CASES {
        project.write(
            &format!("evals/{case}/prompt.md"),
            format!("---\nallowed_tools: [Skill]\n---\nGreet guest {case}"),
        );
        project.write(
            &format!("evals/{case}/graders/greets.md"),
            "---\ntype: regex\npattern: Hello\n---\n",
        );
        project.write(
            &format!("evals/{case}/graders/loads.md"),
            "---\ntype: tool_used\ntool: Skill\n---\n",
        );
    }
    let theirs = project.command(&claude, "plugin eval . --runs 1 -j 2 --ablation none --no-publish --trust-plugin --output-dir ../results");
    let ours = |mode: &str| {
        skilltest(
            &project,
            &format!("run --runs 1 --workers 2 --recordings {mode}"),
            &format!("{CASES} passed"),
        )
    };
    let [theirs, live, replayed] = medians(3, || {
        [measure(&project, &theirs, &format!("{CASES} case")), ours("refresh"), ours("replay")]
    });
    println!(
        "  claude plugin eval {:.1} s; live {:.1} s, ratio {:.2}; replayed {:.3} s, {:.0} times faster",
        theirs.seconds,
        live.seconds,
        live.seconds / theirs.seconds,
        replayed.seconds,
        theirs.seconds / replayed.seconds
    );
}

/// A plugin that is a repository of 20,000 files, against the skill alone.
fn staging() {
    const CASES: usize = 10;
    let project = with_agent(Project::new())
        .evals(cases(CASES))
        .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#);
    (0..20_000).for_each(|n| {
        project.write(&format!("app/{}/{n}.js", n / 100), "export default 1;\n".repeat(60))
    });
    for (name, hook) in
        [("that it does not name", "true"), ("that a hook names", "node app/0/0.js")]
    {
        project.write("hooks/start.sh", hook);
        let run = |plugin: &str| {
            skilltest(
                &project,
                &format!("run --workers 1 --recordings off --plugin {plugin}"),
                &format!("{CASES} passed"),
            )
        };
        let [alone, whole] = medians(3, || [run("off"), run("auto")]);
        println!(
            "  files {name}: {:.3} s more for each attempt",
            (whole.seconds - alone.seconds) / CASES as f64
        );
    }
}

fn scaling() {
    let projects = [1_000, 10_000].map(|tests| {
        let queries = Vec::from_iter((0..tests / 2).map(|n| format!("Greet guest {n}")));
        let project = with_agent(Project::new())
            .evals(cases(tests / 2))
            .triggers(&Vec::from_iter(queries.iter().map(|query| (&**query, true))));
        let project = project
            .env("SKILLTEST_RUNS", "1")
            .env("SKILLTEST_BUDGET_USD", "100")
            .env("SKILLTEST_WORKERS", "2");
        project.skilltest("run --output .skilltest/first").exits(0);
        project
    });
    for (name, arguments, expected) in [
        ("list", "list", "greeter::eval::499"),
        ("replay", "run --recordings replay", "000 attempts replayed"),
        ("report", "report .skilltest/first", "000 passed"),
    ] {
        let [small, large] = medians(5, || {
            projects.each_ref().map(|project| skilltest(project, arguments, expected))
        });
        println!(
            "  {name}: 1,000 tests {:.3} s, 10,000 tests {:.3} s, ratio {:.1}",
            small.seconds,
            large.seconds,
            large.seconds / small.seconds
        );
    }
}

/// The binary is called as nextest calls it: once to list, and then for one test.
fn exact() {
    const TEST: &str = "greeter::eval::0";
    let harness = std::env::current_exe().unwrap();
    let projects = [10, 1_000].map(|skills| {
        let add = |project: Project, n| {
            project
                .skill(&format!("skills/s{n}"))
                .file(&format!("skills/s{n}/evals/evals.json"), cases(5).to_string())
        };
        let project = (1..skills).fold(with_agent(Project::new()).evals(cases(5)), add);
        project.skilltest(&format!("run --filter {TEST}")).exits(0);
        let run = format!("speed-{}-{skills}", std::process::id());
        let project = project
            .env("NEXTEST", "1")
            .env("NEXTEST_RUN_ID", run)
            .env("SKILLTEST_SNAPSHOTS", "false")
            .env("SKILLTEST_LINT", "on");
        Output::of(&mut project.command(&harness, "--list --format terse")).exits(0).says(TEST);
        project
    });
    let one = |project: &Project| {
        measure(
            project,
            &project.command(&harness, &format!("--exact {TEST} --nocapture")),
            "1 attempt replayed",
        )
    };
    let [small, large] = medians(51, || projects.each_ref().map(one));
    println!(
        "  10 skills {:.1} ms, 1,000 skills {:.1} ms, ratio {:.2}",
        1e3 * small.seconds,
        1e3 * large.seconds,
        large.seconds / small.seconds
    );
}

fn transcript() {
    for (shape, result_bytes) in
        [("1 MiB results", 1 << 20), ("4 KiB results", 4 << 10), ("100-byte results", 100)]
    {
        let mut events = String::new();
        for id in 0.. {
            let call = json!({"type": "tool_use", "id": format!("t{id}"), "name": "Bash", "input": {"command": "ls"}});
            let result = json!({"type": "tool_result", "tool_use_id": format!("t{id}"), "content": "x".repeat(result_bytes)});
            for (role, block) in [("assistant", call), ("user", result)] {
                events += &format!(
                    "{}\n",
                    json!({"type": role, "message": {"id": format!("m{id}"), "content": [block]}})
                );
            }
            if events.len() >= 200 << 20 {
                break;
            }
        }
        let project = Project::new()
            .evals(cases(1))
            .file("../events", events)
            .agent("init; load greeter; cat \"$outside/events\"; finish Hello");
        let reading = skilltest(&project, "run", "1 passed");
        println!("  200 MiB of {shape}: {:.0} MiB, {:.1} s", reading.peak_mib, reading.seconds);
    }
}

/// 200 commits, each of which records all of 100 cases anew.
fn history() {
    const BREAKING: usize = 137;
    let project = with_agent(Project::new()).evals(cases(100));
    // Otherwise git packs in the background, and may still be at it while we measure.
    project.shell("git init -q && git config gc.auto 0").exits(0);
    let mut culprit = String::new();
    for number in 0..200 {
        let agent = include_str!("agent.sh").replace(
            "Hello",
            &format!("{} {number}", if number < BREAKING { "Hello" } else { "Bye" }),
        );
        project.write("../bin/claude", agent);
        project.skilltest("run --recordings refresh --output ../run");
        std::fs::remove_dir_all(project.outside.join("run")).unwrap();
        let commit = project.commit(&format!("edit {number}"));
        culprit = if number == BREAKING { commit } else { culprit };
    }
    project.shell("git gc --quiet").exits(0);
    let [history, diff] = medians(5, || {
        [
            skilltest(&project, "history", &format!("began to fail at {}", &culprit[..8])),
            skilltest(&project, "diff HEAD~100", "100 checks newly failing"),
        ]
    });
    println!("  history {:.2} s, diff {:.3} s", history.seconds, diff.seconds);
}

fn with_agent(project: Project) -> Project {
    project.env("SKILLTEST_SANDBOX_WRITE", "").program("claude", include_str!("agent.sh"))
}

fn cases(number: usize) -> Value {
    let checks = json!([{"type": "output_contains", "value": "Hello"}, {"type": "skill_loaded"}]);
    (0..number)
        .map(|id| json!({"id": id, "prompt": format!("Greet guest {id}"), "assertions": checks}))
        .collect()
}

fn skilltest(project: &Project, arguments: &str, expected: &str) -> Reading {
    measure(project, &project.skilltest_command(arguments), expected)
}

fn peer(path: &str) -> Option<PathBuf> {
    let program = repository().join(".tools").join(path);
    if !program.exists() {
        println!("  no comparison, since .tools/{path} is missing; see docs/performance.md");
    }
    program.exists().then_some(program)
}
