//! What the records of one skill on one agent show together.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::collisions::takers;
use super::comparison::Comparison;
use super::record::Record;
use crate::model::Cost;
use crate::problem::{count, short_list};
use crate::statistics::Rate;

/// Less than this is not worth a line.
const NOTABLE_USD: f64 = 0.1;

#[derive(Serialize)]
pub(crate) struct Summary {
    pub skill: String,
    pub entry: Option<String>,
    pub comparison: Option<Comparison>,
    pub triggers: Option<Triggers>,
    /// The bundled files that no attempt of the run read or ran.
    pub unused_files: Vec<String>,
    /// How many tests each model made the attempts of, if there are several models.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mixed_models: BTreeMap<String, usize>,
}

/// These rates count queries rather than attempts, and leave out any that could not be decided.
#[derive(Serialize)]
pub(crate) struct Triggers {
    /// Of the queries that load the skill, those that should.
    pub precision: Rate,
    /// Of the queries that should load it, those that do.
    pub recall: Rate,
    /// For each other skill, the queries of this one in which it loaded instead.
    pub lost_to: BTreeMap<String, usize>,
    /// The dollars that this run spent on the queries that should not load it, and on all.
    #[serde(skip)]
    pub costs: [f64; 2],
}

impl Summary {
    /// One for each skill and entry of the matrix that has something to show.
    pub fn all(records: &[Record]) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
        for record in records {
            groups.entry((&*record.skill, record.entry.as_deref())).or_default().push(record);
        }
        groups.values_mut().for_each(|records| records.sort_by_key(|record| &record.name));
        let mut summaries = Vec::new();
        for (&(skill, entry), records) in &groups {
            if !records.iter().any(|record| record.kind.needs_agent()) {
                continue;
            }
            // Script tests belong to no matrix entry, so the files they use count for every entry.
            let scripts = groups.get(&(skill, None)).map_or(&[][..], Vec::as_slice);
            summaries.push(Self {
                skill: skill.to_owned(),
                entry: entry.map(str::to_owned),
                comparison: Comparison::of(records),
                triggers: Triggers::of(records),
                mixed_models: mixed_models(records),
                unused_files: unused_files(records.iter().chain(scripts).copied()),
            });
        }
        summaries.retain(|summary| !summary.lines().is_empty());
        summaries
    }

    pub fn title(&self) -> String {
        let Some(entry) = &self.entry else { return self.skill.clone() };
        format!("{} on {entry}", self.skill)
    }

    /// The title, with the lines below it.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.title(), self.lines().join("\n"))
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = self.comparison.as_ref().map(Comparison::lines).unwrap_or_default();
        if let Some(Triggers { recall, precision, .. }) = &self.triggers {
            lines.push(format!("triggers: recall {recall}, precision {precision}"));
        }
        lines.extend(self.remarks());
        lines
    }

    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if let Some(Triggers { costs: [negatives, all], .. }) = self.triggers
            && negatives >= NOTABLE_USD
            && negatives > all / 2.0
        {
            let [negatives, all] = [negatives, all].map(|usd| Cost::from(Some(usd)));
            remarks.push(format!("queries that should not load it run to their end, and took {negatives} of the triggers' {all}; `max_negative_turns` stops them sooner"));
        }
        if !self.mixed_models.is_empty() {
            let models = self
                .mixed_models
                .iter()
                .map(|(model, tests)| format!("`{model}` in {}", count(*tests, "test")));
            remarks.push(format!(
                "its recordings mix models: {}; set `model` to choose one",
                Vec::from_iter(models).join(", ")
            ));
        }
        let unused = short_list(&self.unused_files);
        remarks.extend((!unused.is_empty()).then(|| format!("no attempt read or ran {unused}")));
        remarks
    }
}

impl Triggers {
    fn of(records: &[&Record]) -> Option<Self> {
        let decided = records.iter().filter(|record| record.status.is_decided());
        let queries: Vec<(&Record, bool)> = decided
            .filter_map(|record| Some((*record, record.trigger.as_ref()?.should_trigger)))
            .collect();
        let loads = |&(record, should): &(&Record, bool)| should == record.did_as_it_should();
        let positives = queries.iter().filter(|(_, should)| *should);
        let mut lost_to = BTreeMap::new();
        for (record, _) in positives.clone() {
            for winner in takers(record) {
                *lost_to.entry(winner.clone()).or_default() += 1;
            }
        }
        let precision =
            Rate::of(queries.iter().filter(|query| loads(query)).map(|(_, should)| *should));
        let recall = Rate::of(positives.map(loads));
        let cost = |with_positives: bool| {
            let chosen = queries.iter().filter(|(_, should)| with_positives || !should);
            chosen.map(|(record, _)| record.spent.usd).sum()
        };
        (!queries.is_empty()).then_some(Self {
            precision,
            recall,
            lost_to,
            costs: [false, true].map(cost),
        })
    }
}

fn mixed_models(records: &[&Record]) -> BTreeMap<String, usize> {
    let mut tests: BTreeMap<String, usize> = BTreeMap::new();
    for record in records {
        for model in
            BTreeSet::from_iter(record.attempts.iter().filter_map(|attempt| attempt.model.clone()))
        {
            *tests.entry(model).or_default() += 1;
        }
    }
    if tests.len() > 1 { tests } else { BTreeMap::new() }
}

fn unused_files<'a>(records: impl Iterator<Item = &'a Record>) -> Vec<String> {
    let attempts = records.flat_map(|record| &record.attempts);
    let mut lists = attempts.filter_map(|attempt| attempt.unused_files.as_ref());
    let mut unused = lists.next().cloned().unwrap_or_default();
    lists.for_each(|list| unused.retain(|file| list.contains(file)));
    unused
}
