//! Runs a skill's own script: for a `script` test, and for the built-in agent's `run_skill`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use json::json;

use super::before::prepare_workspace;
use super::collect::collect_into;
use super::folder::Workspace;
use super::host::Host;
use super::process::Launch;
use crate::attempt::{Attempt, Changes, Inputs, Outcome, Refusal, Step, ToolCall, Transcript};
use crate::files::InnerPath;
use crate::mask::Masked;
use crate::problem::{Problem, Result, list};
use crate::settings::Seconds;
use crate::suite::{Mock, Script, Skill};

/// The programs that can run each kind of script, best first.
const INTERPRETERS: &[(&str, &[&str])] = &[
    ("py", &["python3", "python"]),
    ("js", &["node"]),
    ("mjs", &["node"]),
    ("cjs", &["node"]),
    ("sh", &["bash", "sh"]),
];

pub(crate) struct ScriptRunner<'a> {
    pub workspace: &'a Workspace,
    /// The skill's folder in the workspace, where the script runs.
    pub staged: &'a Path,
    /// The skill's original folder. Staging turns links into copies, so links are checked there.
    pub source: Option<&'a Path>,
}

pub(crate) enum Ran {
    Refused(Refusal),
    Exited { status: i32, stdout: String, stderr: String },
}

impl ScriptRunner<'_> {
    /// A script that is missing or not allowed is refused. Only a failure to run it is an error.
    pub fn run(&self, script: &Script, timeout: Seconds) -> Result<Ran> {
        let path = match self.find(&script.name) {
            Ok(path) => path,
            Err(reason) => return Ok(Ran::Refused(reason)),
        };
        let mut environment = self.workspace.environment(&[]);
        environment.insert("PYTHONUTF8".to_owned(), "1".to_owned());
        environment.insert("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned());
        let (program, first) = match self.interpreter(&path)? {
            Some(interpreter) => (interpreter, Some(path.display().to_string())),
            None => (path, None),
        };
        let arguments = first.into_iter().chain(script.arguments.iter().cloned()).collect();
        let launch = Launch {
            environment,
            folder: self.staged,
            stdin: &script.stdin,
            ..Launch::new(program, arguments, self.workspace, timeout.0)
        };
        let mut stdout = String::new();
        let ended = launch.run(self.workspace, |line| {
            stdout.extend([line, "\n"]);
            ControlFlow::Continue(())
        })?;
        let status = ended.ending.status(&script.name, timeout)?;
        Ok(Ran::Exited { status, stdout, stderr: ended.stderr })
    }

    fn find(&self, name: &str) -> Result<PathBuf, Refusal> {
        let allowlist = &self.workspace.host.settings.tools.run_skill_allowlist;
        let bare = Script::bare_name(name);
        let is_listed = allowlist.iter().any(|allowed| Script::bare_name(allowed) == bare);
        if !allowlist.is_empty() && !is_listed {
            return Err(Refusal::NotAllowed(name.to_owned()));
        }
        let outside = || Refusal::Outside(name.to_owned());
        let inner = InnerPath::parse(bare).map_err(|_| outside())?;
        let real = |skill: &Path| {
            let scripts = dunce::canonicalize(skill).unwrap_or_default().join("scripts");
            let path =
                dunce::canonicalize(inner.under(&scripts)).ok().filter(|path| path.is_file());
            let path = path.ok_or_else(|| Refusal::Missing(name.to_owned()))?;
            if path.starts_with(&scripts) { Ok(path) } else { Err(outside()) }
        };
        self.source.map(real).transpose()?;
        real(self.staged)
    }

    /// The program that runs `script`. `None` for a script of no known kind, which is executed directly.
    fn interpreter(&self, script: &Path) -> Result<Option<PathBuf>> {
        let extension = script.extension().unwrap_or_default();
        let known = INTERPRETERS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known));
        let Some((_, names)) = known else { return Ok(None) };
        let Host { settings, project, .. } = &*self.workspace.host;
        let chosen = settings.python.as_deref().filter(|_| extension == "py");
        let mut candidates = chosen.into_iter().chain(names.iter().map(Path::new));
        candidates.find_map(|name| project.find_program(name)).map(Some).ok_or_else(|| {
            let extension = extension.display();
            Problem::new(format!("there is no interpreter for `.{extension}` scripts on `PATH`"))
                .note(format!("looked for {}", list(*names)))
        })
    }
}

/// Runs a `script` test. Its workspace is the staged skill itself, under its folder's own name.
pub(crate) fn run_script_test(
    script: &Script,
    mocks: &[Mock],
    timeout: Seconds,
    skill: &Skill,
    inputs: &Arc<Inputs>,
    host: &Arc<Host>,
) -> Result<(Masked<Attempt>, Workspace)> {
    let (workspace, inputs) =
        prepare_workspace(Workspace::named(&skill.folder_name(), host)?, inputs, mocks, timeout)?;
    let started = Instant::now();
    let source = Some(&*skill.folder);
    let runner = ScriptRunner { workspace: &workspace, staged: &workspace.root, source };
    let (status, output, stderr, refusal) = match runner.run(script, timeout)? {
        Ran::Refused(why) => (None, format!("Error: {why}"), String::new(), Some(why)),
        Ran::Exited { status, stdout, stderr } => (Some(status), stdout, stderr, None),
    };
    let call = ToolCall {
        id: String::new(),
        tool: "run_skill".to_owned(),
        input: json!({"skill_name": skill.name, "script": script.name, "args": script.arguments}),
        loads: None,
        outcome: match status {
            Some(0) => Outcome::Worked,
            Some(_) => Outcome::Failed,
            None => Outcome::Refused,
        },
        output: output.clone(),
        is_examined: false,
    };
    let seconds = started.elapsed().as_millis() as f64 / 1000.0;
    let transcript = Transcript {
        steps: vec![Step::Call(call)],
        output,
        status,
        stderr,
        seconds,
        mock_calls: workspace.mock_calls()?,
        refusal,
        was_sandboxed: workspace.is_sandboxed,
        ..Transcript::default()
    };
    let mut attempt = Attempt::new(&script.command_line, &inputs, transcript, Changes::default());
    workspace.note_hosts(&mut attempt.transcript);
    workspace.check_room(&attempt.transcript)?;
    collect_into(&mut attempt, &workspace)?;
    Ok((inputs.secrets.apply(attempt), workspace))
}
