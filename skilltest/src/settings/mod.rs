//! Everything that the user configures, read once: flags, then variables, then `skilltest.yaml`.

mod adapter;
mod bmad;
mod cargo;
mod environment;
mod forge;
mod homeclaw;
mod layers;
mod matrix;
mod place;
mod portable;
mod project;
mod secrets;
mod sources;
mod table;
mod values;

pub(crate) use self::adapter::{CommandAdapter, Format, LoadSignal};
pub(crate) use self::environment::Environment;
pub(crate) use self::forge::ForgeCommand;
pub(crate) use self::matrix::matrix_settings;
pub(crate) use self::portable::portable_variables;
pub(crate) use self::project::{Frontend, PRIVATE_DIR, Project, SETTINGS_FILE};
pub(crate) use self::secrets::{Mask, is_secret_name};
pub(crate) use self::sources::{Flags, Sources};
pub(crate) use self::table::{
    AgentSettings, ApiSettings, BudgetSettings, EmbeddingSettings, ForgeSettings, JudgeSettings,
    KEYS, LintSettings, MlflowSettings, ProcessSettings, RunSettings, SelectionSettings, Settings,
    SnapshotSettings,
};
pub(crate) use self::values::{
    AgentName, Baseline, Dataset, Dollars, FailOn, Globs, JudgeName, LintMode, PluginMode, Price,
    Provider, RecordingMode, Redactions, Runs, SandboxMode, Seconds, Shard, Share,
};
