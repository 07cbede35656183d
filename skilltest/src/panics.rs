//! Turns panics into values.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, Once, PoisonError};

use crate::problem::{Location, Problem, Result};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<Option<Location>> = const { RefCell::new(None) };
    static LAST: LastPanic = LastPanic::default();
}

/// The latest panic of a thread that we did not catch. It can be read while that thread ends.
pub(crate) type LastPanic = Arc<Mutex<Option<Problem>>>;

/// Keeps a panic in `work` from being printed.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
    install_hook();
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result.map_err(|payload| problem_of(&*payload, PLACE.take()))
}

pub(crate) fn watch() -> LastPanic {
    install_hook();
    LAST.with(Arc::clone)
}

fn install_hook() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map(|at| Location::line(at.file(), at.line() as usize));
            if IS_CATCHING.get() {
                return PLACE.set(place);
            }
            let problem = Some(problem_of(panic.payload(), place));
            let _ = LAST
                .try_with(|last| *last.lock().unwrap_or_else(PoisonError::into_inner) = problem);
            usual(panic);
        }));
    });
}

fn problem_of(payload: &(dyn Any + Send), place: Option<Location>) -> Problem {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(payload.downcast_ref().copied()).unwrap_or("a panic");
    Problem { location: place.map(Box::new), ..Problem::new(message) }
}
