//! Counts the calls of a few native functions with the processor's breakpoints.

mod recorder;

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::guide::Guide;
use super::profiler::{Identity, Profiler, SmokeOutcome, verdict};
use super::sampler::{Capture, Sampler};
use super::smoke_workloads::{self, counts, threaded_counts};
use crate::binary::catalog::Search;
use crate::binary::elf::Elf;
use crate::binary::shipped::Binary;
use crate::binary::{entrances, maps};
use crate::error::{Error, IoContext, Result};
use crate::model::builder::ProfileBuilder;
use crate::model::execution::Execution;
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::model::units::{Unit, clip};
use crate::process::control::Control;
use crate::process::machine;
use crate::process::plan::Plan;
use recorder::{Settings, Tallies, Tally, Watched};

pub use recorder::main;

pub const SUBCOMMAND: &str = "__breakpoints";
const CAPTURE: &str = "calls.json";
const REMEDY: &str = "Use `execution_counts` with `sampled_run`.";
/// All that x86-64 has.
const BREAKPOINTS: usize = 4;
const MOST_RUNS: usize = 2;
/// A hit costs microseconds, so a run gets this many times the sampled one's length, and some seconds more.
const BUDGET_FACTOR: f64 = 3.0;
const BUDGET_EXTRA_S: f64 = 5.0;

/// Each needs a run of its own, and gives a profile whose default series is [`CALLS`].
pub fn counters(guide: &Guide<'_>) -> Result<Vec<Box<dyn Sampler>>> {
    let (mut runs, mut refusals) = (Vec::<Vec<Target>>::new(), Vec::new());
    let by_module = guide.leading.iter().copied().into_group_map_by(|&id| guide.profile[id].module);
    let found = by_module.into_iter().flat_map(|(module, ids)| ids.clone().into_iter().zip(watch(guide, module, &ids)));
    for (id, watched) in found.sorted_by_key(|(id, _)| guide.leading.iter().position(|it| it == id)) {
        let (function, module) = (guide.profile[id].clone(), guide.profile.module_of(id).clone());
        match watched {
            Ok(watched) => add_where_it_fits(&mut runs, Target { function, module, watched }),
            Err(why) => refusals.push(format!("`{}` {why}", clip(&function.name, 60))),
        }
    }
    if runs.is_empty() {
        let why = if refusals.is_empty() {
            "No function of yours was sampled".into()
        } else {
            refusals.iter().take(3).join("; ")
        };
        return Err(Error::unavailable(format!("{why}."), REMEDY));
    }
    Ok(runs.into_iter().map(|targets| Box::new(Breakpoints { targets, wall_s: guide.wall_s }) as _).collect())
}

fn add_where_it_fits(runs: &mut Vec<Vec<Target>>, target: Target) {
    let fits =
        |run: &[Target]| run.iter().chain([&target]).map(|it| it.watched.offsets.len()).sum::<usize>() <= BREAKPOINTS;
    if runs.iter().flatten().any(|it| it.watched == target.watched) {
        return;
    }
    match runs.iter().position(|run| fits(run)) {
        Some(index) => runs[index].push(target),
        None if runs.len() < MOST_RUNS => runs.push(vec![target]),
        None => {}
    }
}

