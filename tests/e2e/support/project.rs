//! A temporary project, and the command run in it with nothing of this machine's environment.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tempfile::TempDir;

use super::{Server, assert_contains};

pub const KEY: &str = "sk-dummy-0123456789";
const AS_USERS_TARGET: &str = "AS_USERS_TARGET";

/// Whether [`Project::own_binary_command`] started this process.
pub fn is_users_target() -> bool {
    std::env::var_os(AS_USERS_TARGET).is_some()
}

pub struct Project {
    /// Holds the project, the home, the temporary folder and the fake programs.
    pub outside: PathBuf,
    pub root: PathBuf,
    variables: Vec<(String, String)>,
    removal: Arc<TempDir>,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    /// stdout, then stderr.
    pub text: String,
    pub folder: PathBuf,
    /// Keeps the run folder for as long as it can be read from here.
    pub(super) project: Option<Arc<TempDir>>,
}

impl Project {
    pub fn empty() -> Self {
        static HAS_SANDBOX: LazyLock<bool> = LazyLock::new(|| {
            !Project::bare().skilltest("doctor").text.contains("no sandbox works")
        });
        Self::bare().env("SKILLTEST_SANDBOX", if *HAS_SANDBOX { "" } else { "off" })
    }

    fn bare() -> Self {
        let removal = tempfile::tempdir().unwrap();
        let outside = removal.path().canonicalize().unwrap();
        for folder in ["project/.git", "home", "tmp", "bin"] {
            fs::create_dir_all(outside.join(folder)).unwrap();
        }
        // The system's programs, but no agent that this machine may have among them.
        for name in [
            "sh", "bash", "bwrap", "awk", "cat", "chmod", "cmp", "cut", "dirname", "env", "find",
            "git", "grep", "head", "id", "ln", "ls", "mkdir", "paste", "pgrep", "rm", "sed",
            "setsid", "sleep", "sort", "touch", "tr", "wc", "yes",
        ] {
            if let Ok(program) = which::which(name) {
                std::os::unix::fs::symlink(program, outside.join("bin").join(name)).unwrap();
            }
        }
        let variables = [("PATH", "bin"), ("HOME", "home"), ("TMPDIR", "tmp")]
            .map(|(name, folder)| (name.to_owned(), outside.join(folder).display().to_string()));
        let notes = outside.clone();
        Self {
            root: outside.join("project"),
            outside,
            variables: variables.into(),
            removal: Arc::new(removal),
        }
        // Fake agents leave their notes there.
        .env("SKILLTEST_SANDBOX_WRITE", notes)
        .env("SKILLTEST_SANDBOX_READ", super::repository().join("tests/transcripts"))
        // Tests of other things count tests, and need not count these.
        .env("SKILLTEST_LINT", "off")
        .env("SKILLTEST_TRUST", "true")
        .env("ANTHROPIC_API_KEY", KEY)
        // Nothing listens here, so a test that forgets its server still stays on this machine.
        .env("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    }

    /// A project with the skill `greeter`.
    pub fn new() -> Self {
        Self::empty().skill("skills/greeter")
    }

    pub fn skill(self, folder: &str) -> Self {
        let name = folder.rsplit('/').next().unwrap();
        self.file(
            &format!("{folder}/SKILL.md"),
            format!("---\nname: {name}\ndescription: Does what a {name} does.\n---\nBe brief.\n"),
        )
    }

    pub fn evals(self, evals: Value) -> Self {
        self.file("skills/greeter/evals/evals.json", format!("{evals:#}"))
    }

    /// One case, with the id `1`.
    pub fn case(self, checks: Value) -> Self {
        self.evals(serde_json::json!({"evals": [{"id": 1, "prompt": "Greet Ada", "expectations": checks}]}))
    }

    pub fn triggers(self, queries: &[(&str, bool)]) -> Self {
        let queries: Value = queries
            .iter()
            .map(|(query, label)| serde_json::json!({"query": query, "should_trigger": label}))
            .collect();
        self.file("skills/greeter/evals/triggers.json", format!("{queries:#}"))
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        assert_contains(&self.read(path), from);
        self.write(path, self.read(path).replace(from, to));
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        self
    }

    /// With the sandbox as users have it.
    pub fn confined(self) -> Self {
        self.env("SKILLTEST_SANDBOX_WRITE", "")
    }

    /// The agent never gets its own key, so this gives it a copy in `$ANTHROPIC_SPARE_KEY`.
    pub fn with_spare_key(self) -> Self {
        self.env("ANTHROPIC_SPARE_KEY", KEY)
    }

    pub fn without_bubblewrap(self) -> Self {
        let _ = fs::remove_file(self.outside.join("bin/bwrap"));
        self
    }

    pub fn server(self, server: &Server) -> Self {
        self.env("ANTHROPIC_BASE_URL", &server.url)
    }

    /// For a test of something else, whose agent does its work without loading the skill.
    pub fn without_loads(self) -> Self {
        self.env("SKILLTEST_REQUIRE_LOAD", "false")
    }

    /// Installs a fake `claude` that runs `script`; see `fake_claude.sh`. If the script never calls
    /// `load`, no load is required of it.
    pub fn agent(self, script: &str) -> Self {
        if script.contains("load ") { self } else { self.without_loads() }.strict_agent(script)
    }

    /// As `agent`, but a case needs a load whatever `script` does.
    pub fn strict_agent(self, script: &str) -> Self {
        if script.contains("SPARE_KEY") { self.with_spare_key() } else { self }
            .program("claude", &format!("{}{script}\n", include_str!("fake_claude.sh")))
    }

    pub fn program(self, name: &str, script: &str) -> Self {
        let path = self.outside.join("bin").join(name);
        fs::write(&path, script).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Puts a real program on the project's `PATH`.
    pub fn link(self, name: &str, program: &Path) -> Self {
        std::os::unix::fs::symlink(program, self.outside.join("bin").join(name)).unwrap();
        self
    }

    /// The first line of each prompt that the fake agent got since this was last asked.
    pub fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.outside.join("calls")).unwrap_or_default();
        fs::write(self.outside.join("calls"), "").unwrap();
        calls.lines().map(str::to_owned).collect()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(&self.root).stdin(Stdio::null());
        command.env_clear().envs(self.variables.iter().cloned());
        command
    }

    pub fn skilltest_command(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_skilltest"), arguments)
    }

    pub fn skilltest(&self, arguments: &str) -> Output {
        self.output(&mut self.skilltest_command(arguments))
    }

    /// Runs a line in `sh`, with stderr among stdout as a terminal shows them.
    pub fn shell(&self, line: &str) -> Output {
        self.output(self.command("sh", "-c").arg(format!("exec 2>&1; {line}")))
    }

    /// Runs a command that was made for this project.
    pub fn output(&self, command: &mut Command) -> Output {
        Output { project: Some(Arc::clone(&self.removal)), ..Output::of(command) }
    }

    /// The running test binary, as if Cargo had built it for the project's target `name`.
    ///
    /// skilltest finds the build folder and the target's name from where its binary lies.
    pub fn own_binary_command(&self, name: &str, arguments: &str) -> Command {
        let binary = self.root.join(format!("target/debug/deps/{name}-0123456789abcdef"));
        if !binary.exists() {
            self.write(&format!("tests/{name}.rs"), "");
            self.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
            fs::create_dir_all(binary.parent().unwrap()).unwrap();
            let own = std::env::current_exe().unwrap();
            // If we wrote the copy, another thread's child could inherit it open, and it would not start.
            if fs::hard_link(&own, &binary).is_err() {
                assert!(Command::new("cp").args([&own, &binary]).status().unwrap().success());
            }
        }
        let mut command = self.command(binary, arguments);
        command.env(AS_USERS_TARGET, "1").env("CARGO_MANIFEST_DIR", &self.root);
        command
    }

    /// Commits all files, and returns the commit's hash.
    pub fn commit(&self, subject: &str) -> String {
        let commit = format!(
            "-c user.name=t -c user.email=t@example.com commit --allow-empty -qm '{subject}'"
        );
        let git = |arguments: &str| Output::of(&mut self.command("git", arguments)).exits(0).stdout;
        ["init -q", "add .", &commit].into_iter().for_each(|arguments| drop(git(arguments)));
        git("rev-parse HEAD").trim().to_owned()
    }

    /// A clone of what has been committed, on a machine with no agent and no key.
    pub fn fresh_clone(&self) -> Self {
        let clone = Self::empty().env("ANTHROPIC_API_KEY", "").env("CI", "1");
        fs::remove_dir(clone.root.join(".git")).unwrap();
        Output::of(clone.command("git", "clone -q").arg(&self.root).arg(".")).exits(0);
        clone
    }

    pub fn run(&self) -> Output {
        self.skilltest("run")
    }

    pub fn list(&self, arguments: &str) -> Vec<String> {
        self.skilltest(&format!("list {arguments}"))
            .exits(0)
            .stdout
            .lines()
            .map(str::to_owned)
            .collect()
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| without_sandbox_note(&String::from_utf8_lossy(&bytes)));
        let text = format!("{stdout}{stderr}");
        let folder = text
            .lines()
            .find_map(|line| line.trim().strip_prefix("run:  "))
            .unwrap_or_default()
            .trim();
        let folder = command.get_current_dir().unwrap().join(folder);
        Self { code: output.status.code().unwrap_or(-1), stdout, text, folder, project: None }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, wanted: &str) -> Self {
        assert_contains(&self.text, wanted);
        self
    }

