//! One test's part of the page. All that an agent wrote is shown as text or as a picture, and never
//! linked: opened by itself, an HTML or SVG file would run.

use std::path::Path;

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::html::{percent, prose, render};
use crate::attempt::{Change, FileEntry, Outcome, Step};
use crate::document::read_text;
use crate::model::Cost;
use crate::problem::{count, shorten};
use crate::recording::Recording;
use crate::run::{AttemptRecord, Record, RunFolder, Source, Status};

/// The magic bytes of each image format.
const PICTURES: &[(&[u8], &str)] =
    &[(b"\x89PNG", "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF8", "gif")];

#[derive(Template)]
#[template(path = "test.html")]
struct TestView<'a> {
    record: &'a Record,
    /// Without the snapshot's diff, which is shown in colour.
    message: String,
    attempts: Vec<AttemptView<'a>>,
}

struct AttemptView<'a> {
    title: String,
    record: &'a AttemptRecord,
    is_open: bool,
    messages: Vec<StepView>,
    files: Vec<FileView>,
    diff: String,
    /// Whether something was left out for lack of room.
    is_cut: bool,
}

enum StepView {
    User(String),
    Agent(String),
    Load(String),
    Call { tool: String, gist: String, input: String, output: String, error: Option<&'static str> },
}

struct FileView {
    path: String,
    verb: &'static str,
    text: String,
    /// A `data:` URL. In an `img`, not even an SVG can run a script or fetch anything.
    picture: Option<String>,
}

/// The bytes that a test may still add, which keeps a page of thousands of tests quick.
struct Room(usize);

pub(super) fn html(record: &Record, run: &Path) -> String {
    const MAX_ATTEMPTS: usize = 10;
    let is_passed = record.status == Status::Passed;
    let mut room = Room(if is_passed { 24 << 10 } else { 256 << 10 });
    let representative = record.representative_attempt().map(|attempt| attempt.number);
    let mut own: Vec<&AttemptRecord> = record.attempts.iter().collect();
    own.sort_by_key(|attempt| Some(attempt.number) != representative);
    let baseline = record.baseline_attempts().iter().collect();
    let mut attempts = Vec::new();
    for (label, arm) in [("Attempt", own), ("Baseline attempt", baseline)] {
        for attempt in arm.into_iter().take(MAX_ATTEMPTS) {
            let title = format!("{label} {}", attempt.number);
            let mut view = AttemptView::new(title, attempt, attempts.is_empty());
            // A trigger that passed has nothing to explain.
            if !(is_passed && record.trigger.is_some()) {
                view.read(run, &mut room);
            }
            attempts.push(view);
        }
    }
    let diff = record.snapshot.as_ref().map_or("", |snapshot| snapshot.diff.trim_end());
    let mut message = record.message.clone();
    if !diff.is_empty() {
        message = message.replace(&format!("\n   = {}", diff.replace('\n', "\n     ")), "");
    }
    render(&TestView { record, message: shorten(&message, 20_000), attempts })
}

impl<'a> AttemptView<'a> {
    fn new(title: String, record: &'a AttemptRecord, is_open: bool) -> Self {
        let (messages, files) = (Vec::new(), Vec::new());
        Self { title, record, is_open, messages, files, diff: String::new(), is_cut: false }
    }

    /// Fills in the files and the conversation from the recording. An attempt that erred has none,
    /// so the page only links to its transcript.
    fn read(&mut self, run: &Path, room: &mut Room) {
        let Ok(Some(Recording { transcript, files, .. })) = RunFolder::attempt(run, self.record)
        else {
            return;
        };
        let diff_file = self.record.folder_in(run).map(|folder| folder.join("changes.diff"));
        let diff = diff_file.and_then(|file| read_text(&file, "", 64 << 20).ok());
        // Files come first, and leave half of the room to the conversation.
        let mut half = Room(room.0 / 2);
        room.0 -= half.0;
        self.diff = half.take(&diff.unwrap_or_default(), 20_000);
        for (path, change) in files.notable() {
            if half.0 > 0 {
                self.files.push(FileView::new(path.as_str(), change, &mut half));
            }
        }
        self.is_cut = half.0 == 0;
        room.0 += half.0;
        for step in &transcript.steps {
            if room.0 > 0 {
                self.messages.extend(StepView::of(step, room));
            }
        }
        self.is_cut |= room.0 == 0 || !transcript.detail.is_everything();
    }

    fn facts(&self) -> String {
        let record = self.record;
        let facts = [
            record.agent.is_some().then(|| record.agent_in_full()),
            (record.source == Source::Replayed).then(|| "replayed".to_owned()),
            (record.seconds > 0.0).then(|| format!("{:.1} s", record.seconds)),
            record.usage.map(|usage| count(usage.total() as usize, "token")),
            record.cost_usd.map(|usd| Cost::from(Some(usd)).to_string()),
            (!record.skills_loaded.is_empty())
                .then(|| format!("loaded {}", record.skills_loaded.join(", "))),
        ];
        Vec::from_iter(facts.into_iter().flatten()).join(" · ")
    }
}

impl StepView {
    fn of(step: &Step, room: &mut Room) -> Option<Self> {
        Some(match step {
            Step::Turn(_) => return None,
            Step::Say(text) => Self::Agent(room.take(text, 8000)),
            Step::Reply(text) => Self::User(room.take(text, 8000)),
            Step::Invoke(skill) => Self::Load(room.take(skill, 200)),
            Step::Call(call) => {
                let input = call.input_text();
                let first = input.lines().next().unwrap_or_default();
                Self::Call {
                    tool: room.take(&call.tool, 100),
                    gist: room.take(first.split_once(": ").map_or(first, |(_, value)| value), 100),
                    input: room.take(&input, 3000),
                    output: room.take(&call.output, 3000),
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

impl FileView {
    fn new(path: &str, change: &Change, room: &mut Room) -> Self {
        let picture = match change.entry() {
            Some(FileEntry::File { content, .. }) if content.len() * 4 / 3 < room.0 => {
                let raster = PICTURES.iter().find(|(start, _)| content.starts_with(start));
                let svg = path.ends_with(".svg").then_some("svg+xml");
                raster.map(|(_, kind)| *kind).or(svg).map(|kind| {
                    let data = BASE64_STANDARD.encode(content);
                    room.take(&format!("data:image/{kind};base64,{data}"), usize::MAX)
                })
            }
            _ => None,
        };
        let text = change.entry().map(FileEntry::describe).unwrap_or_default();
        let (path, text) = (room.take(path, 300), room.take(&text, 12_000));
        Self { path, verb: change.verb(), text, picture }
    }
}

impl Room {
    fn take(&mut self, text: &str, max_chars: usize) -> String {
        const MARKUP: usize = 40;
        let text = shorten(text, max_chars);
        self.0 = self.0.saturating_sub(text.len() + MARKUP);
        text
    }
}

/// The CSS class of a line of a diff.
fn tone(line: &str) -> &'static str {
    let tones =
        [("+++ ", "place"), ("--- ", "place"), ("@@", "place"), ("+", "added"), ("-", "removed")];
    tones.iter().find(|(start, _)| line.starts_with(start)).map_or("", |(_, tone)| tone)
}
