//! What the tests of one agent share. It looks for nothing and creates nothing until it is asked.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use once_cell::sync::OnceCell;

use super::obtain::agent_version::Versions;
use super::obtain::regrade::Regrade;
use super::plan::checkout::Checkouts;
use crate::agent::{Agent, profile};
use crate::check::Judge;
use crate::files::{digest, disk};
use crate::mask::Mask;
use crate::model::Budget;
use crate::problem::{Problem, Result, escape_for_terminal};
use crate::recording::Store;
use crate::retrieval::Retriever;
use crate::run::RunFolder;
use crate::settings::{AgentName, Project, RecordingMode, Settings};
use crate::statistics::MIN_CASES;
use crate::suite::{Catalogue, Found, Kind, Name, Test};
use crate::workspace::{Host, Stager};

pub(crate) struct Context {
    pub settings: Arc<Settings>,
    pub catalogue: Arc<Catalogue>,
    pub host: Arc<Host>,
    pub store: Store,
    pub retriever: Retriever,
    pub(crate) checkouts: Checkouts,
    pub(crate) versions: Versions,
    pub(crate) overrides: Arc<Overrides>,
    /// The cautions that have been printed.
    cautioned: Mutex<HashSet<String>>,
    stager: OnceCell<Stager>,
    agent: OnceCell<Result<Agent>>,
    secrets: OnceCell<Mask>,
    /// The names of the project's tests that run an agent.
    all_tests: OnceCell<Vec<Name>>,
}

/// What a command may put in place of the usual way to get attempts and verdicts.
#[derive(Default)]
pub(crate) struct Overrides {
    /// The finished run whose attempts stand in for the agent.
    pub regrade: Option<Regrade>,
    /// The key of a verdict that the judge is to be asked for again.
    pub ask_again: Option<String>,
}

impl Context {
    pub(crate) fn new(
        settings: Arc<Settings>,
        catalogue: &Arc<Catalogue>,
        overrides: &Arc<Overrides>,
    ) -> Self {
        Self {
            catalogue: Arc::clone(catalogue),
            host: Host::new(&settings),
            store: Store::of(&settings.project),
            retriever: Retriever::new(Arc::clone(catalogue)),
            checkouts: Checkouts::default(),
            versions: Versions::default(),
            overrides: Arc::clone(overrides),
            all_tests: OnceCell::new(),
            cautioned: Mutex::default(),
            stager: OnceCell::new(),
            agent: OnceCell::new(),
            secrets: OnceCell::new(),
            settings,
        }
    }

    pub fn project(&self) -> &Project {
        &self.settings.project
    }

    pub fn stager(&self) -> &Stager {
        self.stager.get_or_init(|| Stager::new(Arc::clone(&self.catalogue)))
    }

    pub fn agent(&self) -> Result<&Agent> {
        let agent = self.agent.get_or_init(|| Agent::find(&self.settings, &self.host));
        agent.as_ref().map_err(Problem::clone)
    }

    /// The project's secrets, and those that its agent gets.
    pub fn secrets(&self) -> &Mask {
        let of_agent = || self.agent().map(Agent::secrets).unwrap_or_default();
        self.secrets.get_or_init(|| self.project().secrets.with(of_agent()))
    }

    /// `model` is the one that a suite names. The setting `judge_model` wins over it.
    pub fn judge(&self, model: Option<&str>) -> Result<Judge> {
        Judge::find(
            self.settings.judging.judge_model.as_deref().or(model),
            &self.settings,
            &self.host,
        )
    }

    /// How many tests of the project run an agent, whichever of them this run has chosen. So a run of one
    /// test needs the same evidence for a regression as a run of all.
    pub fn count_tests(&self) -> usize {
        (self.all_tests().len() * self.count_entries() + self.store.count_unlisted_tests()).max(1)
    }

