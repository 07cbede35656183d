//! The little that a history needs of a recording. Reading only this is many times quicker.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::old_formats;
use crate::model::Usage;
use crate::tally::Tally;

#[derive(Clone)]
pub(crate) struct RecordingSummary {
    /// Whether it was kept over an edit.
    pub is_kept: bool,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Its test's results, if it is from before tallies had files of their own.
    pub tally: Option<Tally>,
}

impl RecordingSummary {
    /// `None` if `bytes` are no recording.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields {
            version: u64,
            transcript: TranscriptFields,
            kept_over: Option<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct TranscriptFields {
            usage: Option<Usage>,
            cost_usd: Option<f64>,
        }
        let Fields { version, transcript, kept_over } = json::from_slice(bytes).ok()?;
        Some(Self {
            is_kept: kept_over.is_some(),
            tokens: transcript.usage.map(Usage::total),
            cost_usd: transcript.cost_usd,
            tally: old_formats::tally_in(version, bytes),
        })
    }
}
