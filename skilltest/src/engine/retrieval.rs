//! Runs a retrieval test: are the right skills selected for this query, and the wrong ones not?

use super::context::Context;
use crate::check::Verdict;
use crate::problem::Result;
use crate::run::{AttemptRecord, Stage, TestError};
use crate::suite::{Retrieval, Test};

pub(super) fn run(
    test: &Test,
    retrieval: &Retrieval,
    context: &Context,
) -> Result<AttemptRecord, TestError> {
    let named = retrieval
        .expected
        .iter()
        .map(|name| (name, true))
        .chain(retrieval.forbidden.iter().map(|name| (name, false)));
    let find = |(name, should): (&String, bool)| Ok((context.catalogue.find(name)?, should));
    let skills: Vec<_> = named
        .map(find)
        .collect::<Result<_>>()
        .map_err(|problem| Stage::Load.error(problem.at(test.origin.location())))?;
    let ranking = context
        .retriever
        .select(&retrieval.query)
        .map_err(|problem| Stage::Agent.error(problem))?;

    let mut record = AttemptRecord { number: 1, ..AttemptRecord::default() };
    let mut positions = Vec::new();
    for (skill, should) in skills {
        let position = ranking.position(skill).expect("every skill has a place");
        let passed = ranking.ranks[position].is_selected() == should;
        positions.push(position);
        if let Some(similarity) = ranking.ranks[position].similarity.filter(|_| should) {
            record.similarities.push(
                (position < context.settings.selection.most_selected()).then_some(similarity),
            );
        }
        record.verdicts.push(Verdict {
            text: format!(
                "`{}` {} `{}`",
                retrieval.query,
                if should { "selects" } else { "does not select" },
                skill.id
            ),
            passed,
            evidence: ranking.explain(position),
            location: (!passed).then(|| test.origin.location()),
            ..Verdict::default()
        });
    }
    record.ranking = ranking.table(10, &positions);
    if !context.settings.selection.skills_use_vector_search {
        record.warnings.push(
            "vector search is off, so no ranking was tested; set `skills_use_vector_search`"
                .to_owned(),
        );
    }
    Ok(record)
}
