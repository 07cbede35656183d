//! How often the gate for pull requests is wrong, and what it costs, on a real model's verdicts.
//!
//! `RERUNS=verdicts.json cargo bench --bench luck -- [NAME]`. That file maps each case to rows such as
//! `"0110"`: one row for each attempt, and one digit for each check.

#[cfg(unix)]
#[allow(dead_code, unused_imports, reason = "it serves the tests first")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

#[cfg(unix)]
mod measure {
    use std::collections::BTreeMap;

    use crate::support::NoisyProject;

    /// The real attempts of each case.
    pub struct Reruns(Vec<Vec<Vec<bool>>>);

    impl Reruns {
        pub fn read() -> Self {
            let file = std::env::var("RERUNS").expect("set RERUNS to a file of verdicts");
            let cases: BTreeMap<String, Vec<String>> =
                serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
            let row = |digits: &String| digits.chars().map(|digit| digit == '1').collect();
            Self(cases.values().map(|rows| rows.iter().map(row).collect()).collect())
        }

        fn rows(&self, case: usize) -> &[Vec<bool>] {
            &self.0[case % self.0.len()]
        }

        fn draw(&self, case: usize) -> Vec<bool> {
            fastrand::choice(self.rows(case)).unwrap().clone()
        }

        fn project(&self, cases: usize) -> NoisyProject {
            NoisyProject::new(&Vec::from_iter((0..cases).map(|case| self.rows(case)[0].len())))
        }

        /// Each project gets so many harmless `edits`, which are all compared with the same commit.
        pub fn harmless(&self, cases: usize, projects: usize, edits: usize) {
            let (mut alarms, mut attempts) = (vec![0; edits], vec![0; edits]);
            for _ in 0..projects {
                let mut noisy = self.project(cases);
                noisy.edit(|case| self.draw(case));
                noisy.release();
                for edit in 0..edits {
                    noisy.edit(|case| self.draw(case));
                    let output = noisy.gate();
                    alarms[edit] += usize::from(output.code != 0);
                    attempts[edit] += output.live_attempts();
                }
            }
            for (edit, (alarms, attempts)) in (1..).zip(alarms.into_iter().zip(attempts)) {
                let each = attempts as f64 / (projects * cases) as f64;
                println!(
                    "  edit {edit}: {alarms} of {projects} runs failed; {each:.2} live attempts a case"
                );
            }
        }

        /// Breaks one check in each case that has a reliable one. It passes at the rate `before`, or else as it
        /// really did, and then at the rate `after`. A case is decided alone, so each counts as a trial.
        pub fn planted(&self, cases: usize, projects: usize, before: Option<f64>, after: f64) {
            let (mut found, mut planted) = (0, 0);
            for _ in 0..projects {
                let broken = Vec::from_iter(
                    (0..cases).map(|case| fastrand::choice(self.reliable_checks(case))),
                );
                let draw = |case: usize, rate: Option<f64>| {
                    let mut row = self.draw(case);
                    if let Some((check, rate)) = broken[case].zip(rate) {
                        row[check] = fastrand::f64() < rate;
                    }
                    row
                };
                let mut noisy = self.project(cases);
                noisy.edit(|case| draw(case, before));
                noisy.release();
                noisy.edit(|case| draw(case, Some(after)));
                for record in noisy.gate().records() {
                    let case: usize = record["id"].as_str().unwrap()[1..].parse().unwrap();
                    let is_red = record["status"] == "failed" && record["known_failure"].is_null();
                    planted += usize::from(broken[case].is_some());
                    found += usize::from(broken[case].is_some() && is_red);
                }
            }
            println!("  {found} of {planted} breaks found");
        }

        /// The real cases nearly always fail a check, so here all checks pass after the edit.
        pub fn passing(&self, cases: usize) {
            let mut noisy = self.project(cases);
            noisy.edit(|case| self.draw(case));
            noisy.release();
            noisy.edit(|case| vec![true; self.rows(case)[0].len()]);
            println!("  {} live attempts for {cases} cases", noisy.gate().exits(0).live_attempts());
        }

        /// The checks that pass at least nine times in ten.
        fn reliable_checks(&self, case: usize) -> Vec<usize> {
            let rows = self.rows(case);
            let passes = |check: usize| rows.iter().filter(|row| row[check]).count();
            (0..rows[0].len()).filter(|check| 10 * passes(*check) >= 9 * rows.len()).collect()
        }
    }
}

fn main() {
    #[cfg(unix)]
    {
        let filter =
            std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
        let reruns = measure::Reruns::read();
        let workloads: [(&str, &dyn Fn()); 6] = [
            ("cases that pass", &|| reruns.passing(200)),
            ("harmless edits, 20 cases", &|| reruns.harmless(20, 60, 2)),
            ("harmless edits, 200 cases", &|| reruns.harmless(200, 20, 1)),
            ("breaks, 20 cases", &|| reruns.planted(20, 10, None, 0.0)),
            ("breaks, 200 cases", &|| reruns.planted(200, 1, None, 0.0)),
            ("falls from 95% to 30%, 20 cases", &|| reruns.planted(20, 10, Some(0.95), 0.3)),
        ];
        for (name, workload) in workloads.iter().filter(|(name, _)| name.contains(&filter)) {
            fastrand::seed(1);
            println!("{name}");
            workload();
        }
    }
}
