//! Reads caliper's `*.eval.yaml`.

use std::collections::BTreeSet;

use regex::{Captures, Regex};

use crate::document::Node;
use crate::problem::{Result, shorten};
use crate::suite::model::call::{CallPattern, ToolName};
use crate::suite::model::case::{AgentTask, Case};
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::pattern::Pattern;
use crate::suite::model::shell::{Interpreter, SuiteCommand};
use crate::suite::model::skill::Skill;
use crate::suite::read::arguments::{not_empty, pattern};
use crate::suite::read::suite_file::{DeclaredTest, Ownerless, SuiteFile};
use crate::suite::read::{case, entries, environment, field};

/// Rewrites the `/tmp` paths that a prompt names to paths in the workspace. caliper's tasks work in
/// the machine's `/tmp`, which our agents, commands and replays do not share.
struct TmpPathRewriter {
    path: Regex,
    names: BTreeSet<String>,
}

pub(super) fn is_suite(root: &Node<'_>) -> bool {
    let is_sentence = |text: &str| text.trim().contains(' ');
    root.peek("tasks").iter().any(|task| {
        task["prompt"].is_string()
            && (task["assert"].is_string()
                || task["activates"].is_array()
                || task["expect"].as_str().is_some_and(is_sentence))
    })
}

pub(super) fn read(suite: &SuiteFile<'_>) -> Result<Vec<DeclaredTest>> {
    suite.hint_at(
        skills(suite).into_iter().map(|skill| skill.folder.to_string_lossy().into_owned()),
    );
    suite.if_ownerless(Ownerless::Alone);
    Ok(entries::each(suite.root.all_items(&["tasks"]).iter(), |entry| {
        case::declare(entry, suite, task)
    }))
}

/// The skills that the suite lists and that exist.
fn skills(suite: &SuiteFile<'_>) -> Vec<Skill> {
    let paths = suite.root.peek("skills").iter().filter_map(|path| path.as_str());
    let folders = paths.filter_map(|path| {
        dunce::canonicalize(suite.folder.join(path.trim_end_matches(Skill::FILE))).ok()
    });
    folders.filter_map(|folder| Skill::in_folder(&folder, suite.project)).collect()
}

fn task(entry: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let prompt = field::prompt(entry)?;
    let moved = TmpPathRewriter::named_in(&prompt);
    case.ask(AgentTask::new(moved.to(".", prompt.trim())));
    read_surroundings(case, suite)?;
    // `cleanup` is not needed, since every attempt gets a new workspace.
    entry.mark_known(&["cleanup"]);
    if let Some(setup) = entry.take(&["setup"])? {
        case.environment.before.push(
            suite.command(moved.to(SuiteCommand::WORKSPACE, &setup.text()?), Interpreter::Bash),
        );
    }
    let checks = &mut case.grading.checks;
    if let Some(expect) = entry.take(&["expect"])? {
        checks.push(Check::prose(moved.to(".", not_empty(&expect)?.trim()), expect.origin()));
    }
    checks.extend(entry.read(&["assert"], |script| assertion(script, &moved, suite))?);
    if let Some(list) = entry.get(&["activates"])? {
        let wanted = BTreeSet::from_iter(list.texts()?);
        for skill in
            BTreeSet::from_iter(skills(suite).into_iter().map(|skill| skill.name)).union(&wanted)
        {
            checks.push(Check::mechanical(
                Rule::SkillLoaded(Some(skill.clone())),
                !wanted.contains(skill),
                list.origin(),
            ));
        }
    }
    Ok(())
}

fn read_surroundings(case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let (root, environment) = (&suite.root, &mut case.environment);
    if let Some(source) = root.all_items(&["skills"]).iter().find(|skill| skill.value.is_object()) {
        return Err(source
            .problem("skills are not downloaded")
            .note("commit a copy, and list its path"));
    }
    environment.skills.extend(environment::skills(root, &["skills"])?);
    environment.servers.extend(
        root.read(&["mcp"], |servers| environment::servers(servers, suite))?.unwrap_or_default(),
    );
    let Some(sandbox) = root.get(&["sandbox"])? else { return Ok(()) };
    for folder in sandbox.all_items(&["extra_path"]) {
        // As on any `PATH`, a folder that is missing has no programs.
        let programs = suite.files(&folder).unwrap_or_default();
        environment.programs.extend(programs.into_iter().map(|program| (program, folder.origin())));
    }
    for file in sandbox.all_items(&["forbidden_files"]) {
        let call = CallPattern {
            input: Some(pattern(&file, "m")?),
            ..CallPattern::of(ToolName::Like(Pattern::new(".", "")?))
        };
        let check =
            Check::mechanical(Rule::ToolUsed(call.times(1..=usize::MAX)), true, file.origin());
        case.grading.implied.push(Check {
            text: format!("no tool is used on a file that matches `{}`", file.text()?),
            ..check.required()
        });
    }
    Ok(())
}

/// The check for an `assert`, which is Python code or the path of a Python file.
fn assertion(node: &Node<'_>, moved: &TmpPathRewriter, suite: &SuiteFile<'_>) -> Result<Check> {
    let written = not_empty(node)?;
    let is_path = written.trim().ends_with(".py") && !written.trim().contains('\n');
    let code = if is_path {
        suite.text_of_part(&suite.folder.join(written.trim()))?
    } else {
        written.clone()
    };
    let code = moved.to(SuiteCommand::WORKSPACE, &code);
    if let Some(outside) = moved.path.find(&code) {
        let problem = node
            .problem(format!("this `assert` reads `{}`, which no check can see", outside.as_str()));
        return Err(problem.note("have the task write into the agent's working folder"));
    }
    let first = written
        .lines()
        .map(str::trim)
        .find(|line| line.starts_with("assert"))
        .unwrap_or(written.trim());
    let rule = Rule::Command {
        command: suite.command(code, Interpreter::Python),
        status: 0,
        prints: Vec::new(),
    };
    Ok(Check {
        text: format!("the script with `{}` passes", shorten(first, 80)),
        ..Check::mechanical(rule, false, node.origin())
    })
}

impl TmpPathRewriter {
    fn named_in(prompt: &str) -> Self {
        let path = Regex::new(r"\B/tmp/([\w.-]*\w)").expect("the pattern is valid");
        Self { names: path.captures_iter(prompt).map(|found| found[1].to_owned()).collect(), path }
    }

    fn to(&self, folder: &str, text: &str) -> String {
        let place = |found: &Captures<'_>| {
            if self.names.contains(&found[1]) {
                format!("{folder}/{}", &found[1])
            } else {
                found[0].to_owned()
            }
        };
        self.path.replace_all(text, place).into_owned()
    }
}
