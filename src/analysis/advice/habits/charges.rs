//! Makes advice of the costs that a habit causes.

use crate::analysis::advice::blame::{self, SMALLEST_SHARE};
use crate::analysis::advice::rule::{Advice, Evidence, Kind, Remedy};
use crate::analysis::time::own_tree::parts::{Charge, Spot};

/// Advice on the charges for which `place` names the spot of a habit.
pub fn on_charges(
    evidence: &Evidence<'_>,
    kind: Kind,
    what: &str,
    remedy: Remedy,
    place: impl Fn(&Charge) -> Option<Spot>,
) -> Option<Advice> {
    let stacks = evidence.stacks_of(evidence.tree.charges.iter().filter_map(|charge| place(charge).and(charge.leaf)));
    let spots = blame::spots(evidence, &stacks, |charge| place(charge).unwrap_or(charge.spent));
    blame::at_spots(evidence, kind, stacks, &spots, what, remedy)
}

pub fn is_large(advice: &Advice) -> bool {
    advice.share >= SMALLEST_SHARE
}

/// `stacks` are by node.
pub fn is_among(charge: &Charge, stacks: &[bool]) -> bool {
    charge.leaf.is_some_and(|leaf| stacks[leaf.index()])
}
