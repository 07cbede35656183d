//! A value is private because of where it came from, and reaches no file, message or judge.

use std::fs;

use serde_json::json;

use crate::support::{Answer, Output, Project, Server, assert_contains, files};

const SKILL: &str = "skills/greeter";
const STAGED: &str = ".claude/skills/greeter";

/// A repository that ignores every file whose name starts with `private`.
fn repository() -> Project {
    let project = Project::new().link("cp", &which::which("cp").unwrap());
    let project = project.file(".gitignore", "private*\n.env\nbuild/\n");
    project.commit("start");
    project
}

/// Fails if one of `secrets` is in what was printed, or in a file that is not one of the user's own.
#[track_caller]
fn assert_hidden(project: &Project, outputs: &[Output], secrets: &[&str]) {
    let is_users = |file: &&String| {
        file.starts_with(".git/") || file.contains("private") || file.ends_with(".env")
    };
    let written = files(&project.root);
    let written = written.iter().filter(|file| file.contains("skilltest/") || !is_users(file));
    let texts = written.filter_map(|file| {
        let content = fs::read(project.root.join(file)).ok()?;
        Some((file.clone(), format!("{file}\n{}", String::from_utf8_lossy(&content))))
    });
    let printed = outputs.iter().map(|output| ("the terminal".to_owned(), output.text.clone()));
    for (place, text) in texts.chain(printed) {
        for secret in secrets {
            assert!(!text.contains(secret), "`{secret}` is in {place}:\n{text}");
        }
    }
}

fn printing(project: Project, command: &str) -> Project {
    project
        .case(json!([{"type": "max_turns", "value": 9}]))
        .agent(&format!("init; load greeter; finish \"$({command})\""))
}

fn answer(run: &Output) -> String {
    run.record("eval")["attempts"][0]["output"].as_str().unwrap().to_owned()
}

#[test]
fn an_ignored_input_is_hidden_in_diffs_failures_snapshots_and_from_the_judge() {
    let judge = Server::judge();
    let case = json!([{
        "id": 1, "prompt": "Edit", "fixture": "shop", "snapshot_files": [".env", "private.txt"],
        "expectations": ["Is kind", {"type": "file_equals", "path": "private.txt", "value": "x"}],
    }]);
    let project = repository()
        .server(&judge)
        .evals(case)
        .file(&format!("{SKILL}/evals/shop/.env"), "STRIPE=whsec4417abcd\n")
        .file(&format!("{SKILL}/evals/shop/private.txt"), "correct horse battery\n")
        .agent("init; load greeter; echo MORE=1 >> .env; finish done");
    let run = project.skilltest("run --snapshots").exits(1);
    assert_contains(&run.read("greeter/1/changes.diff"), "STRIPE=[STRIPE]\n+MORE=1");
    let secrets = ["whsec4417abcd", "correct horse battery"];
    assert_hidden(&project, &[run], &secrets);
    let asked = judge.requests()[0].text();
    assert!(asked.contains("[STRIPE]") && !secrets.iter().any(|secret| asked.contains(secret)));
}

