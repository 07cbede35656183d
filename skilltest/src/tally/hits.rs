//! Decides whether enough of several tries succeed. A try that ends in an error counts as unknown.

#[derive(Clone, Copy, Debug)]
pub(crate) struct HitCount {
    planned: u32,
    threshold: f64,
    pub hits: u32,
    pub misses: u32,
    errors: u32,
}

impl HitCount {
    pub fn new(planned: u32, threshold: f64) -> Self {
        Self { planned, threshold, hits: 0, misses: 0, errors: 0 }
    }

    /// `hit` is `None` for a try that ended in an error.
    pub fn add(&mut self, hit: Option<bool>) {
        match hit {
            Some(true) => self.hits += 1,
            Some(false) => self.misses += 1,
            None => self.errors += 1,
        }
    }

    /// Whether the rate reaches the threshold. `None` if that depends on tries without a result.
    pub fn reaches_threshold(&self) -> Option<bool> {
        let (least, most) = (self.reaches(self.hits), self.reaches(self.planned - self.misses));
        (least == most).then_some(least)
    }

    /// Whether further tries are pointless: the outcome is certain, or errors make it unknowable.
    pub fn is_settled(&self) -> bool {
        let left = self.planned - self.hits - self.misses - self.errors;
        let is_unknowable =
            !self.reaches(self.hits + left) && self.reaches(self.hits + self.errors);
        self.reaches_threshold().is_some() || is_unknowable
    }

    fn reaches(&self, hits: u32) -> bool {
        f64::from(hits) / f64::from(self.planned) >= self.threshold
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_matters_only_if_it_could_have_changed_the_outcome() {
        for (planned, attempts, triggers, is_settled) in [
            (3, "+", None, false),
            (3, "++", Some(true), true),
            (3, "--", Some(false), true),
            (3, "+-", None, false),
            (3, "+-?", None, true),
            (3, "?+", None, false),
            (3, "?++", Some(true), true),
            (3, "??", None, true),
            (2, "-+", Some(true), true),
            (2, "-", None, false),
            (1, "?", None, true),
        ] {
            let mut count = HitCount::new(planned, 0.5);
            attempts.chars().for_each(|c| count.add((c != '?').then_some(c == '+')));
            let actual = (count.reaches_threshold(), count.is_settled());
            assert_eq!(actual, (triggers, is_settled), "{attempts} of {planned}");
        }
    }
}
