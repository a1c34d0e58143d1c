//! Callgrind and Cachegrind.

use std::path::Path;

use super::files::outputs;
use super::{Valgrind, output_pattern, run_smoke_workload};
use crate::analysis::costs::Costs;
use crate::analysis::costs::calls::call_count;
use crate::analysis::costs::counts::{CountTable, Counts};
use crate::analysis::names::matching;
use crate::error::Result;
use crate::formats::{callgrind, text};
use crate::model::builder::ProfileBuilder;
use crate::process::control::Control;
use crate::process::machine::read;
use crate::process::plan::Plan;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, not_empty, verdict};
use crate::profilers::smoke_workloads;

pub struct Counter {
    valgrind: Valgrind,
    pub counts_calls: bool,
    pub simulates: bool,
}

impl Counter {
    pub fn callgrind(simulates: bool) -> Result<Self> {
        Ok(Self { valgrind: Valgrind::locate()?, counts_calls: true, simulates })
    }

    pub fn cachegrind() -> Result<Self> {
        Ok(Self { valgrind: Valgrind::locate()?, counts_calls: false, simulates: true })
    }

    pub fn plan(&self, plan: Plan, folder: &Path) -> Plan {
        let tool = self.name();
        let mut flags = vec![
            format!("--tool={tool}"),
            format!("--{tool}-out-file={}", output_pattern(folder, &format!("{tool}.out.%p"))),
        ];
        if self.counts_calls {
            // A forked child starts with its parent's counts, unless they were just written out.
            flags.extend(["--dump-instr=yes", "--dump-before=fork", "--dump-before=_Fork"].map(str::to_owned));
        }
        if self.simulates {
            flags.extend(["--cache-sim=yes", "--branch-sim=yes"].map(str::to_owned));
            flags.extend(real_caches());
        }
        self.valgrind.wrap(plan, folder, flags)
    }

    /// A process that was killed, or that replaced itself, leaves an empty file.
    pub fn captures(&self, folder: &Path, first_pid: u32) -> Vec<String> {
        not_empty(folder, outputs(folder, &format!("{}.out.", self.name()), first_pid))
    }

    pub fn read(folder: &Path, captures: &[String]) -> Result<ProfileBuilder> {
        let mut reader = callgrind::Reader::default();
        for path in captures.iter().map(|name| folder.join(name)) {
            reader.add(&path, text::open(&path)?)?;
        }
        Ok(reader.finish())
    }
}

/// Valgrind's own guess at the last level can be 16 times too large, and then nothing ever misses.
fn real_caches() -> Vec<String> {
    let mut caches: Vec<(&str, u64, String)> = Vec::new();
    for index in 0..8 {
        let field = |name: &str| read(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"));
        let number = |name: &str| field(name).trim_end_matches('K').parse::<u64>().ok().filter(|&value| value > 0);
        let (Some(level), Some(kib), Some(line)) = (number("level"), number("size"), number("coherency_line_size"))
        else {
            continue;
        };
        let name = match (level, field("type").as_str()) {
            (1, "Instruction") => "I1",
            (1, _) => "D1",
            _ => "LL",
        };
        caches.retain(|(known, known_level, _)| *known != name || *known_level > level);
        caches.push((name, level, geometry(kib << 10, number("ways_of_associativity").unwrap_or(16), line)));
    }
    caches.into_iter().map(|(name, _, geometry)| format!("--{name}={geometry}")).collect()
}

/// Valgrind needs a power of two of sets, so the ways take up the difference.
fn geometry(bytes: u64, ways: u64, line: u64) -> String {
    let sets = 1 << (bytes / line / ways).max(1).ilog2();
    let ways = (bytes / line / sets).max(1);
    format!("{},{ways},{line}", sets * ways * line)
}

impl Profiler for Counter {
    fn identity(&self) -> Identity<'_> {
        self.valgrind.identity(if self.counts_calls { "callgrind" } else { "cachegrind" }, self.simulates)
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        use smoke_workloads::counts::{CALLED, CALLS, NAME};
        let execution = run_smoke_workload(NAME, scratch, control, |plan| self.plan(plan, scratch))?;
        Ok(execution.and_then(|execution| {
            let profile =
                Self::read(scratch, &self.captures(scratch, execution.pid)).map_err(|error| error.to_string())?.profile;
            let costs = Costs::new(&profile, profile.default_series().ok_or("It wrote no counts.")?);
            let marked = matching::mark(&profile, &[CALLED.into()]);
            let table = CountTable::of(&profile);
            let counts: Counts =
                profile.function_ids().filter(|id| marked[id.index()]).map(|id| table.of_function(id)).sum();
            let calls = if self.counts_calls { call_count(&costs, &marked) } else { CALLS };
            // Each call runs the same instructions, and touches a cache line that nothing touched before.
            let is_right = calls == CALLS && counts.instructions > 0.0 && counts.instructions % CALLS as f64 == 0.0;
            let misses_show = !self.simulates || counts.l1_misses >= 0.9 * CALLS as f64;
            let miss = format!("For {CALLS} calls that each miss the cache it counted {calls} calls and {counts:?}.");
            verdict(is_right && misses_show, miss)
        }))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_odd_cache_keeps_its_size() {
        assert_eq!(super::geometry(32 << 20, 16, 64), "33554432,16,64");
        assert_eq!(super::geometry(36 << 20, 12, 64), "37748736,18,64");
    }
}
