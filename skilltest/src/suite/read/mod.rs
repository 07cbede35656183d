//! Reads a suite file. What an entry is, its keys say; the file's name and layout do not.

mod case;
mod check;
mod retrieval;
mod script;
mod trigger;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::name::id_from_text;
use super::{Criteria, Skill, Task, Test, forge, slug};
use crate::document::{Node, Origin};
use crate::problem::{Location, Result};
use crate::settings::{Project, Seconds};

/// The keys under which a file lists its entries.
const LISTS: &[&str] = &["evals", "cases", "queries", "triggers", "retrieval", "scripts"];
const PROMPT: &[&str] = &["prompt", "query"];

/// What entries need to know about the file that they stand in.
struct Suite<'a> {
    root: Node<'a>,
    file: &'a Path,
    folder: &'a Path,
    project: &'a Project,
}

/// The tests of `file`: none if it is not a suite, and one `load` test if it is a broken one.
pub(super) fn suite(file: &Path, skill: &Arc<Skill>, project: &Project) -> Vec<Test> {
    let test = |id, origin, task| Test::new(skill, id, origin, Some(file.to_owned()), task);
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_expected =
        project.settings.evals.as_deref() == Some(file) || is_named_like_a_suite(&name);
    let problem = match project.read(file) {
        Ok(document) if forge::is_criteria(&document.root()) => {
            let dataset = file.parent().unwrap_or(file);
            match Criteria::read(file, project)
                .and_then(|criteria| forge::dataset_tests(dataset, criteria, skill, project))
            {
                Ok(tests) => return tests,
                Err(problem) => problem,
            }
        }
        Ok(document) => {
            let suite = Suite {
                root: document.root(),
                file,
                folder: file.parent().unwrap_or(file),
                project,
            };
            let entries = suite.entries();
            if !is_expected
                && !entries.iter().any(|entry| entry.has(PROMPT) || entry.has(&["script"]))
            {
                return Vec::new();
            }
            match suite.read(&entries) {
                Ok(tasks) => {
                    let prefix = stem(file).map_or(String::new(), |stem| stem + ".");
                    let test = |(id, origin, task)| test(format!("{prefix}{id}"), origin, task);
                    return tasks.into_iter().map(test).collect();
                }
                Err(problem) => problem,
            }
        }
        Err(problem) => problem,
    };
    vec![test(slug(&name), Location::file(project.show(file)).into(), Task::Load(problem))]
}

/// What the ids of `file` start with, unless it has one of the usual names.
pub(super) fn stem(file: &Path) -> Option<String> {
    let stem = file.file_stem()?.to_string_lossy();
    let is_usual = ["evals", "triggers", "cases", "scripts"].contains(&&*stem.to_lowercase());
    (!is_usual).then(|| slug(&stem))
}

fn is_named_like_a_suite(name: &str) -> bool {
    stem(Path::new(name)).is_none_or(|stem| stem.eq_ignore_ascii_case("retrieval"))
}

impl<'a> Suite<'a> {
    fn entries(&self) -> Vec<Node<'a>> {
        if self.root.value.is_array() {
            return self.root.items();
        }
        self.root.all(LISTS).iter().flat_map(Node::items).collect()
    }

    fn read(&self, entries: &[Node<'_>]) -> Result<Vec<(String, Origin, Task)>> {
        if entries.is_empty() {
            return Err(self
                .root
                .problem("the file has no cases and no queries")
                .note("expected a list of them, alone or under `evals`"));
        }
        let read = |(position, entry): (usize, &Node<'_>)| {
            if !entry.value.is_object() {
                return Err(entry.expected("a case or a query, as a mapping"));
            }
            let (id, task) = if retrieval::is_retrieval(entry, self) {
                let retrieval = retrieval::read(entry)?;
                (
                    entry
                        .read(&["id"], Node::text)?
                        .map_or_else(|| id_from_text(&retrieval.query), |id| slug(&id)),
                    Task::Retrieval(retrieval),
                )
            } else if script::is_script(entry, self) {
                let case = script::read(entry, self)?;
                (slug(&case.id), Task::Eval(case))
            } else if trigger::is_trigger(entry) {
                let trigger = trigger::read(entry, position, self)?;
                (id_from_text(&trigger.query), Task::Trigger(trigger))
            } else {
                let case = case::read(entry, self)?;
                (slug(&case.id), Task::Eval(case))
            };
            Ok((id, entry.origin(), task))
        };
        entries.iter().enumerate().map(read).collect()
    }

    /// BMad's overlay for every entry of the file.
    fn overlay(&self) -> PathBuf {
        self.folder.join("setup")
    }
}

fn prompt(entry: &Node<'_>) -> Result<String> {
    match entry.read(PROMPT, Node::text)? {
        Some(prompt) if !prompt.trim().is_empty() => Ok(prompt),
        _ => Err(entry
            .problem("this entry asks the agent nothing")
            .note("give it a `prompt` or a `query`")),
    }
}

fn seconds(node: &Node<'_>) -> Result<Seconds> {
    node.number()
        .ok()
        .and_then(Seconds::new)
        .ok_or_else(|| node.expected("a number of seconds above 0"))
}

fn runs(node: &Node<'_>) -> Result<u32> {
    node.whole_number(1)
}
