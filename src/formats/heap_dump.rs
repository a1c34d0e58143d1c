//! The heap profiles of gperftools and jemalloc, and Go's as text. Each stack has its live blocks and bytes, and in brackets all that it
//! has allocated. The text of /proc/self/maps follows, unless each stack has its names below it, as Go's has.
//!
//! ```text
//! heap profile: 3: 3000 [ 3003: 123000] @ heapprofile          heap_v2/524288
//!      3: 3000 [ 3: 3000] @ 0x56211e3cc23e 0x56211e3cc0f9      @ 0x7f4ae1ea2630 0x55fc554b023e
//!                                                                t*: 16: 16129 [16: 16129]
//! MAPPED_LIBRARIES:
//! ```

use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::addresses::{Address, Addresses, Finder, Ticket};
use super::frames::Frames;
use super::printed_frames::{place, without_offset};
use super::{gperftools, text};
use crate::binary::address_space::Mapping;
use crate::binary::catalog::Image;
use crate::error::{Error, Result};
use crate::model::memory::{Heap, HeapSnapshot, HeapSource};
use crate::model::profile::{LocationId, NodeId};

pub fn recognises(head: &str) -> bool {
    head.starts_with("heap profile:") || head.starts_with("heap_v2/")
}

/// Blocks and bytes.
type Amount = [u64; 2];

#[derive(Default)]
struct Dump {
    /// The mean distance between samples, or 0 if every block counts.
    interval: Option<u64>,
    /// Addresses, what is live there, and what was allocated there.
    rows: Vec<(Vec<u64>, Amount, Amount)>,
    /// What gperftools states for all rows, though it writes only the first MiB of them.
    totals: Option<(Amount, Amount)>,
    /// By row: the function, file and line of each call.
    names: FxHashMap<usize, Vec<(String, String, u32)>>,
    has_gos_ending: bool,
    maps: Vec<(Mapping, Image)>,
    is_in_maps: bool,
}

impl Dump {
    /// A small block is less likely to be sampled, so it stands for more.
    fn scaled(&self, [blocks, bytes]: Amount) -> Amount {
        let interval = self.interval.filter(|&it| it > 0 && blocks > 0 && bytes > 0);
        let chance = interval.map_or(1.0, |it| -(-(bytes as f64 / blocks as f64) / it as f64).exp_m1());
        [blocks, bytes].map(|amount| ((amount as f64 / chance).round() as u64).min(1 << 56))
    }