    #[track_caller]
    pub fn never_says(self, unwanted: &str) -> Self {
        assert!(!self.text.contains(unwanted), "`{unwanted}` is in:\n{}", self.text);
        self
    }

    /// A file of the run folder.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path))
            .unwrap_or_else(|e| panic!("{path}: {e}\n{}", self.text))
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        self.read("results.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The one record whose name contains `name`.
    #[track_caller]
    pub fn record(&self, name: &str) -> Value {
        let mut records = self.records();
        records.retain(|record| record["name"].as_str().unwrap().contains(name));
        assert_eq!(records.len(), 1, "records for `{name}`:\n{}", self.text);
        records.remove(0)
    }

    /// `pass` or `FAIL` for each check of the only test that has a verdict, and then each error.
    #[track_caller]
    pub fn outcomes(&self) -> String {
        let attempt = &self.record("")["attempts"][0];
        let all = |key: &str| attempt[key].as_array().cloned().unwrap_or_default();
        let verdict = |verdict: Value| {
            let word = if verdict["passed"] == true { "pass" } else { "FAIL" };
            format!("{word}: {}\n", verdict["text"].as_str().unwrap())
        };
        let error =
            |error: Value| format!("error: {}\n", error["problem"]["message"].as_str().unwrap());
        all("verdicts")
            .into_iter()
            .map(verdict)
            .chain(all("faults").into_iter().map(error))
            .collect()
    }

    #[track_caller]
    pub fn has(self, name: &str, status: &str) -> Self {
        assert_eq!(self.record(name)["status"], status, "{name}:\n{}", self.text);
        self
    }
}

/// Whether a run prints this note depends on the machine.
fn without_sandbox_note(text: &str) -> String {
    text.split_inclusive('\n')
        .filter(|line| !line.starts_with("note: attempts cannot write"))
        .collect()
}
