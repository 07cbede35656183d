//! Finds the entries of a parsed file. An entry's kind follows from its keys, and not from the
//! file's name or layout.

use super::conversation::TURNS;
use super::field::PROMPT;
use super::suite_file::{DeclaredTest, SuiteContent, SuiteFile, SuiteReading};
use super::{case, retrieval, script, trigger};
use crate::document::Node;
use crate::problem::Result;
use crate::suite::forge;
use crate::suite::name::{id_from_text, slug};
use crate::suite::test::Task;

/// The keys under which a file lists its entries. Any other list of prompts counts too.
pub(super) const LISTS: &[&str] = &[
    "evals",
    "cases",
    "scenarios",
    "queries",
    "eval_queries",
    "trigger_tests",
    "triggers",
    "retrieval",
    "scripts",
];

/// Keys that only the result of a run has.
const RESULTS: &[&str] =
    &["trigger_rate", "trigger_count", "pass_rate", "passed", "pass", "transcript", "eval_id"];

pub(super) fn read(suite: SuiteFile<'_>, is_expected: bool) -> SuiteReading {
    let entries = entries(&suite);
    let is_results = entries.iter().any(|(entry, _)| entry.has(RESULTS))
        || suite.root.has(&["properties", "checksum", "jira_key"]);
    let has_tests =
        entries.iter().any(|(entry, label)| label.is_some() || is_plainly_a_test(entry));
    let content = if forge::is_criteria(&suite.root) {
        Ok(SuiteContent::Criteria)
    } else if is_results || !(is_expected || has_tests) {
        Ok(SuiteContent::Other)
    } else if entries.is_empty() {
        let problem = suite.root.problem("the file has no cases and no queries");
        Err(problem.note("expected a list of them, alone or under `evals`"))
    } else {
        let read = |(position, (entry, label))| test(&suite, &entry, label, position);
        entries.into_iter().enumerate().map(read).collect::<Result<_>>().map(SuiteContent::Entries)
    };
    let hint = suite.root.read(&["skill_name", "skill"], Node::text).ok().flatten();
    SuiteReading { content, hint, warnings: suite.into_warnings() }
}

/// The file's entries. Those in a list such as `positive` or `negative` get that list's label.
fn entries<'a>(suite: &SuiteFile<'a>) -> Vec<(Node<'a>, Option<bool>)> {
    if suite.root.value.is_array() {
        return suite.root.items().into_iter().map(|entry| (entry, None)).collect();
    }
    if (suite.root.has(PROMPT) || suite.root.has(TURNS)) && !suite.root.has(LISTS) {
        return vec![(suite.root.clone(), None)];
    }
    let lists =
        suite.root.entries().filter(|(key, list)| list.value.is_array() && !key.starts_with('_'));
    let entries = lists.flat_map(|(key, list)| {
        let (label, items) = (trigger::label_of_list(key), list.items());
        let counts =
            label.is_some() || Node::is_one_of(key, LISTS) || items.iter().any(is_plainly_a_test);
        items.into_iter().filter(move |_| counts).map(move |entry| (entry, label))
    });
    entries.collect()
}

fn test(
    suite: &SuiteFile<'_>,
    entry: &Node<'_>,
    label: Option<bool>,
    position: usize,
) -> Result<DeclaredTest> {
    if !entry.value.is_object() && label.is_none() {
        return Err(entry.expected("a case or a query, as a mapping"));
    }
    let (id, task, owner) = if retrieval::is_retrieval(entry, suite) {
        let retrieval = retrieval::read(entry)?;
        let id = entry.read(&["id"], Node::text)?;
        let id = id.map_or_else(|| id_from_text(&retrieval.query), |id| slug(&id));
        let owner = retrieval.expected.first().or(retrieval.forbidden.first()).cloned();
        (id, Task::Retrieval(retrieval), owner)
    } else if script::is_script(entry, suite) {
        let case = script::read(entry, suite)?;
        (slug(&case.id), Task::Eval(case), None)
    } else if label.is_some() || trigger::is_trigger(entry) {
        let (trigger, owner) = trigger::read(entry, label, position, suite)?;
        (id_from_text(&trigger.query), Task::Trigger(trigger), owner)
    } else {
        let case = case::read(entry, suite)?;
        (slug(&case.id), Task::Eval(case), None)
    };
    Ok(DeclaredTest { id, origin: entry.origin(), task, owner })
}

/// Whether `entry` shows that its file is a suite, although the file's name does not. It takes more
/// than a `prompt`, or `input` and `expected`, since other data has those keys too.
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
    let is_asked = entry.has(&["prompt", "query"])
        && (entry.has(&["expected"]) || entry.entries().any(|(key, _)| key == "expect"));
    let is_conversation = entry.has(TURNS) && case::has_checks(entry);
    let test_keys = if entry.has(&["input"]) { &TEST_KEYS[..3] } else { TEST_KEYS };
    is_asked || is_conversation || (entry.has(PROMPT) && entry.has(test_keys))
}

#[cfg(test)]
mod tests {
    use json::{Value, json};

    use super::*;
    use crate::document::{Document, Limits, Syntax};
    use crate::settings::{Environment, Frontend, Project};
    use crate::suite::read::checklist::CHECKS;

    fn read(value: &Value, syntax: Syntax, project: &Project) -> Result<Vec<String>> {
        let document =
            Document::parse("evals".into(), format!("{value:#}"), syntax, Limits::DEFAULT)?;
        let file = project.root.join("evals.json");
        let entries = match super::read(SuiteFile::new(&document, &file, project), true).content? {
            SuiteContent::Entries(entries) => entries,
            _ => Vec::new(),
        };
        let summary = |entry: DeclaredTest| match entry.task {
            Task::Eval(case) => {
                format!("{} {} {}", entry.id, case.prompt().unwrap(), case.grading.checks.len())
            }
            _ => entry.id,
        };
        Ok(entries.into_iter().map(summary).collect())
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
                                type path pattern value timeout script min";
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
