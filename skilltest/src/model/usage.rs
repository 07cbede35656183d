//! Tokens and what they cost.

use std::fmt::{self, Display};
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use json::Value;
use serde::{Deserialize, Serialize};

use super::claude;
use crate::settings::{ApiSettings, Price};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
}

/// A cost in dollars, and the number of model uses of unknown price, which are never shown as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub usd: f64,
    pub unpriced: u32,
}

impl Usage {
    /// Reads Anthropic's format, in which a count may be missing or `null`.
    pub fn from_anthropic(usage: &Value) -> Option<Self> {
        let count = |key: &str| usage[key].as_u64().unwrap_or(0);
        usage.is_object().then(|| Self {
            input_tokens: count("input_tokens"),
            output_tokens: count("output_tokens"),
            cache_read_input_tokens: count("cache_read_input_tokens"),
            cache_creation_input_tokens: count("cache_creation_input_tokens"),
        })
    }

    /// Reads OpenAI's format, in which the input count includes cached tokens.
    pub(super) fn from_openai(usage: &Value, input: &str, output: &str) -> Option<Self> {
        let cached = usage[format!("{input}_details")]["cached_tokens"].as_u64().unwrap_or(0);
        Some(Self {
            input_tokens: usage[input].as_u64()?.saturating_sub(cached),
            output_tokens: usage[output].as_u64()?,
            cache_read_input_tokens: cached,
            cache_creation_input_tokens: 0,
        })
    }

    /// All tokens, cached ones too, so that the number does not depend on a warm cache.
    pub fn total(self) -> u64 {
        let cached = self.cache_read_input_tokens.saturating_add(self.cache_creation_input_tokens);
        self.input_tokens.saturating_add(self.output_tokens).saturating_add(cached)
    }

    /// The usage added to this running total since it was `earlier`.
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

/// The user's price for `model`, or else its list price.
pub(crate) fn price(model: &str, api: &ApiSettings) -> Option<Price> {
    price_of_prompt(model, 0, api)
}

/// Like `price`, for a prompt of `tokens` tokens, since some models cost more for long prompts.
pub(super) fn price_of_prompt(model: &str, tokens: u64, api: &ApiSettings) -> Option<Price> {
    // A date after the name pins a release of the same model.
    let is_date = |suffix: &str| suffix.len() == 8 && suffix.bytes().all(|b| b.is_ascii_digit());
    let bare = claude::without_window(model);
    let dated = bare.rsplit_once(['-', '@']).filter(|(_, suffix)| is_date(suffix));
    let undated = dated.map_or(bare, |(name, _)| name);
    let own = api.prices.get(model).or(api.prices.get(undated));
    own.copied().or_else(|| claude::list_price(undated, tokens))
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = self.zip_with(other, u64::saturating_add);
    }
}

impl Cost {
    /// The dollars, or `None` if a part is unknown. Rounded, so that the order of summing does not
    /// change the result.
    pub fn dollars(self) -> Option<f64> {
        (self.unpriced == 0).then(|| (self.usd * 1e10).round() / 1e10)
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
