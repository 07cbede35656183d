//! Estimates the cost of work that has no earlier recording.

use super::budget::Work;
use super::claude::newest;
use super::usage::{Usage, price};
use crate::settings::ApiSettings;

/// Input and output tokens, for light and for heavy work. Most input after the first turn comes
/// from the cache.
const TOKENS: [(Work, [(u64, u64); 2]); 3] = [
    (Work::Eval, [(60_000, 1_000), (1_000_000, 20_000)]),
    (Work::Trigger, [(20_000, 100), (120_000, 2_000)]),
    (Work::Judge, [(2_000, 300), (40_000, 3_000)]),
];
const UNCACHED_TOKENS: u64 = 20_000;
/// The cheap and the expensive model that an agent may choose if none is set.
const USUAL_MODELS: [&str; 2] = ["sonnet", "opus"];

/// The low and the high estimate in dollars, or `None` if `model` has no known price.
pub(crate) fn guess(work: Work, model: Option<&str>, api: &ApiSettings) -> Option<[f64; 2]> {
    let (_, tokens) = TOKENS.iter().find(|(kind, _)| *kind == work)?;
    let [low, high] = [0, 1].map(|end| {
        let (name, (input, output_tokens)) = (model.unwrap_or(USUAL_MODELS[end]), tokens[end]);
        let input_tokens = input.min(UNCACHED_TOKENS) + input.saturating_sub(UNCACHED_TOKENS) / 10;
        let usage = Usage {
            input_tokens,
            output_tokens,
            cache_read_input_tokens: input - input_tokens,
            ..Usage::default()
        };
        Some(usage.cost(price(name, api).or_else(|| price(newest(name)?, api))?))
    });
    Some([low?, high?])
}
