//! Lets Rust code prepare a workspace.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use json::json;

use crate::attempt::{Changes, FileEntry, Inputs};
use crate::engine::Engine;
use crate::files::{InnerPath, digest};
use crate::panics;
use crate::problem::{OrProblem, Problem, Result};
use crate::recording::history_digest;
use crate::suite::{Task, Test};

/// Has `fill` work on a folder with the case's files, and makes that folder the case's input. Returns
/// a hash of what `fill` did.
pub(super) fn prepare(
    test: &mut Test,
    engine: &Engine,
    fill: impl FnOnce(&Path),
) -> Result<String> {
    let stager = engine.context_of(test).stager();
    let folder =
        Arc::new(tempfile::tempdir().or_cannot("create a folder in", &std::env::temp_dir())?);
    let before = declared(&stager.plan(test)?)?;
    before.iter().try_for_each(|(path, entry)| entry.write(folder.path(), path))?;
    panics::catch(|| fill(folder.path())).map_err(|problem| Problem {
        message: format!("the setup failed: {}", problem.message),
        location: problem.location.or(Some(Box::new(test.origin.location()))),
        ..problem
    })?;
    if let Task::Eval(case) = &mut test.task {
        case.environment.prepared = Some(folder);
    }
    let after = stager.plan(test)?;
    let made =
        json!([Changes::between(&before, &declared(&after)?), history_digest(&after.repository)]);
    Ok(digest(made.to_string()))
}

fn declared(inputs: &Inputs) -> Result<BTreeMap<InnerPath, FileEntry>> {
    let read =
        |path: &InnerPath| Some(inputs.read(path).transpose()?.map(|entry| (path.clone(), entry)));
    inputs.declared().filter_map(read).collect()
}
