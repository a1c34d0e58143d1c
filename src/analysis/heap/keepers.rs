//! Finds the collections, chains and buffers that keep most of a heap alive.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::ownership::{Ownership, SCOPE};
use crate::analysis::costs::Amounts;
use crate::model::heap_graph::{HeapGraph, ObjectKind, ReferenceKind};
use crate::model::memory::{Keeper, Step};
use crate::model::ownership::{is_agents, is_foreign};
use crate::model::units::clip;

const MOST_KEEPERS: usize = 5;
/// An item with more than this part of its owner's bytes is looked into, and not counted among many.
const ONE_OF_MANY: u64 = 10;
/// A way on which one step comes so often is a chain.
const FEWEST_LINKS: usize = 3;
const LONGEST_WAY: usize = 100;
/// Their names say nothing of what is kept, and their properties may be keys.
const PLAIN: [&str; 9] = ["Object", "Array", "Map", "Set", "dict", "list", "tuple", "set", "method"];

/// Those of at least `fewest_bytes`, the largest first, and the bytes of all live objects.
pub fn find(graph: &HeapGraph, fewest_bytes: u64) -> (Vec<Keeper>, u64) {
    let tree = Ownership::of(graph, None);
    let (mut found, mut pending): (FxHashMap<u32, u64>, _) = (FxHashMap::default(), vec![0]);
    while let Some(object) = pending.pop() {
        let all = tree.bytes[object as usize];
        let is_large = |it: u32| tree.bytes[it as usize] >= fewest_bytes.max(1);
        if let Some(first) = start_of_chain(&tree, object) {
            found.insert(first, tree.bytes[first as usize]);
            continue;
        }
        let is_root = graph.kinds[object as usize] == ObjectKind::Root;
        let mut among_many = u64::from(graph.sizes[object as usize]);
        for (reference, owned) in tree.owned_by(object) {
            let has_name = is_named(graph, object, reference) || is_root;
            if is_large(owned) && (has_name || tree.bytes[owned as usize] > all / ONE_OF_MANY) {
                pending.push(owned);
            } else if !has_name {
                among_many += tree.bytes[owned as usize];
            }
        }
        let shown =
            tree.way_to(object).find(|&it| is_shown(graph, it)).filter(|_| among_many >= fewest_bytes && !is_root);
        shown.into_iter().for_each(|it| *found.entry(it).or_default() += among_many);
    }
    let largest = found.into_iter().sorted_by_key(|&(object, bytes)| (std::cmp::Reverse(bytes), object));
    (largest.take(MOST_KEEPERS).map(|(object, bytes)| describe(&tree, object, bytes)).collect(), tree.bytes[0])
}

/// As a variable or an attribute is, and unlike an item.
fn is_named(graph: &HeapGraph, owner: u32, reference: usize) -> bool {
    match graph.reference_kinds[reference] {
        ReferenceKind::Variable => true,
        ReferenceKind::Property => !PLAIN.contains(&graph.name(owner)),
        _ => false,
    }
}

fn is_shown(graph: &HeapGraph, object: u32) -> bool {
    !matches!(graph.kinds[object as usize], ObjectKind::Internal | ObjectKind::Root)
        && !graph.name(object).starts_with("system / ")
}

/// The first link, if the object is one of a chain.
fn start_of_chain(tree: &Ownership<'_>, object: u32) -> Option<u32> {
    let graph = tree.graph;
    let step = |it: u32| (graph.name(it), graph.reference_name(tree.owners[it as usize].1 as usize));
    let way = tree.way_to(object).take(LONGEST_WAY).collect_vec();
    let links = way.iter().copied().filter(|&it| step(it) == step(object)).collect_vec();
    let is_chain = links.len() >= FEWEST_LINKS && is_shown(graph, object) && !graph.name(object).starts_with("module ");
    let first = *links.last().filter(|_| is_chain || way.len() == LONGEST_WAY)?;
    // Its head is reached by another name than the rest.
    let parts = way.iter().take_while(|&&it| it != first).map(|&it| graph.name(it)).collect_vec();
    let head =
        tree.way_to(first).take_while(|&it| parts.contains(&graph.name(it))).filter(|&it| is_shown(graph, it)).last();
    Some(head.unwrap_or(first))
}

fn kind_of(graph: &HeapGraph, object: u32) -> String {
    let name = clip(graph.name(object).split(" / ").next().unwrap_or_default(), 80);
    match graph.kinds[object as usize] {
        ObjectKind::Function => format!("function {name}").trim_end().into(),
        _ => name,
    }
}

/// Of one of Node's modules.
fn is_exports(tree: &Ownership<'_>, object: u32) -> bool {
    let (owner, reference) = tree.owners[object as usize];
    tree.graph.name(owner) == "Module" && tree.graph.reference_name(reference as usize) == "exports"
}

