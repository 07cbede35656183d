//! Finds the entries of a parsed file. An entry's kind follows from its keys, and not from the
//! file's name or layout.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::conversation::TURNS;
use super::field::{self, PROMPT, label_of_list};
use super::grader::GRADERS;
use super::heading::Heading;
use super::suite_file::{DeclaredTest, SuiteContent, SuiteFile, SuitePlace};
use super::unrun::Unrun;
use super::{case, heading, keys, named_list, results, retrieval, script, trigger};
use crate::document::{Document, Node, RowSyntax, Syntax};
use crate::problem::{Problem, Result};
use crate::settings::Project;
use crate::suite::forge;
use crate::suite::model::name::{id_from_text, slug};
use crate::suite::model::test::Task;
use crate::suite::search::file_name::{
    is_named_like_a_suite, is_named_like_results, is_where_tests_are,
};

/// The keys under which a file lists its entries. Any other list of prompts counts too.
pub(super) const LISTS: &[&str] = &[
    "evals",
    "cases",
    "test_cases",
    "scenarios",
    "queries",
    "eval_queries",
    "trigger_tests",
    "triggers",
    "retrieval",
    "scripts",
];

/// The keys that mark a JSON Schema, a recording of ours and a ticket of Forge's.
const OTHER_DATA: &[&str] = &["properties", "checksum", "jira_key"];

/// The most broken entries to report in one file, since finding each one's line reparses the file.
const MAX_BROKEN: usize = 500;

/// An entry, and whether it should trigger if its list's name says so, as `positive` does.
type Entry<'a> = (Node<'a>, Option<bool>);

pub(super) fn read(suite: &SuiteFile<'_>, place: SuitePlace) -> Result<SuiteContent> {
    let (SuiteFile { root, file, project, .. }, lists) = (suite, lists(&suite.root));
    let entries = entries(root, &lists);
    // In another runner's task, a check may have its own prompt or skill. Do not take such a check
    // for a test.
    let has_only_checks = lists.iter().all(|(key, _)| Heading::of(key).is_some());
    if place == SuitePlace::Elsewhere
        && has_only_checks
        && !is_one_entry(root)
        && is_task_of_any_format(root)
    {
        return Ok(SuiteContent::Unrun(Unrun::of_data(root).unwrap_or(Unrun::OtherFormat)));
    }
    // A list of entries in a place for tests needs less evidence to count as a suite.
    let is_likely = !lists.is_empty() && is_where_tests_are(file, &project.root);
    let is_a_test = |entry: &Node<'_>| {
        is_plainly_a_test(entry)
            || (is_likely && entry.has(PROMPT) && named_list::has_any(entry))
            || suite.has_column(trigger::EXPECTED_SKILL)
    };
    let has_tests = entries.iter().any(|(entry, label)| label.is_some() || is_a_test(entry));
    // A table without our columns is data, whatever its name.
    let is_data_table = suite.rows() == Some(RowSyntax::Table) && !has_tests;
    let is_expected = place == SuitePlace::Given || (is_named_like_a_suite(file) && !is_data_table);
    suite.hint_at(field::hints(root));
    // `source` names the prose scenarios that the suite was drafted from. Claim that file, so that
    // it is not reported as not run.
    root.value["source"]
        .as_str()
        .into_iter()
        .for_each(|source| suite.claim(&project.root.join(source)));

    if forge::is_criteria(root) && !has_tests {
        return Ok(SuiteContent::Criteria);
    }
    if let Some(unrun) = Unrun::of_data(root).filter(|_| !has_tests) {
        return Ok(SuiteContent::Unrun(unrun));
    }
    if entries.iter().any(|(entry, _)| results::has_known_key(entry, suite, is_expected)) {
        return Ok(is_expected.then_some(Unrun::Results(None)).into());
    }
    if root.has(OTHER_DATA) && !has_tests {
        return Ok(SuiteContent::Other);
    }
    if !is_expected && !has_tests {
        let is_task = entries.iter().any(|(entry, _)| entry.has(&["prompt", "query"]))
            || root.items().iter().any(is_task_of_any_format);
        let why = if is_task { Unrun::OtherFormat } else { Unrun::Unknown };
        return Ok((!is_named_like_results(file)).then_some(why).into());
    }
    if entries.is_empty() {
        let problem = root.problem("the file has no cases and no queries");
        return Err(problem.note("expected a list of them, alone or under `evals`"));
    }
    let is_one_case = lists.is_empty() && root.value.is_object();
    let shared = if is_one_case { Vec::new() } else { named_list::at_top(suite, &lists)? };
    let mut tests = each(entries.iter().enumerate(), |(position, (entry, label))| {
        test(suite, entry, *label, position)
    });
    // Tables and lists of queries are often written by programs, so they may be a run's results.
    if suite.rows().is_some() || tests.iter().all(|test| matches!(test.task, Task::Trigger(_))) {
        let entries = Vec::from_iter(entries.iter().map(|(entry, _)| entry));
        if let key @ Some(_) = results::outcome_column(&entries, suite, place) {
            return Ok(SuiteContent::Unrun(Unrun::Results(key)));
        }
    }
    for test in &mut tests {
        if let Task::Eval(case) = &mut test.task
            && case.needs_agent()
        {
            case.grading.implied.extend_from_slice(&shared);
        }
    }
    if !is_one_case {
        lists.into_iter().for_each(|(_, list)| drop(list.taken()));
        keys::report(root, suite);
    }
    Ok(SuiteContent::Entries(tests))
}

