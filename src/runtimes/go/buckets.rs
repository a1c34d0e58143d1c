//! The runtime's list of sampled allocations: a bucket for each stack and size, with what was allocated and freed.
//!
//! A stripped program has no symbols, so the variables are found by the x86-64 instructions that use them. Where
//! those are not as in Go 1.19 to 1.27, nothing is read.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::process::{GoProcess, words_of};
use crate::binary::elf::Elf;
use crate::binary::go::Table;
use crate::model::language::Language;
use crate::runtimes::heap_writer::HeapWriter;

/// A bucket is two links, a kind, a hash, a size and a depth; then the stack; then four cycles. A cycle counts
/// the blocks that were allocated and freed, and before Go 1.27 their bytes too.
const HEADER_WORDS: usize = 6;
const CYCLES: usize = 4;
/// So many records tell the length of a cycle, though one of them is just being written.
const FEWEST_WITNESSES: usize = 3;
const OF_MEMORY: u64 = 1;
const DEEPEST_STACK: u64 = 1100;
const DEFAULT_RATE: u32 = 512 << 10;

struct Bucket {
    stack: u64,
    size: u64,
    record: u64,
    /// Samples allocated and freed, as last logged.
    counts: [u64; 2],
}

pub struct Buckets {
    elf: Elf,
    table: Table,
    memory: File,
    /// From an address in the file to one in the process.
    bias: u64,
    head: u64,
    interval: u64,
    known: FxHashMap<u64, Bucket>,
    cycle_words: Option<usize>,
    log: HeapWriter,
}

/// Where `pattern` first is in a function's code, and what the relative address at `operand` in it points to. A dot in
/// a pattern is any byte, and its first instruction has 7.
fn find(elf: &Elf, function: Range<u64>, pattern: &str, operand: u64) -> Option<(u64, u64)> {
    let pattern: Vec<Option<u8>> = pattern.split(' ').map(|byte| u8::from_str_radix(byte, 16).ok()).collect();
    let fits = |window: &[u8]| window.iter().zip(&pattern).all(|(byte, wanted)| wanted.is_none_or(|it| it == *byte));
    let start = function.start + elf.code(&function)?.windows(pattern.len()).position(fits)? as u64;
    Some((start, (start + 7).wrapping_add_signed(i32::from_le_bytes(elf.array(start + operand)?).into())))
}

