//! Scores a document against criteria, by Forge's rules.

use serde::{Deserialize, Serialize};

use super::verdict::{Finding, Verdict};
use crate::suite::{Criteria, Weight};
use crate::tally::{Mark, is_enough};

/// Forge's `results.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scorecard {
    pub skill: String,
    pub generated_path: String,
    pub gold_path: String,
    pub overall_pass: bool,
    pub grade: char,
    pub total_passed: usize,
    pub total_criteria: usize,
    pub total_score: usize,
    pub max_score: usize,
    pub results: Vec<Score>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Score {
    pub id: String,
    pub name: String,
    pub weight: String,
    pub passed: bool,
    pub score: u8,
    pub reasoning: String,
    pub quotes: Vec<String>,
}

impl Scorecard {
    /// `findings` holds one finding for each criterion, in the same order.
    pub fn new(
        criteria: &Criteria,
        findings: Vec<Finding>,
        generated_path: String,
        gold_path: String,
    ) -> Self {
        let results: Vec<Score> = std::iter::zip(&criteria.list, findings)
            .map(|(criterion, finding)| Score {
                id: criterion.id.clone(),
                name: criterion.name.clone(),
                weight: criterion.weight.clone(),
                passed: finding.passed,
                score: finding.score.unwrap_or(0),
                reasoning: finding.evidence,
                quotes: Vec::from_iter(finding.quote),
            })
            .collect();
        let (overall_pass, grade) =
            decide(&results, criteria.pass_threshold, criteria.fail_on_critical);
        Self {
            skill: criteria.skill.clone(),
            generated_path,
            gold_path,
            overall_pass,
            grade,
            total_passed: results.iter().filter(|score| score.passed).count(),
            total_criteria: results.len(),
            total_score: results.iter().map(|score| usize::from(score.score)).sum(),
            max_score: 2 * results.len(),
            results,
        }
    }

    pub fn summary(&self) -> String {
        let Self { grade, total_score, max_score, total_passed, total_criteria, .. } = self;
        let passed = format!("{total_passed} of {total_criteria} criteria passed");
        format!("grade {grade}, score {total_score} of {max_score}, {passed}")
    }

    /// The one verdict that the criteria add up to.
    pub fn verdict(&self, criteria: &Criteria) -> Verdict {
        let critical =
            if criteria.fail_on_critical { ", the critical ones among them" } else { "" };
        let threshold = criteria.pass_threshold;
        let mut evidence = vec![self.summary()];
        for score in self.results.iter().filter(|score| !score.passed) {
            evidence.push(format!("{} ({}): {}", score.name, score.weight, score.reasoning));
        }
        evidence.extend(criteria.unreachable().map(|problem| problem.message));
        Verdict {
            text: format!("the document passes {threshold} or more criteria{critical}"),
            passed: self.overall_pass,
            evidence: evidence.join("\n"),
            judged: true,
            location: (!self.overall_pass).then(|| criteria.origin.location()),
            ..Verdict::default()
        }
    }
}

impl Score {
    pub fn is_critical_failure(&self) -> bool {
        !self.passed && self.weight.eq_ignore_ascii_case("critical")
    }
}

/// Whether the document passes, and its grade. A criterion's weight does not scale its score, but a
/// critical failure caps the grade at C, even where it does not fail the case.
fn decide(scores: &[Score], pass_threshold: usize, fail_on_critical: bool) -> (bool, char) {
    let is_critical = scores.iter().any(Score::is_critical_failure);
    let mark = |score: &Score| Mark {
        key: score.id.clone(),
        title: score.name.clone(),
        weight: Weight { share: 1.0, is_required: fail_on_critical && score.is_critical_failure() },
        passed: score.passed,
        credit: None,
    };
    let min_score = pass_threshold as f64 / scores.len() as f64;
    let passes = is_enough(&Vec::from_iter(scores.iter().map(mark)), Some(min_score));
    let percent = 100 * scores.iter().map(|score| usize::from(score.score)).sum::<usize>()
        / (2 * scores.len());
    let grade = match (percent, is_critical) {
        (90.., false) => 'A',
        (75.., false) => 'B',
        (60.., _) => 'C',
        _ => 'D',
    };
    (passes, grade)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(score: u8, passed: bool, weight: &str) -> Score {
        let [id, name, reasoning] = Default::default();
        Score { id, name, weight: weight.into(), passed, score, reasoning, quotes: Vec::new() }
    }

    /// 50 criteria whose scores add up to `percent`. The last is critical.
    fn scores(percent: u8, critical_passes: bool) -> Vec<Score> {
        let points = |n: u8| percent.saturating_sub(2 * n).min(2);
        let minor = (0..49).map(|n| score(points(n), true, "minor"));
        minor.chain([score(points(49), critical_passes, "critical")]).collect()
    }

    #[test]
    fn grade_boundaries() {
        for (percent, grade, with_critical_failure) in [
            (100, 'A', 'C'),
            (90, 'A', 'C'),
            (89, 'B', 'C'),
            (75, 'B', 'C'),
            (74, 'C', 'C'),
            (60, 'C', 'C'),
            (59, 'D', 'D'),
            (0, 'D', 'D'),
        ] {
            assert_eq!(decide(&scores(percent, true), 1, true), (true, grade), "{percent}");
            let failed = scores(percent, false);
            assert_eq!(decide(&failed, 1, true), (false, with_critical_failure), "{percent}");
            assert_eq!(decide(&failed, 1, false), (true, with_critical_failure), "{percent}");
        }
    }

    #[test]
    fn the_threshold_counts_passes_and_not_points() {
        let scores =
            [score(2, false, "important"), score(0, true, "important"), score(1, true, "critical")];
        assert_eq!([2, 3].map(|threshold| decide(&scores, threshold, true).0), [true, false]);
    }
}
