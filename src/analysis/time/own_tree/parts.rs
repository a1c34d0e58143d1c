//! What the tree of the user's own frames is made of, and how a profile's stacks make that.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::analysis::costs::call_tree::CallTree;
use crate::analysis::names::matching::is_entry_point;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::source::body::Body;
use crate::model::children::Children;
use crate::model::language::Language;
use crate::model::ownership::{is_foreign, is_interpreter, is_language_runtime};
use crate::model::profile::*;

/// How far out a recursive call is recognised.
const LONGEST_CYCLE: usize = 64;

/// A function as it is written, with its closures, its instances and its inlined copies.
pub struct Routine {
    pub function: FunctionId,
    pub file: Option<FileId>,
    pub is_inlined: bool,
    /// Its costliest line, with all that it calls.
    pub line: Option<SourceLine>,
    /// With all that it calls, once a stack.
    pub total: f64,
    /// Where a further run has counted them.
    pub calls: Option<u64>,
    /// What those calls cost. It is more than `total` if some lie outside a focus.
    pub cost_of_calls: f64,
    /// Read when it is first asked for.
    pub(super) body: OnceCell<Option<Body>>,
}

/// A routine, as called from one line on one path. Its caller comes before it.
#[derive(Default)]
pub struct Branch {
    pub routine: usize,
    pub caller: Option<Spot>,
    pub total: f64,
    /// How often the samples came back to it, which is a lower bound on its calls.
    pub visits: u32,
    /// Its routine is further out on the path too, which has its cost already.
    pub is_nested: bool,
    pub is_repeated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Spot {
    pub branch: usize,
    pub line: Option<SourceLine>,
}

/// The innermost own frame of a stack, and what lies beyond it.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub spot: Option<Spot>,
    /// The first foreign function.
    pub via: Option<FunctionId>,
    /// Some foreign function was really called, and not inlined.
    pub is_call: bool,
    pub is_in_system: bool,
}

/// The cost of one stack.
pub struct Charge {
    /// `None` for a call in a capture without stacks.
    pub leaf: Option<NodeId>,
    pub cost: f64,
    pub spent: Spot,
    /// The frame that answers for it: `spent`, or the caller of a helper.
    pub blamed: Spot,
    pub via: Option<FunctionId>,
}

pub(super) struct Builder<'a> {
    profile: &'a Profile,
    names: &'a [Name],
    is_own: &'a [bool],
    /// No file is known to be the user's, so modules and names must tell.
    goes_by_name: bool,
    /// By function: whether it is ever on one stack twice.
    is_recursive: Vec<bool>,
    pub routines: Vec<Routine>,
    pub branches: Vec<Branch>,
    pub by_frame: FxHashMap<(FunctionId, Option<FileId>), Option<usize>>,
    by_name: FxHashMap<(&'a str, Option<FileId>, Option<u32>), usize>,
    /// By the caller's line and the routine that it calls.
    steps: Children<(Option<SourceLine>, u32)>,
}

impl<'a> Builder<'a> {
    pub fn new(profile: &'a Profile, names: &'a [Name], is_own: &'a [bool]) -> Self {
        let (by_frame, by_name, steps) = Default::default();
        let goes_by_name = !is_own.contains(&true);
        Self {
            profile,
            names,
            is_own,
            goes_by_name,
            is_recursive: recursive_functions(profile),
            routines: vec![],
            branches: vec![],
            by_frame,
            by_name,
            steps,
        }
    }

    /// Goes on from `reach` through the frames at `location`.
    pub fn enter(&mut self, mut reach: Reach, location: LocationId) -> Reach {
        let location = &self.profile[location];
        for (function, source) in location.frames().rev() {
            match self.routine(function, source).filter(|_| !reach.is_in_system) {
                Some(routine) => {
                    let branch = self.step(reach.spot, routine, self.is_recursive[function.index()]);
                    let line = source.filter(|_| !self.goes_by_name);
                    reach = Reach { spot: Some(Spot { branch, line }), ..Reach::default() };
                }
                None => {
                    reach.via.get_or_insert(function);
                    reach.is_call |= function == location.function;
                    reach.is_in_system |= self.goes_by_name && self.names[function.index()].is_system();
                }
            }
        }
        reach
    }

