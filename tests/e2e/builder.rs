//! `Eval` in an ordinary `#[test]`. Each test here starts this binary again in a project, where the
//! same test plays the user's.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::json;
use skilltest::{Attempt, Eval, Fake, Outcome};

use crate::support::{Output, Project, Server, assert_contains, files, is_users_target};

const AGENT: &str = "init; load greeter; echo Hello $(cat names.txt) > card.txt; finish done";

fn project(judge: &Server) -> Project {
    Project::new().file("skilltest.yaml", "agent: claude").server(judge).agent(AGENT)
}

fn command(project: &Project, target: &str) -> Command {
    let name = std::thread::current().name().unwrap().to_owned();
    project.own_binary_command(target, &format!("--exact {name} --nocapture"))
}

fn start(project: &Project) -> Output {
    let _ = std::fs::remove_dir_all(project.root.join("out"));
    let mut output = project.output(command(project, "ordinary").env("SKILLTEST_OUTPUT", "out"));
    output.folder = project.root.join("out");
    output
}

fn greeting() -> Eval {
    Eval::new("greeter", format!("Greet {}", "everyone")).file_with("names.txt", "Ada")
}

#[test]
fn a_run_is_recorded_judged_and_reported() {
    if is_users_target() {
        let attempt = greeting().run();
        assert_eq!(attempt.file("card.txt"), "Hello Ada\n");
        let [call] = &attempt.calls()[..] else { panic!() };
        assert_eq!(
            (&*call.tool, &call.input, call.outcome),
            ("Skill", &json!({"skill": "greeter"}), Outcome::Worked)
        );
        assert!(attempt.usage().output_tokens > 0);
        return attempt.judge("Is kind");
    }
    let judge = Server::judge();
    let project = project(&judge);
    for (source, paid) in [("live", 1), ("replayed", 0)] {
        let record = start(&project)
            .exits(0)
            .record("greeter::eval::ordinary.builder.a_run_is_recorded_judged_and_reported");
        assert_eq!([&record["status"], &record["source"]], ["passed", source]);
        assert_eq!(record["attempts"][0]["verdicts"].as_array().unwrap().len(), 2);
        assert_eq!([project.calls().len(), judge.requests().len()], [paid; 2]);
    }
    let [_answers, recording, tally] = &files(&project.root.join("snapshots"))[..] else {
        panic!()
    };
    assert_contains(tally, "tallies/greeter/rust/ordinary.builder.");
    assert_contains(recording, "recordings/greeter/rust/greet-everyone-");
}

#[test]
fn a_claim_is_graded_even_if_the_attempt_is_never_dropped() {
    const LINE: u32 = line!() + 3;
    if is_users_target() {
        static SHARED: LazyLock<Attempt> = LazyLock::new(|| greeting().run());
        return SHARED.judge("Is WRONG");
    }
    let judge = Server::judge();
    let project = project(&judge);
    start(&project)
        .exits(101)
        .says("expected “Is WRONG”")
        .says(&format!("builder.rs:{LINE}:"))
        .has("builder", "failed");
    let project =
        project.env("SKILLTEST_RECORDINGS", "replay").env("SKILLTEST_JUDGE_MODEL", "other");
    start(&project).exits(101).says("no verdict is recorded").has("builder", "error");
}

#[test]
fn an_assertion_after_the_attempt_is_gone_fails_in_the_report_too() {
    if is_users_target() {
        let output = greeting().run().output().to_owned();
        return assert_eq!(output, "other");
    }
    let output =
        start(&project(&Server::judge())).exits(101).says("transcript of the live attempt");
    assert_eq!(output.outcomes(), "FAIL: the assertions of the test hold\n");
}

#[test]
fn an_attempt_that_is_never_checked_is_no_pass() {
    if is_users_target() {
        return drop(greeting().run());
    }
    start(&project(&Server::judge())).exits(101).says("was never checked");
}

#[test]
fn a_crash_and_a_gap_are_errors() {
    if is_users_target() {
        return assert!(!greeting().run().output().contains("sk-"));
    }
    let project = project(&Server::judge()).agent("init; exit 9");
    start(&project).exits(101).says("error (agent)").has("builder", "error");
    let project = project.agent("init; finish $ANTHROPIC_SPARE_KEY");
    start(&project).exits(101).says("a secret is masked").has("builder", "error");
}

