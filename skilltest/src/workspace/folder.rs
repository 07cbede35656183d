//! The temporary folder that one process runs in, and the bare environment that it gets.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use once_cell::sync::OnceCell;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::host::Host;
use super::mock::{Mocks, shell_literal, wrapper};
use super::network::Network;
use super::ports::{self, SCRATCH_PREFIX};
use super::suite_folder::SuiteCopy;
use super::toolchain::{self, USERS_PACKAGES};
use super::tracker::{CommandAccesses, Tracker};
use crate::attempt::{Inputs, PLUGIN, Transcript};
use crate::files::{InnerPath, disk};
use crate::mask::{Mask, PATH_PLACEHOLDERS};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::NetworkAccess;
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

/// Our start-up files for shells, and the caches that any program may fill.
const OWN_HOME_PATHS: &[&str] = &[".profile", ".zprofile", ".cache", ".npm"];

/// A socket's whole path may have only 104 bytes, and programs put theirs into `TMPDIR`.
const MAX_TMPDIR_BYTES: usize = 55;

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
    /// Masks the paths `root`, `home` and `scratch`, which differ from one attempt to the next.
    pub paths: Mask,
    /// The user's own programs, which every process here may run.
    pub(super) programs: BTreeMap<String, PathBuf>,
    pub tracker: Tracker,
    /// What each command in `before` has read.
    pub(super) before: Vec<CommandAccesses>,
    pub(super) services: Vec<RunningService>,
    /// The attempt's network, which is set up when the first process needs it.
    network: OnceCell<Network>,
    /// Prefixes of the paths in `home` that we or the agent's program write, and that are not the agent's work.
    own_home_paths: Mutex<Vec<String>>,
    /// The case's own variables, and the one that names the plugin's root.
    variables: BTreeMap<String, String>,
    mocks: Mocks,
    _removal: TempDir,
}

/// A server of the case, which ends when this is dropped.
pub(super) struct RunningService {
    /// The service's process, and whatever must be kept alive as long as it runs.
    pub _holdings: Mutex<Box<dyn Send>>,
    /// The copy of the suite's folder that the service has as `$SUITE_DIR`.
    pub suite: Option<SuiteCopy>,
}

impl Workspace {
    pub fn new(host: &Arc<Host>) -> Result<Self> {
        Self::named("workspace", host)
    }

