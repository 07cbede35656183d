//! What the earlier tries of a test have paid for, as under nextest's retries.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::model::{Cost, Usage};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct EarlierTries {
    pub live_attempts: usize,
    pub gradings: usize,
    pub spent: Cost,
    pub usage: Usage,
}

impl AddAssign for EarlierTries {
    fn add_assign(&mut self, other: Self) {
        self.live_attempts += other.live_attempts;
        self.gradings += other.gradings;
        self.spent += other.spent;
        self.usage += other.usage;
    }
}
