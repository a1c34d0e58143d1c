//! Loops in machine code, and how each memory access moves from one iteration to the next.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::code::{Access, Flow, Instruction, Operation, Register};

const CACHE_LINE: i64 = 64;
/// A longer loop is an interpreter or a state machine, and has no one pattern.
const LONGEST_LOOP: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// The same address each time.
    Fixed,
    Sequential,
    Strided,
    /// The address comes from another load, or from arithmetic that no prefetcher can follow.
    Indexed,
    /// The address comes from an earlier iteration's load.
    PointerChase,
}

pub fn index_of(code: &[Instruction], address: u64) -> Option<usize> {
    code.binary_search_by_key(&address, |instruction| instruction.address).ok()
}

/// Control flow between a function's instructions, by index.
pub struct Graph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Graph {
    pub fn of(code: &[Instruction]) -> Self {
        let mut graph = Self { successors: vec![Vec::new(); code.len()], predecessors: vec![Vec::new(); code.len()] };
        for (from, instruction) in code.iter().enumerate() {
            let falls_through =
                matches!(instruction.flow, Flow::Next | Flow::Call(_) | Flow::Branch(_)) && from + 1 < code.len();
            let target = instruction.flow.target().and_then(|target| index_of(code, target));
            for to in falls_through.then_some(from + 1).into_iter().chain(target) {
                graph.successors[from].push(to);
                graph.predecessors[to].push(from);
            }
        }
        graph
    }

    /// The instructions on a cycle through `start` that stays among the `allowed`.
    fn cycle_through(&self, start: usize, allowed: &[bool]) -> Vec<bool> {
        let reach = |edges: &[Vec<usize>]| {
            let (mut seen, mut pending) = (vec![false; allowed.len()], edges[start].clone());
            while let Some(index) = pending.pop() {
                if allowed[index] && !std::mem::replace(&mut seen[index], true) {
                    pending.extend(&edges[index]);
                }
            }
            seen
        };
        std::iter::zip(reach(&self.successors), reach(&self.predecessors)).map(|(from, to)| from && to).collect()
    }

    /// The innermost loop that holds instruction `index`.
    pub fn loop_around<'a>(&'a self, code: &'a [Instruction], index: usize) -> Option<Loop<'a>> {
        let mut allowed = vec![true; code.len()];
        let mut innermost = None;
        // Taking a loop's header away leaves only the loops nested in it.
        while let Some(members) = Some(self.cycle_through(index, &allowed)).filter(|members| members[index]) {
            let is_live = |from: usize| code[from].operation != Operation::Nop || !self.predecessors[from].is_empty();
            let is_entry =
                |i: usize| i == 0 || self.predecessors[i].iter().any(|&from| !members[from] && is_live(from));
            let header = (0..code.len()).filter(|&i| members[i]).min_by_key(|&i| !is_entry(i))?;
            allowed.clone_from(&members);
            allowed[header] = false;
            innermost = Some((header, members));
        }
        let (header, members) = innermost?;
        let body: Vec<usize> = (header..code.len()).chain(0..header).filter(|&i| members[i]).collect();
        (body.len() <= LONGEST_LOOP).then_some(Loop { code, graph: self, members, body })
    }
}

pub struct Loop<'a> {
    pub code: &'a [Instruction],
    graph: &'a Graph,
    members: Vec<bool>,
    /// From the header on.
    pub body: Vec<usize>,
}

/// How a value changes in one iteration.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    By(i64),
    /// By the same amount each time, but one that only the running program knows.
    ByVariable,
    Irregular,
}

impl Change {
    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::By(a), Self::By(b)) => Self::By(a.saturating_add(b)),
            (Self::Irregular, _) | (_, Self::Irregular) => Self::Irregular,
            _ => Self::ByVariable,
        }
    }

    fn times(self, factor: i64) -> Self {
        if let Self::By(step) = self { Self::By(step.saturating_mul(factor)) } else { self }
    }
}

