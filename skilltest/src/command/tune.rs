//! `skilltest tune`

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use similar::TextDiff;

use super::exit::Exit;
use super::selection::Filter;
use super::terminal;
use crate::agent::profile;
use crate::engine::Engine;
use crate::experiment::{Candidate, Tuning};
use crate::problem::{OrProblem, Problem, Result, count, list, shorten};
use crate::settings::{Project, Sources};
use crate::suite::{Kind, with_description};

#[derive(Args)]
pub(super) struct Tune {
    /// The skill [default: the project's only one with trigger queries]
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
        let engine = Engine::new(sources.within(self.path.as_deref()).load()?)?;
        let triggers = self
            .filter
            .readable(&engine, |test| test.name.kind == Kind::Trigger && !test.skill.is_absent())?;
        let skills = BTreeSet::from_iter(triggers.iter().map(|test| &test.skill.id));
        if skills.len() > 1 {
            return Err(Problem::new("which skill is to be tuned?")
                .note(format!("give the folder of one of {}", shorten(&list(skills), 300))));
        }
        let agents =
            engine.contexts().into_iter().filter_map(|context| context.settings.agents.agent);
        if let Some(why) = agents.filter_map(|agent| profile(agent).ignores_descriptions).next() {
            terminal::warning(&Problem::new(format!("{why}, so none can do better there")));
        }
        if engine.settings.selection.skills_use_vector_search {
            terminal::warning(&Problem::new(
                "vector search goes by the description as it is, so only the agent's choice among the selected skills is tuned",
            ));
        }
        let mut tuning = Tuning::split(&engine, &triggers)?;
        terminal::line(format_args!(
            "{} to learn from, and {} held out\n",
            count(tuning.training.len(), "query"),
            tuning.held_out.len()
        ));
        let search = self.search(&mut tuning);
        if !tuning.candidates.is_empty() {
            self.conclude(&tuning, engine.project())?;
        }
        if let Some(epilogue) = engine.epilogue() {
            terminal::line(epilogue);
        }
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
        terminal::diff(
            &TextDiff::from_lines(&original.text, &winner.text)
                .unified_diff()
                .context_radius(1)
                .header(&name, &name)
                .to_string(),
        );
        terminal::heading(format_args!(
            "held out: {} before, {} after",
            original.held_out, winner.held_out
        ));
        if !self.write {
            terminal::line(
                "pass `--write` to apply it; the scores are recorded, so that costs nothing",
            );
            return Ok(());
        }
        let now = std::fs::read_to_string(file).or_cannot("read", file)?;
        let (mark, rest) = now.split_at(now.len() - now.trim_start_matches('\u{feff}').len());
        let rewritten = with_description(rest, &winner.description)
            .filter(|_| rest.replace("\r\n", "\n") == original.text);
        let changed = || {
            Problem::new(format!("`{name}` has changed meanwhile")).note("apply the diff yourself")
        };
        // In place, so that a link stays a link.
        std::fs::write(file, mark.to_owned() + &rewritten.ok_or_else(changed)?)
            .or_cannot("write", file)?;
        terminal::line(format_args!("wrote {name}"));
        Ok(())
    }
}
