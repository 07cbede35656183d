//! `skilltest list`

use std::collections::HashSet;

use clap::Args;
use json::{Value, json};

use super::exit::Exit;
use super::selection::Selection;
use super::terminal;
use crate::problem::Result;
use crate::settings::Sources;
use crate::suite::{Case, Task, Test};

#[derive(Args)]
pub(super) struct List {
    #[command(flatten)]
    selection: Selection,
    /// Print each test as a JSON object
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let (_, tests) = self.selection.open(sources)?;
        let mut told = HashSet::new();
        for test in &tests {
            if let Some(problem) = test
                .blocker()
                .filter(|problem| told.insert((test.origin.file(), problem.message.clone())))
            {
                terminal::warning(&problem);
            }
            terminal::line(if self.json { row(test).to_string() } else { test.name.to_string() });
        }
        Ok(Exit::Passed)
    }
}

fn row(test: &Test) -> Value {
    let (name, file) = (&test.name, test.origin.file());
    let mut row =
        json!({"name": name.to_string(), "skill": name.skill, "kind": name.kind, "file": file});
    if let Some(entry) = &name.entry {
        row["entry"] = entry.as_str().into();
    }
    if let Some(prompt) = test.prompt() {
        row["prompt"] = prompt.into();
    }
    match &test.task {
        Task::Lint | Task::Gate | Task::Load(_) => {}
        Task::Eval(Case { grading, .. }) => {
            let written = grading.implied.iter().filter(|check| !check.weight.is_required);
            row["checks"] = (grading.checks.len() + written.count()).into();
        }
        Task::Retrieval(retrieval) => {
            row["checks"] = (retrieval.expected.len() + retrieval.forbidden.len()).into()
        }
        Task::Trigger(trigger) => row["should_trigger"] = trigger.should_trigger.into(),
    }
    if let Some(problem) = test.blocker() {
        row["message"] = problem.to_string().into();
    }
    if let Some(marks) = test.marks().filter(|marks| !marks.tags.is_empty()) {
        row["tags"] = json!(marks.tags);
    }
    row
}