#[test]
fn an_ignored_file_is_masked_whatever_its_form() {
    let key = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIH1kq\nZm9vYmFyMTIzNDU2\n-----END PRIVATE KEY-----\n";
    let project =
        printing(repository(), &format!("cd {STAGED}; cat private*; sed -n 2p private.pem"))
            .file(&format!("{SKILL}/private.json"), "{\"dbPassword\": \"letmeinplease\"}\n")
            .file(&format!("{SKILL}/private.pem"), key)
            .file(&format!("{SKILL}/private.token"), "opensesame\n");
    let run = project.run().exits(0);
    insta::assert_snapshot!(answer(&run), @r#"
    {"dbPassword": "[dbPassword]"}
    [private.pem]
    [private.token]
    [private.pem#4]
    "#);
    assert_hidden(&project, &[run], &["letmeinplease", "MC4CAQAwBQYD", "opensesame"]);
}

#[test]
fn a_passed_on_variable_and_a_copied_login_are_masked() {
    let project = Project::new()
        .case(json!([{"type": "output_contains", "value": "said"}]))
        .env("PGPASSWORD", "sunshineday")
        .file("../home/.config/acme/login", "user: ada\nsession: abc123def456\n")
        .program("plain", "#!/bin/sh\necho said $PGPASSWORD; grep session ~/.config/acme/login")
        .file(
            "skilltest.yaml",
            "env_passthrough: [PGPASSWORD]\nadapter: {command: [plain], home_files: [.config/acme]}",
        );
    let run = project.run().exits(0);
    assert_eq!(answer(&run).trim(), "said [PGPASSWORD]\nsession: [session]");
    assert_hidden(&project, &[run], &["sunshineday", "abc123def456"]);
}

#[test]
fn ignored_files_are_found_behind_a_link_and_in_a_nested_repository() {
    let project = printing(repository(), &format!("cd {STAGED}; cat private.txt refs/* lib/keys"))
        .file(&format!("{SKILL}/private.txt"), "A=beside-the-skill\n")
        .file("shared/private.txt", "B=behind-the-link\n")
        .file(&format!("{SKILL}/lib/.gitignore"), "keys\n")
        .file(&format!("{SKILL}/lib/keys"), "C=in-the-submodule\n");
    std::os::unix::fs::symlink("../../shared", project.root.join(SKILL).join("refs")).unwrap();
    project.shell(&format!("git init -q {SKILL}/lib")).exits(0);
    assert_eq!(answer(&project.run().exits(0)), "A=[A]\nB=[B]\nC=[C]");
}

#[test]
fn no_attempt_starts_while_git_cannot_say_what_is_private() {
    let project = printing(repository(), "true").file(".git/config", "[broken");
    project.run().exits(3).says("git cannot tell which files in `.` it ignores");
    assert!(project.calls().is_empty());
}

#[test]
fn ignored_data_and_build_output_stay_readable() {
    let rows = String::from_iter((0..900).map(|n| format!("{n},Customer number {n},Rotterdam\n")));
    let project =
        printing(repository(), &format!("cd {STAGED}; head -n 1 private.csv; cat build/7.js"))
            .file(&format!("{SKILL}/private.csv"), rows);
    for n in 0..40 {
        project.write(&format!("{SKILL}/build/{n}.js"), "export const greeting = 'Hello there';\n");
    }
    assert_eq!(
        answer(&project.run().exits(0)),
        "0,Customer number 0,Rotterdam\nexport const greeting = 'Hello there';"
    );
}

/// A random value, the part of it that an agent might print alone, and a file that holds it.
struct Planted {
    name: String,
    value: String,
    file: String,
}

impl Planted {
    fn draw(random: &mut fastrand::Rng) -> Self {
        let mut text = |alphabet: &str, length: std::ops::Range<usize>| -> String {
            let length = random.usize(length);
            (0..length)
                .map(|_| random.choice(alphabet.as_bytes()).map(|&c| c as char).unwrap())
                .collect()
        };
        let name = text("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 4..9);
        let values = [
            text("abcdefghijklmnopqrstuvwxyz", 10..15),
            text("0123456789abcdef", 32..33),
            text("0123456789", 12..16),
            text("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 40..60),
            format!("{}!{}%7", text("abcdefghij", 5..7), text("KLMNOPQRST", 5..7)),
        ];
        let value = random.choice(values).unwrap();
        let files = [
            format!("{value}\n"),
            format!("{name}={value}\n"),
            format!("export {name}=\"{value}\"\n"),
            format!("{name}:\n  inner: {value}\n"),
            format!("{{\"{name}\": {{\"inner\": \"{value}\"}}}}\n"),
            format!("<{name}>{value}</{name}>\n"),
            format!("-----BEGIN {name}-----\n{value}\n-----END {name}-----\n"),
            format!("machine example.com login ada password {value}\n"),
        ];
        Self { name, value, file: random.choice(files).unwrap() }
    }
}

/// Plays the judge and the simulated user. As the judge, it quotes all that it was shown.
fn repeating_model() -> Server {
    Server::start(|request| {
        let text = request.text();
        let verdict =
            |number| json!({"check": number, "quote": "", "reasoning": text, "passed": false});
        let verdicts = Vec::from_iter((1..=request.checks().len()).map(verdict));
        Answer::Text(match request.checks().is_empty() {
            false => json!({"verdicts": verdicts}).to_string(),
            true => json!({"reasoning": text, "better": "A", "message": "Go on"}).to_string(),
        })
    })
}

/// `SECRETS_ROUNDS` makes it run longer.
#[test]
fn random_secrets_from_every_source_reach_no_file_message_or_model() {
    for seed in 0..std::env::var("SECRETS_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let planted: [Planted; 8] = std::array::from_fn(|_| Planted::draw(&mut random));
        let [variable, lines, of_agent, login, in_skill, in_fixture, in_suite, linked] = &planted;

        let print = format!(
            "echo \"${}\" \"${}\" \"$ANTHROPIC_{}\"; cat \"${}\" private* {STAGED}/private* {STAGED}/refs/*",
            variable.name, lines.name, of_agent.name, login.name
        );
        // The agent repeats each value alone too, as it would in a command or a summary.
        let bare = Vec::from_iter(planted.iter().map(|secret| &*secret.value)).join("\n");
        let agent = format!(
            r#"init; [ -d {STAGED} ] && load greeter; all=$({print} 2>&1; cat "$outside/bare")
            [ -d {STAGED} ] || all=$(printf '%s\n' "$all" | grep -vF -e '{}' -e '{}')
            echo "$all" >&2; echo "$all" > all.txt; echo more >> private.fixture
            call Bash "{{\"command\":$(printf '%s' "$all" | json)}}"
            case $prompt in Crash*) exit 1;; esac; finish "$all""#,
            in_skill.value, linked.value
        );
        let case = |id: &str| {
            json!({
                "id": id, "prompt": id, "fixture": "shop", "before": ["cp $SUITE_DIR/private.suite ."],
                "snapshot_files": ["all.txt", "private.fixture", "private.suite"],
                "expectations": [
                    "Is kind",
                    {"type": "output_equals", "value": "x"},
                    {"type": "file_equals", "path": "private.suite", "value": "x"},
                    {"type": "command", "command": "cat all.txt private*; exit 1"},
                ],
            })
        };
        let (mut talk, mut unprepared) = (case("Talk"), case("Unprepared"));
        talk["simulated_user"] = json!({"description": "Asks for more", "max_turns": 2});
        unprepared["before"] = json!(["cat private* $SUITE_DIR/private.suite; false"]);
        let script =
            json!({"id": "script", "script": "scripts/show.sh", "checks": ["contains 'nothing'"]});

        let model = repeating_model();
        let tracker = Server::start(|_| {
            let run = json!({"info": {"run_id": "r", "artifact_uri": "mlflow-artifacts:/r"}});
            Answer::Raw(
                200,
                None,
                json!({"experiment": {"experiment_id": "1"}, "run": run}).to_string(),
            )
        });
        let passed = [variable, lines, login].map(|secret| &*secret.name).join(", ");
        let project = repository()
            .server(&model)
            .agent(&agent)
            .evals(json!([case("Print"), case("Crash"), talk, unprepared, script]))
            .file("../bare", bare)
            .file("skilltest.yaml", format!("env_passthrough: [{passed}]"))
            .env(&variable.name, &variable.value)
            .env(&lines.name, format!("first line\n{}", lines.file))
            .env(&format!("ANTHROPIC_{}", of_agent.name), &of_agent.value)
            .file("../login", &login.file)
            .file(&format!("{SKILL}/private.skill"), &in_skill.file)
            .file(
                &format!("{SKILL}/scripts/show.sh"),
                format!("echo \"${}\"; cat {STAGED}/private* private*", lines.name),
            )
            .file(&format!("{SKILL}/evals/shop/private.fixture"), &in_fixture.file)
            .file(&format!("{SKILL}/evals/private.suite"), &in_suite.file)
            .file("shared/private.linked", &linked.file);
        let login_file = project.outside.join("login");
        let project = project.env(&login.name, login_file);
        std::os::unix::fs::symlink("../../shared", project.root.join(SKILL).join("refs")).unwrap();

        let commands = [
            "run --snapshots --baseline without --blind-comparison --output first",
            "run --recordings replay",
            "eval first",
            "report first --output merged",
            "diff",
            &format!("upload first --mlflow {}", tracker.url),
        ];
        let outputs = commands.map(|command| project.skilltest(command));
        assert_contains(
            &outputs[0].read("greeter/Print/with_skill/artifacts/all.txt"),
            &format!("[{}]", variable.name),
        );
        let secrets = Vec::from_iter(planted.iter().map(|secret| &*secret.value));
        let sources = [&format!("{SKILL}/refs"), "shared"].map(|path| project.root.join(path));
        fs::remove_file(&sources[0]).and_then(|()| fs::remove_dir_all(&sources[1])).unwrap();
        assert_hidden(&project, &outputs, &secrets);

        let mut asked = Vec::from_iter(model.requests().iter().map(|request| request.text()));
        assert!(
            asked.len() > 3 && tracker.requests().len() > 3,
            "seed {seed}: hardly anything was sent"
        );
        asked.extend(tracker.requests().iter().map(|request| request.body.to_string()));
        for secret in secrets {
            assert!(
                !asked.iter().any(|text| text.contains(secret)),
                "seed {seed}: `{secret}` was sent"
            );
        }
    }
}
