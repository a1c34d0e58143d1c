//! One function's instructions, each with its cost.

use itertools::Itertools;

use super::loops::{Graph, Loop, index_of};
use crate::analysis::costs::{Amounts, Costs};
use crate::binary::decode;
use crate::binary::elf::Elf;
use crate::model::code::{Instruction, Operation};
use crate::model::profile::{FunctionId, LocationId, ModuleId, NodeId, Profile};

pub struct Annotated<'a> {
    pub function: FunctionId,
    pub elf: &'a Elf,
    pub code: Vec<Instruction>,
    pub graph: Graph,
    /// By instruction, corrected for skid.
    pub cost: Vec<f64>,
    /// The part of `cost` from samples at the start of a basic block, which could not be moved back.
    pub arrivals: Vec<f64>,
    pub location: Vec<Option<LocationId>>,
    /// Each stack that ends in the function, with the instruction that its cost goes to.
    pub leaves: Vec<(NodeId, usize, f64)>,
}

impl<'a> Annotated<'a> {
    /// `None` if its code cannot be decoded.
    pub fn new(costs: &Costs<'_>, function: FunctionId, elf: &'a Elf) -> Option<Self> {
        let profile = costs.profile;
        let code =
            Some(decode::instructions(elf, profile[function].range.as_ref()?)).filter(|code| !code.is_empty())?;
        let (mut cost, mut arrivals) = (vec![0.0; code.len()], vec![0.0; code.len()]);
        let (mut location, mut leaves) = (vec![None; code.len()], Vec::new());
        for (leaf, weight) in costs.leaves().filter(|&(leaf, _)| profile.function_at(leaf) == function) {
            let culprit = costs.culprit(leaf);
            let Some(index) = profile[culprit].address.and_then(|address| index_of(&code, address)) else { continue };
            cost[index] += weight;
            arrivals[index] += if culprit == profile[leaf].location { weight } else { 0.0 };
            location[index] = Some(culprit);
            leaves.push((leaf, index, weight));
        }
        Some(Self { function, elf, graph: Graph::of(&code), code, cost, arrivals, location, leaves })
    }

    pub fn total(&self) -> f64 {
        self.cost.iter().sum()
    }

    /// The instructions that cost anything, costliest first.
    pub fn ranked(&self) -> Vec<usize> {
        let costly = self.cost.iter().positions(|&cost| cost > 0.0);
        costly.sorted_by(|&a, &b| self.cost[b].total_cmp(&self.cost[a])).collect()
    }

    pub fn text(&self, index: usize) -> String {
        decode::text(self.elf, &self.code[index])
    }

    /// The instruction's memory operand, like `[rax+rcx*4]`.
    pub fn address_expression(&self, index: usize) -> Option<String> {
        let text = self.code[index].memory.map(|_| self.text(index))?;
        Some(text.get(text.rfind('[')?..=text.rfind(']')?)?.into())
    }

    /// How far apart the instruction's addresses lay in sampled registers.
    pub fn span(&self, costs: &Costs<'_>, cycle: Option<&Loop<'_>>, index: usize) -> Option<u64> {
        let (instruction, access) = (&self.code[index], self.code[index].memory?);
        // A register that the load overwrote is of use only if it is the next address, as in `p = p->next`.
        let still_tells = |register| {
            !instruction.writes.has(register) || cycle.is_some_and(|it| it.definitions(index, register) == [index])
        };
        let addresses = || self.registers_after(costs, index).iter().map(|registers| access.address(registers));
        let mapped = || addresses().filter(|&address| address >= 4096);
        access.registers().all(still_tells).then(|| Some(mapped().max()? - mapped().min()?))?
    }

    /// For a load of a list's next node: whether sampled registers show the node before it to lie close by.
    pub fn follows_neighbours(&self, costs: &Costs<'_>, index: usize) -> bool {
        let instruction = &self.code[index];
        let snapshots = snapshots_after(costs.profile, |it| costs.profile[it].address == Some(instruction.address));
        let is_link = instruction.memory.is_some_and(|access| access.size == 8 && access.index.is_none());
        let Some(loaded) = instruction.writes.iter().find(|&it| it < 32 && is_link) else { return false };
        let is_close = |other: usize, at: &[u64; 32]| (1..=256).contains(&at[other].abs_diff(at[usize::from(loaded)]));
        !snapshots.is_empty()
            && (0..32).any(|other| 4 * snapshots.iter().filter(|at| is_close(other, at)).count() >= 3 * snapshots.len())
    }

    /// The registers in some samples that were taken just after the instruction.
    pub fn registers_after<'p>(&self, costs: &Costs<'p>, index: usize) -> &'p [[u64; 32]] {
        snapshots_after(costs.profile, |it| self.location[index] == Some(it))
    }
}

/// The cost on instructions that access memory, and that on all instructions which could be read.
pub fn cost_of_accesses<'a>(costs: &Costs<'_>, binary: impl Fn(ModuleId) -> Option<&'a Elf>) -> (f64, f64) {
    const LONGEST_INSTRUCTION: u64 = 15;
    let accesses = |location: LocationId| {
        let (function, address) = (&costs.profile[costs.profile[location].function], costs.profile[location].address?);
        let end = function.range.as_ref()?.end.min(address.saturating_add(LONGEST_INSTRUCTION));
        let code = decode::instructions(binary(function.module)?, &(address..end));
        // A division takes long wherever its operand comes from.
        code.first().map(|it| it.memory.is_some() && it.operation != Operation::Divide)
    };
    let by_location = costs.leaves().map(|(leaf, cost)| (costs.culprit(leaf), cost)).ranked();
    let read = by_location.into_iter().filter_map(|(location, cost)| Some((accesses(location)?, cost)));
    read.fold((0.0, 0.0), |(part, all), (is_access, cost)| (part + cost * f64::from(is_access), all + cost))
}

fn snapshots_after(profile: &Profile, is_it: impl Fn(LocationId) -> bool) -> &[[u64; 32]] {
    let evidence = profile.registers.iter().find(|it| profile[it.location].previous.is_some_and(&is_it));
    evidence.map_or(&[], |it| &it.snapshots)
}