/// Whether `file`, which cannot be parsed, has the keys of a test and none of a result.
pub(super) fn has_keys_of_a_suite(file: &Path, project: &Project) -> bool {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w-]+)["']?\s*:"#).expect("it is valid"));
    let text = project.read_text(file).unwrap_or_default();
    let keys =
        json::Value::from_iter(KEY.captures_iter(&text).map(|key| (key[1].to_owned(), true)));
    Document::parse(String::new(), keys.to_string(), Syntax::Json, project.limits).is_ok_and(
        |keys| is_plainly_a_test(&keys.root()) && !results::has_any_usual_key(&keys.root()),
    )
}

/// Whether `entry` looks like another runner's task: checks, and a key such as `initial_prompt`.
fn is_task_of_any_format(entry: &Node<'_>) -> bool {
    let names_a_prompt = |key| heading::words(key).iter().any(|word| Node::is_one_of(word, PROMPT));
    named_list::has_any(entry) && entry.entries().any(|(key, _)| names_a_prompt(key))
}

/// Reads each of `entries`, and gives up on a file in which very many are broken.
pub(super) fn each<T>(
    entries: impl Iterator<Item = T>,
    read: impl Fn(T) -> DeclaredTest,
) -> Vec<DeclaredTest> {
    let (mut tests, mut broken) = (Vec::new(), 0);
    for mut test in entries.map(read) {
        broken += usize::from(match &test.task {
            Task::Eval(case) => {
                case.blocker.as_ref().is_some_and(|blocker| blocker.problem.location.is_some())
            }
            task => matches!(task, Task::Load(_)),
        });
        if broken > MAX_BROKEN {
            let problem = test.origin.problem(format!(
                "over {MAX_BROKEN} entries are broken, so those from here on are not read"
            ));
            (test.id, test.task) = ("rest".to_owned(), Task::Load(problem));
            tests.push(test);
            break;
        }
        tests.push(test);
    }
    tests
}

/// The lists of entries at the top of a mapping, each with its key.
fn lists<'a>(root: &Node<'a>) -> Vec<(&'a str, Node<'a>)> {
    let holds_entries = |(key, list): &(&str, Node<'_>)| {
        let is_named_so = label_of_list(key).is_some() || Node::is_one_of(key, LISTS);
        list.value.is_array()
            && !key.starts_with('_')
            && (is_named_so || list.items().iter().any(is_plainly_a_test))
    };
    if is_one_entry(root) { Vec::new() } else { root.entries().filter(holds_entries).collect() }
}

fn is_one_entry(root: &Node<'_>) -> bool {
    (root.has(PROMPT) || root.has(TURNS)) && !root.has(LISTS)
}

