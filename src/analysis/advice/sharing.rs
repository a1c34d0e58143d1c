//! Which bytes each thread writes, from sampled registers. Threads that write one cache line take it from each other.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::blame::on_stacks;
use super::rule::{Advice, Evidence, Kind};
use crate::binary::data::Data;
use crate::binary::{decode, names};
use crate::model::code::{Access, Flow, Instruction, Operation};
use crate::model::profile::{LocationId, ModuleId, NodeId, RegisterEvidence};

const LINE: u64 = 64;
/// Outside this lie the offsets of thread-local variables, which look like addresses.
const MAPPED: Range<u64> = 4096..1 << 48;

/// What one thread was seen to write with one instruction.
struct Writes {
    module: ModuleId,
    instruction: u64,
    /// The instructions that always run with it.
    block: Range<u64>,
    load_bias: u64,
    tid: u32,
    size: u64,
    addresses: Vec<u64>,
}

impl Writes {
    /// The addresses that it keeps coming back to. Nothing if it roams, as a few samples then show too little.
    fn haunts(&self) -> Vec<u64> {
        let distinct = self.addresses.iter().copied().sorted_unstable().dedup().collect_vec();
        if self.addresses.len() >= 3 && 2 * distinct.len() <= self.addresses.len() { distinct } else { Vec::new() }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.addresses
            .iter()
            .any(|own| other.addresses.iter().any(|it| *own < it + other.size && *it < own + self.size))
    }
}

/// What a thread was seen to share with another.
#[derive(Clone, Copy)]
enum Sharing {
    Nothing,
    Unknown,
    /// A cache line, at these addresses, and none of its bytes.
    Line([u64; 2]),
    Bytes,
}

pub struct Sharings(Vec<(Writes, Sharing)>);

/// The stores whose address the registers at `code[at]` still tell, or tell already, and the extent of their block.
fn stores_around(code: &[Instruction], at: usize) -> (Vec<(u64, Access)>, Range<u64>) {
    let targets = decode::jump_targets(code);
    // A sample lands just after a slow atomic, wherever else that place can be reached from.
    let follows = |index: &usize| {
        let before = &code[index - 1];
        before.flow == Flow::Next && (!targets.contains(&code[*index].address) || before.operation == Operation::Atomic)
    };
    let first = at - (1..=at).rev().take_while(follows).count();
    let last = at + (at + 1..code.len()).take_while(follows).count();
    let store = |index: usize| {
        let between = if index < at { &code[index..at] } else { &code[at..index] };
        let is_kept = |register| register < 32 && !between.iter().any(|it| it.writes.has(register));
        let access = code[index].memory.filter(|it| it.stores && it.registers().all(is_kept))?;
        Some((code[index].address, access))
    };
    ((first..=last).filter_map(store).collect(), code[first].address..code[last].address + 1)
}

fn writes_at(evidence: &Evidence<'_>, seen: &RegisterEvidence) -> Option<Vec<Writes>> {
    let profile = evidence.costs.profile;
    let (location, mut all) = (&profile[seen.location], Vec::new());
    let (module, range) = (profile[location.function].module, profile[location.function].range.as_ref()?);
    let code = decode::instructions((evidence.binary)(module)?, range);
    let (stores, block) = stores_around(&code, code.iter().position(|it| Some(it.address) == location.address)?);
    for (instruction, access) in stores {
        let bias = if access.registers().next().is_none() { seen.load_bias } else { 0 };
        for (tid, snapshots) in &seen.by_thread {
            let addresses =
                snapshots.iter().map(|registers| access.address(registers)).filter(|it| MAPPED.contains(it));
            all.push(Writes {
                module,
                instruction,
                block: block.clone(),
                load_bias: seen.load_bias,
                tid: *tid,
                size: access.size.into(),
                addresses: addresses.map(|address| address.wrapping_add(bias) % MAPPED.end).collect(),
            });
        }
    }
    Some(all)
}

