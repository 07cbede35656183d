//! Takes one part of a skill away at a time, to see whether any case notices.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use crate::attempt::Detail;
use crate::engine::{CostRange, Engine, Forecast, Need};
use crate::problem::{Location, Problem, Result};
use crate::run::{AttemptRecord, Record, Status};
use crate::suite::{Test, Variant, sections};
use crate::tally::Trend;

pub(crate) struct Mutation<'a> {
    engine: &'a Engine,
    cases: &'a [Test],
    pub mutants: Vec<Mutant>,
    /// How each case did on the unchanged skill, by the case's name, as far as that is known yet.
    originals: HashMap<String, Record>,
    /// Held while a failure is confirmed, since all mutants share the attempts on the unchanged skill.
    confirming: Mutex<()>,
}

pub(crate) struct Mutant {
    pub skill: String,
    /// What is taken away, in words.
    pub part: String,
    pub location: Location,
    variant: Variant,
}

/// Whether the cases noticed a mutant.
pub(crate) enum MutantOutcome {
    /// The test of this name fails on the mutant. If an agent ran, this says how often the check that broke passed.
    Noticed {
        test: String,
        counts: Option<String>,
    },
    /// This many cases ran on the mutant, and none had a regression.
    Unnoticed(usize),
    Unknown(Problem),
}

/// An upper bound on what testing a mutant takes, since that stops at the first case that fails.
#[derive(Default)]
pub(crate) struct Bound {
    pub cases: usize,
    pub need: Need,
    pub cost: CostRange,
}

impl<'a> Mutation<'a> {
    /// Plans the mutants without spending anything. Replays tell which cases each mutant can affect.
    pub fn plan(engine: &'a Engine, cases: &'a [Test]) -> Result<Self> {
        let by_skill: BTreeMap<&str, &Test> =
            cases.iter().map(|case| (&*case.skill.id, case)).collect();
        let mut mutation = Self {
            engine,
            cases,
            mutants: Vec::new(),
            originals: HashMap::new(),
            confirming: Mutex::default(),
        };
        for case in by_skill.into_values() {
            mutation.mutants.extend(mutants(case, engine)?);
        }
        mutation.run_originals(|test| matches!(engine.forecast(test), Forecast::Replayed))?;
        Ok(mutation)
    }

    /// What it takes to run the cases on the skill as it is, and then on each mutant.
    pub fn bounds(&self) -> (Bound, Vec<Bound>) {
        let prices = self.engine.prices(self.cases);
        let bound = |tests: Vec<Test>| {
            let mut bound = Bound { cases: tests.len(), ..Bound::default() };
            for test in &tests {
                if let Forecast::Live(need) = self.engine.forecast(test) {
                    bound.cost += prices.estimate(test, &need);
                    bound.need += &need;
                }
            }
            bound
        };
        let originals = bound(self.unknown_originals());
        (originals, self.mutants.iter().map(|mutant| bound(self.affected(mutant))).collect())
    }

    /// Runs the cases on the skill as it is. Returns those that did not pass, and so prove nothing.
    pub fn prepare(&mut self) -> Result<Vec<&Record>> {
        self.run_originals(|_| true)?;
        let records =
            self.cases.iter().filter_map(|case| self.originals.get(&case.name.to_string()));
        Ok(records.filter(|record| record.status != Status::Passed).collect())
    }

    pub fn test(&self, mutant: &Mutant) -> MutantOutcome {
        let originals = || self.originals.values().filter(|record| record.skill == mutant.skill);
        let mut error = originals().find_map(Record::first_problem);
        if originals().all(|record| record.status != Status::Passed) {
            error.get_or_insert(Problem::new("no case passes on the skill as it is"));
        }
        let tests = self.affected(mutant);
        for test in &tests {
            match self.try_case(test) {
                Ok(record) => match record.effective_status() {
                    Status::Failed => {
                        let regression = record
                            .check_changes()
                            .into_iter()
                            .find(|check| check.trend == Trend::Regressed);
                        return MutantOutcome::Noticed {
                            test: record.name,
                            counts: regression.map(|check| check.counts()),
                        };
                    }
                    Status::Passed | Status::Skipped => {}
                    Status::Error => error = record.first_problem(),
                },
                Err(problem) => error = Some(problem),
            }
        }
        error.map_or(MutantOutcome::Unnoticed(tests.len()), MutantOutcome::Unknown)
    }

