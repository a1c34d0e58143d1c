//! Reads an existing profile.

use std::sync::Arc;

use super::import::Import;
use super::keeping;
use super::setup::{Experiment, Setup, Subject};
use crate::analysis::costs::{Costs, choose_series};
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::formats::{Format, Reader};
use crate::gate::{Observation, Quantity, profile_checks};
use crate::model::notice::Code;
use crate::model::profile::Profile;
use crate::model::units::Unit;
use crate::runtimes::{hooks, python};
use crate::spec::Spec;
use crate::spec::profiles::PerfAnalyzer;
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

pub fn set_up(store: &Store, spec: &Spec, task: &PerfAnalyzer, subject: Subject) -> Result<Setup> {
    let search = subject.finder(store, &task.binaries)?.search;
    let Subject::File(mut import) = subject else { return Err(Error::internal("perf_analyzer without a file")) };
    let format = Format::detect(&import.path)?.require(Reader::PerfAnalyzer, &import.path)?;
    // What the run saved was read against the binaries and sources of its day, which may be gone.
    let asks_for_more = !task.binaries.is_empty() || !spec.options.source_roots.is_empty();
    // What the runtimes' agents wrote only completes the first capture.
    let is_all_of = |maker: &Run| match &maker.record.captures[..] {
        [first, others @ ..] => {
            others.is_empty() || (import.path.ends_with(first) && others.iter().all(|it| hooks::is_companion(it)))
        }
        [] => false,
    };
    import.maker = import
        .maker
        .filter(|maker| maker.has_profile() && maker.record.command.is_some() && is_all_of(maker) && !asks_for_more);
    let subject = Subject::File(import.clone());
    let reading = Reading { import, format, search, sources: subject.sources(store, spec)?, task: task.clone() };
    Setup::new(format.method().unwrap_or(Method::Sampling), subject, reading)
}

struct Reading {
    import: Import,
    format: &'static Format,
    search: Search,
    sources: SourcePolicy,
    task: PerfAnalyzer,
}

impl Reading {
    fn read(&self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<Arc<Profile>> {
        let Some(maker) = self.import.maker.as_deref().and_then(Run::released) else {
            let read = python::stacks::merge(self.format.read_profile(&self.import.path, &self.search)?);
            return keeping::keep(store, run, read, &self.sources, observation);
        };
        let profile = maker.load_profile()?;
        (run.record.binaries, run.record.sources) = (maker.record.binaries.clone(), maker.record.sources.clone());
        run.record.package_sources = maker.record.package_sources.clone();
        // The capture alone cannot show these, and they hold for it still.
        let lasting = [Code::LowCoverage, Code::MostlyWaiting, Code::SourceChanged];
        observation
            .warnings
            .extend(maker.record.warnings.iter().filter(|warning| lasting.contains(&warning.code)).cloned());
        run.save_profile(profile)
    }
}

impl Experiment for Reading {
    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let profile = self.read(store, run, observation)?;
        let series =
            if profile.series.is_empty() { None } else { Some(choose_series(&profile, self.task.metric.as_deref())?) };
        let Some(series) = series.filter(|series| !series.samples.is_empty()) else {
            let cause = if profile.partial {
                "The capture is cut short before its first sample."
            } else {
                "The capture holds no samples."
            };
            let message = format!("{cause} Record it again, with a program that runs for longer.");
            return Err(Error::broken(Code::NoSamples, message));
        };
        let costs = Costs::new(&profile, series);
        if let Some(estimate) = &self.task.estimate {
            let span_ns = series.samples.iter().map(|sample| sample.time).max().filter(|&span| span > 0);
            if let Some((estimated, span_ns)) = estimate.seconds.zip(span_ns) {
                observation.compare(&Quantity::new("seconds", Unit::Seconds, estimated, span_ns as f64 / 1e9));
            }
            if estimate.seconds.is_some() && span_ns.is_none() {
                let message =
                    "This capture has no clock, so `seconds` could not be checked. Name `hot_functions` instead.";
                observation.warnings.push(Code::EstimateUnchecked.says(message));
            }
            profile_checks::name_top_functions(observation, &costs);
            profile_checks::check_claim(observation, &costs, &estimate.hot_functions);
        }
        profile_checks::check_capture(observation, &costs);
        Ok(())
    }
}
