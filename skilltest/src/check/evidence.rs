//! The only way in which a check reads an attempt.
//!
//! Each method returns one kind of evidence and notes the gaps in it, so a check cannot use
//! incomplete evidence unnoticed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use walkdir::WalkDir;

use super::passage::Passage;
use crate::attempt::{
    Attempt, Changes, Detail, FileEntry, Gap, Outcome, Refusal, SKILLS, ServerCall, ToolCall,
    Transcript, split_stdin, stream,
};
use crate::document::{ContentKind, Reading};
use crate::files::InnerPath;
use crate::files::disk::is_empty_folder;
use crate::mask::PATH_PLACEHOLDERS;
use crate::model::Usage;
use crate::problem::Result;
use crate::suite::{Measure, PathPattern, ToolName};
use crate::workspace::{Host, Workspace};

/// Dependency folders, which recordings omit, and the words that show that a command needs each.
const USERS: &[(&str, &[&str])] = &[
    ("__pycache__", &["pyc"]),
    ("node_modules", &["node", "npm", "npx", "pnpm", "yarn", "bun"]),
    (".venv", &["python", "python3", "pytest", "pip", "uv"]),
];

/// Gaps that a recording may have, each with the words that show that a command is affected.
const UNRECORDED: &[(Gap, &[&str])] =
    &[(Gap::UnrecordedGit, &["git"]), (Gap::UnrecordedModes, &["stat", "ls", "perm", "st_mode"])];

const ABOUT_TIMES: &[&str] = &["nt", "ot", "newer", "mmin", "mtime", "st_mtime", "getmtime"];

pub(crate) struct Evidence<'a> {
    attempt: &'a Attempt,
    host: &'a Host,
    /// The live workspace that the agent has just left. If set, nothing is masked or left out.
    real: Option<&'a Workspace>,
    /// The check in words. A placeholder that it names is matched literally, and is not a gap.
    wording: String,
    gaps: RefCell<Vec<Gap>>,
    has_shown_secret: Cell<bool>,
}

impl<'a> Evidence<'a> {
    pub fn new(attempt: &'a Attempt, host: &'a Host) -> Self {
        Self {
            attempt,
            host,
            real: None,
            wording: String::new(),
            gaps: RefCell::default(),
            has_shown_secret: Cell::new(false),
        }
    }

    pub(super) fn for_rule(self, wording: &str, real: Option<&'a Workspace>) -> Self {
        Self { wording: wording.replace('\\', ""), real, ..self }
    }

    /// The gaps in all the evidence that was read.
    pub fn into_gaps(self) -> Vec<Gap> {
        self.gaps.into_inner()
    }

    pub(super) fn has_shown_secret(&self) -> bool {
        self.has_shown_secret.get()
    }

    /// Wraps a text from the attempt, and notes a gap for each masked secret in it.
    pub fn passage(&self, text: &str) -> Passage {
        let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut holes = Vec::new();
        for placeholder in
            self.masks().filter(|placeholder| text.contains(placeholder)).collect::<Vec<_>>()
        {
            match self.real.and_then(|real| real.secrets.secret_behind(placeholder)) {
                Some(secret) => text = text.replace(placeholder, secret),
                None => holes.push(placeholder),
            }
        }
        self.note(holes.iter().map(|&placeholder| Gap::Masked(placeholder.to_owned())));
        if self.attempt.secrets().first_in(text.as_bytes()).is_some() {
            self.has_shown_secret.set(true);
        }
        // Make placeholders look like absolute paths, so that a check for those finds them.
        for placeholder in PATH_PLACEHOLDERS.iter().filter(|path| !self.wording.contains(*path)) {
            text = text.replace(placeholder, &format!("/tmp/{placeholder}"));
        }
        Passage::new(&text, &holes)
    }

    pub fn output(&self) -> Passage {
        self.passage(&self.attempt.transcript.output)
    }

    pub(super) fn trace(&self) -> Passage {
        self.passage(&stream::of(self.steps(Detail::Everything)))
    }

    /// The tool calls. Read their input and output through [`Passage`], so that masks are noted.
    pub fn calls(&self) -> impl Iterator<Item = &'a ToolCall> + use<'a> {
        self.steps(Detail::Calls).calls()
    }

    /// Like `calls`, and notes a gap if the agent has no such `tool`.
    pub fn calls_for(&self, tool: &ToolName) -> impl Iterator<Item = &'a ToolCall> + use<'a> {
        let calls = self.calls();
        self.note(self.attempt.transcript.lacks(tool).then(|| Gap::NoSuchTool(tool.to_string())));
        calls
    }

