//! `skilltest retrieve`

use clap::Args;
use json::json;

use super::exit::Exit;
use super::terminal;
use crate::engine::Engine;
use crate::problem::{Problem, Result};
use crate::retrieval::{Survey, survey_of};
use crate::settings::Sources;
use crate::suite::{Found, Skill, Task, Test};

#[derive(Args)]
pub(super) struct Retrieve {
    /// What a user would ask
    #[arg(required_unless_present_any = ["sync", "clear_index", "survey"])]
    query: Option<String>,
    /// Print JSON, one skill a line
    #[arg(long)]
    json: bool,
    /// Bring the index up to date, whatever `skills_refresh_on_startup` says
    #[arg(long)]
    sync: bool,
    /// Delete the index first
    #[arg(long)]
    clear_index: bool,
    /// Show recall against threshold, and the skills that are most easily confused
    #[arg(long, conflicts_with = "query")]
    survey: bool,
}

impl Retrieve {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let engine = Engine::new(&sources)?;
        if engine.catalogue.skills().is_empty() {
            return Err(engine.catalogue.nothing_found());
        }
        engine.catalogue.conflicts().iter().for_each(terminal::warning);
        Ok(self
            .show(&engine)
            .inspect_err(terminal::error)
            .map_or(Exit::Untested, |()| Exit::Passed))
    }

    fn show(&self, engine: &Engine) -> Result<()> {
        let (retriever, selection) = (&engine.context().retriever, &engine.settings.selection);
        if self.clear_index {
            retriever.clear_index()?;
            terminal::aside("cleared the index");
        }
        let scores = selection.skills_use_vector_search || self.survey || retriever.has_embedder();
        let needs_index = scores && (self.query.is_some() || self.survey);
        if self.sync || (needs_index && selection.skills_refresh_on_startup) {
            terminal::aside(retriever.sync()?);
        }
        if self.survey {
            let tests = Found::read(&engine.catalogue, None)?.tests;
            let survey = survey_of(retriever, &expectations(&tests, engine)?)?;
            terminal::line(if self.json { json!(survey).to_string() } else { describe(&survey) });
        }
        let Some(query) = &self.query else { return Ok(()) };
        let ranking = if scores { retriever.rank(query) } else { retriever.select(query) }?;
        if let Some(gap) = ranking.language_gap() {
            terminal::warning(&Problem::new(gap));
        }
        if !selection.skills_use_vector_search {
            terminal::aside("vector search is off, so every skill is selected");
        }
        let rounded = |similarity: f32| (f64::from(similarity) * 1e6).round() / 1e6;
        let rows = ranking.ranks.iter().map(|rank| {
            let (skill, similarity) = (&rank.skill.id, rank.similarity.map(rounded));
            json!({"skill": skill, "folder": rank.skill.folder_name(), "similarity": similarity, "selected": rank.is_selected()})
        });
        let lines = match self.json {
            true => rows.map(|row| row.to_string()).collect(),
            false => ranking.table(usize::MAX, &[]),
        };
        terminal::line(lines.join("\n"));
        Ok(())
    }
}

/// The distinct pairs of a query in the suites and a skill that it should select.
fn expectations<'a>(tests: &'a [Test], engine: &'a Engine) -> Result<Vec<(&'a str, &'a Skill)>> {
    let mut pairs: Vec<(&str, &Skill)> = Vec::new();
    for test in tests {
        match &test.task {
            Task::Trigger(trigger) if trigger.should_trigger => {
                pairs.push((&trigger.query, &test.skill))
            }
            Task::Retrieval(retrieval) => {
                for name in &retrieval.expected {
                    pairs.push((&retrieval.query, engine.catalogue.find(name)?));
                }
            }
            Task::Load(problem) => terminal::warning(problem),
            _ => {}
        }
    }
    pairs.sort_by_key(|(query, skill)| (*query, &skill.id));
    pairs.dedup_by_key(|(query, skill)| (*query, skill.id.clone()));
    Ok(pairs)
}

fn describe(survey: &Survey) -> String {
    let Survey { expectations, ranked_first, top, in_top, .. } = *survey;
    let mut text = match expectations {
        0 => "no recall to show: there are no retrieval tests and no positive triggers".to_owned(),
        _ => format!(
            "of {expectations} queries, {ranked_first} rank their skill first \
             and {in_top} in the top {top}\n\nthreshold  recall"
        ),
    };
    for recall in survey.recall.iter().filter(|_| expectations > 0) {
        let share = recall.selected as f64 / expectations as f64;
        let bar = "#".repeat((40.0 * share).round() as usize);
        text += &format!("\n{:>9.1}  {:>5.0}%  {bar}", recall.threshold, 100.0 * share);
    }
    text += "\n\nmost easily confused";
    for pair in &survey.confusable {
        text += &format!("\n{:>9.3}  {}", pair.similarity, pair.skills.join("  "));
    }
    text
}
