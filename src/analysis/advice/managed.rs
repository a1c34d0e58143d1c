//! Causes that only a runtime has, and each language's own remedies for the others.

use super::blame::{self, SMALLEST_SHARE};
use super::habits;
use super::library::FORMAT_LESS;
use super::rule::{Advice, Evidence, Kind, Remedy, whole_percent};
use super::small_io::ASK_ONCE;
use crate::analysis::costs::Amounts;
use crate::analysis::names::vocabulary::Name;
use crate::model::language::Chore;
use crate::model::language::Language::{self, Go, Java, JavaScript, Python};

const INTERPRETED_SHARE: f64 = 0.5;
const MEMORY: &str = "That takes more memory.";
const KEEP_STACKS: Remedy = (
    "A new goroutine's stack is copied each time that it doubles. Let a pool of goroutines keep their stacks, recurse less deeply, or keep large arrays out of the frames.",
    "Idle goroutines hold their stacks until a collection shrinks them.",
);

fn remedy_in(language: Language, kind: Kind) -> Option<&'static str> {
    Some(match (kind, language) {
        (Kind::GarbageCollection, Python) => {
            "Keep fewer container objects alive (use tuples, __slots__ or arrays), or call gc.freeze() or raise gc.set_threshold() around the phase that builds them."
        }
        (Kind::GarbageCollection, JavaScript) => {
            "Make fewer objects, arrays, closures and strings in the hot loop, or keep them in typed arrays. Raising --max-semi-space-size makes collections rarer."
        }
        (Kind::GarbageCollection, Java) => {
            "Make fewer objects in the hot loop: use primitives for boxes, a StringBuilder for +, and presized collections. A larger -Xms makes collections rarer."
        }
        (Kind::GarbageCollection, Go) => {
            "Allocate less in the hot loop: give slices and maps a capacity, reuse buffers, and store values and not pointers. A higher GOGC makes collections rarer."
        }
        (Kind::Superlinear, Python) => {
            "Stop going through everything for each item: use a set or dict for `in` and index, a deque for pop(0), and collect pieces in a list to join once."
        }
        (Kind::Superlinear, JavaScript) => {
            "Stop going through everything for each item: use a Set or Map for includes and indexOf, an index or a queue for shift, and push for concat or a spread."
        }
        (Kind::Superlinear, Java) => {
            "Stop going through everything for each item: use a HashSet or HashMap for contains, an ArrayDeque for remove(0), and a StringBuilder for +=."
        }
        (Kind::Superlinear, Go) => {
            "Stop going through everything for each item: use a map for a search, an index for removing from the front, and a strings.Builder for +=."
        }
        (Kind::Searching, Python) => "If the line looks through a list for a key, use a set or a dict.",
        (Kind::Searching, JavaScript) => "If the line looks through an array for a key, use a Set or a Map.",
        (Kind::Copying, Python) => {
            "Share what is not changed, or copy only the level that is. Use a memoryview for slices of bytes, and join pieces once in place of +=."
        }
        (Kind::Copying, JavaScript) => {
            "Change the array or object in place, use subarray for slices of buffers, and avoid concat and spreads in a loop."
        }
        (Kind::Copying, Java) => {
            "Presize the collection, use a StringBuilder for +=, or use a view in place of a copy."
        }
        (Kind::Copying, Go) => {
            "Give the slice a capacity, use a strings.Builder for +=, and avoid converting between string and []byte in a loop."
        }
        (Kind::Allocation, Python) => "Reuse large buffers (bytearray, readinto, out=) in place of making new ones.",
        (Kind::Allocation, JavaScript) => {
            "Reuse arrays and maps across iterations. Make or copy an object with a literal or a spread, and not from property descriptors."
        }
        (Kind::Allocation, Java) => "Reuse arrays and builders across iterations, and presize them.",
        (Kind::Allocation, Go) => {
            "Give slices and maps a capacity, reuse buffers or use a sync.Pool. `go build -gcflags=-m` shows which values escape to the heap."
        }
        (Kind::Hashing, Python) => {
            "Make __hash__ and __eq__ cheap, and make different keys hash differently. Keep the hash of an object that does not change."
        }
        (Kind::Hashing, JavaScript) => {
            "Make different keys hash differently, look each key up once, or use an array where the keys are small numbers."
        }
        (Kind::Hashing, Java) => {
            "Make hashCode cheap and well spread, presize the map, look each key up once (computeIfAbsent), or use an array for small numbers."
        }
        (Kind::SmallIo, Python) => {
            "Read and write whole blocks, leave the file buffered, and do not flush after each item."
        }
        (Kind::SmallIo, JavaScript) => "Collect the pieces and write them together, or read a whole block at once.",
        (Kind::SmallIo, Java) => {
            "Wrap the stream in a BufferedInputStream, BufferedOutputStream or BufferedWriter, and do not flush after each item."
        }
        (Kind::SmallIo, Go) => "Wrap the file in a bufio.Reader or bufio.Writer, and flush once.",
        (Kind::Vectorize, Go) => {
            "Go's compiler does not vectorise. Unroll the loop with several accumulators, or use a library that has it in assembly."
        }
        _ => return None,
    })
}

pub fn garbage_collection(evidence: &Evidence<'_>) -> Option<Advice> {
    let remedy = ("Allocate less.", MEMORY);
    chore(evidence, (Chore::GarbageCollection, "garbage collection"), Kind::GarbageCollection, remedy)
}

pub fn stack_growth(evidence: &Evidence<'_>) -> Option<Advice> {
    chore(evidence, (Chore::StackGrowth, "the growth of goroutines' stacks"), Kind::Allocation, KEEP_STACKS)
}

