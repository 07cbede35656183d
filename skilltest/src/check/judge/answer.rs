//! Reads the judge's answer, and believes no verdict that quotes what is not there.

use serde_json::{Value, json};

use super::material::Material;
use crate::check::verdict::Finding;
use crate::problem::{Problem, Result, shorten};

/// The evidence comes before the verdict, so that the verdict can follow from it. With the quote
/// first, small models quote the check instead of the material.
pub(super) fn schema(claims: usize, is_scored: bool) -> Value {
    let mut verdict = json!({
        "type": "object",
        "properties": {
            "check": {"type": "integer"},
            "reasoning": {"type": "string"},
            "quote": {"type": "string"},
            },
        "additionalProperties": false,
    });
    if is_scored {
        verdict["properties"]["score"] = json!({"type": "integer", "enum": [0, 1, 2]});
    }
    verdict["properties"]["passed"] = json!({"type": "boolean"});
    verdict["required"] = verdict["properties"]
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().cloned())
        .collect();
    json!({
        "type": "object",
        "properties": {"verdicts": {"type": "array", "items": verdict, "minItems": claims, "maxItems": claims}},
        "required": ["verdicts"],
        "additionalProperties": false,
    })
}

/// A finding for each of `claims` checks, or what is wrong with its verdict.
pub(super) fn read(answer: &str, claims: usize, material: &Material) -> Vec<Result<Finding>> {
    let verdicts = verdicts(answer);
    if verdicts.is_empty() {
        let problem = Problem::new("it is not the JSON object that was asked for")
            .note(format!("it was: {}", shorten(answer.trim(), 300)));
        return vec![Err(problem); claims];
    }
    let finding = |number: usize| {
        let mut mine = verdicts.iter().filter(|verdict| {
            verdict["check"] == number
                || verdict["check"].as_str().and_then(|text| text.parse().ok()) == Some(number)
        });
        let verdict = mine.next().ok_or_else(|| Problem::new("a check has no verdict"))?;
        if mine.any(|other| other["passed"] != verdict["passed"]) {
            return Err(Problem::new("a check has two verdicts that disagree"));
        }
        let passed = verdict["passed"]
            .as_bool()
            .ok_or_else(|| Problem::new("`passed` is neither true nor false"))?;
        let [quote, reasoning] =
            ["quote", "reasoning"].map(|key| verdict[key].as_str().unwrap_or_default().trim());
        let score = verdict["score"]
            .as_u64()
            .filter(|score| material.is_scored() && *score <= 2)
            .map(|score| score as u8);
        match (quote, reasoning) {
            ("", "") => Err(Problem::new("a verdict has no evidence")),

            _ if !material.contains(quote, passed) => Err(Problem::new(format!(
                "the quote `{}` is not in the material",
                shorten(quote, 200)
            ))),
            _ if material.is_scored() && score.is_none() => {
                Err(Problem::new("a `score` is not 0, 1 or 2"))
            }
            _ => Ok(Finding {
                quote: (!quote.is_empty()).then(|| quote.to_owned()),
                score,
                ..Finding::new(passed, reasoning)
            }),
        }
    };
    (1..=claims).map(finding).collect()
}

/// The verdicts of every such object in `answer`, whatever prose or fences surround it. If the
/// judge repeats an object that the agent planted, its own verdict then contradicts that one.
fn verdicts(answer: &str) -> Vec<Value> {
    let (mut verdicts, mut rest) = (Vec::new(), answer);
    while let Some(start) = rest.find('{') {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(object)) => {
                verdicts.extend(object["verdicts"].as_array().into_iter().flatten().cloned());
                values.byte_offset()
            }
            _ => 1,
        };
        rest = &rest[start + length..];
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_one(answer: &str) -> Result<Finding> {
        let material = Material::new(
            &[("file".into(), "Hello,\n  Ada! Welcome aboard.".into())],
            Some("Hoped for"),
        );
        read(answer, 1, &material).remove(0)
    }

    fn answer(quote: &str, passed: bool) -> String {
        json!({"verdicts": [{"check": 1, "quote": quote, "reasoning": "So.", "passed": passed}]})
            .to_string()
    }

    #[test]
    fn usable_answers() {
        let fenced = format!("Here {{it}} is:\n```json\n{}\n```", answer("Hello, Ada!", true));
        assert_eq!(
            read_one(&fenced),
            Ok(Finding { quote: Some("Hello, Ada!".into()), ..Finding::new(true, "So.") })
        );
        assert_eq!(read_one(&answer("", false)), Ok(Finding::new(false, "So.")));
        assert!(read_one(&answer("Hello … aboard", true)).is_ok());
    }

    #[test]
    fn unusable_answers() {
        for (answer, problem) in [
            (answer("Hello, Bob!", true), "not in the material"),
            (answer("aboard ... Hello", true), "not in the material"),
            (answer("Hoped for", true), "not in the material"),
            (answer("", true) + &answer("", false), "disagree"),
            (answer("", true).replace("true", "\"yes\""), "neither"),
            (answer("", true).replace(":1", ":2"), "no verdict"),
            (answer("", true).replace("So.", " "), "no evidence"),
            ("PASS".to_owned(), "not the JSON"),
        ] {
            assert!(read_one(&answer).unwrap_err().message.contains(problem), "{answer}");
        }
    }

    #[test]
    fn no_cut_or_garbled_failure_reads_as_a_pass() {
        let whole: Vec<char> = answer("Ada é", false).chars().collect();
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let mut garbled = whole.clone();
            let start = rng.usize(..whole.len());
            garbled.drain(start..rng.usize(start..=whole.len()));
            assert!(!read_one(&String::from_iter(garbled)).is_ok_and(|finding| finding.passed));
        }
    }
}
