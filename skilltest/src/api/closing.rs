//! Closes the case of a `#[test]` that has ended. A panic can be seen from within the test's thread, but
//! only libtest sees that a test has returned `Err`, and it tells by the exit status of the process.

use std::sync::{Arc, Mutex, PoisonError};
use std::{mem, thread};

use super::libtest;
use super::requests::Requests;
use crate::engine::OpenCase;
use crate::problem::{Problem, Result};
use crate::settings::has_function_with_result;

/// The cases whose tests have returned a `Result`.
static WAITING: Mutex<Vec<(OpenCase<'static>, Arc<Mutex<Requests>>)>> = Mutex::new(Vec::new());

/// Whether the function of the `#[test]` with this path returns a value.
pub(super) fn has_result(test: &str) -> bool {
    let (Some(cargo), Ok(binary)) = (&libtest::engine().project().cargo, std::env::current_exe())
    else {
        return false;
    };
    // A row of a table, as rstest makes them, is in a module that has the function's name.
    let sources = cargo.sources_of(&binary);
    test.rsplit("::")
        .take(2)
        .any(|name| sources.iter().any(|file| has_function_with_result(file, name)))
}

/// `result` is how the test has ended.
pub(super) fn close(mut case: OpenCase<'static>, requests: &Mutex<Requests>, result: Result<()>) {
    let requests = requests.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(verdict) = requests.verdict("the test", result, case.test().origin.location()) {
        case.add(verdict);
    }
    report(case.close().map(drop));
}

pub(super) fn close_at_exit(case: OpenCase<'static>, requests: Arc<Mutex<Requests>>) {
    if exit::is_watched() {
        WAITING.lock().unwrap_or_else(PoisonError::into_inner).push((case, requests));
    } else {
        close_undecided(case);
    }
}

#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(dead_code))]
fn close_waiting(has_succeeded: bool) {
    let is_only_test = libtest::engine().project().is_under_nextest();
    for (case, requests) in mem::take(&mut *WAITING.lock().unwrap_or_else(PoisonError::into_inner))
    {
        match (has_succeeded, is_only_test) {
            (true, _) => close(case, &requests, Ok(())),
            (false, true) => close(case, &requests, Err(Problem::new("it returned an error"))),
            (false, false) => close_undecided(case),
        }
    }
}

fn close_undecided(case: OpenCase<'static>) {
    let reason = Problem::new(
        "the test returns a `Result`, so only the test runner knows whether it passed",
    );
    report(
        case.close_undecided(
            &reason.note("with `Eval::check`, or under nextest on Linux, the report knows too"),
        )
        .map(drop),
    );
}

fn report(closed: Result<()>) {
    if let Err(problem) = closed.and_then(|()| libtest::engine().flush()) {
        eprintln!("error: {problem}");
    }
}

/// For `work` on a thread that is ending, and has lost some of its own state. Windows lets no thread
/// start while another ends.
pub(super) fn on_fresh_thread(work: impl FnOnce() + Send) {
    if cfg!(windows) { work() } else { thread::scope(|scope| drop(scope.spawn(work).join())) }
}

/// Of the C libraries, only GNU's tells an exit handler the status.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
mod exit {
    use std::ffi::{c_int, c_void};
    use std::sync::LazyLock;

    use super::*;

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn handler(status: c_int, _: *mut c_void) {
        on_fresh_thread(|| close_waiting(status == 0));
    }

    pub fn is_watched() -> bool {
        // SAFETY: `handler` lives as long as the process, and does not read its argument.
        static IS_WATCHED: LazyLock<bool> =
            LazyLock::new(|| unsafe { on_exit(handler, std::ptr::null_mut()) } == 0);
        *IS_WATCHED
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod exit {
    pub fn is_watched() -> bool {
        false
    }
}
