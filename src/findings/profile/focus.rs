//! What `focus` makes of a run: the part that its result is about, or why that is the whole after all.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::naming::{candidates, near_names};
use crate::analysis::costs::focus::{Focus, Standing, standings};
use crate::analysis::costs::{Amounts, Costs};
use crate::analysis::waiting::all_threads;
use crate::gate::profile_checks::MINIMUM_SAMPLES;
use crate::model::notice::NextCall;
use crate::model::profile::{Profile, Series};
use crate::model::style::{FunctionName, Share};
use crate::model::units::{clip, percent};
use crate::store::run::Run;

const MOST_NAMED: usize = 3;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FocusFields {
    /// The costliest of those that the name matches.
    function: FunctionName,
    /// Of the whole run, without the imports.
    percent: Share,
    /// Of the whole run: the imports under it, which are left out.
    imports_percent: Option<Share>,
}

pub fn asked(run: &Run) -> Option<&str> {
    run.spec.task.sampling()?.focus.as_deref()
}

pub fn on(profile: &Profile, name: &str) -> Focus {
    Focus::under(profile, &candidates(profile, name))
}

/// What a result is about.
pub struct Scope<'a> {
    /// One of the profile's.
    pub series: &'a Series,
    focus: Option<(&'a str, Focus)>,
    /// Given where `series` is not the one that `inspect` would take.
    metric: Option<&'a str>,
    pub fields: Option<FocusFields>,
    /// For the summary, whenever a focus was asked for.
    pub sentence: Option<String>,
}

impl<'a> Scope<'a> {
    pub fn of(run: &'a Run, profile: &'a Profile, usual: &'a Series) -> Self {
        let whole = |sentence| Self { series: usual, focus: None, metric: None, fields: None, sentence };
        let Some(name) = asked(run) else { return whole(None) };
        let focus = on(profile, name);
        let samples = |series: &'a Series| Costs::within(profile, series, Some(&focus)).samples;
        // The wall clock counts only some threads, and the function may run on others.
        let series = all_threads(profile).filter(|all| samples(all) > 2 * samples(usual)).unwrap_or(usual);
        let (all, standings) = (Costs::new(profile, series), standings(profile, &candidates(profile, name)));
        let entered = all.leaves().filter_map(|(leaf, cost)| match standings[leaf.index()] {
            Standing::Under(function) => Some((profile[function].name.as_str(), cost)),
            _ => None,
        });
        let entered = entered.ranked();
        let imports = all.percent(all.sum_where(|leaf| standings[leaf.index()] == Standing::Importing));
        let but_imports =
            if imports > 0.0 { format!(", leaving out {imports:.1}% in imports under it") } else { "".into() };
        let is_enough = profile.calls.has_stacks() && samples(series) >= MINIMUM_SAMPLES;
        let Some(&(first, _)) = entered.first().filter(|_| is_enough) else {
            let shown = clip(name, 100);
            let why = match samples(series) {
                _ if !profile.calls.has_stacks() => "this profiler records no stacks.".into(),
                0 => format!("no sample is under a function called `{shown}`{but_imports}."),
                few => format!(
                    "`{shown}` has only {few} of the {MINIMUM_SAMPLES} samples that it needs{but_imports}. Give it more work, or raise `frequency`."
                ),
            };
            let near = near_names(profile, name).map(|it| format!(" {}", clip(&it, 400))).unwrap_or_default();
            return whole(Some(format!("`focus` is not applied, and all of this is of the whole run: {why}{near}")));
        };
        let more = Some(entered.len().saturating_sub(MOST_NAMED)).filter(|&more| more > 0);
        let named = entered.iter().take(MOST_NAMED).map(|(name, _)| format!("`{}`", clip(name, 100)));
        let named = named.chain(more.map(|more| format!("{more} more"))).join(" or ");
        let costs = Costs::within(profile, series, Some(&focus));
        let share = percent(costs.share_of_run(costs.total), 1.0);
        let metric = (!std::ptr::eq(series, usual)).then_some(&*series.metric.name);
        let whose = if metric.is_some() { "the time of all threads" } else { "the run" };
        let sentence = format!(
            "Shares and speed-ups are of what runs under {named}, which is {share:.1}% of {whose}{but_imports}."
        );
        let imports_percent = (imports > 0.0).then_some(Share(imports));
        let fields = FocusFields { function: FunctionName(first.into()), percent: Share(share), imports_percent };
        Self { series, focus: Some((name, focus)), metric, fields: Some(fields), sentence: Some(sentence) }
    }

    pub fn costs(&self, profile: &'a Profile) -> Costs<'_> {
        Costs::within(profile, self.series, self.focus.as_ref().map(|(_, focus)| focus))
    }

    /// Has a call of `inspect` show the same samples.
    pub fn narrow(&self, arguments: &mut Value) {
        self.focus.iter().for_each(|(name, _)| arguments["focus"] = (*name).into());
        self.metric.into_iter().for_each(|metric| arguments["metric"] = metric.into());
    }

    pub fn carry_into(&self, run: &Run, calls: &mut [NextCall]) {
        let Some((name, _)) = self.focus else { return };
        for NextCall { tool, arguments, .. } in calls {
            match tool.as_str() {
                "inspect" => self.narrow(arguments),
                tool if tool == run.record.tool() => arguments["focus"] = name.into(),
                _ => {}
            }
        }
    }
}
