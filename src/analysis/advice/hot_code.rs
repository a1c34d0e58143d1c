//! The user's own loops that are hot enough to advise on.

use itertools::Itertools;

use super::blame;
use super::rule::{Advice, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::counts::{CountTable, Counts, Key};
use crate::analysis::costs::lines::OwnLine;
use crate::analysis::costs::{Amounts, FunctionCost};
use crate::analysis::machine_code::annotation::Annotated;
use crate::analysis::machine_code::loops::Loop;
use crate::analysis::machine_code::search::searching_loads;
use crate::model::ownership::is_language_runtime;
use crate::model::profile::{FunctionKind, NodeId};

/// Data this large is not gone through again and again in one run, so a search in it does wait for memory.
const BEYOND_RESCANNING: u64 = 64 << 20;
/// Below this share, even removing the code would hardly show.
const SMALLEST_SHARE: f64 = 0.08;
const SMALLEST_SUSPECT: f64 = 0.25;

pub struct Region<'a> {
    pub annotated: &'a Annotated<'a>,
    pub cycle: Loop<'a>,
    pub members: Vec<usize>,
    pub cost: f64,
}

pub fn hot_functions<'a>(evidence: &Evidence<'a>) -> Vec<Annotated<'a>> {
    let (costs, profile) = (evidence.costs, evidence.costs.profile);
    let annotate = |row: &FunctionCost| {
        let function = &profile[row.function];
        // The C library's loops are already tuned. What matters there is who calls them.
        (function.kind == FunctionKind::Named && !is_language_runtime(&profile[function.module].path)).then_some(())?;
        Annotated::new(costs, row.function, (evidence.binary)(function.module)?)
    };
    evidence.functions.iter().take_while(|row| costs.share(row.own) >= SMALLEST_SHARE).filter_map(annotate).collect()
}

pub fn loops<'a>(evidence: &Evidence<'_>, functions: &'a [Annotated<'a>]) -> Vec<Region<'a>> {
    let mut regions = Vec::new();
    for annotated in functions {
        let mut taken = vec![false; annotated.code.len()];
        for index in annotated.ranked().into_iter().take(24) {
            if let Some(cycle) = (!taken[index]).then(|| annotated.graph.loop_around(&annotated.code, index)).flatten()
            {
                let is_free = |&member: &usize| !std::mem::replace(&mut taken[member], true);
                let members: Vec<usize> = cycle.body.iter().copied().filter(is_free).collect();
                let cost = members.iter().map(|&index| annotated.cost[index]).sum();
                regions.push(Region { annotated, cycle, members, cost });
            }
        }
    }
    regions.retain(|region| evidence.costs.share(region.cost) >= SMALLEST_SHARE);
    regions
}

impl Region<'_> {
    pub fn leaves(&self) -> impl Iterator<Item = (NodeId, f64)> {
        let here = self.annotated.leaves.iter().filter(|(_, index, _)| self.members.contains(index));
        here.map(|&(leaf, _, cost)| (leaf, cost))
    }

    /// Whether samples alone may make a cause suspected here.
    pub fn is_dominant(&self, evidence: &Evidence<'_>) -> bool {
        evidence.costs.share(self.cost) >= SMALLEST_SUSPECT
    }

    /// Not that of an interpreter or a library, which the user cannot change.
    pub fn is_own(&self, evidence: &Evidence<'_>) -> bool {
        let own: f64 = self.leaves().filter(|&(leaf, _)| evidence.tree.ends_in_own_code(leaf)).map(|it| it.1).sum();
        own >= 0.5 * self.cost
    }

    /// It looks for something, and the cure for that is not to look.
    pub fn is_a_scan(&self, evidence: &Evidence<'_>) -> bool {
        let span = |&load: &usize| self.annotated.span(evidence.costs, Some(&self.cycle), load);
        searching_loads(&self.cycle, &self.annotated.cost)
            .is_some_and(|loads| loads.iter().filter_map(span).all(|it| it < BEYOND_RESCANNING))
    }

    pub fn cost_of(&self, indexes: &[usize]) -> f64 {
        indexes.iter().map(|&index| self.annotated.cost[index]).sum()
    }

    pub fn hottest(&self, indexes: &[usize]) -> Option<usize> {
        indexes.iter().copied().max_by(|&a, &b| self.annotated.cost[a].total_cmp(&self.annotated.cost[b]))
    }

    /// The user's line that most of these instructions' cost is charged to.
    pub fn line_of(&self, evidence: &Evidence<'_>, indexes: &[usize]) -> Option<OwnLine> {
        let leaves = self.annotated.leaves.iter().filter(|(_, index, _)| indexes.contains(index));
        let lines = leaves.filter_map(|&(leaf, _, cost)| Some((evidence.own.charged(evidence.costs, leaf)?, cost)));
        lines.largest().map(|(line, _)| line)
    }

    /// A sentence that names the user's line from which this code is mostly called.
    pub fn caller(&self, evidence: &Evidence<'_>) -> Option<String> {
        let callers = evidence.own.callers_of(self.annotated.function);
        let (at, cost) = self.leaves().filter_map(|(leaf, cost)| Some((callers[leaf.index()]?, cost))).largest()?;
        let (name, share) = (&evidence.costs.profile[at.function].name, whole_percent(cost / self.cost));
        Some(format!(" {share} of it is called from `{name}` at {}.", (evidence.place)(at.line)))
    }

    fn key(&self, evidence: &Evidence<'_>, table: &CountTable, index: usize) -> Option<Key> {
        let profile = evidence.costs.profile;
        if table.by_address {
            Some(Key::Address(
                profile.module_of(self.annotated.function).name().into(),
                self.annotated.code[index].address,
            ))
        } else {
            table.key(profile, self.annotated.location[index]?)
        }
    }

    pub fn counts_at(&self, evidence: &Evidence<'_>, table: &CountTable, index: usize) -> Counts {
        self.key(evidence, table, index).map(|key| table.at(&key)).unwrap_or_default()
    }

    /// `None` if the counted run never executed this code, or names it differently.
    pub fn counts(&self, evidence: &Evidence<'_>) -> Option<Counts> {
        let table = evidence.counts?;
        let keys = self.members.iter().filter_map(|&index| self.key(evidence, table, index)).sorted().dedup();
        Some(keys.map(|key| table.at(&key)).sum()).filter(|counts| table.is_measured || *counts != Counts::default())
    }

    pub fn suspect(&self, evidence: &Evidence<'_>, kind: Kind, at: &[usize], text: String, remedy: Remedy) -> Advice {
        let (costs, tree) = (evidence.costs, evidence.tree);
        let mut stacks = vec![false; costs.profile.nodes.len()];
        self.leaves().for_each(|(leaf, _)| stacks[leaf.index()] = true);
        let spots = blame::spots(evidence, &stacks, |charge| charge.blamed);
        let routines: Vec<usize> = spots.iter().take(3).map(|(spot, _)| tree.branches[spot.branch].routine).collect();
        Advice {
            line: self.line_of(evidence, at).or_else(|| self.line_of(evidence, &self.members)).map(|at| at.line),
            reach: costs.share(tree.cost_under(&routines).max(self.cost)),
            stacks,
            ..Advice::new(kind, self.annotated.function, costs.share(self.cost), text, remedy)
        }
    }
}
