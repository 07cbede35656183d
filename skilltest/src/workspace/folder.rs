//! The temporary folder that one process runs in, and the bare environment that it gets.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;

use super::host::Host;
use super::mock::{Mocks, shell_literal, wrapper};
use super::toolchain::toolchains;
use super::tracker::{CommandAccesses, Tracker};
use crate::attempt::PLUGIN;
use crate::attempt::{Inputs, Transcript};
use crate::mask::{Mask, PATH_PLACEHOLDERS};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::is_ours;
use crate::suite::Mock;

pub(super) const ROOT: &str = PATH_PLACEHOLDERS[0];
pub(super) const HOME: &str = PATH_PLACEHOLDERS[1];
pub(super) const TEMP: &str = PATH_PLACEHOLDERS[2];

pub(super) const FIRST_HEAD: &str = "ref: refs/heads/main\n";

pub(super) const PLUGIN_ROOT: &str = "CLAUDE_PLUGIN_ROOT";

/// What any program needs in order to start.
const ESSENTIAL: &[&str] = if cfg!(windows) {
    &["PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC"]
} else {
    &["PATH"]
};

pub(crate) struct Workspace {
    /// The working directory.
    pub root: PathBuf,
    /// Separate from `root`, since Claude Code loads no project skills from a home folder.
    pub home: PathBuf,
    /// The folder that holds `root`, `home` and our own files about the process.
    pub scratch: PathBuf,
    pub host: Arc<Host>,
    /// Whether the sandbox confines every process that is started here.
    pub is_sandboxed: bool,
    pub secrets: Mask,
    /// Replaces `root`, `home` and `scratch`, which differ from one attempt to the next.
    pub paths: Mask,
    /// The user's own programs, which every process here may run.
    pub(super) programs: BTreeMap<String, PathBuf>,
    pub tracker: Tracker,
    /// What each command in `before` has read.
    pub before: Vec<CommandAccesses>,
    /// The case's own, and the plugin's root.
    variables: BTreeMap<String, String>,
    mocks: Mocks,
    _removal: TempDir,
}

impl Workspace {
    pub fn new(host: &Arc<Host>) -> Result<Self> {
        Self::named("workspace", host)
    }

    /// A workspace whose working directory is called `name`.
    pub fn named(name: &str, host: &Arc<Host>) -> Result<Self> {
        let (parent, is_sandboxed) = (host.temporary_folder(), host.sandbox()?.is_some());
        let create = || {
            let removal = tempfile::Builder::new().prefix("skilltest-").tempdir_in(&parent)?;
            let scratch = removal.path().to_owned();
            let (root, home) = (scratch.join("work").join(name), scratch.join("home"));
            [&scratch.join("work"), &root, &home, &scratch.join("tmp")]
                .into_iter()
                .try_for_each(fs::create_dir)?;
            // Agents search for skills up to the nearest git root. This makes that the workspace.
            for folder in [".git", ".git/objects", ".git/refs"] {
                fs::create_dir(root.join(folder))?;
            }
            fs::write(root.join(".git/HEAD"), FIRST_HEAD)?;
            let paths = Mask::of_paths([&root, &home, &scratch]);
            Ok::<_, std::io::Error>(Self {
                root,
                home,
                scratch,
                host: Arc::clone(host),
                is_sandboxed,
                paths,
                secrets: host.project.secrets.clone(),
                tracker: Tracker::default(),
                before: Vec::new(),
                variables: BTreeMap::new(),
                programs: BTreeMap::new(),
                mocks: Mocks::default(),
                _removal: removal,
            })
        };
        create().or_cannot("create a workspace in", &parent)
    }

    /// An empty workspace with the variables and the programs of `inputs`.
    pub fn without_files(inputs: &Inputs, host: &Arc<Host>) -> Result<Self> {
        Self::new(host)?.suited_to(inputs).with_programs(inputs.programs.clone())
    }

    /// It runs none of the commands in `before`.
    pub fn staged(self, inputs: &Inputs, mocks: &[Mock]) -> Result<Self> {
        self.filled(inputs)?.with_mocks(inputs, mocks)
    }

    pub(super) fn filled(self, inputs: &Inputs) -> Result<Self> {
        inputs.write(&self.root)?;
        let tracker = Tracker::start(&self.root, inputs, self.host.has_access_times());
        Ok(Self { tracker, ..self }.suited_to(inputs))
    }

    pub(super) fn with_mocks(self, inputs: &Inputs, mocks: &[Mock]) -> Result<Self> {
        let wrapped = |(name, path): (&String, &PathBuf)| {
            Ok((name.clone(), wrapper(name, path, &self.root, &self.scratch)?))
        };
        let programs = inputs.programs.iter().map(wrapped).collect::<Result<_>>()?;
        let mocks = Mocks::start(mocks, &programs, &self.scratch, &self.home)?;
        Ok(Self { mocks, programs: inputs.programs.clone(), ..self })
    }

