//! `junit.xml`: a suite for each skill.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::reporter::Reporter;
use crate::files::disk;
use crate::problem::Result;
use crate::run::{Conclusion, Record, RunFolder, Status};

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
    for record @ Record { name, skill, seconds, .. } in &conclusion.records {
        let status = &record.effective_status();
        let kept = record
            .all_attempts()
            .flat_map(|attempt| attempt.kept_notice().into_iter().chain(attempt.persons_words()))
            .reduce(|all, line| format!("{all}\n{line}"))
            .filter(|_| *status == Status::Passed);
        let message = kept.unwrap_or_else(|| record.message.clone());
        let case = JunitCase { name, status: *status, seconds: *seconds, message };
        suites.entry(skill).or_default().push(case);
    }
    // The run's own problems become cases too, or a viewer would show a failed run as green.
    for (status, problem) in &conclusion.problems {
        let (name, message) = (&problem.message, problem.to_string());
        let case = JunitCase { name, status: *status, seconds: 0.0, message };
        suites.entry("the run").or_default().push(case);
    }
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned();
    let _ = writeln!(xml, "<testsuites name=\"skilltest\" {}>", counts(suites.values().flatten()));
    for (skill, cases) in &suites {
        let skill = escaped(skill);
        let _ = writeln!(xml, "  <testsuite name=\"{skill}\" {}>", counts(cases.iter()));
        for JunitCase { name, status, seconds, message } in cases {
            let note = (!message.is_empty())
                .then(|| format!("<system-out>{}</system-out>", escaped(message)));
            let detail = element(*status).map_or(note.unwrap_or_default(), |element| {
                let headline = escaped(message.lines().next().unwrap_or_default());
                format!("<{element} message=\"{headline}\">{}</{element}>", escaped(message))
            });
            let name = escaped(name);
            let attributes = format!(r#"name="{name}" classname="{skill}" time="{seconds:.3}""#);
            let _ = writeln!(xml, "    <testcase {attributes}>{detail}</testcase>");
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
    let counts = format!(r#"failures="{failures}" errors="{errors}" skipped="{skipped}""#);
    format!(r#"tests="{tests}" {counts} time="{seconds:.3}""#)
}

/// XML cannot represent most control characters, even as entities, so they are replaced.
fn escaped(text: &str) -> String {
    let is_forbidden =
        |c: char| (c.is_control() && !"\n\t".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(is_forbidden, "\u{fffd}")
}
