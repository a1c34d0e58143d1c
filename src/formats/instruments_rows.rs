//! What `xctrace export` writes for the Leaks and Allocations instruments: a row for each block, with one caller.
//!
//! ```xml
//! <row leaked-object="Node" size="32" responsible-frame="load" count="1" responsible-library="App"/>
//! <row category="Malloc 48 Bytes" live="true" responsible-caller="load" responsible-library="App" size="48"/>
//! ```

use std::path::Path;

use rustc_hash::FxHashMap;

use super::apple_leaks::Leaks;
use super::frames::Frames;
use super::{instruments_text, text, xml};
use crate::error::{Error, Result};
use crate::model::memory::{Heap, HeapSnapshot, LeakKind};
use crate::model::profile::NodeId;

pub fn has_leaks(head: &str) -> bool {
    head.contains("<row ") && head.contains(" leaked-object=\"")
}

pub fn has_allocations(head: &str) -> bool {
    head.contains("<row ") && [" responsible-caller=\"", " persistent-bytes=\""].iter().any(|sign| head.contains(sign))
}

type Row = xml::Element<()>;

fn each_row(path: &Path, mut visit: impl FnMut(&Row)) -> Result<()> {
    let mut is_whole = false;
    xml::read(text::open(path)?, &xml::XCTRACE, |row, _| {
        is_whole = row.name == xml::END;
        visit(&row);
        None
    });
    is_whole.then_some(()).ok_or_else(|| Error::format(path, "it is cut short or damaged. Export it again."))
}

fn bytes(row: &Row, name: &str) -> Option<u64> {
    let cell = row.get(name)?;
    cell.parse().ok().or_else(|| Some(instruments_text::amount(cell)? as u64)).map(|bytes: u64| bytes.min(1 << 46))
}

/// Instruments writes `<Call stack limit reached>` where it has no caller. The block's type then says more.
fn site(row: &Row, [caller, kind]: [&str; 2], frames: &mut Frames) -> NodeId {
    let cell = |name: &str| row.get(name).unwrap_or_default();
    let name = Some(cell(caller)).filter(|name| !name.is_empty() && !name.starts_with('<')).unwrap_or(cell(kind));
    let location = frames.printed(cell("responsible-library"), name, ("", 0));
    frames.stack(&[location])
}

pub fn read_leaks(path: &Path, frames: &mut Frames) -> Result<Leaks> {
    let mut leaks = Leaks::default();
    each_row(path, |row| {
        if let Some(size) = bytes(row, "size") {
            let count = row.get("count").and_then(|count| count.parse().ok()).unwrap_or(1);
            leaks.push(LeakKind::Definite, site(row, ["responsible-frame", "leaked-object"], frames), size, count);
        }
    })?;
    Ok(leaks)
}

/// The list of allocations, or the statistics by category. Mapped memory is left out.
pub fn read_allocations(path: &Path, frames: &mut Frames) -> Result<Heap> {
    let mut held: FxHashMap<NodeId, u64> = FxHashMap::default();
    each_row(path, |row| {
        let is_heap = row.get("category").is_some_and(|it| !it.starts_with("VM: ") && !it.starts_with("All "));
        let is_live = row.get("live").is_none_or(|live| live == "true");
        if let Some(size) = bytes(row, "size").or(bytes(row, "persistent-bytes")).filter(|_| is_heap && is_live) {
            let sum = held.entry(site(row, ["responsible-caller", "category"], frames)).or_default();
            *sum = sum.saturating_add(size);
        }
    })?;
    Ok(Heap::at_one_moment(HeapSnapshot::of(0, held.into_iter().filter(|it| it.1 > 0).collect())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::tests::stack_text;

    #[test]
    fn live_heap_blocks_and_leaks_go_to_their_callers() {
        let seed = |name: &str| Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs").join(name).join("seed");
        let mut frames = Frames::default();
        let heap = read_allocations(&seed("instruments-allocation-rows"), &mut frames).unwrap();
        let leaks = read_leaks(&seed("instruments-leak-rows"), &mut frames).unwrap().listed;
        let profile = frames.finish();
        let held =
            heap.snapshots[0].holders.iter().flatten().copied().chain(leaks.iter().map(|it| (it.stack, it.bytes)));
        let rows: Vec<_> = held.map(|(stack, bytes)| format!("{} {bytes}", stack_text(&profile, stack))).collect();
        insta::assert_snapshot!(rows.join(", "), @"load 1048, Malloc 80 Bytes 80, -[Player open:] 64, Node 32");
    }
}
