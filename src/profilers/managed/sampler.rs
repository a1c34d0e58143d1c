//! Makes a native sampler see the programs that runtimes run, in whichever processes of the run those turn up.

use std::path::Path;

use crate::binary::catalog::Search;
use crate::binary::symbolize::Symbolized;
use crate::error::Result;
use crate::model::builder::ProfileBuilder;
use crate::model::execution::{Ending, Execution, Usage};
use crate::model::language::{Language, RuntimeUse};
use crate::model::notice::Notice;
use crate::model::ownership::is_go_toolchain;
use crate::model::rewrite::{append, rename_waits};
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::pause;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, files_starting};
use crate::profilers::sampler::{Capture, Sampler, Sampling};
use crate::runtimes::expected::language_behind_wrappers;
use crate::runtimes::hooks::{Hooks, PREFIXES, RUNTIMES_CAPTURE};
use crate::runtimes::overlay::Overlay;
use crate::runtimes::sightings::{Sighting, Sightings};
use crate::runtimes::{go, java, journal, node, python};

pub struct Managed {
    native: Box<dyn Sampler>,
    sampling: Sampling,
    hooks: Hooks,
}

impl Managed {
    pub fn around(native: Box<dyn Sampler>, sampling: &Sampling) -> Result<Box<dyn Sampler>> {
        Ok(Box::new(Self { native, sampling: sampling.clone(), hooks: Hooks::new()? }))
    }
}

impl Sampler for Managed {
    fn frequency(&self) -> f64 {
        self.native.frequency()
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        self.native.instrument(plan, folder)?;
        if plan.ancestor.is_empty() {
            pause::watch_python(plan, &folder.join(RUNTIMES_CAPTURE), &self.sampling)?;
        }
        let period_us = (1e6 / self.frequency()) as u32;
        let records_awaits = self.sampling.clock == Clock::Wall;
        let records_operations = records_awaits || self.sampling.records_operations;
        if records_operations {
            let others: &[_] = if records_awaits { &python::probes::FOR_AWAITS } else { &[] };
            python::probes::add_agent(&mut plan.launch, &self.hooks, others)?;
        }
        let settings = node::Settings { period_us, records_operations, records_awaits, ..node::Settings::default() };
        node::add_agent(plan, &self.hooks.folder, settings)?;
        java::add_agent(plan, &self.hooks.folder, 0, language_behind_wrappers(&self.sampling.launch))
    }

    fn convert(&self, folder: &Path, execution: &Execution, control: &Control) -> Result<()> {
        let path = folder.join(RUNTIMES_CAPTURE);
        if !crate::formats::pause::has_met_a_runtime(&path) {
            let _ = std::fs::remove_file(path);
        }
        self.hooks.collect(folder)?;
        journal::collect(&self.hooks, folder)?;
        self.native.convert(folder, execution, control)
    }

    fn captures(&self, folder: &Path) -> Vec<String> {
        let others = [RUNTIMES_CAPTURE, journal::CAPTURE]
            .iter()
            .chain(&PREFIXES)
            .flat_map(|prefix| files_starting(folder, prefix));
        self.native.captures(folder).into_iter().chain(others).collect()
    }

    fn read(&self, folder: &Path, execution: &Execution, search: &Search) -> Result<Capture> {
        let Symbolized { mut profile, mut binaries } = match self.native.read(folder, execution, search)? {
            Ok(read) => read,
            Err(cause) => return Ok(Err(cause)),
        };
        profile.caveats.extend(self.take_faults());
        let mut sightings = Sightings::default();
        let path = folder.join(RUNTIMES_CAPTURE);
        if let Some(python) =
            path.exists().then(|| crate::formats::pause::read(&path, search)).transpose()?.map(python::stacks::merge)
        {
            let added = append(&mut profile, &python.profile);
            for sample in python.profile.series.iter().flat_map(|series| &series.samples) {
                let (time, stack) = (python.profile.monotonic_zero.unwrap_or(0) + sample.time, added.node(sample.node));
                sightings.add(
                    python.profile[sample.thread].tid,
                    Sighting { time, stack, is_profilers: false, may_be_in_addon: false },
                );
            }
            binaries.extend(python.binaries.into_iter().map(|(module, binary)| (added.module(module), binary)));
            binaries.sort_by_key(|(module, _)| *module);
            binaries.dedup_by_key(|(module, _)| *module);
            profile.caveats.extend(python.profile.caveats);
            profile.runtimes = python.profile.runtimes;
        }
        if profile.runtimes.is_empty() {
            return Ok(Ok(Symbolized { profile, binaries }));
        }
        let is_built = |it: &RuntimeUse| it.language == Language::Go && !is_go_toolchain(&it.program.to_string_lossy());
        let runs_what_it_built = profile.runtimes.iter().any(is_built);
        rename_waits(&mut profile, |profile, leaf| {
            java::stacks::reason_of_wait(profile, leaf).or_else(|| go::reason_of_wait(profile, leaf))
        });
        let mut builder = ProfileBuilder::extending(profile);
        let node_files = files_starting(folder, node::PREFIX);
        node::add_sightings(&mut builder, folder, &node_files, &mut sightings)?;
        let profile = Overlay::new(builder, &sightings).apply(runs_what_it_built);
        // Nobody reads an interpreter's instructions, and Node is 100 MB.
        binaries.retain(|(module, _)| Language::of_interpreter(&profile[*module].path).is_none());
        let Symbolized { profile, binaries } = Symbolized::pruned(profile, binaries);
        let is_in_part =
            self.sampling.has_load || self.sampling.delay_s.is_some() || execution.ending == Ending::Planned;
        let window = profile.monotonic_zero.map(|zero| zero..zero + (execution.window.wall_s * 1e9) as u64);
        let profile = journal::add_to(profile, folder, &node_files, window.filter(|_| is_in_part))?;
        Ok(Ok(Symbolized { profile, binaries }))
    }

    fn take_faults(&self) -> Option<Notice> {
        self.hooks.take_faults()
    }

    fn why_uncovered(&self, used: &Usage) -> String {
        self.native.why_uncovered(used)
    }
}

impl Profiler for Managed {
    fn identity(&self) -> Identity<'_> {
        self.native.identity()
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        self.native.smoke_test(scratch, control)
    }
}
