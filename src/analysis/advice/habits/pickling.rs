//! Sending large arguments or results between Python's processes.

use super::charges::{is_among, is_large, on_charges};
use super::known::PICKLING;
use crate::analysis::advice::rule::{Advice, Evidence, Kind, Remedy};

pub const SEND_ONCE: Remedy = (
    "Give what all tasks share to each worker once (the pool's `initializer`, or a global that a fork inherits). Send small arguments and results, in larger chunks.",
    "The workers then do not see later changes to it.",
);

pub fn advise(evidence: &Evidence<'_>) -> Option<Advice> {
    let stacks: Vec<_> = PICKLING.iter().filter_map(|it| it.stacks(evidence)).collect();
    let place = |charge: &_| stacks.iter().any(|it| is_among(charge, it)).then_some(charge.spent);
    let what = "pickling and unpickling what is sent between processes";
    on_charges(evidence, Kind::Copying, what, SEND_ONCE, place).filter(is_large)
}
