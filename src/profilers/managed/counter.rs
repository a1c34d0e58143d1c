//! Counts the calls of a Python or Node program with an agent, which also watches the arguments of its costly functions.

use std::path::Path;

use super::smoke_program::smoke_launch;
use crate::analysis::costs::Costs;
use crate::analysis::costs::calls::call_count;
use crate::analysis::names::matching::mark;
use crate::binary::catalog::Search;
use crate::binary::symbolize::Symbolized;
use crate::error::{IoContext, Result};
use crate::model::execution::Execution;
use crate::model::language::{Language, RuntimeUse};
use crate::model::notice::Code;
use crate::model::profile::Profile;
use crate::process::control::Control;
use crate::process::own::own_path;
use crate::process::plan::{Launch, Plan};
use crate::profilers::guide::Guide;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, file_fingerprint, files_starting, verdict};
use crate::profilers::sampler::{Capture, Sampler, SamplerKind, Sampling};
use crate::profilers::sampler_smoke;
use crate::runtimes::expected::language_behind_wrappers;
use crate::runtimes::hooks::Hooks;
use crate::runtimes::{journal, node, python, registry};

pub const PYTHON: SamplerKind = SamplerKind {
    name: "python",
    abilities: &[],
    suits: |sampling| language_behind_wrappers(&sampling.launch) == Some(Language::Python),
    prepare: |sampling| CallCounter::unguided(Language::Python, sampling),
};

pub const NODE: SamplerKind = SamplerKind {
    name: "node",
    abilities: &[],
    suits: |sampling| language_behind_wrappers(&sampling.launch) == Some(Language::JavaScript),
    prepare: |sampling| CallCounter::unguided(Language::JavaScript, sampling),
};

/// A function of Node's is not optimised while it is watched, so a burst of watching is this part of the run.
const BURST_SHARE: f64 = 0.25;
/// A short run must leave time for a few calls to be audited.
const SHORTEST_BURST_MS: f64 = 600.0;
/// Of the smoke program's `square`.
const KNOWN_CALLS: u64 = 1000;

enum Agent {
    /// With its list of functions to watch.
    Python(String),
    Node(node::Counting),
}

pub struct CallCounter {
    /// What runs the smoke test.
    runtime: RuntimeUse,
    agent: Agent,
    hooks: Hooks,
}

impl CallCounter {
    fn unguided(language: Language, Sampling { launch, .. }: &Sampling) -> Result<Box<dyn Sampler>> {
        Self::prepare(language, launch, None)
    }

    /// `language` is Python or JavaScript.
    pub fn prepare(language: Language, launch: &Launch, guide: Option<&Guide<'_>>) -> Result<Box<dyn Sampler>> {
        let met = guide.iter().flat_map(|guide| &guide.profile.runtimes).map(|runtime| runtime.program.clone());
        let is_interpreter = |path: &_| Language::of_interpreter(&Path::to_string_lossy(path)) == Some(language);
        let command = registry::of(language).command;
        let program = met.chain([launch.program.clone()]).find(|path| is_interpreter(path));
        let program = program.or_else(|| which::which(command).ok()).unwrap_or(command.into());
        let agent = match (language, guide.filter(|guide| !guide.costly.is_empty())) {
            (Language::Python, guide) => {
                Agent::Python(guide.map(|it| python::counts::watch_list(it.profile, &it.costly)).unwrap_or_default())
            }
            (_, None) => Agent::Node(node::Counting::default()),
            (_, Some(Guide { profile, folder, costly, wall_s, .. })) => Agent::Node(node::Counting {
                watched: node::frames_of(profile, costly, folder, &files_starting(folder, node::PREFIX))?,
                burst_ms: SHORTEST_BURST_MS.max(BURST_SHARE * 1e3 * wall_s),
            }),
        };
        Ok(Box::new(Self { runtime: RuntimeUse { language, program }, agent, hooks: Hooks::new()? }))
    }

    fn read_calls(&self, folder: &Path) -> Result<Profile> {
        if let Agent::Python(_) = self.agent {
            let path = folder.join(python::counts::CAPTURE);
            return Ok(python::counts::read(&std::fs::read(&path).doing("read", &path)?, &self.hooks.folder));
        }
        let (mut profile, unsaved) = node::calls(folder, &self.captures(folder))?;
        let message =
            format!("{unsaved} of Node's threads were killed before they could save, so their calls are missing.");
        profile.caveats.extend((unsaved > 0).then(|| Code::BlindSpot.says(message)));
        Ok(profile)
    }
}

impl Sampler for CallCounter {
    fn frequency(&self) -> f64 {
        0.0
    }

    fn instrument(&self, plan: &mut Plan, _: &Path) -> Result<()> {
        match &self.agent {
            Agent::Python(watched) => python::counts::add_agent(&mut plan.launch, &self.hooks, watched),
            Agent::Node(counting) => {
                let settings = node::Settings {
                    counting: Some(counting.clone()),
                    records_operations: true,
                    ..node::Settings::default()
                };
                node::add_agent(plan, &self.hooks.folder, settings)
            }
        }
    }

    fn convert(&self, folder: &Path, _: &Execution, _: &Control) -> Result<()> {
        journal::collect(&self.hooks, folder)?;
        match self.agent {
            Agent::Python(_) => python::counts::collect(&self.hooks, folder),
            Agent::Node(_) => self.hooks.collect(folder),
        }
    }

    fn captures(&self, folder: &Path) -> Vec<String> {
        [python::counts::CAPTURE, node::PREFIX, journal::CAPTURE]
            .iter()
            .flat_map(|prefix| files_starting(folder, prefix))
            .collect()
    }

    fn read(&self, folder: &Path, _: &Execution, _: &Search) -> Result<Capture> {
        let profile = self.read_calls(folder)?;
        let silence = match self.agent {
            Agent::Python(_) => "No Python loaded the counter. It comes by PYTHONPATH, which -I, -E and -S leave out.",
            Agent::Node(_) => "No Node saved its counts. The counter comes by NODE_OPTIONS, and saves at the exit.",
        };
        // A count that may be short is a wrong one.
        let fault = self.hooks.take_causes().into_iter().min().map(|cause| format!("The counter failed: {cause}."));
        let failure = fault.or(profile.nodes.is_empty().then(|| silence.into()));
        Ok(failure.map_or(Ok(Symbolized { profile, binaries: Vec::new() }), Err))
    }
}

impl Profiler for CallCounter {
    fn identity(&self) -> Identity<'_> {
        let fingerprint =
            format!("calls {} {}", file_fingerprint(&self.runtime.program), file_fingerprint(&own_path()));
        Identity::new(self.runtime.language.profiler(), fingerprint, || env!("CARGO_PKG_VERSION").into())
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let launch = smoke_launch(&self.runtime, scratch, "calls")?;
        let counter = Self::prepare(self.runtime.language, &launch, None)?;
        Ok(sampler_smoke::sample(&*counter, launch, scratch, control)?.and_then(|Symbolized { profile, .. }| {
            let calls = call_count(&Costs::new(&profile, &profile.series[0]), &mark(&profile, &["square".into()]));
            let versions = self.runtime.language.known_versions();
            verdict(calls == KNOWN_CALLS, format!("It counted {KNOWN_CALLS} known calls as {calls}. {versions}"))
        }))
    }
}
