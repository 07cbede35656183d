//! Catches a panic as a value, and keeps it from being printed.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::problem::{Location, Problem, Result};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<Option<Location>> = const { RefCell::new(None) };
}

pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(at) if IS_CATCHING.get() => {
                PLACE.set(Some(Location::line(at.file(), at.line() as usize)))
            }
            _ => usual(panic),
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result.map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref().copied()).unwrap_or("a panic");
        Problem { location: PLACE.take().map(Box::new), ..Problem::new(message) }
    })
}
