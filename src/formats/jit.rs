//! Puts the code that a jitdump lists into its process's mappings, as `perf inject --jit` would.

use rustc_hash::FxHashMap;

use crate::binary::address_space::{Change, Mapping};
use crate::binary::catalog::{Image, Origin};
use crate::binary::jitdump;
use crate::model::profile::ModuleKind;

/// A JIT maps its dump, so that the capture names it.
pub fn add_code(changes: &mut Vec<(u64, Change)>, images: &mut [Image], origin: &Origin) {
    let mut markers: FxHashMap<usize, (u64, u32)> = FxHashMap::default();
    for (time, change) in changes.iter() {
        if let Change::Map { pid, mapping } = change
            && jitdump::is_named_like_one(&images[mapping.image].path)
        {
            markers.entry(mapping.image).or_insert((*time, *pid));
        }
    }
    for (image, (marked_at, pid)) in markers {
        let bytes = origin.jit_file(&images[image].path);
        let placements = jitdump::placements(&bytes);
        if placements.is_empty() {
            continue;
        }
        images[image].kind = ModuleKind::Jit;
        let map = format!("/tmp/perf-{pid}.map");
        // Memory may be mapped again under code that stays, and must not hide it.
        for (time, change) in changes.iter_mut() {
            if matches!(change, Change::Map { mapping, .. } if images[mapping.image].path == map) {
                *time = marked_at.min(*time);
            }
        }
        let zero = jitdump::zero_of_capture(&bytes, origin);
        for (order, placement) in (1..).zip(placements) {
            let (start, end) = (placement.address, placement.address.saturating_add(placement.size()));
            let mapping = Mapping { start, end, file_offset: placement.key(zero.is_some()).start, image };
            let time = zero.map_or(0, |zero| placement.time.saturating_sub(zero)).max(marked_at.saturating_add(order));
            changes.push((time, Change::Map { pid, mapping }));
        }
    }
}
