//! A catalogue's retrieval statistics: recall at each threshold, and skills that look alike.

use serde::Serialize;

use super::index::cosine;
use super::retriever::Retriever;
use crate::problem::Result;
use crate::suite::Skill;

#[derive(Serialize)]
pub(crate) struct Survey {
    /// How many pairs of a query and a skill that it should select were surveyed.
    pub expectations: usize,
    pub ranked_first: usize,
    /// How many top ranks count as found: the lower of the limits on retrieval and on the prompt.
    pub top: usize,
    pub in_top: usize,
    pub recall: Vec<Recall>,
    /// The pairs of skills that are most alike, in descending similarity.
    pub confusable: Vec<Pair>,
}

#[derive(Serialize)]
pub(crate) struct Recall {
    pub threshold: f64,
    pub selected: usize,
}

#[derive(Serialize)]
pub(crate) struct Pair {
    pub skills: [String; 2],
    pub similarity: f32,
}

/// Surveys pairs of a query and its expected skill. Force-include patterns are ignored.
pub(crate) fn survey_of(retriever: &Retriever, expectations: &[(&str, &Skill)]) -> Result<Survey> {
    let top = retriever.settings().most_selected();
    let mut found = Vec::new();
    for (query, skill) in expectations {
        let ranking = retriever.rank(query)?;
        if let Some(position) = ranking.position(skill).filter(|position| *position < top) {
            found.extend(ranking.ranks[position].similarity.map(|value| (position, value)));
        }
    }
    let recall = |tenths: u8| {
        let threshold = f64::from(tenths) / 10.0;
        let selected = found.iter().filter(|(_, similarity)| *similarity >= threshold as f32);
        Recall { threshold, selected: selected.count() }
    };
    Ok(Survey {
        expectations: expectations.len(),
        ranked_first: found.iter().filter(|(position, _)| *position == 0).count(),
        top,
        in_top: found.len(),
        recall: (0..=7).map(recall).collect(),
        confusable: confusable(retriever)?,
    })
}

fn confusable(retriever: &Retriever) -> Result<Vec<Pair>> {
    const SHOWN: usize = 10;
    let index = retriever.index()?;
    let ids = retriever.catalogue.skills().iter().map(|skill| &skill.id);
    let indexed: Vec<_> = ids.filter_map(|id| Some((id, index.vector(id)?))).collect();
    let mut best: Vec<Pair> = Vec::new();
    for (n, (first, a)) in indexed.iter().enumerate() {
        for (second, b) in &indexed[n + 1..] {
            let similarity = cosine(a, b);
            let position = best.partition_point(|pair| pair.similarity >= similarity);
            if position < SHOWN {
                let skills = [(*first).clone(), (*second).clone()];
                best.insert(position, Pair { skills, similarity });
                best.truncate(SHOWN);
            }
        }
    }
    Ok(best)
}
