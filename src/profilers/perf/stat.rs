//! `perf stat`.

use std::path::Path;

use super::Perf;
use crate::error::Result;
use crate::formats::perf_stat;
use crate::process;
use crate::process::control::Control;
use crate::process::machine::read;
use crate::process::plan::{Launch, Observer, Plan};
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome};
use crate::profilers::smoke_workloads;

pub const HARDWARE_EVENTS: [&str; 6] =
    ["cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"];
pub const TOP_DOWN_EVENTS: [&str; 4] = ["topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"];

pub struct Stat(pub Perf);

impl Stat {
    pub fn observer(&self, output: &Path, waits_for_load: bool) -> Observer {
        let mut events =
            format!("task-clock,page-faults,context-switches,cpu-migrations,{}", HARDWARE_EVENTS.join(","));
        let has_top_down =
            |pmu: &&str| Path::new(&format!("/sys/bus/event_source/devices/{pmu}/events/topdown-be-bound")).exists();
        if let Some(pmu) = ["cpu", "cpu_core"].into_iter().find(has_top_down) {
            // They count only in a group that `slots` leads.
            let group: Vec<String> =
                ["slots"].iter().chain(&TOP_DOWN_EVENTS).map(|event| format!("{pmu}/{event}/")).collect();
            let group = format!("{{{}}}", group.join(","));
            // A virtual machine may list them and not have them, and then perf counts nothing at all.
            events.extend(self.0.can_count(&group).then(|| format!(",{group}")));
        }
        let words = ["stat", "--control", "fd:0,1", "-x;", "-e", &events, "-o", &output.to_string_lossy()];
        let mut argv = Launch::of(&self.0.path, &words).argv;
        argv.extend(waits_for_load.then(|| "--delay=-1".into()));
        Observer { argv, delay_s: waits_for_load.then_some(0.0), ends_on_interrupt: true, runner: Vec::new() }
    }
}

impl Profiler for Stat {
    fn identity(&self) -> Identity<'_> {
        self.0.identity("perf-stat")
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let output = scratch.join("stat.csv");
        let plan = Plan::new(smoke_workloads::launch(smoke_workloads::cpu::NAME), 60.0);
        let execution =
            process::execute_whole(&Plan { observer: Some(self.observer(&output, false)), ..plan }, control)?;
        Ok(match perf_stat::read(&read(&output)).get("task-clock") {
            // In a virtual machine this clock also runs while the host has taken the core away.
            Some(clock) if (1.1e8..1.2e9).contains(&clock.value) => Ok(()),
            Some(clock) => Err(format!("It counted 120 ms of work as {} ms.", clock.value / 1e6)),
            None => Err(self.0.explain(&execution.observer_failure.unwrap_or_default())),
        })
    }
}