fn path_to(tree: &Ownership<'_>, object: u32) -> Vec<Step> {
    let graph = tree.graph;
    let (mut steps, mut label) = (Vec::<Step>::new(), None);
    for it in tree.way_to(object).take(LONGEST_WAY).collect_vec().into_iter().rev() {
        let (owner, reference) = (tree.owners[it as usize].0, tree.owners[it as usize].1 as usize);
        let kind = graph.reference_kinds[reference];
        if matches!(kind, ReferenceKind::Variable | ReferenceKind::Property) {
            let are_events = steps.last().is_some_and(|last| last.name == "_events");
            label =
                Some((clip(graph.reference_name(reference), 80), !is_named(graph, owner, reference) && !are_events));
        }
        // What led to a scope or a module only chanced to be the nearest way.
        if (graph.name(owner).starts_with(SCOPE) && kind == ReferenceKind::Variable) || is_exports(tree, it) {
            steps.clear();
        }
        if is_shown(graph, it) {
            let (name, may_be_data) = label.take().unwrap_or_default();
            steps.push(Step { name, may_be_data, kind: kind_of(graph, it) });
        }
    }
    steps
}

/// Of a function, a module or a scope: its file, and its first line or 0.
fn place_of(graph: &HeapGraph, object: u32) -> Option<(String, u32)> {
    let (function, is_scope) =
        (|it: &u32| graph.follow(*it, "context") == Some(object), graph.name(object).starts_with(SCOPE));
    let object = if is_scope { graph.places.keys().copied().filter(function).min()? } else { object };
    let &(file, line) = graph.places.get(&object)?;
    let script = || Some(graph.name(graph.follow(graph.follow(object, "shared")?, "script")?));
    let file = file.map(|it| graph.text(it)).or_else(script)?;
    let file = file.trim_start_matches("system / Script / ").trim_start_matches("file://");
    Some((file.into(), if is_scope { 0 } else { line }))
}

fn describe(tree: &Ownership<'_>, keeper: u32, bytes: u64) -> Keeper {
    let graph = tree.graph;
    // By object under the keeper: the outermost one on the way to it whose kind says something, or else the item.
    let mut heads = vec![(0, false); tree.owners.len()];
    let telling = |it: u32| {
        matches!(graph.kinds[it as usize], ObjectKind::Object | ObjectKind::Function)
            && is_shown(graph, it)
            && !PLAIN.contains(&graph.name(it))
            && !["str", "int", "float", "bytes"].contains(&graph.name(it))
    };
    let mut kept: Vec<u32> = Vec::new();
    heads[keeper as usize].0 = keeper;
    for &it in tree.order.iter().skip(1).filter(|&&it| it != keeper) {
        let (head, tells) = heads[tree.owners[it as usize].0 as usize];
        if head > 0 {
            let is_better = !tells && (telling(it) || (head == keeper && is_shown(graph, it)));
            heads[it as usize] = if is_better { (it, telling(it)) } else { (head, tells) };
            kept.push(it);
        }
    }
    let sort = |it: u32| (graph.kinds[it as usize] == ObjectKind::Function, graph.name(it));
    let by_head =
        kept.iter().map(|&it| (heads[it as usize].0, f64::from(graph.sizes[it as usize]))).filter(|it| it.0 != keeper);
    let commonest =
        by_head.map(|(head, size)| (sort(head), size)).largest().filter(|(_, size)| *size >= 0.2 * bytes as f64);
    let items =
        kept.iter().copied().filter(|&it| commonest.is_some_and(|(common, _)| sort(it) == common)).collect_vec();
    let outermost = items.iter().filter(|&&it| heads[it as usize].0 == it).count();
    let (item, without) = (items.get(items.len() / 2).copied(), Ownership::of(graph, Some(keeper)));
    let is_kept_anyway = tree.bytes[0].saturating_sub(without.bytes[0]) < bytes / 2;
    let other = item.filter(|&it| is_kept_anyway && without.reaches(it));
    let other = other.and_then(|it| {
        without.way_to(it).skip(1).find(|&it| is_shown(graph, it) && without.bytes[it as usize] >= bytes / 2)
    });
    let way = tree.way_to(keeper).take(LONGEST_WAY).take_while_inclusive(|&it| !is_exports(tree, it));
    let places = way.filter_map(|it| place_of(graph, it));
    let places = places.filter(|(file, _)| !is_agents(file) && !file.starts_with("node:") && !file.is_empty());
    let place = places.min_by_key(|(file, _)| is_foreign(file));
    Keeper {
        bytes,
        // A chain's links lie within each other.
        count: (if outermost < FEWEST_LINKS { items.len() } else { outermost }).max(1) as u64,
        kind: kind_of(graph, item.unwrap_or(keeper)),
        path: path_to(tree, keeper),
        other_path: other.map(|it| path_to(&without, it)).unwrap_or_default(),
        line: place.as_ref().map(|it| it.1).filter(|&it| it > 0),
        file: place.map(|it| it.0),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_second_keeper_is_named_and_a_weak_reference_keeps_nothing() {
        let graph = crate::formats::v8::snapshot::read("fuzz/inputs/heapsnapshot/seed".as_ref()).unwrap();
        assert!(graph.texts.values().any(|it| &**it == "Report"));
        let (keepers, live) = super::find(&graph, 1600);
        let paths = |it: &super::Keeper| [&it.path, &it.other_path].map(|path| itertools::join(path, " > "));
        let rows = keepers.iter().map(|it| format!("{} {} of {} B by {:?}", it.count, it.kind, it.bytes, paths(it)));
        insta::assert_snapshot!(format!("{live} B: {}", itertools::join(rows, "; ")), @r#"2596 B: 2 Report of 2524 B by ["cache: Object", "order: Array"]"#);
    }
}