    fn may_be_own(&self, function: FunctionId, file: Option<FileId>) -> bool {
        let (module, name) = (self.profile.module_of(function), &self.names[function.index()]);
        let is_others = |path: &str| is_foreign(path) || is_language_runtime(path) || is_interpreter(path);
        matches!(self.profile[function].kind, FunctionKind::Named | FunctionKind::Inlined)
            && module.kind != ModuleKind::Kernel
            && !is_others(&module.path)
            && !file.is_some_and(|file| is_foreign(&self.profile[file]))
            && !(name.is_standard() || name.is_system() || self.profile[function].name.ends_with("@plt"))
            && (name.path == "main" || !is_entry_point(&name.path))
    }

    fn routine(&mut self, function: FunctionId, source: Option<SourceLine>) -> Option<usize> {
        let file = source.map(|source| source.file);
        if let Some(&known) = self.by_frame.get(&(function, file)) {
            return known;
        }
        let is_own = if self.goes_by_name {
            self.may_be_own(function, file)
        } else {
            file.is_some_and(|it| self.is_own[it.index()])
        };
        let routine = is_own.then(|| {
            let start = start_of(&self.profile[function]);
            let index = *self.by_name.entry((&self.names[function.index()].path, file, start)).or_insert_with(|| {
                self.routines.push(Routine {
                    function,
                    file,
                    is_inlined: true,
                    line: None,
                    total: 0.0,
                    calls: None,
                    cost_of_calls: 0.0,
                    body: OnceCell::new(),
                });
                self.routines.len() - 1
            });
            let routine = &mut self.routines[index];
            routine.is_inlined &= self.profile[function].kind == FunctionKind::Inlined;
            // The function itself has a shorter name than its closures and its clones.
            if self.profile[function].name.len() < self.profile[routine.function].name.len() {
                routine.function = function;
            }
            index
        });
        self.by_frame.insert((function, file), routine);
        routine
    }

    /// A recursive call, or a closure, goes back to the branch that its function already has on the stack. But a walk
    /// that a function outside its cycle starts, as a visitor's handler may, is a walk of its own.
    fn step(&mut self, caller: Option<Spot>, routine: usize, is_recursive: bool) -> usize {
        self.steps.of(caller.map(|it| it.branch), (caller.and_then(|it| it.line), routine as u32), || {
            let Routine { function, file, .. } = self.routines[routine];
            // Some compilers give a lambda no other name.
            let is_lambda = self.names[function.index()].path == "operator()";
            let routine_of = |spot: &Spot| self.branches[spot.branch].routine;
            let is_the_same = |spot: &Spot| {
                routine_of(spot) == routine || (is_lambda && self.routines[routine_of(spot)].file == file)
            };
            let is_in_the_cycle = |spot: &Spot| {
                let Routine { function, is_inlined, .. } = self.routines[routine_of(spot)];
                !is_recursive || is_inlined || is_the_same(spot) || self.is_recursive[function.index()]
            };
            let mut outwards =
                std::iter::successors(caller, |spot| self.branches[spot.branch].caller).take(LONGEST_CYCLE);
            let earlier = outwards.clone().take_while(is_in_the_cycle).find(is_the_same);
            let is_nested = earlier.is_none() && outwards.any(|spot| routine_of(&spot) == routine);
            earlier.map(|spot| spot.branch).unwrap_or_else(|| {
                self.branches.push(Branch { routine, caller, is_nested, ..Branch::default() });
                self.branches.len() - 1
            })
        })
    }
}

fn recursive_functions(profile: &Profile) -> Vec<bool> {
    let (mut is_recursive, mut path) = (vec![false; profile.functions.len()], Vec::<FunctionId>::new());
    let mut open_frames = vec![0u32; profile.functions.len()];
    for (depth, branch) in CallTree::of(profile, profile.node_ids().map(|node| (node, 1.0))).0.walk(0.0) {
        path.drain(depth..).for_each(|left| open_frames[left.index()] -= 1);
        is_recursive[branch.function.index()] |= open_frames[branch.function.index()] > 0;
        open_frames[branch.function.index()] += 1;
        path.push(branch.function);
    }
    is_recursive
}

/// Where the function starts, if that tells it from others. Java's lambdas start elsewhere than their method.
pub(super) fn start_of(function: &Function) -> Option<u32> {
    function.first_line.filter(|_| function.language != Some(Language::Java))
}