    /// A workspace whose working directory is called `name`.
    pub fn named(name: &str, host: &Arc<Host>) -> Result<Self> {
        host.check_sandbox()?;
        let (parent, is_sandboxed) = (host.temporary_folder(), host.sandbox().is_some());
        let create = || {
            let removal = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(&parent)?;
            let scratch = removal.path().to_owned();
            let (root, home) = (scratch.join("work").join(name), scratch.join("home"));
            [&scratch.join("work"), &root, &home, &scratch.join("tmp")]
                .into_iter()
                .try_for_each(fs::create_dir)?;
            // Agents search for skills up to the nearest git root, so an empty repository stops them at the workspace.
            for folder in [".git", ".git/objects", ".git/refs"] {
                fs::create_dir(root.join(folder))?;
            }
            fs::write(root.join(".git/HEAD"), FIRST_HEAD)?;
            host.toolchains().link_into(&home)?;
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
                services: Vec::new(),
                network: OnceCell::new(),
                own_home_paths: Mutex::new(
                    OWN_HOME_PATHS.iter().map(|&path| path.to_owned()).collect(),
                ),
                variables: BTreeMap::new(),
                programs: BTreeMap::new(),
                mocks: Mocks::default(),
                _removal: removal,
            })
        };
        create().or_cannot("create a workspace in", &parent)
    }

    /// An empty workspace whose processes reach no host, whatever `network` allows.
    pub(super) fn offline(host: &Arc<Host>) -> Result<Self> {
        let access = NetworkAccess::Proxied { public: false, named: Vec::new() };
        let network = Network::new(
            &access,
            host.sandbox().map(|sandbox| &sandbox.mechanism),
            &host.project.environment,
        )?;
        Ok(Self { network: OnceCell::with_value(network), ..Self::new(host)? })
    }

    /// An empty workspace with the variables and the programs of `inputs`.
    pub fn without_files(inputs: &Inputs, host: &Arc<Host>) -> Result<Self> {
        Self::new(host)?.suited_to(inputs).with_programs(inputs.programs.clone())
    }

    /// Writes `inputs` into the workspace and starts the `mocks`. The commands in `before` are not run.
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

    /// Gives the workspace the variables of `inputs`, and masks their secrets.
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

    /// The workspace of an agent that has ended, as checks get it: without its mocks.
    pub fn for_checks(self) -> Result<Self> {
        disk::reject_symlinks(&self.home, &self.scratch)?;
        let programs = self.programs.clone();
        self.with_programs(programs)
    }

    pub fn network(&self) -> Result<&Network> {
        self.network.get_or_try_init(|| {
            let Host { settings, project, .. } = &*self.host;
            let sandbox = self.host.sandbox().map(|sandbox| &sandbox.mechanism);
            let network = Network::new(&settings.network, sandbox, &project.environment)?;
            let passed = settings
                .env_passthrough
                .iter()
                .flat_map(|names| project.environment.matching(names));
            network.allow_hosts_in(passed).map(|()| network)
        })
    }

    /// Adds to `transcript` the hosts that the workspace's processes have asked for since the last call.
    pub fn note_hosts(&self, transcript: &mut Transcript) {
        let log = self.network.get().map(Network::take_log).unwrap_or_default();
        transcript.hosts.extend(log.used);
        transcript.refused_hosts.extend(log.refused);
    }

    /// Does `work`, and also returns the ports on which it could have reached another attempt's server.
    pub fn beside_other_attempts<T>(&self, work: impl FnOnce() -> T) -> (T, BTreeSet<u16>) {
        match self.network().is_ok_and(|network| network.namespace.is_some()) {
            true => (work(), BTreeSet::new()),
            false => ports::of_other_attempts(&self.scratch, work),
        }
    }

    /// What each of the [commands that set it up](Inputs::setup_commands) has read.
    pub fn setup_accesses(&self) -> Vec<CommandAccesses> {
        let of_service = |service: &RunningService| CommandAccesses {
            in_workspace: self.tracker.accesses(),
            in_suite_folder: service.suite.as_ref().and_then(|copy| copy.tracker.accesses()),
        };
        self.before.iter().cloned().chain(self.services.iter().map(of_service)).collect()
    }

    /// Notes prefixes of paths in `home` that the agent's program writes, so that they do not count as its work.
    pub fn expect_in_home(&self, paths: impl IntoIterator<Item = String>) {
        self.own_home_paths.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
    }

    /// Whether `home` has a file that is the attempt's own work.
    pub(super) fn has_work_in_home(&self) -> bool {
        let own = self.own_home_paths.lock().unwrap_or_else(PoisonError::into_inner);
        let is_work = |found: &walkdir::DirEntry| {
            let path = InnerPath::between(&self.home, found.path());
            found.file_name() != USERS_PACKAGES
                && !path.is_some_and(|path| own.iter().any(|own| path.as_str().starts_with(own)))
        };
        WalkDir::new(&self.home)
            .follow_root_links(false)
            .into_iter()
            .filter_entry(is_work)
            .flatten()
            .any(|found| found.file_type().is_file())
    }

    /// Fails if the disk is full, since the agent of `transcript` may then have been unable to write.
    pub fn check_room(&self, transcript: &Transcript) -> Result<()> {
        // A program that fills the disk may remove its half-written file, so after a complaint the probe is larger.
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
            self.host.toolchains().variables(&self.home).chain(self.variables.clone())
        {
            variables.entry(name).or_insert(value);
        }
        let (homes, temps): (&[&str], &[&str]) = if cfg!(windows) {
            (&["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"], &["TEMP", "TMP"])
        } else {
            (&["HOME"], &["TMPDIR"])
        };
        let mut tmp = self.scratch.join("tmp");
        if tmp.as_os_str().len() > MAX_TMPDIR_BYTES
            && self.host.sandbox().is_some_and(|sandbox| sandbox.mechanism.has_private_tmp())
        {
            tmp = "/tmp".into();
        }
        for (names, folder) in [(homes, &self.home), (temps, &tmp)] {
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
        toolchain::extend_path(&mut variables, &self.home);
        self.mocks.connect(&mut variables);
        variables
    }
}
