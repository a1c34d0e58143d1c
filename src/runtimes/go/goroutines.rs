//! The runtime's list of goroutines, read from outside. It needs no symbols, and only fields that no release has moved.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions};

use super::process::{GoProcess, words_of};
use crate::process::ptrace::memory;

/// Words of a goroutine's record: its stack's bounds, its thread, where it will go on, and its own address.
const STACK: [usize; 2] = [0, 1];
const THREAD: usize = 6;
const SAVED: [usize; 2] = [7, 8];
const ITSELF: usize = 9;
/// Within these is a count of the times that it has stopped running.
const RECORD_BYTES: usize = 256;
const MOST_GOROUTINES: u64 = 100_000;

pub struct Goroutines {
    pid: u32,
    /// One of them is the list. The others are variables beside it.
    candidates: Vec<u64>,
    pub code: Range<u64>,
    parking: Range<u64>,
    exiting: Range<u64>,
}

pub struct Goroutine {
    pub address: u64,
    pub stack: Range<u64>,
    pub state: State,
    /// It changes when the goroutine runs.
    pub record: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    OnAThread,
    /// With its stack pointer and its place in the code.
    Parked(u64, u64),
    Runnable(u64, u64),
    Ended,
}

impl Goroutines {
    pub fn find(pid: u32) -> Option<Self> {
        let GoProcess { elf, table, bias } = GoProcess::open(pid)?;
        let range = |name: &str| table.named(name).map(|it| it.range.start + bias..it.range.end + bias);
        // To append to the list, this function reads its three words.
        let adding = table.named("runtime.allgadd")?.range;
        let code = Decoder::with_ip(64, elf.code(&adding)?, adding.start + bias, DecoderOptions::NONE);
        let used: Vec<u64> =
            code.into_iter().filter(|it| it.is_ip_rel_memory_operand()).map(|it| it.ip_rel_memory_address()).collect();
        let candidates =
            used.iter().copied().filter(|it| used.contains(&(it + 8)) && used.contains(&(it + 16))).collect();
        let code = table.functions().next()?.range.start + bias..table.functions().last()?.range.end + bias;
        Some(Self { pid, candidates, code, parking: range("runtime.gopark")?, exiting: range("runtime.goexit1")? })
    }

    /// The main one comes first. Empty while the runtime starts, and for one that is laid out in another way.
    pub fn read(&self) -> Vec<Goroutine> {
        let words = |address: u64, count: u64| words_of(&memory(self.pid, address, 8 * count as usize));
        let list = |&variable: &u64| {
            let [start, count @ 1..MOST_GOROUTINES, room] = words(variable, 3)[..] else { return None };
            let addresses = words(start, count.min(room));
            self.goroutine(*addresses.first()?).map(|_| addresses)
        };
        self.candidates.iter().find_map(list).into_iter().flatten().filter_map(|it| self.goroutine(it)).collect()
    }

    pub fn goroutine(&self, address: u64) -> Option<Goroutine> {
        let record =
            Some(words_of(&memory(self.pid, address, RECORD_BYTES))).filter(|it| it.get(ITSELF) == Some(&address))?;
        let ([low, high], [sp, pc]) = (STACK.map(|at| record[at]), SAVED.map(|at| record[at]));
        let state = match record[THREAD] {
            0 if self.parking.contains(&pc) => State::Parked(sp, pc),
            0 if self.exiting.contains(&pc) || !(low..high).contains(&sp) => State::Ended,
            0 => State::Runnable(sp, pc),
            _ => State::OnAThread,
        };
        Some(Goroutine { address, stack: low..high, state, record })
    }
}
