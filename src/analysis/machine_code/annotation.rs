//! One function's instructions, each with its cost.

use super::loops::{Graph, Loop};
use crate::analysis::costs::Costs;
use crate::binary::decode;
use crate::binary::elf::Elf;
use crate::model::code::Instruction;
use crate::model::profile::{FunctionId, Location, LocationId, NodeId};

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
        let (zeros, graph) = (vec![0.0; code.len()], Graph::of(&code));
        let mut annotated = Self {
            function,
            elf,
            graph,
            cost: zeros.clone(),
            arrivals: zeros,
            location: vec![None; code.len()],
            leaves: Vec::new(),
            code,
        };
        for (leaf, weight) in costs.leaves().filter(|&(leaf, _)| profile.function_at(leaf) == function) {
            let culprit = costs.culprit(leaf);
            let Some(index) = profile[culprit].address.and_then(|address| annotated.index_of(address)) else {
                continue;
            };
            annotated.cost[index] += weight;
            annotated.arrivals[index] += if culprit == profile[leaf].location { weight } else { 0.0 };
            annotated.location[index] = Some(culprit);
            annotated.leaves.push((leaf, index, weight));
        }
        Some(annotated)
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.code.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    pub fn total(&self) -> f64 {
        self.cost.iter().sum()
    }

    /// The instructions that cost anything, costliest first.
    pub fn ranked(&self) -> Vec<usize> {
        let mut costly: Vec<usize> = (0..self.code.len()).filter(|&index| self.cost[index] > 0.0).collect();
        costly.sort_by(|&a, &b| self.cost[b].total_cmp(&self.cost[a]));
        costly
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
        let (instruction, address) = (&self.code[index], Some(self.code[index].address));
        let is_next = |at: &Location| at.previous.is_some_and(|it| costs.profile[it].address == address);
        let evidence = costs.profile.registers.iter().find(|it| is_next(&costs.profile[it.location]));
        let snapshots = evidence.map_or(&[][..], |it| &it.snapshots);
        let is_link = instruction.memory.is_some_and(|access| access.size == 8 && access.index.is_none());
        let Some(loaded) = instruction.writes.iter().find(|&it| it < 32 && is_link) else { return false };
        let is_close = |other: usize, at: &[u64; 32]| (1..=256).contains(&at[other].abs_diff(at[usize::from(loaded)]));
        !snapshots.is_empty()
            && (0..32).any(|other| 4 * snapshots.iter().filter(|at| is_close(other, at)).count() >= 3 * snapshots.len())
    }

    /// The registers in some samples that were taken just after the instruction.
    pub fn registers_after<'p>(&self, costs: &Costs<'p>, index: usize) -> &'p [[u64; 32]] {
        let is_next = |location: LocationId| {
            self.location[index].is_some() && costs.profile[location].previous == self.location[index]
        };
        costs
            .profile
            .registers
            .iter()
            .find(|evidence| is_next(evidence.location))
            .map_or(&[], |evidence| &evidence.snapshots)
    }
}
