//! Does a small job at intervals for as long as other work goes on.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Runs `work`. Another thread runs `job` after each `period`, and once more when the work has ended.
pub fn meanwhile<T>(period: Duration, mut job: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_working, has_ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while has_ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                job();
            }
            job();
        });
        work()
    })
}
