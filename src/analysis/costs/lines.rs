//! Cost charged to the innermost line of the user's own source, through inlined code and library calls.

use rustc_hash::FxHashMap;

use super::{Costs, Tally, innermost};
use crate::model::profile::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OwnLine {
    pub line: SourceLine,
    /// The function that the line is written in, which may have been inlined.
    pub function: FunctionId,
    /// The function that holds the line's machine code.
    pub host: FunctionId,
    /// The foreign function that the line calls on the way to the cost.
    pub via: Option<FunctionId>,
}

pub struct LineCost {
    pub at: OwnLine,
    pub cost: f64,
}

/// Answers "which of the user's lines is this?" for any address or stack.
pub struct OwnCode<'a> {
    profile: &'a Profile,
    /// By file.
    pub is_own: &'a [bool],
    /// By node: the answer for a stack whose next frame is being called from there.
    inherited: Vec<Option<OwnLine>>,
}

impl<'a> OwnCode<'a> {
    pub fn new(profile: &'a Profile, is_own: &'a [bool]) -> Self {
        let mut own = Self { profile, is_own, inherited: Vec::with_capacity(profile.nodes.len()) };
        for node in profile.node_ids() {
            own.inherited.push(own.on_stack(node, profile[node].location));
        }
        own
    }

    pub fn at(&self, location: LocationId) -> Option<OwnLine> {
        let mut via = None;
        for (function, source) in self.profile[location].frames() {
            match source.filter(|source| self.is_own[source.file.index()]) {
                Some(line) => return Some(OwnLine { line, function, host: self.profile[location].function, via }),
                None => via = Some(function),
            }
        }
        None
    }

    /// The line for a stack whose leaf `node` is at `location`.
    pub fn on_stack(&self, node: NodeId, location: LocationId) -> Option<OwnLine> {
        self.at(location).or_else(|| {
            let caller = self.inherited[self.profile[node].parent?.index()]?;
            Some(OwnLine { via: caller.via.or(Some(self.profile[location].function)), ..caller })
        })
    }

    pub fn charged(&self, costs: &Costs<'_>, leaf: NodeId) -> Option<OwnLine> {
        self.on_stack(leaf, costs.culprit(leaf))
    }

    /// For a stack without lines: its innermost named function outside the C library and its like.
    pub fn nearest_function(&self, leaf: NodeId) -> FunctionId {
        let profile = self.profile;
        let is_informative = |function: &FunctionId| {
            let module = profile.module_of(*function);
            profile[*function].kind == FunctionKind::Named
                && module.kind != ModuleKind::Kernel
                && !crate::model::ownership::is_language_runtime(&module.path)
        };
        profile
            .stack(leaf)
            .map(|node| profile.function_at(node))
            .find(is_informative)
            .unwrap_or(profile.function_at(leaf))
    }

    /// Ranked by cost.
    pub fn lines(&self, costs: &Costs<'_>) -> Vec<LineCost> {
        merge_by_line(self.charges(costs).map(|(_, at, cost)| (at, cost)).collect())
    }

    /// The lines that `function`'s own cost is charged to, and its lines' cost in libraries.
    pub fn lines_of(&self, costs: &Costs<'_>, function: FunctionId) -> Vec<LineCost> {
        self.lines_of_each(costs, &[function]).pop().unwrap_or_default()
    }

    /// As [`Self::lines_of`], in one pass over the profile.
    pub fn lines_of_each(&self, costs: &Costs<'_>, functions: &[FunctionId]) -> Vec<Vec<LineCost>> {
        let mut tallies: FxHashMap<FunctionId, Tally<OwnLine>> =
            functions.iter().map(|&it| (it, Tally::default())).collect();
        for (spender, at, cost) in self.charges(costs) {
            for function in [spender].into_iter().chain(Some(at.host).filter(|&host| host != spender)) {
                tallies.get_mut(&function).into_iter().for_each(|tally| tally.add(at, cost));
            }
        }
        functions.iter().map(|function| merge_by_line(tallies.remove(function).unwrap_or_default())).collect()
    }

    /// Each cost with the function that it is spent in, and the line that it is charged to.
    fn charges(&self, costs: &Costs<'_>) -> impl Iterator<Item = (FunctionId, OwnLine, f64)> {
        let charge = |(leaf, weight)| Some((self.profile.function_at(leaf), self.charged(costs, leaf)?, weight));
        let calls = self.library_edges(costs).into_iter().filter_map(|edge| {
            let at = self.at(edge.call_site)?;
            let via = at.via.unwrap_or(edge.callee);
            Some((via, OwnLine { via: Some(via), ..at }, edge.weight))
        });
        costs.leaves().filter_map(charge).chain(calls)
    }

    /// Without stacks, a call's cost can go to its line only if the callee never comes back to the user's code.
    pub fn library_edges(&self, costs: &Costs<'_>) -> Vec<Edge> {
        let (profile, edges) = (self.profile, &costs.series.edges);
        if edges.is_empty() {
            return Vec::new();
        }
        let mut callers: FxHashMap<FunctionId, Vec<FunctionId>> = FxHashMap::default();
        edges.iter().for_each(|edge| callers.entry(edge.callee).or_default().push(profile[edge.call_site].function));
        let own_locations = (0..profile.locations.len()).map(LocationId::at).filter(|&id| self.at(id).is_some());
        let mut pending: Vec<FunctionId> = own_locations.map(|id| profile[id].function).collect();
        let mut reaches_own = vec![false; profile.functions.len()];
        while let Some(function) = pending.pop() {
            if !std::mem::replace(&mut reaches_own[function.index()], true) {
                pending.extend(callers.get(&function).into_iter().flatten());
            }
        }
        edges.iter().filter(|edge| !reaches_own[edge.callee.index()]).copied().collect()
    }

    /// For each node, the own line that led into `function`'s outermost frame on its stack.
    pub fn callers_of(&self, function: FunctionId) -> Vec<Option<OwnLine>> {
        let profile = self.profile;
        innermost(profile, |node| {
            let parent = profile[node].parent.filter(|&parent| profile.function_at(parent) != function)?;
            self.inherited[parent.index()].filter(|_| profile.function_at(node) == function)
        })
    }
}

/// One row a line, described by the route that carries most of its cost.
fn merge_by_line(charges: Tally<OwnLine>) -> Vec<LineCost> {
    charges.ranked_by(|at| at.line).into_iter().map(|(at, cost)| LineCost { at, cost }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    #[test]
    fn library_time_goes_to_the_line_that_called_it_and_a_callback_keeps_its_own() {
        let profile =
            profile_of(&["main@a.c:9;qsort@lib.c:1;merge@lib.c:2 5", "main@a.c:9;qsort@lib.c:1;compare@a.c:3 2"]);
        let is_own: Vec<bool> = profile.files.iter().map(|file| file == "a.c").collect();
        let lines = OwnCode::new(&profile, &is_own).lines(&Costs::new(&profile, &profile.series[0]));
        let rows: Vec<_> = lines
            .iter()
            .map(|row| (row.at.line.line, row.cost / 1e6, row.at.via.map(|via| &*profile[via].name)))
            .collect();
        assert_eq!(rows, [(9, 5.0, Some("qsort")), (3, 2.0, None)]);
    }
}
