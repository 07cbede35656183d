//! Confines a process with bubblewrap. All processes of an attempt get the same `/tmp`, `/dev/shm` and
//! network, and each gets its own view of the other files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{MemfdFlags, memfd_create};

use super::namespace::Namespace;
use crate::files::disk;
use crate::problem::{Problem, Result};
use crate::settings::Project;
use crate::workspace::descriptor::pass_on;
use crate::workspace::sandbox::readable::ReadablePaths;
use crate::workspace::sandbox::rules::{Process, Rules};

const APPARMOR: &str = "kernel.apparmor_restrict_unprivileged_userns";

/// The path of `bwrap`, if a trial start works.
pub(super) fn find(project: &Project) -> Result<PathBuf> {
    let program = project.find_program(Path::new("bwrap")).ok_or_else(|| {
        Problem::new("bubblewrap is not installed")
            .note("install it, as with `sudo apt install bubblewrap`")
    })?;
    let Err(error) = try_out(&program) else { return Ok(program) };
    let setting = |name: &str| {
        fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/"))).unwrap_or_default()
    };
    let cure = if setting(APPARMOR).trim() == "1" {
        format!("run `sudo sysctl {APPARMOR}=0`, or give `bwrap` an AppArmor profile")
    } else if setting("user.max_user_namespaces").trim() == "0" {
        "run `sudo sysctl user.max_user_namespaces=10000`".to_owned()
    } else {
        "it needs user namespaces; Docker allows them with `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`".to_owned()
    };
    Err(Problem::new(format!("bubblewrap does not start ({error})")).note(cure))
}

fn try_out(program: &Path) -> io::Result<()> {
    let (scratch, namespace) = (tempfile::tempdir()?, Namespace::new(program)?);
    let words = ["/bin/sh", "-c", ":"].map(Into::into).into();
    let process = Process { words, environment: &BTreeMap::new(), folder: Path::new("/") };
    let readable = &ReadablePaths::all_but(&[]);
    let rules =
        Rules { readable, writable: &[], scratch: scratch.path(), ports: None, is_proxied: true };
    let output =
        command(program, &process, &rules, Some(&namespace))?.stdin(Stdio::null()).output()?;
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr).trim()))
}

pub(super) fn command(
    program: &Path,
    process: &Process<'_>,
    rules: &Rules<'_>,
    namespace: Option<&Namespace>,
) -> io::Result<Command> {
    let mut options = BwrapOptions::default();
    // As process 1, the supervisor adopts every orphan, and they are all killed when it exits.
    for flag in ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1"] {
        options.add(flag, [""; 0]);
    }
    options.add("--cap-drop", ["ALL"]);
    mount(&mut options, rules)?;
    options.add("--chdir", [process.folder]);
    process.environment.iter().for_each(|(name, value)| options.add("--setenv", [name, value]));

    // The options go through a file, since every user can read a command line. The variables are among
    // them, since one such as `LD_PRELOAD` would act on bubblewrap itself, which is not confined.
    let mut file = fs::File::from(memfd_create("options", MemfdFlags::CLOEXEC)?);
    file.write_all(&options.0)?;
    file.rewind()?;
    let mut command = Command::new(program);
    command.env_clear().args(["--args", &file.as_raw_fd().to_string(), "--"]).args(&process.words);
    pass_on(&mut command, file.into());
    namespace.map_or(Ok(()), |namespace| namespace.join(&mut command))?;
    Ok(command)
}

fn mount(options: &mut BwrapOptions, rules: &Rules<'_>) -> io::Result<()> {
    let Rules { readable, writable, scratch, .. } = *rules;
    let [tmp, shm] = ["tmp", "shm"].map(|name| scratch.join(name));
    fs::create_dir_all(&tmp).and(fs::create_dir_all(&shm))?;
    options.add("--ro-bind", ["/", "/"]);
    options.add("--dev", ["/dev"]);
    options.add("--proc", ["/proc"]);
    options.add("--bind", [&*tmp, Path::new("/tmp")]);
    options.add("--bind", [&*shm, Path::new("/dev/shm")]);

    let is_replaced = |path: &&PathBuf| path.starts_with("/tmp") || path.starts_with("/dev");
    let is_top = |path: &&PathBuf| !readable.is_in_hidden_folder(path.parent().unwrap_or(path));
    let hidden = BTreeSet::from_iter(
        readable.hidden.iter().filter(|path| is_top(path) && !is_replaced(path)),
    );
    let (folders, files): (Vec<_>, Vec<_>) =
        hidden.into_iter().filter(|path| path.exists()).partition(|path| path.is_dir());
    folders.iter().for_each(|folder| options.add("--tmpfs", [folder]));

    // bubblewrap makes mount points in the attempt's `/tmp`, and would follow a link that an agent left there.
    let in_tmp = |path: &Path| -> io::Result<Option<PathBuf>> {
        let place = path.strip_prefix("/tmp").ok().map(|below| tmp.join(below));
        let check = |place: &PathBuf| {
            disk::reject_symlinks(place, scratch)
                .map(drop)
                .map_err(|problem| io::Error::other(problem.message))
        };
        place.iter().try_for_each(check).map(|()| place)
    };
    for (link, target) in readable.links_in_hidden_folders() {
        match in_tmp(link.parent().unwrap_or(link))? {
            // The link may be there already, from an earlier process of the attempt.
            Some(folder) => {
                drop(fs::create_dir_all(&folder).and_then(|()| {
                    symlink(target, folder.join(link.file_name().unwrap_or_default()))
                }))
            }
            None => options.add("--symlink", [target, link]),
        }
    }
    let shown = readable.in_hidden_folders().map(|path| ("--ro-bind-try", path));
    let opened = writable.iter().map(|path| ("--dev-bind-try", &**path));
    for (flag, path) in shown.chain(opened).chain([("--bind", scratch)]) {
        in_tmp(path)?;
        options.add(flag, [path, path]);
    }
    // A mount point cannot be replaced, so no link can stand here when the next process starts.
    [&tmp, &shm].iter().for_each(|folder| options.add("--bind", [folder, folder]));

    // A read-only mount does not stop a connection to a Unix socket, so each socket is mounted over.
    let is_opened = |path: &Path| writable.iter().any(|folder| path.starts_with(folder));
    let sockets = bound_sockets()
        .into_iter()
        .filter(|path| readable.allows(path) && !readable.sockets.contains(path));
    for path in sockets
        .chain(files.into_iter().cloned())
        .filter(|path| !is_opened(path) && !path.starts_with(scratch))
    {
        options.add("--ro-bind", [Path::new("/dev/null"), &path]);
    }
    let is_shown = |folder: &Path| is_opened(folder) || readable.allows(folder);
    folders
        .iter()
        .filter(|folder| !is_shown(folder))
        .for_each(|folder| options.add("--remount-ro", [folder]));
    Ok(())
}

/// The real paths of this machine's Unix sockets.
fn bound_sockets() -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let paths =
        BTreeSet::from_iter(table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])));
    let real = paths.into_iter().filter_map(|path| fs::canonicalize(path).ok());
    real.filter(|path| path.metadata().is_ok_and(|about| about.file_type().is_socket())).collect()
}

/// The options for bubblewrap, each word ended by a NUL.
#[derive(Default)]
struct BwrapOptions(Vec<u8>);

impl BwrapOptions {
    fn add(&mut self, flag: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.0.extend(flag.bytes().chain([0]));
        for value in values {
            // NULs are dropped, since one in a case's variable would start an option of its own.
            self.0.extend(value.as_ref().as_bytes().iter().filter(|byte| **byte != 0).chain(&[0]));
        }
    }
}
