//! Call counts from a back end that instruments the program, and needs no Valgrind.

use crate::analysis::costs::Costs;
use crate::error::Result;
use crate::experiment::setup::Experiment;
use crate::experiment::workload::Workload;
use crate::experiment::{keeping, recording};
use crate::gate::{Observation, profile_checks};
use crate::model::notice::Code;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::profilers::sampler::Sampler;
use crate::spec::profiles::CountEstimate;
use crate::store::Store;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

pub struct Counting {
    pub counter: Box<dyn Sampler>,
    pub estimate: CountEstimate,
    pub sources: SourcePolicy,
    pub workload: Workload,
}

impl Experiment for Counting {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&*self.counter)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        recording::record(&*self.counter, &self.workload, run, control)
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let Some(read) = recording::read(&*self.counter, &self.workload, store, run, observation)? else {
            return Ok(());
        };
        let profile = keeping::keep(store, run, read, &self.sources, observation)?;
        let Some(series) = profile.default_series().filter(|series| series.total() > 0.0) else {
            let why = profile.caveats.first().map_or("Call `doctor`.", |caveat| &caveat.message);
            observation.faults.push(Code::NoSamples.says(format!("{} counted no calls. {why}", self.counter.name())));
            return Ok(());
        };
        let costs = Costs::new(&profile, series);
        profile_checks::check_calls(observation, &costs, &self.estimate.calls);
        profile_checks::name_top_functions(observation, &costs);
        profile_checks::check_capture(observation, &costs);
        Ok(())
    }
}
