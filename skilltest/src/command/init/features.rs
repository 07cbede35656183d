//! Which of our Cargo features a project needs. Each one that is left out shortens its first build.

use regex::Regex;

use crate::engine::Engine;
use crate::settings::{Provider, Settings};
use crate::suite::{Check, Expect, Rule, Test};

pub(super) fn needed(engine: &Engine) -> Vec<&'static str> {
    let tests = engine.read().map(|found| found.tests).unwrap_or_default();
    let checks = || tests.iter().filter_map(Test::case).flat_map(|case| &case.grading.checks);
    let any = |needs: fn(&Settings) -> bool| {
        engine.contexts().iter().any(|context| needs(&context.settings))
    };

    let document = Regex::new(r"(?i)\b(pdf|docx|xlsx|xlsm|pptx)\b").expect("it is valid");
    let instructions = engine
        .catalogue
        .skills()
        .iter()
        .filter_map(|skill| engine.project().read_text(&skill.file).ok());
    let prompts = tests.iter().filter_map(Test::prompt).map(str::to_owned);
    let mut texts = instructions.chain(prompts).chain(checks().map(Check::title));

    let features = [
        ("documents", texts.any(|text| document.is_match(&text))),
        (
            "embed",
            any(|all| {
                all.selection.skills_use_vector_search && all.embedding.embedding_url.is_none()
            }),
        ),
        // `http` is always on, since without it no relay keeps the model's key from the agent.
        ("http", true),
        ("schema", checks().any(|check| has_schema(&check.rule))),
        ("vertex", any(|all| all.api.provider == Some(Provider::Vertex))),
    ];
    features.into_iter().filter_map(|(feature, is_needed)| is_needed.then_some(feature)).collect()
}

fn has_schema(rule: &Rule) -> bool {
    match rule {
        Rule::Group { rules, .. } => rules.iter().any(|(rule, _)| has_schema(rule)),
        rule => matches!(rule, Rule::Text(_, Expect::Schema(_))),
    }
}