#[test]
fn processes_that_share_an_attempt_pay_once_in_every_mode() {
    if is_users_target() {
        return greeting().run().judge("Is kind");
    }
    let judge = Server::judge();
    let project = project(&judge).agent(&format!("sleep 0.3; {AGENT}"));
    for mode in ["off", "auto", "refresh"] {
        let children = ["a", "b", "c"].map(|target| {
            let mut command = command(&project, target);
            command.envs([("SKILLTEST_RECORDINGS", mode), ("SKILLTEST_RUN_ID", mode)]);
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        });
        assert!(children.map(|mut child| child.wait().unwrap().success()) == [true; 3]);
        assert_eq!(project.calls().len(), 1, "{mode}");
        assert_eq!(judge.requests().len(), 1, "{mode}");
    }
}

#[test]
fn a_setup_may_commit_and_still_replays() {
    if is_users_target() {
        let eval = greeting().fake(Fake::new("gh").when("pr *").stdout("#7")).setup(|folder| {
            let name = std::env::var("NAME").unwrap();
            assert_ne!(name, "nobody", "a name is needed");
            std::fs::write(folder.join("extra.txt"), name).unwrap();
            let script = "git init -q && git add . && git -c user.name=t$$ -c user.email=t@example.com commit -qm First";
            assert!(Command::new("sh").args(["-c", script]).current_dir(folder).status().unwrap().success());
        });
        return assert_eq!(eval.run().output(), "First extra.txt names.txt #7");
    }
    let agent = r#"init; finish "$(echo $(git log --format=%s; git ls-files; gh pr list))""#;
    let project = project(&Server::judge()).agent(agent).env("NAME", "Bob");
    (0..2).for_each(|_| drop(start(&project).exits(0)));
    assert_eq!(project.calls().len(), 1);
    let project = project.env("NAME", "Eve");
    start(&project).exits(0);
    assert_eq!(project.calls().len(), 1);
    start(&project.env("NAME", "nobody"))
        .exits(101)
        .says("the setup failed")
        .says("a name is needed");
}

#[test]
fn check_follows_runs_and_a_baseline_with_one_inline_snapshot() {
    if is_users_target() {
        return greeting()
            .runs(2)
            .check(|attempt| insta::assert_snapshot!(attempt.output(), @"done"));
    }
    let project = project(&Server::judge())
        .env("SKILLTEST_BASELINE", "without")
        .env("INSTA_WORKSPACE_ROOT", "/");
    let record = start(&project).exits(0).record("builder");
    let passes = |arm: &serde_json::Value| {
        Vec::from_iter(
            arm["attempts"]
                .as_array()
                .unwrap()
                .iter()
                .map(|attempt| attempt["verdicts"][0]["passed"] == true),
        )
    };
    assert_eq!([passes(&record), passes(&record["baseline"])], [[true; 2]; 2]);

    let project = project
        .env("SKILLTEST_RECORDINGS", "off")
        .agent("init; [ -d .claude ] && finish done && exit; finish worse");
    let record = start(&project).exits(0).record("builder");
    assert_eq!([passes(&record), passes(&record["baseline"])], [[true; 2], [false; 2]]);
}

#[test]
fn run_refuses_a_matrix() {
    if is_users_target() {
        return assert_eq!(greeting().run().output(), "done");
    }
    let project = project(&Server::judge())
        .file("skilltest.yaml", "agent: claude\nmatrix: [{model: a}, {model: b}]");
    project
        .output(&mut command(&project, "ordinary"))
        .exits(101)
        .says("`matrix` asks for several; use `check`");
    assert!(project.calls().is_empty());
}

#[test]
fn a_case_needs_a_load_unless_it_asks_about_loads_itself() {
    if is_users_target() {
        let body = |attempt: &Attempt| {
            assert_eq!(attempt.output(), "done");
            if std::env::var_os("ASKS").is_some() {
                assert!(attempt.skills().is_empty());
            }
        };
        return match std::env::var_os("IS_OPEN") {
            Some(_) => body(&greeting().run()),
            None => greeting().check(body),
        };
    }
    let judge = Server::judge();
    let unaided = || project(&judge).strict_agent("init; finish done");
    for project in [unaided(), unaided().env("IS_OPEN", "1")] {
        start(&project).exits(101).says("the agent never loaded the skill").has("", "failed");
        start(&project.env("ASKS", "1")).exits(0).has("", "passed");
    }
}
