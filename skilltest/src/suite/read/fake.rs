//! Reads a case's stand-ins for programs.

use super::field::STATUS;
use crate::document::Node;
use crate::problem::{Result, list};
use crate::suite::check::{Check, Rule};
use crate::suite::mock::{FakeCommand, Mock};

pub(super) const FAKES: &[&str] = &["fake_commands"];

/// Each program has its output, one answer or a list of answers.
pub(super) fn read(fakes: &Node<'_>) -> Result<Vec<Mock>> {
    if !fakes.value.is_object() {
        return Err(fakes.expected("a mapping from programs to their answers"));
    }
    let mut all = Vec::new();
    for (program, answers) in fakes.entries() {
        if answers.value.is_null() || answers.items().is_empty() {
            all.push(FakeCommand { program: program.to_owned(), ..FakeCommand::default() });
        }
        for node in answers.items().iter().filter(|node| !node.value.is_null()) {
            all.push(answer(program, node)?);
        }
    }
    Ok(all.into_iter().map(Mock::Command).collect())
}

fn answer(program: &str, node: &Node<'_>) -> Result<FakeCommand> {
    let program = program.to_owned();
    if !node.value.is_object() {
        return Ok(FakeCommand { program, stdout: node.exact_text()?, ..FakeCommand::default() });
    }
    node.only_keys(&[&["when", "stdout", "stderr"], STATUS].concat())?;
    let text = |key| node.read(&[key], Node::exact_text);
    let status = |node: &Node<'_>| {
        u8::try_from(node.whole_number(0)?).map_err(|_| node.expected("a status from 0 to 255"))
    };
    Ok(FakeCommand {
        program,
        when: text("when")?,
        stdout: text("stdout")?.unwrap_or_default(),
        stderr: text("stderr")?.unwrap_or_default(),
        status: node.read(STATUS, status)?.unwrap_or(0),
    })
}

/// Only a fake's calls are seen, so a check on any other program could go just one way.
pub(super) fn require(check: &Check, mocks: &[Mock]) -> Result<()> {
    let fakes = Vec::from_iter(mocks.iter().filter_map(Mock::command));
    match &check.rule {
        Rule::FakeCalled { program, .. } if !fakes.iter().any(|fake| fake.program == *program) => {
            let known = (!fakes.is_empty()).then(|| {
                format!("the case fakes {}", list(fakes.iter().map(|fake| &fake.program)))
            });
            Err(check
                .origin
                .problem(format!("`{program}` is not faked, so its calls cannot be seen"))
                .note("add it to `fake_commands`")
                .notes(known))
        }
        _ => Ok(()),
    }
}
