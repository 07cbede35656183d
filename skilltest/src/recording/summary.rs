//! The few fields of a recording that `history` needs, which are much quicker to read than all.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::old_formats;
use crate::model::Usage;
use crate::tally::Tally;

#[derive(Clone)]
pub(crate) struct RecordingSummary {
    /// Whether the recording was kept despite an edit.
    pub is_kept: bool,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The test's results, if the recording is of an old format that held them.
    pub tally: Option<Tally>,
}

impl RecordingSummary {
    /// `None` if `bytes` are not a recording.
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