    /// Gives it the variables of `inputs`, and has it hide their secrets.
    fn suited_to(mut self, inputs: &Inputs) -> Self {
        let environment = &self.host.project.environment;
        let passed = inputs.passed_variables.iter().flat_map(|names| environment.matching(names));
        self.variables = passed.map(|(name, value)| (name.into(), value.into())).collect();
        self.variables.extend(inputs.variables.clone());
        self.variables.extend(
            inputs
                .plugin
                .as_ref()
                .map(|_| (PLUGIN_ROOT.to_owned(), self.root.join(PLUGIN).display().to_string())),
        );
        self.secrets = inputs.secrets.clone();
        self
    }

    /// `text` with placeholders for the secrets and for this workspace's paths.
    pub fn masked(&self, text: &str) -> String {
        self.secrets.text(&self.paths.text(text)).into_owned()
    }

    /// Puts the user's `programs` on `PATH` for checks, whose calls need no log.
    pub(super) fn with_programs(self, programs: BTreeMap<String, PathBuf>) -> Result<Self> {
        let plain = |(name, path): (&String, &PathBuf)| {
            (name.clone(), format!("exec {} \"$@\"\n", shell_literal(&path.to_string_lossy())))
        };
        let scripts = programs.iter().map(plain).collect();
        Ok(Self {
            mocks: Mocks::start(&[], &scripts, &self.scratch, &self.home)?,
            programs,
            ..self
        })
    }

    /// `text` with this workspace's paths in place of their placeholders.
    pub(super) fn unmasked(&self, text: &str) -> String {
        let paths = [(ROOT, &self.root), (HOME, &self.home), (TEMP, &self.scratch)];
        paths
            .iter()
            .fold(text.to_owned(), |text, (name, path)| text.replace(name, &path.to_string_lossy()))
    }

    /// The workspace of an agent that has ended, as checks get it: without its mocks and its home.
    pub fn vacated(self) -> Result<Self> {
        let home =
            tempfile::tempdir_in(&self.scratch).or_cannot("create a folder in", &self.scratch)?;
        let programs = self.programs.clone();
        Self { home: home.keep(), ..self }.with_programs(programs)
    }

    /// Fails if the disk is full, since the agent of `transcript` may then have been unable to write.
    pub fn check_room(&self, transcript: &Transcript) -> Result<()> {
        // A program that runs out of room may remove its half-written file, and so leave some.
        let is_complaint =
            |text: &str| text.contains("ENOSPC") || text.contains("No space left on device");
        let has_complained = transcript.calls().any(|call| is_complaint(&call.output))
            || is_complaint(&transcript.stderr);
        let probe = vec![0; if has_complained { 32 << 20 } else { 16 << 10 }];
        tempfile::tempfile_in(&self.scratch).and_then(|mut file| file.write_all(&probe)).map_err(
            |error| {
                let folder = self.host.temporary_folder();
                Problem::new(format!(
                    "the agent had no room to write in `{}`: {error}",
                    folder.display()
                ))
                .note("free some space, or set `TMPDIR` to another disk")
            },
        )
    }

    /// Each call of a mock so far: its name, then its arguments.
    pub fn mock_calls(&self) -> Result<Vec<Vec<String>>> {
        self.mocks.calls(&self.paths, self.host.settings.max_transcript_bytes)
    }

    /// A minimal environment, plus the user's variables that `env_passthrough` and `more` name.
    pub fn environment(&self, more: &[&str]) -> BTreeMap<String, String> {
        let passed = self.host.settings.env_passthrough.iter().map(String::as_str);
        let patterns = passed.chain(ESSENTIAL.iter().chain(more).copied());
        let inherited =
            patterns.flat_map(|pattern| self.host.project.environment.matching(pattern));
        let kept = inherited.filter(|(name, _)| !is_ours(name));
        let mut variables =
            BTreeMap::from_iter(kept.map(|(name, value)| (name.into(), value.into())));
        for (name, value) in
            toolchains(&self.host.project.environment).chain(self.variables.clone())
        {
            variables.entry(name).or_insert(value);
        }
        let (homes, temps): (&[&str], &[&str]) = if cfg!(windows) {
            (&["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"], &["TEMP", "TMP"])
        } else {
            (&["HOME"], &["TMPDIR"])
        };
        for (names, folder) in [(homes, &self.home), (temps, &self.scratch.join("tmp"))] {
            variables
                .extend(names.iter().map(|&name| (name.to_owned(), folder.display().to_string())));
        }
        // The fresh home has no identity, and without one git refuses to commit.
        for (name, value) in [
            ("GIT_AUTHOR_NAME", "skilltest"),
            ("GIT_COMMITTER_NAME", "skilltest"),
            ("EMAIL", "skilltest@example.com"),
        ] {
            variables.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        self.mocks.connect(&mut variables);
        variables
    }
}
