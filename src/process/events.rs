//! What a supervisor waits for.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use super::load_end::LoadEnd;
use super::reaper::Reaped;

pub(super) const ATTACH_LIMIT: Duration = Duration::from_secs(60);

/// How long perf may take to flush after a run that nobody is hurrying.
pub(super) const FLUSH_LIMIT: Duration = Duration::from_secs(30);

pub(super) enum Event {
    Reaped(Reaped),
    NoChildrenLeft,
    ObserverReady(bool),
    /// The workload has printed what shows it to be ready for its load.
    Printed,
    LoadEnded(LoadEnd),
    Cancel,
}

pub(super) type Channel = (Sender<Event>, Receiver<Event>);

/// It already listens for a cancel, and for the end of the load.
pub(super) fn channel() -> io::Result<Channel> {
    let (sender, events) = mpsc::channel();
    let on_close = sender.clone();
    thread::spawn(move || {
        // The one thing that is ever said after the plan.
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .for_each(|line| _ = on_close.send(Event::LoadEnded(LoadEnd::told_by(&line))));
        let _ = on_close.send(Event::Cancel);
    });
    let on_signal = sender.clone();
    let mut signals = signal_hook::iterator::Signals::new([libc::SIGTERM, libc::SIGINT])?;
    thread::spawn(move || signals.forever().all(|_| on_signal.send(Event::Cancel).is_ok()));
    Ok((sender, events))
}
