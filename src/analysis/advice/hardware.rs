//! Waiting for memory, and mispredicted branches.
//!
//! A simulator's misses alone prove nothing: real prefetchers and predictors are better than its own. A cause is
//! confirmed only if the code is also slow per instruction, and its time per event is one that such events have.

use std::ops::RangeInclusive;

use super::hot_code::Region;
use super::rule::{Advice, Advised, Confidence, Dropped, Evidence, Kind, whole_percent};
use crate::analysis::costs::counts::Counts;
use crate::analysis::machine_code::loops::{Pattern, index_of};
use crate::model::code::{Flow, Operation};
use crate::model::pace::Pace;
use crate::model::units::{Unit, significant};

/// Healthy loops take 0.2 to 0.75 cycles an instruction.
const STALLED_CYCLES_PER_INSTRUCTION: f64 = 1.05;
/// Less data than this comes from a cache, and a loop that is slow over it goes through it too often.
const FITS_IN_CACHE: u64 = 16 << 20;
/// The most time that one miss can explain, in loads from this machine's memory: with a page walk, and in a stream
/// that the prefetcher follows. And in cycles, from an outer cache.
const LOADS_PER_MISS: f64 = 5.0;
const LOADS_PER_STREAMED_MISS: f64 = 0.3;
const CYCLES_PER_L1_MISS: f64 = 75.0;
/// A real misprediction costs 15 to 20 cycles. If there is less time than that for each simulated one, the real
/// predictor learnt the pattern; if far more, something else takes the time.
const CYCLES_PER_MISPREDICT: RangeInclusive<f64> = 12.0..=135.0;
/// In a longer loop, one hot instruction does not tell the cause.
const LONGEST_SIMPLE_LOOP: usize = 40;

/// Of a loop's samples, a third to a half arrive right after a branch on random data, and a tenth or less after a learnt one.
const SHARE_AFTER_MISPREDICTS: f64 = 0.18;

/// Where the data's size is unknown, a load must have this much of its loop. One that misses has three quarters or
/// more, while one that hits overlaps with the work around it.
const SHARE_OF_A_STALLED_LOAD: f64 = 0.65;
const SMALL_PAGE: u64 = 4 << 10;

/// A remedy's first part, with huge pages if `$is_offered`.
macro_rules! or_huge_pages {
    ($is_offered:expr, $cure:literal) => {
        if $is_offered {
            concat!(
                $cure,
                " Scattered reads also gain from huge pages: call `madvise(MADV_HUGEPAGE)` on the data before filling it, or try GLIBC_TUNABLES=glibc.malloc.hugetlb=1."
            )
        } else {
            $cure
        }
    };
}

/// Adds advice and refuted suspicions. True if a cause was confirmed.
pub fn judge(evidence: &Evidence<'_>, region: &Region<'_>, advised: &mut Advised) -> bool {
    let nanoseconds = region.cost * evidence.nanoseconds_per_unit().unwrap_or(1.0);
    let counted = evidence.counts.zip(region.counts(evidence));
    let loads = Loads::of(evidence, region);
    let is_dominant = region.is_dominant(evidence);
    let branch = unpredictable_branch(region).filter(|_| is_dominant);
    let mut conclude = |advice: Option<Advice>, is_suspected: bool, verdict: Option<(bool, String)>| {
        let Some(mut advice) = advice else { return false };
        match verdict {
            Some((true, figures)) => {
                advice.confidence = Confidence::Confirmed;
                advice.evidence = format!("{figures} {}", advice.evidence);
            }
            Some((false, why)) if is_suspected => {
                advised.dropped.push(Dropped { kind: advice.kind, function: advice.function, why });
                return false;
            }
            _ if !is_suspected => return false,
            _ => {}
        }
        let is_confirmed = advice.confidence == Confidence::Confirmed;
        advised.advice.push(advice);
        is_confirmed
    };

    let verdict = counted.filter(|(table, _)| table.has_branches).map(|(table, counts)| {
        let (fits, figures) = mispredicts(evidence.pace, &counts, nanoseconds, table.is_measured);
        // A busy machine can slow a well-predicted loop until its figures fit. It cannot move the samples.
        (fits && (table.is_measured || share_after_branches(region) >= SHARE_AFTER_MISPREDICTS), figures)
    });
    let most_missed = counted.filter(|(table, _)| table.by_address && !table.is_measured).and_then(|(table, _)| {
        let branches = region.members.iter().filter(|&&at| matches!(region.annotated.code[at].flow, Flow::Branch(_)));
        branches.copied().max_by_key(|&index| region.counts_at(evidence, table, index).mispredicts as u64)
    });
    let at = most_missed.or(branch).or(region.hottest(&region.members));
    let is_branch = conclude(at.map(|at| branch_advice(evidence, region, at)), branch.is_some(), verdict);

    // The samples of a mispredicted loop fall on whatever starts a block, often a harmless load.
    let loads = loads.filter(|loads| !(is_branch && loads.pattern == Some(Pattern::Sequential)));
    let verdict = loads.as_ref().zip(counted.filter(|(table, _)| table.has_cache));
    let verdict = verdict
        .map(|(loads, (table, counts))| misses(evidence.pace, &counts, nanoseconds, loads.pattern, table.is_measured));
    let is_suspected = is_dominant && loads.as_ref().is_some_and(|loads| loads.may_miss_the_caches(evidence, region));
    conclude(loads.map(|loads| loads.advice(evidence, region)), is_suspected, verdict) || is_branch
}