    fn amounts(&self, text: &str) -> Option<(Amount, Amount)> {
        let mut numbers = text.split([':', '[', ']', ' ']).filter(|it| !it.is_empty()).map(|it| it.parse().ok());
        let mut amount = || Some(self.scaled([numbers.next()??, numbers.next()??]));
        Some((amount()?, amount()?))
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let line = line.trim();
        if self.is_in_maps {
            self.maps.push(gperftools::mapping(line, "")?);
        } else if line.starts_with("heap") {
            let sampled = line.split_once("heap_v2/").and_then(|(_, interval)| interval.parse().ok());
            // The older form gives twice the interval.
            let older = line.split_once("@ heap/").and_then(|(_, twice)| twice.parse::<u64>().ok());
            self.interval = sampled
                .or(older.map(|twice| if twice > 2 { twice / 2 } else { 0 }))
                .or(line.ends_with("@ heapprofile").then_some(0));
            let exact = line.strip_prefix("heap profile:").filter(|_| self.interval == Some(0));
            self.totals = exact.and_then(|amounts| self.amounts(amounts));
        } else if let Some(call) = line.strip_prefix("#\t0x") {
            let mut cells = call.split('\t').filter(|it| !it.is_empty()).skip(1);
            let (name, (file, line)) = (without_offset(cells.next()?), place(cells.next()?)?);
            self.names.entry(self.rows.len().checked_sub(1)?).or_default().push((name.into(), file.into(), line));
        } else if let Some(amounts) = line.strip_prefix("t*:") {
            let (amounts, row) = (self.amounts(amounts)?, self.rows.last_mut()?);
            (row.1, row.2) = amounts;
        } else if let Some((amounts, stack)) = line.split_once('@') {
            let addresses =
                stack.split_whitespace().filter_map(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
            let (live, allocated) = self.amounts(amounts).unwrap_or_default();
            self.rows.push((addresses.collect(), live, allocated));
        }
        self.has_gos_ending |= line == "# runtime.MemStats";
        self.is_in_maps |= line == "MAPPED_LIBRARIES:";
        Some(())
    }

    /// Gives the rows that were not written to a stack without frames.
    fn add_the_rest(&mut self) {
        let Some(mut rest) = self.totals else { return };
        let less = |whole: Amount, part: &Amount| [0, 1].map(|at| whole[at].saturating_sub(part[at]));
        self.rows.iter().for_each(|(_, live, allocated)| rest = (less(rest.0, live), less(rest.1, allocated)));
        self.rows.extend((rest.0[1] > 0 || rest.1[0] > 0).then_some((vec![0], rest.0, rest.1)));
    }

    fn ticket(&self, returns_to: u64, addresses: &mut Addresses) -> Option<Ticket> {
        let call = returns_to.wrapping_sub(1);
        let (mapping, image) = self.maps.iter().find(|(it, _)| (it.start..it.end).contains(&call))?;
        Some(addresses.add(image, Address::InFile((call - mapping.start).wrapping_add(mapping.file_offset))))
    }
}

/// Without the frames of an allocator that is linked into the program, which would pass for the user's own.
fn stack(calls: &[LocationId], frames: &mut Frames) -> NodeId {
    let profile = &frames.builder.profile;
    let is_allocators = |call: &LocationId| {
        ["je_", "_rjem_", "imalloc", "tc_"].iter().any(|start| profile[profile[*call].function].name.starts_with(start))
    };
    let outermost = calls.iter().take(24).rposition(is_allocators).filter(|&index| index + 1 < calls.len());
    frames.stack(&calls[outermost.map_or(0, |index| index + 1)..])
}

/// The dumps of one process, in order.
pub fn read(paths: &[impl AsRef<Path>], finder: &Finder, frames: &mut Frames) -> Result<Heap> {
    let (mut addresses, mut dumps, mut last) = (Addresses::default(), Vec::new(), Dump::default());
    let (mut stacks, mut ranks) = (Vec::new(), FxHashMap::default());
    for path in paths.iter().map(AsRef::as_ref) {
        last = Dump::default();
        text::each_line(path, |line| _ = last.add(line))?;
        if last.interval.is_none() && paths.len() == 1 {
            let problem = "it is a heap profile in pprof's text, of a kind that fermiscope does not read. Pass the output of `pprof -proto` to `perf_analyzer`.";
            return Err(Error::format(path, problem));
        }
        last.add_the_rest();
        let (mut held, mut allocated_bytes) = (Vec::new(), 0u64);
        for (stack, live, allocated) in &last.rows {
            // A long run has thousands of dumps, which repeat the same stacks.
            if !ranks.contains_key(stack) {
                ranks.insert(stack.clone(), stacks.len());
                stacks.push(stack.iter().map(|&it| last.ticket(it, &mut addresses)).collect::<Vec<_>>());
            }
            held.extend((live[1] > 0).then_some((ranks[stack], live[1])));
            allocated_bytes = allocated_bytes.saturating_add(allocated[1]);
        }
        dumps.push((allocated_bytes, held));
    }
    let newest = paths.last().map_or(Path::new(""), AsRef::as_ref);
    let resolved = addresses.resolve(finder, &gperftools::origin(newest, last.maps.iter().map(|it| &it.1)), frames);
    let unknown = [frames.location("", "", "", 0)];
    let mut heap = Heap {
        source: if paths.len() == 1 { HeapSource::Moment } else { HeapSource::Gperftools },
        program: last.maps.first().map(|(_, image)| image.path.clone()).unwrap_or_default(),
        time_unit: "B".into(),
        is_cut_short: last.maps.is_empty() && !last.has_gos_ending,
        interval: last.interval.unwrap_or(0),
        ..Heap::default()
    };
    let node = |tickets: &Vec<Option<Ticket>>| {
        let calls = tickets.iter().flat_map(|ticket| ticket.map_or(&unknown[..], |it| &resolved[it]));
        stack(&calls.copied().collect::<Vec<_>>(), frames)
    };
    let mut nodes: Vec<NodeId> = stacks.iter().map(node).collect();
    for (row, names) in last.names.iter().sorted() {
        let calls = Vec::from_iter(names.iter().map(|(name, file, line)| frames.in_source(name, file, *line)));
        nodes[ranks[&last.rows[*row].0]] = frames.stack(&calls);
    }
    for (stack, _, [blocks, bytes]) in last.rows.iter().filter(|(.., [blocks, _])| *blocks > 0) {
        heap.allocated.push((nodes[ranks[stack]], *bytes, Some(*blocks)));
    }
    for (time, held) in dumps {
        heap.snapshots.push(HeapSnapshot::of(time, held.into_iter().map(|(rank, live)| (nodes[rank], live)).collect()));
    }
    Ok(heap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_were_not_written_still_count() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "heap profile: 3: 300 [ 9: 900] @ heapprofile\n 2: 200 [ 2: 200] @ 0x10\n").unwrap();
        let heap = read(&[file.path()], &Finder::default(), &mut Frames::default()).unwrap();
        assert_eq!((heap.peak_bytes(), heap.allocated_bytes()), (300, 900));
    }

    #[test]
    fn exact_figures_stay_and_sampled_ones_are_scaled() {
        let outline = |name: &str| {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs/heap-dump").join(name);
            let mut frames = Frames::default();
            let heap = read(&[path], &Finder::default(), &mut frames).unwrap();
            crate::formats::tests::heap_text(&frames.finish(), &heap)
        };
        insta::assert_snapshot!(["gperftools", "jemalloc", "go"].map(outline).join("\n\n"));
    }
}
