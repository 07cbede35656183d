//! Reads a Tessl scenario: a folder with `task.md` and `criteria.json`.

use std::path::Path;

use crate::document::{Node, heading_offsets};
use crate::problem::{Problem, Result};
use crate::suite::model::case::{AgentTask, Case, InputFile, InputSource};
use crate::suite::model::check::Check;
use crate::suite::read::arguments::not_empty;
use crate::suite::read::check::Labels;
use crate::suite::read::field::share;
use crate::suite::read::suite_file::{Ownerless, SuiteFile};
use crate::suite::read::{case, environment, keys, marks};

/// Folders of the scenario that the agent finds under the same names.
const INPUTS: &[&str] = &["inputs", "resources"];

pub(super) fn is_case(folder: &Path) -> bool {
    folder.join("task.md").is_file() && folder.join("criteria.json").is_file()
}

pub(super) fn read(suite: &SuiteFile<'_>, case: &mut Case) -> Result<()> {
    let folder = suite.folder;
    suite.if_ownerless(Ownerless::Group(suite.home().to_owned()));
    let (prompt, expected) = split_task(&suite.text_of_part(&folder.join("task.md"))?);
    if prompt.is_empty() {
        return Err(
            Problem::new("this case asks the agent nothing").note("write the request in `task.md`")
        );
    }
    case.ask(AgentTask::new(prompt));
    case.preloads_skill = true;

    let criteria = suite.part(&folder.join("criteria.json"))?;
    let keys = criteria.root().watched();
    keys.mark_known(&["type", "total"]);
    marks::read(&keys, suite, &mut case.marks)?;
    let background = format!("{}\n\n{expected}", keys.text_or(&["context"], "")?).trim().to_owned();
    case.grading.expected_output = Some(background).filter(|text| !text.is_empty());
    case.grading.min_score = keys.read(&["min_score"], share)?;
    case.grading.checks =
        keys.all_items(&["checklist", "criteria"]).iter().map(criterion).collect::<Result<_>>()?;
    if case.grading.checks.is_empty() {
        return Err(keys.expected("a mapping with a `checklist`"));
    }

    let (environment, is_there) = (&mut case.environment, |name: &&str| folder.join(name).exists());
    let input = |name: &str| InputFile {
        path: name.to_owned(),
        source: InputSource::Same,
        origin: keys.origin(),
    };
    environment.files.extend(INPUTS.iter().copied().filter(is_there).map(input));
    environment
        .fixtures
        .extend(Some("fixture").filter(is_there).map(|name| (name.to_owned(), keys.origin())));
    environment.before.extend(
        Some("setup.sh").filter(is_there).map(|name| environment::script_beside(name, suite)),
    );
    if let Some(name) = Some("scenario.json").filter(is_there) {
        let scenario = suite.part(&folder.join(name))?;
        let keys = scenario.root().watched();
        environment.files.extend(environment::input_files(&keys, &["include"])?);
        case.blocker = keys::review(&keys, suite);
    }
    case::finish(&keys, case, suite)
}

fn criterion(item: &Node<'_>) -> Result<Check> {
    let parts = [item.read(&["name"], not_empty)?, item.read(&["description"], not_empty)?];
    let text = Vec::from_iter(parts.into_iter().flatten()).join(": ");
    let text = if text.is_empty() { not_empty(item)? } else { text };
    Ok(Labels::read(item)?.put_on(Check::prose(text, item.origin())))
}

/// Splits `task.md` into the prompt and the expected result. If the file has a "prompt" heading,
/// its "expected" sections hold the answers, and are kept from the agent.
fn split_task(text: &str) -> (String, String) {
    let starts = Vec::from_iter([0].into_iter().chain(heading_offsets(text)).chain([text.len()]));
    let sections = Vec::from_iter(starts.windows(2).map(|ends| &text[ends[0]..ends[1]]));
    let title = |section: &str| {
        section.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']).to_lowercase()
    };
    let has_prompt = sections
        .iter()
        .any(|section| section.starts_with('#') && title(section).ends_with("prompt"));
    let (mut asked, mut expected, mut hidden_level) = (String::new(), String::new(), None);
    for section in sections {
        let level = section.bytes().take_while(|byte| *byte == b'#').count();
        hidden_level = hidden_level
            .filter(|hidden| level > *hidden)
            .or((has_prompt && level > 0 && title(section).starts_with("expected"))
                .then_some(level));
        (if hidden_level.is_some() { &mut expected } else { &mut asked }).push_str(section);
    }
    (asked.trim().to_owned(), expected.trim().to_owned())
}
