//! Runs a skill's own script: for a `script` test, and for the built-in agent's `run_skill`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use super::folder::Workspace;
use super::process::{Ending, Launch};
use crate::agent::Job;
use crate::attempt::{Attempt, Changes, Inputs, Outcome, Step, ToolCall, Transcript};
use crate::files::InnerPath;
use crate::problem::{Problem, Result, list};
use crate::settings::{Project, Seconds};
use crate::suite::{Script, Skill};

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
    pub project: &'a Project,
    /// The skill's folder in the workspace, where the script runs.
    pub staged: &'a Path,
    /// Where that was copied from. Staging turns links into copies, so only there can one be seen.
    pub source: Option<&'a Path>,
}

pub(crate) enum Ran {
    /// With the reason.
    Refused(String),
    Exited {
        status: i32,
        stdout: String,
        stderr: String,
    },
}

impl ScriptRunner<'_> {
    /// An error means that the script could have run, on a machine that has what it needs.
    pub fn run(&self, script: &Script, timeout: Seconds) -> Result<Ran> {
        let path = match self.find(&script.name) {
            Ok(path) => path,
            Err(reason) => return Ok(Ran::Refused(reason)),
        };
        let passed = self.project.settings.env_passthrough.iter().map(String::as_str);
        let mut environment = self.workspace.environment(self.project, passed);
        environment.extend([
            ("PYTHONUTF8".to_owned(), "1".to_owned()),
            ("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned()),
        ]);
        let (program, first) = match self.interpreter(&path)? {
            Some(interpreter) => (interpreter, Some(path.display().to_string())),
            None => (path, None),
        };
        let launch = Launch {
            program,
            arguments: first.into_iter().chain(script.arguments.iter().cloned()).collect(),
            environment,
            folder: self.staged,
            stdin: &script.stdin,
            needs: &[],
            timeout: timeout.0,
            max_output_bytes: self.project.settings.max_transcript_bytes,
        };
        let mut stdout = String::new();
        let ended = launch.run(self.workspace, &self.workspace.mask(self.project), |line| {
            stdout.extend([line, "\n"]);
            ControlFlow::Continue(())
        })?;
        match ended.ending {
            Ending::Exited(status) => Ok(Ran::Exited { status, stdout, stderr: ended.stderr }),
            Ending::TimedOut => {
                Err(Problem::new(format!("`{}` timed out after {timeout}", script.name)))
            }
            _ => Err(Problem::new(format!(
                "`{}` printed more than `max_transcript_bytes`",
                script.name
            ))),
        }
    }

    fn find(&self, name: &str) -> Result<PathBuf, String> {
        let allowlist = &self.project.settings.tools.run_skill_allowlist;
        let bare = Script::bare_name(name);
        if !allowlist.is_empty()
            && !allowlist.iter().any(|allowed| Script::bare_name(allowed) == bare)
        {
            return Err(format!("script '{name}' is not in run_skill_allowlist"));
        }
        let outside = || format!("script '{name}' is outside the skill's scripts folder");
        let inner = InnerPath::parse(bare).map_err(|_| outside())?;
        let real = |skill: &Path| {
            let scripts = dunce::canonicalize(skill).unwrap_or_default().join("scripts");
            let path =
                dunce::canonicalize(inner.under(&scripts)).ok().filter(|path| path.is_file());
            let path = path.ok_or_else(|| {
                format!("there is no script '{name}' in the skill's scripts folder")
            })?;
            if path.starts_with(&scripts) { Ok(path) } else { Err(outside()) }
        };
        self.source.map(real).transpose()?;
        real(self.staged)
    }

    /// `None` for a file that has to run by itself.
    fn interpreter(&self, script: &Path) -> Result<Option<PathBuf>> {
        let extension = script.extension().unwrap_or_default();
        let Some((_, names)) =
            INTERPRETERS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known))
        else {
            return Ok(None);
        };
        let chosen =
            self.project.settings.python.iter().filter(|_| extension == "py").map(PathBuf::as_path);
        let found = chosen
            .chain(names.iter().map(Path::new))
            .find_map(|name| self.project.find_program(name));
        let missing = || {
            Problem::new(format!(
                "there is no interpreter for `.{}` scripts on `PATH`",
                extension.display()
            ))
            .note(format!("looked for {}", list(*names)))
        };
        found.map(Some).ok_or_else(missing)
    }
}

impl Attempt {
    /// Runs a `script` test. Its workspace is the staged skill itself.
    pub fn of_script(
        script: &Script,
        job: &Job<'_>,
        skill: &Skill,
        inputs: &Arc<Inputs>,
        project: &Project,
    ) -> Result<Self> {
        let mut workspace = Workspace::named(&skill.staged_name(), project)?;
        workspace.stage(inputs, job.fakes)?;
        let started = Instant::now();
        let runner = ScriptRunner {
            workspace: &workspace,
            project,
            staged: &workspace.root,
            source: Some(&skill.folder),
        };
        let (status, output, stderr) = match runner.run(script, job.timeout)? {
            Ran::Refused(reason) => (None, format!("Error: {reason}"), String::new()),
            Ran::Exited { status, stdout, stderr } => (Some(status), stdout, stderr),
        };
        let call = ToolCall {
            id: String::new(),
            tool: "run_skill".to_owned(),
            input: json!({"skill_name": skill.name, "script": script.name, "args": script.arguments}),
            loads: None,
            outcome: if status == Some(0) { Outcome::Worked } else { Outcome::Failed },
            output: output.clone(),
        };
        let seconds = started.elapsed().as_millis() as f64 / 1000.0;
        let transcript = Transcript {
            steps: vec![Step::Call(call)],
            output,
            status,
            stderr,
            seconds,
            fake_calls: workspace.fake_calls(project)?,
            was_sandboxed: workspace.sandbox.is_some(),
            ..Transcript::default()
        };
        let changes = Changes::collect(&workspace, inputs, project)?;
        Ok(Self::new(job.prompt, inputs, transcript, changes))
    }
}