fn entries<'a>(root: &Node<'a>, lists: &[(&str, Node<'a>)]) -> Vec<Entry<'a>> {
    let labelled =
        |list: &Node<'a>, label| list.items().into_iter().map(move |entry| (entry, label));
    if root.value.is_array() || is_one_entry(root) {
        return labelled(root, None).collect();
    }
    lists.iter().flat_map(|(key, list)| labelled(list, label_of_list(key))).collect()
}

fn test(
    suite: &SuiteFile<'_>,
    entry: &Node<'_>,
    label: Option<bool>,
    position: usize,
) -> DeclaredTest {
    let declared =
        |id, task, owner, hint| DeclaredTest { id, origin: entry.origin(), task, owner, hint };
    let broken = |problem: Problem| {
        declared(format!("entry-{}", position + 1), Task::Load(problem), None, None)
    };
    let watched = entry.watched();
    if !entry.value.is_object() && label.is_none() {
        broken(entry.expected("a case or a query, as a mapping"))
    } else if retrieval::is_retrieval(entry, suite) {
        retrieval::read(&watched, suite).map_or_else(broken, |(id, retrieval)| {
            let id = id.map_or_else(|| id_from_text(&retrieval.query), |id| slug(&id));
            let owner = retrieval.expected.first().or(retrieval.forbidden.first()).cloned();
            declared(id, Task::Retrieval(retrieval), owner, None)
        })
    } else if script::is_script(entry, suite) {
        case::declare(entry, suite, script::read)
    } else if label.is_some()
        || (trigger::is_trigger(entry, suite) && !trigger::is_an_answer(entry, suite))
    {
        let hint = field::hints(&watched).into_iter().next();
        trigger::read(&watched, label, position, suite).map_or_else(broken, |(trigger, owner)| {
            declared(id_from_text(&trigger.query), Task::Trigger(trigger), owner, hint)
        })
    } else {
        case::declare(entry, suite, case::read_conversation)
    }
}

/// Whether the keys of `entry` prove that its file is a suite, whatever the file's name. `prompt`
/// alone, or `input` and `expected`, is not enough, since other data has those keys too.
fn is_plainly_a_test(entry: &Node<'_>) -> bool {
    const TEST_KEYS: &[&str] = &[
        "expectations",
        "assertions",
        "rubric",
        "expected_output",
        "expected_behavior",
        "should_trigger",
        "forbidden",
    ];
    let has_checks = || named_list::has_any(entry) || entry.has(GRADERS);
    let is_asked = entry.has(&["prompt", "query", "user_prompt"])
        && (entry.entries().any(|(key, _)| key == "expect") || has_checks());
    let is_conversation = entry.has(TURNS) && case::has_checks(entry);
    let test_keys = if entry.has(&["input"]) { &TEST_KEYS[..3] } else { TEST_KEYS };
    is_asked
        || is_conversation
        || trigger::is_labelled_query(entry)
        || (entry.has(PROMPT) && entry.has(test_keys))
}

#[cfg(test)]
mod tests {
    use json::{Value, json};

    use super::*;
    use crate::document::Limits;
    use crate::settings::{Environment, Frontend};
    use crate::suite::read::checklist::CHECKS;

    fn read(value: &Value, syntax: Syntax, project: &Project) -> Result<Vec<String>> {
        let document =
            Document::parse("evals".into(), format!("{value:#}"), syntax, Limits::DEFAULT)?;
        let file = project.root.join("evals.json");
        let entries =
            match super::read(&SuiteFile::new(&document, &file, project), SuitePlace::Given)? {
                SuiteContent::Entries(entries) => entries,
                _ => Vec::new(),
            };
        let summary = |entry: DeclaredTest| match entry.task {
            Task::Eval(case) => match &case.blocker {
                Some(blocker) => Err(blocker.problem()),
                None => Ok(format!(
                    "{} {} {}",
                    entry.id,
                    case.prompt().unwrap(),
                    case.grading.checks.len()
                )),
            },
            Task::Load(problem) => Err(problem),
            _ => Ok(entry.id),
        };
        entries.into_iter().map(summary).collect()
    }

    fn project() -> (tempfile::TempDir, Project) {
        let root = tempfile::tempdir().unwrap();
        let project =
            Project::new(root.path().to_owned(), None, Frontend::Command, Environment::default());
        (root, project)
    }

    #[test]
    fn every_spelling_of_a_case_reads_alike() {
        let ((_root, project), mut rng) = (project(), fastrand::Rng::with_seed(10));
        for _ in 0..300 {
            let mut key = |names: &[&str]| {
                let name = rng.choice(names).unwrap();
                rng.choice([name.to_string(), name.to_uppercase(), name.replace('_', "-")]).unwrap()
            };
            let (id, prompt, checks) = (key(&["id"]), key(PROMPT), key(CHECKS));
            let text = key(&["text", "description"]);
            let case = json!({id: 7, prompt: "Hi", checks: ["a b", {text: "c"}]});
            let shapes =
                [json!([case]), json!({key(&["evals", "cases", "scenarios"]): [case]}), case];
            let syntax = rng.choice([Syntax::Json, Syntax::Yaml]).unwrap();
            let suite = rng.choice(shapes).unwrap();
            assert_eq!(read(&suite, syntax, &project).unwrap(), ["7 Hi 2"], "{suite}");
        }
    }

    #[test]
    fn any_values_under_known_keys_give_tests_or_a_located_problem() {
        fn any(rng: &mut fastrand::Rng, depth: u8) -> Value {
            const KEYS: &str = "evals id prompt query expect should_trigger assertions files setup \
                                type path pattern value timeout script min graders config weight must skip";
            let keys = Vec::from_iter(KEYS.split(' '));
            let scalars = [json!(null), json!(true), json!(-1), json!(1e300), json!(2)];
            let texts = [
                "",
                "é",
                "(",
                "../x",
                "file_matches",
                "tool_used",
                "grep_count",
                "text",
                "tool-calls",
                "contains 'é' or",
            ];
            match rng.u8(..if depth == 0 { 2 } else { 5 }) {
                0 => rng.choice(scalars).unwrap(),
                1 => rng.choice(texts).unwrap().into(),
                2 => (0..rng.usize(..3)).map(|_| any(rng, depth - 1)).collect(),
                _ => (0..rng.usize(..6))
                    .map(|_| (*rng.choice(&keys).unwrap(), any(rng, depth - 1)))
                    .collect(),
            }
        }
        let ((_root, project), mut rng) = (project(), fastrand::Rng::with_seed(11));
        for _ in 0..1500 {
            let (entry, check) = (any(&mut rng, 3), any(&mut rng, 2));
            for suite in [json!([entry]), json!([{"prompt": "p", "assertions": [check]}])] {
                let problem = read(&suite, Syntax::Json, &project).err();
                assert!(problem.is_none_or(|problem| problem.location.is_some()), "{suite}");
            }
        }
    }
}
