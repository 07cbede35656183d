//! Reads skillgrade's `eval.yaml`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use json::json;

use crate::document::{Node, Syntax};
use crate::files::possible_paths;
use crate::problem::{Result, quoted, shorten};
use crate::settings::Share;
use crate::suite::model::case::{AgentTask, Case, InputSource};
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::shell::{Interpreter, SuiteCommand};
use crate::suite::read::arguments::not_empty;
use crate::suite::read::check::Labels;
use crate::suite::read::field::{self, runs, seconds, share};
use crate::suite::read::suite_file::{DeclaredTest, Ownerless, SuiteFile};
use crate::suite::read::{case, entries, environment};

const IMPORT: &str = "$import";
const USUAL_THRESHOLD: Share = Share(0.8);

/// Keys that tune skillgrade's own run, or serve its other commands.
const TUNING: &[&str] = &[
    "agent",
    "model",
    "command",
    "acp",
    "provider",
    "grader_model",
    "grader_provider",
    "environment",
    "solution",
];

/// The folders from which a container's programs are found.
const PROGRAM_FOLDERS: &[&str] = &["/usr/local/bin/", "/usr/bin/"];

/// The defaults that a task inherits, and the folder of its file.
struct Surroundings<'a> {
    /// Later defaults override earlier ones.
    defaults: Vec<Node<'a>>,
    /// The folder of the file in which the task is written.
    folder: &'a Path,
}

pub(super) fn is_suite(root: &Node<'_>) -> bool {
    root.value["tasks"][IMPORT].is_string()
        || root
            .peek("tasks")
            .iter()
            .any(|task| task["instruction"].is_string() || task[IMPORT].is_string())
}

pub(super) fn read(suite: &SuiteFile<'_>) -> Result<Vec<DeclaredTest>> {
    suite.hint_at(field::hints(&suite.root));
    suite.if_ownerless(Ownerless::Group(suite.folder.to_owned()));
    let own = suite.root.all(&["defaults"]);
    let imports = own.iter().flat_map(|defaults| defaults.all(&[IMPORT]));
    let imported = imports
        .map(|file| suite.part(&suite.folder.join(file.text()?)))
        .collect::<Result<Vec<_>>>()?;
    let defaults = Vec::from_iter(imported.iter().map(|part| part.root()).chain(own));
    let declare = |entry: &Node<'_>, around: &Surroundings<'_>| {
        case::declare(entry, suite, |entry, case, suite| task(entry, around, case, suite))
    };

    let mut tests = Vec::new();
    for item in suite.root.all_items(&["tasks"]) {
        let Some(glob) =
            item.has(&[IMPORT]).then(|| item.all(&[IMPORT])).and_then(|mut globs| globs.pop())
        else {
            tests.push(declare(
                &item,
                &Surroundings { defaults: defaults.clone(), folder: suite.folder },
            ));
            continue;
        };
        let files = suite
            .files(&glob)
            .map(|files| files.into_iter().filter(|file| Syntax::of(file).is_some()));
        let parts = files.and_then(|files| {
            files.map(|file| Ok((suite.part(&file)?, file))).collect::<Result<Vec<_>>>()
        });
        match parts {
            Err(problem) => tests.push(DeclaredTest::broken(&glob, &glob.text()?, problem)),
            Ok(parts) => {
                for (part, file) in &parts {
                    let around = Surroundings {
                        defaults: [&defaults[..], std::slice::from_ref(&item)].concat(),
                        folder: file.parent().unwrap_or(file),
                    };
                    tests.extend(entries::each(part.root().items().iter(), |entry| {
                        declare(entry, &around)
                    }));
                }
            }
        }
    }
    Ok(tests)
}

fn task(
    entry: &Node<'_>,
    around: &Surroundings<'_>,
    case: &mut Case,
    suite: &SuiteFile<'_>,
) -> Result<()> {
    let instruction = entry
        .get(&["instruction"])?
        .ok_or_else(|| entry.problem("this task has no `instruction`"))?;
    case.ask(AgentTask::new(around.text(&instruction, suite)?));
    let mut threshold = USUAL_THRESHOLD;
    for keys in around.defaults.iter().chain([entry]) {
        keys.mark_known(TUNING);
        case.runs = keys.read(&["trials"], runs)?.or(case.runs);
        case.timeout = keys.read(&["timeout"], seconds)?.or(case.timeout);
        threshold = keys.read(&["threshold"], share)?.unwrap_or(threshold);
        keys.read(&["docker"], |docker| {
            docker.mark_known(&["base"]);
            refuse_setup(docker)
        })?;
    }
    case.grading.min_score = Some(threshold);
    for node in entry.take_items(&["workspace"])? {
        add_file(&node, around, case, suite)?;
    }
    let expected = entry.take(&["expected"])?.map(|expected| expected.value);
    let input = json!({"task": entry.value["name"], "trial": 1, "expected": expected, "metadata": entry.value["metadata"]});
    for node in entry.take_items(&["graders"])? {
        node.mark_known(&["model", "provider"]);
        refuse_setup(&node)?;
        let need = |key| {
            node.get(&[key])?.ok_or_else(|| node.problem(format!("this grader has no `{key}`")))
        };
        let check = match &*node.text_or(&["type"], "")? {
            "deterministic" => {
                scored(&need("run")?, &input.to_string(), threshold, around, case, suite)?
            }
            "llm_rubric" => {
                let rubric = around.text(&need("rubric")?, suite)?;
                Check::prose(
                    format!(
                        "The attempt earns at least {} out of 1 by this rubric: {rubric}",
                        threshold.0
                    ),
                    node.origin(),
                )
            }
            kind => {
                return Err(node
                    .problem(format!(
                        "skilltest cannot run a `{kind}` grader, so this case is not run"
                    ))
                    .note("it can run `deterministic`, `llm_rubric`"));
            }
        };
        case.grading.checks.push(Labels::read(&node)?.put_on(check));
    }
    Ok(())
}