    /// How many skills of the project have enough cases to differ significantly from their baseline.
    pub fn count_comparisons(&self) -> usize {
        let cases = Vec::from_iter(self.all_tests().iter().filter(|name| name.kind == Kind::Eval));
        cases.chunk_by(|a, b| a.skill == b.skill).filter(|cases| cases.len() >= MIN_CASES).count()
            * self.count_entries()
    }

    fn count_entries(&self) -> usize {
        self.catalogue.settings.agents.matrix.len().max(1)
    }

    fn all_tests(&self) -> &[Name] {
        self.all_tests.get_or_init(|| {
            let mut settings = Settings::clone(&self.catalogue.settings);
            let Settings { project, discovery, .. } = &mut settings;
            let is_in_project = |tree: &mut PathBuf| {
                dunce::canonicalize(tree).is_ok_and(|tree| tree.starts_with(&project.root))
            };
            project.tree.take_if(|tree| is_in_project(tree) && discovery.evals.is_none());
            let found =
                Catalogue::discover(settings.into()).and_then(|all| Found::read(&all, None));
            found
                .unwrap_or_default()
                .tests
                .into_iter()
                .filter(Test::needs_agent)
                .map(|test| test.name)
                .collect()
        })
    }

    /// Whether this run may change the project's recordings and tallies.
    pub(crate) fn may_record(&self) -> bool {
        matches!(self.settings.run.recordings, RecordingMode::Auto | RecordingMode::Refresh)
            && self.overrides.regrade.is_none()
    }

    pub fn budget<'a>(&'a self, folder: &'a Path) -> Budget<'a> {
        Budget { folder, settings: &self.settings.budget, shard: self.settings.run.shard }
    }

    /// Prints `caution` at once, since the user may want to stop the run. Each is printed only once.
    pub(crate) fn caution(&self, test: &Test, caution: &str) {
        if self.cautioned.lock().unwrap_or_else(PoisonError::into_inner).insert(caution.to_owned())
        {
            eprintln!(
                "warning: {}: {}",
                test.name,
                escape_for_terminal(&self.secrets().message(caution))
            );
        }
    }

    /// Says where transcripts go, unless the user has chosen that or it is the agent's own model API.
    pub(crate) fn tell_of(&self, judge: &Judge, run: &RunFolder) {
        let Settings { agents, api, judging, .. } = &*self.settings;
        let own = profile(agents.agent.unwrap_or(AgentName::DEFAULT)).providers;
        if judge.provider().is_some_and(|provider| !own.contains(&provider))
            && api.provider.is_none()
            && judging.judge.is_none()
        {
            self.say_once(run, &format!("note: transcripts go to the judge, {}; `judge: agent` keeps them with the agent", judge.describe()));
        }
    }

    /// Says before the first live attempt what the sandbox cannot do here.
    pub(crate) fn tell_of_sandbox(&self, run: &RunFolder) {
        let lack = match self.host.mechanism() {
            Ok(mechanism) => {
                mechanism.and_then(|mechanism| mechanism.shortcomings()).map(|lack| lack.message)
            }
            Err(why) => Some(format!(
                "scripts and commands can read and change all that you can, since {}",
                why.message
            )),
        };
        lack.iter().for_each(|lack| {
            self.say_once(run, &format!("note: {lack}; `skilltest doctor` has the cure"))
        });
    }

    /// Once for the run, however many processes it has.
    fn say_once(&self, run: &RunFolder, line: &str) {
        let note = |said: &mut BTreeSet<String>| said.insert(digest(line));
        if disk::update_json(&run.path.join(".said.json"), note).unwrap_or(true) {
            eprintln!("{}", escape_for_terminal(&self.secrets().message(line)));
        }
    }

    /// Whether there is a file, fresh or not. A trigger can be settled without its first attempt.
    pub(crate) fn has_recording(&self, test: &Test) -> bool {
        self.settings.run.recordings != RecordingMode::Off
            && (1..=2).any(|number| self.store.path(test, number).exists())
    }
}
