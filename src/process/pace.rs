//! Measures this machine's cycle and its caches. It takes about half a second.

use std::hint::black_box;
use std::time::Instant;

use crate::model::pace::Pace;
use crate::model::units::significant;

const WORDS_A_LINE: usize = 16;
const LOADS: usize = 20_000;
/// A load from the first cache takes this long on current processors.
const FIRST_CACHE_CYCLES: f64 = 4.0;

/// The fastest of a few tries is the one that nothing disturbed.
fn fastest_ns(tries: usize, mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let started = Instant::now();
        work();
        started.elapsed().as_nanos() as f64
    };
    (0..tries).map(time).fold(f64::MAX, f64::min)
}

/// 1,000 additions, each of which needs the one before, take 1,000 cycles however this crate was built.
fn add_in_turn() {
    // SAFETY: it changes only the flags and one register that it was given.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(".rept 1000", "add {0}, {0}", ".endr", inout(reg) 1u64 => _, options(nomem, nostack));
    }
    // SAFETY: it changes only one register that it was given.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!(".rept 1000", "add {0}, {0}, {0}", ".endr", inout(reg) 1u64 => _, options(nomem, nostack));
    }
}

/// Follows one cycle through all the cache lines of `data`, in an order that no prefetcher can guess.
fn load_ns(data: &mut [u32]) -> f64 {
    let lines = data.len() / WORDS_A_LINE;
    for line in 0..lines {
        data[line * WORDS_A_LINE] = ((line.wrapping_mul(1_664_525) + 1_013_904_223) % lines * WORDS_A_LINE) as u32;
    }
    let mut at = 0;
    let chase = || {
        let mut left = LOADS;
        while left > 0 {
            (at, left) = (data[at] as usize, left - 1);
        }
        black_box(at);
    };
    fastest_ns(6, chase) / LOADS as f64
}

pub fn measure() -> Pace {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return Pace::typical();
    }
    let cycle_ns = fastest_ns(20, || (0..200).for_each(|_| add_in_turn())) / 200_000.0;
    let words = |step: usize| (Pace::SMALLEST_DATA << step) / size_of::<u32>();
    let mut data = vec![0; words(Pace::DATA_SIZES - 1)];
    let mut loads: Vec<f64> = (0..Pace::DATA_SIZES).map(|step| load_ns(&mut data[..words(step)])).collect();
    // More data is never faster, so a slower figure for less was disturbed.
    (1..loads.len()).rev().for_each(|step| loads[step - 1] = loads[step - 1].min(loads[step]));
    let overhead = (loads[0] - FIRST_CACHE_CYCLES * cycle_ns).max(0.0);
    let load_ns = loads.iter().map(|load| significant(load - overhead, 3)).collect();
    Pace { cycle_ns: significant(cycle_ns, 3), load_ns, ..Pace::typical() }
}
