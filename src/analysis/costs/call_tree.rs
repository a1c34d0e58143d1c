//! Stacks merged by function.

use crate::model::children::Children;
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
        Self::with_inlined(profile, leaves, |_| false)
    }

    /// An inlined function has a branch if its line passes the test.
    pub fn with_inlined(
        profile: &Profile,
        leaves: impl Iterator<Item = (NodeId, f64)>,
        is_drawn: impl Fn(SourceLine) -> bool,
    ) -> (Self, Vec<usize>) {
        let mut branches: Vec<Branch> = Vec::with_capacity(profile.nodes.len());
        let mut children = Children::default();
        let branch_of = profile.down_stacks(|node, parent| {
            let mut step = |parent: Option<usize>, function, line: Option<SourceLine>| {
                children.of(parent, function, || {
                    branches.push(Branch {
                        function,
                        parent,
                        own: 0.0,
                        total: 0.0,
                        line: line.filter(|&it| is_drawn(it)),
                    });
                    branches.len() - 1
                })
            };
            let location = &profile[profile[node].location];
            let inlined = location.inlined.iter().rev().filter(|it| it.source.is_some_and(&is_drawn));
            let outer = step(parent, location.function, location.source);
            inlined.fold(outer, |caller, it| step(Some(caller), it.function, it.source))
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
        let mut children = Children::default();
        let mut merged_into: Vec<Option<usize>> = Vec::with_capacity(self.branches.len());
        for &Branch { function, parent, own, total, .. } in &self.branches {
            let parent = parent.and_then(|parent| merged_into[parent]);
            merged_into.push((parent.is_some() || function == root).then(|| {
                let at = children.of(parent, function, || branches.len());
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
        // By branch, after a place for the roots: its first child, and its next sibling.
        let (mut first, mut next) = (vec![None; self.branches.len() + 1], vec![None; self.branches.len()]);
        for (index, branch) in
            self.branches.iter().enumerate().rev().filter(|(_, b)| b.total >= minimum && b.total != 0.0)
        {
            next[index] = first[branch.parent.map_or(0, |parent| parent + 1)].replace(index as u32);
        }
        let (mut pending, mut order) = (Vec::<(usize, usize)>::new(), Vec::new());
        let add_children = |pending: &mut Vec<(usize, usize)>, depth: usize, place: usize| {
            let start = pending.len();
            pending.extend(std::iter::successors(first[place], |&it| next[it as usize]).map(|it| (depth, it as usize)));
            pending[start..].sort_by(|a, b| self.branches[a.1].total.total_cmp(&self.branches[b.1].total));
        };
        add_children(&mut pending, 0, 0);
        while let Some((depth, index)) = pending.pop() {
            order.push((depth, &self.branches[index]));
            add_children(&mut pending, depth + 1, index + 1);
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