impl Loop<'_> {
    pub fn contains(&self, index: usize) -> bool {
        self.members[index]
    }

    pub fn instructions(&self) -> impl Iterator<Item = (usize, &Instruction)> {
        self.body.iter().map(|&index| (index, &self.code[index]))
    }

    pub fn successors(&self, index: usize) -> &[usize] {
        &self.graph.successors[index]
    }

    /// The instructions of the loop whose write to `register` can reach instruction `at`.
    pub fn definitions(&self, at: usize, register: Register) -> Vec<usize> {
        let (mut seen, mut found, mut pending) = (BTreeSet::new(), Vec::new(), self.graph.predecessors[at].clone());
        while let Some(index) = pending.pop() {
            let instruction = &self.code[index];
            if self.members[index] && seen.insert(index) {
                // Register 0 holds a call's result on both architectures.
                if instruction.writes.has(register) || (register == 0 && matches!(instruction.flow, Flow::Call(_))) {
                    found.push(index);
                } else {
                    pending.extend(&self.graph.predecessors[index]);
                }
            }
        }
        found
    }

    /// Whether `definition` wrote `register` only by stepping an address.
    fn is_writeback(&self, definition: usize, register: Register) -> bool {
        self.code[definition].memory.is_some_and(|access| access.writeback.is_some() && access.base == Some(register))
    }

    /// Every instruction that the values of `registers` at `at` are computed from.
    pub fn slice(&self, at: usize, registers: impl Iterator<Item = Register>) -> BTreeSet<usize> {
        let mut slice = BTreeSet::new();
        let mut pending: Vec<(usize, Register)> = registers.map(|register| (at, register)).collect();
        while let Some((at, register)) = pending.pop() {
            for definition in self.definitions(at, register) {
                if !self.is_writeback(definition, register) && slice.insert(definition) {
                    pending.extend(self.inputs(definition).map(|input| (definition, input)));
                }
            }
        }
        slice
    }

    /// Every instruction that the operands of this one are computed from.
    pub fn sources(&self, index: usize) -> BTreeSet<usize> {
        self.slice(index, self.code[index].reads.iter())
    }

    /// Whether it is a load whose address comes from what it loaded in an earlier iteration.
    pub fn is_link(&self, index: usize) -> bool {
        self.code[index].memory.is_some_and(|it| it.loads && self.slice(index, it.registers()).contains(&index))
    }

    pub fn inputs(&self, index: usize) -> impl Iterator<Item = Register> {
        let instruction = &self.code[index];
        instruction.reads.iter().chain(instruction.memory.into_iter().flat_map(|access| access.registers()))
    }

    /// Whether it loads something different in each iteration.
    pub fn loads_data(&self, index: usize) -> bool {
        self.code[index]
            .memory
            .is_some_and(|access| access.loads && self.address_change(index, &access) != Change::By(0))
    }

    fn change(&self, at: usize, register: Register, path: &mut Vec<usize>) -> Change {
        let mut changes =
            self.definitions(at, register).into_iter().map(|definition| self.change_from(definition, register, path));
        let first = changes.next().unwrap_or(Change::By(0));
        if changes.all(|other| other == first) { first } else { Change::Irregular }
    }

    fn change_from(&self, definition: usize, register: Register, path: &mut Vec<usize>) -> Change {
        let instruction = &self.code[definition];
        if let Some(step) =
            instruction.memory.and_then(|access| access.writeback).filter(|_| self.is_writeback(definition, register))
        {
            return Change::By(step);
        }
        // Back where we began: the steps around this cycle are the change per iteration.
        if let Some(start) = path.iter().position(|&seen| seen == definition) {
            return path[start..].iter().fold(Change::By(0), |sum, &index| {
                sum.plus(match self.code[index].operation {
                    Operation::Step(step) => Change::By(step),
                    Operation::Move if self.code[index].memory.is_none() => Change::By(0),
                    Operation::Add if self.adds_a_constant(index) => Change::ByVariable,
                    _ => Change::Irregular,
                })
            });
        }
        if path.len() > 8
            || matches!(instruction.flow, Flow::Call(_))
            || (instruction.memory.is_some() && !self.loads_a_constant(definition))
        {
            return Change::Irregular;
        }
        path.push(definition);
        let inputs: Vec<Change> = instruction.reads.iter().map(|input| self.change(definition, input, path)).collect();
        path.pop();
        let sum = inputs.iter().fold(Change::By(0), |sum, &input| sum.plus(input));
        match instruction.operation {
            _ if inputs.iter().all(|&input| input == Change::By(0)) => Change::By(0),
            Operation::Move | Operation::Step(_) | Operation::Add => sum,
            Operation::Scale(factor) => sum.times(factor),
            Operation::Multiply | Operation::MultiplyAdd(_) => sum.plus(Change::ByVariable),
            _ => Change::Irregular,
        }
    }

    fn adds_a_constant(&self, index: usize) -> bool {
        let instruction = &self.code[index];
        let varying = instruction.reads.iter().filter(|&register| !self.definitions(index, register).is_empty());
        varying.count() == 1 && (instruction.reads.iter().count() == 2 || instruction.memory.is_some())
    }

    /// From an address that the loop neither moves nor writes, like a member of `this`.
    fn loads_a_constant(&self, index: usize) -> bool {
        let Some(load) = self.code[index].memory else { return false };
        let is_same = |other: Access| {
            other.stores && (other.base, other.index, other.displacement) == (load.base, load.index, load.displacement)
        };
        load.registers().all(|register| self.definitions(index, register).is_empty())
            && !self.instructions().any(|(_, other)| other.memory.is_some_and(is_same))
    }

    fn address_change(&self, index: usize, access: &Access) -> Change {
        let change = |register: Option<Register>| {
            register.map_or(Change::By(0), |register| self.change(index, register, &mut Vec::new()))
        };
        change(access.base).plus(change(access.index).times(access.scale.into()))
    }

    /// The bytes that an access moves in each iteration, if the code shows it.
    pub fn stride(&self, index: usize) -> Option<i64> {
        if let Change::By(step) = self.address_change(index, &self.code[index].memory?) { Some(step) } else { None }
    }

    /// The bytes that one iteration loads, or stores, through the same registers. Unrolling makes that several accesses.
    pub fn bytes_per_iteration(&self, access: &Access) -> i64 {
        let is_sibling =
            |other: &Access| (other.base, other.index, other.loads) == (access.base, access.index, access.loads);
        self.instructions()
            .filter_map(|(_, other)| other.memory.filter(is_sibling))
            .map(|other| i64::from(other.size))
            .sum()
    }

    pub fn pattern(&self, index: usize) -> Option<Pattern> {
        let access = self.code[index].memory?;
        Some(match self.address_change(index, &access) {
            Change::By(0) => Pattern::Fixed,
            Change::By(step) if step.saturating_abs() < CACHE_LINE.max(2 * self.bytes_per_iteration(&access)) => {
                Pattern::Sequential
            }
            Change::By(_) | Change::ByVariable => Pattern::Strided,
            Change::Irregular if self.slice(index, access.registers()).into_iter().any(|it| self.is_link(it)) => {
                Pattern::PointerChase
            }
            Change::Irregular => Pattern::Indexed,
        })
    }
}
