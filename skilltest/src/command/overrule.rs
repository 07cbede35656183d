//! `skilltest overrule`

use clap::{ArgGroup, Args};

use super::exit::Exit;
use super::terminal;
use crate::check::Verdict;
use crate::engine::{Engine, Overrides};
use crate::problem::{Problem, Result, escape_for_terminal, list, short_list};
use crate::recording::Overruling;
use crate::run::Record;
use crate::settings::Sources;

#[derive(Args)]
#[command(group = ArgGroup::new("verdict").required(true))]
pub(super) struct Overrule {
    /// The test's name, or a part that only it has
    test: String,
    /// The check's text, or a part that only it has
    #[arg(long, value_name = "TEXT")]
    check: String,
    /// The check holds
    #[arg(long, group = "verdict", requires = "reason")]
    pass: bool,
    /// The check does not hold
    #[arg(long, group = "verdict", requires = "reason")]
    fail: bool,
    /// Instead, ask the judge again and store its answer. The agent is not run
    #[arg(long, group = "verdict", conflicts_with = "reason")]
    ask_again: bool,
    /// Why, for whoever reviews it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Which attempt, if the test makes several
    #[arg(long, value_name = "NUMBER")]
    attempt: Option<u32>,
}

impl Overrule {
    pub fn execute(&self, mut sources: Sources) -> Result<Exit> {
        sources.flags.extend(
            [("recordings", "replay"), ("baseline", "none"), ("exact_rates", "true")]
                .map(|(key, value)| (key, value.to_owned())),
        );
        let (engine, record) = self.replay(&sources, Overrides::default())?;
        let (number, verdict) = self.choose(&record)?;
        let Some(key) = verdict.key.clone() else {
            let problem = Problem::new(format!(
                "`{}` is not decided by the judge, so it cannot be overruled",
                verdict.text
            ));
            return Err(problem.note(
                "if the check is wrong, change it; if the skill is, `expect_failure` marks that",
            ));
        };
        if self.ask_again {
            return self.ask(&sources, number, verdict);
        }
        let overruling = Overruling {
            test: record.name.clone(),
            check: verdict.text.clone(),
            passed: self.pass,
            reason: self.reason.clone().unwrap_or_default(),
            key,
        };
        let file = overruling.save(&record.skill, engine.project())?;
        let mut verdict = verdict.clone();
        verdict.overrule(overruling);
        terminal::line(escape_for_terminal(&format!(
            "`{}`: {}",
            verdict.text,
            verdict.persons_word().unwrap_or_default()
        )));
        terminal::line(format!(
            "commit {}; it holds until the attempt or the check changes",
            engine.project().show_from_here(&file)
        ));
        Ok(Exit::Passed)
    }

    fn ask(&self, sources: &Sources, number: u32, earlier: &Verdict) -> Result<Exit> {
        let (engine, record) = self.replay(
            sources,
            Overrides { ask_again: earlier.key.clone(), ..Overrides::default() },
        )?;
        let mut attempts = record.attempts.iter().filter(|attempt| attempt.number == number);
        let Some(verdict) = attempts
            .find_map(|attempt| attempt.verdicts.iter().find(|verdict| verdict.key == earlier.key))
        else {
            record.first_problem().iter().for_each(terminal::error);
            return Ok(Exit::Untested);
        };
        let word = |verdict: &Verdict| {
            if verdict.person.as_ref().map_or(verdict.passed, |person| person.judge_passed) {
                "passes"
            } else {
                "fails"
            }
        };
        terminal::line(escape_for_terminal(&format!(
            "the judge said that it {}, and now says that it {}: {}",
            word(earlier),
            word(verdict),
            verdict.evidence
        )));
        verdict.persons_word().iter().for_each(|words| terminal::line(escape_for_terminal(words)));
        terminal::line(engine.totals().bill());
        Ok(Exit::Passed)
    }

    fn replay(&self, sources: &Sources, overrides: Overrides) -> Result<(Engine, Record)> {
        let engine = Engine::with_overrides(sources, overrides)?;
        let tests = engine.read()?.tests;
        let test = only(
            tests.iter().filter(|test| test.case().is_some()),
            |test| test.name.to_string(),
            &self.test,
            "case",
        );
        let test = test
            .map_err(|problem| problem.note("a case in Rust is overruled in `skilltest review`"))?;
        if let Some(reason) = engine.reason_to_skip(test) {
            let message = format!("`{}` is skipped, so it has no verdict", test.name);
            return Err(Problem::new(message).note(reason.message));
        }
        let record = engine.try_out(test)?;
        Ok((engine, record))
    }

    /// The attempt and the verdict to overrule. Of several attempts, one whose verdict the user
    /// disagrees with is chosen.
    fn choose<'a>(&self, record: &'a Record) -> Result<(u32, &'a Verdict)> {
        let attempts = record.attempts.iter().filter(|attempt| {
            !attempt.verdicts.is_empty()
                && self.attempt.is_none_or(|number| number == attempt.number)
        });
        let found = attempts.map(|attempt| {
            Ok((
                attempt.number,
                only(
                    attempt.verdicts.iter(),
                    |verdict| verdict.text.clone(),
                    &self.check,
                    "check",
                )?,
            ))
        });
        let mut found = found
            .collect::<Result<Vec<_>>>()
            .map_err(|problem| problem.notes(record.first_problem().map(|error| error.message)))?;
        if found.iter().any(|(_, verdict)| verdict.passed != self.pass) && !self.ask_again {
            found.retain(|(_, verdict)| verdict.passed != self.pass);
        }
        match found[..] {
            [only] => Ok(only),
            [] => Err(record
                .first_problem()
                .unwrap_or_else(|| Problem::new("the test has no such attempt"))),
            _ => Err(Problem::new("several attempts have this check").note(format!(
                "give `--attempt` one of {}",
                list(found.iter().map(|(number, _)| number))
            ))),
        }
    }
}

/// The item that is called `wanted`, or else the only one that has it in its name.
fn only<'a, T>(
    items: impl Iterator<Item = &'a T> + Clone,
    name: impl Fn(&T) -> String,
    wanted: &str,
    what: &str,
) -> Result<&'a T> {
    let fitting = Vec::from_iter(items.clone().filter(|item| name(item).contains(wanted)));
    match (fitting.iter().find(|item| name(item) == wanted), &fitting[..]) {
        (Some(item), _) | (_, [item]) => Ok(item),
        (_, []) => Err(Problem::new(format!("no {what} has `{wanted}` in it"))
            .note(format!("there are {}", short_list(items.map(&name))))),
        _ => Err(Problem::new(format!("more than one {what} has `{wanted}` in it"))
            .note(short_list(fitting.into_iter().map(&name)))),
    }
}
