//! Names a pprof profile's locations: from its own tables, or else from the binaries that it ran.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::wire;
use crate::binary::address_space::{Change, History, Mapping};
use crate::binary::catalog::{Image, Origin, Search};
use crate::binary::collector::Collector;
use crate::binary::shipped::Binary;
use crate::formats::frames::Frames;
use crate::formats::printed_frames::build_id;
use crate::formats::units;
use crate::model::profile::{LocationId, ModuleId, NodeId, *};
use crate::model::units::{Unit, clip};

/// By id, outermost first.
type Locations = FxHashMap<u64, Vec<LocationId>>;

/// Every sample that uses a location repeats its frames.
const MOST_INLINED: usize = 64;

pub fn resolve(tables: &Tables, search: &Search, frames: &mut Frames) -> (Locations, Vec<(ModuleId, Binary)>) {
    let (mut locations, binaries) = by_address(tables, search, frames);
    let objects: FxHashMap<u64, &str> =
        tables.profile.mapping.iter().map(|it| (it.id, tables.text(it.filename))).collect();
    let functions: FxHashMap<u64, &wire::Function> = tables.profile.function.iter().map(|it| (it.id, it)).collect();
    let call = |line: &wire::Line| {
        let function = functions.get(&line.function_id).map_or_else(Default::default, |function| **function);
        let name = tables.text(if function.name == 0 { function.system_name } else { function.name });
        (name, (tables.text(function.filename), u32::try_from(line.line).unwrap_or(0)))
    };
    for location in &tables.profile.location {
        let object = objects.get(&location.mapping_id).copied().unwrap_or_default();
        let calls: Vec<_> = location.line.iter().map(call).collect();
        locations.entry(location.id).or_insert_with(|| match calls.split_last() {
            None => vec![frames.printed(object, "", ("", 0))],
            // Go's tools, and so its programmers, count an inlined function as one of its own.
            Some(((_, (file, _)), inlined)) if file.ends_with(".go") && inlined.len() < MOST_INLINED => {
                calls.iter().rev().map(|&(name, (file, line))| frames.literal(object, name, file, line)).collect()
            }
            Some((&(name, source), inlined)) => {
                let outer = frames.printed(object, name, source);
                vec![frames.with_inlined(outer, inlined.iter().copied())]
            }
        });
    }
    (locations, binaries)
}

/// The locations that have only an address. The profile does not say where it was made, so a file names them only
/// if its build id matches or the caller supplied it.
fn by_address(tables: &Tables, search: &Search, frames: &mut Frames) -> (Locations, Vec<(ModuleId, Binary)>) {
    let (mut images, mut spaces, mut changes) = (IndexSet::new(), FxHashMap::default(), Vec::new());
    for (pid, mapping) in (0..).zip(&tables.profile.mapping) {
        let (path, start, end) = (tables.text(mapping.filename), mapping.memory_start, mapping.memory_limit);
        if path.is_empty() || path.starts_with('[') || end <= start {
            continue;
        }
        let image = Image { path: path.into(), build_id: build_id(tables.text(mapping.build_id)), ..Image::default() };
        let image = images.insert_full(image).0;
        // In a merged profile, mappings overlap. Each gets an address space of its own.
        spaces.insert(mapping.id, pid);
        changes
            .push((0, Change::Map { pid, mapping: Mapping { start, end, file_offset: mapping.file_offset, image } }));
    }
    let history = History::new(changes);
    let mut collector = Collector::new(&history, Vec::from_iter(images), search, Origin::default());
    let mut nodes: Vec<(u64, NodeId)> = Vec::new();
    for location in tables.profile.location.iter().filter(|location| location.line.is_empty()) {
        if let Some(&pid) = spaces.get(&location.mapping_id) {
            collector.push_user(history.space(pid, 0), location.address);
            nodes.push((location.id, collector.finish_stack()));
        }
    }
    let mut named = collector.finish();
    let locations = nodes.into_iter().map(|(id, node)| (id, vec![named.profile[node].location])).collect();
    named.profile.nodes.clear();
    frames.builder.profile = named.profile;
    (locations, named.binaries)
}

/// All but the samples.
pub struct Tables {
    pub profile: wire::Profile,
    pub strings: Vec<String>,
}

impl Tables {
    pub fn text(&self, index: i64) -> &str {
        usize::try_from(index).ok().and_then(|index| self.strings.get(index)).map_or("", String::as_str)
    }

    /// With the factor that converts its values.
    pub fn metric(&self, kind: &wire::ValueType) -> (Metric, f64) {
        let (unit, factor) = units::named(self.text(kind.unit)).unwrap_or((Unit::Count, 1.0));
        let name =
            Some(self.text(kind.r#type)).filter(|name| !name.is_empty()).unwrap_or(crate::formats::folded::WEIGHT);
        (Metric::new(clip(name, 100), unit), factor)
    }

    /// The format has no threads, but its writers agree on these labels.
    pub fn thread(&self, labels: &[wire::Label]) -> Thread {
        let mut thread = Thread::default();
        for label in labels {
            let id = || self.text(label.str).parse().or(u32::try_from(label.num)).unwrap_or(0);
            match self.text(label.key) {
                "pid" => thread.pid = id(),
                "tid" | "thread_id" | "thread id" => thread.tid = id(),
                "thread" | "thread_name" | "thread name" | "comm" => thread.name = clip(self.text(label.str), 200),
                _ => {}
            }
        }
        thread
    }
}
