//! One attempt's part of the page: its verdicts, its answer, its files and its conversation.

use std::path::Path;

use askama::Template;
use askama::filters::HtmlSafe;

use super::file::{AttemptFiles, FileView};
use super::html::{grouped, markdown, prose};
use super::size_budget::SizeBudget;
use crate::attempt::{Change, Changes, FileEntry, Outcome, Step, Transcript};
use crate::files::{InnerPath, disk};
use crate::model::Cost;
use crate::problem::{count, short_list, shorten};
use crate::run::{AttemptRecord, RunFolder, Source, UNFINISHED_FILE};

/// Past this many, only `skilltest review` lists an attempt's files.
const MAX_FILES: usize = 500;

/// A server sends so many files with their test, if they are small. The others come when they are opened.
const MAX_EAGER_FILES: usize = 12;
const MAX_EAGER_BYTES: usize = 300_000;

#[derive(Template)]
#[template(path = "attempt.html")]
pub(super) struct AttemptView<'a> {
    title: String,
    record: &'a AttemptRecord,
    pub is_open: bool,
    answer: String,
    files: Vec<FileView>,
    unlisted_files: usize,
    steps: Vec<StepView>,
    /// Whether the recording itself lacks some of the conversation.
    is_abridged: bool,
}

impl HtmlSafe for AttemptView<'_> {}

enum StepView {
    User(String),
    Agent(String),
    Load(String),
    Call {
        tool: String,
        gist: String,
        input: String,
        output: String,
        error: Option<&'static str>,
    },
    /// This many steps, for which there is no room.
    Gap(usize),
}

impl<'a> AttemptView<'a> {
    pub fn new(title: String, record: &'a AttemptRecord) -> Self {
        let (files, steps, answer) = (Vec::new(), Vec::new(), record.output.clone());
        Self {
            title,
            record,
            is_open: false,
            answer,
            files,
            unlisted_files: 0,
            steps,
            is_abridged: false,
        }
    }

    /// Fills in what the run folder has beyond the record.
    pub fn read(mut self, run: &Path, room: &mut SizeBudget) -> Self {
        let Some(folder) = self.record.folder_in(run) else { return self };
        let (transcript, files) = match RunFolder::attempt(run, self.record) {
            Ok(Some(recording)) => (recording.transcript, recording.files),
            _ => (
                disk::read_json::<Transcript>(&folder.join(UNFINISHED_FILE))
                    .ok()
                    .flatten()
                    .unwrap_or_default(),
                Changes::default(),
            ),
        };
        if !transcript.output.is_empty() {
            self.answer = room.lend(4, |room| room.take(&transcript.output, 2000));
        }
        let served_as = self.record.folder.as_deref().filter(|_| *room == SizeBudget::ENDLESS);
        self.steps = room.lend(4, |room| steps(&transcript, room));
        self.add_files(&AttemptFiles::new(files, &folder, served_as), room);
        self.is_abridged = !transcript.detail.is_everything();
        self
    }

    /// Those that a failed check names come first, and are open.
    fn add_files(&mut self, all: &AttemptFiles, room: &mut SizeBudget) {
        let (record, is_whole) = (self.record, *room == SizeBudget::ENDLESS);
        let is_blamed = |path: &InnerPath| {
            record
                .verdicts
                .iter()
                .any(|verdict| !verdict.passed && verdict.text.contains(path.file_name()))
        };
        let mut files: Vec<(&InnerPath, &Change)> = all.changes.notable().collect();
        files.sort_by_key(|(path, _)| !is_blamed(path));
        self.unlisted_files = if is_whole { 0 } else { files.len().saturating_sub(MAX_FILES) };
        files.truncate(files.len() - self.unlisted_files);
        for (position, (path, change)) in files.iter().enumerate() {
            let is_small = change.entry().and_then(FileEntry::size).unwrap_or(0) <= MAX_EAGER_BYTES;
            let mut file = if is_whole && (position >= MAX_EAGER_FILES || !is_small) {
                FileView::summary(path, change, all)
            } else {
                room.lend((files.len() - position).min(2), |room| {
                    FileView::new(path, change, all, 0, room)
                })
            };
            file.is_open = (is_blamed(path) && position < MAX_EAGER_FILES) || files.len() <= 3;
            self.files.push(file);
        }
    }

    fn length(&self) -> String {
        let steps = |step: &StepView| if let StepView::Gap(steps) = step { *steps } else { 1 };
        count(self.steps.iter().map(steps).sum(), "step")
    }

    fn facts(&self) -> String {
        let record = self.record;
        let facts = [
            record.agent.is_some().then(|| record.agent_in_full()),
            (record.source == Source::Replayed).then(|| "replayed".to_owned()),
            (record.seconds > 0.0).then(|| format!("{:.1} s", record.seconds)),
            record.usage.map(|usage| format!("{} tokens", grouped(usage.total()))),
            record.cost_usd.map(|usd| Cost::from(Some(usd)).to_string()),
            (!record.hosts.is_empty())
                .then(|| format!("reached {}", short_list(&record.hosts).replace('`', ""))),
            (!record.refused_hosts.is_empty()).then(|| {
                format!("was refused {}", short_list(&record.refused_hosts).replace('`', ""))
            }),
            (!record.skills_loaded.is_empty())
                .then(|| format!("loaded {}", record.skills_loaded.join(", "))),
        ];
        Vec::from_iter(facts.into_iter().flatten()).join(" · ")
    }
}

/// If not all fit, the first and the last are shown. The final answer stands apart.
fn steps(transcript: &Transcript, room: &mut SizeBudget) -> Vec<StepView> {
    let mut steps =
        Vec::from_iter(transcript.steps.iter().filter(|step| !matches!(step, Step::Turn(_))));
    steps.pop_if(|last| matches!(last, Step::Say(text) if *text == transcript.output));
    let (mut left, mut first, mut last) = (steps.into_iter(), Vec::new(), Vec::new());
    while room.fits(1)
        && let Some(step) = left.next()
    {
        first.extend(StepView::of(step, room));
        last.extend(left.next_back().and_then(|step| StepView::of(step, room)));
    }
    let gap = (left.len() > 0).then(|| StepView::Gap(left.len()));
    first.into_iter().chain(gap).chain(last.into_iter().rev()).collect()
}

impl StepView {
    fn of(step: &Step, room: &mut SizeBudget) -> Option<Self> {
        const MARKUP: usize = 120;
        room.spend(MARKUP);
        Some(match step {
            Step::Turn(_) => return None,
            Step::Say(text) => Self::Agent(room.take_some(text, 8000)),
            Step::Reply(text) => Self::User(room.take_some(text, 8000)),
            Step::Invoke(skill) => Self::Load(shorten(skill, 200)),
            Step::Call(call) => {
                let input = call.input_text();
                let first = input.lines().next().unwrap_or_default();
                Self::Call {
                    tool: shorten(&call.tool, 100),
                    gist: shorten(first.split_once(": ").map_or(first, |(_, value)| value), 100),
                    input: room.take_some(&input, 3000),
                    output: room.take_some(&call.output, 3000),
                    error: match call.outcome {
                        Outcome::Worked => None,
                        Outcome::Failed => Some("failed"),
                        Outcome::Denied => Some("denied"),
                        Outcome::Refused => Some("refused"),
                        Outcome::Unfinished => Some("unfinished"),
                    },
                }
            }
        })
    }
}
