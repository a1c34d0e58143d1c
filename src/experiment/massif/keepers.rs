//! Who keeps the memory, from a graph of objects.

use std::path::Path;

use crate::analysis::heap::history::History;
use crate::analysis::heap::sites::{Blame, site_key};
use crate::analysis::heap::{declarations, keepers};
use crate::formats::v8::snapshot;
use crate::model::builder::{Managed, ProfileBuilder};
use crate::model::heap_graph::HeapGraph;
use crate::model::language::Language;
use crate::model::memory::{Heap, HeapSnapshot, Keeper};
use crate::model::profile::Profile;
use crate::process::machine::start_of;
use crate::runtimes::walks;
use crate::store::Store;

/// A keeper has at least one part in this many of what grew, and of a snapshot.
const OF_GROWTH: u64 = 5;
const OF_SNAPSHOT: u64 = 100;
/// One with more than this many times what grew holds something else.
const LARGEST_FACTOR: u64 = 2;
const MOST_PROCESSES: usize = 3;

fn placed(store: &Store, mut keeper: Keeper, may_read: impl Fn(&Path) -> bool) -> Keeper {
    let path = keeper.file.as_ref().map(|file| store.resolve(file)).filter(|it| may_read(it));
    declarations::place(&mut keeper, &path.and_then(|it| start_of(&it, 4 << 20)).unwrap_or_default());
    Keeper { file: keeper.file.as_ref().map(|file| store.show(file)), ..keeper }
}

/// Of what grew in a run whose agents have left their graphs in `folder`. Empty if nothing did.
pub fn of_growth(store: &Store, folder: &Path, heap: &Heap, profile: &Profile, is_own: &[bool]) -> Vec<Keeper> {
    let history = History::new(profile, heap.clone(), &Blame::new(profile, is_own));
    let tracks = history.tracks(profile);
    let largest = |stack| tracks[&site_key(profile, stack)].bytes.iter().copied().max().unwrap_or(0);
    let grown: u64 = history.growth(profile).into_iter().map(|(stack, _)| largest(stack)).sum();
    let grown = if grown > 0 { grown + heap.kept_buffer_bytes } else { 0 };
    let of_process = |(held, path): (u64, std::path::PathBuf)| {
        snapshot::read(&path).map(|graph| keepers::find(&graph, held.min(grown) / OF_GROWTH).0).unwrap_or_default()
    };
    let all = walks::graphs(folder).into_iter().filter(|_| grown > 0).take(MOST_PROCESSES).flat_map(of_process);
    let mut all: Vec<Keeper> =
        all.filter(|it| it.bytes <= LARGEST_FACTOR * grown).map(|it| placed(store, it, |_| true)).collect();
    all.sort_by_key(|it| std::cmp::Reverse(it.bytes));
    all
}

/// A snapshot as a heap, whose sites are its keepers. Two can then be set side by side.
pub fn as_heap(store: &Store, graph: &HeapGraph, builder: &mut ProfileBuilder) -> Heap {
    let all: u64 = graph.sizes.iter().copied().map(u64::from).sum();
    let (found, live) = keepers::find(graph, all / OF_SNAPSHOT);
    // A file may name any path, so only the project's own are read.
    let in_project = |path: &Path| path.canonicalize().is_ok_and(|it| it.starts_with(&store.project));
    let keepers: Vec<Keeper> = found.into_iter().map(|it| placed(store, it, in_project)).collect();
    let mut holder = |name: &str, keeper: &Keeper| {
        let (file, line) = (keeper.file.as_deref().unwrap_or_default(), keeper.line.unwrap_or(0));
        let location = builder.frame(Managed { language: Language::JavaScript, name, file, line, first_line: None });
        (builder.node(None, location), keeper.bytes)
    };
    let rest = Keeper { bytes: live.saturating_sub(keepers.iter().map(|it| it.bytes).sum()), ..Keeper::default() };
    let mut holders = vec![holder("[all other objects]", &rest)];
    holders.extend(keepers.iter().map(|it| holder(&it.name(), it)));
    Heap { keepers, ..Heap::at_one_moment(HeapSnapshot::of(0, holders)) }
}
