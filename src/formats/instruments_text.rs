//! What Instruments' Deep Copy puts on the clipboard: a call tree, with the depth as spaces before each name.
//!
//! ```text
//! Weight           Self Weight  Symbol Names      Bytes Used         Count  Symbol Name
//! 4.93 s  100.0%   0 s          start             429.93 MB  100.0%  84671  start
//! ```

use std::path::Path;

use super::apple_leaks::Leaks;
use super::frames::Frames;
use super::{text, units};
use crate::error::Result;
use crate::model::memory::{Heap, HeapSnapshot, LeakKind};
use crate::model::profile::*;
use crate::model::units::Unit;

fn has_title(head: &str, first_column: &str) -> bool {
    head.trim_start()
        .lines()
        .next()
        .is_some_and(|title| title.starts_with(first_column) && title.contains("Symbol Name"))
}

pub fn has_times(head: &str) -> bool {
    has_title(head, "Weight\t") || has_title(head, "Running Time\t")
}

pub fn has_allocations(head: &str) -> bool {
    has_title(head, "Bytes Used\t")
}

pub fn has_leaks(head: &str) -> bool {
    has_allocations(head) && head.trim_start().lines().next().is_some_and(|title| title.contains("Leaks"))
}

/// From `4.93 s  100.0%` or `4,93 s`. Instruments writes two decimals, and groups no digits that it follows with a unit.
pub(super) fn amount(cell: &str) -> Option<f64> {
    let cell = cell.trim_start();
    let (number, rest) = cell.split_at(cell.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',')?);
    let (_, scale) = units::named(rest.split_whitespace().next()?)?;
    Some(number.replace(',', ".").parse::<f64>().ok()? * scale).filter(|&amount| amount < 1e18)
}

/// Totals are rounded, so the column of own costs is used where there is one.
fn own_costs(path: &Path, frames: &mut Frames) -> Result<Vec<(NodeId, u64)>> {
    // Each row is a stack, its cost, and whether that is its own alone. Each open one is a depth and a row.
    let (mut rows, mut open) = (Vec::<(NodeId, f64, bool)>::new(), Vec::<(usize, usize)>::new());
    text::each_line(path, |line| {
        let cells: Vec<&str> = line.split('\t').collect();
        let ([total, own, .., name], Some(cost)) = (&cells[..], cells.first().and_then(|it| amount(it))) else {
            return;
        };
        let (depth, own) = (name.len() - name.trim_start().len(), amount(own).filter(|_| !total.contains('B')));
        open.truncate(open.partition_point(|&(outer, _)| outer < depth));
        let parent = open.last().map(|&(_, row)| &mut rows[row]);
        let caller = parent.map(|(node, rest, is_stated)| {
            *rest -= if *is_stated { 0.0 } else { cost };
            *node
        });
        let location = frames.printed("", name.trim(), ("", 0));
        open.push((depth, rows.len()));
        rows.push((frames.builder.node(caller, location), own.unwrap_or(cost), own.is_some()));
    })?;
    Ok(rows.into_iter().map(|(node, cost, _)| (node, cost as u64)).filter(|&(_, cost)| cost > 0).collect())
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut frames = Frames::default();
    let series = Series::of_sums(Metric::new("CPU Time", Unit::Nanoseconds), own_costs(path, &mut frames)?);
    Ok(frames.finish_with(Calls::ReportedStacks, vec![series], false))
}

pub fn read_allocations(path: &Path, frames: &mut Frames) -> Result<Heap> {
    Ok(Heap::at_one_moment(HeapSnapshot::of(0, own_costs(path, frames)?)))
}

pub fn read_leaks(path: &Path, frames: &mut Frames) -> Result<Leaks> {
    let mut leaks = Leaks::default();
    own_costs(path, frames)?.into_iter().for_each(|(stack, bytes)| leaks.push(LeakKind::Definite, stack, bytes, 0));
    Ok(leaks)
}

#[cfg(test)]
mod tests {
    #[test]
    fn depth_and_own_costs_are_read_in_any_locale() {
        let seed = include_str!("../../fuzz/inputs/instruments-deep-copy/seed");
        let outline = crate::formats::tests::outline_of("Instruments' Deep Copy", seed);
        assert_eq!(outline, crate::formats::tests::outline_of("Instruments' Deep Copy", seed.replace('.', ",")));
        insta::assert_snapshot!(outline);
    }
}
