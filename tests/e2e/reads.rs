//! A recording depends on what its attempt read, and on no more.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Answer, Project, Server};

const SKILL: &str = "skills/greeter";

/// Ten cases, of which each is about one of ten references.
pub fn with_references(project: Project) -> Project {
    let case = |n| json!({"id": n, "prompt": format!("Topic {n}"), "assertions": [{"type": "max_turns", "value": 9}]});
    let project = project
        .evals((0..10).map(case).collect())
        .file(&format!("{SKILL}/references/unread.md"), "Unread\n");
    (0..10).fold(project, |project, n| {
        project.file(&format!("{SKILL}/references/r{n}.md"), format!("Fact {n}\n"))
    })
}

/// Runs it three times: to record, after an edit that no case notices, and after one that one does.
#[track_caller]
pub fn assert_reruns_one(project: &Project, flags: &str) {
    let run = || project.skilltest(&format!("run {flags}")).exits(0);
    run().says("10 live").says("no attempt read or ran `references/unread.md`\n");
    project.write(&format!("{SKILL}/references/unread.md"), "Edited\n");
    run().says("10 attempts replayed, 0 live");
    project.write(&format!("{SKILL}/references/r3.md"), "Edited\n");
    project
        .skilltest(&format!("run --dry-run {flags}"))
        .says("greeter::eval::3: the recording is stale: `references/r3.md` changed");
    assert_eq!(run().says("9 attempts replayed, 1 live").record("eval::3")["source"], "live");
}

/// One case whose agent runs `script` in the staged skill, and answers with what that prints.
fn running(script: &str) -> Project {
    let agent = format!(
        "init; load greeter; root=$PWD; cd .claude/skills/greeter; finish \"said $({{ {script}; }} 2>&1)\""
    );
    Project::new().case(json!([{"type": "output_contains", "value": "said"}])).agent(&agent)
}

fn set_mode(project: &Project, path: &str, mode: u32) {
    std::fs::set_permissions(project.root.join(path), PermissionsExt::from_mode(mode)).unwrap();
}

fn with_git(project: Project, ignored: &str) -> Project {
    assert!(project.command("git", "init -q").status().unwrap().success());
    project.file(".gitignore", ignored)
}

#[track_caller]
fn assert_stale(project: &Project, cause: &str) {
    project.skilltest("run --recordings replay").exits(3).says(cause);
}

#[track_caller]
fn assert_fresh(project: &Project) {
    project.skilltest("run --recordings replay").exits(0);
}

#[test]
fn an_edit_reruns_the_cases_that_read_the_file() {
    let agent = r#"init; load greeter; finish "$(cat .claude/skills/greeter/references/r${prompt#Topic }.md)""#;
    assert_reruns_one(&with_references(Project::new()).agent(agent), "");
}

#[test]
fn an_edit_reruns_the_cases_that_read_the_file_on_the_built_in_agent() {
    let server = Server::start(|request| {
        let text = request.text();
        let path = format!(
            ".claude/skills/greeter/references/r{}.md",
            &text[text.find("Topic ").unwrap() + 6..][..1]
        );
        match request.turn() {
            0 => Answer::Call("skill", json!({"name": "greeter"})),
            1 => Answer::Call("read", json!({"path": path})),
            _ => Answer::text("Done."),
        }
    });
    assert_reruns_one(&with_references(Project::new()).server(&server), "--agent builtin");
}

#[test]
fn a_file_that_a_script_sources_counts_and_a_script_that_never_ran_does_not() {
    let project =
        ["run.sh", "lib.sh", "other.sh"].iter().fold(running("sh run.sh"), |project, name| {
            project.file(&format!("{SKILL}/{name}"), "true\n")
        });
    project.write(&format!("{SKILL}/run.sh"), ". ./$(echo lib).sh\n");
    project.run().exits(0).says("no attempt read or ran `other.sh`");
    project.write(&format!("{SKILL}/other.sh"), "false\n");
    assert_fresh(&project);
    project.write(&format!("{SKILL}/lib.sh"), "false\n");
    assert_stale(&project, "`lib.sh` changed");
}