/// For each of these functions of one module: where to count it, or why it cannot be counted.
fn watch(guide: &Guide<'_>, id: ModuleId, functions: &[FunctionId]) -> Vec<std::result::Result<Watched, &'static str>> {
    let (profile, module) = (guide.profile, &guide.profile[id]);
    let path = Path::new(module.path.trim_end_matches(" (deleted)"));
    let has_namesake = profile.modules.iter().filter(|it| it.name() == module.name()).count() > 1;
    let file = path.canonicalize().ok().or(path.file_name().filter(|_| !has_namesake).map(PathBuf::from));
    // The kept copy is the one that was sampled, whatever is at its path by now.
    let kept = module.kept.as_ref().and_then(|name| Elf::open(&guide.folder.join("../../objects").join(name)).ok());
    let Some((file, elf)) = file.zip(kept) else { return vec![Err("has no binary to be found"); functions.len()] };
    let (checksum, binary) = (crc32fast::hash(elf.bytes()), Binary::with_debug_file(elf, path, &[]));
    let inlined = profile.functions.iter().filter(|it| it.module == id && it.kind == FunctionKind::Inlined);
    let starts: Vec<u64> = functions.iter().map(|&it| profile[it].range.as_ref().map_or(0, |it| it.start)).collect();
    let found = entrances::of(&binary, &starts, inlined.map(|it| it.name.clone()).collect());
    let watched = |(&function, found): (&FunctionId, std::result::Result<Vec<u64>, _>)| match found {
        _ if profile[function].kind == FunctionKind::Inlined => Err(entrances::INLINED),
        Ok(addresses) if addresses.len() > BREAKPOINTS => Err("has more instances than there are breakpoints"),
        found => {
            let offsets: Option<_> = found?.into_iter().map(|at| binary.elf.offset_of_address(at)).collect();
            Ok(Watched { file: file.clone(), checksum, offsets: offsets.ok_or(entrances::UNNAMED)? })
        }
    };
    functions.iter().zip(found).map(watched).collect()
}

struct Target {
    function: Function,
    module: Module,
    watched: Watched,
}

struct Breakpoints {
    targets: Vec<Target>,
    /// Of the sampled run.
    wall_s: f64,
}

fn record(plan: &mut Plan, folder: &Path, functions: Vec<Watched>, wall_s: f64) -> Result<()> {
    let (budget_s, grace_s) = (BUDGET_FACTOR * wall_s + BUDGET_EXTRA_S, wall_s + 1.0);
    // The limit is meant for the program, and not for what counting adds.
    plan.timeout_s += budget_s + BREAKPOINTS as f64 * grace_s;
    let settings = Settings { capture: folder.join(CAPTURE), functions, budget_s, grace_s };
    plan.ancestor = vec![SUBCOMMAND.into(), serde_json::to_string(&settings).map_err(Error::internal)?];
    Ok(())
}

fn tallies(folder: &Path) -> Tallies {
    let read = std::fs::read(folder.join(CAPTURE)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    read.unwrap_or(Err("The counter left no capture.".to_owned())).map_err(|cause| format!("{cause} {REMEDY}"))
}

impl Sampler for Breakpoints {
    fn frequency(&self) -> f64 {
        0.0
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        record(plan, folder, self.targets.iter().map(|it| it.watched.clone()).collect(), self.wall_s)
    }

    fn captures(&self, _: &Path) -> Vec<String> {
        vec![CAPTURE.into()]
    }

    fn read(&self, folder: &Path, _: &Execution, _: &Search) -> Result<Capture> {
        Ok(tallies(folder).map(|tallies| self.profile(&tallies).into()))
    }
}

impl Breakpoints {
    fn profile(&self, tallies: &[Tally]) -> Profile {
        let (mut builder, mut sums, mut gaps) = (ProfileBuilder::default(), Vec::new(), Vec::new());
        builder.thread(Thread::default());
        for (Target { function, module, .. }, tally) in self.targets.iter().zip(tallies) {
            let name = clip(&function.name, 60);
            if tally.was_switched_off {
                let least = Unit::Count.show((tally.calls.saturating_sub(1) / 1000 * 1000) as f64);
                gaps.push(format!("`{name}` had more than {least} calls, too many to count in time."));
            } else if tally.calls == 0 {
                gaps.push(format!(
                    "`{name}` was sampled, but not called in the same build when the command ran again."
                ));
            } else {
                let (id, functions) = (builder.module(&module.path), builder.profile.functions.len());
                builder.profile.modules[id.index()] = module.clone();
                builder.profile.functions.push(Function { module: id, ..function.clone() });
                let location = builder.location(Location::in_function(FunctionId::at(functions)));
                sums.push((builder.node(None, location), tally.calls));
            }
        }
        let caveat = (!gaps.is_empty()).then(|| Code::NotCounted.says(format!("{} {REMEDY}", gaps.join(" "))));
        let series = vec![Series::of_sums(Metric::new(CALLS, Unit::Count), sums)];
        Profile { series, default_metric: Some(CALLS.into()), caveats: caveat.into_iter().collect(), ..builder.profile }
    }
}

impl Profiler for Breakpoints {
    fn identity(&self) -> Identity<'_> {
        Identity::built_in("breakpoints")
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let launch = smoke_workloads::launch(threaded_counts::NAME);
        let checksum = crc32fast::hash(&std::fs::read(&launch.program).doing("read", &launch.program)?);
        let (address, maps) = (threaded_counts::address(), machine::text("/proc/self/maps"));
        let code = maps.lines().filter_map(maps::parse).find(|line| (line.start..line.end).contains(&address));
        let code = code.ok_or_else(|| Error::unavailable("/proc does not show a program's code.", REMEDY))?;
        let (file, offsets) =
            (code.path.trim_end_matches(" (deleted)").into(), vec![address - code.start + code.file_offset]);
        let mut plan = Plan::new(launch, 60.0);
        record(&mut plan, scratch, vec![Watched { file, checksum, offsets }], 0.0)?;
        crate::process::execute_whole(&plan, control)?;
        Ok(tallies(scratch).and_then(|tallies| {
            let (made, counted) =
                (threaded_counts::THREADS * counts::CALLS, tallies.iter().map(|it| it.calls).sum::<u64>());
            verdict(counted == made, format!("For {made} calls it counted {counted}. {REMEDY}"))
        }))
    }
}