impl Sharings {
    pub fn of(evidence: &Evidence<'_>) -> Self {
        let profile = evidence.costs.profile;
        let per_thread = profile.registers.iter().filter(|seen| !seen.by_thread.is_empty());
        let place = |it: &Writes| (it.module, it.instruction, it.tid);
        let by_place = per_thread.filter_map(|seen| writes_at(evidence, seen)).flatten().into_grouping_map_by(place);
        let merged = by_place.reduce(|a, _, b| Writes { addresses: [a.addresses, b.addresses].concat(), ..a });
        let writes = merged.into_values().sorted_by_key(place).collect_vec();
        // Each thread's process, and its first and last sample.
        let mut lives: FxHashMap<u32, (u32, u64, u64)> = FxHashMap::default();
        for sample in evidence.costs.series.samples.iter().filter(|_| !writes.is_empty()) {
            let thread = &profile[sample.thread];
            let (_, first, last) = lives.entry(thread.tid).or_insert((thread.pid, sample.time, sample.time));
            (*first, *last) = (sample.time.min(*first), sample.time.max(*last));
        }
        let share_a_process = |own: u32, other: u32| lives.get(&own).map(|it| it.0) == lives.get(&other).map(|it| it.0);
        let are_rivals = |own: u32, other: u32| {
            lives.get(&own).zip(lives.get(&other)).is_some_and(|(a, b)| {
                own != other && a.0 == b.0 && 2 * a.2.min(b.2).saturating_sub(a.1.max(b.1)) > (a.2 - a.1).min(b.2 - b.1)
            })
        };
        let haunts: Vec<Vec<u64>> = writes.iter().map(Writes::haunts).collect();
        let judge = |(own, own_haunts): (&Writes, &Vec<u64>)| {
            let rivals = || writes.iter().zip(&haunts).filter(|(other, _)| are_rivals(own.tid, other.tid));
            let neighbour = |&address: &u64| {
                Some([address, *rivals().flat_map(|it| it.1).find(|it| *it / LINE == address / LINE)?])
            };
            match own_haunts.iter().find_map(neighbour) {
                _ if rivals().any(|(other, _)| own.overlaps(other)) => Sharing::Bytes,
                Some(addresses) => Sharing::Line(addresses),
                None if own_haunts.is_empty() && own.addresses.len() >= 3 => Sharing::Unknown,
                // After a fork, one address may or may not be shared memory.
                None if writes.iter().any(|it| !share_a_process(own.tid, it.tid) && own.overlaps(it)) => {
                    Sharing::Unknown
                }
                None => Sharing::Nothing,
            }
        };
        let found = writes.iter().zip(&haunts).map(judge).collect_vec();
        Self(writes.into_iter().zip(found).collect())
    }

    /// Whether each thread was seen to write only bytes of its own with this instruction.
    pub fn is_uncontended(&self, evidence: &Evidence<'_>, at: LocationId) -> bool {
        let profile = evidence.costs.profile;
        let place = (profile[profile[at].function].module, profile[at].address);
        let own = || self.0.iter().filter(|(it, _)| (it.module, Some(it.instruction)) == place);
        own().any(|(it, _)| !it.haunts().is_empty())
            && own().all(|(_, it)| matches!(it, Sharing::Nothing | Sharing::Line(_)))
    }

    pub fn advise(&self, evidence: &Evidence<'_>) -> Option<Advice> {
        let profile = evidence.costs.profile;
        let line = |it: Sharing| if let Sharing::Line(addresses) = it { Some(addresses) } else { None };
        let falsely = self.0.iter().filter_map(|(it, found)| Some((it, line(*found)?))).collect_vec();
        let &(first, mut addresses) = falsely.first()?;
        let is_there = |node: NodeId| {
            let location = &profile[profile[node].location];
            let module = profile[location.function].module;
            falsely
                .iter()
                .any(|(it, _)| it.module == module && location.address.is_some_and(|at| it.block.contains(&at)))
        };
        addresses.sort_unstable();
        let data = (evidence.binary)(first.module).map(Data::of);
        let variables = addresses.map(|address| {
            let (name, offset) = data.as_ref()?.variable_at(address.wrapping_sub(first.load_bias))?;
            Some(format!(
                "`{}`{}",
                names::of_symbol(name).short,
                if offset > 0 { format!(" + {offset}") } else { "".into() }
            ))
        });
        let which = match variables {
            [Some(one), Some(other)] => format!("{one} and {other}"),
            _ => format!("{} bytes apart", addresses[1] - addresses[0]),
        };
        let what = format!("in code where threads write different bytes of one cache line ({which})");
        let remedy = (
            "Give each thread's data a cache line of its own, with alignas(64) or #[repr(align(64))]. Or add up in a local variable, and store once.",
            "Padding takes memory. The gain shows only while the threads run on different cores.",
        );
        on_stacks(evidence, Kind::FalseSharing, profile.node_ids().map(is_there).collect(), &what, remedy)
    }
}
