//! Massif's output. A tree's root is the allocator, and each child is a caller.
//!
//! ```text
//! snapshot=1
//! time=184
//! mem_heap_B=1000
//! heap_tree=detailed
//! n1: 1000 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.
//!  n0: 1000 0x109151: main (/p/app.c:20)
//! ```

use std::io::BufRead;
use std::path::Path;

use super::frames::Frames;
use super::text::each_line_of;
use super::valgrind_frames::Described;
use crate::error::Result;
use crate::model::memory::{Heap, HeapSnapshot};
use crate::model::profile::LocationId;

pub fn recognises(head: &str) -> bool {
    head.lines().any(|line| line.starts_with("time_unit:"))
}

/// The path from a tree's root to the line last read.
#[derive(Default)]
struct Branch {
    frames: Vec<Vec<LocationId>>,
    /// For the root and each frame: its bytes that no child has claimed yet, and the children still to come.
    unclaimed: Vec<(u64, u64)>,
}

impl Branch {
    /// Leaves `depth` nodes open. False if one that it closed lacked children.
    fn close(&mut self, depth: usize, snapshot: &mut HeapSnapshot, frames: &mut Frames) -> bool {
        let mut is_whole = true;
        while self.unclaimed.len() > depth {
            let (bytes, children) = self.unclaimed.pop().unwrap_or_default();
            is_whole &= children == 0;
            if bytes > 0 {
                snapshot.holders.get_or_insert_default().push((frames.stack(&self.frames.concat()), bytes));
            }
            self.frames.truncate(self.unclaimed.len().saturating_sub(1));
        }
        is_whole
    }

    fn add(&mut self, line: &str, snapshot: &mut HeapSnapshot, frames: &mut Frames) -> Option<()> {
        let node = line.trim_start_matches(' ');
        let (children, rest) = node.strip_prefix('n')?.split_once(": ")?;
        let (bytes, label) = rest.split_once(' ').unwrap_or((rest, ""));
        let (children, bytes): (u64, u64) = (children.parse().ok()?, bytes.parse().ok()?);
        self.close(line.len() - node.len(), snapshot, frames);
        snapshot.holders.get_or_insert_default();
        if let Some((unclaimed, expected)) = self.unclaimed.last_mut() {
            *expected = expected.saturating_sub(1);
            // `in 3 places, all below massif's threshold` is no function: its bytes stay with the parent.
            if label.starts_with("in ") && label.contains("threshold") {
                return Some(());
            }
            *unclaimed = unclaimed.saturating_sub(bytes);
            self.frames.push(frames.of_valgrind(Described::parse(label)));
        }
        self.unclaimed.push((bytes, children));
        Some(())
    }
}

pub fn read(path: &Path, input: impl BufRead, frames: &mut Frames) -> Result<Heap> {
    let (mut heap, mut branch, mut awaits_more) = (Heap::default(), Branch::default(), false);
    each_line_of(path, input, |line| {
        if let Some(snapshot) = heap.snapshots.last_mut() {
            if branch.add(line, snapshot, frames).is_some() {
                awaits_more = false;
                return;
            }
            heap.is_cut_short |= !branch.close(0, snapshot, frames);
        }
        let Some((key, value)) = line.split_once(['=', ':']).map(|(key, value)| (key, value.trim())) else { return };
        let number = value.parse().unwrap_or(0);
        match (key, heap.snapshots.last_mut()) {
            ("desc", _) => heap.options += value,
            ("time_unit", _) => heap.time_unit = value.into(),
            ("snapshot", _) => {
                heap.snapshots.push(HeapSnapshot::default());
                awaits_more = true;
            }
            ("time", Some(snapshot)) if line.starts_with("time=") => snapshot.time = number,
            ("mem_heap_B", Some(snapshot)) => snapshot.heap = number,
            ("mem_heap_extra_B", Some(snapshot)) => snapshot.overhead = number,
            ("mem_stacks_B", Some(snapshot)) => snapshot.stacks = number,
            ("heap_tree", _) => awaits_more = value != "empty",
            _ => {}
        }
    })?;
    heap.is_cut_short |=
        awaits_more || heap.snapshots.last_mut().is_some_and(|snapshot| !branch.close(0, snapshot, frames));
    Ok(heap)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPTURE: &str = "desc: (none)\ncmd: ./app\ntime_unit: i\nsnapshot=0\ntime=0\nmem_heap_B=0\nheap_tree=empty\n\
        snapshot=1\ntime=9\nmem_heap_B=5000000100\nmem_heap_extra_B=8\nheap_tree=detailed\n\
        n2: 5000000100 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n \
        n2: 5000000000 0x1: grow(int, char (*)[4]) (/p (copy)/a.cpp:3)\n  n0: 4000000000 0x2: main (/p (copy)/a.cpp:9)\n  \
        n0: 1000000000 0x3: ??? (in /usr/lib/libx.so)\n n0: 100 in 2 places, all below massif's threshold (1.00%)\n";

    #[test]
    fn each_byte_has_one_stack() {
        let mut frames = Frames::default();
        let heap = read(Path::new("test"), CAPTURE.as_bytes(), &mut frames).unwrap();
        let profile = frames.finish();
        let describe = |&(leaf, bytes): &(_, u64)| {
            format!(
                "{bytes} {:?}",
                profile.stack(leaf).map(|node| &profile[profile.function_at(node)].name).collect::<Vec<_>>()
            )
        };
        let holders: Vec<String> = heap.snapshots[1].holders.iter().flatten().map(describe).collect();
        insta::assert_snapshot!(format!("{}\n{:?}", holders.join("\n"), profile.files));
        assert!(!heap.is_cut_short);
        assert!(
            read(Path::new("test"), &CAPTURE.as_bytes()[..CAPTURE.len() - 70], &mut Frames::default())
                .unwrap()
                .is_cut_short
        );
    }
}