fn stalls(pace: &Pace, counts: &Counts, nanoseconds: f64) -> (bool, String) {
    if counts.instructions == 0.0 {
        return (true, String::new());
    }
    let each = nanoseconds / counts.instructions;
    (each >= STALLED_CYCLES_PER_INSTRUCTION * pace.cycle_ns, format!("{} ns per instruction; ", significant(each, 2)))
}

fn source(is_measured: bool) -> &'static str {
    if is_measured { "measured" } else { "simulated" }
}

fn misses(
    pace: &Pace,
    counts: &Counts,
    nanoseconds: f64,
    pattern: Option<Pattern>,
    is_measured: bool,
) -> (bool, String) {
    let (is_slow, speed) = stalls(pace, counts, nanoseconds);
    let (far, near) = if pattern == Some(Pattern::Sequential) {
        (LOADS_PER_STREAMED_MISS * pace.memory_ns(), CYCLES_PER_L1_MISS / 2.0 * pace.cycle_ns)
    } else {
        (LOADS_PER_MISS * pace.memory_ns(), CYCLES_PER_L1_MISS * pace.cycle_ns)
    };
    let explained = counts.ll_misses * far + (counts.l1_misses - counts.ll_misses).max(0.0) * near;
    let (l1, ll) = (Unit::Count.show(counts.l1_misses.max(counts.ll_misses)), Unit::Count.show(counts.ll_misses));
    let figures = format!(
        "{speed}{l1} {} L1 misses, {ll} of them last-level, in {}.",
        source(is_measured),
        Unit::Nanoseconds.show(nanoseconds)
    );
    (is_slow && explained >= 0.5 * nanoseconds, figures)
}

fn mispredicts(pace: &Pace, counts: &Counts, nanoseconds: f64, is_measured: bool) -> (bool, String) {
    let (is_slow, speed) = stalls(pace, counts, nanoseconds);
    let each = nanoseconds / pace.cycle_ns / counts.mispredicts;
    let is_plausible = CYCLES_PER_MISPREDICT.contains(&each) || (is_measured && each < *CYCLES_PER_MISPREDICT.end());
    let rate = if counts.branches > 0.0 {
        format!(" ({} of branches)", whole_percent(counts.mispredicts / counts.branches))
    } else {
        String::new()
    };
    let figures = format!(
        "{speed}{} {} mispredictions{rate} in {}.",
        Unit::Count.show(counts.mispredicts),
        source(is_measured),
        Unit::Nanoseconds.show(nanoseconds)
    );
    ((is_slow || is_measured) && is_plausible, figures)
}

/// The loads on which much of a region's time falls.
struct Loads {
    hottest: usize,
    share: f64,
    pattern: Option<Pattern>,
    /// How far apart the addresses lay in sampled registers.
    span: Option<u64>,
}

impl Loads {
    fn of(evidence: &Evidence<'_>, region: &Region<'_>) -> Option<Self> {
        let annotated = region.annotated;
        let stack_pointer = annotated.elf.arch?.stack_pointer();
        let may_miss = |&index: &usize| {
            let instruction = &annotated.code[index];
            let is_no_plain_load =
                matches!(instruction.operation, Operation::Divide | Operation::Atomic | Operation::Prefetch)
                    || instruction.flow != Flow::Next;
            let is_far =
                instruction.memory.is_some_and(|access| access.registers().any(|register| register != stack_pointer));
            annotated.cost[index] > 0.0
                && is_far
                && !is_no_plain_load
                && region.cycle.pattern(index) != Some(Pattern::Fixed)
        };
        let accesses: Vec<usize> = region.members.iter().copied().filter(may_miss).collect();
        let hottest = region.hottest(&accesses)?;
        // A third of all instructions touch memory, so in long code only a concentration means anything.
        let counted = if region.members.len() <= LONGEST_SIMPLE_LOOP {
            region.cost_of(&accesses)
        } else {
            annotated.cost[hottest]
        };
        let pattern = region.cycle.pattern(hottest);
        let is_marked = counted >= 0.4 * region.cost || evidence.costs.share(annotated.cost[hottest]) >= 0.15;
        is_marked.then(|| Self {
            hottest,
            share: annotated.cost[hottest] / region.cost,
            pattern,
            span: annotated.span(evidence.costs, Some(&region.cycle), hottest),
        })
    }

