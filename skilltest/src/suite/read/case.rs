//! Reads an eval case.

use super::checklist::{self, CHECKS};
use super::conversation::{self, TURNS, Turns, USER};
use super::fake::{self, FAKES};
use super::field::{PROMPT, runs, seconds, share};
use super::keys::unread_keys;
use super::suite_file::SuiteFile;
use super::{environment, mock_folder};
use crate::document::Node;
use crate::files::InnerPath;
use crate::problem::{Problem, Result};
use crate::suite::blocker::Blocker;
use crate::suite::case::{
    AgentTask, Case, CaseEnvironment, Grading, InputFile, InputSource, Subject,
};
use crate::suite::check::{Check, Rule};
use crate::suite::name::id_from_text;

pub(super) const ID: &[&str] = &["id", "name", "eval_name", "slug"];
pub(super) const EXPECTED_OUTPUT: &[&str] =
    &["expected_output", "ground_truth", "expected_outcome"];
pub(super) const TIMEOUT: &[&str] = &["timeout", "timeout_seconds"];
/// Whether the skill should load.
const LOADS: &[&str] = &["should_trigger", "expect_activation"];
const OTHERS: &[&str] = &[
    "files",
    "setup",
    "skills",
    "programs",
    "state_prefix",
    "snapshot_files",
    "runs",
    "min_pass_rate",
    "expected",
    "must_not",
    "expected_skill",
];

/// Whether `entry` says what its result should be like, and not only which skill should load.
pub(super) fn has_checks(entry: &Node<'_>) -> bool {
    let is_filled = |list: &Node<'_>| list.value.as_array().is_some_and(|list| !list.is_empty());
    entry.all(&[CHECKS, &["expected", "must_not"]].concat()).iter().any(is_filled)
        || entry.has(EXPECTED_OUTPUT)
        || entry.all_items(TURNS).iter().any(has_checks)
}

pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Case> {
    let Turns { mut prompt, conversation, checks } = conversation::read(entry, suite)?;
    let prefix = entry.text_or(&["state_prefix"], "")?;
    if !prefix.trim().is_empty() {
        prompt = format!("{}\n\n{prompt}", prefix.trim_end());
    }
    let messages = [std::slice::from_ref(&prompt), &conversation.replies].concat();
    let task = AgentTask { prompt, conversation, ..AgentTask::default() };
    let mut case = Case::new(id_from_text(&messages.join("\n")), Subject::Agent(task));
    case.grading.checks = checks;
    complete(case, entry, &[TURNS, USER].concat(), suite)
}

