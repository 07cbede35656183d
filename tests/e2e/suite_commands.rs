//! `before` and command checks: what they depend on, and when they decide nothing.

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

const SUITE: &str = "skills/greeter/evals";

fn with_tools(project: Project) -> Project {
    let python = which::which_all("python3").unwrap().find(|path| path.starts_with("/usr"));
    let project = project.link("python3", &python.unwrap());
    ["cp", "mv"]
        .iter()
        .fold(project, |project, name| project.link(name, &which::which(name).unwrap()))
}

fn case(keys: Value, agent: &str) -> Project {
    let mut case =
        json!({"id": 1, "prompt": "Greet", "assertions": [{"type": "max_turns", "value": 9}]});
    case.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    with_tools(Project::new()).evals(json!([case])).agent(&format!("init; load greeter; {agent}"))
}

fn command(text: &str, is_negated: bool) -> Value {
    json!({"assertions": [{"type": "command", "command": text, "not": is_negated}]})
}

#[test]
fn a_recording_depends_on_the_inputs_that_before_reads() {
    let project = case(
        json!({"files": ["src.txt"], "before": ["mv src.txt in.txt"]}),
        "finish $(cat in.txt)",
    )
    .file(&format!("{SUITE}/src.txt"), "one");
    project.run().exits(0);
    project.write(&format!("{SUITE}/src.txt"), "two");
    project.skilltest("run --recordings replay").exits(3).says("`src.txt` changed");
}

#[test]
fn a_recording_depends_on_the_suites_files_that_before_reads_and_on_no_others() {
    let project = case(json!({"before": ["cp $SUITE_DIR/data/*.txt ."]}), "finish $(cat a.txt)")
        .file(&format!("{SUITE}/data/a.txt"), "one")
        .file(&format!("{SUITE}/data/unread.md"), "one");
    project.run().exits(0);
    project.write(&format!("{SUITE}/data/unread.md"), "two");
    project.skilltest("run --recordings replay").exits(0);
    project.write(&format!("{SUITE}/data/a.txt"), "two");
    project.skilltest("run --recordings replay").exits(3).says("data/a.txt` changed");
}

#[test]
fn a_check_of_the_real_workspace_is_decided_anew_when_a_module_that_it_imports_changes() {
    let project = case(
        command("python3 $SUITE_DIR/check.py", false),
        "mkdir node_modules; touch node_modules/a; finish done",
    )
    .file(&format!("{SUITE}/check.py"), "import limits\nassert limits.MOST > 1\n")
    .file(&format!("{SUITE}/limits.py"), "MOST = 2\n");
    project.run().exits(0);
    project.skilltest("run --recordings replay").exits(0);
    project.write(&format!("{SUITE}/limits.py"), "MOST = 0\n");
    project.skilltest("run --recordings replay").exits(3);
    project.run().exits(1);
}

#[test]
fn a_before_that_removes_the_skill_is_a_staging_error() {
    let project = case(json!({"before": ["git clean -fdx"]}), "finish done");
    project.run().exits(3).says("error (staging): `before` deleted the staged skill `greeter`");
    assert!(project.calls().is_empty());
}

#[test]
fn a_command_that_cannot_run_is_refused_before_anything_is_paid() {
    for text in ["python3 $SUITE_DIR/typo.py", "if true; then"] {
        let project = case(command(text, true), "finish done");
        project.run().exits(3);
        assert!(project.calls().is_empty(), "{text}");
    }
}

#[test]
fn a_command_that_fails_whatever_the_agent_did_gives_no_verdict() {
    for is_negated in [true, false] {
        let project =
            case(command("python3 -m no_such_linter a.py", is_negated), "touch a.py; finish done");
        project.run().exits(3).says("fails in the same way without the agent's work");
    }
    let faulty = "echo 'def (' > a.py; finish done";
    case(command("python3 -m py_compile a.py", false), faulty).run().exits(1);
    case(command("python3 -m py_compile a.py", true), faulty).run().exits(0);
}

/// The agent answers with all that `before` has made, and a check passes if its files hold an even
/// number. So a stale replay differs from a live attempt in its answer or in a verdict.
#[test]
fn after_random_edits_to_a_suites_files_a_replay_never_differs_from_a_live_attempt() {
    const FILES: [&str; 6] =
        ["data/a.txt", "data/b.txt", "named/c.txt", "named/d.txt", "lib/e.py", "lib/f.py"];
    const READS: [&str; 4] = [
        "cat $SUITE_DIR/data/*.txt",
        "cat $SUITE_DIR/named/$WHICH.txt",
        "cd $SUITE_DIR/lib && python3 -c 'import e; print(e.n)'",
        "folder=$SUITE_DIR; cat $folder/lib/f.py",
    ];
    let (mut replayed, mut stale) = (0, 0);
    for seed in 0..std::env::var("READS_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let [before, checked] = [(); 2].map(|()| random.choice(READS).unwrap());
        let mut keys = command(
            &format!("[ $(({checked}) | tr -cd 13579 | wc -c | tr -cd 02468) ]")
                .replace("$((", "$( ("),
            false,
        );
        keys["before"] = json!([format!("({before}) > made.txt")]);
        keys["env"] = json!({"WHICH": "c"});
        // With a dependency folder the check is decided in the real workspace, and its result is stored.
        let project =
            case(keys, "mkdir node_modules; touch node_modules/a; finish \"$(cat made.txt)\"");
        FILES.iter().for_each(|file| project.write(&format!("{SUITE}/{file}"), "n = 0\n"));
        let attempt = |mode: &str| {
            let run = project.skilltest(&format!("run --recordings {mode}"));
            assert!(run.code < 2, "{}", run.text);
            run.record("eval")["attempts"][0].take()
        };
        attempt("auto");
        for step in 0..6 {
            let file = project.root.join(SUITE).join(random.choice(FILES).unwrap());
            let edited =
                if random.u8(..4) == 0 { file.with_file_name(format!("{step}.txt")) } else { file };
            fs::write(&edited, format!("n = {}\n", random.u8(..10))).unwrap();
            let kept = attempt("auto");
            if kept["source"] == "live" {
                stale += 1;
                continue;
            }
            replayed += 1;
            let result = |attempt: &Value| {
                (attempt["output"].clone(), attempt["verdicts"][0]["passed"].clone())
            };
            assert_eq!(
                result(&kept),
                result(&attempt("off")),
                "seed {seed}, step {step}: {edited:?}"
            );
        }
    }
    assert!(replayed > 0 && stale > 0, "{replayed} replayed, {stale} stale");
}
