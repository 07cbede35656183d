//! The sandbox on Linux: Landlock.

use std::path::Path;
use std::sync::LazyLock;
use std::{io, thread};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

/// The oldest Landlock that we accept. Older ones let any file be truncated, and none be moved to
/// another folder.
const OLDEST: ABI = ABI::V3;

pub(super) fn probe() -> Result<(), &'static str> {
    static WORKS: LazyLock<bool> = LazyLock::new(|| ruleset().is_ok());
    WORKS.then_some(()).ok_or("this kernel has no Landlock, or one that is too old")
}

pub(super) fn confine<'a, T: Send>(
    readable: impl Iterator<Item = &'a Path>,
    writable: impl Iterator<Item = &'a Path>,
    spawn: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let reading = path_beneath_rules(readable, AccessFs::from_read(OLDEST));
    let writing = path_beneath_rules(writable, AccessFs::from_all(OLDEST));
    let rules = ruleset().and_then(|rules| rules.add_rules(reading)?.add_rules(writing));
    let rules = rules.map_err(io::Error::other)?;
    // Landlock restricts the calling thread for good, with all that it starts, so use a new thread.
    thread::scope(|scope| {
        let confined = scope.spawn(|| {
            rules.restrict_self().map_err(io::Error::other)?;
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

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::Signal)?
        .create()
}
