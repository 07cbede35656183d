//! The attempt, as a case written in Rust sees it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use once_cell::sync::OnceCell;

use super::call::{Call, Usage};
use super::libtest::caller;
use super::open::Opened;
use super::requests::Requests;
use crate::attempt::{self, Gap, Outcome, ToolCall};
use crate::check::Evidence;
use crate::engine::{Context, OpenCase};
use crate::files::InnerPath;
use crate::problem::Result;
use crate::settings::Redactions;
use crate::suite::{Check, PathPattern, Test, ToolName};
use crate::workspace::{Host, Workspace, restore_workspace};

/// What an agent did with the prompt of an [`Eval`](crate::Eval) or a [`skill_eval`](crate::skill_eval) case.
///
/// Paths are relative to the workspace that the agent worked in, with `/` between their parts.
///
/// If something is missing from what a method returns, such as a masked secret or a call that could
/// not be read, the case ends in an error that says so.
pub struct Attempt {
    attempt: Arc<attempt::Attempt>,
    host: Arc<Host>,
    workspace: OnceCell<Workspace>,
    /// The names of the commands whose calls are logged: the fakes and the user's programs.
    logged: Vec<String>,
    redactions: Redactions,
    /// For a view from `after_turn`, the user turn at which it ends. `None` for the whole attempt.
    turn: Option<usize>,
    requests: Arc<Mutex<Requests>>,
    /// Set for an attempt from `Eval::run`. Each check is then decided at once, since there is no body to wait for.
    opened: Option<Arc<Opened>>,
}

impl Attempt {
    /// The agent's last message.
    #[track_caller]
    pub fn output(&self) -> &str {
        self.read(|evidence| evidence.output());
        &self.attempt.transcript.output
    }

    /// The text of a file as the agent left it. That of a Word, Excel, PowerPoint or PDF file is
    /// what file checks see of it.
    ///
    /// # Panics
    ///
    /// If there is no such text file. That fails the case and lists the files that were written.
    #[track_caller]
    pub fn file(&self, path: &str) -> String {
        let Some((path, content)) = self.content(path) else {
            panic!("{}", self.attempt.missing(path))
        };
        let reading = self.read(|evidence| evidence.reading(&path, &content, false));
        assert!(reading.is_legible(), "`{path}` is not text");
        self.read(|evidence| evidence.passage(&reading.text));
        reading.text
    }

    /// Whether the agent left a file at `path`, its own or one that it was given.
    #[track_caller]
    pub fn has_file(&self, path: &str) -> bool {
        self.content(path).is_some()
    }

    /// The paths that the agent created, changed or deleted, in order of their names.
    #[track_caller]
    pub fn changed_files(&self) -> Vec<&str> {
        self.read(|evidence| evidence.changes().notable().map(|(path, _)| path.as_str()).collect())
    }

    /// The tool of each call that the agent made, in order.
    #[track_caller]
    pub fn tools(&self) -> Vec<&str> {
        self.read(|evidence| evidence.calls().map(|call| &*call.tool).collect())
    }

    /// Each call that the agent made, in order. `insta::assert_json_snapshot!` takes them.
    #[track_caller]
    pub fn calls(&self) -> Vec<Call> {
        let calls = self.read(|evidence| evidence.calls_with_results());
        calls.into_iter().map(|call| Call::of(call, &self.redactions)).collect()
    }

    /// The turns and the tokens that the attempt took, without the judge's.
    #[track_caller]
    pub fn usage(&self) -> Usage {
        let tokens = self.read(|evidence| evidence.usage());
        Usage {
            turns: self.attempt.transcript.turns,
            input_tokens: tokens.all_input(),
            output_tokens: tokens.output_tokens,
        }
    }

    /// The skills that the agent loaded, in order of their names.
    #[track_caller]
    pub fn skills(&self) -> Vec<&str> {
        self.requests().has_examined_loads = true;
        let loaded = self
            .read(|evidence| evidence.loads())
            .filter(|(_, outcome)| *outcome == Outcome::Worked);
        BTreeSet::from_iter(loaded.map(|(skill, _)| skill)).into_iter().collect()
    }

    /// The arguments of each call to a fake command or a program of yours, in order.
    ///
    /// # Panics
    ///
    /// If the case has no such fake or program, since its calls are then unknown.
    #[track_caller]
    pub fn calls_to(&self, program: &str) -> Vec<Vec<&str>> {
        let is_faked = self.logged.iter().any(|logged| logged == program);
        assert!(is_faked, "`{program}` is not faked, so its calls cannot be seen");
        let calls = Vec::from_iter(
            self.read(|evidence| evidence.mock_calls(program))
                .into_iter()
                .map(|(arguments, _)| arguments),
        );
        self.read(|evidence| evidence.passage(&calls.concat().concat()));
        calls.iter().map(|arguments| arguments.iter().map(String::as_str).collect()).collect()
    }

