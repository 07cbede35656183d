//! Reads an eval case: the keys that every format's cases may have.

use super::checklist::{self, CHECKS};
use super::conversation::{self, TURNS, Turns};
use super::fake::{self, FAKES};
use super::field::{self, LOADS, runs, seconds, share};
use super::grader::{self, GRADERS};
use super::suite_file::{DeclaredTest, SuiteFile};
use super::{environment, keys, marks, mock_folder, named_list};
use crate::document::Node;
use crate::files::InnerPath;
use crate::problem::Result;
use crate::suite::model::blocker::Blocker;
use crate::suite::model::case::{AgentTask, Case};
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::name::{id_from_text, slug};
use crate::suite::model::test::Task;

pub(super) const ID: &[&str] = &["id", "name", "eval_name", "slug", "eval_id"];
pub(super) const EXPECTED_OUTPUT: &[&str] =
    &["expected_output", "ground_truth", "expected_outcome"];
pub(super) const TIMEOUT: &[&str] = &["timeout", "timeout_seconds"];
/// Keys that hold a description of the result, or a list of things that the result has.
const EXPECTED: &[&str] = &["expected", "expect"];

/// Whether `entry` says what its result should be like, and not only which skill should load.
pub(super) fn has_checks(entry: &Node<'_>) -> bool {
    let is_filled = |list: &Node<'_>| list.value.as_array().is_some_and(|list| !list.is_empty());
    entry.all(&[CHECKS, &["expected", "must_not"]].concat()).iter().any(is_filled)
        || entry.has(EXPECTED_OUTPUT)
        || entry.all_items(TURNS).iter().any(has_checks)
}

/// Reads the case in `entry`. `start` first reads and takes the keys that are particular to the
/// format. An error becomes the case's blocker, so that other cases still run.
pub(super) fn declare(
    entry: &Node<'_>,
    suite: &SuiteFile<'_>,
    start: impl FnOnce(&Node<'_>, &mut Case, &SuiteFile<'_>) -> Result<()>,
) -> DeclaredTest {
    let (entry, mut case) = (entry.watched(), Case::blank());
    let hint = field::hints(&entry).into_iter().next();
    entry.mark_known(ID);
    let id = entry.read(ID, Node::parsed_text);
    let outcome =
        marks::read(&entry, suite, &mut case.marks).and_then(|()| start(&entry, &mut case, suite));
    let outcome = outcome.and(id.clone()).and_then(|id| {
        case.id = id.unwrap_or(case.id.clone());
        complete(&entry, &mut case, suite)
    });
    if let Err(problem) = outcome {
        let so_far = Some(case.id).filter(|id| !id.is_empty());
        case.id =
            id.ok().flatten().or(so_far).unwrap_or_else(|| id_from_text(&entry.value.to_string()));
        case.blocker = Some(Blocker { origin: entry.origin(), problem });
    }
    DeclaredTest {
        id: slug(&case.id),
        origin: entry.origin(),
        task: Task::Eval(case),
        owner: None,
        hint,
    }
}

/// Reads what the user says, and the checks on single turns.
pub(super) fn read_conversation(
    entry: &Node<'_>,
    case: &mut Case,
    suite: &SuiteFile<'_>,
) -> Result<()> {
    let Turns { mut prompt, conversation, checks } = conversation::read(entry, suite)?;
    let prefix = entry.text_or(&["state_prefix"], "")?;
    if !prefix.trim().is_empty() {
        prompt = format!("{}\n\n{prompt}", prefix.trim_end());
    }
    case.ask(AgentTask { conversation, ..AgentTask::new(prompt) });
    case.grading.checks.extend(checks);
    Ok(())
}

fn complete(entry: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let is_whole_file = std::ptr::eq(suite.root.value, entry.value);
    let own_folder = InnerPath::parse(&case.id).ok().map(|id| id.under(suite.folder));
    let folders = Vec::from_iter([suite.folder.to_owned()].into_iter().chain(own_folder));
    let environment = &mut case.environment;
    environment.overlays.splice(..0, folders.iter().map(|folder| folder.join("setup")));
    environment.servers.splice(..0, mock_folder::read(&folders, suite.project)?);
    environment.mocks.extend(entry.read(FAKES, fake::read)?.unwrap_or_default());
    environment::read_inputs(entry, suite, environment)?;
    if !is_whole_file {
        environment::read(&suite.root, suite, environment)?;
    }
    environment::read(entry, suite, environment)?;
    case.timeout = entry.read(TIMEOUT, seconds)?.or(case.timeout);
    case.runs = entry.read(&["runs"], runs)?.or(case.runs);
    read_grading(entry, case, suite)?;
    finish(entry, case, suite)
}

