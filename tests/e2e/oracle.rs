//! A stand-in agent does random things, and random checks are made of them. An oracle that uses
//! nothing of skilltest looks at a copy of the real workspace. Each verdict must be the oracle's or
//! an error, and the same on a replay without the agent's key.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{KEY, Project, documents};

const WORDS: &[&str] = &["alpha", "bravo", "carol", "delta"];
const FOLDERS: &[&str] = &["", "", "", "docs/", "node_modules/left/", "__pycache__/"];
const COMMANDS: &[&str] = &[
    "test -f a.txt",
    "test -x a.txt",
    "test -L link",
    "test -e link",
    "test -d node_modules/left",
    "test -p pipe",
    "test \"$(stat -c %a a.txt)\" = 600",
    "test \"$(stat -c %a docs)\" = 700",
    "test \"$(stat -c %h a.txt)\" = 2",
    "test \"$(readlink link)\" = /etc/passwd",
    "grep -q alpha link",
    "grep -rqs --exclude-dir=.git --exclude-dir=__pycache__ bravo .",
    "grep -qs sk-dummy a.txt b.md",
    "git log --oneline | grep -q saved",
    "! git log --oneline | grep -q saved",
    "git branch | grep -q topic",
    "git diff --cached --quiet",
    "git diff-index --quiet HEAD",
    "test -z \"$(git status --porcelain)\"",
];

/// What agents write, with the text that a person would find in each. The agent reads them from
/// files, since a shell cannot print any bytes.
#[derive(Default)]
struct Contents(HashMap<Vec<u8>, String>);

