//! A profile as a tree of the user's own frames, through inlining and libraries, and who answers for each cost.

pub mod blame;
pub mod parts;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::calls::CallCounts;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::costs::{Costs, Tally, under_any};
use crate::analysis::names::matching::only_starts_the_program;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::source::body::Body;
use crate::analysis::source::{SourceCode, SourceText};
use crate::binary::names::plain_of;
use crate::model::language::Language;
use crate::model::profile::*;
use parts::{Branch, Builder, Charge, Reach, Routine, Spot, start_of};

/// Fewer returns to a function than this may be the edges of a few long calls.
const MANY_VISITS: u32 = 8;
/// Reading the source is not worth it below this share.
const NEGLIGIBLE: f64 = 0.001;

pub struct OwnTree<'a> {
    pub costs: &'a Costs<'a>,
    /// By function.
    pub names: &'a [Name],
    pub routines: Vec<Routine>,
    pub branches: Vec<Branch>,
    pub charges: Vec<Charge>,
    /// For stacks that end in a line of JavaScript: the built-in that the line calls.
    pub built_ins: FxHashMap<NodeId, Name>,
    by_frame: FxHashMap<(FunctionId, Option<FileId>), Option<usize>>,
    /// By node, as the leaf of a stack.
    reaches: Vec<Reach>,
    pub source: SourceCode<'a>,
}

impl<'a> OwnTree<'a> {
    pub fn new(costs: &'a Costs<'a>, own: &OwnCode<'a>, names: &'a [Name], text: SourceText<'a>) -> Self {
        Self::counted(costs, own, names, text, &CallCounts::default())
    }

    pub fn counted(
        costs: &'a Costs<'a>,
        own: &OwnCode<'a>,
        names: &'a [Name],
        text: SourceText<'a>,
        counts: &CallCounts,
    ) -> Self {
        let profile = costs.profile;
        let mut builder = Builder::new(profile, names, own.is_own);
        let [mut as_caller, mut reaches] = [(); 2].map(|()| Vec::<Reach>::with_capacity(profile.nodes.len()));
        for node in profile.node_ids() {
            let outer = profile[node].parent.map_or_else(Reach::default, |parent| as_caller[parent.index()]);
            let (here, culprit) = (builder.enter(outer, profile[node].location), costs.culprit(node));
            as_caller.push(here);
            reaches.push(if culprit == profile[node].location { here } else { builder.enter(outer, culprit) });
        }
        // Without stacks, a library's cost is known by the line that called it. Only files can tell a library.
        let edges = if own.is_own.contains(&true) { own.library_edges(costs) } else { Vec::new() };
        let calls = edges.into_iter().filter_map(|edge| {
            let spent = builder.enter(Reach::default(), edge.call_site).spot?;
            Some(Charge { leaf: None, cost: edge.weight, spent, blamed: spent, via: Some(edge.callee) })
        });
        let charges = calls.collect();
        let Builder { routines, branches, by_frame, .. } = builder;
        let source = SourceCode::new(&profile.files, text);
        let built_in = |node: NodeId| {
            let Location { function, source: line, .. } = profile[profile[node].location];
            let at = line.filter(|_| profile[function].language == Some(Language::JavaScript))?;
            let code: String = source.statement(at).filter_map(|line| source.code(SourceLine { line, ..at })).collect();
            Some((node, Name::of_built_in_on(&code)?))
        };
        let built_ins = profile.node_ids().filter_map(built_in).collect();
        let mut tree = Self { costs, names, built_ins, routines, branches, charges, by_frame, reaches, source };
        tree.add_up();
        tree.add_calls(counts);
        tree.count_visits();
        tree.charges.extend(tree.charges_of(costs));
        tree
    }

    fn add_up(&mut self) {
        let leaves = self.costs.leaves().filter_map(|(leaf, cost)| Some((self.reaches[leaf.index()].spot?, cost)));
        let mut by_line = Tally::default();
        for (spot, cost) in leaves.chain(self.charges.iter().map(|charge| (charge.spent, charge.cost))) {
            self.branches[spot.branch].total += cost;
            by_line.add((self.branches[spot.branch].routine, spot.line), cost);
        }
        for index in (0..self.branches.len()).rev() {
            let Branch { routine, total, is_nested, .. } = self.branches[index];
            self.routines[routine].total += if is_nested { 0.0 } else { total };
            if let Branch { caller: Some(caller), total, .. } = self.branches[index] {
                self.branches[caller.branch].total += total;
                by_line.add((self.branches[caller.branch].routine, caller.line), total);
            }
        }
        for ((routine, line), _) in by_line.ranked() {
            self.routines[routine].line = self.routines[routine].line.or(line);
        }
    }

