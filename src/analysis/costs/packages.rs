//! Cost that lies in installed packages.
//!
//! Only frames beyond the user's innermost one count, as a framework that calls the user's code does not spend what
//! that spends. Nor does a package's import, which is a cost of starting and has no one place.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::focus::is_import;
use super::{Amounts, Costs};
use crate::model::ownership::package_of;
use crate::model::profile::{FileId, FunctionId, NodeId, Profile, SourceLine};

#[derive(Clone, Copy)]
pub struct PackageFrame<'a> {
    pub package: &'a str,
    pub function: FunctionId,
    pub source: Option<SourceLine>,
}

pub struct Packages<'a> {
    profile: &'a Profile,
    is_own: &'a [bool],
    by_file: Vec<Option<&'a str>>,
    by_module: Vec<Option<&'a str>>,
}

impl<'a> Packages<'a> {
    /// `is_own` is by file. `None` if no frame is in a package, or there are no stacks to tell who called it.
    pub fn of(profile: &'a Profile, is_own: &'a [bool]) -> Option<Self> {
        let by_file = Vec::from_iter(profile.files.iter().map(|file| package_of(file)));
        let by_module = Vec::from_iter(profile.modules.iter().map(|module| package_of(&module.path)));
        let has_any = profile.calls.has_stacks() && by_file.iter().chain(&by_module).any(Option::is_some);
        has_any.then_some(Self { profile, is_own, by_file, by_module })
    }

    /// Innermost first.
    pub fn frames(&self, leaf: NodeId) -> Vec<PackageFrame<'a>> {
        let profile = self.profile;
        let all = profile.stack(leaf).flat_map(|node| profile[profile[node].location].frames());
        let mut frames = Vec::new();
        for (function, source) in all.take_while(|(_, line)| line.is_none_or(|it| !self.is_own[it.file.index()])) {
            if is_import(profile, function) {
                return Vec::new();
            }
            let by_module = self.by_module[profile[function].module.index()];
            let package = source.and_then(|it| self.by_file[it.file.index()]).or(by_module);
            frames.extend(package.map(|package| PackageFrame { package, function, source }));
        }
        frames
    }

    /// The package that is on more than half of the cost of these stacks. Where one calls another and both are, it is
    /// the one that spends more by itself. An extension module spends for the script that calls it, as a built-in does.
    pub fn holding_most(&self, stacks: &[(NodeId, f64)]) -> Option<&'a str> {
        let mut sums = FxHashMap::<&str, (f64, f64)>::default();
        for &(leaf, cost) in stacks {
            let frames = self.frames(leaf);
            let spender = frames.iter().find(|it| self.profile[it.function].language.is_some()).or(frames.first());
            spender.into_iter().for_each(|frame| sums.entry(frame.package).or_default().0 += cost);
            frames.iter().map(|it| it.package).unique().for_each(|package| sums.entry(package).or_default().1 += cost);
        }
        let half = stacks.iter().map(|(_, cost)| cost / 2.0).sum::<f64>();
        let holders = sums.into_iter().filter(|(_, (_, total))| *total > half);
        holders.map(|(package, (own, _))| (package, own)).largest().map(|(package, _)| package)
    }

    /// Each file with the cost under it, the costliest first. A cost counts for less with each file between it and the
    /// sample, so that the many files which only lead there come last.
    pub fn files(&self, costs: &Costs<'_>) -> Vec<(FileId, f64)> {
        let on_stack = |(leaf, cost): (NodeId, f64)| {
            let files = self.frames(leaf).into_iter().filter_map(|frame| Some(frame.source?.file));
            files.unique().zip(1..).map(move |(file, distance)| (file, cost / f64::from(distance)))
        };
        costs.leaves().flat_map(on_stack).ranked()
    }
}
