//! `jit-PID.dump`: a JIT's log of the code that it generated, with names and times.

use std::ops::Range;

use super::catalog::Origin;
use super::symbols::Symbol;

const MAGIC: u32 = 0x4a69_5444;
const LOAD: u32 = 0;
const MOVE: u32 = 1;
const COUNTS_CYCLES: u8 = 1;

/// A function's stay at one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement<'a> {
    /// On the monotonic clock.
    pub time: u64,
    pub address: u64,
    /// Its code in the file, which is the function's own even where memory was reused.
    pub code: Range<u64>,
    pub name: &'a str,
}

impl Placement<'_> {
    pub fn size(&self) -> u64 {
        self.code.end - self.code.start
    }

    /// What its samples are looked up by. Without times, there is only the address.
    pub fn key(&self, is_timed: bool) -> Range<u64> {
        if is_timed { self.code.clone() } else { self.address..self.address.saturating_add(self.size()) }
    }
}

/// The dump's time at the capture's time 0. Unknown if the capture is on perf's own clock, or the dump on the CPU's.
pub fn zero_of_capture(bytes: &[u8], origin: &Origin) -> Option<u64> {
    let lowest_flags = if bytes.starts_with(&MAGIC.to_be_bytes()) { 39 } else { 32 };
    origin.monotonic_zero.filter(|_| bytes.get(lowest_flags).is_some_and(|flags| flags & COUNTS_CYCLES == 0))
}

pub fn is_named_like_one(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .and_then(|name| name.strip_prefix("jit-")?.strip_suffix(".dump")?.parse::<u32>().ok())
        .is_some()
}

/// As many as the file holds: the JIT may have been killed in the middle of one.
pub fn placements(bytes: &[u8]) -> Vec<Placement<'_>> {
    let is_swapped = bytes.starts_with(&MAGIC.to_be_bytes());
    let small = |at: usize| {
        bytes.get(at..)?.first_chunk().copied().map(if is_swapped { u32::from_be_bytes } else { u32::from_le_bytes })
    };
    let large = |at: usize| {
        bytes.get(at..)?.first_chunk().copied().map(if is_swapped { u64::from_be_bytes } else { u64::from_le_bytes })
    };
    let (mut found, mut by_index) = (Vec::<Placement<'_>>::new(), rustc_hash::FxHashMap::default());
    let mut read = |at: usize| {
        let (kind, end, time) = (small(at)?, at + small(at + 4).filter(|&size| size >= 16)? as usize, large(at + 8)?);
        match kind {
            LOAD => {
                let rest = bytes.get(at + 56..end)?;
                let name = &rest[..memchr::memchr(0, rest)?];
                let start = (at + 56 + name.len() + 1) as u64;
                let code = start..start.checked_add(large(at + 40)?).filter(|&code_end| code_end <= end as u64)?;
                by_index.insert(large(at + 48)?, found.len());
                let name = name.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                found.push(Placement { time, address: large(at + 32)?, code, name });
            }
            MOVE => {
                let (address, moved) = (large(at + 40)?, by_index.get(&large(at + 56)?));
                found.extend(moved.map(|&index| Placement { time, address, ..found[index].clone() }));
            }
            _ => {}
        }
        Some(end)
    };
    let mut next = small(8).filter(|_| small(0) == Some(MAGIC)).map(|size| size as usize);
    while let Some(at) = next {
        next = read(at);
    }
    found
}

/// Oldest first.
pub fn symbols<'a>(bytes: &'a [u8], origin: &Origin) -> Vec<Symbol<'a>> {
    let is_timed = zero_of_capture(bytes, origin).is_some();
    placements(bytes).into_iter().map(|it| Symbol { range: it.key(is_timed), name: it.name }).collect()
}
