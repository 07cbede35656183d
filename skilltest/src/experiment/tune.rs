//! Looks for a description that triggers better, and scores it on held-out queries.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use json::json;

use crate::document::{json_objects, split_frontmatter};
use crate::engine::{Advice, Engine};
use crate::files::{InnerPath, digest};
use crate::problem::{Problem, Result, count, shorten};
use crate::run::{Record, Status};
use crate::statistics::Rate;
use crate::suite::{Skill, Task, Test, Variant, with_description};
use crate::tally::{CheckChange, Tally};

/// The share of the queries that the proposing model never sees.
const HELD_OUT: f64 = 0.4;

/// The specification's limit on the length of a description.
const MAX_CHARS: usize = 1024;

const SYSTEM: &str = r#"You improve the description of an Agent Skill. An agent sees only a skill's name and description when it decides whether to load the skill for a user's request.

Write a description that says what the skill does and when to use it, so that the requests listed go the right way. Describe kinds of request, and do not list these ones: the description will be tested on others. Stay true to the skill, and under 600 characters.

Answer with one JSON object and nothing else: {"description": "..."}"#;

pub(crate) struct Tuning<'a> {
    engine: &'a Engine,
    pub skill: Arc<Skill>,
    file: InnerPath,
    pub training: Vec<&'a Test>,
    pub held_out: Vec<&'a Test>,
    /// The descriptions that have been scored. The original comes first.
    pub candidates: Vec<Candidate>,
}

pub(crate) struct Candidate {
    pub description: String,
    /// The whole `SKILL.md`.
    pub text: String,
    pub training: Rate,
    pub held_out: Rate,
    /// The training queries that went wrong, each with whether it should load the skill.
    failures: BTreeSet<(bool, String)>,
    /// The tallies of the held-out queries.
    tallies: Vec<Tally>,
}

impl<'a> Tuning<'a> {
    /// Splits one skill's `triggers` into training and held-out queries. This spends nothing.
    pub fn split(engine: &'a Engine, triggers: &'a [Test]) -> Result<Self> {
        let skill = Arc::clone(&triggers[0].skill);
        skill.frontmatter.as_ref().map_err(Problem::clone)?;
        let (mut hidden, mut labels) = (BTreeSet::new(), [BTreeSet::new(), BTreeSet::new()]);
        for test in triggers {
            let should = matches!(&test.task, Task::Trigger(trigger) if trigger.should_trigger);
            labels[usize::from(should)].insert(key(test));
        }
        for queries in &labels {
            if queries.len() < 2 {
                let message =
                    format!("`{}` has too few trigger queries to hold some out", skill.name);
                let hint = "it takes two that should load the skill and two that should not; \
                            ten of each are better";
                return Err(Problem::new(message).note(hint));
            }
            hidden.extend(queries.iter().take(((queries.len() as f64 * HELD_OUT) as usize).max(1)));
        }
        let (held_out, training) = triggers.iter().partition(|test| hidden.contains(&key(test)));
        let (file, _) = skill.instructions(engine.project())?;
        Ok(Self { engine, skill, file, training, held_out, candidates: Vec::new() })
    }

    pub fn score_original(&mut self) -> Result<&Candidate> {
        let (_, text) = self.skill.instructions(self.engine.project())?;
        rewrite(&text, "a trial")?;
        self.score(self.skill.description().to_owned(), text, &Variant::Original)
    }

    /// Scores one more proposal. `None` if no training query is left to learn from.
    pub fn round(&mut self) -> Result<Option<&Candidate>> {
        // Choosing by held-out scores would leak them to the model that proposes.
        let best = self.candidates.iter().rev().max_by_key(|candidate| candidate.training.hits);
        let start = best.expect("the original is scored");
        if start.failures.is_empty() {
            return Ok(None);
        }
        let description = self.propose(start)?;
        let text = rewrite(&self.candidates[0].text, &description)?;
        let variant = Variant::Edited { file: self.file.clone(), content: Some(text.clone()) };
        self.score(description, text, &variant).map(Some)
    }

    /// The earliest proposal with the best held-out score, if that beats the original's and the
    /// proposal is no worse on all queries together.
    pub fn winner(&self) -> Option<&Candidate> {
        let (original, proposals) = self.candidates.split_first()?;
        let total = |candidate: &Candidate| candidate.training.hits + candidate.held_out.hits;
        let better = proposals.iter().filter(|new| {
            new.held_out.hits > original.held_out.hits && total(new) >= total(original)
        });
        better.rev().max_by_key(|candidate| (candidate.held_out.hits, candidate.training.hits))
    }

