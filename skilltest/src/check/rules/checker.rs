//! Applies rules to an attempt, and gives no verdict that missing evidence could change.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use once_cell::unsync::OnceCell;

use super::control::ControlRun;
use super::observation::Observation;
use super::{calls, command, files, text};
use crate::attempt::{Attempt, Gap};
use crate::check::evidence::Evidence;
use crate::check::verdict::Finding;
use crate::problem::{Problem, Result};
use crate::recording::{Reads, RealResult};
use crate::settings::Seconds;
use crate::suite::{Check, Measure, Rule, Skill, SuiteCommand, Target};
use crate::workspace::{
    CommandAccesses, CommandUse, Host, SuiteAccess, Workspace, check_runnable, restore_workspace,
    run_command,
};

pub(crate) struct RuleChecker<'a> {
    attempt: &'a Attempt,
    skill: &'a Skill,
    host: &'a Arc<Host>,
    timeout: Seconds,
    /// The workspace, restored for the first command and shared with later commands.
    restored: OnceCell<Workspace>,
    /// The indexes of the real results already used, since a repeated command has one for each run.
    used: RefCell<BTreeSet<usize>>,
    /// What the latest command has read.
    accesses: RefCell<CommandAccesses>,
}

/// The result of a single rule: a finding, or the gap that leaves the rule undecided.
enum Ruling {
    Made(Finding),
    Open(Gap),
}

impl<'a> RuleChecker<'a> {
    pub fn new(
        attempt: &'a Attempt,
        skill: &'a Skill,
        timeout: Seconds,
        host: &'a Arc<Host>,
    ) -> Self {
        Self {
            attempt,
            skill,
            host,
            timeout,
            restored: OnceCell::new(),
            used: RefCell::default(),
            accesses: RefCell::default(),
        }
    }

    /// Decides `check`, or returns `None` if it is for the judge. `real` has the results from the
    /// live workspace, and `hint` tells the user how to get a missing one.
    pub fn examine(
        &self,
        check: &Check,
        real: &[RealResult],
        hint: &str,
    ) -> Option<Result<Finding>> {
        let decide = |rule: &Rule, negated| {
            let mut fitting =
                (0..real.len()).filter(|&at| real[at].is_of(rule, negated, self.skill, self.host));
            let unused = fitting.clone().find(|&at| self.used.borrow_mut().insert(at));
            match unused.or(fitting.next_back()).map(|at| &real[at]) {
                Some(RealResult { passed: Some(passed), evidence, credit, .. }) => {
                    Ok(Finding { credit: *credit, ..Finding::new(*passed, evidence) })
                }
                Some(RealResult { evidence, .. }) => Err(Problem::new(evidence)),
                None => match self.decide(rule, negated, None)? {
                    Ruling::Made(finding) => Ok(finding),
                    Ruling::Open(gap) if gap.is_closed_live() => Err(gap.problem().note(hint)),
                    Ruling::Open(gap) => Err(gap.problem()),
                },
            }
        };
        let finding = (!matches!(check.rule, Rule::Prose))
            .then(|| combine(&check.rule, check.negated, &decide))?;
        Some(finding.map_err(|problem| problem.at(check.origin.location())))
    }

