//! The user's own frames along the costliest path.

use crate::analysis::costs::Amounts;
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::Spot;
use crate::model::profile::SourceLine;

const LONGEST_PATH: usize = 10;

pub struct Frame {
    pub routine: usize,
    pub line: Option<SourceLine>,
    /// With all that it calls.
    pub cost: f64,
}

/// From the outside in. A long path loses its frames after the first.
pub fn hot_path(tree: &OwnTree<'_>) -> Vec<Frame> {
    let (mut path, mut current): (Vec<Frame>, Option<Vec<bool>>) = (Vec::new(), None);
    let is_in = |current: &Option<Vec<bool>>, spot: Option<Spot>| match (current, spot) {
        (Some(current), Some(spot)) => current[spot.branch],
        (current, spot) => current.is_none() && spot.is_none(),
    };
    while tree.costs.profile.calls.has_stacks() && path.len() < 20 * LONGEST_PATH {
        let callees = || tree.branches.iter().filter(|branch| is_in(&current, branch.caller));
        let here = || tree.charges.iter().filter(|charge| is_in(&current, Some(charge.spent)));
        let next = callees().map(|branch| (branch.routine, branch.total)).largest();
        let next = next.filter(|(_, cost)| *cost > here().map(|charge| charge.cost).sum());
        let line = match next {
            Some((next, _)) => {
                let calls = callees().filter(|it| it.routine == next);
                calls.map(|it| (it.caller.and_then(|at| at.line), it.total)).largest()
            }
            None => here().map(|charge| (charge.spent.line, charge.cost)).largest(),
        };
        if let Some(frame) = path.last_mut() {
            frame.line = line.and_then(|(line, _)| line);
        }
        let Some((routine, cost)) = next else { break };
        path.push(Frame { routine, line: None, cost });
        current = Some(tree.branches.iter().map(|it| it.routine == routine && is_in(&current, it.caller)).collect());
    }
    if path.len() > LONGEST_PATH {
        path.drain(1..=path.len() - LONGEST_PATH);
    }
    path
}
