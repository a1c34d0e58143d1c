//! What a run was asked to do. A tool builds it, an experiment carries it out, and it is saved with the run.
//!
//! Its fields are the tools' arguments, and their doc comments are the reference. The first paragraph of each goes into
//! `tools/list`, unless it is `-`.

pub mod latency;
pub mod memory;
pub mod profiles;
pub mod shared;
pub mod timing;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::Error;
use latency::Latency;
use memory::{Massif, Memcheck};
use profiles::{CpuSampler, ExecutionCounts, JitTrace, PerfAnalyzer};
use shared::{Labels, ProfileOptions, RunArguments, Shared};
use timing::{Baseline, Compare, Counters, Microbench};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub command: Option<Vec<String>>,
    pub pid: Option<u32>,
    pub file: Option<String>,
    #[serde(flatten)]
    pub task: Task,
    #[serde(flatten)]
    pub options: ProfileOptions,
    #[serde(flatten)]
    pub run: RunArguments,
    #[serde(flatten)]
    pub labels: Labels,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "tool", rename_all = "snake_case")]
pub enum Task {
    CpuSampler(CpuSampler),
    PerfAnalyzer(PerfAnalyzer),
    Memcheck(Memcheck),
    Massif(Massif),
    Baseline(Baseline),
    Compare(Compare),
    ExecutionCounts(ExecutionCounts),
    Counters(Counters),
    Microbench(Microbench),
    Latency(Latency),
    JitTrace(JitTrace),
}

impl Task {
    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    pub fn can_attach(&self) -> bool {
        matches!(self, Self::CpuSampler(_) | Self::Latency(_) | Self::Counters(_))
    }

    pub fn takes_load(&self) -> bool {
        use Task::{Baseline, Compare, Counters, CpuSampler, Massif, Memcheck};
        matches!(self, CpuSampler(_) | Memcheck(_) | Massif(_) | Counters(_) | Baseline(_) | Compare(_))
    }

    pub fn sampling(&self) -> Option<&CpuSampler> {
        if let Self::CpuSampler(task) = self { Some(task) } else { None }
    }

    pub fn sampled_run(&self) -> Option<&str> {
        if let Self::ExecutionCounts(task) = self { task.sampled_run.as_deref() } else { None }
    }

    /// The id of the run that this one is measured against, or adds to.
    pub fn used_run(&self) -> Option<&str> {
        let baseline = if let Self::Compare(task) = self { Some(&*task.baseline) } else { None };
        baseline.filter(|id| !id.is_empty()).or(self.sampled_run())
    }

    /// The one that an imported capture is ranked by, if it was chosen.
    pub fn metric(&self) -> Option<&str> {
        if let Self::PerfAnalyzer(task) = self { task.metric.as_deref() } else { None }
    }

    pub fn smoke_program(&self) -> Option<String> {
        match self {
            Self::CpuSampler(CpuSampler { smoke_program, .. })
            | Self::ExecutionCounts(ExecutionCounts { smoke_program, .. })
            | Self::JitTrace(JitTrace { smoke_program, .. }) => smoke_program.clone(),
            _ => None,
        }
    }
}

/// A [`Spec`] as the call that makes it. Format 1 saves this, and as arguments keep their names, it always reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    pub tool: String,
    pub estimate: Option<Value>,
    pub arguments: Value,
}

impl Spec {
    pub fn new(task: Task, Shared { run, labels }: Shared) -> Self {
        Self { command: None, pid: None, file: None, task, options: ProfileOptions::default(), run, labels }
    }

    pub fn read(Written { tool, estimate, arguments }: &Written) -> serde_json::Result<Self> {
        let mut fields = Map::deserialize(arguments)?;
        fields.extend([("tool".into(), json!(tool)), ("estimate".into(), json!(estimate))]);
        Self::deserialize(fields)
    }

    /// Without the arguments that say no more than their absence would.
    pub fn write(&self) -> Written {
        let mut fields = Map::deserialize(as_typed(json!(self))).unwrap_or_default();
        for name in fields.keys().cloned().collect::<Vec<_>>() {
            let mut others = fields.clone();
            others.shift_remove(&name);
            if Self::deserialize(&others).is_ok_and(|spec| spec == *self) {
                fields = others;
            }
        }
        let tool = fields.shift_remove("tool").and_then(|name| String::deserialize(name).ok()).unwrap_or_default();
        Written { tool, estimate: fields.shift_remove("estimate"), arguments: fields.into() }
    }

    /// With the last of a sampled run's `values` in the place of each `{}`.
    pub fn at_last_value(&self) -> Self {
        let mut spec = self.clone();
        if let Some(value) = self.task.sampling().and_then(|task| task.values.last()) {
            let words =
                spec.command.iter_mut().chain(&mut spec.run.load.command).flatten().chain(spec.run.env.values_mut());
            words.for_each(|word| *word = word.replace("{}", &value.to_string()));
        }
        spec
    }

    /// Whether the measurement starts only after a warm-up.
    pub fn is_delayed(&self) -> bool {
        self.task.sampling().is_some_and(|task| task.delay_ms > Some(0))
    }
}

/// An error about the first of these arguments that was given.
pub fn refuse_any(arguments: &[(&str, bool)], problem: &str) -> Result<(), Error> {
    arguments.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(name, _)| Err(Error::argument(*name, problem)))
}

/// As a caller would write it: with no `null`, and `2` for `2.0`.
pub fn as_typed(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(name, field)| (name, as_typed(field)))
            .collect(),
        Value::Array(items) => items.into_iter().map(as_typed).collect(),
        _ => value
            .as_f64()
            .filter(|number| value.is_f64() && number.fract() == 0.0 && number.abs() < 9e18)
            .map_or(value, |whole| json!(whole as i64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_written_as_it_was_made() {
        for (tool, estimate, arguments) in [
            ("compare", json!({"speedup": 2}), json!({"baseline": "it", "check_output": false, "timeout_s": 0.0005})),
            ("microbench", json!({"nanoseconds": 0.5}), json!({"language": "c", "code": "i", "flags": []})),
            (
                "cpu_sampler",
                json!({"hot_functions": []}),
                json!({"pid": 7, "clock": "wall", "top": 3, "duration_s": 2}),
            ),
        ] {
            let call = Written { tool: tool.into(), estimate: Some(estimate), arguments };
            assert_eq!(json!(Spec::read(&call).unwrap().write()).to_string(), json!(call).to_string());
        }
    }
}
