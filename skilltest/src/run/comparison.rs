//! A skill against its baseline. Every difference is new minus old.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;

use super::behaviour::BehaviourChange;
use super::record::{AttemptRecord, BaselineRecord, Record};
use crate::attempt::Winner;
use crate::problem::{count, list, short_list, shorten};
use crate::statistics::{Difference, MIN_CASES, mean};

#[derive(Default, Serialize)]
pub(crate) struct Comparison {
    pub against: String,
    /// How many eval cases ran on the baseline too.
    #[serde(skip)]
    pub cases: usize,
    /// The score of the checks. `None` if no case could be compared.
    pub pass_rate: Option<Difference>,
    pub tokens: Option<Difference>,
    pub seconds: Option<Difference>,
    pub cost_usd: Option<Difference>,
    /// Cases in which every attempt on one side erred.
    pub untested: usize,
    /// Their ids.
    pub untested_cases: Vec<String>,
    /// How many cases have another pass rate than on the baseline.
    pub differing: usize,
    /// Whether the baseline is no skill at all.
    #[serde(skip)]
    pub is_without: bool,
    /// For the tests in which a check does otherwise than on the baseline.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<BehaviourChange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blind: Option<BlindScore>,
    /// Each check that passed in every attempt without the skill, with the cases in which it did.
    pub passing_without: BTreeMap<String, Vec<String>>,
}

/// How the pairs of attempts ended for the skill, in a blind comparison.
#[derive(Serialize)]
pub(crate) struct BlindScore {
    pub wins: usize,
    pub ties: usize,
    pub losses: usize,
    /// For each case that could not be compared, why not.
    pub errors: BTreeMap<String, String>,
}

impl BlindScore {
    fn of(cases: &[(&Record, &BaselineRecord)]) -> Option<Self> {
        let preferences = || cases.iter().flat_map(|(_, baseline)| &baseline.preferences).flatten();
        let [wins, ties, losses] = [Winner::Skill, Winner::Neither, Winner::Baseline]
            .map(|winner| preferences().filter(|preference| preference.winner == winner).count());
        let errors = BTreeMap::from_iter(cases.iter().filter_map(|(record, baseline)| {
            Some((record.id.clone(), baseline.uncompared.as_ref()?.message.clone()))
        }));
        (wins + ties + losses + errors.len() > 0).then_some(Self { wins, ties, losses, errors })
    }
}

impl Display for BlindScore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let losses = if self.losses == 1 { "loss" } else { "losses" };
        write!(
            f,
            "blind comparison: {}, {}, {} {losses}",
            count(self.wins, "win"),
            count(self.ties, "tie"),
            self.losses
        )
    }
}

impl Comparison {
    pub(super) fn of(records: &[&Record]) -> Option<Self> {
        let cases = records.iter().filter_map(|record| Some((*record, record.baseline.as_ref()?)));
        let compared: Vec<(&Record, &BaselineRecord)> = cases.collect();
        // A trigger has a baseline only if it fails, so it would skew the rates.
        let cases =
            Vec::from_iter(compared.iter().copied().filter(|(record, _)| record.trigger.is_none()));
        let pairs = |measure: &dyn Fn(&AttemptRecord, f64) -> Option<f64>| -> Vec<(f64, f64)> {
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
                passing_without.entry(check).or_default().push(record.id.clone());
            }
        }
        let scores = pairs(&|_, score| Some(score));
        let changes = compared.iter().filter_map(|(record, _)| BehaviourChange::of_record(record));
        // Merged runs may have had different baselines.
        let baselines = BTreeSet::from_iter(compared.iter().map(|(_, old)| old.against.clone()));
        Some(Self {
            against: baselines.into_iter().reduce(|a, b| format!("{a} mixed with {b}"))?,
            pass_rate: Difference::of(&scores),
            tokens: Difference::of(&pairs(&|attempt, _| Some(attempt.usage?.total() as f64))),
            seconds: Difference::of(&pairs(&|attempt, _| Some(attempt.seconds))),
            cost_usd: Difference::of(&pairs(&|attempt, _| attempt.cost_usd)),
            untested: untested.clone().count(),
            untested_cases: untested.map(|(record, _)| record.id.clone()).collect(),
            differing: Difference::differing(&scores),
            cases: cases.len(),
            is_without: compared.iter().all(|(_, baseline)| baseline.is_without()),
            changes: changes.filter(|change| !change.checks.is_empty()).collect(),
            blind: BlindScore::of(&cases),
            passing_without,
        })
    }

    /// Whether enough cases differ for a gate to fire.
    fn could_be_significant(&self) -> bool {
        self.differing >= MIN_CASES
    }

    /// The interval of the pass rate's difference, unless it would suggest more than is known.
    pub fn gain_interval(&self) -> Option<[f64; 2]> {
        let interval = self.pass_rate?.interval.filter(|_| self.could_be_significant())?;
        Some(interval.map(|end| end.clamp(-1.0, 1.0)))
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
            Some(_) if self.differing == 0 => "no difference in any case".to_owned(),
            Some(_) if !self.could_be_significant() => {
                format!(
                    "cannot tell: the pass rate differs in {}, and it takes {MIN_CASES}",
                    count(self.differing, "case")
                )
            }
            Some(_) => "cannot tell: the difference could be chance".to_owned(),
        }
    }

    /// A header, and a row for each measure that is known.
    pub fn table(&self) -> Vec<[String; 5]> {
        type Unit = fn(f64) -> String;
        let measures: [(&str, _, Unit); 4] = [
            (
                "pass rate",
                self.pass_rate.map(|rate| Difference { interval: self.gain_interval(), ..rate }),
                |share| format!("{:.0}%", 100.0 * share),
            ),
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
                None if name == "pass rate" && (1..MIN_CASES).contains(&self.differing) => {
                    "too few differ".to_owned()
                }
                None => "alike in all cases".to_owned(),
            };
            Some([name.to_owned(), unit(new), unit(old), signed(mean), interval])
        };
        let [new, old] = if self.is_without { ["with", "without"] } else { ["new", "old"] };
        let header = ["", new, old, "difference", "95% interval"].map(str::to_owned);
        [header].into_iter().chain(measures.into_iter().filter_map(row)).collect()
    }

    pub fn headline(&self) -> String {
        let cases = count(self.pass_rate.map_or(0, |rate| rate.cases), "case");
        format!("against {}, on {cases}: {}", self.against, self.conclusion())
    }

    pub fn remarks(&self) -> Vec<String> {
        const SHOWN: usize = 5;
        let mut remarks = Vec::from_iter((self.untested > 0).then(|| {
            format!(
                "{} could not be compared, because of errors: {}",
                count(self.untested, "case"),
                short_list(&self.untested_cases)
            )
        }));
        remarks.extend(self.blind.as_ref().map(BlindScore::to_string));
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
        // Against no skill, nearly every check would be listed as fixed.
        let changes =
            BehaviourChange::check_lines(&self.changes).into_iter().filter(|_| !self.is_without);
        changes
            .chain((self.cases > 0).then(|| self.headline()))
            .chain(table)
            .chain(self.remarks())
            .collect()
    }
}