impl Buckets {
    /// For a process that has just started a program. `None` unless that is a Go program of the user's.
    pub fn turn_on(pid: u32, folder: &Path, interval: u64) -> Option<Self> {
        let GoProcess { elf, table, bias } = GoProcess::open(pid)?;
        let memory = File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).ok()?;
        let write = |address: u64, bytes: &[u8]| memory.write_all_at(bytes, address.wrapping_add(bias)).ok();
        let find = |function: &str, pattern: &str, operand| find(&elf, table.named(function)?.range, pattern, operand);
        // if disableMemoryProfiling { MemProfileRate = 0 }
        let is_off = match find("runtime.schedinit", "80 3d . . . . 00 74 . 48 c7 05 . . . . 00 00 00 00", 2) {
            Some((_, flag)) => flag,
            // Before 1.21 the rate is then set to 0 or to the default, whatever the environment says.
            None => {
                let [a, b, c, d] = DEFAULT_RATE.to_le_bytes();
                let text = format!("0f b6 . . . . . 48 85 . . {a:x} {b:x} {c:x} {d:x}");
                let (start, flag) = find("runtime.init", &text, 3)?;
                write(start + 11, &(interval as u32).to_le_bytes())?;
                flag
            }
        };
        write(is_off, &[0])?;
        // The first global that it loads is the list's head.
        let loads = ["05", "0d", "15", "1d", "35", "3d"].map(|register| format!("48 8b {register}"));
        let (_, head) = loads.iter().filter_map(|text| find("runtime.mProf_FlushLocked", text, 3)).min()?;
        let (head, log) = (head.wrapping_add(bias), HeapWriter::create(folder, pid, Language::Go)?);
        Some(Self { elf, table, memory, bias, head, interval, known: FxHashMap::default(), cycle_words: None, log })
    }

    fn words(memory: &File, address: u64, count: usize) -> Option<Vec<u64>> {
        let mut bytes = vec![0; 8 * count];
        memory.read_exact_at(&mut bytes, address).ok()?;
        Some(words_of(&bytes))
    }

    /// New buckets come first in the list, and none is ever removed.
    fn learn(&mut self) -> Option<()> {
        let mut address = Self::words(&self.memory, self.head, 1)?[0];
        while address != 0 && !self.known.contains_key(&address) {
            let [_, next, OF_MEMORY, _, size, depth @ ..DEEPEST_STACK] =
                Self::words(&self.memory, address, HEADER_WORDS)?[..]
            else {
                return None;
            };
            let stack = address + 8 * HEADER_WORDS as u64;
            // An inlined call has an address of its own here.
            let frame = |returns_to: u64| {
                let address = returns_to.wrapping_sub(self.bias).checked_sub(1)?;
                self.table.frames(&self.elf, &self.table.find(address)?, address).into_iter().next()
            };
            let frames: Vec<_> =
                Self::words(&self.memory, stack, depth as usize)?.into_iter().filter_map(frame).collect();
            let id = self.log.stack(frames.iter().map(|it| (&*it.file, &*it.function, it.line)));
            self.known.insert(address, Bucket { stack: id, size, record: stack + 8 * depth, counts: [0; 2] });
            address = next;
        }
        Some(())
    }

    /// In the longer form, each cycle's bytes are its blocks times their size.
    fn find_cycle_words(&self, fewest_witnesses: usize) -> Option<usize> {
        let is_long = |bucket: &Bucket| {
            let record = Self::words(&self.memory, bucket.record, 4 * CYCLES)
                .filter(|it| it[..2 * CYCLES].iter().any(|&it| it > 0))?;
            Some(record.chunks(4).all(|it| it[2..] == [it[0], it[1]].map(|blocks| blocks.wrapping_mul(bucket.size))))
        };
        let verdicts: Vec<bool> = self.known.values().filter_map(is_long).collect();
        if verdicts.contains(&true) { Some(4) } else { (verdicts.len() >= fewest_witnesses).then_some(2) }
    }

    pub fn read(&mut self) {
        self.learn();
        self.cycle_words = self.cycle_words.or_else(|| self.find_cycle_words(FEWEST_WITNESSES));
        let Some(cycle_words) = self.cycle_words else { return };
        for bucket in self.known.values_mut() {
            let words = || Self::words(&self.memory, bucket.record, CYCLES * cycle_words);
            // The collector moves counts from one cycle to another.
            let Some(record) = words().filter(|first| words().as_ref() == Some(first)) else { continue };
            let sum = |field: usize| {
                record.iter().skip(field).step_by(cycle_words).fold(0, |sum, count| count.wrapping_add(sum))
            };
            if cycle_words == 4 && sum(2) != sum(0).wrapping_mul(bucket.size) {
                continue;
            }
            let [allocated, freed] = [0, 1].map(|it| sum(it).saturating_sub(bucket.counts[it]));
            if allocated > 0 {
                self.log.allocated(bucket.stack, allocated, bucket.size, self.interval);
            }
            if freed > 0 {
                self.log.freed(bucket.stack, freed, bucket.size, self.interval);
            }
            bucket.counts = [bucket.counts[0] + allocated, bucket.counts[1] + freed];
        }
        self.log.snapshot_if_due();
    }

    pub fn finish(mut self) {
        self.learn();
        self.cycle_words = self.cycle_words.or_else(|| self.find_cycle_words(1));
        self.read();
        self.log.snapshot();
    }
}