fn refuse_setup(keys: &Node<'_>) -> Result<()> {
    let Some(setup) = keys.get(&["setup"])? else { return Ok(()) };
    Err(setup
        .problem("this `setup` builds a container's image, which is not supported")
        .note("install what it needs on this machine, or prepare the workspace with `before`"))
}

fn add_file(
    node: &Node<'_>,
    around: &Surroundings<'_>,
    case: &mut Case,
    suite: &SuiteFile<'_>,
) -> Result<()> {
    let mut file = environment::input_file(node)?;
    let written = file.source.path().unwrap_or(&file.path).clone();
    let source = around.find(&written, suite).unwrap_or_else(|| written.clone().into());
    let is_runnable = node.get(&["chmod"])?.is_some();
    if PROGRAM_FOLDERS.iter().any(|folder| file.path.starts_with(folder)) {
        case.environment.programs.push((source, file.origin));
        return Ok(());
    }
    if !node.value.is_object() {
        file.path = source.file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    file.path = file.path.trim_start_matches("/workspace/").to_owned();
    file.source = InputSource::From(source.to_string_lossy().into_owned());
    case.environment.before.extend(
        is_runnable.then(|| {
            suite.command(format!("chmod +x -- {}", quoted(&file.path)), Interpreter::Shell)
        }),
    );
    environment::add_file(file, &mut case.environment);
    Ok(())
}

/// A `deterministic` grader. Like skillgrade we copy the folders that it names into the workspace,
/// but only after the agent ends. The check errors if the agent replaced a grader's file.
fn scored(
    run: &Node<'_>,
    input: &str,
    least: Share,
    around: &Surroundings<'_>,
    case: &Case,
    suite: &SuiteFile<'_>,
) -> Result<Check> {
    let script = around.text(run, suite)?;
    let words = possible_paths(&script);
    let paths = words
        .map(|word| word.trim_start_matches("./"))
        .filter(|word| word.contains('.') && !word.starts_with(['/', '.']));
    let paths = BTreeSet::from_iter(paths.filter(|path| around.find(path, suite).is_some()));
    let in_suite = |path: &str| {
        Some(quoted(&around.find(path, suite)?.strip_prefix(suite.folder).ok()?.to_string_lossy()))
    };
    let folder = format!("\"${}\"", SuiteCommand::VARIABLE);
    let is_input = |path: &str| {
        case.environment.files.iter().any(|file| Path::new(path).starts_with(&file.path))
    };
    let guards = paths.iter().filter(|path| !is_input(path)).filter_map(|path| {
        let (ours, there) = (in_suite(path)?, quoted(path));
        Some(format!("[ ! -f {there} ] || cmp -s {folder}/{ours} {there} || {{ echo the agent has replaced {there} >&2; exit 126; }}\n"))
    });
    let tops =
        BTreeSet::from_iter(paths.iter().filter_map(|path| in_suite(path.split('/').next()?)));
    let copies = tops.iter().map(|top| format!("cp -Rn {folder}/{top} . 2>/dev/null\n"));
    let text = format!(
        "{}export SKILLGRADE_INPUT={}\n{script}",
        String::from_iter(guards.chain(copies)),
        quoted(input)
    );
    let rule = Rule::Scored { command: suite.command(text, Interpreter::Bash), least: least.0 };
    let name = shorten(run.text()?.trim().lines().next().unwrap_or_default(), 80);
    Ok(Check {
        text: format!("the script `{name}` gives a score of at least {}", least.0),
        ..Check::mechanical(rule, false, run.origin())
    })
}

impl Surroundings<'_> {
    fn find(&self, path: &str, suite: &SuiteFile<'_>) -> Option<PathBuf> {
        [self.folder, suite.folder]
            .iter()
            .map(|folder| folder.join(path))
            .find(|path| path.exists())
    }

    /// The text of `node`, or the content of a file if that text is the file's path.
    fn text(&self, node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<String> {
        let text = not_empty(node)?;
        let file = Some(text.trim())
            .filter(|line| !line.contains('\n'))
            .and_then(|path| self.find(path, suite));
        Ok(file
            .filter(|file| file.is_file())
            .map_or(Ok(text), |file| suite.text_of_part(&file))?
            .trim()
            .to_owned())
    }
}
