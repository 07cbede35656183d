//! Where processes run: a temporary folder with the staged files and the mocks, in a sandbox.

mod answers;
mod collect;
mod folder;
mod hidden;
mod host;
mod ignored;
mod mock;
mod mode;
mod outside;
mod process;
mod program;
mod repository;
mod restoration;
mod sandbox;
mod script;
mod stager;
mod tracker;

pub(crate) use self::collect::{collect_into, is_empty_folder};
pub(crate) use self::folder::{PATH_PLACEHOLDERS, Workspace};
pub(crate) use self::host::Host;
pub(crate) use self::process::{Ending, Launch};
pub(crate) use self::program::{Repeater, change_in_programs, record_programs};
pub(crate) use self::restoration::{restore_files, restore_workspace};
pub(crate) use self::sandbox::{Sandbox, sandbox_hint};
pub(crate) use self::script::{Ran, ScriptRunner, run_script_test};
pub(crate) use self::stager::Stager;
pub(crate) use self::tracker::{Accesses, Tracker};
