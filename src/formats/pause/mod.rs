//! The `pause` sampler's capture: a magic line, and then [`Record`]s as MessagePack.
//!
//! Like perf.data it holds call chains, or registers and copies of stacks, and the same code reads them.

mod records;
mod survey;
mod wall;
pub mod writer;

use std::io::{BufReader, Read};
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::jit;
use super::limits::DEEPEST_STACK;
use crate::binary::address_space::History;
use crate::binary::catalog::{Origin, Search};
use crate::binary::collector::Collector;
use crate::binary::symbolize::Symbolized;
use crate::binary::unwind::{Registers, Snapshot};
use crate::error::Result;
use crate::model::language::{Language, PythonStacks};
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::model::units::{Unit, clip};
use crate::model::waiting::{self, Activity, Reason, Wait, WallClock};
use survey::Survey;

use records::Chain;
pub use records::{Disturbance, Look, MAGIC, Record, Region};

/// Waits for a CPU up to this share of a sample are the pause's own.
const OWN_DELAY: f64 = 0.1;

/// True if the capture is whole.
fn each_record(path: &Path, mut visit: impl FnMut(Record)) -> Result<bool> {
    let mut input = BufReader::with_capacity(256 << 10, super::packed::open(path)?);
    if input.read_exact(&mut [0; MAGIC.len()]).is_err() {
        return Ok(false);
    }
    let mut records = rmp_serde::Deserializer::new(input);
    records.set_max_depth(16);
    loop {
        match Record::deserialize(&mut records) {
            Ok(Record::End) => return Ok(true),
            Ok(record) => visit(record),
            Err(_) => return Ok(false),
        }
    }
}

pub fn has_met_a_runtime(path: &Path) -> bool {
    let mut has_met = false;
    each_record(path, |record| has_met |= matches!(record, Record::Runtime(_))).is_ok() && has_met
}

pub fn read(path: &Path, search: &Search) -> Result<Symbolized> {
    let mut survey = Survey::default();
    let is_whole = each_record(path, |record| survey.add(record))?;
    let origin = Origin { monotonic_zero: survey.monotonic_zero, ..Origin::of_file(path, survey.host == host()) };
    jit::add_code(&mut survey.changes, &mut survey.images, &origin);
    let history = History::new(survey.changes);
    let mut collector = Collector::new(&history, survey.images, search, origin);
    let mut cpu = Series { sampled: true, skids: true, ..Series::exact(Metric::new(waiting::CPU, Unit::Nanoseconds)) };
    let mut looks: Vec<(Sample, Activity)> = Vec::new();
    let mut last_wait: FxHashMap<u32, (Sample, Wait)> = FxHashMap::default();
    let (mut elapsed_ns, mut unseen_ns) = (0.0, 0.0);
    let is_wall = survey.wall.is_some();
    let (mut wakes, mut blocked) = (Vec::new(), Series::exact(Metric::new(waiting::BLOCKED, Unit::Nanoseconds)));
    let mut chains: FxHashMap<u32, Vec<u64>> = FxHashMap::default();
    let mut stand_ins = FxHashMap::default();
    each_record(path, |record| match record {
        Record::Look(mut look) => {
            let name = survey.names.get(&look.tid).cloned().unwrap_or_default();
            let thread = collector.builder.thread(Thread { pid: look.pid, tid: look.tid, name });
            let registers = Registers { pc: look.pc, general: look.registers };
            if let Some(Chain { inner, shared }) = &look.chain {
                let chain = chains.entry(look.tid).or_default();
                chain.splice(..chain.len().saturating_sub(*shared), inner.iter().copied());
                collector.push_chain(history.space(look.pid, look.time), chain);
                if look.registers != [0; 32] {
                    collector.note_registers(&registers, look.tid);
                }
            } else if let Some(arch) = survey.arch {
                let snapshot = Snapshot { arch, registers, stack: &look.stack };
                let leaf = Some(look.pc).filter(|_| look.wait.is_none());
                collector.push_unwound(history.space(look.pid, look.time), &snapshot, leaf, look.tid);
            }
            let native = collector.finish_stack();
            let node = look.python.take().map_or(native, |mut frames| {
                frames.truncate(DEEPEST_STACK as usize);
                *stand_ins.entry((native, frames)).or_insert_with(|| {
                    let nodes = &mut collector.builder.profile.nodes;
                    nodes.push(nodes[native.index()]);
                    NodeId::at(nodes.len() - 1)
                })
            });
            let sample = Sample { node, thread, time: look.time, weight: look.elapsed as f64 };
            let running = Sample { weight: look.running.min(look.elapsed) as f64, ..sample };
            let counted = if is_wall { sample.weight } else { running.weight };
            elapsed_ns += counted;
            unseen_ns += if look.pc == 0 { counted } else { 0.0 };
            cpu.samples.extend(Some(running).filter(|running| running.weight > 0.0));
            wakes.extend(is_wall.then_some((look.tid, look.time)));
            match look.wait {
                Some(_) if !is_wall && look.pc != 0 => blocked.samples.push(sample),
                _ if !is_wall => {}
                Some(wait) => {
                    looks.push((sample, Activity::Blocked(wait.clone())));
                    last_wait.insert(look.tid, (sample, wait));
                }
                None if running.weight >= (1.0 - OWN_DELAY) * sample.weight => looks.push((sample, Activity::Running)),
                None => {
                    looks.push((running, Activity::Running));
                    looks.push((Sample { weight: sample.weight - running.weight, ..sample }, Activity::WaitingForCpu));
                }
            }
        }
        Record::Still { time, tid, elapsed, holder } => {
            if let Some((sample, wait)) = last_wait.get(&tid) {
                let sample = Sample { time, weight: elapsed as f64, ..*sample };
                // A thread that has been joined is gone by the time that the wait is recorded.
                let holder = if wait.reason == Reason::Join { wait.holder } else { holder };
                looks.push((sample, Activity::Blocked(Wait { holder, ..wait.clone() })));
            }
        }
        _ => {}
    })?;
    let mut symbolized = collector.finish();
    let profile = &mut symbolized.profile;
    (profile.calls, profile.partial, profile.lost_samples) = (Calls::UnwoundStacks, !is_whole, survey.lost);
    let denial = survey.denial.filter(|_| unseen_ns > 0.02 * elapsed_ns);
    profile.caveats.extend(denial.map(|why| Code::BlindSpot.says(format!("Some threads have no stacks, as {why}"))));
    profile.caveats.extend(survey.disturbances.iter().take(3).map(Disturbance::warning));
    if let Some(wall) = survey.wall {
        wall::add_series(profile, WallClock { wakes, ..wall }, looks);
    }
    profile.series.extend([cpu].into_iter().chain(Some(blocked).filter(|it| !it.samples.is_empty())));
    (profile.monotonic_zero, profile.runtimes) = (survey.monotonic_zero, survey.runtimes);
    profile.caveats.extend(survey.unreadable.map(|why| {
        Code::BlindSpot.says(format!(
            "An interpreter's Python frames could not be read ({}). {}",
            clip(&why, 200),
            Language::Python.known_versions()
        ))
    }));
    profile.python = PythonStacks { frames: survey.python_frames, stand_ins };
    Ok(symbolized)
}

/// Tells a capture of this machine, whose files may name its code, from any other.
pub fn host() -> String {
    let system = rustix::system::uname();
    format!("{} {}", system.nodename().to_string_lossy(), system.release().to_string_lossy())
}