    fn add_calls(&mut self, counts: &CallCounts) {
        let profile = self.costs.profile;
        let unfocused = profile.work_series().filter(|_| self.costs.focus().is_some() && !counts.calls.is_empty());
        let whole = unfocused.map(|series| Costs::new(profile, series).tree().totals(profile.functions.len()));
        let calls = self.calls_by_routine(counts);
        for (routine, calls) in self.routines.iter_mut().zip(calls) {
            routine.calls = calls;
            routine.cost_of_calls = routine.total.max(whole.as_ref().map_or(0.0, |it| it[routine.function.index()]));
        }
    }

    /// Unknown unless all of a routine's instances were counted, which an inlined copy cannot be.
    pub fn calls_by_routine(&self, counts: &CallCounts) -> Vec<Option<u64>> {
        let (profile, mut calls) = (self.costs.profile, vec![Some(0); self.routines.len()]);
        let members = self.by_frame.iter().filter_map(|(&(function, _), &routine)| Some((function, routine?)));
        for (function, routine) in members.filter(|_| !counts.calls.is_empty()).unique() {
            let (name, path) = (profile[function].bare_name(), &self.names[function.index()].path);
            let is_a_part = plain_of(&profile[function]) != *path
                || (name.ends_with('>') && name.contains(".<"))
                || name.contains(".cold");
            if counts.joins_instances && profile[function].language.is_none() {
                calls[routine] = calls[routine].max(counts.of_function(function));
            } else if name == path || !is_a_part {
                calls[routine] =
                    calls[routine].zip(counts.of_function(function)).map(|(sum, more)| more.saturating_add(sum));
            }
        }
        calls.into_iter().map(|calls| calls.filter(|&calls| calls > 0)).collect()
    }

