//! What the tree of the user's own frames is made of, and how a profile's stacks make that.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::analysis::names::matching::is_entry_point;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::source::body::Body;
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
    pub routines: Vec<Routine>,
    pub branches: Vec<Branch>,
    pub by_frame: FxHashMap<(FunctionId, Option<FileId>), Option<usize>>,
    by_name: FxHashMap<(&'a str, Option<FileId>, Option<u32>), usize>,
    steps: FxHashMap<(Option<Spot>, usize), usize>,
}

impl<'a> Builder<'a> {
    pub fn new(profile: &'a Profile, names: &'a [Name], is_own: &'a [bool]) -> Self {
        let (by_frame, by_name, steps) = Default::default();
        let goes_by_name = !is_own.contains(&true);
        Self { profile, names, is_own, goes_by_name, routines: vec![], branches: vec![], by_frame, by_name, steps }
    }

    /// Goes on from `reach` through the frames at `location`.
    pub fn enter(&mut self, mut reach: Reach, location: LocationId) -> Reach {
        let location = &self.profile[location];
        for (function, source) in location.frames().rev() {
            match self.routine(function, source).filter(|_| !reach.is_in_system) {
                Some(routine) => {
                    let branch = self.step(reach.spot, routine);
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
            // Java's lambdas start elsewhere than the method that they are part of.
            let start =
                self.profile[function].first_line.filter(|_| self.profile[function].language != Some(Language::Java));
            let index = *self.by_name.entry((&self.names[function.index()].path, file, start)).or_insert_with(|| {
                self.routines.push(Routine { function, file, is_inlined: true, line: None, body: OnceCell::new() });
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

    /// A recursive call, or a closure, goes back to the branch that its function already has on the stack.
    fn step(&mut self, caller: Option<Spot>, routine: usize) -> usize {
        *self.steps.entry((caller, routine)).or_insert_with(|| {
            let Routine { function, file, .. } = self.routines[routine];
            // Some compilers give a lambda no other name.
            let is_lambda = self.names[function.index()].path == "operator()";
            let outwards = std::iter::successors(caller, |spot| self.branches[spot.branch].caller);
            let earlier = outwards.take(LONGEST_CYCLE).find(|spot| {
                let outer = self.branches[spot.branch].routine;
                outer == routine || (is_lambda && self.routines[outer].file == file)
            });
            earlier.map(|spot| spot.branch).unwrap_or_else(|| {
                self.branches.push(Branch { routine, caller, ..Branch::default() });
                self.branches.len() - 1
            })
        })
    }
}