#[test]
fn of_the_project_only_what_was_read_or_listed_counts() {
    let project =
        running("cat $root/data/a/one.txt; ls $root/data/b").file("skilltest.yaml", "copy: [data]");
    let project = ["a/one", "a/two", "b/one", "c/one"]
        .iter()
        .fold(project, |project, name| project.file(&format!("data/{name}.txt"), "1"));
    project.run().exits(0);
    ["a/two", "b/one", "c/new"]
        .iter()
        .for_each(|name| project.write(&format!("data/{name}.txt"), "2"));
    assert_fresh(&project);
    project.write("data/b/new.txt", "2");
    project.write("data/a/one.txt", "2");
    assert_stale(&project, "`data/a/one.txt` changed, `data/b/new.txt` is new");
}

#[test]
fn a_skill_that_was_only_listed_counts_by_its_frontmatter() {
    let case = json!([{"id": 1, "prompt": "Greet", "skills": ["other"], "assertions": [{"type": "skill_loaded"}]}]);
    let project = running("cat ../*/SKILL.md >/dev/null").skill("skills/other").evals(case);
    project.run().exits(0);
    project.edit("skills/other/SKILL.md", "Be brief", "Be long");
    assert_fresh(&project);
    project.edit("skills/other/SKILL.md", "Does what", "Does not what");
    assert_stale(&project, "the frontmatter of `.claude/skills/other/SKILL.md` changed");
}

#[test]
fn an_input_that_only_the_judge_saw_is_judged_again() {
    let judge = Server::judge();
    let case =
        json!([{"id": 1, "prompt": "Greet", "files": ["facts.txt"], "expectations": ["Is true"]}]);
    let project =
        running("true").evals(case).file(&format!("{SKILL}/evals/facts.txt"), "1").server(&judge);
    project.run().exits(0);
    project.write(&format!("{SKILL}/evals/facts.txt"), "2");
    project.run().exits(0).says("1 attempt replayed, 0 live, 1 judged");
    project.run().exits(0).says("0 judged");
}

#[test]
fn litter_is_not_staged_and_an_ignored_file_counts_only_if_read() {
    let project = with_git(running("ls -A; cat cache.txt"), "cache.txt\nnotes.txt\n");
    let project = [".SKILL.md.swp", "SKILL.md~", "notes.txt"]
        .iter()
        .fold(project, |project, name| project.file(&format!("{SKILL}/{name}"), "x"));
    let output = project.run().exits(0).never_says("git ignores");
    assert!(!output.record("eval")["attempts"][0]["output"].as_str().unwrap().contains("swp"));
    [".SKILL.md.swp", "notes.txt"]
        .iter()
        .for_each(|name| std::fs::remove_file(project.root.join(SKILL).join(name)).unwrap());
    assert_fresh(&project);

    project.write(&format!("{SKILL}/cache.txt"), "x");
    project
        .skilltest("run --recordings refresh")
        .exits(0)
        .says("depends on `skills/greeter/cache.txt`, which git ignores");
    std::fs::remove_file(project.root.join(SKILL).join("cache.txt")).unwrap();
    assert_stale(&project, "`cache.txt` is gone");
}

#[test]
fn a_secret_in_an_ignored_file_reaches_no_file() {
    const SECRETS: [&str; 3] = ["tok-0123456789", "hunter2hunter2", "k-9876543210"];
    let project =
        with_git(running("cat .env local.json | tee $root/copy.txt"), ".env\nlocal.json\n")
            .link("tee", &which::which("tee").unwrap())
            .file(
                &format!("{SKILL}/.env"),
                format!(
                    "export ACME_TOKEN='{}'\nDB=postgres://me:{}@db/x\nMODE=verbose-mode\n",
                    SECRETS[0], SECRETS[1]
                ),
            )
            .file(
                &format!("{SKILL}/local.json"),
                json!({"service": {"apiKey": SECRETS[2]}}).to_string(),
            );
    let output = project.run().exits(0);
    crate::support::assert_contains(
        &output.read("greeter/1/artifacts/copy.txt"),
        "ACME_TOKEN='[ACME_TOKEN]'\nDB=[DB]\nMODE=[MODE]",
    );
    for file in crate::support::files(&project.root).iter().filter(|file| !file.starts_with(SKILL))
    {
        let content =
            String::from_utf8_lossy(&std::fs::read(project.root.join(file)).unwrap()).into_owned();
        assert!(!SECRETS.iter().any(|secret| content.contains(secret)), "{file}");
    }
}