    fn count_visits(&mut self) {
        let (profile, timed) = (self.costs.profile, self.costs.series.samples.iter().filter(|it| it.time > 0));
        let branch_of = |node: NodeId| self.reaches[node.index()].spot.map(|spot| spot.branch);
        let is_cut = under_any(profile, |it| it.kind == FunctionKind::Marker);
        let whole = timed.filter(|sample| !is_cut[sample.node.index()]);
        let mut samples: Vec<_> = whole.map(|it| (it.thread, it.time, branch_of(it.node))).collect();
        samples.sort_unstable();
        for pair in samples.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let (mut left, mut entered, mut path) = (pair[0].2, pair[1].2, Vec::new());
            while let Some(deeper) = left.max(entered).filter(|_| left != entered) {
                path.extend(entered.filter(|&it| it == deeper));
                *(if entered > left { &mut entered } else { &mut left }) =
                    self.branches[deeper].caller.map(|it| it.branch);
            }
            // Where stacks can fall short without a sign, two that share no frame say nothing.
            if left.is_some() || profile.calls == Calls::UnwoundStacks {
                path.into_iter().for_each(|branch| self.branches[branch].visits += 1);
            }
        }
        for index in 0..self.branches.len() {
            let Branch { caller, visits, total, .. } = self.branches[index];
            let inherits = |caller: Spot| {
                self.branches[caller.branch].is_repeated
                    || (self.costs.share(total) >= NEGLIGIBLE && self.loops_around(caller) > 0)
            };
            let visits = self.calls_of(index).map_or(visits, |calls| visits.max(calls as u32));
            self.branches[index].is_repeated = self.routine(index).calls != Some(1)
                && ((visits >= MANY_VISITS && !self.starts_the_program(index)) || caller.is_some_and(inherits));
        }
    }

    /// Of any series of the profile.
    pub fn charges_of(&self, costs: &Costs<'_>) -> Vec<Charge> {
        let charge = |(leaf, cost): (NodeId, f64)| {
            let Reach { spot, via, is_call, .. } = self.reaches[leaf.index()];
            let is_call = is_call || self.built_ins.contains_key(&leaf);
            let blamed = self.answering(spot?, is_call);
            Some(Charge { leaf: Some(leaf), cost, spent: spot?, blamed, via })
        };
        costs.leaves().filter_map(charge).collect()
    }

    /// The innermost of the user's frames on this stack.
    pub fn spot_at(&self, node: NodeId) -> Option<Spot> {
        self.reaches[node.index()].spot
    }

    /// In the user's own machine code, whatever was inlined into it.
    pub fn ends_in_own_code(&self, leaf: NodeId) -> bool {
        self.reaches[leaf.index()].spot.is_some() && !self.reaches[leaf.index()].is_call
    }

    pub fn starts_the_program(&self, branch: usize) -> bool {
        only_starts_the_program(&self.name(branch).path)
    }

    pub fn routine(&self, branch: usize) -> &Routine {
        &self.routines[self.branches[branch].routine]
    }

    pub fn name(&self, branch: usize) -> &'a Name {
        &self.names[self.routine(branch).function.index()]
    }

    pub fn body_of<'r>(&self, routine: &'r Routine) -> Option<&'r Body> {
        let read = || {
            let (function, name) = (&self.costs.profile[routine.function], &self.names[routine.function.index()]);
            self.source.function(name.last().rsplit('$').next()?, start_of(function), routine.line?)
        };
        routine.body.get_or_init(read).as_ref()
    }

    pub fn body(&self, branch: usize) -> Option<&Body> {
        self.body_of(self.routine(branch))
    }

    /// The source of the spot's function, and its line in that.
    pub fn source_at(&self, spot: Spot) -> Option<(&Body, u32)> {
        self.body(spot.branch).zip(spot.line.map(|at| at.line))
    }

    /// In the spot's own function. 0 without its source.
    pub fn loops_around(&self, spot: Spot) -> usize {
        self.source_at(spot).map_or(0, |(body, line)| body.loops_around(line))
    }

    pub fn runs_repeatedly(&self, spot: Spot) -> bool {
        self.branches[spot.branch].is_repeated || self.loops_around(spot) > 0
    }

    /// The spot, and then its callers.
    pub fn outwards(&self, spot: Spot) -> impl Iterator<Item = Spot> {
        std::iter::successors(Some(spot), |spot| self.branches[spot.branch].caller)
    }

    /// The frame that set a container or a library to work, if the spot only serves that.
    pub fn beyond_protocols(&self, spot: Spot) -> Spot {
        let outermost = self.outwards(spot).filter(|it| self.name(it.branch).is_protocol()).last();
        outermost.and_then(|it| self.branches[it.branch].caller).unwrap_or(spot)
    }

    pub fn routine_at(&self, function: FunctionId, source: Option<SourceLine>) -> Option<usize> {
        *self.by_frame.get(&(function, source.map(|source| source.file)))?
    }

    /// For each node, whether one of these routines is on its stack.
    pub fn under(&self, routines: &[usize]) -> Vec<bool> {
        self.fold_stacks(|is_under, _, routine| is_under || routine.is_some_and(|it| routines.contains(&it)))
    }

    /// For each node, whether it is in a function that passes the test. Of its callbacks, only native ones without a loop are.
    pub fn within(&self, test: impl Fn(&Name) -> bool) -> Vec<bool> {
        let marked: Vec<bool> = self.names.iter().map(&test).collect();
        let is_part_of_it = |routine: &Routine| {
            self.names[routine.function.index()].language.is_none_or(|it| it == Language::Go)
                && self.body_of(routine).is_some_and(|it| !it.may_loop())
        };
        let mut flags = self.fold_stacks(|is_within, function, routine| {
            marked[function.index()] || (is_within && routine.is_none_or(|it| is_part_of_it(&self.routines[it])))
        });
        // All that a container's call of `__eq__` does is part of its search.
        if self.names.iter().any(Name::is_protocol) {
            let is_called_back =
                self.fold_stacks(|is_under, function, _| is_under || self.names[function.index()].is_protocol());
            let profile = self.costs.profile;
            for node in profile.node_ids().filter(|it| is_called_back[it.index()]) {
                flags[node.index()] |= profile[node].parent.is_some_and(|parent| flags[parent.index()]);
            }
        }
        self.built_ins.iter().filter(|(_, name)| test(name)).for_each(|(leaf, _)| flags[leaf.index()] = true);
        flags
    }

    /// Passes a flag down each stack, frame by frame.
    fn fold_stacks(&self, step: impl Fn(bool, FunctionId, Option<usize>) -> bool) -> Vec<bool> {
        let profile = self.costs.profile;
        profile.down_stacks(|node, outer| {
            let frames = profile[profile[node].location].frames().rev();
            frames.fold(outer == Some(true), |flag, (it, source)| step(flag, it, self.routine_at(it, source)))
        })
    }

    /// With all that these routines call.
    pub fn cost_under(&self, routines: &[usize]) -> f64 {
        let under = self.under(routines);
        let in_tree = routines.first().map_or(0.0, |&first| self.routines[first].total);
        let cost = self.costs.sum_where(|node| under[node.index()]).max(in_tree);
        let rows = if self.costs.profile.calls.has_stacks() { Vec::new() } else { self.costs.functions() };
        let theirs = rows.iter().filter(|row| routines.iter().any(|&it| self.routines[it].function == row.function));
        theirs.fold(cost, |cost, row| cost.max(row.total)).min(self.costs.total)
    }
}
