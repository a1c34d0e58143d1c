//! Gives each object of a heap one owner: the one before it on the shortest way from a root.

use crate::model::heap_graph::{HeapGraph, ObjectKind, ReferenceKind};

const UNREACHED: u32 = u32::MAX;
pub const SCOPE: &str = "system / Context";

pub struct Ownership<'a> {
    pub graph: &'a HeapGraph,
    /// Each owner comes before what it owns.
    pub order: Vec<u32>,
    /// By object: its owner, and the reference from that.
    pub owners: Vec<(u32, u32)>,
    /// By object, with all that it owns.
    pub bytes: Vec<u64>,
}

impl<'a> Ownership<'a> {
    /// As if the object `without` were not there.
    pub fn of(graph: &'a HeapGraph, without: Option<u32>) -> Self {
        let (mut order, mut owners) = (vec![0], vec![(UNREACHED, 0); graph.kinds.len()]);
        without.into_iter().chain([0]).for_each(|object| owners[object as usize].0 = 0);
        // A register or a handle may point into the middle of a structure, and has no name. So those come last.
        let (mut put_off, mut next) = (Vec::new(), 0);
        loop {
            while let Some(&object) = order.get(next) {
                let kind = graph.kinds[object as usize];
                for reference in graph.references(object) {
                    let target = graph.targets[reference];
                    if owners[target as usize].0 != UNREACHED || !keeps(graph, kind, reference) {
                        continue;
                    }
                    let has_names = || {
                        [SCOPE, "global", "system / NativeContext"].iter().any(|it| graph.name(target).starts_with(it))
                    };
                    if object > 0
                        && kind == ObjectKind::Root
                        && graph.kinds[target as usize] != ObjectKind::Root
                        && !has_names()
                    {
                        put_off.push((object, reference));
                    } else {
                        owners[target as usize] = (object, reference as u32);
                        order.push(target);
                    }
                }
                next += 1;
            }
            if put_off.is_empty() {
                break;
            }
            // Functions first, as they lead to variables.
            let functions =
                put_off.extract_if(.., |(_, it)| graph.kinds[graph.targets[*it] as usize] == ObjectKind::Function);
            let taken = Some(functions.collect::<Vec<_>>())
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| std::mem::take(&mut put_off));
            for (object, reference) in taken {
                let target = graph.targets[reference];
                if owners[target as usize].0 == UNREACHED {
                    owners[target as usize] = (object, reference as u32);
                    order.push(target);
                }
            }
        }
        let mut bytes = vec![0; owners.len()];
        for &object in order.iter().rev() {
            bytes[object as usize] += u64::from(graph.sizes[object as usize]);
            if object > 0 {
                bytes[owners[object as usize].0 as usize] += bytes[object as usize];
            }
        }
        Self { graph, order, owners, bytes }
    }

    pub fn reaches(&self, object: u32) -> bool {
        self.bytes[object as usize] > 0
    }

    /// Each with its reference.
    pub fn owned_by(&self, object: u32) -> impl Iterator<Item = (usize, u32)> {
        let all = self.graph.references(object).map(|reference| (reference, self.graph.targets[reference]));
        all.filter(move |&(reference, it)| {
            it > 0 && self.owners[it as usize] == (object, reference as u32) && self.reaches(it)
        })
    }

    /// From the object up to the root, which is left out.
    pub fn way_to(&self, object: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(object), |&it| Some(self.owners[it as usize].0))
            .take_while(|&it| it > 0 && it != UNREACHED)
    }
}

/// A WeakMap's value is kept by its key, and not by its table.
fn keeps(graph: &HeapGraph, from: ObjectKind, reference: usize) -> bool {
    match graph.reference_kinds[reference] {
        ReferenceKind::Weak => false,
        ReferenceKind::Internal if from == ObjectKind::Internal => {
            !graph.reference_name(reference).contains("pair in WeakMap")
        }
        _ => true,
    }
}
