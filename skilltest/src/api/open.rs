//! The cases that `Eval::run` has opened. libtest gives each test a thread, so a case stays open until
//! that thread ends, and only then is its outcome known.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::{mem, thread};

use super::libtest::{self, ThisTest};
use super::requests::Requests;
use crate::engine::OpenCase;
use crate::panics::{self, LastPanic};

thread_local! {
    static OPEN: RefCell<OpenCases> = RefCell::new(OpenCases { cases: Vec::new(), panic: panics::watch() });
}

struct OpenCases {
    /// Each with the requests of its attempt, which also tell it from the others.
    cases: Vec<(Arc<Mutex<Requests>>, OpenCase<'static>)>,
    panic: LastPanic,
}

/// What an attempt from `Eval::run` has of its case.
pub(super) struct Opened {
    requests: Arc<Mutex<Requests>>,
    /// The case before any check, for other tests that get hold of the attempt, as from a `static`.
    blank: OpenCase<'static>,
    is_used: AtomicBool,
}

impl Opened {
    pub fn new(case: OpenCase<'static>, requests: &Arc<Mutex<Requests>>) -> Self {
        eprintln!("{}", case.whereabouts());
        OPEN.with_borrow_mut(|open| open.cases.push((Arc::clone(requests), case.clone())));
        Self { requests: Arc::clone(requests), blank: case, is_used: AtomicBool::new(false) }
    }

    /// Notes that the attempt was read. A thread that a test has started is no test of its own.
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
                let ThisTest { id, rerun } =
                    ThisTest::named(self.blank.test().prompt().unwrap_or_default());
                cases.push((Arc::clone(&self.requests), self.blank.shared_with(id, rerun)));
                cases.len() - 1
            });
            work(&mut cases[at].1)
        })
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        let is_fine = *self.is_used.get_mut() || thread::panicking();
        assert!(
            is_fine,
            "the attempt of the `Eval` at {} was never checked",
            self.blank.test().origin.location()
        );
        // This is the last moment at which the test can fail, and by now it has shown whether it
        // checks the loading itself.
        let has_examined_loads =
            self.requests.lock().unwrap_or_else(PoisonError::into_inner).has_examined_loads;
        let is_in_test = libtest::test_name().is_some() && OPEN.try_with(|_| ()).is_ok();
        if is_in_test && !has_examined_loads && !thread::panicking() {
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
        let close_all = || {
            for (requests, mut case) in cases {
                // A case that has failed already is the cause of the panic.
                let result = panic.clone().filter(|_| case.failure().is_none()).map_or(Ok(()), Err);
                let requests = requests.lock().unwrap_or_else(PoisonError::into_inner);
                if let Some(verdict) =
                    requests.verdict("the test", result, case.test().origin.location())
                {
                    case.add(verdict);
                }
                if let Err(problem) = case.close().and_then(|_| libtest::engine().flush()) {
                    eprintln!("error: {problem}");
                }
            }
        };
        // Some of this thread's own state is gone by now, so a fresh one does the work. Windows lets
        // no thread start while another ends.
        if cfg!(windows) {
            close_all()
        } else {
            thread::scope(|scope| drop(scope.spawn(close_all).join()))
        }
    }
}