    fn data_bytes(&self, evidence: &Evidence<'_>) -> Option<u64> {
        self.span.or(evidence.usage.map(|usage| usage.peak_rss_bytes))
    }

    fn may_miss_the_caches(&self, evidence: &Evidence<'_>, region: &Region<'_>) -> bool {
        // A store, or the load of a chase, can have most of a loop's samples even in the nearest cache.
        let stores = region.annotated.code[self.hottest].memory.is_some_and(|access| access.stores);
        let stalls = self.share >= SHARE_OF_A_STALLED_LOAD && !stores && self.pattern != Some(Pattern::PointerChase);
        self.data_bytes(evidence).map_or(stalls, |bytes| bytes > FITS_IN_CACHE)
    }

    /// Each small page faults once, so the faults tell whether most of the data can have been in huge ones.
    fn is_in_small_pages(&self, evidence: &Evidence<'_>) -> bool {
        evidence.usage.zip(self.data_bytes(evidence)).is_some_and(|(usage, data)| {
            let in_huge_pages = usage.peak_rss_bytes.saturating_sub(usage.minor_faults.saturating_mul(SMALL_PAGE));
            data > FITS_IN_CACHE && in_huge_pages < data.min(usage.peak_rss_bytes) / 2
        })
    }

    /// For a loop that reads in order: whether it is given short blocks from all over the data, and no one long array.
    fn starts_all_over(&self, evidence: &Evidence<'_>, region: &Region<'_>) -> bool {
        let snapshots = region.annotated.registers_after(evidence.costs, self.hottest);
        let is_kept = |&register: &u8| region.cycle.instructions().all(|(_, it)| !it.writes.has(register));
        let access = region.annotated.code[self.hottest].memory.unwrap_or_default();
        // The block's start or its end stays in a register, close to the address that is read.
        (0..32).filter(is_kept).any(|register| {
            let is_close = |at: &[u64; 32]| at[usize::from(register)].abs_diff(access.address(at)) <= 2 * SMALL_PAGE;
            !snapshots.is_empty() && snapshots.iter().all(is_close)
        })
    }

    fn advice(&self, evidence: &Evidence<'_>, region: &Region<'_>) -> Advice {
        let stride = region.cycle.stride(self.hottest);
        let how = match (self.pattern, stride) {
            (Some(Pattern::PointerChase), _) => " Its address comes from the previous iteration's load.".into(),
            (Some(Pattern::Indexed), _) => " Its address is computed or loaded anew in each iteration.".into(),
            (Some(Pattern::Strided), Some(stride)) => format!(" It moves {stride} bytes an iteration."),
            (Some(Pattern::Strided), None) => " It moves by a stride known only at run time.".into(),
            (Some(Pattern::Sequential), _) => " It reads in order.".into(),
            _ => String::new(),
        };
        let span = match (self.span, evidence.usage) {
            (Some(span), _) => format!(" Sampled addresses span {}.", Unit::Bytes.show(span as f64)),
            (None, None) => {
                " The capture does not show how large the data is. If it fits in a cache, this does not apply.".into()
            }
            (None, Some(_)) => String::new(),
        };
        // Here the caller chooses the data, so that is where the cure is.
        let is_callers_data = matches!(self.pattern, None | Some(Pattern::Sequential));
        let caller = region.caller(evidence).filter(|_| is_callers_data).unwrap_or_default();
        let text = format!(
            "`{}` has {} of the loop.{how}{span}{caller}",
            region.annotated.text(self.hottest),
            whole_percent(self.share)
        );
        // Go's runtime chooses its own pages.
        let in_small_pages =
            self.is_in_small_pages(evidence) && evidence.costs.profile[region.annotated.function].language.is_none();
        let remedy = match self.pattern {
            Some(Pattern::PointerChase) => (
                or_huge_pages!(
                    in_small_pages,
                    "Store the nodes in an array in the order they are visited, or walk several chains at once so that their misses overlap."
                ),
                "Insertion and removal get dearer, and references may move.",
            ),
            Some(Pattern::Strided) => (
                "Swap the loops or tile them, or split the struct into arrays, so that the inner loop reads adjacent memory.",
                "A new layout can slow other readers; a new order changes floating-point sums.",
            ),
            Some(Pattern::Sequential) => (
                or_huge_pages!(
                    in_small_pages && self.starts_all_over(evidence, region),
                    "If each call starts on cold data, prefetch the whole of the next block in the caller. Otherwise read fewer bytes: narrower types, or one pass for several."
                ),
                "Prefetches waste bandwidth when the data is cached or goes unused; narrower types lose precision.",
            ),
            _ => (
                or_huge_pages!(
                    in_small_pages,
                    "Prefetch a few accesses ahead, sort or batch the accesses by address, or shrink the table."
                ),
                "Sorting and prefetching add instructions, and lose when the table fits in cache.",
            ),
        };
        Advice { pattern: self.pattern, ..region.suspect(evidence, Kind::MemoryBound, &[self.hottest], text, remedy) }
    }
}

