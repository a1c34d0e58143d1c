//! The output of macOS's `leaks`, in its present form and the older one.
//!
//! ```text
//! Process 11610: 3 leaks for 96 total leaked bytes.
//! STACK OF 2 INSTANCES OF 'ROOT LEAK: <malloc in load>':
//! 1   app                       0x1044ae51a load + 26  app.c:12
//! ====
//!     3 (96 bytes) << TOTAL >>
//!       2 (80 bytes) ROOT LEAK: <malloc in load 0x7f949b8040f0> [16]
//!          1 (64 bytes) <malloc in grow 0x7f949b804100> [64]
//!
//! Leak: 0x100100080  size=32  zone: DefaultMallocZone_0x100004000
//!     Call stack: [thread 0x7fff70ed8cc0]: | start | main app.c:3 | malloc
//! ```

use std::path::Path;

use super::frames::Frames;
use super::printed_frames::{is_digits, place};
use super::text;
use crate::error::Result;
use crate::model::memory::{Leak, LeakKind};
use crate::model::profile::{LocationId, NodeId};

const TOTAL: &str = " total leaked bytes";

fn stated_total(line: &str) -> Option<u64> {
    line.split_once(TOTAL).filter(|(before, _)| before.contains("Process "))?.0.rsplit(' ').next()?.parse().ok()
}

pub fn recognises(head: &str) -> bool {
    head.lines().any(|line| stated_total(line).is_some())
}

#[derive(Default)]
pub struct Leaks {
    pub listed: Vec<Leak>,
    /// As the report states it, if it does.
    pub total: Option<u64>,
}

impl Leaks {
    pub fn push(&mut self, kind: LeakKind, stack: NodeId, bytes: u64, blocks: u64) {
        self.listed.push(Leak { kind, bytes, blocks, stack, suppression: None });
    }
}

/// `load + 26  app.c:12`, or `0x106eba614 (app) main app.c:12`.
fn frame(frames: &mut Frames, module: &str, text: &str) -> LocationId {
    let in_brackets = text.strip_prefix("0x").and_then(|it| it.split_once(" (")?.1.split_once(") "));
    let (module, text) = in_brackets.unwrap_or((module, text));
    let sourced = text.rsplit_once(' ').and_then(|(name, rest)| Some((name.trim_end(), place(rest)?)));
    let (name, source) = sourced.unwrap_or((text, ("", 0)));
    let name = name.rsplit_once(" + ").filter(|(_, offset)| is_digits(offset)).map_or(name, |(name, _)| name);
    frames.printed(module, name, source)
}

/// The size of the block on a line of a tree, and its type.
fn block(line: &str) -> Option<(u64, &str)> {
    let (count, rest) = line.split_once(" (")?;
    let (described, size) = rest.rsplit_once(" [").filter(|_| is_digits(count))?;
    let name = described.split_once('<').map_or("", |(_, name)| name.split(" 0x").next().unwrap_or(name));
    Some((size.split(']').next()?.parse().ok()?, name.rsplit(" in ").next().unwrap_or(name)))
}

pub fn read(path: &Path, frames: &mut Frames) -> Result<Leaks> {
    // Outermost first.
    let (mut leaks, mut stack, mut root) = (Leaks::default(), Vec::new(), None);
    text::each_line(path, |line| {
        let line = line.trim();
        let numbered = line.split_once(' ').filter(|(number, rest)| is_digits(number) && !rest.starts_with('('));
        if let Some(total) = stated_total(line) {
            leaks.total = Some(leaks.total.unwrap_or(0).saturating_add(total));
        } else if line.starts_with("STACK OF ") {
            stack.clear();
        } else if let Some((module, rest)) = numbered.and_then(|(_, rest)| rest.split_once(" 0x")) {
            stack.push(frame(frames, module.trim(), rest.split_once(' ').map_or("", |(_, text)| text)));
        } else if let Some((bytes, name)) = block(line) {
            // The blocks that hang from a root are its indirect leaks.
            let is_root = line.contains(") ROOT ");
            if is_root {
                root = frames.builder.stack(stack.iter().copied());
            }
            let node = *root.get_or_insert_with(|| {
                let location = frames.printed("", name, ("", 0));
                frames.stack(&[location])
            });
            leaks.push(if is_root { LeakKind::Definite } else { LeakKind::Indirect }, node, bytes, 1);
        } else if let Some((_, size)) = line.strip_prefix("Leak: ").and_then(|rest| rest.split_once("size=")) {
            let bytes = size.split_whitespace().next().and_then(|size| size.parse().ok());
            leaks.push(LeakKind::Definite, frames.stack(&[]), bytes.unwrap_or(0), 1);
        } else if let Some((calls, leak)) = line.strip_prefix("Call stack:").zip(leaks.listed.last_mut()) {
            let calls = calls.split(" | ").skip(1).map(|text| frame(frames, "", text.trim_matches([' ', '|'])));
            let calls: Vec<LocationId> = calls.collect();
            leak.stack = frames.builder.stack(calls).unwrap_or(leak.stack);
        }
    })?;
    Ok(leaks)
}

#[cfg(test)]
mod tests {
    #[test]
    fn roots_and_what_hangs_from_them_are_read_in_both_forms() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/inputs/leaks/seed");
        let mut frames = super::Frames::default();
        let leaks = super::read(path.as_ref(), &mut frames).unwrap();
        let profile = frames.finish();
        let row = |it: &super::Leak| {
            format!("{:?} {} {}", it.kind, it.bytes, crate::formats::tests::stack_text(&profile, it.stack))
        };
        insta::assert_snapshot!(leaks.listed.iter().map(row).collect::<Vec<_>>().join("\n"));
        assert_eq!(leaks.total, Some(leaks.listed.iter().map(|it| it.bytes).sum()));
    }
}
