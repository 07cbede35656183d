//! Everything that the user configures, read once: flags, then variables, then `skilltest.yaml`.

mod adapter;
mod bmad;
mod cargo;
mod environment;
mod forge;
mod homeclaw;
mod layers;
mod matrix;
mod members;
mod network;
mod place;
mod portable;
mod project;
mod requests;
mod rust_source;
mod secrets;
mod sources;
mod table;
mod trust;
mod values;

pub(crate) use self::adapter::{CommandAdapter, Format, LoadSignal};
pub(crate) use self::cargo::{CargoWorkspace, depends_on_us};
pub(crate) use self::environment::Environment;
pub(crate) use self::forge::ForgeCommand;
pub(crate) use self::matrix::matrix_settings;
pub(crate) use self::members::Members;
pub(crate) use self::network::{HostName, NetworkAccess};
pub(crate) use self::portable::{is_credential_name, is_same_value, portable_variables};
pub(crate) use self::project::{Frontend, PRIVATE_DIR, Project, SETTINGS_FILE};
pub(crate) use self::rust_source::has_function_with_result;
pub(crate) use self::secrets::{
    MAX_PRIVATE_FILE_BYTES, is_ours, secrets_in_file, secrets_in_login, secrets_in_variables,
};
pub(crate) use self::sources::{Flags, Sources};
pub(crate) use self::table::{
    AgentSettings, ApiSettings, BudgetSettings, EmbeddingSettings, ForgeSettings, JudgeSettings,
    KEYS, Key, LintSettings, MlflowSettings, ProcessSettings, RunSettings, SelectionSettings,
    Settings, SnapshotSettings,
};
pub(crate) use self::values::{
    AgentName, Baseline, Dataset, Dollars, FailOn, JudgeName, LintMode, PluginMode, Price,
    Provider, RecordingMode, Redactions, Runs, SandboxMode, Seconds, Shard, Share,
};
