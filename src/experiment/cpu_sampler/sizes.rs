//! With `values`: the runs at the other sizes, each in a folder of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::counting::Sampled;
use crate::binary::catalog::Search;
use crate::error::{Error, IoContext, Result};
use crate::experiment::workload::{Workload, went_well};
use crate::gate::{Observation, workload_checks};
use crate::model::execution::{Ending, Execution};
use crate::model::notice::Code;
use crate::model::profile::{Profile, Size};
use crate::model::rewrite::absorb;
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::sampler::Sampler;
use crate::spec::profiles::CpuSampler;
use crate::store::files;
use crate::store::run::Run;

/// Closer sizes differ by less than the noise of one run.
const LEAST_RATIO: f64 = 1.5;
/// If the CPU time for each unit of input grew by such a factor, one slow moment of the machine may have decided.
/// A core that is shared can run at half its speed for a short run.
const DOUBTFUL: std::ops::Range<f64> = 1.2..2.6;
/// Even, so that with the sampled round one is in the middle.
const MORE_ROUNDS: [usize; 2] = [4, 2];
const LONGEST_REPEATING_S: f64 = 20.0;

#[derive(Default)]
pub struct Sizes {
    /// With its `{}` unfilled.
    workload: Workload,
    last: u64,
    others: Vec<u64>,
    executions: Vec<Execution>,
    /// By value, its CPU time in each further round.
    repeats: BTreeMap<u64, Vec<f64>>,
}

impl Sizes {
    pub fn of(task: &CpuSampler, workload: &Workload) -> Result<Option<Self>> {
        let Some((&last, others)) = task.values.split_last() else { return Ok(None) };
        let partial = [
            ("pid", workload.pid.is_some()),
            ("duration_s", workload.duration_s.is_some()),
            ("load", workload.load.is_some()),
            ("delay_ms", task.delay_ms > Some(0)),
            ("clock", task.clock == Some(Clock::Wall)),
        ];
        crate::spec::refuse_any(&partial, "`values` compares the CPU time of whole runs. Leave one of the two out.")?;
        workload.check_placeholder()?;
        let distinct = BTreeSet::from_iter(task.values.iter().copied());
        let spread = distinct.last().zip(distinct.first()).map_or(0.0, |(most, least)| *most as f64 / *least as f64);
        if distinct.len() < task.values.len() || spread < LEAST_RATIO {
            let problem = "give different sizes, the largest at least 1.5 times the smallest, like [5000, 10000].";
            return Err(Error::argument("values", problem));
        }
        Ok(Some(Self { workload: workload.clone(), last, others: others.to_vec(), ..Self::default() }))
    }

    fn folder(value: u64) -> String {
        format!("value-{value}")
    }

