//! Stages a workspace, and runs the commands that prepare it.

use std::sync::Arc;

use super::collect::collect_into;
use super::folder::Workspace;
use super::shell::{CommandExit, NETWORK, SuiteAccess, run_command};
use crate::attempt::{
    Attempt, Change, Changes, Inputs, SKILLS, SetupChanges, Transcript, skill_of_file,
};
use crate::problem::{Problem, Result, shorten};
use crate::settings::Seconds;
use crate::suite::Mock;

/// The workspace, and its inputs with what those commands have made. The commands see no fakes.
pub(crate) fn prepare_workspace(
    workspace: Workspace,
    inputs: &Arc<Inputs>,
    mocks: &[Mock],
    timeout: Seconds,
) -> Result<(Workspace, Arc<Inputs>)> {
    if inputs.before.is_empty() {
        return Ok((workspace.staged(inputs, mocks)?, Arc::clone(inputs)));
    }
    let mut workspace = workspace.filled(inputs)?.with_programs(inputs.programs.clone())?;
    for command in &inputs.before {
        let CommandExit { status, ending, accesses, .. } =
            run_command(command, "", &workspace, NETWORK, SuiteAccess::Tracked, timeout)?;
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
