//! Stages a workspace, runs the commands that prepare it, and starts its services.

use std::path::Path;
use std::sync::Arc;

use super::collect::collect_into;
use super::folder::Workspace;
use super::services::start_services;
use super::shell::{CommandExit, CommandUse, run_command};
use crate::attempt::{
    Attempt, Change, Changes, Inputs, SKILLS, SetupChanges, Transcript, skill_of_file,
};
use crate::problem::{Problem, Result, shorten};
use crate::settings::Seconds;
use crate::suite::Mock;

/// Returns the workspace, and its inputs with the files that the `before` commands made.
/// Fake commands are not in place while those commands run.
pub(crate) fn prepare_workspace(
    workspace: Workspace,
    inputs: &Arc<Inputs>,
    mocks: &[Mock],
    timeout: Seconds,
) -> Result<(Workspace, Arc<Inputs>)> {
    if let Some(missing) = inputs
        .requires
        .iter()
        .find(|name| workspace.host.project.find_program(Path::new(name)).is_none())
    {
        return Err(Problem::new(format!("the case requires `{missing}`, which is not on `PATH`"))
            .note("install it"));
    }
    let (mut workspace, inputs) = match inputs.before.is_empty() {
        true => (workspace.staged(inputs, mocks)?, Arc::clone(inputs)),
        false => run_before(workspace, inputs, mocks, timeout)?,
    };
    workspace.services = start_services(&inputs.services, &workspace, timeout)?;
    Ok((workspace, inputs))
}

fn run_before(
    workspace: Workspace,
    inputs: &Arc<Inputs>,
    mocks: &[Mock],
    timeout: Seconds,
) -> Result<(Workspace, Arc<Inputs>)> {
    let mut workspace = workspace.filled(inputs)?.with_programs(inputs.programs.clone())?;
    for command in &inputs.before {
        let CommandExit { status, ending, accesses, .. } =
            run_command(command, "", &workspace, CommandUse::Before, timeout)?;
        workspace.before.push(accesses);
        if status != 0 {
            let problem = Problem::new(format!(
                "`{}`, which prepares the workspace, exited with status {status}",
                shorten(&command.text, 200)
            ));
            return Err(problem.notes((!ending.is_empty()).then_some(ending)));
        }
    }
    let mut made = Attempt::new("", inputs, Transcript::default(), Changes::default());
    collect_into(&mut made, &workspace)?;
    check_skills_are_intact(&made.changes)?;
    let inputs = inputs.after(&SetupChanges { files: made.changes, git: made.state.git });
    Ok((workspace.with_mocks(&inputs, mocks)?, inputs))
}

/// Fails if `before` has removed or replaced a staged skill, which the attempt would then not test.
fn check_skills_are_intact(changes: &Changes) -> Result<()> {
    let mut edits = changes.iter().filter(|(_, change)| !matches!(change, Change::Created(_)));
    let Some((skill, change)) =
        edits.find_map(|(path, change)| Some((skill_of_file(path.as_str(), &[SKILLS])?, change)))
    else {
        return Ok(());
    };
    Err(Problem::new(format!("`before` {} the staged skill `{skill}`", change.verb()))
        .note(format!("leave `{SKILLS}` alone, as in `git clean -fdx -e .claude`")))
}