    /// Like `calls`, and also notes the gaps in the calls' inputs and results.
    pub fn calls_with_results(&self) -> Vec<&'a ToolCall> {
        let calls = Vec::from_iter(self.steps(Detail::Everything).calls());
        for call in &calls {
            self.passage(&(call.input_text() + &call.output));
        }
        calls
    }

    pub fn usage(&self) -> Usage {
        let transcript = &self.attempt.transcript;
        self.note(transcript.missing_steps(Detail::Text));
        self.note(transcript.usage.is_none().then_some(Gap::NoUsage));
        transcript.usage.unwrap_or_default()
    }

    pub(super) fn has_worked(&self, call: &ToolCall) -> bool {
        let is_hidden =
            call.is("shell") && self.attempt.transcript.gaps.contains(&Gap::HiddenExits);
        self.note(is_hidden.then_some(Gap::HiddenExits));
        call.outcome == Outcome::Worked && !is_hidden
    }

    pub fn loads(&self) -> impl Iterator<Item = (&'a str, Outcome)> + use<'a> {
        self.steps(Detail::Loads).loads()
    }

    /// The arguments and the stdin of each call of the fake `program`.
    pub fn mock_calls(&self, program: &str) -> Vec<(&'a [String], &'a str)> {
        let calls = self.attempt.transcript.mock_calls.iter().filter_map(|call| call.split_first());
        calls.filter(|(name, _)| *name == program).map(|(_, rest)| split_stdin(rest)).collect()
    }

    pub(super) fn server_calls(&self) -> &'a [ServerCall] {
        &self.attempt.transcript.server_calls
    }

    /// How a script test ended: its exit status and stderr, or else why it was refused.
    pub(super) fn script_ending(&self) -> Result<(i32, &'a str), Option<&'a Refusal>> {
        let Transcript { status, stderr, refusal, .. } = &self.attempt.transcript;
        status.map(|status| (status, &**stderr)).ok_or(refusal.as_ref())
    }

    /// The value of `measure`. With gaps, the true seconds may be lower and the counts higher.
    pub(super) fn measure(&self, measure: Measure) -> f64 {
        let transcript = &self.attempt.transcript;
        match measure {
            Measure::Turns => {
                // Hidden subagent calls are not a gap here, since a subagent's turns do not count.
                self.note(
                    transcript.missing_steps(Detail::Loads).filter(|gap| *gap != Gap::HiddenCalls),
                );
                transcript.turns.into()
            }
            Measure::Seconds => {
                self.note(transcript.gaps.get(&Gap::Retried).cloned());
                transcript.seconds
            }
            Measure::ToolCalls => self.calls().count() as f64,
            Measure::Tokens => self.usage().total() as f64,
        }
    }

    /// Whether `path` was there before the agent started.
    pub(super) fn was_staged(&self, path: &InnerPath) -> bool {
        self.attempt.inputs.files.contains_key(path)
    }

    /// The changes outside dependency folders. Read their paths through [`Passage`], to note masks.
    pub fn changes(&self) -> &'a Changes {
        &self.attempt.changes
    }

    /// The workspace's paths to match `pattern` against. A glob is about the agent's work, so
    /// staged skills' files are included only if they changed or the pattern names `.claude`.
    pub fn paths(&self, pattern: &PathPattern) -> BTreeSet<InnerPath> {
        let Attempt { changes, state, .. } = self.attempt;
        let is_left_out = |path: &InnerPath| {
            path.below(SKILLS).is_some() && changes.get(path).is_none() && !pattern.names(".claude")
        };
        let kept = self.attempt.paths().into_iter().filter(|path| !is_left_out(path));
        let mut paths = BTreeSet::from_iter(kept.map(|path| self.unmasked(path)));

        let git = InnerPath::parse(".git").ok().filter(|git| {
            !self.attempt.inputs.paths().any(|path| path.below(git.as_str()).is_some())
        });
        let lost = state.unkept.iter().filter(|path| Some(*path) != git.as_ref());
        let only_if_named = changes
            .omitted()
            .chain(&git)
            .filter(|folder| names(pattern.written().as_str(), folder));
        let links = changes
            .links()
            .filter(|link| pattern.written().folders().any(|folder| folder == link.as_str()));
        for path in lost.chain(only_if_named).chain(links).filter(|path| pattern.may_reach(path)) {
            match self.real {
                Some(workspace) => paths.extend(real_paths(workspace, &self.unmasked(path))),
                None => self.note([Gap::Unkept(path.clone())]),
            }
        }
        paths
    }

    /// `None` if there is no regular file at `path`, or if it was not kept.
    pub fn file(&self, path: &InnerPath) -> Result<Option<Vec<u8>>> {
        let Some(workspace) = self.real else {
            if self.attempt.state.unkept.contains(path)
                || self.attempt.changes.links().any(|link| link == path)
            {
                self.note([Gap::Unkept(path.clone())]);
                return Ok(None);
            }
            return Ok(self
                .attempt
                .entry(path)?
                .and_then(|entry| entry.into_owned().into_content()));
        };
        let file = path.under(&workspace.root);
        if !is_inside(&file, workspace) || !file.is_file() {
            return Ok(None);
        }
        let entry = FileEntry::read_file(&file)?;
        Ok(entry
            .text()
            .map(|text| workspace.paths.text(text).into_owned().into())
            .or_else(|| entry.into_content()))
    }

    /// Extracts the text of the file at `path`. An unknown encoding is not a gap for a check that
    /// is only about ASCII.
    pub fn reading(&self, path: &InnerPath, content: &[u8], is_about_ascii: bool) -> Reading {
        let reading = Reading::of(content, self.host.settings.max_unpacked_bytes);
        let why = reading
            .unread
            .clone()
            .filter(|_| !(is_about_ascii && reading.kind == ContentKind::Garbled));
        let why = why.or_else(|| reading.unknown_values.clone());
        self.note(why.map(|why| Gap::Unreadable { path: path.clone(), why }));
        reading
    }

    pub fn missing(&self, path: impl Display) -> String {
        self.attempt.missing(path)
    }

    /// Notes what a restored workspace would lack for `command`, which may read anything in it.
    pub fn whole_workspace(&self, command: &str) {
        if self.real.is_some() {
            return;
        }
        let Attempt { changes, state, transcript, .. } = self.attempt;
        // Any omitted folder matters to a git command, since `git status` lists it.
        let needed =
            changes.omitted().filter(|folder| names(command, folder) || has_any(command, &["git"]));
        self.note(state.unkept.iter().chain(needed).cloned().map(Gap::Unkept));
        let masks = transcript.masks().filter(|placeholder| self.attempt.has_in_files(placeholder));
        self.note(
            masks
                .filter(|placeholder| !command.replace('\\', "").contains(placeholder))
                .map(|placeholder| Gap::Masked(placeholder.to_owned())),
        );
        let unrecorded = UNRECORDED
            .iter()
            .filter(|(gap, words)| transcript.gaps.contains(gap) && has_any(command, words));
        self.note(unrecorded.map(|(gap, _)| gap.clone()));
        // The real workspace of an earlier turn is gone, so there only a command that names such a place is refused.
        let may_look_outside = !state.is_of_earlier_turn
            || command.contains('~')
            || has_any(command, &["HOME", "TMPDIR", "tmp"]);
        self.note((state.has_work_outside && may_look_outside).then_some(Gap::WorkOutside));
        self.note((!self.attempt.inputs.services.is_empty()).then_some(Gap::Services));
        self.note(has_any(command, ABOUT_TIMES).then_some(Gap::FileTimes));
    }

    fn steps(&self, needed: Detail) -> &'a Transcript {
        self.note(self.attempt.transcript.missing_steps(needed));
        &self.attempt.transcript
    }

    fn masks(&self) -> impl Iterator<Item = &'a str> {
        self.attempt.transcript.masks().filter(|placeholder| !self.wording.contains(placeholder))
    }

    fn unmasked(&self, path: &InnerPath) -> InnerPath {
        InnerPath::try_from(self.passage(path.as_str()).text).unwrap_or_else(|_| path.clone())
    }

    fn note(&self, gaps: impl IntoIterator<Item = Gap>) {
        let gaps = Vec::from_iter(gaps);
        self.gaps.borrow_mut().extend(gaps);
    }
}

/// The files and empty folders at or below `top` in the live workspace, as an attempt lists them.
fn real_paths(workspace: &Workspace, top: &InnerPath) -> Vec<InnerPath> {
    let top = top.under(&workspace.root);
    let walk =
        WalkDir::new(&top).follow_root_links(is_inside(&top, workspace)).into_iter().flatten();
    let leaves = walk.filter(|found| !found.file_type().is_dir() || is_empty_folder(found.path()));
    leaves.filter_map(|found| InnerPath::between(&workspace.root, found.path())).collect()
}

/// Whether `path` is still inside the workspace once its links are resolved.
fn is_inside(path: &Path, workspace: &Workspace) -> bool {
    dunce::canonicalize(path).is_ok_and(|path| path.starts_with(&workspace.root))
}

/// Whether `text` names `folder`, or a program that needs that folder.
fn names(text: &str, folder: &InnerPath) -> bool {
    let name = folder.as_str().rsplit('/').next().unwrap_or_default();
    let users = USERS.iter().find(|(known, _)| *known == name).map_or(&[][..], |(_, words)| words);
    let mut parts = text.split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c));
    parts.any(|part| part == name) || has_any(text, users)
}

fn has_any(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| words.contains(&word))
}
