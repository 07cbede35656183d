//! Which skill takes whose queries.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::record::Record;

/// By the skill that should have loaded, with its entry of the matrix.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Collisions(BTreeMap<String, SkillQueries>);

/// The queries that should load one skill.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct SkillQueries {
    count: usize,
    /// For each other skill, in how many of them it loaded instead.
    taken_by: BTreeMap<String, usize>,
    lacked_description: bool,
}

impl Collisions {
    pub const HEADER: [&str; 4] = ["queries for", "were taken by", "how many", ""];

    pub(super) fn add(&mut self, record: &Record) {
        if record.status.is_decided()
            && record.trigger.as_ref().is_some_and(|trigger| trigger.should_trigger)
        {
            let skill = record.entry.as_ref().map_or_else(
                || record.skill.clone(),
                |entry| format!("{} on {entry}", record.skill),
            );
            let queries = self.0.entry(skill).or_default();
            queries.count += 1;
            queries.lacked_description |=
                record.attempts.iter().any(|attempt| attempt.lacked_description);
            takers(record)
                .into_iter()
                .for_each(|taker| *queries.taken_by.entry(taker.clone()).or_default() += 1);
        }
    }

    /// A row under `HEADER` for each pair of skills. Those that take most come first.
    pub fn rows(&self) -> Vec<[String; 4]> {
        let pairs = self.0.iter().flat_map(|(skill, queries)| {
            queries.taken_by.iter().map(move |(taker, taken)| (skill, queries, taker, taken))
        });
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by_key(|(.., taken)| Reverse(*taken));
        let row = |(skill, queries, taker, taken): (&String, &SkillQueries, &String, &usize)| {
            let note =
                if queries.lacked_description { "listed without its description" } else { "" };
            [skill.clone(), taker.clone(), format!("{taken} of {}", queries.count), note.to_owned()]
        };
        pairs.into_iter().map(row).collect()
    }

    /// The table as text. Empty if no query was taken.
    pub fn lines(&self) -> Vec<String> {
        let rows = self.rows();
        let table = Vec::from_iter(
            (!rows.is_empty()).then(|| Self::HEADER.map(str::to_owned)).into_iter().chain(rows),
        );
        let [first, second, third] = [0, 1, 2]
            .map(|column| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        let line = |[skill, taker, taken, note]: &[String; 4]| {
            format!("{skill:first$}  {taker:second$}  {taken:third$}  {note}").trim_end().to_owned()
        };
        table.iter().map(line).collect()
    }
}

/// The skills that loaded in an attempt of `record` in which its own skill did not.
pub(super) fn takers(record: &Record) -> BTreeSet<&String> {
    let loaded = record.attempts.iter().map(|attempt| &attempt.skills_loaded);
    loaded.filter(|skills| !skills.contains(record.staged_name())).flatten().collect()
}