fn chore(evidence: &Evidence<'_>, (chore, what): (Chore, &str), kind: Kind, remedy: Remedy) -> Option<Advice> {
    let (costs, tree) = (evidence.costs, evidence.tree);
    let (mut stacks, importing) = (tree.within(|name| name.is(chore)), tree.within(|name| name.is(Chore::Import)));
    stacks.iter_mut().zip(importing).for_each(|(here, is_importing)| *here &= !is_importing);
    let cost =
        Some(costs.sum_where(|node| stacks[node.index()])).filter(|&cost| costs.share(cost) >= SMALLEST_SHARE)?;
    let spots = blame::spots(evidence, &stacks, |charge| charge.blamed);
    if spots.iter().map(|(_, cost)| cost).sum::<f64>() >= 0.5 * cost {
        return blame::at_spots(evidence, kind, stacks, &spots, what, remedy);
    }
    let spent = tree.charges.iter().map(|it| (tree.branches[it.blamed.branch].routine, it.cost));
    let share = costs.share(cost);
    let evidence_with = |rest: &str| format!("{} of the profile is {what}. {rest}", whole_percent(share));
    let Some((routine, _)) = spent.largest() else {
        let collector = costs.profile.function_at(costs.profile.node_ids().find(|node| stacks[node.index()])?);
        let text = evidence_with("No sample is in your own code, so what causes it is unknown.");
        return Some(Advice { stacks, ..Advice::new(kind, collector, share, text, remedy) });
    };
    let text = evidence_with("It runs apart from the code that causes it, so this is only your costliest function.");
    let (function, under) = (tree.routines[routine].function, costs.share(tree.cost_under(&[routine])));
    // `translate` adds a collector's share to all advice.
    let reach = if chore == Chore::GarbageCollection { under } else { under + share };
    Some(Advice {
        line: tree.routines[routine].line,
        reach,
        stacks,
        ..Advice::new(kind, function, share, text, remedy)
    })
}

/// A dict or a set compares keys only where their hashes are equal, so much time in `__eq__` means that many are.
pub fn collisions(evidence: &Evidence<'_>) -> Option<Advice> {
    let (tree, is_scanning) = (evidence.tree, evidence.tree.within(Name::scans_a_list));
    let (mut stacks, mut spots) = (vec![false; is_scanning.len()], Vec::new());
    for (charge, leaf) in
        tree.charges.iter().filter_map(|it| Some((it, it.leaf?.index()))).filter(|it| !is_scanning[it.1])
    {
        let comparison = tree.outwards(charge.spent).filter(|it| tree.name(it.branch).last() == "__eq__").last();
        let Some(caller) = comparison.and_then(|it| tree.branches[it.branch].caller) else { continue };
        let code = tree.source_at(caller).map_or("", |(body, line)| body.code(line));
        let holds = |texts: &[&str]| texts.iter().any(|text| code.contains(text));
        stacks[leaf] = holds(&["[", " in ", ".get(", ".add(", ".setdefault("]) && !holds(&["==", "!=", "sort", "heap"]);
        spots.extend(stacks[leaf].then_some((caller, charge.cost)));
    }
    let (what, remedy) =
        ("in `__eq__`, for lookups of keys whose hashes are equal", ("", "Equal objects must keep equal hashes."));
    blame::at_spots(evidence, Kind::Hashing, stacks, &spots, what, remedy).filter(|it| it.share >= SMALLEST_SHARE)
}

/// For the time in the user's own Python statements, where no `other` advice explains most of it.
pub fn interpreted(evidence: &Evidence<'_>, other: &[Advice]) -> Option<Advice> {
    let (profile, tree) = (evidence.costs.profile, evidence.tree);
    let is_statement =
        |node| profile[profile.function_at(node)].language == Some(Python) && tree.ends_in_own_code(node);
    let remedy = (
        "Run fewer statements: do the work on whole strings, arrays or sets with built-ins or NumPy, take what does not change out of the loop, or keep results that are asked for again (functools.cache).",
        "Whole-array code takes more memory, and kept results must stay true.",
    );
    let advice = blame::on_stacks(
        evidence,
        Kind::InterpreterBound,
        profile.node_ids().map(is_statement).collect(),
        "in your own Python statements",
        remedy,
    )?;
    let is_focused = advice.spots.first().is_some_and(|(_, share)| *share >= SMALLEST_SHARE);
    (advice.share >= INTERPRETED_SHARE && is_focused && other.iter().all(|it| it.share < INTERPRETED_SHARE))
        .then_some(advice)
}

/// Puts advice in the terms of the language that it is about.
pub fn translate(evidence: &Evidence<'_>, advice: &mut Advice) {
    let Some(language) = evidence.costs.profile[advice.function].language else { return };
    let is_specific = habits::is_cure(advice.remedy) || [FORMAT_LESS, ASK_ONCE, KEEP_STACKS].contains(&advice.remedy);
    if let Some(remedy) = remedy_in(language, advice.kind).filter(|_| !is_specific) {
        advice.remedy.0 = remedy;
    } else if advice.kind == Kind::FlatProfile {
        advice.remedy =
            ("Look in the call tree for work to avoid altogether.", "Many small changes make the code harder to read.");
    }
    advice.reach = (advice.reach + evidence.service_share()).min(1.0);
    let by_text = evidence.costs.sum_where(|node| advice.is_about(node) && evidence.tree.built_ins.contains_key(&node));
    if matches!(advice.kind, Kind::Copying | Kind::Searching) && evidence.costs.share(by_text) > 0.5 * advice.share {
        advice.evidence += " V8 counts a built-in as the line that calls it, so this goes by the line's text.";
    }
}
