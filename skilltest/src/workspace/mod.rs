//! Where processes run: a temporary folder with the staged files and the mocks, in a sandbox.

mod answers;
mod fakes;
mod folder;
mod process;
mod sandbox;
mod script;
mod stager;

pub(crate) use self::folder::Workspace;
pub(crate) use self::process::{Ending, Launch};
pub(crate) use self::sandbox::Sandbox;
pub(crate) use self::script::{Ran, ScriptRunner};
pub(crate) use self::stager::Stager;
