//! Where processes run: a temporary folder with the staged files and the mocks, in a sandbox.

mod answers;
mod collect;
mod folder;
mod host;
mod mock;
mod process;
mod sandbox;
mod script;
mod stager;

pub(crate) use self::collect::collect_changes;
pub(crate) use self::folder::{Workspace, restore};
pub(crate) use self::host::Host;
pub(crate) use self::process::{Ending, Launch};
pub(crate) use self::sandbox::{Sandbox, sandbox_hint};
pub(crate) use self::script::{Ran, ScriptRunner, run_script_test};
pub(crate) use self::stager::Stager;
