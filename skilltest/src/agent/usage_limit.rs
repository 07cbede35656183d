//! Notices that a subscription's limit is reached. It lasts for hours, so waiting it out is no option.

use jiff::Timestamp;
use json::Value;

use super::events::text;
use crate::problem::Problem;

/// The problem, if Claude Code's `event` says that a limit keeps it from going on.
pub(super) fn reached_in(event: &Value) -> Option<Problem> {
    let (info, of_retry) = (&event["rate_limit_info"], &event["usage_limit"]);
    let (kind, reset) = match text(&event["type"]) {
        "rate_limit_event" if info["status"] == "rejected" && info["isUsingOverage"] != true => {
            (&info["rateLimitType"], &info["resetsAt"])
        }
        "system" if of_retry.is_object() => (&of_retry["rate_limit_type"], &of_retry["resets_at"]),
        _ => return None,
    };
    let kind = kind.as_str().unwrap_or("usage").replace('_', "-");
    let when = reset.as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok()).map_or(
        String::new(),
        |reset| {
            let minutes = (reset.as_second() - Timestamp::now().as_second())
                .max(0)
                .cast_unsigned()
                .div_ceil(60);
            format!(
                ", and resets at {}, in {} h {} min",
                reset.strftime("%Y-%m-%d %H:%M UTC"),
                minutes / 60,
                minutes % 60
            )
        },
    );
    let problem = Problem::new(format!("your subscription's {kind} limit is reached{when}"));
    Some(
        problem
            .note("run again then: what was recorded is kept, and the run carries on from there"),
    )
}
