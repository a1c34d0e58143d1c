//! When a process walks its objects to find their keepers, and the graphs that it leaves.
//!
//! What a program keeps in its locals is gone by its exit. So it walks whenever what it holds has doubled.
//! `fermiscope-agent.cjs` does the same for Node.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::model::language::Chore;
use crate::model::ownership::is_foreign;

/// Of the first interval between samples, and in bytes: less is not worth a walk.
const FEWEST_SAMPLES: u64 = 100;
const FEWEST_BYTES: u64 = 1 << 20;
/// A shorter run shows no growth.
const YOUNGEST: Duration = Duration::from_millis(100);
/// Walks take at most one part in this many of the time, besides the first and the last.
const REST_FACTOR: u32 = 4;

pub struct Walks {
    /// The bytes that the program's own code holds.
    pub held: u64,
    held_at_last: u64,
    born: Instant,
}

pub fn fewest_bytes(interval: u64) -> u64 {
    FEWEST_BYTES.max(FEWEST_SAMPLES * interval)
}

/// By the files of a stack, innermost first: whether it is the user's work and no import.
pub fn is_programs<'a>(mut files: impl Iterator<Item = &'a str>) -> bool {
    let is_import = |file: &str| Chore::of_python_file(file).is_some();
    files.find(|file| is_import(file) || !is_foreign(file)).is_some_and(|file| !is_import(file))
}

impl Walks {
    pub fn new(interval: u64) -> Self {
        Self { held: 0, held_at_last: fewest_bytes(interval) / 2, born: Instant::now() }
    }

    /// If so, it counts as begun.
    pub fn is_due(&mut self, walked_ns: u64, is_leaving: bool) -> bool {
        let is_rested = self.born.elapsed() >= YOUNGEST + REST_FACTOR * Duration::from_nanos(walked_ns);
        let is_due = match is_leaving {
            true => self.held >= self.held_at_last / 4 * 5 && self.held >= FEWEST_BYTES,
            false => self.held >= 2 * self.held_at_last && is_rested,
        };
        self.held_at_last = if is_due { self.held } else { self.held_at_last };
        is_due
    }
}

/// For each process, the graph from when it held the most, with those bytes. The largest comes first.
pub fn graphs(folder: &Path) -> Vec<(u64, PathBuf)> {
    let described = |path: PathBuf| {
        let (pid, held) = path.extension()?.to_str()?.strip_prefix("graph-")?.split_once('-')?;
        Some((pid.to_owned(), (held.parse().ok()?, path.clone())))
    };
    let all = folder.read_dir().into_iter().flatten().flatten().filter_map(|it| described(it.path()));
    all.into_grouping_map().max().into_values().sorted().rev().collect()
}
