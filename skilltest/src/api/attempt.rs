//! The attempt, as a case written in Rust sees it.

use std::fmt;
use std::panic::Location as Caller;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use once_cell::sync::OnceCell;

use crate::attempt::{self, Detail, FileEntry, Transcript};
use crate::files::InnerPath;
use crate::problem::{Location, Result};
use crate::suite::Check;
use crate::workspace::{Host, Workspace};

/// What an agent did with a [`skill_eval`](crate::skill_eval) case's prompt.
///
/// Paths are relative to the workspace that the agent worked in, with `/` between their parts.
pub struct Attempt {
    attempt: Arc<attempt::Attempt>,
    host: Arc<Host>,
    workspace: OnceCell<Workspace>,
    faked: Vec<&'static str>,
    /// For a view from `after_turn`, the user turn at which it ends. `None` for the whole attempt.
    turn: Option<usize>,
    requests: Arc<Mutex<Requests>>,
}

/// What a case's function asked of its attempt.
#[derive(Default)]
pub(super) struct Requests {
    pub has_looked: bool,
    pub checks: Vec<Check>,
    pub snapshot_files: Vec<InnerPath>,
}

impl Attempt {
    /// The agent's last message.
    pub fn output(&self) -> &str {
        &self.look().transcript.output
    }

    /// The text of a file as the agent left it.
    ///
    /// # Panics
    ///
    /// If there is no such text file. That fails the case and lists the files that were written.
    #[track_caller]
    pub fn file(&self, path: &str) -> String {
        let entry = or_fail(InnerPath::parse(path).and_then(|path| self.look().entry(&path)));
        let Some(entry) = entry else { panic!("{}", self.attempt.missing(path)) };
        let Some(text) = entry.text() else { panic!("`{path}` is not text {}", entry.describe()) };
        text.to_owned()
    }

    /// Whether the agent left a file at `path`, its own or one that it was given.
    #[track_caller]
    pub fn has_file(&self, path: &str) -> bool {
        let entry = or_fail(InnerPath::parse(path).and_then(|path| self.look().entry(&path)));
        matches!(entry.as_deref(), Some(FileEntry::File { .. }))
    }

    /// The paths that the agent created, changed or deleted, in order of their names.
    pub fn changed_files(&self) -> Vec<&str> {
        self.look().changes.notable().map(|(path, _)| path.as_str()).collect()
    }

    /// The tool of each call that the agent made, in order.
    #[track_caller]
    pub fn tools(&self) -> Vec<&str> {
        self.look_inside(Detail::Calls).calls().map(|call| &*call.tool).collect()
    }

    /// The skills that the agent loaded, in order of their names.
    #[track_caller]
    pub fn skills(&self) -> Vec<&str> {
        self.look_inside(Detail::Loads).skills_loaded().into_iter().collect()
    }

    /// The arguments of each call to a fake command, in order.
    ///
    /// # Panics
    ///
    /// If the case does not fake `program`, since its calls are then unknown.
    #[track_caller]
    pub fn calls_to(&self, program: &str) -> Vec<Vec<&str>> {
        let is_faked = self.faked.contains(&program);
        assert!(is_faked, "`{program}` is not faked, so its calls cannot be seen");
        let calls = self.look().transcript.mock_calls.iter().filter_map(|call| call.split_first());
        let calls = calls.filter(|(name, _)| *name == program);
        calls.map(|(_, arguments)| arguments.iter().map(String::as_str).collect()).collect()
    }

    /// Whether the agent called `tool`: by its own name for it, or by `read`, `write`, `shell` or
    /// `skill`, which hold on every agent.
    #[track_caller]
    pub fn used(&self, tool: &str) -> bool {
        self.look_inside(Detail::Calls).calls().any(|call| call.is(tool))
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
            attempt: or_fail(self.attempt.after_turn(turn)),
            host: Arc::clone(&self.host),
            workspace: OnceCell::new(),
            faked: self.faked.clone(),
            turn: (turn < self.attempt.user_turns()).then_some(turn).or(self.turn),
            requests: Arc::clone(&self.requests),
        }
    }

    /// A temporary copy of the workspace as the agent left it, for code that needs real files.
    #[track_caller]
    pub fn workspace(&self) -> &Path {
        let restore = || Workspace::restored(self.look(), &self.host);
        &or_fail(self.workspace.get_or_try_init(restore)).root
    }

    /// Has the judge decide whether `claim` is true of this attempt.
    ///
    /// All claims are graded in one call after the function returns. One that fails, fails the case.
    #[track_caller]
    pub fn judge(&self, claim: impl Into<String>) {
        let caller = Caller::caller();
        let origin = Location::line(caller.file(), caller.line() as usize).into();
        let check = Check { after_turn: self.turn, ..Check::prose(claim.into(), origin) };
        self.requests().checks.push(check);
    }

    /// Adds the content of a file to the case's snapshot.
    #[track_caller]
    pub fn snapshot_file(&self, path: &str) {
        assert!(self.turn.is_none(), "a snapshot is of the whole attempt, and not of one turn");
        let path = or_fail(InnerPath::parse(path));
        self.requests().snapshot_files.push(path);
    }

    pub(super) fn new(
        attempt: Arc<attempt::Attempt>,
        faked: Vec<&'static str>,
        host: Arc<Host>,
    ) -> Self {
        let requests = Arc::default();
        Self { attempt, host, workspace: OnceCell::new(), faked, turn: None, requests }
    }

    pub(super) fn into_requests(self) -> Requests {
        std::mem::take(&mut self.requests())
    }

    fn look(&self) -> &attempt::Attempt {
        self.requests().has_looked = true;
        &self.attempt
    }

    /// Fails if the transcript lacks the `needed` detail, since an empty list would wrongly suggest
    /// that there were no calls.
    #[track_caller]
    fn look_inside(&self, needed: Detail) -> &Transcript {
        or_fail(self.attempt.transcript.detail.require(needed));
        &self.look().transcript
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