fn read_grading(entry: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let grading = &mut case.grading;
    let is_text =
        |node: &Node<'_>| node.value.is_string() || (suite.rows().is_some() && node.text().is_ok());
    let described =
        entry.entries().find(|(key, node)| Node::is_one_of(key, EXPECTED) && is_text(node));
    let expected_output =
        entry.get(EXPECTED_OUTPUT)?.or_else(|| described.map(|(_, node)| node.taken()));
    let expected_output =
        expected_output.map(|node| node.text().unwrap_or_else(|_| node.value.to_string()));
    grading.expected_output =
        expected_output.filter(|text| !text.trim().is_empty()).or(grading.expected_output.take());
    grading.snapshot_files =
        entry.all_items(&["snapshot_files"]).iter().map(inner_path).collect::<Result<_>>()?;
    grading.min_pass_rate = entry.read(&["min_pass_rate"], share)?;

    let first_added = grading.checks.len();
    grading.checks.extend(checklist::read(entry, suite)?);
    if entry.has(GRADERS) {
        for node in entry.all_items(GRADERS) {
            grading.checks.extend(grader::of_any_runner(&node, suite)?);
        }
    }
    // Another runner's `min_score` covers only its own graders. Added checks are made required, so
    // that they do not change that score.
    if grading.min_score.is_some() {
        grading.checks[first_added..]
            .iter_mut()
            .filter(|check| !check.weight.is_bonus())
            .for_each(|check| *check = check.clone().required());
    }
    let min_score = |keys: &Node<'_>| keys.read(&["min_score"], share);
    grading.min_score = min_score(entry)?.or(min_score(&suite.root)?).or(grading.min_score);
    grading.implied.splice(..0, load_check(entry)?);
    named_list::read(entry, case, suite)
}

/// Validates the case and reports its unread keys. Every format's reader calls this last.
pub(super) fn finish(entry: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let conversation = case.conversation().clone();
    for check in &mut case.grading.checks {
        conversation::fit_turn(check, &conversation)?;
        fake::require(check, &case.environment)?;
    }
    environment::imply_checks(case, entry.origin());
    case.blocker = case.blocker.take().or(keys::review(entry, suite));
    let grading = &case.grading;
    let mut checks = grading.checks.iter().chain(&grading.implied).peekable();
    if checks.peek().is_some()
        && grading.expected_output.is_none()
        && checks.all(|check| check.weight.is_bonus())
    {
        return Err(entry
            .problem("every check of this case is a bonus, so it could not fail")
            .note("give one of them a `weight` above 0"));
    }
    Ok(())
}

/// The check that a skill does or does not load, from `should_trigger` or `expected_skill`.
fn load_check(entry: &Node<'_>) -> Result<Option<Check>> {
    let check = |skill, should: bool| {
        Check::mechanical(Rule::SkillLoaded(skill), !should, entry.origin()).required()
    };
    let named = entry
        .entries()
        .find(|(key, _)| Node::is_one_of(key, &["expected_skill"]))
        .map(|(_, node)| node.taken());
    let by_name = |node: Node<'_>| match (node.flag(), node.value.as_str()) {
        (Ok(should), _) => Ok(check(None, should)),
        _ if node.is_blank() || node.value == "none" => Ok(check(None, false)),
        (_, Some(skill)) => Ok(check(Some(skill.to_owned()), true)),
        _ => Err(node.expected("the name of a skill")),
    };
    let labelled = entry.read(LOADS, Node::flag)?.map(|should| Ok(check(None, should)));
    labelled.or_else(|| named.map(by_name)).transpose()
}

fn inner_path(node: &Node<'_>) -> Result<InnerPath> {
    InnerPath::parse(&node.text()?).map_err(|problem| node.locate(problem))
}