#[test]
fn the_mode_and_the_line_ends_of_a_script_count_unless_the_whole_checkout_differs() {
    let (script, text) = (&format!("{SKILL}/run.sh"), "#!/bin/sh\necho ok\n");
    let project =
        running("./run.sh").file(script, text).file(&format!("{SKILL}/data.txt"), "a\nb\n");
    set_mode(&project, script, 0o755);
    project.run().exits(0);
    set_mode(&project, script, 0o644);
    assert_stale(&project, "`run.sh` is no longer executable");
    set_mode(&project, script, 0o755);
    project.edit(script, "\n", "\r\n");
    assert_stale(&project, "the line ends of `run.sh` changed");

    set_mode(&project, script, 0o644);
    ["SKILL.md", "data.txt"]
        .iter()
        .for_each(|file| project.edit(&format!("{SKILL}/{file}"), "\n", "\r\n"));
    assert_fresh(&project);
}

#[test]
fn an_edit_during_a_test_does_not_pass_for_the_text_before_it() {
    let edit = r#"sed -i 's/Be brief/Be long/' "$outside/project/skills/greeter/SKILL.md""#;
    let project = running(&format!("grep Be SKILL.md; {edit}")).env("SKILLTEST_RUNS", "3");
    project.run().exits(0);
    project.edit(&format!("{SKILL}/SKILL.md"), "Be long", "Be brief");
    let record = project.skilltest("run --recordings replay").exits(0).record("eval");
    for attempt in record["attempts"].as_array().unwrap() {
        assert_eq!([&attempt["output"], &attempt["files"]], [&json!("said Be brief."), &json!({})]);
    }
}

#[test]
fn a_trigger_depends_on_what_its_instructions_import() {
    let project = Project::new()
        .triggers(&[("hello", true)])
        .file("skilltest.yaml", "copy: [CLAUDE.md, docs]")
        .file("CLAUDE.md", "@docs/rules.md")
        .file("docs/rules.md", "Greet")
        .file("docs/other.md", "Other")
        .agent("cat $(tr -d @ < CLAUDE.md) >/dev/null; init; load greeter; finish done");
    project.run().exits(0);
    project.write("docs/other.md", "Edited");
    project.write(&format!("{SKILL}/references/new.md"), "New");
    assert_fresh(&project);
    project.write("docs/rules.md", "Never greet");
    assert_stale(&project, "`docs/rules.md` changed");
}

#[test]
fn a_large_folder_that_was_read_whole_has_one_hash() {
    let project = running("cat $root/data/*").file("skilltest.yaml", "copy: [data]");
    let project =
        (0..100).fold(project, |project, n| project.file(&format!("data/{n}.txt"), "1\n"));
    project.run().exits(0);
    assert!(!project.read("snapshots/recordings/greeter/eval/1.json").contains("99.txt"));
    assert_fresh(&project);
    project.write("data/7.txt", "2\n");
    assert_stale(&project, "`data/` changed");
}

