//! Every setting, declared once. Users write flat keys; the code gets them in parts, so that a
//! function's signature says which settings it can depend on.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use json::Value;
use serde::Deserialize;

use super::adapter::{AdapterSource, CommandAdapter};
use super::network::NetworkAccess;
use super::project::Project;
use super::values::{
    AgentName, Baseline, Dataset, Dollars, FailOn, ForceInclude, Globs, JudgeName, LintMode,
    MatrixEntry, PluginMode, Price, Provider, RecordingMode, Redactions, Runs, SandboxMode,
    Seconds, ServerList, Shard, Share, Similarity, Tools, Votes,
};
use crate::document::Limits;

/// A setting's name and its one-line help.
pub(crate) struct Key {
    pub name: &'static str,
    pub help: &'static str,
    /// The part of the settings that it belongs to.
    pub part: &'static str,
    /// Whether its flag can stand without a value.
    pub is_switch: bool,
}

/// Makes each part's type, and the keys for the file, the variables, the flags and `--help`.
macro_rules! settings {
    ($($part:ident: $Part:ident { $(#[doc = $help:literal] $name:ident: $type:ty = $default:expr,)* })*) => {
        /// Nothing changes them once [`Sources::load`](super::Sources::load) has returned them.
        #[derive(Clone)]
        pub(crate) struct Settings {
            pub project: Project,
            $(pub $part: $Part,)*
        }

        $(
            #[derive(Clone, Debug)]
            pub(crate) struct $Part {
                $(#[doc = $help] pub $name: $type,)*
            }

            impl Default for $Part {
                fn default() -> Self {
                    Self { $($name: $default,)* }
                }
            }
        )*

        pub(crate) const KEYS: &[Key] = &[$($(Key {
            name: stringify!($name),
            help: $help.trim_ascii(),
            part: stringify!($part),
            is_switch: matches!(stringify!($type).as_bytes(), b"bool"),
        },)*)*];

        impl Settings {
            pub(super) fn defaults(project: Project) -> Self {
                Self { project, $($part: $Part::default(),)* }
            }

            /// `None` if there is no such setting.
            pub(super) fn set(&mut self, name: &str, value: &Value) -> Option<json::Result<()>> {
                match name {
                    $($(stringify!($name) => {
                        Some(<$type>::deserialize(value).map(|value| self.$part.$name = value))
                    })*)*
                    _ => None,
                }
            }

            /// The JSON Schema of `skilltest.yaml`.
            #[cfg(test)]
            pub fn schema() -> Value {
                #[derive(schemars::JsonSchema)]
                #[schemars(deny_unknown_fields)]
                #[expect(dead_code)]
                struct Settings {
                    $($(#[doc = $help] $name: $type,)*)*
                }
                let mut schema = schemars::schema_for!(Settings);
                schema.remove("required");
                json::json!(schema)
            }
        }
    };
}

settings! {
    agents: AgentSettings {
        /// An agent program of your own: a mapping, or BMad's adapter or harness file
        adapter: Option<AdapterSource> = None,
        /// claude, codex, opencode, gemini, copilot, builtin, deepagents or command [default: claude for the command, none under Cargo]
        agent: Option<AgentName> = None,
        /// The agent's model
        model: Option<String> = None,
        /// Agents or models to run every test on: names, or mappings of settings
        matrix: Vec<MatrixEntry> = Vec::new(),
        /// Tools that the agent may use beyond files, the shell and skills
        allowed_tools: Vec<String> = Vec::new(),
        /// Let Claude Code write the folders that it protects, such as .claude and .vscode
        write_config: bool = false,
        /// Model calls after which an attempt is abandoned
        max_turns: Option<NonZeroU32> = None,
        /// Model calls after which a query that should not load the skill has passed
        max_negative_turns: Option<NonZeroU32> = None,
        /// Start eval cases with the skill loaded
        preload_skill: bool = false,
        /// Most of a transcript that is kept for checks and in its recording [default: 8 MiB]
        max_kept_bytes: usize = 8 << 20,
    }
    api: ApiSettings {
        /// The model API: anthropic, vertex or openai [default: the one whose variables are set]
        provider: Option<Provider> = None,
        /// Longest answer to the built-in agent or deepagents, in tokens, with its thinking [default: 16000]
        max_tokens: Option<NonZeroU32> = None,
        /// Sampling temperature for the built-in agent or deepagents
        temperature: Option<f64> = None,
        /// Dollars per million tokens, by model
        prices: BTreeMap<String, Price> = BTreeMap::new(),
    }
    judging: JudgeSettings {
        /// What grades prose checks: api or agent [default: whichever can run]
        judge: Option<JudgeName> = None,
        /// The judge's model
        judge_model: Option<String> = None,
        /// Times that the judge is asked about each check, for a majority [default: 1]
        judge_votes: Votes = Votes(1),
        /// Longest answer of the api judge, in tokens, with its thinking [default: 16000]
        judge_max_tokens: Option<NonZeroU32> = None,
        /// Sampling temperature for the api judge
        judge_temperature: Option<f64> = None,
        /// Most material shown to the judge [default: 2 MiB]
        max_judge_bytes: usize = 2 << 20,
    }
    run: RunSettings {
        /// Tests at once [default: 4]
        workers: NonZeroUsize = NonZeroUsize::new(4).unwrap(),
        /// Seconds per attempt; a case's own value wins [default: 600]
        timeout: Seconds = Seconds::new(600.0).unwrap(),
        /// Attempts per test; a case's own value wins [default: 1, and 3 for triggers]
        runs: Option<Runs> = None,
        /// Share of attempts that must load the skill [default: 0.5]
        trigger_threshold: Share = Share(0.5),
        /// Share of a case's attempts that must pass; a case's own value wins [default: 1]
        min_pass_rate: Share = Share(1.0),
        /// Share of the weight of a case's checks that must pass; a case's own value wins [default: 1]
        min_score: Share = Share(1.0),
        /// Fail an eval case if its skill never loaded [default: true]
        require_load: bool = true,
        /// Also run each case on: without (the skill), a git revision, a folder or model:NAME [default: none]
        baseline: Baseline = Baseline::None,
        /// With a baseline, also ask the judge which of the two outputs is better, without telling it which is which
        blind_comparison: bool = false,
        /// any, or new: only a confirmed regression from the baseline, or a new check, fails the run [default: any]
        fail_on: FailOn = FailOn::Any,
        /// Fail a skill's gate if the skill is significantly worse than its baseline
        fail_on_regression: bool = false,
        /// Fail a skill's gate if its pass rate gains less than this over its baseline's, from 0 to 1
        min_gain: Option<Share> = None,
        /// Make every attempt, even after a test's outcome is settled
        exact_rates: bool = false,
        /// auto, replay, refresh or off [default: auto, and replay when CI is set]
        recordings: RecordingMode = RecordingMode::Auto,
        /// Keep recordings that only edits to files have made stale, and mark them so
        keep_stale: bool = false,
        /// Count a recording that was kept over an edit as stale
        refuse_kept: bool = false,
        /// The run folder
        output: Option<PathBuf> = None,
        /// The part of the tests to run, such as 2/3; under nextest, the same as its --partition
        shard: Option<Shard> = None,
    }
    budget: BudgetSettings {
        /// Most dollars that a run may spend, all its shards together [default: 10]
        budget_usd: Dollars = Dollars(10.0),
        /// Most attempts in a run whose price is unknown [default: 200]
        max_unpriced_attempts: u32 = 200,
        /// Seconds for which an outage of a model API is waited out [default: 300]
        patience: Seconds = Seconds::new(300.0).unwrap(),
    }
    discovery: DiscoverySettings {
        /// Folders to search for skills [default: the project root]
        skills: Vec<PathBuf> = Vec::new(),
        /// Only the tests that have one of these tags
        tag: Vec<String> = Vec::new(),
        /// A suite file, or a folder of them, to use instead of searching
        evals: Option<PathBuf> = None,
    }
    staging: StagingSettings {
        /// Skills to stage beside the tested one in trigger tests: names, `siblings` or `all`
        competitors: Vec<String> = Vec::new(),
        /// Project paths to copy into each workspace [default: _bmad]
        copy: Option<Vec<String>> = None,
        /// auto or off: whether a plugin's skill is staged with its plugin
        plugin: PluginMode = PluginMode::Auto,
        /// Real MCP servers for the agent, as in .mcp.json, or the names of those that the plugin declares
        mcp_servers: ServerList = ServerList::default(),
        /// Names of files that hold answers and are never staged [default: gold files]
        hide: Globs = Globs::new(&["gold", "gold.*", "gold[-_]*.{md,txt,json,yaml,yml}", "*.gold.*"]),
    }
    processes: ProcessSettings {
        /// Variables to pass on to the agent
        env_passthrough: Vec<String> = Vec::new(),
        /// Confine agents, scripts and command checks: auto, required or off [default: auto]
        sandbox: SandboxMode = SandboxMode::Auto,
        /// What an attempt can reach besides its model: public, off, a list of hosts, or host [default: public]
        network: NetworkAccess = NetworkAccess::PUBLIC,
        /// Obey the keys in this project's files that open the sandbox, until they change
        trust: bool = false,
        /// More paths that may be read in the sandbox
        sandbox_read: Vec<PathBuf> = Vec::new(),
        /// More paths that may be written in the sandbox
        sandbox_write: Vec<PathBuf> = Vec::new(),
        /// The Python for deepagents and for scripts [default: python3]
        python: Option<PathBuf> = None,
        /// Holds `run_skill_allowlist`, the scripts that may run [default: all]
        tools: Tools = Tools::default(),
        /// Largest transcript of one attempt [default: 256 MiB]
        max_transcript_bytes: u64 = 256 << 20,
        /// Most file content collected from one attempt [default: 1 GiB]
        max_artifact_bytes: u64 = 1 << 30,
        /// Most that a Word, Excel, PowerPoint or PDF file may unpack to [default: 64 MiB]
        max_unpacked_bytes: u64 = 64 << 20,
    }
    snapshot: SnapshotSettings {
        /// Write new snapshots, besides comparing those that exist [default: only under Cargo]
        snapshots: bool = false,
        /// Where snapshots live [default: snapshots]
        snapshot_dir: Option<PathBuf> = None,
        /// Patterns to replace in snapshots, with their replacements
        redactions: Redactions = Redactions::default(),
    }
    tracking: MlflowSettings {
        /// The URL of an MLflow server to send results to
        mlflow: Option<String> = None,
        /// The MLflow experiment [default: forge-skill-eval]
        mlflow_experiment: Option<String> = None,
    }
    forge: ForgeSettings {
        /// Forge: the project that tickets belong to [default: default]
        project: Option<String> = None,
        /// Forge: a JSON file of references for the system prompt
        references: Option<PathBuf> = None,
        /// Forge: repositories for the agent to read
        repos: Vec<PathBuf> = Vec::new(),
        /// Forge: the template of the system prompt [default: system.md among the templates]
        system_prompt: Option<PathBuf> = None,
        /// Forge: a folder with a message template for each skill [default: src/forge/prompts/v1]
        templates: Option<PathBuf> = None,
        /// Forge: the skills that are given gold-prd.md as input [default: generate-spec]
        approved_prd: Vec<String> = vec!["generate-spec".to_owned()],
        /// Forge: datasets to discover as tests, each with `cases` and `criteria`
        datasets: Vec<Dataset> = Vec::new(),
        /// Forge: its config.yaml [default: devtools/test-skill/config.yaml]
        forge_config: Option<PathBuf> = None,
    }
    selection: SelectionSettings {
        /// HomeClaw's config/core.yml, to take the settings for selection from
        homeclaw_config: Option<PathBuf> = None,
        /// Selection: whether the host uses skills at all [default: true]
        use_skills: bool = true,
        /// Selection: the host's folder of skills
        skills_dir: Option<PathBuf> = None,
        /// Selection: a folder of skills under test, whose ids start with test__
        skills_test_dir: Option<PathBuf> = None,
        /// Selection: folders of skills that the host has switched off
        skills_disabled: Vec<String> = Vec::new(),
        /// Selection: choose skills by similarity, instead of taking all
        skills_use_vector_search: bool = false,
        /// Selection: bring the index up to date before use [default: true]
        skills_refresh_on_startup: bool = true,
        /// Selection: most skills that a search returns [default: 10]
        skills_max_retrieved: NonZeroUsize = NonZeroUsize::new(10).unwrap(),
        /// Selection: least similarity [default: 0.3]
        skills_similarity_threshold: Similarity = Similarity(0.3),
        /// Selection: most retrieved skills in the prompt [default: 5]
        skills_max_in_prompt: NonZeroUsize = NonZeroUsize::new(5).unwrap(),
        /// Selection: rules with `patterns` and the `folders` that they force in
        skills_force_include_rules: Vec<ForceInclude> = Vec::new(),
    }
    embedding: EmbeddingSettings {
        /// all-MiniLM-L6-v2, multilingual, or the server's model [default: all-MiniLM-L6-v2]
        embedding_model: Option<String> = None,
        /// An OpenAI-compatible server to embed with, instead of in process
        embedding_url: Option<String> = None,
        /// Where embedding models are kept [default: skilltest/models in your cache folder]
        embedding_dir: Option<PathBuf> = None,
    }
    linting: LintSettings {
        /// Whether each skill has a lint test: on, strict (warnings fail too) or off [default: on]
        lint: LintMode = LintMode::On,
        /// Lint: where hosts cut a description off [default: 1536]
        max_description_chars: usize = 1536,
        /// Lint: what a host spends on listing the skills of one folder [default: as Claude Code, by the model]
        max_listing_chars: Option<usize> = None,
    }
    reading: ReadSettings {
        /// Keys of your own in suites that are only notes for people
        note_keys: Vec<String> = Vec::new(),
        /// Largest suite file [default: 16 MiB]
        max_file_bytes: u64 = Limits::DEFAULT.bytes,
        /// Most values in a suite file, after aliases [default: 1000000]
        max_nodes: usize = Limits::DEFAULT.nodes,
        /// Deepest nesting in a suite file [default and most: 128]
        max_depth: usize = Limits::DEFAULT.depth,
    }
}

impl Settings {
    /// The files and folders that hold answers or results, wherever they are.
    pub fn answer_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let single = [
            &self.run.output,
            &self.discovery.evals,
            &self.project.export_dir,
            &self.project.command_runs,
        ];
        single.into_iter().flatten().chain(self.forge.dataset_paths())
    }

    /// The `answer_paths` and the folders of skills and runs, any of which may be outside the root.
    pub fn project_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let Project { root, snapshots, recordings, tree, cargo_runs, .. } = &self.project;
        let SelectionSettings { skills_dir, skills_test_dir, .. } = &self.selection;
        let optional = [tree, cargo_runs, skills_dir, skills_test_dir].into_iter().flatten();
        let skills = self.discovery.skills.iter().chain(self.run.baseline.folder());
        let always = [root, snapshots, recordings].into_iter();
        always.chain(optional).chain(skills).chain(self.answer_paths())
    }
}

impl AgentSettings {
    pub fn command_adapter(&self) -> Option<&CommandAdapter> {
        match &self.adapter {
            Some(AdapterSource::Inline(adapter)) => Some(adapter),
            _ => None,
        }
    }
}

impl ForgeSettings {
    pub fn dataset_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.datasets.iter().flat_map(|dataset| [&dataset.cases, &dataset.criteria])
    }
}

impl SelectionSettings {
    /// The most skills that a search selects: the smaller of the two caps.
    pub fn most_selected(&self) -> usize {
        self.skills_max_in_prompt.min(self.skills_max_retrieved).get()
    }
}
