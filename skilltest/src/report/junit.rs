//! `junit.xml`: a suite for each skill.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::reporter::Reporter;
use crate::files::disk;
use crate::problem::Result;
use crate::run::{Conclusion, RunFolder, Status};

struct JunitCase<'a> {
    name: &'a str,
    status: Status,
    seconds: f64,
    message: String,
}

pub(super) struct Junit;

impl Reporter for Junit {
    fn end(&self, folder: &RunFolder, conclusion: &Conclusion) -> Result<()> {
        disk::write(&folder.path.join("junit.xml"), xml(conclusion))
    }
}

fn xml(conclusion: &Conclusion) -> String {
    let mut suites: BTreeMap<&str, Vec<JunitCase<'_>>> = BTreeMap::new();
    for record in &conclusion.records {
        let case = JunitCase {
            name: &record.name,
            status: record.status,
            seconds: record.seconds,
            message: record.message.clone(),
        };
        suites.entry(&record.skill).or_default().push(case);
    }
    // Without these, a viewer would show a run as green that exits with a failure.
    for (status, problem) in &conclusion.problems {
        suites.entry("the run").or_default().push(JunitCase {
            name: &problem.message,
            status: *status,
            seconds: 0.0,
            message: problem.to_string(),
        });
    }
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"skilltest\" {}>\n",
        counts(suites.values().flatten())
    );
    for (skill, cases) in &suites {
        let skill = escaped(skill);
        let _ = writeln!(xml, "  <testsuite name=\"{skill}\" {}>", counts(cases.iter()));
        for JunitCase { name, status, seconds, message } in cases {
            let detail = element(*status).map_or(String::new(), |element| {
                format!(
                    "<{element} message=\"{}\">{}</{element}>",
                    escaped(message.lines().next().unwrap_or_default()),
                    escaped(message)
                )
            });
            let _ = writeln!(
                xml,
                "    <testcase name=\"{}\" classname=\"{skill}\" time=\"{seconds:.3}\">{detail}</testcase>",
                escaped(name)
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn element(status: Status) -> Option<&'static str> {
    match status {
        Status::Failed => Some("failure"),
        Status::Error => Some("error"),
        Status::Skipped => Some("skipped"),
        Status::Passed => None,
    }
}

fn counts<'a>(cases: impl Iterator<Item = &'a JunitCase<'a>> + Clone) -> String {
    let [failures, errors, skipped] = [Status::Failed, Status::Error, Status::Skipped]
        .map(|status| cases.clone().filter(|case| case.status == status).count());
    let (tests, seconds) =
        cases.fold((0, 0.0), |(tests, seconds), case| (tests + 1, seconds + case.seconds));
    format!(
        "tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\" time=\"{seconds:.3}\""
    )
}

/// XML has no way at all to spell most control characters.
fn escaped(text: &str) -> String {
    let is_forbidden =
        |c: char| (c.is_control() && !"\n\t".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(is_forbidden, "\u{fffd}")
}
