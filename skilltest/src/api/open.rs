//! The cases that `Eval::run` has opened. libtest gives each test a thread, so a case stays open until
//! that thread ends, and only then is its outcome known.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::{mem, thread};

use super::closing;
use super::libtest::{self, ThisTest};
use super::requests::Requests;
use crate::engine::OpenCase;
use crate::panics::{self, LastPanic};

thread_local! {
    static OPEN: RefCell<OpenCases> =
        RefCell::new(OpenCases { cases: Vec::new(), panic: panics::watch(), test: libtest::test_name() });
}

struct OpenCases {
    /// Each open case with its attempt's requests, whose address also identifies the case.
    cases: Vec<(Arc<Mutex<Requests>>, OpenCase<'static>)>,
    panic: LastPanic,
    /// The `#[test]` that this thread runs.
    test: Option<String>,
}

/// Ties an attempt from `Eval::run` to its case.
pub(super) struct Opened {
    requests: Arc<Mutex<Requests>>,
    /// The case before any check. Each test that gets hold of the attempt, as from a `static`, has a copy.
    blank: OpenCase<'static>,
    /// Whether a test has its copy already. The first copy carries the attempt's cost.
    is_claimed: AtomicBool,
    is_used: AtomicBool,
}

impl Opened {
    pub fn new(case: OpenCase<'static>, requests: &Arc<Mutex<Requests>>) -> Self {
        eprintln!("{}", case.whereabouts());
        // A thread that a test has started is no test of its own, and may hand the attempt to the test.
        let is_claimed = libtest::test_name().is_some() || thread::current().name() == Some("main");
        if is_claimed {
            OPEN.with_borrow_mut(|open| open.cases.push((Arc::clone(requests), case.clone())));
        }
        Self {
            requests: Arc::clone(requests),
            blank: case,
            is_claimed: is_claimed.into(),
            is_used: false.into(),
        }
    }

    /// Notes that the attempt was read.
    pub fn look(&self) {
        self.is_used.store(true, Ordering::Relaxed);
        if libtest::test_name().is_some() {
            self.with_case(|_| ());
        }
    }

    /// Adds a check to this thread's case, and panics if the test cannot pass any more.
    #[track_caller]
    pub fn check(&self, add: impl FnOnce(&mut OpenCase<'static>)) {
        self.is_used.store(true, Ordering::Relaxed);
        let failure = self.with_case(|case| {
            add(case);
            case.failure()
        });
        if let Some(failure) = failure {
            panic!("{failure}");
        }
    }

    fn with_case<T>(&self, work: impl FnOnce(&mut OpenCase<'static>) -> T) -> T {
        OPEN.with_borrow_mut(|OpenCases { cases, .. }| {
            let at = cases.iter().position(|(requests, _)| Arc::ptr_eq(requests, &self.requests));
            let at = at.unwrap_or_else(|| {
                cases.push((Arc::clone(&self.requests), self.copy_for_this_thread()));
                cases.len() - 1
            });
            work(&mut cases[at].1)
        })
    }

    fn copy_for_this_thread(&self) -> OpenCase<'static> {
        let is_first = !self.is_claimed.swap(true, Ordering::Relaxed);
        if is_first && libtest::test_name().is_none() {
            return self.blank.clone();
        }
        let ThisTest { id, rerun } =
            ThisTest::named(self.blank.test().prompt().unwrap_or_default());
        if is_first { self.blank.handed_to(id, rerun) } else { self.blank.shared_with(id, rerun) }
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        let is_thread_alive = OPEN.try_with(|_| ()).is_ok();
        if is_thread_alive && !*self.is_claimed.get_mut() {
            self.with_case(|_| ());
        }
        let is_fine = *self.is_used.get_mut() || thread::panicking();
        assert!(
            is_fine,
            "the attempt of the `Eval` at {} was never checked",
            self.blank.test().origin.location()
        );
        // This is the last moment at which the test can fail. Unless it has asked which skills were
        // loaded, require the load of its skill now.
        let has_examined_loads =
            self.requests.lock().unwrap_or_else(PoisonError::into_inner).has_examined_loads;
        if is_thread_alive
            && libtest::test_name().is_some()
            && !has_examined_loads
            && !thread::panicking()
        {
            let failure = self.with_case(|case| {
                let had_failed = case.failure().is_some();
                case.require_load();
                case.failure().filter(|_| !had_failed)
            });
            if let Some(failure) = failure {
                panic!("{failure}");
            }
        }
    }
}

impl Drop for OpenCases {
    fn drop(&mut self) {
        let panic = self.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        let cases = mem::take(&mut self.cases);
        closing::on_fresh_thread(|| {
            for (requests, case) in cases {
                let may_return_err =
                    || self.test.as_ref().is_some_and(|test| closing::has_result(test));
                if panic.is_none() && case.failure().is_none() && may_return_err() {
                    closing::close_at_exit(case, requests);
                } else {
                    // If the case has failed already, that failure caused the panic, so the panic is
                    // not reported again.
                    let result =
                        panic.clone().filter(|_| case.failure().is_none()).map_or(Ok(()), Err);
                    closing::close(case, &requests, result);
                }
            }
        });
    }
}
