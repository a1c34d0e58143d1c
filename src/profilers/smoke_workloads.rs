//! Programs with a known answer, built into our binary so that a smoke test needs no compiler.

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::process::plan::Launch;
use crate::process::threads::own_cpu_time;

pub const SUBCOMMAND: &str = "__smoke";

/// Three quarters of the time go to `HOT`, the rest to `COLD`, and `CALLER` calls both.
pub mod cpu {
    pub const NAME: &str = "cpu";
    pub const HOT: &str = "smoke_hot";
    pub const COLD: &str = "smoke_cold";
    pub const CALLER: &str = "smoke_split";
}

/// `ASLEEP` sleeps for `SLEPT_MS` between two calls of the `cpu` workload's `HOT`.
pub mod wall {
    pub const NAME: &str = "wall";
    pub const ASLEEP: &str = "smoke_asleep";
    pub const SLEPT_MS: u64 = 80;
}

/// `CALLED` runs `CALLS` times, and writes to a new cache line each time.
pub mod counts {
    pub const NAME: &str = "counts";
    pub const CALLED: &str = "smoke_counted";
    pub const CALLS: u64 = 1000;
}

/// Each of `THREADS` threads does what the `counts` workload does.
pub mod threaded_counts {
    pub const NAME: &str = "threaded-counts";
    pub const THREADS: u64 = 2;

    /// Of the function that is called, in this process.
    pub fn address() -> u64 {
        super::smoke_counted as *const () as u64
    }
}

/// `LEAKS` loses `LEAKED_BYTES`, and then `PEAKS` briefly holds `PEAK_BYTES`.
pub mod heap {
    pub const NAME: &str = "heap";
    pub const LEAKS: &str = "smoke_leak";
    pub const LEAKED_BYTES: u64 = 12_340;
    pub const PEAKS: &str = "smoke_peak";
    pub const PEAK_BYTES: u64 = 1_000_000;
}

/// Two threads write one variable in `RACES`, with no lock.
pub mod race {
    pub const NAME: &str = "race";
    pub const RACES: &str = "smoke_race";
}

/// Two threads on one core each need `SPIN_MS` of it, so together they wait at least that long.
pub mod rivals {
    pub const NAME: &str = "rivals";
    pub const SPIN_MS: u64 = 30;
}

pub fn launch(workload: &str) -> Launch {
    Launch::of_self(&[SUBCOMMAND, workload])
}

pub fn main(workload: &str) -> ExitCode {
    match workload {
        cpu::NAME => smoke_split(),
        wall::NAME => {
            smoke_hot();
            smoke_asleep();
            smoke_hot();
        }
        heap::NAME => {
            smoke_leak();
            smoke_peak();
        }
        counts::NAME => call_counted(),
        threaded_counts::NAME => std::thread::scope(|scope| {
            (1..threaded_counts::THREADS).for_each(|_| _ = scope.spawn(call_counted));
            call_counted();
        }),
        race::NAME => std::thread::scope(|scope| {
            scope.spawn(smoke_race);
            smoke_race();
        }),
        rivals::NAME => smoke_rivals(),
        _ => return ExitCode::from(2),
    }
    ExitCode::SUCCESS
}

/// Spins by CPU time, so that a busy machine does not change the answer.
#[inline(always)]
fn spin(milliseconds: u64) {
    let end = own_cpu_time() + Duration::from_millis(milliseconds);
    while own_cpu_time() < end {
        (0..20_000).for_each(|step| _ = black_box(step));
    }
}

#[inline(never)]
fn smoke_hot() {
    spin(30);
}

#[inline(never)]
fn smoke_cold() {
    spin(10);
}

#[inline(never)]
fn smoke_split() {
    for _ in 0..black_box(3) {
        smoke_hot();
        smoke_cold();
    }
}

fn smoke_rivals() {
    #[cfg(target_os = "linux")]
    {
        let mut core = rustix::thread::CpuSet::new();
        core.set(rustix::thread::sched_getcpu());
        let _ = rustix::thread::sched_setaffinity(None, &core);
    }
    let compete = || {
        spin(rivals::SPIN_MS);
        // A thread's counters go with it, so it stays for a last poll.
        std::thread::sleep(Duration::from_millis(20));
    };
    std::thread::scope(|scope| {
        scope.spawn(compete);
        compete();
    });
}

#[inline(never)]
fn smoke_asleep() {
    std::thread::sleep(Duration::from_millis(wall::SLEPT_MS));
    // Keeps this frame on the stack.
    black_box(());
}

/// Through a pointer, so that the compiler calls no specialised copy.
fn call_counted() {
    let counted: fn(&mut [u8]) = black_box(smoke_counted);
    vec![0; 1024 * counts::CALLS as usize].chunks_mut(1024).for_each(counted);
}

#[inline(never)]
fn smoke_counted(block: &mut [u8]) {
    block[512] = black_box(1);
}

#[inline(never)]
fn smoke_leak() {
    for _ in 0..10 {
        std::mem::forget(black_box(vec![1u8; heap::LEAKED_BYTES as usize / 10]));
    }
}

#[inline(never)]
fn smoke_peak() {
    black_box(vec![1u8; heap::PEAK_BYTES as usize]);
}

/// To a checker of machine code, a relaxed store is a plain one.
#[inline(never)]
fn smoke_race() {
    static SHARED: AtomicU64 = AtomicU64::new(0);
    black_box(&SHARED).store(1, Ordering::Relaxed);
}
