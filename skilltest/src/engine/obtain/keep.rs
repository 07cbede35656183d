//! `skilltest accept --stale`: keeps recordings over an edit, and runs nothing.

use std::path::PathBuf;

use super::replay;
use super::replay::Action;
use crate::engine::context::Context;
use crate::engine::plan::baseline::baseline_of;
use crate::engine::plan::test_plan::plan;
use crate::engine::scope::Scope;
use crate::problem::Result;
use crate::suite::Test;

/// For each recording of `test` that is stale, its file or else why it cannot be kept. The settings
/// must have `keep_stale`.
pub(crate) fn keep_stale(test: &Test, context: &Context) -> Result<Vec<Result<PathBuf>>> {
    let baseline = baseline_of(test, context)?.map(|baseline| baseline.test);
    let mut outcomes = Vec::new();
    for test in [test].into_iter().chain(&baseline) {
        let plan = plan(Scope { test, context, rerun: None }).map_err(|error| error.problem)?;
        for (number, file) in
            (1..=plan.runs).map(|number| (number, context.store.path(test, number)))
        {
            match replay::action(&plan, number) {
                _ if !file.exists() => {}
                Action::Replay(mut stored) if stored.is_unsaved => {
                    outcomes.push(
                        stored.save_at_home(&plan.inputs, test, number, context).map(|()| file),
                    );
                }
                Action::Impossible(why) | Action::Live { why, .. } => outcomes.push(Err(why)),
                Action::Replay(_) | Action::Local => {}
            }
        }
    }
    Ok(outcomes)
}
