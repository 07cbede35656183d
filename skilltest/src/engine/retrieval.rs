//! Runs a retrieval test: are the right skills selected for this query, and the wrong ones not?

use super::runner::Running;
use crate::check::Verdict;
use crate::problem::Result;
use crate::run::{AttemptRecord, Stage, Status, TestError};
use crate::suite::Retrieval;

impl Running<'_> {
    pub(super) fn retrieval(&mut self, retrieval: &Retrieval) -> Result<Status, TestError> {
        let named = retrieval
            .expected
            .iter()
            .map(|name| (name, true))
            .chain(retrieval.forbidden.iter().map(|name| (name, false)));
        let find =
            |(name, should): (&String, bool)| Ok((self.runner.catalogue.find(name)?, should));
        let skills: Vec<_> = named
            .map(find)
            .collect::<Result<_>>()
            .map_err(|problem| Stage::Load.error(problem.at(self.test.origin.location())))?;
        let ranking = self
            .runner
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
                record
                    .similarities
                    .push((position < self.project.settings.most_selected()).then_some(similarity));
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
                location: (!passed).then(|| self.test.origin.location()),
                ..Verdict::default()
            });
        }
        record.ranking = ranking.table(10, &positions);
        if !self.project.settings.skills_use_vector_search {
            record.warnings.push(
                "vector search is off, so no ranking was tested; set `skills_use_vector_search`"
                    .to_owned(),
            );
        }
        let status = record.status();
        self.record.attempts.push(record);
        Ok(status)
    }
}