    /// The rules in `checks` that only the real workspace can decide, each with its negation and
    /// its gap. This runs no command.
    pub fn needing_real<'c>(&self, checks: &'c [Check]) -> Vec<(&'c Rule, bool, Gap)> {
        let is_at_end =
            |check: &&Check| check.after_turn.is_none_or(|turn| turn == self.attempt.user_turns());
        let leaves =
            checks.iter().filter(is_at_end).flat_map(|check| check.rule.leaves(check.negated));
        // If one command needs the real workspace, all do: it may leave a file for the next.
        let for_commands = leaves.clone().find_map(|(rule, _)| self.lacking_for(rule.command()?));
        let gap = |rule: &Rule, negated| match rule {
            Rule::Prose => None,
            _ if rule.command().is_some() => for_commands.clone(),
            _ => match self.decide(rule, negated, None) {
                Ok(Ruling::Open(gap)) => Some(gap).filter(Gap::is_closed_live),
                _ => None,
            },
        };
        leaves.filter_map(|(rule, negated)| Some((rule, negated, gap(rule, negated)?))).collect()
    }

    /// Decides the rules of `needing_real` in the `workspace` that the agent has just left.
    pub fn real_results(&self, checks: &[Check], workspace: &Workspace) -> Vec<RealResult> {
        let mut rules = self.needing_real(checks);
        // Run commands last, since they may change the files that other rules look at.
        rules.sort_by_key(|(rule, ..)| rule.command().is_some());
        let result = |(rule, negated, _): (&Rule, bool, Gap)| {
            let (passed, evidence, credit) = match self.decide(rule, negated, Some(workspace)) {
                Ok(Ruling::Made(finding)) => {
                    (Some(finding.passed), finding.evidence, finding.credit)
                }
                Ok(Ruling::Open(gap)) => (None, gap.cause(), None),
                Err(Problem { message, notes, .. }) => {
                    (None, [vec![message], notes].concat().join(": "), None)
                }
            };
            let [check, evidence] = [rule.describe(negated), evidence]
                .map(|text| workspace.secrets.message(&workspace.paths.text(&text)).into_inner());
            let reads = rule.command().and_then(|command| {
                Reads::of_command(command, &self.accesses.take(), self.skill, self.host).ok()?
            });
            RealResult { check, rule: rule.digest(negated), passed, evidence, credit, reads }
        };
        rules.into_iter().map(result).collect()
    }

    fn decide(&self, rule: &Rule, negated: bool, real: Option<&Workspace>) -> Result<Ruling> {
        let evidence =
            Evidence::new(self.attempt, self.host).for_rule(&rule.describe(negated), real);
        let seen = match rule.command() {
            Some(command) => {
                if let Some(gap) = self.lacking_for(command).filter(|_| real.is_none()) {
                    return Ok(Ruling::Open(gap));
                }
                let stdin = command::input(command, &evidence);
                self.observe_command(rule, negated, command, &stdin, real)?
            }
            None => observe(rule, negated, self.skill, &evidence)?,
        };
        // A shortened excerpt could hold half a secret, which no mask would find.
        let words = match evidence.has_shown_secret() {
            true => "the text holds a secret, so it is not shown".to_owned(),
            false => seen.words,
        };
        // Prefer a gap that the real workspace closes, since a result may be stored for that.
        let gap = evidence.into_gaps().into_iter().min_by_key(|gap| !gap.is_closed_live());
        Ok(match gap.filter(|_| !seen.is_certain) {
            Some(gap) => Ruling::Open(gap),
            None => Ruling::Made(Finding {
                credit: seen.credit,
                ..Finding::new(seen.holds == Some(!negated), words)
            }),
        })
    }

    fn observe_command(
        &self,
        rule: &Rule,
        negated: bool,
        command: &SuiteCommand,
        stdin: &str,
        real: Option<&Workspace>,
    ) -> Result<Observation> {
        let restore = || restore_workspace(self.attempt, self.host);
        let (workspace, access) = match real {
            Some(real) => (real, SuiteAccess::Tracked),
            None => (self.restored.get_or_try_init(restore)?, SuiteAccess::Direct),
        };
        check_runnable(command, workspace)?;
        let exit = run_command(command, stdin, workspace, CommandUse::Check(access), self.timeout)?;
        self.accesses.replace(exit.accesses.clone());
        let seen = command::observe(rule, negated, &exit)?;
        let Self { attempt, host, timeout, .. } = *self;
        let control = ControlRun { command, inputs: &attempt.inputs, host, timeout };
        let passes = seen.holds == Some(!negated);
        let passes_by_failing = passes && (exit.status != 0 || command::inverts(&command.text));
        // A non-zero status that the author expects needs no control run.
        let is_expected = matches!(rule, Rule::Command { status: 1.., .. }) && !negated && passes;
        if !is_expected && (passes_by_failing || exit.status != 0) {
            control.confirm(&exit, passes_by_failing)?;
        }
        Ok(seen)
    }

    fn lacking_for(&self, command: &SuiteCommand) -> Option<Gap> {
        let evidence = Evidence::new(self.attempt, self.host);
        evidence.whole_workspace(&command.text);
        command::input(command, &evidence);
        evidence.into_gaps().into_iter().next()
    }
}