/// Reads the keys that all kinds of case have, and adds them to `start`. Its id is kept if the
/// entry has none. `read` lists the keys that the caller has already read.
pub(super) fn complete(
    start: Case,
    entry: &Node<'_>,
    read: &[&'static str],
    suite: &SuiteFile<'_>,
) -> Result<Case> {
    let id = entry.text_or(ID, &start.id)?;
    let own_overlay = InnerPath::parse(&id).ok().map(|id| id.under(suite.folder).join("setup"));
    let each = |name| entry.all_items(&[name]);
    let skill = |node: &Node<'_>| Ok((node.text()?, node.origin()));
    let expected = entry.get(&["expected"])?.filter(|expected| expected.value.is_string());
    let expected_output = entry
        .get(EXPECTED_OUTPUT)?
        .or(expected)
        .map(|node| node.text().unwrap_or_else(|_| node.value.to_string()));
    let mut environment = CaseEnvironment {
        files: each("files").iter().map(input_file).collect::<Result<_>>()?,
        skills: each("skills").iter().map(skill).collect::<Result<_>>()?,
        programs: each("programs")
            .iter()
            .map(|node| Ok((node.text()?.into(), node.origin())))
            .collect::<Result<_>>()?,
        overlays: [suite.overlay()].into_iter().chain(own_overlay).collect(),
        mocks: entry.read(FAKES, fake::read)?.unwrap_or_default(),
        ..CaseEnvironment::default()
    };
    let own_folder = InnerPath::parse(&id).ok().map(|id| id.under(suite.folder));
    environment.servers = mock_folder::read(
        &Vec::from_iter([suite.folder.to_owned()].into_iter().chain(own_folder)),
        suite.project,
    )?;
    if !std::ptr::eq(suite.root.value, entry.value) {
        environment::read(&suite.root, suite, &mut environment)?;
    }
    environment::read(entry, suite, &mut environment)?;
    let grading = Grading {
        expected_output: expected_output.filter(|text| !text.trim().is_empty()),
        checks: [start.grading.checks, checklist::read(entry, suite)?].concat(),
        implied: Vec::from_iter(load_check(entry)?),
        snapshot_files: each("snapshot_files").iter().map(inner_path).collect::<Result<_>>()?,
        min_pass_rate: entry.read(&["min_pass_rate"], share)?,
        ..Grading::default()
    };
    let known = [
        PROMPT,
        ID,
        CHECKS,
        EXPECTED_OUTPUT,
        TIMEOUT,
        LOADS,
        FAKES,
        OTHERS,
        environment::KEYS,
        read,
    ];
    let mut case = Case {
        id,
        subject: start.subject,
        environment,
        grading,
        timeout: entry.read(TIMEOUT, seconds)?,
        runs: entry.read(&["runs"], runs)?,
        blocker: unread_keys(entry, &known, suite),
    };
    fit_checks(&mut case)?;
    environment::imply_checks(&mut case, entry.origin());
    if let Some(setup) = entry.get(&["setup"])? {
        read_setup(&setup, &mut case, suite)?;
    }
    Ok(case)
}

/// Refuses the checks that are about a turn or a fake which the case does not have.
pub(super) fn fit_checks(case: &mut Case) -> Result<()> {
    let conversation = case.conversation().clone();
    case.grading.checks.iter_mut().try_for_each(|check| {
        conversation::fit_turn(check, &conversation)?;
        fake::require(check, &case.environment)
    })
}

/// Some suites mark, among their cases, those in which the skill should not load.
fn load_check(entry: &Node<'_>) -> Result<Option<Check>> {
    let named = entry.entries().find(|(key, _)| Node::is_one_of(key, &["expected_skill"]));
    let should = entry.read(LOADS, Node::flag)?.or(named.map(|(_, node)| !node.value.is_null()));
    Ok(should.map(|should| Check::mechanical(Rule::SkillLoaded(None), !should, entry.origin())))
}

fn read_setup(setup: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    for file in setup.all_items(&["files"]) {
        case.environment.files.push(input_file(&file)?);
    }
    if setup.read(&["copy_test_files"], Node::flag)? == Some(true) {
        case.environment.overlays.push(suite.folder.to_owned());
    }
    let is_read = |key| Node::is_one_of(key, &["files", "copy_test_files"]);
    let unread = setup.entries().find(|(key, _)| !is_read(key)).map(|(_, node)| node);
    if let Some(node) = unread.or_else(|| (!setup.value.is_object()).then(|| setup.clone())) {
        let problem =
            Problem::new("this `setup` is not supported, so a test that has it is not run")
                .note("only `files` and `copy_test_files` are read");
        let blocker = Blocker { origin: node.origin(), problem };
        suite.warn("setup", || blocker.problem());
        case.blocker = case.blocker.take().or(Some(blocker));
    }
    Ok(())
}

fn input_file(node: &Node<'_>) -> Result<InputFile> {
    let origin = node.origin();
    if !node.value.is_object() {
        return Ok(InputFile { path: node.text()?, source: InputSource::Same, origin });
    }
    let from = node.read(&["from", "source", "src"], Node::text)?;
    let path = node.read(&["to", "path", "dest", "name"], Node::text)?.or(from.clone());
    let path = path.ok_or_else(|| {
        node.problem("this file has no `path`").note("write `{path, content}` or `{from, to}`")
    })?;
    let inline = node.read(&["content", "contents"], Node::text)?.map(InputSource::Inline);
    let source = inline.or(from.map(InputSource::From)).unwrap_or(InputSource::Same);
    Ok(InputFile { path, source, origin })
}

fn inner_path(node: &Node<'_>) -> Result<InnerPath> {
    InnerPath::parse(&node.text()?).map_err(|problem| node.locate(problem))
}
