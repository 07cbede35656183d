//! Stages a workspace, and runs the commands that prepare it.

use std::sync::Arc;

use super::collect::collect_into;
use super::folder::Workspace;
use super::shell::{CommandExit, NETWORK, run_command};
use crate::attempt::{Attempt, Changes, Groundwork, Inputs, Transcript};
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
    let workspace = workspace.filled(inputs)?.with_programs(inputs.programs.clone())?;
    for command in &inputs.before {
        let CommandExit { status, ending, .. } =
            run_command(command, "", &workspace, NETWORK, timeout)?;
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
    let inputs = inputs.after(&Groundwork { files: made.changes, git: made.state.git });
    Ok((workspace.with_mocks(&inputs, mocks)?, inputs))
}
