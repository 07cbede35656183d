//! Makes insta work in a body that is called for several attempts, as it does in a test that runs once.

use std::cell::RefCell;
use std::mem;
use std::sync::{Arc, Mutex, PoisonError};

use insta::{Comparator, Snapshot};
use similar::TextDiff;

use crate::engine::BodyCall;
use crate::panics;
use crate::problem::{Location, Problem, Result, shorten};
use crate::settings::Project;
use crate::suite::Test;

/// The snapshots that the body of one test asserts.
pub(super) struct BodySnapshots {
    file: String,
    /// Keeps the files of a table's rows and of a matrix's entries apart.
    suffix: String,
    /// Whether cargo-insta has told insta to go on after a mismatch.
    is_lenient: bool,
    /// The new values that insta was given to store for review. `None` before the first attempt.
    proposed: RefCell<Option<Vec<String>>>,
}

pub(super) struct Asserted {
    pub result: Result<()>,
    pub uses_insta: bool,
    pub is_left_to_insta: bool,
}

/// Stands between insta and its usual comparison.
struct WatchingComparator {
    usual: Box<dyn Comparator>,
    /// The only new values that insta may store for review. `None` allows any.
    allowed: Option<Vec<String>>,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    has_compared: bool,
    /// Each mismatch, with the snapshot's new value.
    mismatches: Vec<(Problem, String)>,
    is_stopped: bool,
}

impl BodySnapshots {
    pub fn new(test: &Test, row: Option<&str>, project: &Project) -> Self {
        Self {
            file: test.origin.file().to_owned(),
            suffix: Vec::from_iter(row.into_iter().chain(test.name.entry.as_deref())).join("+"),
            is_lenient: project.environment.is_on("INSTA_FORCE_PASS"),
            proposed: RefCell::default(),
        }
    }

    /// Calls `body`. Only the first attempt on the skill as it is can propose a snapshot; the others
    /// just pass or fail by it.
    pub fn watch(&self, call: BodyCall<'_>, body: impl FnOnce() -> Result<(), String>) -> Asserted {
        let (mut settings, seen) =
            (insta::Settings::clone_current(), Arc::<Mutex<Seen>>::default());
        let allowed =
            if call.is_baseline { Some(Vec::new()) } else { self.proposed.borrow().clone() };
        let witness = WatchingComparator {
            usual: settings.comparator().dyn_clone(),
            allowed,
            seen: Arc::clone(&seen),
        };
        settings.set_comparator(Box::new(witness));
        if !self.suffix.is_empty() {
            settings.set_snapshot_suffix(&self.suffix);
        }
        let is_repeated = call.is_repeated || !self.suffix.is_empty();
        let body = || {
            if is_repeated { insta::allow_duplicates!(body()) } else { body() }
        };
        let result = panics::catch(|| settings.bind(body))
            .and_then(|returned| returned.map_err(Problem::new));

        let Seen { has_compared, mismatches, is_stopped } =
            mem::take(&mut *seen.lock().unwrap_or_else(PoisonError::into_inner));
        let (mut problems, values): (Vec<_>, Vec<_>) = mismatches.into_iter().unzip();
        if !call.is_baseline {
            self.proposed.borrow_mut().get_or_insert(values);
        }
        let is_left_to_insta = result.is_ok() && self.is_lenient && !problems.is_empty();
        let result = match result {
            Ok(()) if is_left_to_insta => Err(problems.swap_remove(0)),
            Ok(()) => Ok(()),
            Err(_) if is_stopped => Err(problems.pop().expect("a mismatch stopped it")),
            Err(panic) => Err(self.at_users_line(panic, problems)),
        };
        Asserted { result, uses_insta: has_compared, is_left_to_insta }
    }

    /// insta panics at a line of its own source, and names the user's only in its message.
    fn at_users_line(&self, panic: Problem, mut mismatches: Vec<Problem>) -> Problem {
        if panic.message.starts_with("snapshot assertion for duplicates")
            || panic.message.contains("allow-duplicates")
        {
            return Problem::new(
                "one snapshot was given two values; where a body runs several times, name each snapshot that is not inline",
            );
        }
        let line = panic
            .message
            .strip_prefix("snapshot assertion for '")
            .and_then(|rest| rest.rsplit_once(" failed in line "));
        let Some(line) = line.and_then(|(_, line)| line.parse().ok()) else { return panic };
        let is_there = |problem: &mut Problem| {
            problem.location.as_ref().is_some_and(|at| at.line == Some(line))
        };
        let new = || {
            Problem::new("a new snapshot awaits `cargo insta review`")
                .at(Location::line(&self.file, line))
        };
        mismatches.pop_if(is_there).unwrap_or_else(new)
    }
}

impl WatchingComparator {
    fn note(&self, matches: bool, old: &Snapshot, new: &Snapshot) -> bool {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        seen.has_compared = true;
        if matches {
            return true;
        }
        let [before, after] = [old, new]
            .map(|snapshot| snapshot.as_text().map_or(String::new(), |text| format!("{text}\n")));
        let diff = TextDiff::from_lines(&before, &after).unified_diff().to_string();
        let may_propose = self.allowed.as_ref().is_none_or(|allowed| allowed.contains(&after));
        let next = if may_propose {
            "see `cargo insta review`"
        } else {
            "only the first attempt can propose a new one"
        };
        let place = Location {
            line: new.metadata().assertion_line().map(|line| line as usize),
            ..Location::file(new.metadata().source().unwrap_or_default())
        };
        let problem = Problem::new(format!(
            "a snapshot does not match; {next}\n{}",
            shorten(diff.trim_end(), 2000)
        ))
        .at(place);
        seen.mismatches.push((problem, after));
        seen.is_stopped = !may_propose;
        drop(seen);
        // Panic instead of returning: `false` would make insta write a pending snapshot, and `true` remove one.
        assert!(may_propose, "a snapshot does not match");
        false
    }
}

impl Comparator for WatchingComparator {
    fn matches(&self, old: &Snapshot, new: &Snapshot) -> bool {
        self.note(self.usual.matches(old, new), old, new)
    }

    fn matches_fully(&self, old: &Snapshot, new: &Snapshot) -> bool {
        self.note(self.usual.matches_fully(old, new), old, new)
    }

    fn dyn_clone(&self) -> Box<dyn Comparator> {
        Box::new(Self {
            usual: self.usual.dyn_clone(),
            allowed: self.allowed.clone(),
            seen: Arc::clone(&self.seen),
        })
    }
}