    /// Those that went well.
    pub fn others(&self) -> impl Iterator<Item = Sampled<'_>> {
        let whole = self.others.iter().zip(&self.executions).filter(|(_, it)| went_well(it, &self.workload));
        whole.map(|(&value, execution)| Sampled {
            size: Some(value),
            workload: self.workload.with_value(Some(value)),
            execution,
            folder: Self::folder(value),
        })
    }

    /// After the run at the last size, and only if that went well.
    pub fn measure(&mut self, sampler: &dyn Sampler, run: &mut Run, control: &Control) -> Result<()> {
        for &value in &self.others {
            if !self.executions.last().or(run.record.execution.as_ref()).is_some_and(|it| went_well(it, &self.workload))
            {
                break;
            }
            control.enter(format!("measuring at {value}"));
            let folder = run.path(&Self::folder(value));
            files::create_folder(&folder).doing("create", &folder)?;
            let mut plan = self.workload.with_value(Some(value)).plan(&folder);
            sampler.instrument(&mut plan, &folder)?;
            let mut execution = crate::process::execute(&plan, control)?;
            if execution.ending != Ending::Cancelled {
                sampler.convert(&folder, &execution, control)?;
                sampler.correct(&folder, &mut execution);
            }
            let made = sampler.captures(&folder).into_iter().chain(["stdout.txt".into(), "stderr.txt".into()]);
            run.record.captures.extend(made.map(|name| format!("{}/{name}", Self::folder(value))));
            control.check()?;
            self.executions.push(execution);
        }
        run.record.pace = Some(crate::process::pace::measure());
        self.settle_doubt(run, control)
    }

    /// Times the sizes again in turn, without the sampler. Runs that follow each other mostly get the same speed.
    fn settle_doubt(&mut self, run: &Run, control: &Control) -> Result<()> {
        let all = self.others.iter().zip(&self.executions).chain([&self.last].into_iter().zip(&run.record.execution));
        let whole = all.filter(|(_, it)| went_well(it, &self.workload));
        let sampled: BTreeMap<u64, f64> = whole.map(|(value, it)| (*value, it.usage.cpu_s())).collect();
        let each: Vec<f64> = sampled.iter().map(|(value, seconds)| seconds / *value as f64).collect();
        let is_doubtful = each.len() > self.others.len() && DOUBTFUL.contains(&(each[each.len() - 1] / each[0]));
        let is_quick = |rounds: &usize| *rounds as f64 * sampled.values().sum::<f64>() <= LONGEST_REPEATING_S;
        let Some(rounds) = MORE_ROUNDS.into_iter().find(is_quick).filter(|_| is_doubtful) else { return Ok(()) };
        let mut repeats = BTreeMap::<u64, Vec<f64>>::new();
        for _ in 0..rounds {
            for &value in sampled.keys() {
                control.enter(format!("timing {value} again"));
                let plan = Plan { output_folder: None, ..self.workload.with_value(Some(value)).plan(&run.folder) };
                let execution = crate::process::execute_whole(&plan, control)?;
                if !went_well(&execution, &self.workload) {
                    return Ok(());
                }
                repeats.entry(value).or_default().push(execution.usage.cpu_s());
            }
        }
        self.repeats = repeats;
        Ok(())
    }

    /// Adds each size to the profile of the last, unless a part of one is missing.
    pub fn observe(
        &self,
        sampler: &dyn Sampler,
        run: &Run,
        profile: &mut Profile,
        observation: &mut Observation,
    ) -> Result<()> {
        let Some((series, execution)) = profile.default_series().zip(run.record.execution.as_ref()) else {
            return Ok(());
        };
        let size = |value, series, it: &Execution| Size {
            value,
            series,
            peak_rss_bytes: it.usage.peak_rss_bytes,
            repeats: self.repeats.get(&value).into_iter().flatten().map(|cpu_s| cpu_s / it.usage.cpu_s()).collect(),
        };
        let mut sizes = vec![size(self.last, series.metric.name.clone(), execution)];
        for (&value, execution) in self.others.iter().zip(&self.executions) {
            let mut outcome = Observation::default();
            workload_checks::check_outcome(&mut outcome, execution, &self.workload.expectation);
            let at_value = |code: Code, message: &str| code.says(format!("At the value {value}: {message}"));
            observation.stops.extend(outcome.stops.iter().map(|stop| at_value(stop.code, &stop.message)));
            match sampler.read(&run.path(&Self::folder(value)), execution, &Search::default())? {
                _ if !outcome.stops.is_empty() => {}
                Ok(read) if is_whole(&read.profile) && is_whole(profile) => {
                    sizes.extend(absorb(profile, &read.profile, value).map(|series| size(value, series, execution)));
                }
                Ok(_) => {
                    let message = "samples are missing, so growth cannot be judged. Use a lower `frequency`.";
                    observation.warnings.push(at_value(Code::LostSamples, message));
                }
                Err(cause) => observation.faults.push(at_value(Code::ProfilerFailed, &cause)),
            }
        }
        crate::binary::names::make_unique(profile);
        profile.sizes = sizes;
        Ok(())
    }
}

fn is_whole(profile: &Profile) -> bool {
    !profile.partial && 20 * profile.lost_samples <= profile.default_series().map_or(0, |it| it.sample_count())
}
