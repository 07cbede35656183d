//! Writes a drafted suite as YAML that a person will want to edit.

use json::{Value, json};

use super::proposal::{CheckEffect, ProposedCase, ProposedCheck, ProposedFile, ProposedQueries};
use crate::document::Document;
use crate::problem::printable;
use crate::suite::Skill;
use crate::tally::CheckChange;

const WIDTH: usize = 96;

/// `source` is the file of scenarios that the cases come from, if any. `folder` has their stored files.
pub(super) fn suite(
    header: &[String],
    source: Option<&str>,
    folder: &str,
    cases: &[ProposedCase],
    queries: &ProposedQueries,
) -> String {
    let mut yaml = String::from_iter(header.iter().map(|paragraph| comment(paragraph, 0)));
    yaml.extend(source.map(|source| format!("\nsource: {}\n", scalar(source, 0))));
    yaml.extend((!cases.is_empty()).then_some("\nevals:"));
    yaml.extend(cases.iter().map(|proposed| case(proposed, folder)));
    let lists = [
        (
            "should_trigger",
            &queries.should_trigger,
            "Requests for which an agent should load the skill.",
        ),
        (
            "should_not_trigger",
            &queries.near_misses,
            "Near misses: they sound alike, and are for something else.",
        ),
    ];
    for (key, list, about) in lists.into_iter().filter(|(_, list, _)| !list.is_empty()) {
        yaml += &format!("\n{}{key}:\n", comment(about, 0));
        yaml.extend(list.iter().map(|query| format!("  - {}\n", scalar(query.trim(), 4))));
    }
    yaml
}

/// A suite to fill in, for when there is no model to ask. Its empty prompts are errors, so it cannot pass as it is.
pub(crate) fn starter_suite(skill: &Skill) -> String {
    let about = format!(
        "A starter suite for `{}`, which says of itself: {}",
        skill.name,
        skill.description()
    );
    format!("{}{}", comment(&about, 0), include_str!("starter.yaml"))
}

fn case(
    ProposedCase { id, prompt, replies, files, mocks, checks, added_for }: &ProposedCase,
    folder: &str,
) -> String {
    let remarks = added_for
        .as_ref()
        .map(|part| comment(&format!("Added for {part}, which no other case tests."), 2))
        .unwrap_or_default();
    let mut yaml =
        format!("\n{remarks}  - id: {}\n    prompt: {}\n", scalar(id, 6), scalar(prompt.trim(), 6));
    yaml.extend((!replies.is_empty()).then_some("    user_replies:\n"));
    yaml.extend(replies.iter().map(|reply| format!("      - {}\n", scalar(reply.trim(), 8))));
    yaml.extend((!files.is_empty()).then_some("    files:\n"));
    for ProposedFile { path, content, stored } in files {
        yaml += &match stored {
            Some(_) => format!(
                "      - {}\n",
                in_braces(&json!({"from": format!("{folder}/{id}/{path}"), "to": path}))
            ),
            None => format!(
                "      - path: {}\n        content: {}\n",
                scalar(path, 10),
                scalar(content, 10)
            ),
        };
    }
    if !mocks.is_empty() {
        let block = serde_yaml::to_string(mocks).unwrap_or_default();
        yaml += &format!(
            "    mcp_mocks:\n{}",
            String::from_iter(block.lines().map(|line| format!("      {line}\n")))
        );
    }
    yaml + "    assertions:\n" + &String::from_iter(checks.iter().map(check))
}

