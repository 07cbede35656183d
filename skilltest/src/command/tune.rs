//! `skilltest tune`

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use similar::TextDiff;

use super::exit::Exit;
use super::selection::{Filter, engine_for};
use super::terminal;
use crate::agent::profile;
use crate::experiment::{Candidate, Tuning};
use crate::problem::{OrProblem, Problem, Result, count, short_list};
use crate::settings::{Project, Sources};
use crate::suite::{Kind, Test, with_description};
use crate::tally::Trend;

#[derive(Args)]
pub(super) struct Tune {
    /// The skill, by its name or folder [default: the project's only one with trigger queries]
    path: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Most descriptions to try
    #[arg(long, default_value_t = 5, value_name = "NUMBER")]
    rounds: usize,
    /// Put the best description into SKILL.md
    #[arg(long)]
    write: bool,
}

impl Tune {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let engine = engine_for(self.path.as_deref(), sources)?;
        let is_trigger = |test: &Test| test.name.kind == Kind::Trigger && !test.skill.is_absent();
        let triggers = self.filter.readable(&engine, is_trigger)?;
        let skills = BTreeSet::from_iter(triggers.iter().map(|test| &test.skill.id));
        if skills.len() > 1 {
            return Err(Problem::new("which skill is to be tuned?")
                .note(format!("give the folder of one of {}", short_list(skills))));
        }
        let mut agents = engine.contexts().into_iter().map(|context| context.settings.agents.agent);
        if let Some(why) = agents.find_map(|agent| profile(agent?).ignores_descriptions) {
            terminal::warning(&Problem::new(format!("{why}, so none can do better there")));
        }
        if engine.settings.selection.skills_use_vector_search {
            let message = "vector search goes by the description as it is, \
                           so only the agent's choice among the selected skills is tuned";
            terminal::warning(&Problem::new(message));
        }
        let mut tuning = Tuning::split(&engine, &triggers)?;
        let (training, held_out) = (count(tuning.training.len(), "query"), tuning.held_out.len());
        terminal::line(format_args!("{training} to learn from, and {held_out} held out\n"));
        let search = self.search(&mut tuning);
        if !tuning.candidates.is_empty() {
            self.conclude(&tuning, engine.project())?;
        }
        terminal::closing_lines(&engine);
        Ok(search.inspect_err(terminal::error).map_or(Exit::Untested, |()| Exit::Passed))
    }

    fn search(&self, tuning: &mut Tuning<'_>) -> Result<()> {
        let show = |name: &str, Candidate { training, held_out, .. }: &Candidate| {
            terminal::line(format_args!(
                "{name:<11} training {} of {}, held out {} of {}",
                training.hits, training.of, held_out.hits, held_out.of
            ));
        };
        show("original", tuning.score_original()?);
        for round in 1..=self.rounds {
            let Some(candidate) = tuning.round()? else {
                terminal::line("no training query is left that fails");
                break;
            };
            show(&format!("proposal {round}"), candidate);
        }
        Ok(())
    }

    fn conclude(&self, tuning: &Tuning<'_>, project: &Project) -> Result<()> {
        let (original, file) = (&tuning.candidates[0], &tuning.skill.file);
        let Some(winner) = tuning.winner() else {
            terminal::heading("nothing beat the original on the held-out queries");
            return Ok(());
        };
        let name = project.show(file);
        let diff = TextDiff::from_lines(&original.text, &winner.text);
        terminal::diff(&diff.unified_diff().context_radius(1).header(&name, &name).to_string());
        let (before, after) = (original.held_out, winner.held_out);
        terminal::heading(format_args!("held out: {before} before, {after} after"));
        let changes = tuning.changes(winner);
        let attempts: u32 = changes.iter().map(|change| change.old.of + change.new.of).sum();
        let confirmed = changes.iter().filter(|change| change.trend == Trend::Fixed).count();
        terminal::line(format_args!(
            "that rests on {}, which confirm the gain for {}; a higher `--runs` gives more",
            count(attempts as usize, "attempt"),
            count(confirmed, "query")
        ));
        if !self.write {
            let hint = "pass `--write` to apply it; the scores are recorded, so that costs nothing";
            terminal::line(hint);
            return Ok(());
        }
        let now = std::fs::read_to_string(file).or_cannot("read", file)?;
        let (bom, rest) = now.split_at(now.len() - now.trim_start_matches('\u{feff}').len());
        let changed = Problem::new(format!("`{name}` has changed meanwhile"));
        let rewritten = with_description(rest, &winner.description)
            .filter(|_| rest.replace("\r\n", "\n") == original.text)
            .ok_or(changed.note("apply the diff yourself"))?;
        // Written in place rather than replaced, so that a symlink stays a symlink.
        std::fs::write(file, format!("{bom}{rewritten}")).or_cannot("write", file)?;
        terminal::line(format_args!("wrote {name}"));
        Ok(())
    }
}
