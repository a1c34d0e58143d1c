//! Which samples and which function a call is about.

use std::collections::BTreeSet;

use super::query::Filters;
use crate::analysis::costs::focus::{Standing, standings};
use crate::analysis::costs::{Amounts, Costs};
use crate::analysis::names::vocabulary::Name;
use crate::error::{Error, Result};
use crate::findings::profile::naming::{candidates, is_derived, near_names};
use crate::findings::profile::saved::SavedProfile;
use crate::model::profile::*;
use crate::model::units::clip;
use crate::store::Store;
use crate::store::run::Released;

pub struct Selected<'a> {
    pub costs: Costs<'a>,
    pub samples: Vec<&'a Sample>,
}

pub fn load<'a>(store: &'a Store, run: &Released, field: &str) -> Result<SavedProfile<'a>> {
    if !run.has_profile() {
        return Err(Error::argument(
            field,
            format!("a {} run has no profile to inspect. `runs` gives its result.", run.record.tool()),
        ));
    }
    SavedProfile::load(store, run)
}

impl Filters {
    /// Unless `is_strict`, a name may be absent, as from one side of a diff.
    pub fn apply<'a>(&self, profile: &'a Profile, series: &'a Series, is_strict: bool) -> Result<Selected<'a>> {
        let stacks_through = |field: &str, name: &Option<String>| {
            let Some(name) = name else { return Ok(None) };
            if profile.calls == Calls::Edges {
                return Err(Error::argument(
                    field,
                    "this run records calls and not whole stacks. Use the `callers` and `callees` views.",
                ));
            }
            let marked = candidates(profile, name);
            if is_strict && !marked.contains(&true) {
                Err(unknown(profile, field, name))
            } else {
                Ok(Some(standings(profile, &marked)))
            }
        };
        let (focus, ignore) = (stacks_through("focus", &self.focus)?, stacks_through("ignore", &self.ignore)?);
        let is_wanted = |thread: &Thread| {
            self.pid.is_none_or(|pid| pid == thread.pid)
                && self.thread.as_ref().is_none_or(|name| *name == thread.name || *name == thread.tid.to_string())
        };
        let threads: Vec<bool> = profile.threads.iter().map(is_wanted).collect();
        if is_strict && !threads.is_empty() && !threads.contains(&true) {
            return Err(Error::argument(
                if self.thread.is_some() { "thread" } else { "pid" },
                "the run has no such one. The `threads` view lists them.",
            ));
        }
        if self.from_s.or(self.to_s).is_some() && series.samples.iter().all(|sample| sample.time == 0) {
            return Err(Error::argument("from_s", "this run's costs have no times."));
        }
        let window = self.from_s.unwrap_or(0.0) * 1e9..=self.to_s.unwrap_or(f64::MAX) * 1e9;
        let is_in_focus = |standing: Standing| match standing {
            Standing::Outside => false,
            Standing::Under(_) => true,
            Standing::Importing => !self.leaves_out_imports,
        };
        let keep = |sample: &Sample| {
            threads[sample.thread.index()]
                && window.contains(&(sample.time as f64))
                && focus.as_ref().is_none_or(|focus| is_in_focus(focus[sample.node.index()]))
                && ignore.as_ref().is_none_or(|ignore| ignore[sample.node.index()] == Standing::Outside)
        };
        Ok(Selected {
            costs: Costs::filtered(profile, series, keep),
            samples: series.samples.iter().filter(|sample| keep(sample)).collect(),
        })
    }
}

fn unknown(profile: &Profile, field: &str, name: &str) -> Error {
    let hint = near_names(profile, name).unwrap_or_else(|| "The `top` view lists them.".into());
    Error::argument(field, format!("no function in this run is called {:?}. {hint}", clip(name, 100)))
}

/// One function. For a name that only inlined code has, it is the function that holds most of that code's cost.
pub fn find_function(costs: &Costs<'_>, name: &str) -> Result<FunctionId> {
    let profile = costs.profile;
    let marked = candidates(profile, name);
    let real: Vec<FunctionId> =
        profile.function_ids().filter(|id| marked[id.index()] && profile[*id].kind != FunctionKind::Inlined).collect();
    match real[..] {
        [only] => Ok(only),
        [] => {
            let host = |node: NodeId| {
                profile[profile[node].location]
                    .frames()
                    .any(|(id, _)| marked[id.index()])
                    .then(|| profile.function_at(node))
            };
            let hosts = crate::analysis::costs::innermost(profile, host);
            let by_host = costs.leaves().filter_map(|(leaf, weight)| Some((hosts[leaf.index()]?, weight)));
            by_host.largest().map(|(host, _)| host).ok_or_else(|| unknown(profile, "function", name))
        }
        _ => {
            let mut rows = costs.functions();
            rows.retain(|row| marked[row.function.index()]);
            rows.sort_by(|a, b| b.total.total_cmp(&a.total));
            // Of one function and its parts, the costliest stands for them.
            let hosts: BTreeSet<String> = real.iter().map(|&id| Name::of_function(&profile[id]).path).collect();
            let is_one = hosts.len() == 1 && real.iter().filter(|&&id| !is_derived(&profile[id])).count() <= 1;
            if let Some(costliest) = rows.iter().find(|row| is_one && real.contains(&row.function)) {
                return Ok(costliest.function);
            }
            let names: Vec<String> = rows
                .iter()
                .take(8)
                .map(|row| format!("{} ({}%)", profile[row.function].name, costs.percent(row.total)))
                .collect();
            Err(Error::argument(
                "function",
                format!(
                    "{:?} could be {} functions. Give one in full: {}.",
                    clip(name, 100),
                    real.len(),
                    names.join(", ")
                ),
            ))
        }
    }
}
