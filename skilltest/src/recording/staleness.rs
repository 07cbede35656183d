//! What has changed since a recording was made.

use std::collections::BTreeSet;

use super::content::Recording;
use super::fingerprint::Fingerprint;
use super::old_formats::Converted;
use super::reads::{StagedNow, hash};
use crate::agent::{Job, profile};
use crate::attempt::{PLUGIN, SKILLS};
use crate::files::digest;
use crate::problem::Result;
use crate::settings::{Settings, is_same_value};
use crate::suite::SuiteCommand;

/// All that an attempt would start from now.
#[derive(Clone, Copy)]
pub(crate) struct CurrentInputs<'a> {
    pub fingerprint: &'a Fingerprint,
    pub job: &'a Job<'a>,
    pub staged: StagedNow<'a>,
    pub settings: &'a Settings,
}

/// What has changed since a recording was made. The recording is fresh if both lists are empty.
pub(crate) struct Staleness {
    /// Edits to files.
    pub edits: Vec<String>,
    pub others: Vec<String>,
}

impl Staleness {
    pub fn all(self) -> Vec<String> {
        [self.others, self.edits].concat()
    }
}

impl<'a> CurrentInputs<'a> {
    pub fn staleness(self, recording: &Recording) -> Result<Staleness> {
        let show = |path: &str| self.show(path);
        let mut edits = match (&recording.reads, &recording.converted) {
            (Some(reads), _) => reads.edits_to(&reads.now(self.staged)?, show),
            (None, Some(converted)) => {
                converted.edits(recording.agent, self.job, self.staged.inputs, show)?
            }
            (None, None) => vec!["it does not say which files were read".to_owned()],
        };
        for (reads, command) in recording.before_reads.iter().zip(self.commands_with_folder()) {
            edits.extend(reads.edits_in_suite(command, self.staged.skill, self.staged.host)?);
        }
        Ok(Staleness { edits, others: self.other_changes(recording) })
    }

    /// The edits to the files of the skill alone, for when the rest of the test is not known.
    pub fn edits_to_skill(self, recording: &Recording) -> Result<Vec<String>> {
        let reads = recording
            .reads
            .clone()
            .unwrap_or_default()
            .below(&[&self.skill_folder(), &format!("{PLUGIN}/")]);
        Ok(reads.edits_to(&reads.now(self.staged)?, |path| self.show(path)))
    }

    fn skill_folder(self) -> String {
        format!("{SKILLS}/{}/", self.staged.skill.staged_name())
    }

    /// A staged `path` as the user knows it.
    fn show(self, path: &str) -> String {
        match path.strip_prefix(PLUGIN) {
            Some(inside) => format!("<plugin>{inside}"),
            None => path
                .strip_prefix(&self.skill_folder())
                .filter(|inside| !inside.is_empty())
                .unwrap_or(path)
                .to_owned(),
        }
    }

    /// Updates `recording` to match the current files, and notes the `edits` in its `kept_over`.
    pub fn keep(self, recording: &mut Recording, edits: Vec<String>) -> Result<()> {
        if let Some(reads) = &mut recording.reads {
            *reads = reads.now(self.staged)?;
        }
        if let Some(converted) = &mut recording.converted {
            converted.keep(self.job, self.staged.inputs)?;
        }
        for (reads, command) in recording.before_reads.iter_mut().zip(self.commands_with_folder()) {
            *reads = reads.now_in_suite(command, self.staged.skill, self.staged.host)?;
        }
        recording.kept_over.extend(edits);
        Ok(())
    }

    /// A hash of the inputs that the judge is shown, whether the agent has read them or not.
    pub fn judged_inputs(self) -> Result<Option<String>> {
        let declared = self.staged.inputs.files.iter().filter(|(_, input)| input.is_declared());
        let all: String = declared
            .map(|(path, input)| Ok(format!("{path}{}", hash(input.entry()?))))
            .collect::<Result<_>>()?;
        Ok((!all.is_empty()).then(|| digest(all)))
    }

    /// The commands in `before` that get `$SUITE_DIR`.
    fn commands_with_folder(self) -> impl Iterator<Item = &'a SuiteCommand> {
        self.staged.inputs.setup_commands().filter(|command| command.uses_folder())
    }

    /// Describes the changes other than file edits. An agent, model or variable that the user has
    /// not set is not compared, so that a machine without them can replay the recording.
    fn other_changes(self, recording: &Recording) -> Vec<String> {
        let Self { fingerprint: now, job, settings, .. } = self;
        let skill = &*self.staged.skill.staged_name();
        let mut changes = match recording.converted {
            Some(_) => {
                recording.fingerprint.changes_to(&Converted::fingerprint(now, self.staged.inputs))
            }
            None => recording.fingerprint.changes_to(now),
        };
        let Some(recorded) = recording.agent else { return changes };
        if let Some(agent) = settings.agents.agent.filter(|agent| *agent != recorded) {
            changes.push(format!("the agent is `{agent}`, and was `{recorded}`"));
        }
        if let Some(model) = job.model.filter(|model| !recording.is_of_model(model, settings)) {
            let was = recording.model.as_deref().or(recording.transcript.model.as_deref());
            changes.push(format!("the model is `{model}`, and was `{}`", was.unwrap_or("unknown")));
        }
        if let (Some(was), Some(now)) = (recording.provider, settings.api.provider)
            && was != now
        {
            changes.push(format!("the provider is `{now}`, and was `{was}`"));
        }
        if now.invokes_skill
            && !recording.fingerprint.invokes_skill
            && !recording.transcript.has_loaded(skill)
        {
            changes.push("the skill is now preloaded, and was never loaded".to_owned());
        }
        if recording.fingerprint.invokes_skill && !now.invokes_skill {
            changes.push("the skill was preloaded, and no longer is".to_owned());
        }
        let profile = profile(recorded);
        changes.extend(
            recording
                .converted
                .as_ref()
                .and_then(|_| Converted::flaw(recorded, &recording.transcript)),
        );
        if recording.transcript.seconds > job.timeout.0.as_secs_f64() {
            changes.push(format!(
                "it took {:.1} s, and `timeout` is now {}",
                recording.transcript.seconds, job.timeout
            ));
        }
        if settings.run.refuse_kept && !recording.kept_over.is_empty() {
            changes.push("it was kept over an edit, and `refuse_kept` is on".to_owned());
        }
        if let Some(recorded) = &recording.variables {
            let changed = profile
                .noticed_variables(settings, self.staged.inputs)
                .into_iter()
                .filter(|(name, hash)| !is_same_value(recorded.get(name), hash));
            changes.extend(changed.map(|(name, _)| format!("the variable `{name}` changed")));
        }
        if profile.uses_retrieval && recording.fingerprint.selection != now.selection {
            changes.push("the skills or settings that vector search goes by changed".to_owned());
        }
        let noticed = profile.noticed_settings(settings);
        let keys: BTreeSet<&String> = noticed.keys().chain(recording.settings.keys()).collect();
        let is_adopted = |key: &str| key == "adapter" && !noticed.contains_key(key);
        for key in keys {
            if noticed.get(key) != recording.settings.get(key) && !is_adopted(key) {
                changes.push(format!("the setting `{key}` changed"));
            }
        }
        changes
    }
}
