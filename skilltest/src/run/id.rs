//! The id of a run. All processes of one run must work out the same one, each by itself.

use jiff::Timestamp;

use crate::settings::{Frontend, Project};
use crate::suite::slug;

pub(super) fn of_run(project: &Project) -> String {
    let under_cargo =
        |name| project.environment.get(name).filter(|_| project.frontend == Frontend::Cargo);
    if let Some(id) = project.environment.get("SKILLTEST_RUN_ID").or(under_cargo("NEXTEST_RUN_ID"))
    {
        return slug(id);
    }
    let cargo = under_cargo("CARGO").and_then(|_| parent_cargo());
    let (started, process) = cargo.unwrap_or_else(|| (Timestamp::now(), std::process::id()));
    format!("{}-{process}", started.strftime("%Y%m%d-%H%M%S"))
}

/// The current time, to the second.
pub(crate) fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// The start time and process id of our parent, if it is cargo. The test binaries of one
/// `cargo test` have nothing else in common.
#[cfg(target_os = "linux")]
fn parent_cargo() -> Option<(Timestamp, u32)> {
    let parent = std::os::unix::process::parent_id();
    let stat = std::fs::read_to_string(format!("/proc/{parent}/stat")).ok()?;
    let ticks: u64 = stat.split_once(" (cargo) ")?.1.split(' ').nth(19)?.parse().ok()?;
    let system = std::fs::read_to_string("/proc/stat").ok()?;
    let boot: u64 = system.lines().find_map(|line| line.strip_prefix("btime "))?.parse().ok()?;
    let seconds = boot + ticks / rustix::param::clock_ticks_per_second();
    Some((Timestamp::from_second(seconds.try_into().ok()?).ok()?, parent))
}

#[cfg(not(target_os = "linux"))]
fn parent_cargo() -> Option<(Timestamp, u32)> {
    None
}
