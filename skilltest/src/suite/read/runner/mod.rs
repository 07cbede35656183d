//! The formats of other runners. Each has a reader, and a row in `FILES` or `FOLDERS`.

mod caliper;
mod plugin;
mod skillgrade;
mod tessl;
mod vally;
mod waza;

use std::path::Path;

pub(super) use self::plugin::is_case as is_plugin_case;
use super::keys;
use super::suite_file::{DeclaredTest, Remarks, SuiteContent, SuiteFile, SuiteReading};
use super::unrun::Unrun;
use crate::document::{Document, Node, Origin};
use crate::problem::{Location, Result};
use crate::settings::Project;
use crate::suite::model::blocker::Blocker;
use crate::suite::model::case::Case;
use crate::suite::model::name::slug;
use crate::suite::model::skill::folder_name;
use crate::suite::model::test::Task;

/// How to tell a file of a format by its content, and how to read it.
type FileFormat = (fn(&Node<'_>) -> bool, fn(&SuiteFile<'_>) -> Result<Vec<DeclaredTest>>);

const FILES: &[FileFormat] = &[
    (vally::is_suite, vally::read),
    (waza::is_suite, waza::read),
    (skillgrade::is_suite, skillgrade::read),
    (caliper::is_suite, caliper::read),
];

/// How to recognise and read a case that is a folder, and the files that may hold its prompt.
type FolderFormat =
    (fn(&Path) -> bool, fn(&SuiteFile<'_>, &mut Case) -> Result<()>, &'static [&'static str]);

const FOLDERS: &[FolderFormat] = &[
    (plugin::is_case, plugin::read, &["prompt.md", "case.yaml"]),
    (tessl::is_case, tessl::read, &["task.md"]),
];

pub(in crate::suite) fn is_case_folder(folder: &Path) -> bool {
    FOLDERS.iter().any(|(is_case, ..)| is_case(folder)) || is_harbor_task(folder)
}

fn is_harbor_task(folder: &Path) -> bool {
    folder.join("task.toml").is_file() && folder.join("instruction.md").is_file()
}

/// `None` if the file is in none of these formats.
pub(super) fn read_file(suite: &SuiteFile<'_>) -> Option<Result<SuiteContent>> {
    let (_, read) = FILES.iter().find(|(is_suite, _)| is_suite(&suite.root))?;
    Some(read(suite).map(|mut tests| {
        // In a fixed format, an unknown top-level key is a feature that we lack, so it blocks all
        // cases. We know which keys are unknown only once a case has been read completely.
        let is_whole =
            |test: &DeclaredTest| matches!(&test.task, Task::Eval(case) if case.blocker.is_none());
        let blocker =
            tests.iter().any(is_whole).then(|| keys::review(&suite.root, suite)).flatten();
        for test in &mut tests {
            if let Task::Eval(case) = &mut test.task {
                case.blocker = case.blocker.take().or(blocker.clone());
            }
        }
        SuiteContent::Entries(tests)
    }))
}

pub(super) fn read_folder(folder: &Path, project: &Project) -> SuiteReading {
    let Some((_, read, prompts)) = FOLDERS.iter().find(|(is_case, ..)| is_case(folder)) else {
        return SuiteReading {
            content: Ok(SuiteContent::Unrun(Unrun::Harbor)),
            remarks: Remarks::default(),
        };
    };
    let (nothing, mut case) = (Document::empty(), Case::blank());
    let suite = SuiteFile::new(&nothing, folder, project);
    let file = prompts.iter().map(|name| folder.join(name)).find(|file| file.exists());
    let origin = Origin::from(Location::line(project.show(file.as_deref().unwrap_or(folder)), 1));
    case.marks.is_unread = true;
    if let Err(problem) = read(&suite, &mut case) {
        case.blocker = Some(Blocker { origin: origin.clone(), problem });
    }
    case.id = folder_name(folder);
    let test = DeclaredTest {
        id: slug(&case.id),
        origin,
        task: Task::Eval(case),
        owner: None,
        hint: None,
    };
    suite.into_reading(Ok(SuiteContent::Entries(vec![test])))
}
