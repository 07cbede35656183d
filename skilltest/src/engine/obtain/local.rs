//! An attempt that needs no agent, and so is made on every run.

use std::path::Path;
use std::sync::Arc;

use super::outcome::{AttemptOutcome, begin, recording_of};
use super::stored::StoredAttempt;
use crate::attempt::{Attempt, stream};
use crate::engine::plan::test_plan::Plan;
use crate::engine::scope::Scope;
use crate::files::InnerPath;
use crate::model::Cost;
use crate::problem::{Problem, Result};
use crate::recording::verdicts_by_content;
use crate::run::{Source, TRANSCRIPT_FILE};
use crate::settings::RecordingMode;
use crate::suite::Subject;
use crate::workspace::run_script_test;

/// Runs a script, or reads a document.
pub(crate) fn make(plan: &Plan<'_>, folder: &Path) -> Result<AttemptOutcome> {
    let Plan { scope: Scope { test, context, .. }, job, inputs, .. } = plan;
    let (project, mode) = (context.project(), context.settings.run.recordings);
    let (attempt, workspace) = match test.case().map(|case| &case.subject) {
        Some(Subject::Script(script)) => {
            let (attempt, workspace) = run_script_test(
                script,
                job.mocks,
                job.timeout,
                &test.skill,
                inputs,
                &context.host,
            )?;
            (attempt, Some(workspace))
        }
        Some(Subject::Document(document)) => {
            let document = document.as_ref().map_err(Problem::clone)?;
            let text = inputs.secrets.text(&project.read_text(document)?).into_owned();
            let name =
                InnerPath::parse(&document.file_name().unwrap_or_default().to_string_lossy())?;
            let attempt = Attempt::of_files("", "", [(name, text)]);
            (inputs.secrets.apply(Attempt { inputs: Arc::clone(inputs), ..attempt }), None)
        }
        Some(Subject::Agent(_)) | None => unreachable!("no plan makes an agent's attempt locally"),
    };
    let mut recording = recording_of(&attempt, None, workspace, plan);
    if matches!(mode, RecordingMode::Auto | RecordingMode::Replay) {
        let folder = project.recordings.join(&test.name.skill);
        recording.answers = verdicts_by_content(&folder, &attempt, job, &recording.identity())?;
    }
    begin(&attempt.prompt, folder, &inputs.secrets)?;
    inputs.secrets.apply(stream::of(&attempt.transcript)).create(&folder.join(TRANSCRIPT_FILE))?;
    let stored = StoredAttempt::new(recording, None, false);
    Ok(AttemptOutcome {
        source: Source::Live,
        agent: None,
        spent: Cost::default(),
        result: Ok((attempt.into_inner(), stored)),
    })
}
