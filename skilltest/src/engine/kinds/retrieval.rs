//! Runs a retrieval test: are the right skills selected for this query, and the wrong ones not?

use crate::check::Verdict;
use crate::engine::context::Context;
use crate::problem::Result;
use crate::run::{AttemptRecord, Stage, TestError};
use crate::suite::{Retrieval, Test};

pub(crate) fn run(
    test: &Test,
    retrieval: &Retrieval,
    context: &Context,
) -> Result<AttemptRecord, TestError> {
    let Retrieval { query, expected, forbidden } = retrieval;
    let named = expected.iter().map(|name| (name, true));
    let named = named.chain(forbidden.iter().map(|name| (name, false)));
    let skills: Result<Vec<_>> =
        named.map(|(name, should)| Ok((context.catalogue.find(name)?, should))).collect();
    let skills = skills.map_err(|problem| Stage::Load.error(problem.at(test.origin.location())))?;
    let ranking = context.retriever.select(query).map_err(|problem| Stage::Agent.error(problem))?;
    let settings = &context.settings.selection;

    let mut record = AttemptRecord { number: 1, ..AttemptRecord::default() };
    let mut positions = Vec::new();
    for (skill, should) in skills {
        let position = ranking.position(skill).expect("every skill has a place");
        let passed = ranking.ranks[position].is_selected() == should;
        positions.push(position);
        if let Some(similarity) = ranking.ranks[position].similarity.filter(|_| should) {
            record.similarities.push((position < settings.most_selected()).then_some(similarity));
        }
        let verb = if should { "selects" } else { "does not select" };
        record.verdicts.push(Verdict {
            text: format!("`{query}` {verb} `{}`", skill.id),
            passed,
            evidence: ranking.explain(position),
            location: (!passed).then(|| test.origin.location()),
            ..Verdict::default()
        });
    }
    record.ranking = ranking.table(10, &positions);
    if !settings.skills_use_vector_search {
        record.warnings.push(
            "vector search is off, so no ranking was tested; set `skills_use_vector_search`"
                .to_owned(),
        );
    }
    Ok(record)
}
