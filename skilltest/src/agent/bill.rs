//! Tells the run what one turn of an agent spends, and how its model API is doing, as it happens.

use std::time::Duration;

use crate::attempt::Transcript;
use crate::model::{ApiFailure, Cost, Meter, RateLimiter, Reply, price};
use crate::settings::ApiSettings;

pub(super) struct Bill<'a> {
    pub meter: &'a Meter<'a>,
    traffic: RateLimiter,
    /// The dollars that have been charged to the run so far.
    charged: f64,
    answers: u32,
    /// How long the agent is known to have waited for its model API to recover.
    pub waited: Duration,
}

impl<'a> Bill<'a> {
    pub fn new(meter: &'a Meter<'a>, traffic: RateLimiter) -> Self {
        Self { meter, traffic, charged: 0.0, answers: 0, waited: Duration::ZERO }
    }

    /// Charges what `transcript` has grown by. Returns whether the agent has cost anything yet.
    pub fn update(&mut self, transcript: &Transcript, api: &ApiSettings) -> bool {
        if std::mem::replace(&mut self.answers, transcript.turns) < transcript.turns {
            self.traffic.note_answer();
        }
        if let Some(usd) = cost(transcript, api) {
            self.meter.charge(Cost { usd: usd - self.charged, unpriced: 0 });
            self.charged = usd;
        }
        self.charged > 0.0
    }

    /// Notes a `reply` that our own client has charged already. Returns the dollars so far, if they are known.
    pub fn note_paid(&mut self, reply: &Reply) -> Option<f64> {
        self.waited += reply.waited;
        self.charged += reply.cost_usd?;
        Some(self.charged)
    }

    /// Whether the setting `patience` lets the agent wait for `pause` before it retries a failed request.
    pub fn allows_wait(&mut self, setback: &ApiFailure, pause: Duration) -> bool {
        pause < self.meter.budget.settings.patience.0 && self.traffic.note_outage(setback)
    }

    /// Charges what has not been charged yet, and returns the turn's whole cost in dollars, if that is known.
    pub fn settle(mut self, transcript: &Transcript, api: &ApiSettings) -> Option<f64> {
        self.update(transcript, api);
        let usd = cost(transcript, api);
        if usd.is_none() && self.meter.cost().unpriced == 0 {
            self.meter.charge(None.into());
        }
        usd
    }
}

/// The cost in dollars: by the user's own price, else as the agent reported it, else by the list price.
fn cost(transcript: &Transcript, api: &ApiSettings) -> Option<f64> {
    let model = transcript.model.as_deref().unwrap_or_default();
    let computed = || Some(transcript.usage?.cost(price(model, api)?));
    let reported = transcript.cost_usd.filter(|_| !api.prices.contains_key(model));
    reported.or_else(computed).or((transcript.turns == 0).then_some(0.0))
}
