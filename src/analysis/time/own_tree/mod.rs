//! A profile as a tree of the user's own frames, through inlining and libraries, and who answers for each cost.

pub mod parts;

use rustc_hash::FxHashMap;

use crate::analysis::costs::lines::OwnCode;
use crate::analysis::costs::{Costs, Tally, under_any};
use crate::analysis::names::matching::only_starts_the_program;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::source::body::Body;
use crate::analysis::source::{SourceCode, SourceText};
use crate::model::language::{Language, TOP_LEVEL};
use crate::model::profile::*;
use parts::{Branch, Builder, Charge, Reach, Routine, Spot};

/// In lines of code: a getter, a function that can only be slow by being called often, and a container's operation.
pub const TINY: usize = 4;
const SHORT: usize = 12;
const PRIMITIVE: usize = 25;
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
    source: SourceCode<'a>,
    /// Where the program starts. What that file asks of the others is the program's job, and no waste.
    main_file: Option<FileId>,
}

impl<'a> OwnTree<'a> {
    pub fn new(costs: &'a Costs<'a>, own: &OwnCode<'a>, names: &'a [Name], text: SourceText<'a>) -> Self {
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
        let is_main = |routine: &&Routine| names[routine.function.index()].last() == "main";
        let is_script = |routine: &&Routine| names[routine.function.index()].path == TOP_LEVEL;
        let mut outermost = branches.iter().filter(|it| it.caller.is_none()).map(|it| &routines[it.routine]);
        let main_file = routines.iter().find(is_main).or(outermost.find(is_script)).and_then(|routine| routine.file);
        let source = SourceCode::new(&profile.files, text);
        let built_in = |node: NodeId| {
            let Location { function, source: line, .. } = profile[profile[node].location];
            let code = source.code(line.filter(|_| profile[function].language == Some(Language::JavaScript))?)?;
            Some((node, Name::of_built_in_on(&code)?))
        };
        let built_ins = profile.node_ids().filter_map(built_in).collect();
        let mut tree =
            Self { costs, names, built_ins, routines, branches, charges, by_frame, reaches, source, main_file };
        tree.add_up();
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
            if let Branch { caller: Some(caller), total, .. } = self.branches[index] {
                self.branches[caller.branch].total += total;
                by_line.add((self.branches[caller.branch].routine, caller.line), total);
            }
        }
        for ((routine, line), _) in by_line.ranked() {
            self.routines[routine].line = self.routines[routine].line.or(line);
        }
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
            self.branches[index].is_repeated =
                (visits >= MANY_VISITS && !self.starts_the_program(index)) || caller.is_some_and(inherits);
        }
    }

    /// Of any series of the profile.
    pub fn charges_of(&self, costs: &Costs<'_>) -> Vec<Charge> {
        let charge = |(leaf, cost): (NodeId, f64)| {
            let Reach { spot, via, is_call, .. } = self.reaches[leaf.index()];
            let is_call = is_call || self.built_ins.contains_key(&leaf);
            let blamed = self.outwards(spot?).find(|spot| !self.is_helper(spot.branch, is_call))?;
            Some(Charge { leaf: Some(leaf), cost, spent: spot?, blamed, via })
        };
        costs.leaves().filter_map(charge).collect()
    }

    /// Whether its cost is its caller's to answer for. `is_call`: the cost is that of a call into a library.
    fn is_helper(&self, branch: usize, is_call: bool) -> bool {
        let Branch { routine, caller: Some(caller), is_repeated: true, .. } = self.branches[branch] else {
            return false;
        };
        let (name, is_inlined) = (self.name(branch), self.routines[routine].is_inlined);
        let Some(body) = self.body(branch) else {
            return is_inlined && name.is_primitive() && !is_call;
        };
        let is_elsewhere = self.routines[routine].file != self.routine(caller.branch).file;
        let may_loop = body.may_loop();
        match body.length() {
            ..=TINY if !may_loop && !is_call && is_inlined => true,
            _ if self.is_asked_by_main(branch) => false,
            ..=SHORT if !may_loop && (!is_call || name.is_plumbing()) => true,
            ..=PRIMITIVE => (is_elsewhere && name.is_primitive()) || name.bisects(),
            // Its documentation counts as lines.
            _ if name.language == Some(Language::Python) => name.bisects(),
            _ => false,
        }
    }

    /// In the user's own machine code, whatever was inlined into it.
    pub fn ends_in_own_code(&self, leaf: NodeId) -> bool {
        self.reaches[leaf.index()].spot.is_some() && !self.reaches[leaf.index()].is_call
    }

    pub fn is_asked_by_main(&self, branch: usize) -> bool {
        let is_in_main_file = |branch: usize| self.main_file.is_some() && self.routine(branch).file == self.main_file;
        !is_in_main_file(branch) && self.branches[branch].caller.is_some_and(|caller| is_in_main_file(caller.branch))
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

    fn body_of<'r>(&self, routine: &'r Routine) -> Option<&'r Body> {
        let read = || {
            let (function, name) = (&self.costs.profile[routine.function], &self.names[routine.function.index()]);
            let first_line = function.first_line.filter(|_| name.language != Some(Language::Java));
            self.source.function(name.last().rsplit('$').next()?, first_line, routine.line?)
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

    /// For each node, whether it is in a function that passes the test. A callback of any size is not.
    pub fn within(&self, test: impl Fn(&Name) -> bool) -> Vec<bool> {
        let marked: Vec<bool> = self.names.iter().map(&test).collect();
        let is_short =
            |routine: usize| self.body_of(&self.routines[routine]).is_some_and(|it| it.is_straight_within(SHORT));
        let mut flags = self.fold_stacks(|is_within, function, routine| {
            marked[function.index()]
                || (is_within && routine.is_none_or(|it| self.names[function.index()].is_plumbing() || is_short(it)))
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
        let in_tree = self.branches.iter().filter(|branch| Some(&branch.routine) == routines.first());
        let cost = self.costs.sum_where(|node| under[node.index()]).max(in_tree.map(|it| it.total).sum());
        let rows = if self.costs.profile.calls.has_stacks() { Vec::new() } else { self.costs.functions() };
        let theirs = rows.iter().filter(|row| routines.iter().any(|&it| self.routines[it].function == row.function));
        theirs.fold(cost, |cost, row| cost.max(row.total)).min(self.costs.total)
    }
}