    /// Whether the agent called `tool`: by its own name for it, or by `read`, `write`, `shell` or
    /// `skill`, which hold on every agent.
    #[track_caller]
    pub fn used(&self, tool: &str) -> bool {
        self.requests().has_examined_loads |= tool.eq_ignore_ascii_case("skill");
        let is_use = |call: &ToolCall| call.is(tool) && call.outcome != Outcome::Refused;
        let name = ToolName::Exact(tool.to_owned());
        // A call that was seen is certain, so gaps in the transcript matter only if none is found.
        self.look().transcript.calls().any(is_use)
            || self.read(|evidence| evidence.calls_for(&name).any(is_use))
    }

    /// How many messages the user sent, the prompt among them.
    pub fn user_turns(&self) -> usize {
        self.look().user_turns()
    }

    /// The attempt as it stood once the agent had answered the user's `turn`, counted from 1.
    ///
    /// # Panics
    ///
    /// If the conversation ended before that turn.
    #[track_caller]
    pub fn after_turn(&self, turn: usize) -> Self {
        Self {
            attempt: or_fail(self.attempt.after_turn(Some(turn))),
            host: Arc::clone(&self.host),
            workspace: OnceCell::new(),
            logged: self.logged.clone(),
            redactions: self.redactions.clone(),
            opened: self.opened.clone(),
            turn: (turn < self.attempt.user_turns()).then_some(turn).or(self.turn),
            requests: Arc::clone(&self.requests),
        }
    }

    /// A temporary copy of the workspace as the agent left it, for code that needs real files.
    #[track_caller]
    pub fn workspace(&self) -> &Path {
        let evidence = Evidence::new(&self.attempt, &self.host);
        evidence.whole_workspace("");
        let (gaps, excuses): (Vec<_>, Vec<_>) =
            evidence.into_gaps().into_iter().partition(|gap| matches!(gap, Gap::Masked(_)));
        self.note(gaps);
        self.requests().excuses.extend(excuses);
        let restore = || restore_workspace(self.look(), &self.host);
        &or_fail(self.workspace.get_or_try_init(restore)).root
    }

    /// Has the judge decide whether `claim` is true of this attempt.
    ///
    /// After [`Eval::run`](crate::Eval::run) it asks at once, and panics unless the claim is true.
    /// Elsewhere all claims are graded in one call after the function returns.
    #[track_caller]
    pub fn judge(&self, claim: impl Into<String>) {
        let check = Check { after_turn: self.turn, ..Check::prose(claim.into(), caller().into()) };
        match &self.opened {
            Some(opened) => opened.check(|case| case.decide(check)),
            None => self.requests().checks.push(check),
        }
    }

    /// Adds the content of a file to the case's snapshot. After [`Eval::run`](crate::Eval::run) each file
    /// has a snapshot of its own.
    #[track_caller]
    pub fn snapshot_file(&self, path: &str) {
        assert!(self.turn.is_none(), "a snapshot is of the whole attempt, and not of one turn");
        let path = or_fail(InnerPath::parse(path));
        match &self.opened {
            Some(opened) => opened.check(|case| case.snapshot(path)),
            None => self.requests().snapshot_files.push(path),
        }
    }

    pub(super) fn new(attempt: &Arc<attempt::Attempt>, test: &Test, context: &Context) -> Self {
        Self {
            attempt: Arc::clone(attempt),
            host: Arc::clone(&context.host),
            workspace: OnceCell::new(),
            logged: test.case().map(|case| case.environment.logged_commands()).unwrap_or_default(),
            redactions: context.settings.snapshot.redactions.clone(),
            turn: None,
            requests: Arc::default(),
            opened: None,
        }
    }

    pub(super) fn open(case: OpenCase<'static>) -> Self {
        let attempt = Self::new(case.attempt(), case.test(), case.context());
        Self { opened: Some(Arc::new(Opened::new(case, &attempt.requests))), ..attempt }
    }

    pub(super) fn into_requests(self) -> Requests {
        std::mem::take(&mut self.requests())
    }

    fn look(&self) -> &attempt::Attempt {
        self.requests().has_looked = true;
        self.opened.iter().for_each(|opened| opened.look());
        &self.attempt
    }

    #[track_caller]
    fn note(&self, gaps: impl IntoIterator<Item = Gap>) {
        let (mut gaps, place) = (gaps.into_iter().peekable(), caller());
        match (&self.opened, gaps.peek()) {
            (Some(opened), Some(gap)) => {
                opened.check(|case| case.add(Err(gap.problem().at(place))))
            }
            _ => self.requests().gaps.extend(gaps),
        }
    }

    #[track_caller]
    fn read<'a, T>(&'a self, read: impl FnOnce(&Evidence<'a>) -> T) -> T {
        let evidence = Evidence::new(self.look(), &self.host);
        let value = read(&evidence);
        self.note(evidence.into_gaps());
        value
    }

    #[track_caller]
    fn content(&self, path: &str) -> Option<(InnerPath, Vec<u8>)> {
        let path = or_fail(InnerPath::parse(path));
        let content = self.read(|evidence| {
            evidence.paths(&PathPattern::literal(path.clone()));
            evidence.file(&path)
        });
        Some((path, or_fail(content)?))
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let output = &self.attempt.transcript.output;
        f.debug_struct("Attempt").field("output", output).finish_non_exhaustive()
    }
}

#[track_caller]
fn or_fail<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(problem) => panic!("{problem}"),
    }
}
