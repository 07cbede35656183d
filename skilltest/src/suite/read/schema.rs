//! Generates the JSON Schemas in `schemas/` from the settings' types and the readers' tables, and
//! checks that the committed ones are current. `UPDATE_SCHEMAS=1 cargo test` writes them.

use std::path::Path;

use json::{Map, Value, json};

use super::checklist::CHECKS;
use super::entries::LISTS;
use super::field::{PROMPT, STATUS};
use super::{case, check, check_types, conversation, fake, marks, trigger};
use crate::document::{Document, Limits, Schema};
use crate::files::disk;
use crate::settings::Settings;

/// The schema of a suite. It allows unknown keys, as the readers do.
fn suite() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": ["number", "string"]}));
    let texts = json!({"type": ["array", "string"], "items": text});
    let keys = |rows: &[(&[&str], &Value)]| -> Map<String, Value> {
        let pairs = rows.iter().flat_map(|&(names, of)| names.iter().map(move |&name| (name, of)));
        pairs.map(|(name, schema)| (name.to_owned(), schema.clone())).collect()
    };
    let types: Vec<String> = check_types::TYPES
        .iter()
        .flat_map(|(names, _)| [names[0].to_owned(), format!("not_{}", names[0])])
        .collect();
    let check = json!({"type": ["string", "object"], "properties": keys(&[
        (&["type"], &json!({"anyOf": [{"enum": types}, text]})),
        (&["text", "path", "pattern", "tool", "command", "skill", "script"], &text),
        (&["not", "ignore_case", "required"], &json!({"type": "boolean"})),
        (&["tools"], &texts),
        (&["weight"], &number),
        (&[check::AFTER_TURN], &json!({"type": "integer", "minimum": 1})),
        (&["value", "schema"], &json!({})),
    ])});
    let file_keys = keys(&[(&["path", "content", "from", "to"], &text)]);
    let file = json!({"type": ["string", "object"], "properties": file_keys});
    let required: Value =
        PROMPT.iter().chain(&["script", "turns"]).map(|key| json!({"required": [key]})).collect();
    let entry = json!({"type": "object", "anyOf": required, "properties": keys(&[
        (PROMPT, &text),
        (case::EXPECTED_OUTPUT, &text),
        (&["script", "stdin"], &text),
        (case::ID, &number),
        (case::TIMEOUT, &number),
        (STATUS, &number),
        (&["runs", "min_pass_rate", "min_score"], &number),
        (CHECKS, &json!({"type": "array", "items": {"$ref": "#/$defs/check"}})),
        (&["files"], &json!({"type": "array", "items": file})),
        (conversation::TURNS, &json!({"type": "array", "items": {"type": ["string", "object"]}})),
        (conversation::USER, &json!({"type": ["string", "object"]})),
        (fake::FAKES, &json!({"type": "object"})),
        (&["env"], &json!({"type": "object"})),
        (&["before", "fixture", "add_dirs", "requires"], &texts),
        (&["services"], &json!({"type": "array", "items": {"type": "object", "required": ["command", "port"]}})),
        (&["scaffold_script"], &text),
        (&["mcp_mocks"], &json!({"type": "array"})),
        (&["mcp_servers"], &json!({"type": ["object", "array", "string"]})),
        (&["snapshot_files", "skills", "programs", "forbidden", "also_ok"], &texts),
        (&[marks::SKIP, marks::EXPECT_FAILURE].concat(), &json!({"type": ["boolean", "string"]})),
        (&["tags"], &json!({"type": ["array", "object", "string"]})),
        (trigger::LABEL, &json!({"type": ["boolean", "string"]})),
    ])});
    let entries = json!({"type": "array", "items": {"$ref": "#/$defs/entry"}});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A skilltest suite",
        "anyOf": [entries, {"type": "object", "properties": keys(&[(LISTS, &entries)])}],
        "$defs": {"entry": entry, "check": check},
    })
}

#[test]
fn the_committed_schemas_are_current_and_tell_right_from_wrong() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let suites = [
        "skills/commit-message/evals/evals.json",
        "skills/gitignore/evals/evals.yaml",
        "skills/gitignore/evals/triggers.yaml",
    ];
    let wrong_settings = [json!({"wrokers": 2}), json!({"agent": "cluade"})];
    let wrong_suites =
        [json!({"evals": [{"id": 1}]}), json!([{"prompt": "p", "assertions": "one"}])];
    for (name, schema, right, wrong) in [
        ("settings", Settings::schema(), &["skilltest.yaml"][..], wrong_settings),
        ("suite", suite(), &suites, wrong_suites),
    ] {
        let path = repository.join(format!("schemas/{name}.schema.json"));
        let text = format!("{schema:#}\n");
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            disk::write(&path, &text).unwrap();
        }
        let committed = std::fs::read_to_string(&path).unwrap();
        assert!(committed == text, "run `UPDATE_SCHEMAS=1 cargo test`");
        let schema = Schema::compile(schema).unwrap();
        for file in right {
            let document =
                Document::read(&repository.join(file), String::new(), Limits::DEFAULT).unwrap();
            assert_eq!(
                schema.violations(&serde_json::json!(document.root().value)),
                [""; 0],
                "{file}"
            );
        }
        assert!(
            wrong.iter().all(|value| !schema.violations(&serde_json::json!(value)).is_empty()),
            "{name}"
        );
    }
}