/// A branch within a loop, right after which many samples arrive. The time lost to a misprediction is charged to
/// the first instruction after it; cost on the jump itself means nothing, and every loop's header gets samples.
fn unpredictable_branch(region: &Region<'_>) -> Option<usize> {
    let cycle = Some(&region.cycle).filter(|cycle| cycle.body.len() <= LONGEST_SIMPLE_LOOP)?;
    let arrivals = |start: usize| if start == cycle.body[0] { 0.0 } else { region.annotated.arrivals[start] };
    region.members.iter().copied().find(|&index| match *cycle.successors(index) {
        [next, target] => {
            // A branch that always goes one way is predicted, however many samples follow it.
            let goes_both_ways =
                [next, target].iter().all(|&side| region.annotated.arrivals[side] >= 0.05 * region.cost);
            cycle.contains(next)
                && cycle.contains(target)
                && goes_both_ways
                && arrivals(next) + arrivals(target) >= 0.25 * region.cost
        }
        _ => false,
    })
}

/// The share of samples on the first instruction after any conditional branch, the loop's header apart.
fn share_after_branches(region: &Region<'_>) -> f64 {
    let (annotated, header) = (region.annotated, region.cycle.body[0]);
    let sides = region.members.iter().flat_map(|&index| match annotated.code[index].flow {
        Flow::Branch(target) => [Some(index + 1), index_of(&annotated.code, target)],
        _ => [None, None],
    });
    let starts: std::collections::BTreeSet<usize> = sides.flatten().filter(|&start| start != header).collect();
    starts.iter().filter_map(|&start| annotated.arrivals.get(start)).sum::<f64>() / region.cost
}

fn branch_advice(evidence: &Evidence<'_>, region: &Region<'_>, at: usize) -> Advice {
    let annotated = region.annotated;
    let sides = matches!(annotated.code[at].flow, Flow::Branch(_)).then(|| region.cycle.successors(at));
    let arrived = sides.map(|sides| sides.iter().map(|&side| annotated.arrivals[side]).sum::<f64>() / region.cost);
    let text = arrived.map(|share| {
        format!("{} of the loop's samples arrive right after `{}`.", whole_percent(share), annotated.text(at))
    });
    let remedy = (
        "Make the choice without a branch (arithmetic, a conditional move, a table), or sort or partition the data first.",
        "Branchless code always does both sides' work, and loses on predictable data.",
    );
    // The comparison before a jump is on the same line, and more often sampled.
    region.suspect(evidence, Kind::BranchMispredict, &[at.saturating_sub(1), at], text.unwrap_or_default(), remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Per iteration, as measured for loops whose cause is known.
    #[test]
    fn only_the_real_causes_are_confirmed() {
        let chase = Some(Pattern::PointerChase);
        let stream = Some(Pattern::Sequential);
        for (name, ns, instructions, ll_misses, missed_branches, pattern, expected) in [
            ("chase in 256 MB", 446.0, 6.0, 0.99, 0.0, chase, (true, false)),
            ("chase in 16 KB", 1.45, 6.0, 0.0, 0.0, chase, (false, false)),
            ("vector add in L1", 0.42, 6.0, 0.0, 0.0, stream, (false, false)),
            ("divide", 6.7, 9.0, 0.0, 0.0, stream, (false, false)),
            ("random branch", 5.1, 6.5, 0.0, 0.5, stream, (false, true)),
            ("sorted branch", 0.41, 6.5, 0.0, 0.0, stream, (false, false)),
            ("periodic branch", 0.77, 6.5, 0.0, 0.5, stream, (false, false)),
            ("prefetched stream", 0.6, 4.0, 0.0625, 0.0, stream, (false, false)),
        ] {
            let counts =
                Counts { instructions, l1_misses: ll_misses, ll_misses, branches: 2.0, mispredicts: missed_branches };
            assert_eq!(
                (
                    misses(&Pace::typical(), &counts, ns, pattern, false).0,
                    mispredicts(&Pace::typical(), &counts, ns, false).0
                ),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn hardware_events_confirm_without_an_instruction_count() {
        let counts = Counts { ll_misses: 1.0, ..Counts::default() };
        assert!(
            misses(&Pace::typical(), &counts, 100.0, None, true).0
                && !mispredicts(&Pace::typical(), &counts, 100.0, true).0
        );
    }
}
