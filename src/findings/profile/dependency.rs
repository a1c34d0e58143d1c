//! The installed package that has most of a cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::joined::Joined;
use super::package_place::{bulk_of, first_target, functions_of};
use super::place::Place;
use super::saved::SavedProfile;
use super::targets::{FrameRow, Target};
use crate::analysis::costs::focus::Focus;
use crate::analysis::costs::packages::Packages;
use crate::analysis::costs::{Costs, pytest, under};
use crate::model::notice::NextCall;
use crate::model::profile::{FileId, NodeId};
use crate::model::style::{FunctionName, Share, Verbatim};
use crate::store::run::Released;

/// A smaller target says little about a profile, as where a tool reads the user's settings and then does its work.
const LEAST_TARGET_PERCENT: f64 = 10.0;
const LEAST_NAMED_PERCENT: f64 = 2.0;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    package: Verbatim,
    function: FunctionName,
    /// Its costliest line or call.
    #[serde(flatten)]
    place: Place,
    /// Of the profile, with its callees, but for any of your own functions that it calls back.
    percent: Share,
}

impl Dependency {
    /// `arguments` are those of the `source` view. `None` if its file was not kept.
    pub fn source_call(&self, saved: &SavedProfile<'_>, mut arguments: Value) -> Option<NextCall> {
        let ((path, _), mut files) = (self.place.known()?, (0..saved.profile.files.len()).map(FileId::at));
        files.find(|&file| saved.sources.path(file) == path && saved.sources.is_kept_of_a_package(file))?;
        arguments["function"] = self.function.as_str().into();
        Some(NextCall::new("inspect", arguments, "Read the package's function, with the cost of each line."))
    }
}

/// Also returns its sentence for the summary.
pub fn find(
    run: &Released,
    saved: &SavedProfile<'_>,
    joined: &Joined<'_>,
    costs: &Costs<'_>,
    first: Option<&Target>,
) -> Option<(Dependency, String)> {
    // The targets of a run that is joined to samples are those of another profile.
    let (profile, packages) =
        (costs.profile, Packages::of(costs.profile, &saved.sources.is_own).filter(|_| !joined.has_samples())?);
    let within = |target: Option<&FrameRow>| {
        let under = target.map(|it| under(profile, &functions_of(saved, it)));
        let is_under = |leaf: NodeId| under.as_ref().is_none_or(|under| under[leaf.index()]);
        let package = packages.holding_most(&Vec::from_iter(costs.leaves().filter(|&(leaf, _)| is_under(leaf))))?;
        let frames = |leaf| packages.frames(leaf).into_iter().filter(move |frame| frame.package == package);
        // With the stacks of other sizes, by which growth is judged.
        let focus = Focus::on(profile, |leaf| {
            is_under(leaf) && costs.focus().is_none_or(|it| it.keeps(leaf)) && frames(leaf).next().is_some()
        });
        let inside = Costs::within(profile, profile.series_named(&costs.series.metric.name)?, Some(&focus));
        let stacks = Vec::from_iter(inside.leaves().map(|(leaf, cost)| (frames(leaf).collect(), cost)));
        let (function, place, cost) =
            first_target(run, saved, joined, &inside, &stacks).or_else(|| bulk_of(saved, &inside, &stacks))?;
        // Much of any quick suite is pytest's own work, which its phases describe better than one of its functions.
        if pytest::PACKAGES.contains(&package) && costs.share(cost) <= 0.5 {
            return None;
        }
        let (function, percent) = (FunctionName(saved.name(function)), Share(costs.percent(cost)));
        let whole = target.map_or("the profile".into(), |it| format!("the cost of `{}`", it.function));
        let inside = if *percent < LEAST_NAMED_PERCENT {
            "spread over many functions".into()
        } else {
            format!("where `{function}`{} has {percent:.1}%", place.suffix())
        };
        let sentence = format!("Most of {whole} is in the installed package `{package}`, {inside}.");
        Some((Dependency { package: Verbatim(package.into()), function, place, percent }, sentence))
    };
    match first.map(|target| &target.frame) {
        Some(target) if *target.percent >= LEAST_TARGET_PERCENT => within(Some(target)),
        Some(target) => within(None).or_else(|| within(Some(target))),
        None => within(None),
    }
}
