//! Confines a process with Landlock, which needs no program and no namespace.

use std::path::{Path, PathBuf};
use std::{io, thread};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::workspace::sandbox::rules::Rules;

/// The oldest Landlock that we accept. Older ones let any file be truncated, and none be moved to
/// another folder.
const OLDEST: ABI = ABI::V3;

const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/ptmx",
    "/dev/pts",
];

pub(super) fn works() -> bool {
    required().handle_access(AccessFs::from_all(OLDEST)).and_then(Ruleset::create).is_ok()
}

pub(super) fn hides_sockets() -> bool {
    required().handle_access(AccessFs::ResolveUnix).is_ok()
}

pub(super) fn confine<T: Send>(
    rules: &Rules<'_>,
    spawn: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let ruleset = ruleset(rules).map_err(io::Error::other)?;
    // Landlock restricts the calling thread for good, with all that it starts, so use a new thread.
    thread::scope(|scope| {
        let confined = scope.spawn(|| {
            ruleset.restrict_self().map_err(io::Error::other)?;
            drop_capabilities()?;
            spawn()
        });
        confined.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// With root's capabilities, a process could read our environment and its keys from `/proc`.
fn drop_capabilities() -> io::Result<()> {
    let kept = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let mut sets = capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        *set &= kept;
    }
    Ok(set_capabilities(None, sets)?)
}

/// Newer kernels also stop signals to other processes, and connections to sockets and ports.
fn ruleset(rules: &Rules<'_>) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = required()
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::ResolveUnix)?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    if rules.ports.is_some() {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    let writable = rules
        .writable
        .iter()
        .map(PathBuf::as_path)
        .chain([rules.scratch])
        .chain(DEVICES.iter().map(Path::new));
    let ports = rules
        .ports
        .iter()
        .flatten()
        .map(|port| Ok::<_, RulesetError>(NetPort::new(*port, AccessNet::ConnectTcp)));
    ruleset
        .create()?
        .add_rules(path_beneath_rules(&rules.readable.paths, AccessFs::from_read(OLDEST)))?
        .add_rules(path_beneath_rules(&rules.readable.sockets, AccessFs::ResolveUnix))?
        .add_rules(path_beneath_rules(
            writable,
            AccessFs::from_all(OLDEST) | AccessFs::ResolveUnix,
        ))?
        .add_rules(ports)
}

fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}
