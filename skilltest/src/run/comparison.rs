//! A skill against its baseline. Every difference is new minus old.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::record::{AttemptRecord, BaselineRecord, Record};
use crate::problem::{count, list, shorten};
use crate::statistics::{Difference, MIN_CASES, Rate, mean};

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub against: String,
    /// The share of checks that passed. `None` if no case could be compared.
    pub pass_rate: Option<Difference>,
    pub tokens: Option<Difference>,
    pub seconds: Option<Difference>,
    pub cost_usd: Option<Difference>,
    /// Cases in which every attempt on one side erred.
    pub untested: usize,
    /// Whether enough cases differ for a gate to fire.
    #[serde(skip)]
    pub(super) could_be_significant: bool,
    /// Each check that passed in every attempt without the skill, with the cases in which it did.
    pub passing_without: BTreeMap<String, Vec<String>>,
}

impl Comparison {
    pub(super) fn of(records: &[&Record]) -> Option<Self> {
        let cases = records.iter().filter_map(|record| Some((*record, record.baseline.as_ref()?)));
        let cases: Vec<(&Record, &BaselineRecord)> = cases.collect();
        let pairs = |measure: &dyn Fn(&AttemptRecord, Rate) -> Option<f64>| -> Vec<(f64, f64)> {
            let pair = |(record, baseline): &(&Record, &BaselineRecord)| {
                let sample = |attempt: &AttemptRecord| measure(attempt, baseline.score(attempt)?);
                let new = mean(record.attempts.iter().filter_map(sample));
                new.zip(mean(baseline.attempts.iter().filter_map(sample)))
            };
            cases.iter().filter_map(pair).collect()
        };
        let has_erred =
            |attempts: &[AttemptRecord]| attempts.iter().all(|attempt| !attempt.errors.is_empty());
        let untested =
            cases.iter().filter(|(new, old)| has_erred(&new.attempts) || has_erred(&old.attempts));
        let mut passing_without: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (record, baseline) in cases.iter().filter(|(_, baseline)| baseline.is_without()) {
            for check in baseline.passing() {
                passing_without.entry(check.to_owned()).or_default().push(record.id.clone());
            }
        }
        let scores = pairs(&|_, score| score.share());
        // Merged runs may have had different baselines.
        let baselines = BTreeSet::from_iter(cases.iter().map(|(_, old)| old.against.clone()));
        Some(Self {
            against: baselines.into_iter().reduce(|a, b| format!("{a} mixed with {b}"))?,
            pass_rate: Difference::of(&scores),
            tokens: Difference::of(&pairs(&|attempt, _| Some(attempt.usage?.total() as f64))),
            seconds: Difference::of(&pairs(&|attempt, _| Some(attempt.seconds))),
            cost_usd: Difference::of(&pairs(&|attempt, _| attempt.cost_usd)),
            untested: untested.count(),
            could_be_significant: Difference::could_be_significant(&scores),
            passing_without,
        })
    }

    /// Says in words whether the pass rate is better or worse than the baseline's.
    pub fn conclusion(&self) -> String {
        match &self.pass_rate {
            None => "cannot tell: no case could be compared".to_owned(),
            Some(rate) if rate.is_significant(1) => {
                if rate.mean > 0.0 { "better" } else { "worse" }.to_owned()
            }
            Some(rate) if rate.cases < MIN_CASES => {
                format!("cannot tell: that takes {MIN_CASES} cases or more")
            }
            Some(rate) if rate.interval.is_none() => "no difference in any case".to_owned(),
            Some(_) => "cannot tell: the difference could be chance".to_owned(),
        }
    }

    /// A header, and a row for each measure that is known.
    pub fn table(&self) -> Vec<[String; 5]> {
        type Unit = fn(f64) -> String;
        let measures: [(&str, _, Unit); 4] = [
            ("pass rate", self.pass_rate, |share| format!("{:.0}%", 100.0 * share)),
            ("tokens", self.tokens, |tokens| format!("{tokens:.0}")),
            ("time", self.seconds, |seconds| format!("{seconds:.1} s")),
            ("cost", self.cost_usd, |usd| format!("${usd:.4}")),
        ];
        let row = |(name, difference, unit): (&str, Option<Difference>, Unit)| {
            let Difference { new, old, mean, interval, cases, .. } = difference?;
            let signed = |value: f64| match unit(value.abs()) {
                zero if zero == unit(0.0) => zero,
                size => format!("{}{size}", if value < 0.0 { '-' } else { '+' }),
            };
            let interval = match interval {
                Some([low, high]) => format!("{} to {}", signed(low), signed(high)),
                None if cases < MIN_CASES => "too few cases".to_owned(),
                None => "alike in all cases".to_owned(),
            };
            Some([name.to_owned(), unit(new), unit(old), signed(mean), interval])
        };
        let header = ["", "new", "old", "difference", "95% interval"].map(str::to_owned);
        [header].into_iter().chain(measures.into_iter().filter_map(row)).collect()
    }

    pub fn headline(&self) -> String {
        let cases = count(self.pass_rate.map_or(0, |rate| rate.cases), "case");
        format!("against {}, on {cases}: {}", self.against, self.conclusion())
    }

    pub fn remarks(&self) -> Vec<String> {
        const SHOWN: usize = 5;
        let mut remarks = Vec::from_iter((self.untested > 0).then(|| {
            format!("{} could not be compared, because of errors", count(self.untested, "case"))
        }));
        for (check, cases) in self.passing_without.iter().take(SHOWN) {
            let cases = if cases.len() > 3 { count(cases.len(), "case") } else { list(cases) };
            remarks.push(format!("passes without the skill, in {cases}: {}", shorten(check, 200)));
        }
        let total = self.passing_without.len();
        if total > SHOWN {
            remarks.push(format!("`summary.json` lists all {total} such checks"));
        }
        remarks
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let row = |[name, new, old, difference, interval]: [String; 5]| {
            format!("  {name:<9} {new:>9} {old:>9} {difference:>11}  {interval}")
        };
        let table = self.table().into_iter().filter(|_| self.pass_rate.is_some()).map(row);
        [self.headline()].into_iter().chain(table).chain(self.remarks()).collect()
    }
}