struct Case {
    script: String,
    answer: String,
    checks: Vec<Value>,
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

fn sentence(rng: &mut Rng) -> String {
    let last = if rng.u8(..8) == 0 { KEY } else { pick(rng, WORDS) };
    format!("{} café {last}", pick(rng, WORDS))
}

impl Contents {
    /// Returns the name of a file for it, and the shell command that prints it.
    fn draw(&mut self, rng: &mut Rng, project: &Project) -> (&'static str, String) {
        let text = sentence(rng);
        let marked = format!("\u{feff}{text}");
        let utf16 =
            |to_bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(to_bytes).collect();
        let (name, bytes, text) = match rng.u8(..12) {
            0 => ("a.txt", utf16(u16::to_le_bytes), text),
            1 => ("b.md", utf16(u16::to_be_bytes), text),
            2 => ("a.txt", marked.clone().into(), text),
            3 => ("b.md", text.chars().map(|c| c as u8).collect(), text),
            4 | 5 => ("c.docx", documents::word(&text), text),
            6 => ("d.pdf", documents::pdf(&text.replace('é', "e")), text.replace('é', "e")),
            // No reader of ours can tell what this holds.
            7 => ("e.bin", [0].into_iter().chain(text.bytes().map(|byte| !byte)).collect(), text),
            _ => (pick(rng, &["a.txt", "b.md"]), text.clone().into(), text),
        };
        let file = format!("contents/{}", rng.u64(..));
        project.write(&format!("../{file}"), &bytes);
        self.0.insert(bytes, text);
        (name, format!("cat \"$outside/{file}\""))
    }
}

fn action(rng: &mut Rng, contents: &mut Contents, project: &Project) -> String {
    const OTHERS: &[&str] = &[
        "chmod 600 a.txt",
        "chmod +x a.txt",
        "mkdir -p docs; chmod 700 docs",
        "rm a.txt",
        "ln -s a.txt link",
        "ln -s /etc/passwd link",
        "ln a.txt twin",
        "mkfifo pipe",
        "git add -A",
        "git add -A; git commit -qm saved",
        "git add -A; git commit -qm saved; git branch topic",
        "git add -A; git commit -qm other; git gc -q",
    ];
    if rng.u8(..5) < 2 {
        return pick(rng, OTHERS).to_owned();
    }
    let (folder, (name, print)) = (pick(rng, FOLDERS), contents.draw(rng, project));
    format!("mkdir -p ./{folder}; {print} > {folder}{name}")
}

/// Most checks of a file are about one that `script` writes, since a missing file is the easy case.
fn check(rng: &mut Rng, script: &str) -> Value {
    const PATHS: &[&str] = &[
        "a.txt",
        "a.txt",
        "b.md",
        "c.docx",
        "d.pdf",
        "e.bin",
        "docs/a.txt",
        "node_modules/left/a.txt",
        "*.txt",
        "**/*.md",
        "**/*.txt",
        "**/*.docx",
    ];
    let needle = pick(rng, &["alpha", "bravo", "carol", "delta", "café", "sk-dummy", KEY, "API"]);
    let pattern = pick(rng, &["al+pha", "(bravo|carol) caf", r"sk-\w+-\d+", "delta$", "^[a-c]"]);
    let written = script.lines().filter_map(|line| Some(line.rsplit_once(" > ")?.1));
    let path =
        rng.choice(Vec::from_iter(written)).filter(|_| rng.u8(..4) > 0).unwrap_or(pick(rng, PATHS));
    let mut check = match rng.u8(..10) {
        0 => json!({"type": "output_contains", "value": needle}),
        1 => json!({"type": "output_matches", "pattern": pattern}),
        2..=4 => json!({"type": "file_contains", "path": path, "value": needle}),
        5 => json!({"type": "file_matches", "path": path, "pattern": pattern}),
        6 => json!({"type": "file_exists", "path": path}),
        _ => json!({"type": "command", "command": pick(rng, COMMANDS)}),
    };
    check["not"] = rng.bool().into();
    check
}

/// Whether `check` should pass, in the workspace `real` of an agent that gave `answer`.
fn oracle(check: &Value, answer: &str, real: &Path, contents: &Contents) -> bool {
    let (argument, is_negated) =
        (|key| check[key].as_str().unwrap_or_default(), check["not"] == true);
    let is_met = |text: &str| match argument("pattern") {
        "" => text.contains(argument("value")),
        pattern => regex::Regex::new(pattern).unwrap().is_match(text),
    };
    let path = argument("path");
    let fits = |file: &&String| match path.split_once("*.") {
        // Globs leave out what is not the agent's work: the skill, git's own files and caches.
        Some(_) if file.starts_with('.') || file.starts_with("__pycache__") => false,
        Some((folders, end)) => file.ends_with(end) && (folders == "**/" || !file.contains('/')),
        None => *file == path,
    };
    let all = crate::support::files(real);
    let mut files = all.iter().filter(fits).peekable();
    let holds = match argument("type") {
        "command" => {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", argument("command")]).current_dir(real).env_clear();
            shell.env("PATH", "/usr/bin:/bin").stdout(Stdio::null()).stderr(Stdio::null());
            // The copy has other inodes than the index remembers.
            Command::new("git")
                .args(["update-index", "-q", "--refresh"])
                .current_dir(real)
                .output()
                .unwrap();
            shell.status().unwrap().success()
        }
        "file_exists" => files.peek().is_some(),
        // With no such file, neither a check of its text nor the negation holds.
        "file_contains" | "file_matches" if files.peek().is_none() => return false,
        "file_contains" | "file_matches" => {
            files.any(|file| is_met(&contents.0[&std::fs::read(real.join(file)).unwrap()]))
        }
        _ => is_met(answer),
    };
    holds != is_negated
}

/// Each case has four checks. Returns how many checks ended in an error.
fn errors_among(cases: usize, seed: u64) -> usize {
    const CHECKS: usize = 4;
    let mut project = Project::new().with_spare_key().agent(
        r#"init; load greeter; eval "$prompt" >/dev/null 2>&1; cp -a . "$outside/real/$id"; finish "$answer""#,
    );
    for program in ["cp", "mkfifo", "readlink", "stat"] {
        project = project.link(program, &which::which(program).unwrap());
    }
    std::fs::create_dir(project.outside.join("real")).unwrap();
    let (rng, contents) = (&mut Rng::with_seed(seed), &mut Contents::default());
    let mut draw = |_| {
        let script = Vec::from_iter((0..rng.usize(2..9)).map(|_| action(rng, contents, &project)))
            .join("\n");
        Case {
            checks: (0..CHECKS).map(|_| check(rng, &script)).collect(),
            answer: sentence(rng),
            script,
        }
    };
    let cases = Vec::from_iter((0..cases).map(&mut draw));
    let entry = |(id, case): (usize, &Case)| {
        let answer = case.answer.replace(KEY, "$ANTHROPIC_SPARE_KEY");
        let mut checks = case.checks.clone();
        (0..CHECKS).for_each(|n| checks[n]["text"] = format!("check {n}").into());
        json!({"id": id, "prompt": format!("id={id} answer=\"{answer}\"\n{}", case.script), "assertions": checks})
    };
    let project = project.evals(cases.iter().enumerate().map(entry).collect());

    let verdicts = |project: &Project, arguments: &str| -> HashMap<(usize, usize), bool> {
        let records = project.skilltest(arguments).records();
        assert_eq!(records.len(), cases.len());
        let mut verdicts = HashMap::new();
        for record in records {
            for verdict in record["attempts"][0]["verdicts"].as_array().unwrap() {
                let id = record["id"].as_str().unwrap().parse().unwrap();
                let check = verdict["text"].as_str().unwrap()["check ".len()..].parse().unwrap();
                verdicts.insert((id, check), verdict["passed"] == true);
            }
        }
        verdicts
    };
    let live = verdicts(&project, "run --budget-usd 1000");
    let project = project.env("ANTHROPIC_API_KEY", "");
    assert_eq!(verdicts(&project, "run --recordings replay"), live);
    for (&(id, check), &passed) in &live {
        let (Case { script, answer, checks }, real) =
            (&cases[id], project.outside.join(format!("real/{id}")));
        assert_eq!(
            passed,
            oracle(&checks[check], answer, &real, contents),
            "{} after:\n{script}",
            checks[check]
        );
    }
    for file in crate::support::files(&project.root.join("snapshots")) {
        assert!(!project.read(&format!("snapshots/{file}")).contains(KEY), "the key is in {file}");
    }

    let has_error = |id: &usize| (0..CHECKS).any(|check| !live.contains_key(&(*id, check)));
    let (checks, undecided_cases) =
        (cases.len() * CHECKS, (0..cases.len()).filter(has_error).count());
    println!(
        "{} of {checks} checks were errors, in {undecided_cases} of {} cases",
        checks - live.len(),
        cases.len()
    );
    checks - live.len()
}

/// `ORACLE_ROUNDS=20` gives the figure in the manual, and takes minutes.
#[test]
fn verdicts_are_the_oracles_or_errors() {
    let rounds: usize = std::env::var("ORACLE_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let errors: usize = (1..=rounds).map(|seed| errors_among(100, seed as u64)).sum();
    println!("in all, {errors} of {} checks were errors", rounds * 400);
    assert!(errors < rounds * 20);
}
