//! What our heap samplers write for Python, Java and Go. Fields are parted by tabs.
//!
//! ```text
//! fermiscope heap 1   python
//! S  ID  CLASS FILE FUNCTION LINE …    a stack, innermost first; only Java's frames have a class
//! +  ID  BYTES  BLOCKS  INTERVAL       so much was allocated there, by a sample of one in INTERVAL bytes
//! -  ID  BYTES                         so much was freed; without a number, all of it
//! @  NANOSECONDS                       all that was freed by this time has been logged
//! ```

use std::io::BufRead;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::frames::in_language;
use super::text::each_line_of;
use crate::binary::hotspot;
use crate::error::Result;
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language};
use crate::model::memory::{Heap, HeapSnapshot};
use crate::model::profile::NodeId;

pub const MAGIC: &str = "fermiscope heap 1\t";
pub const PREFIX: &str = "heap-";
/// Of the snapshots' holders together.
const MOST_HOLDERS: usize = 20_000_000;

fn stack(builder: &mut ProfileBuilder, language: Language, fields: &[&str]) -> NodeId {
    let mut frames = Vec::new();
    for &[class, file, name, line] in fields.as_chunks().0 {
        let (name, file) = match class.strip_prefix('L').and_then(|it| it.strip_suffix(';')) {
            Some(class) if hotspot::is_glue(&class.replace('/', ".")) => continue,
            Some(class) => {
                let (class, file) = hotspot::class_and_file(class, file);
                (format!("{class}.{name}"), file)
            }
            None => (name.into(), file.into()),
        };
        frames.push(in_language(builder, language, &name, &file, line.parse().unwrap_or(0)));
    }
    frames.dedup();
    builder.stack(frames.into_iter().rev()).unwrap_or_else(|| {
        let location = builder.chore(language, Chore::StartOrExit);
        builder.node(None, location)
    })
}

pub fn read(path: &Path, input: impl BufRead, builder: &mut ProfileBuilder) -> Result<Heap> {
    let (mut heap, mut language, mut holders) =
        (Heap { time_unit: "ns".into(), ..Heap::default() }, Language::Python, 0);
    let mut by_id: FxHashMap<u64, (NodeId, u64)> = FxHashMap::default();
    let mut live: FxHashMap<NodeId, u64> = FxHashMap::default();
    each_line_of(path, input, |line| {
        let fields: Vec<&str> = line.split('\t').collect();
        let number = |index: usize| fields.get(index).and_then(|it| it.parse::<u64>().ok()).map(|it| it.min(1 << 62));
        let amount = |index: usize| number(index).unwrap_or(0).min(1 << 46);
        match (fields[0], number(1).and_then(|id| by_id.get_mut(&id))) {
            ("S", _) => by_id.extend(number(1).map(|id| (id, (stack(builder, language, &fields[2..]), 0)))),
            ("+", Some((stack, held))) => {
                *held = held.saturating_add(amount(2));
                live.entry(*stack).and_modify(|it| *it = it.saturating_add(amount(2))).or_insert(amount(2));
                heap.allocated.push((*stack, amount(2), Some(amount(3))));
                heap.interval = heap.interval.max(amount(4));
            }
            ("-", Some((stack, held))) => {
                let freed = number(2).unwrap_or(u64::MAX).min(*held);
                *held -= freed;
                live.entry(*stack).and_modify(|it| *it = it.saturating_sub(freed));
            }
            ("@", _) if holders < MOST_HOLDERS => {
                live.retain(|_, bytes| *bytes > 0);
                holders += live.len();
                heap.snapshots.push(HeapSnapshot::of(
                    number(1).unwrap_or(0),
                    live.iter().map(|(&stack, &bytes)| (stack, bytes)).collect(),
                ));
            }
            ("@", _) => heap.is_cut_short = true,
            _ => {
                language =
                    line.strip_prefix(MAGIC).and_then(|it| serde_json::from_value(it.into()).ok()).unwrap_or(language)
            }
        }
    })?;
    Ok(heap)
}

#[cfg(test)]
mod tests {
    #[test]
    fn live_bytes_follow_the_log() {
        let mut builder = crate::model::builder::ProfileBuilder::default();
        let log = &include_bytes!("../../fuzz/inputs/heap-log/seed")[..];
        let heap = super::read("test".as_ref(), log, &mut builder).unwrap();
        let names: Vec<_> = builder.profile.functions.iter().map(|it| &it.name).collect();
        let totals: Vec<_> = heap.snapshots.iter().map(|it| (it.time, it.heap)).collect();
        insta::assert_snapshot!(format!("{names:?} {:?} {totals:?} {}", builder.profile.files, heap.interval), @r#"["x.App.leak", "x.App.main"] ["x/App.java"] [(10, 3000), (20, 1500)] 512"#);
    }
}
