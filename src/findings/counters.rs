//! The result of `perf stat`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::Findings;
use super::next;
use crate::error::Result;
use crate::experiment::counters::CAPTURE;
use crate::formats::perf_stat;
use crate::model::style::{Seconds, Share};
use crate::model::units::{Unit, decimals, percent, significant};
use crate::process::machine::read;
use crate::profilers::perf::stat::{HARDWARE_EVENTS, TOP_DOWN_EVENTS};
use crate::store::run::Released;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    elapsed_s: Seconds,
    task_clock_s: Seconds,
    /// What was counted. `measured_percent` marks a value that was scaled up because counters took turns.
    pub counters: Vec<Counter>,
    /// Those of `ipc`, `cache_miss_percent`, `branch_miss_percent` and the top-down shares that could be computed.
    #[schemars(with = "BTreeMap<String, f64>")]
    ratios: Ratios,
    /// Not counted here, which is not the same as zero.
    unavailable: Vec<String>,
    /// The kernel's share of each count is missing.
    user_code_only: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Counter {
    name: String,
    value: u64,
    measured_percent: Option<Share>,
}

#[derive(Serialize, Deserialize)]
struct Ratios {
    branch_miss_percent: Option<Share>,
    cache_miss_percent: Option<Share>,
    ipc: Option<f64>,
    #[serde(flatten)]
    top_down: BTreeMap<String, Share>,
}

pub fn analyse(run: &Released) -> Result<Findings> {
    let (text, usage) = (read(run.path(CAPTURE)), run.record.execution.clone().unwrap_or_default().usage);
    let mut counts = perf_stat::read(&text);
    let user_code_only = text.contains("page-faults:u");
    if user_code_only {
        // Both happen in the kernel, so perf shows this user a false zero. The kernel's own accounting has one.
        counts.remove("cpu-migrations");
        counts
            .entry("context-switches".into())
            .and_modify(|count| count.value = (usage.voluntary_switches + usage.involuntary_switches) as f64);
        // That is of a command's whole life.
        counts.retain(|name, _| {
            name != "context-switches" || (run.spec.pid.is_none() && run.spec.run.load.command.is_none())
        });
    }
    let task_clock_s = counts.remove("task-clock").map_or(0.0, |clock| significant(clock.value / 1e9, 4));
    let pair = |part: &str, whole: &str| {
        Some((counts.get(part)?.value, counts.get(whole).filter(|whole| whole.value > 0.0)?.value))
    };
    let share = |part: &str, whole: &str| pair(part, whole).map(|(part, whole)| Share(percent(part, whole)));
    let top_down = |event: &str| Some((format!("{}_percent", event.replace('-', "_")), share(event, "slots")?));
    let ratios = Ratios {
        branch_miss_percent: share("branch-misses", "branches"),
        cache_miss_percent: share("cache-misses", "cache-references"),
        ipc: pair("instructions", "cycles").map(|(instructions, cycles)| decimals(instructions / cycles, 2)),
        top_down: TOP_DOWN_EVENTS.into_iter().filter_map(top_down).collect(),
    };
    let wanted = ["context-switches", "cpu-migrations"].iter().chain(&HARDWARE_EVENTS).chain(&TOP_DOWN_EVENTS);
    let counter = |(name, count): (&String, &perf_stat::Count)| Counter {
        name: name.clone(),
        value: count.value as u64,
        measured_percent: Some(count.measured_percent).filter(|&share| share < 99.5).map(Share),
    };
    let fields = Fields {
        elapsed_s: Seconds(significant(usage.wall_s, 4)),
        task_clock_s: Seconds(task_clock_s),
        counters: counts.iter().map(counter).collect(),
        ratios,
        unavailable: wanted.filter(|name| !counts.contains_key(**name)).map(|name| (*name).to_owned()).collect(),
        user_code_only,
    };
    let hardware = fields.ratios.ipc.map_or("This machine counts no cycles or instructions.".into(), |ipc| {
        format!("It ran {ipc} instructions a cycle.")
    });
    let summary =
        format!("{} of CPU time in {}. {hardware}", Unit::Seconds.show(task_clock_s), Unit::Seconds.show(usage.wall_s));
    let simulate = next::simulation(run, "Simulate the counters that this machine lacks.");
    let lacks_some = ["cache-misses", "branch-misses"].iter().any(|name| !counts.contains_key(*name));
    Ok(Findings { next: simulate.filter(|_| lacks_some).into_iter().collect(), ..Findings::new(summary, &fields) })
}
