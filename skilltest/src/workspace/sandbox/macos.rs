//! The sandbox on macOS: Seatbelt, through `sandbox-exec`. This project's tests have never run it, so
//! it has to prove itself before it is used.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::readable::ReadablePaths;
use super::rules::{Process, Rules};
pub(crate) use super::shared_network::Namespace;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::Project;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The start of every profile, in which later rules override earlier ones. Apple events, `open` and
/// launchd are denied, since each could start a process outside the sandbox.
const BASE: &str = r#"(version 1)
(allow default)
(deny appleevent-send lsopen job-creation)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny network-outbound (remote unix-socket))
"#;

/// The rules behind our proxy. Loopback is enough, since the proxy listens there and resolves names itself.
const PROXIED: &str = r#"(deny network-outbound (remote ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;
const DIRECT: &str = r#"(allow network-outbound (literal "/private/var/run/mDNSResponder"))
"#;

#[derive(Clone)]
pub(crate) struct Mechanism {
    /// The user's temporary folder. `mktemp` and system libraries write there, whatever `TMPDIR` says.
    users_tmp: Option<PathBuf>,
}

impl Mechanism {
    /// Succeeds only if an allowed write works and a forbidden one does not.
    pub fn find(_: &Project) -> Result<Self> {
        let asked = Command::new("/usr/bin/getconf").arg("DARWIN_USER_TEMP_DIR").output().ok();
        let users_tmp = asked
            .and_then(|asked| dunce::canonicalize(str::from_utf8(&asked.stdout).ok()?.trim()).ok());
        let seatbelt = Self { users_tmp };

        let parent = Path::new("/private/tmp");
        let folder = || tempfile::tempdir_in(parent).or_cannot("create a folder in", parent);
        let (inside, outside) = (folder()?, folder()?);
        let [allowed, forbidden] = [&inside, &outside].map(|folder| folder.path().join("probe"));
        let words = vec!["/usr/bin/touch".into(), allowed.clone().into(), forbidden.clone().into()];
        let process = Process { words, environment: &BTreeMap::new(), folder: inside.path() };
        let readable = &ReadablePaths::all_but(&[outside.path().to_owned()]);
        let rules = Rules {
            readable,
            writable: &[],
            scratch: inside.path(),
            ports: None,
            is_proxied: true,
        };
        let output = seatbelt.confine(&process, &rules, None, |mut command| command.output());
        let output = output.or_cannot("run", Path::new(PROGRAM))?;
        match (allowed.exists(), forbidden.exists()) {
            (true, false) => Ok(seatbelt),
            (_, true) => Err(Problem::new("Seatbelt let a forbidden write through")),
            (false, false) => {
                Err(Problem::new("Seatbelt does not start here, as inside another sandbox")
                    .note(String::from_utf8_lossy(&output.stderr).trim()))
            }
        }
    }

    pub fn name(&self) -> &'static str {
        "Seatbelt"
    }

    pub fn shortcomings(&self) -> Option<Problem> {
        Some(
            Problem::new("attempts cannot write `/tmp`, and share this machine's loopback").note(
                "macOS has no cure for that; declare servers in `services`, or set `workers: 1`",
            ),
        )
    }

    pub fn has_private_tmp(&self) -> bool {
        false
    }

    pub fn namespace(&self) -> io::Result<Option<Namespace>> {
        Ok(None)
    }

    pub(super) fn hidden_folders(&self) -> &'static [&'static str] {
        &["/tmp"]
    }

    pub(super) fn confine<T>(
        &self,
        process: &Process<'_>,
        rules: &Rules<'_>,
        _: Option<&Namespace>,
        spawn: impl FnOnce(Command) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut profile = SeatbeltProfile { text: BASE.to_owned(), parameters: Vec::new() };
        profile.text += if rules.is_proxied { PROXIED } else { DIRECT };
        if let Some(ports) = &rules.ports {
            profile.text += "(deny network-outbound (remote ip \"*:*\"))\n";
            profile.text.extend(ports.iter().map(|port| {
                format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n")
            }));
        }
        // Programs ask about each folder above their own, so metadata stays readable.
        rules.readable.hidden.iter().for_each(|path| profile.add("deny file-read-data", path));
        rules
            .readable
            .in_hidden_folders()
            .for_each(|path| profile.add("allow file-read-data", path));
        self.users_tmp.iter().for_each(|path| profile.add("allow file-write*", path));
        for path in rules.writable.iter().map(PathBuf::as_path).chain([rules.scratch]) {
            profile.add("allow file-read-data file-write* network-outbound", path);
        }

        let start = [PROGRAM.into(), "-p".into(), profile.text.into()].into_iter();
        let words =
            start.chain(profile.parameters).chain(["--".into()]).chain(process.words.clone());
        spawn(Process { words: words.collect(), ..*process }.command())
    }
}

struct SeatbeltProfile {
    text: String,
    parameters: Vec<OsString>,
}

impl SeatbeltProfile {
    /// Adds `rule` for `path`. The path is passed as a parameter, so that no file name can be read as a rule.
    fn add(&mut self, rule: &str, path: &Path) {
        let name = format!("PATH_{}", self.parameters.len());
        self.text += &format!("({rule} (subpath (param \"{name}\")))\n");
        let mut parameter = OsString::from(format!("-D{name}="));
        parameter.push(path);
        self.parameters.push(parameter);
    }
}
