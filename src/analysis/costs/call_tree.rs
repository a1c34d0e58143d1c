//! Stacks merged by function.

use rustc_hash::FxHashMap;

use crate::model::profile::{FunctionId, NodeId, Profile, SourceLine};

pub struct Branch {
    pub function: FunctionId,
    pub parent: Option<usize>,
    pub own: f64,
    pub total: f64,
    /// Only in a flame graph: the line of the user's own that answers for most of it.
    pub line: Option<SourceLine>,
}

/// A branch's parent comes before it.
pub struct CallTree {
    pub branches: Vec<Branch>,
}

impl CallTree {
    /// Also returns each node's branch.
    pub fn of(profile: &Profile, leaves: impl Iterator<Item = (NodeId, f64)>) -> (Self, Vec<usize>) {
        let mut branches: Vec<Branch> = Vec::new();
        let mut index = FxHashMap::default();
        let branch_of = profile.down_stacks(|node, parent| {
            let function = profile.function_at(node);
            *index.entry((parent, function)).or_insert_with(|| {
                branches.push(Branch { function, parent, own: 0.0, total: 0.0, line: None });
                branches.len() - 1
            })
        });
        for (node, weight) in leaves {
            branches[branch_of[node.index()]].own += weight;
        }
        for index in (0..branches.len()).rev() {
            branches[index].total += branches[index].own;
            if let Some(parent) = branches[index].parent {
                branches[parent].total += branches[index].total;
            }
        }
        (Self { branches }, branch_of)
    }

    /// All that runs under `root`, wherever that is called from.
    pub fn below(&self, root: FunctionId) -> Self {
        let mut branches: Vec<Branch> = Vec::new();
        let mut index = FxHashMap::default();
        let mut merged_into: Vec<Option<usize>> = Vec::with_capacity(self.branches.len());
        for &Branch { function, parent, own, total, .. } in &self.branches {
            let parent = parent.and_then(|parent| merged_into[parent]);
            merged_into.push((parent.is_some() || function == root).then(|| {
                let at = *index.entry((parent, function)).or_insert(branches.len());
                if at == branches.len() {
                    branches.push(Branch { function, parent, own: 0.0, total: 0.0, line: None });
                }
                branches[at].own += own;
                branches[at].total += total;
                at
            }));
        }
        Self { branches }
    }

    /// Each branch that costs at least `minimum`, with its depth: parents first, the costliest child next.
    pub fn walk(&self, minimum: f64) -> Vec<(usize, &Branch)> {
        let mut children = vec![Vec::new(); self.branches.len() + 1];
        for (index, branch) in self.branches.iter().enumerate().filter(|(_, b)| b.total >= minimum && b.total != 0.0) {
            children[branch.parent.map_or(0, |parent| parent + 1)].push(index);
        }
        children
            .iter_mut()
            .for_each(|list| list.sort_by(|&a, &b| self.branches[a].total.total_cmp(&self.branches[b].total)));
        let mut pending: Vec<(usize, usize)> = children[0].iter().map(|&root| (0, root)).collect();
        let mut order = Vec::new();
        while let Some((depth, index)) = pending.pop() {
            order.push((depth, &self.branches[index]));
            pending.extend(children[index + 1].iter().map(|&child| (depth + 1, child)));
        }
        order
    }

    /// Each function's cost with its callees, counting only its outermost frame on a stack.
    pub fn totals(&self, function_count: usize) -> Vec<f64> {
        let mut totals = vec![0.0; function_count];
        let mut open_frames = vec![0u32; function_count];
        let mut path: Vec<FunctionId> = Vec::new();
        for (depth, branch) in self.walk(f64::MIN) {
            path.drain(depth..).for_each(|left| open_frames[left.index()] -= 1);
            if open_frames[branch.function.index()] == 0 {
                totals[branch.function.index()] += branch.total;
            }
            open_frames[branch.function.index()] += 1;
            path.push(branch.function);
        }
        totals
    }
}
