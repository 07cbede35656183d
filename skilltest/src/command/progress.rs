//! The line below a run's output that says how far it is and what it has cost.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::run::Totals;

/// It is drawn only on a terminal, and disappears when it is dropped.
pub(super) fn bar(tests: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("[{bar:12}] {pos}/{len}, {msg}").expect("a valid template");
    ProgressBar::with_draw_target(Some(tests as u64), ProgressDrawTarget::stdout())
        .with_style(style.progress_chars("= "))
}

pub(super) fn advance(bar: &ProgressBar, totals: &Totals) {
    bar.set_position(totals.tests() as u64);
    let not_passed = totals.failed + totals.errors;
    bar.set_message(format!("{not_passed} not passed, spent {}", totals.spent));
    // Bypass indicatif's rate limit: the next update may be minutes away.
    bar.force_draw();
}
