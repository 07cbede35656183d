//! Where processes run: a temporary folder with the staged files and the mocks, in a sandbox.

mod answers;
mod before;
mod collect;
#[cfg(unix)]
mod descriptor;
mod folder;
mod folder_copy;
mod host;
mod ignored;
mod large_file;
mod layout;
mod lookup;
mod mcp;
mod mock;
mod mode;
mod network;
mod outside;
mod pages;
mod ports;
mod process;
mod program;
mod repository;
mod restoration;
mod sandbox;
mod script;
mod secrets;
mod servers;
mod services;
mod shell;
mod skill_words;
mod stager;
mod staging;
mod staging_sources;
mod suite_folder;
mod surroundings;
mod toolchain;
mod tracker;

pub(crate) use self::before::prepare_workspace;
pub(crate) use self::collect::collect_into;
pub(crate) use self::folder::Workspace;
pub(crate) use self::host::Host;
pub(crate) use self::layout::Layout;
pub(crate) use self::mcp::{McpEndpoint, ServerPlayer, Serving};
pub(crate) use self::mcp::{PermissionHandler, USER_SERVER, USER_TOOL};
pub(crate) use self::network::{HttpRequest, ModelApi, refusal};
pub(crate) use self::pages::{MAX_PAGES, Renderer, as_pdf, page_pictures};
pub(crate) use self::process::{Ending, Launch};
pub(crate) use self::program::{Repeater, change_in_programs, record_programs};
pub(crate) use self::restoration::{restore_shown_files, restore_workspace};
pub(crate) use self::script::{Ran, ScriptRunner, run_script_test};
pub(crate) use self::secrets::secrets_of;
pub(crate) use self::shell::{
    CommandExit, CommandUse, NETWORK, SuiteAccess, check_runnable, run_command,
};
pub(crate) use self::stager::Stager;
pub(crate) use self::surroundings::COMPONENTS;
pub(crate) use self::tracker::{Accesses, CommandAccesses, Tracker};
