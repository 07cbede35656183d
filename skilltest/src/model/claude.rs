//! Claude's models: their short names and their list prices.

use crate::settings::{Dollars, Environment, Price};

/// Dollars per million tokens of input, output and cached input, as Claude Code 2.1.358 has them.
/// The newest model of each family comes first.
const PRICES: &[(&str, f64, f64, f64)] = &[
    ("claude-fable-5-2", 8.0, 40.0, 0.2),
    ("claude-fable-5-1", 10.0, 50.0, 0.25),
    ("claude-fable-5", 10.0, 50.0, 1.0),
    ("claude-mythos-5-2", 8.0, 40.0, 0.2),
    ("claude-mythos-5-1", 10.0, 50.0, 0.25),
    ("claude-mythos-5", 10.0, 50.0, 1.0),
    ("claude-opus-5-6", 4.0, 20.0, 0.2),
    ("claude-opus-5-5", 4.0, 20.0, 0.2),
    ("claude-opus-5", 5.0, 25.0, 0.5),
    ("claude-opus-4-8", 5.0, 25.0, 0.5),
    ("claude-opus-4-7", 5.0, 25.0, 0.5),
    ("claude-opus-4-6", 5.0, 25.0, 0.5),
    ("claude-opus-4-5", 5.0, 25.0, 0.5),
    ("claude-sonnet-5-6", 2.0, 10.0, 0.1),
    ("claude-sonnet-5-5", 2.0, 10.0, 0.1),
    ("claude-sonnet-5", 2.0, 10.0, 0.2),
    ("claude-sonnet-4-6", 3.0, 15.0, 0.3),
    ("claude-sonnet-4-5", 3.0, 15.0, 0.3),
    ("claude-haiku-5-5", 0.1, 0.5, 0.01),
    ("claude-haiku-4-5", 1.0, 5.0, 0.1),
];

/// Models with a higher price for long prompts: the name, the token threshold and the factor.
const LONG_PROMPTS: &[(&str, u64, f64)] = &[("claude-haiku-5-5", 100_000, 5.0)];

/// Aliases for which Claude Code chooses the model itself. We take them to mean Opus.
const CHOICES: &[&str] = &["best", "opusplan"];

/// Whether `name` is one of Claude Code's short names, which no API takes.
fn is_alias(name: &str) -> bool {
    newest(without_window(name)).is_some()
}

pub(crate) fn is_claude(name: &str) -> bool {
    is_alias(name) || name.starts_with("claude-")
}

/// The API's name for a model that may be named as in Claude Code.
pub(super) fn api_name(name: &str, environment: &Environment) -> String {
    let name = without_window(name);
    let pinned = || environment.get(&format!("ANTHROPIC_DEFAULT_{}_MODEL", name.to_uppercase()));
    newest(name).map_or(name, |newest| pinned().map_or(newest, without_window)).to_owned()
}

/// Whether `asked`, which may be an alias or lack a date, names the `recorded` model. An alias in a
/// recording may have meant an older model, so it matches only the same alias.
pub(crate) fn is_same_model(asked: &str, recorded: &str, environment: &Environment) -> bool {
    let (name, recorded_name) = (api_name(asked, environment), without_window(recorded));
    let date = recorded_name.strip_prefix(&name).and_then(|rest| rest.strip_prefix('-'));
    asked == recorded
        || name == recorded_name
        || date
            .is_some_and(|date| date.len() == 8 && date.bytes().all(|digit| digit.is_ascii_digit()))
}

/// `name` without the suffix `[1m]`, with which Claude Code asks for the larger context window.
pub(super) fn without_window(name: &str) -> &str {
    name.strip_suffix("[1m]").unwrap_or(name)
}

/// The newest model that a short name such as `sonnet` can stand for.
pub(super) fn newest(alias: &str) -> Option<&'static str> {
    let family = if CHOICES.contains(&alias) { "opus" } else { alias };
    PRICES.iter().map(|(name, ..)| *name).find(|name| name.split('-').nth(1) == Some(family))
}

pub(super) fn list_price(model: &str, prompt_tokens: u64) -> Option<Price> {
    let &(_, input, output, cached) = PRICES.iter().find(|(name, ..)| *name == model)?;
    let long =
        LONG_PROMPTS.iter().find(|(name, above, _)| *name == model && prompt_tokens > *above);
    let dollars = |usual: f64| Dollars(usual * long.map_or(1.0, |(.., factor)| *factor));
    Some(Price {
        input: dollars(input),
        output: dollars(output),
        cache_read: Some(dollars(cached)),
        cache_write: Some(dollars(input * 1.25)),
    })
}
