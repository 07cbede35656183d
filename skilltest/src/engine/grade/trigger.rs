//! Grades one attempt of a trigger: did the query load the skill?

use super::grader::Grade;
use crate::attempt::{Detail, Gap, Transcript};
use crate::check::Verdict;
use crate::engine::obtain::attempt::ObtainedAttempt;
use crate::engine::scope::Scope;
use crate::problem::Problem;
use crate::run::Stage;
use crate::suite::{Catalogue, Rule, Skill, Trigger};

pub(crate) fn grade(
    trigger: &Trigger,
    obtained: &mut ObtainedAttempt,
    Scope { test, context, .. }: Scope<'_>,
) -> Grade {
    let (transcript, mut grade) = (&obtained.attempt.transcript, Grade::default());
    grade
        .warnings
        .extend(obtained.stored.warnings.drain(..).chain(failed_load(transcript, &test.skill)));
    match is_hit(transcript, trigger, &test.skill, &context.catalogue) {
        Ok(is_hit) => {
            let text = Rule::SkillLoaded(None).describe(!trigger.should_trigger);
            let verdict =
                Verdict { text, passed: is_hit == trigger.should_trigger, ..Verdict::default() };
            grade.unshown.push(verdict.mark());
        }
        Err(gap) => grade.errors.push(Stage::Agent.error(gap.problem())),
    }
    grade
}

/// Why `trigger` is pointless: no query can load a user-only skill. A routing query is exempt,
/// since other skills can decide it.
pub(crate) fn inapplicable(trigger: &Trigger, skill: &Skill) -> Option<Problem> {
    (skill.is_user_only() && trigger.also_ok.is_none()).then(|| {
        Problem::new("triggers cannot apply to a skill that only a user may invoke")
            .note("its frontmatter has `disable-model-invocation: true`")
    })
}

/// Whether the query triggered. A positive query needs a successful load; for a negative one, a
/// mere try counts.
pub(crate) fn is_hit(
    transcript: &Transcript,
    trigger: &Trigger,
    skill: &Skill,
    catalogue: &Catalogue,
) -> Result<bool, Gap> {
    let mut substitutes =
        trigger.also_ok.iter().flatten().filter_map(|name| catalogue.find(name).ok());
    let is_hit = match (trigger.should_trigger, &trigger.also_ok) {
        (true, _) => {
            transcript.has_loaded(&skill.staged_name())
                || substitutes.any(|other| transcript.has_loaded(&other.staged_name()))
        }
        (false, Some(_)) => {
            catalogue.skills().iter().any(|skill| transcript.has_tried(&skill.staged_name()))
        }
        (false, None) => transcript.has_tried(&skill.staged_name()),
    };
    // `Detail::Text` is enough: a text-only agent shows a load by a marker that it must print.
    transcript.missing_steps(Detail::Text).next().filter(|_| !is_hit).map_or(Ok(is_hit), Err)
}

fn failed_load(transcript: &Transcript, skill: &Skill) -> Option<String> {
    let skill = skill.staged_name();
    let call = transcript
        .calls()
        .find(|call| call.loads.as_ref() == Some(&skill))
        .filter(|_| !transcript.has_loaded(&skill))?;
    Some(format!("the agent tried to load the skill, and failed: {}", call.output))
}
