//! Whose cost rises faster than the input, from profiles at several sizes.

mod by_calls;
mod by_time;
mod pair;

use super::calls::CallCounts;
use super::own_tree::OwnTree;
use super::own_tree::parts::Routine;
pub use pair::{Both, Pair, Rise, sum};

/// Costliest first. `counts` are those at the smaller size and at the larger.
pub fn rises(tree: &OwnTree<'_>, pair: &Pair<'_>, counts: [&CallCounts; 2]) -> Vec<Rise> {
    let both = |(small, routine): (Option<u64>, &Routine)| Some([small? as f64, routine.calls? as f64]);
    let calls: Vec<Option<Both>> = tree.calls_by_routine(counts[0]).into_iter().zip(&tree.routines).map(both).collect();
    let mut own = pair.by_branch(tree);
    let mut rises = by_calls::rises(tree, pair, &calls, counts, &own);
    for (branch, costs) in own.iter_mut().enumerate() {
        *costs = if rises.iter().any(|rise| rise.members[branch]) { [0.0; 2] } else { *costs };
    }
    rises.extend(by_time::rises(tree, pair, &calls, &own));
    rises.sort_by(|a, b| b.costs[1].total_cmp(&a.costs[1]));
    rises
}
