//! Tokens and what they cost.

use std::fmt::{self, Display};
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use json::Value;
use serde::{Deserialize, Serialize};

use crate::settings::{ApiSettings, Dollars, Price};

/// List prices in dollars per million tokens: input, output, and input read from the cache.
/// They are those that Claude Code 2.1.358 computes with.
const PRICES: &[(&str, f64, f64, f64)] = &[
    ("claude-opus-5-6", 4.0, 20.0, 0.2),
    ("claude-opus-4-6", 5.0, 25.0, 0.5),
    ("claude-sonnet-5-6", 2.0, 10.0, 0.1),
    ("claude-sonnet-4-6", 3.0, 15.0, 0.3),
    ("claude-haiku-5-5", 0.1, 0.5, 0.01),
    ("claude-haiku-4-5", 1.0, 5.0, 0.1),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
}

/// Dollars, and how many model uses add an unknown amount to them. Unknown is never shown as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub usd: f64,
    pub unpriced: u32,
}

impl Usage {
    /// Reads Anthropic's spelling, in which a count may be missing or `null`.
    pub fn from_anthropic(usage: &Value) -> Option<Self> {
        let count = |key: &str| usage[key].as_u64().unwrap_or(0);
        usage.is_object().then(|| Self {
            input_tokens: count("input_tokens"),
            output_tokens: count("output_tokens"),
            cache_read_input_tokens: count("cache_read_input_tokens"),
            cache_creation_input_tokens: count("cache_creation_input_tokens"),
        })
    }

    /// All tokens, cached ones too, so that the number does not depend on a warm cache.
    pub fn total(self) -> u64 {
        let cached = self.cache_read_input_tokens.saturating_add(self.cache_creation_input_tokens);
        self.input_tokens.saturating_add(self.output_tokens).saturating_add(cached)
    }

    /// What a running total has grown by.
    pub fn since(self, earlier: Self) -> Self {
        self.zip_with(earlier, u64::saturating_sub)
    }

    /// Combines each count with the same count of `other`.
    fn zip_with(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        let count = |of: fn(Self) -> u64| combine(of(self), of(other));
        Self {
            input_tokens: count(|usage| usage.input_tokens),
            output_tokens: count(|usage| usage.output_tokens),
            cache_read_input_tokens: count(|usage| usage.cache_read_input_tokens),
            cache_creation_input_tokens: count(|usage| usage.cache_creation_input_tokens),
        }
    }

    pub fn all_input(self) -> u64 {
        self.total().saturating_sub(self.output_tokens)
    }

    pub fn cost(self, price: Price) -> f64 {
        let parts = [
            (self.input_tokens, price.input),
            (self.output_tokens, price.output),
            (self.cache_read_input_tokens, price.cache_read.unwrap_or(price.input)),
            (self.cache_creation_input_tokens, price.cache_write.unwrap_or(price.input)),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price.0).sum::<f64>() / 1e6
    }
}

/// The newest model that a short name such as `sonnet` can stand for.
pub(super) fn model_of_alias(alias: &str) -> Option<&'static str> {
    PRICES.iter().map(|(name, ..)| *name).find(|name| name.split('-').nth(1) == Some(alias))
}

/// The user's price for `model`, or else its list price.
pub(crate) fn price(model: &str, api: &ApiSettings) -> Option<Price> {
    // A date after the name pins a release of the same model.
    let is_date = |suffix: &str| suffix.len() == 8 && suffix.bytes().all(|b| b.is_ascii_digit());
    let dated = model.rsplit_once(['-', '@']).filter(|(_, suffix)| is_date(suffix));
    let undated = dated.map_or(model, |(name, _)| name);
    let row = PRICES.iter().find(|(name, ..)| *name == undated);
    let listed = row.map(|&(_, input, output, cached)| Price {
        input: Dollars(input),
        output: Dollars(output),
        cache_read: Some(Dollars(cached)),
        cache_write: Some(Dollars(input * 1.25)),
    });
    api.prices.get(model).or(api.prices.get(undated)).copied().or(listed)
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = self.zip_with(other, u64::saturating_add);
    }
}

impl From<Option<f64>> for Cost {
    fn from(usd: Option<f64>) -> Self {
        Self { usd: usd.unwrap_or(0.0), unpriced: usd.is_none().into() }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { usd: self.usd + other.usd, unpriced: self.unpriced + other.unpriced }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

impl Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if self.usd > 0.0 && self.usd < 0.1 { 4 } else { 2 };
        match (self.usd > 0.0, self.unpriced) {
            (_, 0) => write!(f, "${:.places$}", self.usd),
            (true, _) => write!(f, "${:.places$} and an unknown amount", self.usd),
            (false, _) => f.write_str("an unknown amount"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_price_is_never_zero() {
        assert_eq!(price("claude-opus-5-6-turbo", &ApiSettings::default()), None);
        assert!(price("claude-opus-5-6-20260101", &ApiSettings::default()).is_some());
        assert_eq!(Cost::from(None).to_string(), "an unknown amount");
        let partly_known = Cost::from(None) + Some(1.5).into();
        assert_eq!(partly_known.to_string(), "$1.50 and an unknown amount");
        assert_eq!(Cost::from(Some(0.0004)).to_string(), "$0.0004");
    }
}
