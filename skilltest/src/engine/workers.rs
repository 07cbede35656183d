//! Spreads work over threads.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use crate::problem::Result;

/// Does `work` for each item, and hands each result to `then` as it comes. After its first
/// error no more work is started.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    workers: NonZeroUsize,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut then: impl FnMut(&T, R) -> Result<()>,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; workers.get().min(items.len())] {
            let (next, work) = (&next, &work);
            scope.spawn(move || {
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let _ = sender.send((item, work(item)));
                }
            });
        }
        let mut outcome = Ok(());
        for (item, result) in results {
            outcome = outcome.and(
                then(item, result).inspect_err(|_| next.store(items.len(), Ordering::Relaxed)),
            );
        }
        outcome
    })
}