/// Applies a single rule. It gets only `Evidence`, so every gap in what it reads is noted.
fn observe(
    rule: &Rule,
    negated: bool,
    skill: &Skill,
    evidence: &Evidence<'_>,
) -> Result<Observation> {
    Ok(match rule {
        Rule::Text(target, expect) => {
            let passage = match target {
                Target::File(pattern) => return files::content(pattern, expect, negated, evidence),
                Target::Output => evidence.output(),
                Target::Trace => evidence.trace(),
                Target::MockCalls => calls::server_log(evidence),
                Target::CreatedPaths => files::created_paths(evidence),
            };
            text::observe(expect, &passage)?.about(target)
        }
        Rule::Exists(pattern) => files::exists(pattern, evidence),
        Rule::Created(pattern) => files::created(pattern, evidence),
        Rule::FileCount(pattern, times) => files::how_many(pattern, times, evidence),
        Rule::AnyResult => files::any_result(evidence),
        Rule::ToolUsed(wanted) => calls::tool_used(wanted, negated, evidence)?,
        Rule::ToolOrder { calls, is_of_firsts } => {
            calls::tool_order(calls, *is_of_firsts, negated, evidence)?
        }
        Rule::RunSkill { script, must_succeed } => {
            calls::run_skill(script.as_deref(), *must_succeed, negated, evidence)
        }
        Rule::FakeCalled { program, arguments, stdin, times } => {
            calls::mock_called(program, [arguments.as_ref(), stdin.as_ref()], times, evidence)?
        }
        Rule::MocksSatisfied => calls::mocks_satisfied(evidence),
        Rule::SkillLoaded(name) => {
            calls::skill_loaded(name.as_deref().unwrap_or(&skill.staged_name()), evidence)
        }
        Rule::ScriptExit(expected) => calls::script_exit(*expected, evidence),
        Rule::Ceiling(measure, max) => {
            let taken = evidence.measure(*measure);
            let is_certain = (taken <= *max) == matches!(measure, Measure::Seconds);
            Observation {
                is_certain,
                ..Observation::so_far(taken <= *max, format!("it took {taken} {measure}"))
            }
        }
        Rule::Prose | Rule::Group { .. } | Rule::Command { .. } | Rule::Scored { .. } => {
            unreachable!("the caller deals with these")
        }
    })
}

/// Decides a rule or a group. One decisive rule settles a group, even if others are undecided.
fn combine(
    rule: &Rule,
    negated: bool,
    decide: &dyn Fn(&Rule, bool) -> Result<Finding>,
) -> Result<Finding> {
    let Rule::Group { rules, needs_all } = rule else { return decide(rule, negated) };
    // Negate each rule and not the group's result, since a rule and its negation can both fail, as
    // on a missing file.
    let findings =
        Vec::from_iter(rules.iter().map(|(rule, own)| combine(rule, *own != negated, decide)));
    let settling = *needs_all == negated;
    let rank = |finding: &Result<Finding>| match finding {
        Ok(finding) if finding.passed == settling => 0,
        Err(_) => 1,
        Ok(_) => 2,
    };
    findings.into_iter().min_by_key(rank).expect("a group is not empty")
}
