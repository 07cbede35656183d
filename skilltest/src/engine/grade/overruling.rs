//! Finds the attempts that a project's overrulings are about.

use std::sync::Arc;

use super::claims::Checklist;
use crate::check::{Briefing, LabelledCheck};
use crate::engine::context::Context;
use crate::engine::obtain::replay::{Action, action};
use crate::engine::plan::test_plan::plan;
use crate::engine::scope::Scope;
use crate::problem::Result;
use crate::recording::Overruling;
use crate::suite::Test;

/// The checks of `test` that a person has decided, on the attempts that a run would replay.
pub(crate) fn labelled_checks(test: &Test, context: &Context) -> Result<Vec<LabelledCheck>> {
    let (Some(case), Ok(plan)) = (test.case(), plan(Scope { test, context, rerun: None })) else {
        return Ok(Vec::new());
    };
    let (checklist, mut labelled) = (Checklist::new(&case.grading, &[], &test.origin), Vec::new());
    for number in 1..=plan.runs {
        let Action::Replay(stored) = action(&plan, number) else { continue };
        let (attempt, identity) =
            (Arc::new(stored.recording.attempt(&plan.inputs)), stored.recording.identity());
        for claims in checklist.claims() {
            let Briefing::Attempt { background } = claims.brief else { continue };
            for text in &claims.texts {
                let Some(overruling) = Overruling::find(
                    &test.name.skill,
                    &claims.key(text, &identity),
                    context.project(),
                )?
                else {
                    continue;
                };
                labelled.push(LabelledCheck {
                    attempt: attempt.after_turn(claims.after_turn)?,
                    background: background.map(str::to_owned),
                    check: (*text).to_owned(),
                    is_true: overruling.passed,
                });
            }
        }
    }
    Ok(labelled)
}
