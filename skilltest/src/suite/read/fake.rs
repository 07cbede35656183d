//! Reads a case's fake commands.

use super::field::STATUS;
use crate::document::Node;
use crate::problem::{Result, list};
use crate::suite::model::case::CaseEnvironment;
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::mock::{FakeCommand, Mock};

pub(super) const FAKES: &[&str] = &["fake_commands"];

/// Reads a mapping from each program to its output, to one response, or to a list of responses.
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

/// Refuses a check on the calls of a program that is not faked, since we cannot see those calls.
pub(super) fn require(check: &Check, environment: &CaseEnvironment) -> Result<()> {
    let Rule::FakeCalled { program, .. } = &check.rule else { return Ok(()) };
    let faked = environment.logged_commands();
    if faked.contains(program) {
        return Ok(());
    }
    let known = (!faked.is_empty()).then(|| format!("the case fakes {}", list(faked)));
    let message = format!("`{program}` is not faked, so its calls cannot be seen");
    Err(check.origin.problem(message).note("add it to `fake_commands`").notes(known))
}