fn check(check: &ProposedCheck) -> String {
    let flaw = match check.effect() {
        CheckEffect::OnlyWithSkill => None,
        CheckEffect::Untried => Some("NOT TRIED"),
        CheckEffect::EitherWay => {
            Some("WEAK: this passes without the skill too, so it shows nothing about the skill.")
        }
        CheckEffect::OnlyWithout => Some("FAILS with the skill, and passes without it."),
        CheckEffect::Never => {
            Some("FAILS with the skill and without it. Either the check or the skill is wrong.")
        }
    };
    let counts = check.trial.as_ref().map_or(String::new(), |CheckChange { old, new, .. }| {
        format!(
            " It passed {} of {} attempts with the skill, and {} of {} without.",
            new.hits, new.of, old.hits, old.of
        )
    });
    let flaw = flaw.map(|flaw| comment(&format!("{flaw}{counts}"), 6)).unwrap_or_default();
    match check.written().unwrap_or_default() {
        Value::String(sentence) => format!("{flaw}      - {}\n", scalar(&sentence, 8)),
        object => format!("{flaw}      - {}\n", in_braces(&object)),
    }
}

/// The plainest form that reads back as `text`.
fn scalar(text: &str, indent: usize) -> String {
    let (text, margin) = (clean(text), " ".repeat(indent.max(2)));
    let lines =
        String::from_iter(text.lines().map(|line| {
            if line.is_empty() { "\n".to_owned() } else { format!("\n{margin}{line}") }
        }));
    let block = format!("|{}{lines}", if text.ends_with('\n') { "" } else { "-" });
    let form = if text.contains('\n') { block } else { text.clone() };
    let reads_back = Document::yaml_value(&format!("a: {form}\n")) == Some(json!({"a": text}));
    if reads_back { form } else { json!(text).to_string() }
}

/// The plainest form on one line that reads back as `value`.
fn in_braces(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| {
                format!("{}: {}", in_braces(&key.as_str().into()), in_braces(value))
            });
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(in_braces)).join(", "))
        }
        Value::String(text) => {
            let text = clean(text);
            let reads_back =
                Document::yaml_value(&format!("{{a: {text}}}")) == Some(json!({"a": text}));
            if reads_back { text } else { json!(text).to_string() }
        }
        other => other.to_string(),
    }
}

/// `text` without the characters that YAML forbids, or takes for line ends.
fn clean(text: &str) -> String {
    printable(text)
        .replace(['\u{2028}', '\u{2029}'], "\n")
        .replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "")
}

fn comment(text: &str, indent: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in clean(text).split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{}# {word}", " ".repeat(indent))),
        }
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::super::proposal::ProposedFile;
    use super::*;

    #[test]
    fn any_text_of_a_model_reads_back_as_it_was() {
        let pieces = [
            "a", " ", "\n", ": ", "#", "\"", "'", "- ", "{", "}", ",", "1.10", "true", "\t", "é",
            "|", "&x", "\u{2028}", "\u{7}", "\\", "---",
        ];
        let mut rng = fastrand::Rng::with_seed(21);
        for _ in 0..1500 {
            let text = String::from_iter((0..rng.usize(1..7)).map(|_| rng.choice(pieces).unwrap()));
            let checks = vec![ProposedCheck {
                kind: "output_contains".into(),
                text: text.clone(),
                ..ProposedCheck::default()
            }];
            let files =
                vec![ProposedFile { path: "a".into(), content: text.clone(), stored: None }];
            let case = ProposedCase {
                replies: Vec::new(),
                mocks: Vec::new(),
                id: "a".into(),
                prompt: "b".into(),
                files,
                checks,
                added_for: Some(text.clone()),
            };
            let queries = ProposedQueries {
                should_trigger: vec![format!("x{text}x")],
                ..ProposedQueries::default()
            };
            let yaml = suite(std::slice::from_ref(&text), None, "", &[case], &queries);
            let read = Document::yaml_value(&yaml).unwrap_or_else(|| panic!("{yaml}"));
            let (case, text) = (&read["evals"][0], clean(&text));
            assert_eq!(
                [
                    &case["files"][0]["content"],
                    &case["assertions"][0]["value"],
                    &read["should_trigger"][0]
                ],
                [&json!(text), &json!(text), &json!(format!("x{text}x"))],
                "{yaml}"
            );
        }
    }
}
