//! The fields that each tool adds to a run's result.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::answer::{self, Findings, Outline};
use super::profile::ProfileFields;
use super::{baseline, compare, counters, jit_trace, latency, massif, memcheck, microbench, profile};
use crate::error::Result;
use crate::model::notice::Notice;
use crate::report::fields::name;
use crate::spec::Task;
use crate::store::Store;
use crate::store::run::Released;

#[derive(Serialize)]
#[serde(untagged)]
pub enum ToolFields {
    Profile(Box<ProfileFields>),
    Memcheck(Box<memcheck::Fields>),
    Massif(Box<massif::Fields>),
    Baseline(Box<baseline::Fields>),
    Compare(Box<compare::Fields>),
    Counters(Box<counters::Fields>),
    Microbench(Box<microbench::Fields>),
    Latency(Box<latency::Fields>),
    JitTrace(Box<jit_trace::Fields>),
}

pub fn analyse(store: &Store, run: &Released) -> Result<Findings> {
    match &run.spec.task {
        Task::CpuSampler(_) | Task::PerfAnalyzer(_) | Task::ExecutionCounts(_) => profile::analyse(store, run),
        Task::Memcheck(task) => memcheck::analyse(store, run, task),
        Task::Massif(_) => massif::analyse(store, run),
        Task::Baseline(task) => baseline::analyse(run, task),
        Task::Compare(task) => compare::analyse(store, run, task),
        Task::Counters(_) => counters::analyse(run),
        Task::Microbench(task) => microbench::analyse(run, task),
        Task::Latency(task) => latency::analyse(store, run, task),
        Task::JitTrace(_) => jit_trace::analyse(run),
    }
}

/// What `analyse` gave, as it was saved.
pub fn read(run: &Released) -> Result<Findings<Option<ToolFields>>> {
    fn read_as<F: DeserializeOwned>(run: &Released, tool: fn(F) -> ToolFields) -> Result<Findings<Option<ToolFields>>> {
        let Findings::<Option<F>> { summary, fields, next, omitted, files, report } = run.read_json(answer::FILE)?;
        Ok(Findings { summary, fields: fields.map(tool), next, omitted, files, report })
    }
    match run.spec.task {
        Task::CpuSampler(_) | Task::PerfAnalyzer(_) | Task::ExecutionCounts(_) => read_as(run, ToolFields::Profile),
        Task::Memcheck(_) => read_as(run, ToolFields::Memcheck),
        Task::Massif(_) => read_as(run, ToolFields::Massif),
        Task::Baseline(_) => read_as(run, ToolFields::Baseline),
        Task::Compare(_) => read_as(run, ToolFields::Compare),
        Task::Counters(_) => read_as(run, ToolFields::Counters),
        Task::Microbench(_) => read_as(run, ToolFields::Microbench),
        Task::Latency(_) => read_as(run, ToolFields::Latency),
        Task::JitTrace(_) => read_as(run, ToolFields::JitTrace),
    }
}

impl ToolFields {
    pub fn outline(&self, warnings: &[Notice]) -> Outline {
        let tables = match self {
            Self::Profile(fields) => return fields.outline(),
            Self::Memcheck(fields) => return fields.outline(),
            Self::Compare(fields) => return fields.outline(warnings),
            Self::Massif(_) => massif::tables(),
            Self::Baseline(_) => {
                vec![(name!(baseline::Fields, wall_s), vec![]), (name!(baseline::Fields, points), vec![])]
            }
            Self::Counters(_) => vec![(name!(counters::Fields, counters), vec![])],
            Self::Microbench(_) => Vec::new(),
            Self::Latency(_) => vec![(name!(latency::Fields, worst_frames), vec![])],
            Self::JitTrace(_) => vec![(name!(jit_trace::Fields, functions), vec![])],
        };
        Outline { tables, ..Outline::default() }
    }
}