    /// Runs `test` on its mutant. A failure of an agent may be luck, so it has to be confirmed.
    fn try_case(&self, test: &Test) -> Result<Record> {
        let record = self.engine.try_out(test)?;
        if record.status != Status::Failed || !test.needs_agent() {
            return Ok(record);
        }
        let _lock = self.confirming.lock().unwrap_or_else(PoisonError::into_inner);
        self.engine.try_against_original(test)
    }

    fn unknown_originals(&self) -> Vec<Test> {
        let unknown =
            self.cases.iter().filter(|case| !self.originals.contains_key(&case.name.to_string()));
        unknown.map(|case| case.on(Variant::Original)).collect()
    }

    fn run_originals(&mut self, is_wanted: impl Fn(&Test) -> bool) -> Result<()> {
        let tests = Vec::from_iter(self.unknown_originals().into_iter().filter(is_wanted));
        let records = self.engine.try_all(&tests)?;
        self.originals.extend(records.into_iter().map(|record| (record.name.clone(), record)));
        Ok(())
    }

    /// The cases that could notice `mutant`, set to run on it. Those without an agent come first.
    fn affected(&self, mutant: &Mutant) -> Vec<Test> {
        let could_notice = |case: &&Test| {
            let original = self.originals.get(&case.name.to_string());
            original.is_none_or(|record| {
                record.status == Status::Passed
                    && record.attempts.iter().any(|attempt| mutant.may_affect(attempt, case))
            })
        };
        let cases =
            self.cases.iter().filter(|case| case.skill.id == mutant.skill).filter(could_notice);
        let mut tests: Vec<Test> = cases.map(|case| case.on(mutant.variant.clone())).collect();
        tests.sort_by_key(Test::needs_agent);
        tests
    }
}

impl Mutant {
    /// Whether an attempt on the skill as it is may have depended on this part.
    fn may_affect(&self, attempt: &AttemptRecord, case: &Test) -> bool {
        let may_have_loaded = attempt.detail < Detail::Loads
            || attempt.skills_loaded.contains(&case.skill.staged_name());
        match &self.variant {
            Variant::Edited { content: None, .. } if !case.needs_agent() => true,
            Variant::Edited { file, content: None } => !attempt
                .unused_files
                .as_ref()
                .is_some_and(|unused| unused.contains(&file.to_string())),
            _ => case.needs_agent() && may_have_loaded,
        }
    }
}

fn mutants(case: &Test, engine: &Engine) -> Result<Vec<Mutant>> {
    let (skill, project) = (&case.skill, engine.project());
    let (name, text) = skill.instructions(project)?;
    let mut mutants = Vec::new();
    let mut add = |part, location, file, content| {
        let variant = Variant::Edited { file, content };
        mutants.push(Mutant { skill: skill.id.clone(), part, location, variant });
    };
    for section in sections(&text) {
        let part = match section.heading {
            "" => "the text before the first heading".to_owned(),
            heading => format!("the section `{heading}`"),
        };
        let rest = [&text[..section.bytes.start], &text[section.bytes.end..]].concat();
        let location = Location::line(project.show(&skill.file), section.line);
        add(part, location, name.clone(), Some(rest));
    }
    for file in engine.context().stager().bundle(case)? {
        let location = Location::file(project.show(&file.under(&skill.folder)));
        add(format!("the file `{file}`"), location, file, None);
    }
    Ok(mutants)
}