    /// How each held-out query does with `candidate`, against the original.
    pub fn changes(&self, candidate: &Candidate) -> Vec<CheckChange> {
        let changes = candidate.tallies.iter().flat_map(|new| {
            let old = self.candidates[0].tallies.iter().find(|old| old.test == new.test);
            let test = self.held_out.iter().find(|test| test.name.to_string() == new.test);
            self.engine.compare(old, new, test.copied()).checks
        });
        changes.collect()
    }

    fn score(&mut self, description: String, text: String, on: &Variant) -> Result<&Candidate> {
        let run = |tests: &[&Test]| {
            let tests = Vec::from_iter(tests.iter().map(|test| test.on(on.clone())));
            let records = self.engine.try_all(&tests)?;
            let mut erred = records.iter().filter(|record| record.status == Status::Error);
            erred.find_map(Record::first_problem).map_or(Ok(records), |problem| {
                Err(problem.note("a description is scored only if every query could be tested"))
            })
        };
        let (training, held_out) = (run(&self.training)?, run(&self.held_out)?);
        let failures = training
            .iter()
            .filter(|record| record.status == Status::Failed)
            .filter_map(|r| Some((r.trigger.as_ref()?.should_trigger, r.prompt.clone()?)))
            .collect();
        let tallies = held_out.iter().filter_map(|record| record.tally.clone()).collect();
        let [training, held_out] = [training, held_out]
            .map(|records| Rate::of(records.iter().map(|record| record.status == Status::Passed)));
        self.candidates.push(Candidate {
            description,
            text,
            training,
            held_out,
            failures,
            tallies,
        });
        Ok(&self.candidates[self.candidates.len() - 1])
    }

    fn propose(&self, start: &Candidate) -> Result<String> {
        // Authors copy queries into their skills as examples, so drop lines with held-out ones.
        let queries = self.held_out.iter().filter_map(|test| test.prompt());
        let hidden: Vec<String> = queries.map(|query| query.trim().to_lowercase()).collect();
        let is_safe = |line: &&str| !hidden.iter().any(|query| line.to_lowercase().contains(query));
        let body = split_frontmatter(&start.text).map_or("", |(_, body)| body);
        let body = shorten(Vec::from_iter(body.lines().filter(is_safe)).join("\n").trim(), 6000);
        let mut prompt = format!("# The skill `{}`\n\n{body}\n", self.skill.name);
        let _ = write!(prompt, "\n# Its description\n\n{}\n", start.description);
        for (label, title) in [
            (true, "Requests that should load it, and do not"),
            (false, "Requests that load it, and should not"),
        ] {
            let failures = start.failures.iter().filter(|(should, _)| *should == label);
            let queries =
                Vec::from_iter(failures.map(|(_, query)| format!("- {}\n", json!(query))));
            if !queries.is_empty() {
                let _ = write!(prompt, "\n# {title}\n\n{}", queries.concat());
            }
        }
        for other in self.candidates.iter().filter(|other| !std::ptr::eq(*other, start)) {
            let (wrong, tried) = (count(other.failures.len(), "request"), &other.description);
            let _ = write!(prompt, "\n# Tried already, with {wrong} going wrong\n\n{tried}\n");
        }
        let schema = json!({
            "type": "object", "properties": {"description": {"type": "string"}},
            "required": ["description"], "additionalProperties": false,
        });
        let advice =
            Advice { system: SYSTEM, prompt: &prompt, schema: &schema, read: &description_in };
        self.engine.advise(self.training[0], &advice)
    }
}

/// Queries are split by a hash of their text, so that the split is the same for every agent and in
/// every run.
fn key(test: &Test) -> String {
    digest(test.prompt().unwrap_or_default().trim().to_lowercase())
}

fn rewrite(text: &str, description: &str) -> Result<String> {
    with_description(text, description).ok_or_else(|| {
        Problem::new("cannot rewrite the description in this frontmatter")
            .note("start a line with `description:`")
    })
}

fn description_in(answer: &str) -> Result<String> {
    let mut objects = json_objects(answer).into_iter();
    let found = objects.find_map(|object| object["description"].as_str().map(str::to_owned));
    let description = Vec::from_iter(found.unwrap_or_default().split_whitespace()).join(" ");
    match description.chars().count() {
        0 => Err(Problem::new("the model proposed no description")
            .note(format!("it said: {}", shorten(answer.trim(), 300)))),
        1..=MAX_CHARS => Ok(description),
        length => Err(Problem::new(format!(
            "the proposed description has {length} characters, and {MAX_CHARS} are allowed"
        ))),
    }
}
