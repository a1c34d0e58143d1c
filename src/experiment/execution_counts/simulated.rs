//! Counts from Callgrind and Cachegrind.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::analysis::costs::{Costs, choose_series};
use crate::binary::catalog::{Image, Origin, Search};
use crate::binary::symbolize::{Symbolized, add_code_details};
use crate::error::Result;
use crate::experiment::setup::Experiment;
use crate::experiment::workload::Workload;
use crate::experiment::{keeping, under_valgrind};
use crate::gate::{Observation, Quantity, profile_checks};
use crate::model::builder::ProfileBuilder;
use crate::model::notice::Code;
use crate::model::profile::ModuleId;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::profilers::valgrind::counting::Counter;
use crate::spec::profiles::CountEstimate;
use crate::store::Store;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

pub struct Counting {
    pub counter: Counter,
    pub estimate: CountEstimate,
    pub sources: SourcePolicy,
    pub workload: Workload,
}

impl Counting {
    /// Valgrind names only the innermost line at each address. The binaries know who inlined it.
    fn with_binaries(&self, mut builder: ProfileBuilder) -> Symbolized {
        let since_epoch =
            self.sources.recorded_at.and_then(|it| it.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let origin = Origin {
            is_this_machine: true,
            recorded_at: (since_epoch.as_secs() as i64, since_epoch.subsec_nanos().into()),
            ..Origin::default()
        };
        let mut binaries = Vec::new();
        for module in (0..builder.profile.modules.len()).map(ModuleId::at) {
            let image = Image { path: builder.profile[module].path.clone(), ..Image::default() };
            if let Some(binary) =
                (!image.path.contains("vgpreload_")).then(|| Search::default().find(&image, &origin).ok()).flatten()
            {
                add_code_details(&mut builder, module, &binary);
                binaries.push((module, binary));
            }
        }
        crate::binary::names::make_unique(&mut builder.profile);
        Symbolized { profile: builder.profile, binaries }
    }
}

impl Experiment for Counting {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&self.counter)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        if run.spec.task.sampled_run().is_some() {
            run.record.pace = Some(crate::process::pace::measure());
        }
        self.sources.recorded_at = Some(SystemTime::now());
        let plan = self.counter.plan(self.workload.plan(&run.folder), &run.folder);
        under_valgrind::execute(run, &plan, control, |folder, pid| self.counter.captures(folder, pid), |_| ())
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let Some(logs) = under_valgrind::check_finished(run, observation) else { return Ok(()) };
        let read = self.with_binaries(Counter::read(&run.folder, &run.record.captures)?);
        let profile = keeping::keep(store, run, read, &self.sources, observation)?;
        let costs = Costs::new(&profile, choose_series(&profile, None)?);
        if let Some(estimated) = self.estimate.instructions {
            observation.compare(&Quantity::new("instructions", Unit::Count, estimated, costs.total));
        }
        if self.counter.counts_calls {
            profile_checks::check_calls(observation, &costs, &self.estimate.calls);
        }
        profile_checks::name_top_functions(observation, &costs);
        profile_checks::check_capture(observation, &costs);
        profile_checks::check_wrapper(observation, &costs, self.workload.wrapper().as_deref());
        under_valgrind::check_build(store, run, &self.workload, observation, &logs)?;
        // Callgrind's addresses let us read the binaries ourselves, if it has got as far as their symbols.
        let has_lines = self.counter.counts_calls && run.record.sources.iter().any(|source| source.kept.is_some());
        if let Some(why) = logs.misreading.as_ref().filter(|_| !has_lines) {
            let message =
                format!("Valgrind could not read some debug information, so names and lines may be missing. {why}");
            observation.warnings.push(Code::NoDebugInfo.says(message));
        }
        if !self.counter.counts_calls && run.record.captures.len() > 1 && self.workload.wrapper().is_none() {
            let message =
                "Cachegrind counts a parent's work again in each child that it forks without exec. Callgrind does not.";
            observation.warnings.push(Code::Overcounted.says(message));
        }
        Ok(())
    }
}
