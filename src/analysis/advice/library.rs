//! Causes that the functions on a stack show: allocation, copying, searching, hashing and regular expressions.

use super::blame::{self, SMALLEST_SHARE};
use super::rule::{Advice, Evidence, Kind, Remedy};
use crate::analysis::costs::calls::call_count;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::time::own_tree::parts::Charge;
use crate::model::units::Unit;

struct Rule {
    kind: Kind,
    does_it: fn(&Name) -> bool,
    what: &'static str,
    remedy: Remedy,
}

pub const SEARCH_REMEDY: Remedy = (
    "If the line looks through a list for a key, use a hash map, or intern the keys as numbers. If it sorts, compare a number made from each key.",
    "A map takes memory, and has no order.",
);

pub const FORMAT_LESS: Remedy = (
    "If the string is only a key or is compared, use the values themselves. Otherwise write into one buffer that is reused, or keep the string.",
    "The values then need their own hash and equality.",
);

/// A stack counts for the first rule that it fits: a map's comparisons are hashing, and a copy while growing is allocation.
const RULES: [Rule; 6] = [
    Rule {
        kind: Kind::Regex,
        does_it: Name::matches_a_pattern,
        what: "matching regular expressions",
        remedy: (
            "Look for a pattern that backtracks, or that is tried from every position, and anchor or rewrite it. For a simple one, use plain string functions.",
            "The new form must accept exactly the same texts.",
        ),
    },
    Rule {
        kind: Kind::Hashing,
        does_it: Name::hashes,
        what: "hashing keys and looking them up",
        remedy: (
            "Use an array where the keys are small numbers, look each key up once, reserve the table's size, or use a faster hash that spreads these keys well.",
            "A fast hash is open to crafted keys, and an array is as large as the range of its keys.",
        ),
    },
    Rule {
        kind: Kind::Allocation,
        does_it: Name::formats,
        what: "printing values into new strings",
        remedy: FORMAT_LESS,
    },
    Rule {
        kind: Kind::Allocation,
        does_it: Name::allocates,
        what: "in the allocator",
        remedy: (
            "Reuse buffers across iterations, reserve capacity up front, keep small values on the stack, or use an arena.",
            "Reused memory stays resident, and ownership gets harder.",
        ),
    },
    Rule {
        kind: Kind::Copying,
        does_it: Name::copies,
        what: "copying memory",
        remedy: (
            "Borrow, move or swap instead of copying. If a container shifts its elements, change the container.",
            "Shared data needs a clear owner and lifetime.",
        ),
    },
    Rule { kind: Kind::Searching, does_it: Name::searches, what: "comparing keys", remedy: SEARCH_REMEDY },
];

pub fn advise(evidence: &Evidence<'_>) -> Vec<Advice> {
    let mut is_taken = vec![false; evidence.costs.profile.nodes.len()];
    let apply = |rule: &Rule| {
        let mut stacks = evidence.tree.within(rule.does_it);
        stacks.iter_mut().zip(&is_taken).for_each(|(here, is_taken)| *here &= !is_taken);
        let mut advice = judge(evidence, rule, stacks)?;
        is_taken.iter_mut().zip(&advice.stacks).for_each(|(is_taken, here)| *is_taken |= here);
        advice.evidence += &calls(evidence, rule, &advice).unwrap_or_default();
        Some(advice)
    };
    RULES.iter().filter_map(apply).collect()
}

fn judge(evidence: &Evidence<'_>, rule: &Rule, stacks: Vec<bool>) -> Option<Advice> {
    let (costs, tree) = (evidence.costs, evidence.tree);
    if costs.share(costs.sum_where(|node| stacks[node.index()])) < SMALLEST_SHARE {
        return None;
    }
    // The user's own allocator is not the place.
    let is_doing_it = |branch: usize| (rule.does_it)(tree.name(branch));
    let user = |charge: &Charge| {
        tree.outwards(tree.beyond_protocols(charge.blamed)).find(|it| !is_doing_it(it.branch)).unwrap_or(charge.blamed)
    };
    let spots = blame::gathered(evidence, blame::spots(evidence, &stacks, user));
    blame::at_spots(evidence, rule.kind, stacks, &spots, rule.what, rule.remedy)
}

/// Exact calls give a cost for each. They confirm nothing, as no count could have shown the time to be elsewhere.
fn calls(evidence: &Evidence<'_>, rule: &Rule, advice: &Advice) -> Option<String> {
    let (counted, functions) = evidence.calls.map(|counted| (counted, &counted.profile.functions))?;
    let (noun, is_counted): (&str, fn(&Name) -> bool) = match rule.kind {
        Kind::Allocation if rule.remedy != FORMAT_LESS => ("allocations", Name::gives_memory),
        Kind::Copying => ("copies", Name::copies),
        Kind::Searching => ("comparisons", Name::compares),
        _ => return None,
    };
    let marked: Vec<bool> = functions.iter().map(|function| is_counted(&Name::of(&function.name))).collect();
    let calls = Some(call_count(counted, &marked) as f64).filter(|&calls| calls > 0.0)?;
    let each = advice.share * evidence.costs.total * evidence.nanoseconds_per_unit()? / calls;
    Some(format!(" {} {noun}, at {} each.", Unit::Count.show(calls), Unit::Nanoseconds.show(each)))
}