/// The agent answers with all that it has seen. So if a live attempt gives another answer than the
/// replay, some check would have another verdict. `READS_ROUNDS` makes it run longer.
#[test]
fn after_random_edits_a_replay_never_differs_from_a_live_attempt() {
    const FILES: [&str; 8] = [
        "skills/greeter/a.txt",
        "skills/greeter/b.txt",
        "skills/greeter/tools/run.sh",
        "skills/greeter/tools/lib.sh",
        "data/x/a.txt",
        "data/y/a.txt",
        "docs/rules.txt",
        "docs/other.txt",
    ];
    const LOOKS: [&str; 9] = [
        "cat a.txt",
        "cat *.txt",
        "./tools/run.sh",
        "ls -R .",
        "cat $root/data/x/a.txt",
        "ls $root/data/y",
        "echo $STYLE",
        "cat $root/$(tr -d @ < $root/CLAUDE.md)",
        "echo more >> b.txt; cp b.txt $root/b.txt; cat $root/b.txt",
    ];
    let (mut replayed, mut stale) = (0, 0);
    for seed in 0..std::env::var("READS_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let looks = random.choose_multiple(LOOKS, 3).join("; ");
        let mut project = running(&format!("{{ {looks}; }} 2>&1 | tr '\\r' R"))
            .link("cp", &which::which("cp").unwrap())
            .file("skilltest.yaml", "copy: [CLAUDE.md, data, docs]\nenv_passthrough: [STYLE]")
            .file("CLAUDE.md", "@docs/rules.txt")
            .env("STYLE", "plain");
        FILES.iter().for_each(|file| project.write(file, format!("echo {file}\n")));
        project.write(FILES[2], "#!/bin/sh\n. ./tools/lib.sh\n");
        set_mode(&project, FILES[2], 0o755);
        let answer = |project: &Project, mode: &str| -> Value {
            project.skilltest(&format!("run --recordings {mode}")).exits(0).record("eval")["attempts"][0].take()
        };
        answer(&project, "auto");
        for step in 0..8 {
            let file = random.choice(FILES).unwrap();
            let (path, kind) = (project.root.join(file), random.u8(..8));
            match (kind, path.exists()) {
                (0, _) | (1..=4, false) => project.write(file, format!("echo edit {step}\n")),
                (1, _) => {
                    set_mode(&project, file, path.metadata().unwrap().permissions().mode() ^ 0o111)
                }
                (2, _) => project.write(file, project.read(file).replace('\n', "\r\n")),
                (3, _) => {
                    std::fs::rename(&path, path.with_file_name(format!("moved{step}.txt"))).unwrap()
                }
                (4, _) => std::fs::remove_file(&path).unwrap(),
                (5, _) => {
                    std::fs::write(path.with_file_name(format!("new{step}.txt")), "new\n").unwrap()
                }
                (6, _) => project = project.env("STYLE", format!("style{step}")),
                _ => project.write("CLAUDE.md", format!("@{}", FILES[6 + step % 2])),
            }
            let kept = answer(&project, "auto");
            if kept["source"] == "live" {
                stale += 1;
                continue;
            }
            replayed += 1;
            assert_eq!(
                kept["output"],
                answer(&project, "off")["output"],
                "seed {seed}, step {step}: edit {kind} of {file}, with `{looks}`"
            );
        }
    }
    println!("{replayed} replayed, {stale} stale");
    assert!(replayed > 0 && stale > 0);
}

#[test]
fn a_new_ignored_file_that_the_agent_could_find_makes_a_recording_stale() {
    let project = with_git(running("cat local.txt"), "local.txt\n");
    project.run().exits(0);
    project.write(&format!("{SKILL}/local.txt"), "x");
    assert_stale(&project, "`local.txt` is new");
}

#[test]
fn a_baseline_never_stands_in_for_an_attempt_that_has_an_ignored_file() {
    let project = with_git(running("cat local.txt"), "local.txt\n");
    project.commit("old");
    project.write(&format!("{SKILL}/local.txt"), "here");
    let record = project.skilltest("run --baseline HEAD").exits(0).record("eval");
    assert_eq!(record["attempts"][0]["output"], "said here");
}

#[test]
fn a_name_in_another_unicode_form_is_the_same_file() {
    let [decomposed, composed] =
        ["re\u{301}sume\u{301}.md", "résumé.md"].map(|name| format!("{SKILL}/{name}"));
    let project = running("cat r*.md").file(&decomposed, "x");
    project.run().exits(0);
    std::fs::rename(project.root.join(decomposed), project.root.join(composed)).unwrap();
    assert_fresh(&project);
}

#[test]
#[ignore = "needs mkfs.xfs, and the right to mount"]
fn on_a_file_system_that_clones_a_copied_asset_counts() {
    let project = running("cp asset.txt $root/out.txt")
        .link("cp", &which::which("cp").unwrap())
        .file(&format!("{SKILL}/asset.txt"), "one\n".repeat(4096));
    // The mount lives in a namespace of its own, so it ends with the command.
    let script = format!(
        "truncate -s 300M ../disk && mkfs.xfs -q ../disk && mount -o loop ../disk \"$TMPDIR\" &&
        PATH={} && \"$0\" run && echo two > {SKILL}/asset.txt && \"$0\" run --recordings replay",
        project.outside.join("bin").display()
    );
    let mut command = project.command("/usr/bin/unshare", "--mount sh -c");
    command.env("PATH", "/usr/sbin:/usr/bin").arg(script).arg(env!("CARGO_BIN_EXE_skilltest"));
    project.output(&mut command).exits(3).says("`asset.txt` changed");
}
