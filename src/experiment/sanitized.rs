//! Tells a command whose program was built with a sanitizer, of which only `memcheck` gives a true answer.

use std::path::PathBuf;

use super::workload::Workload;
use crate::binary::sanitizers;
use crate::error::{Error, Result};
use crate::gate::Observation;
use crate::model::memory::Sanitizer;
use crate::model::notice::Code;
use crate::process::plan::Plan;
use crate::store::Store;
use crate::store::files::is_executable;
use crate::store::run::Run;

#[derive(Clone)]
pub struct Sanitized {
    pub path: PathBuf,
    pub sanitizers: Vec<Sanitizer>,
}

impl Sanitized {
    pub fn at(path: PathBuf) -> Option<Self> {
        Some(Self { sanitizers: sanitizers::of_file(&path), path }).filter(|it| !it.sanitizers.is_empty())
    }

    /// As far as that shows without running it: the program, one that a wrapper is given, or a preloaded runtime.
    pub fn in_command(workload: &Workload) -> Option<Self> {
        let launch = &workload.launch;
        let words = launch.argv.iter().skip(1).filter(|_| workload.wrapper().is_some());
        let named = words.flat_map(|word| word.split([' ', ';', '|', '&'])).map(|word| launch.cwd.join(word));
        let is_program = |path: &PathBuf| path.metadata().is_ok_and(|it| is_executable(&it));
        let preloaded = launch.variable("LD_PRELOAD").unwrap_or_default();
        let all = [launch.program.clone()].into_iter().chain(named.filter(is_program).take(8));
        all.chain(preloaded.split([' ', ':']).map(PathBuf::from)).find_map(Self::at)
    }

    /// UBSan alone adds only checks, and leaves the allocator and the address space as they are.
    pub fn has_own_allocator(&self) -> bool {
        self.sanitizers != [Sanitizer::Undefined]
    }

    pub fn refusal(&self, store: &Store, tool: &str) -> Error {
        let (path, flag) = (store.show(&self.path), Sanitizer::flag(&self.sanitizers));
        let problem = format!(
            "{path} is a sanitized build ({flag}), which cannot run under {tool}. Rebuild it without that flag, or check it with `memcheck` and no `profiler`."
        );
        Error::argument("command", problem)
    }
}

/// For a tool that replaces the allocator itself.
pub fn refuse(store: &Store, workload: &Workload, tool: &str) -> Result<()> {
    let found = Sanitized::in_command(workload).filter(Sanitized::has_own_allocator);
    found.map_or(Ok(()), |it| Err(it.refusal(store, tool)))
}

/// LeakSanitizer traces its own process, and ends it if a sampler is doing so too.
pub fn spare_leak_check(workload: &Workload, plan: &mut Plan) {
    if !plan.ancestor.is_empty() && Sanitized::in_command(workload).is_some_and(|it| it.has_own_allocator()) {
        let given = plan.launch.variable("LSAN_OPTIONS").unwrap_or_default();
        plan.launch.env.insert("LSAN_OPTIONS".into(), format!("{given}:detect_leaks=0"));
    }
}

/// For a build that a wrapper has hidden from [`spare_leak_check`].
fn explain_failed_leak_check(run: &Run, observation: &mut Observation) {
    let has_failed =
        run.record.execution.as_ref().is_some_and(|it| it.stderr.tail.contains("does not work under ptrace"));
    for stop in observation.stops.iter_mut().filter(|stop| has_failed && stop.code == Code::WorkloadFailed) {
        stop.message = "LeakSanitizer ended the program, as the sampler's ptrace kept it from tracing it. That is no \
            fault of the program's: set LSAN_OPTIONS=detect_leaks=0 in `env`."
            .into();
    }
}

pub fn warn(store: &Store, run: &Run, workload: Option<&Workload>, observation: &mut Observation) {
    explain_failed_leak_check(run, observation);
    let kept = run.record.binaries.iter().filter(|binary| !binary.build.sanitizers.is_empty());
    let kept = kept.map(|it| Sanitized { path: it.path.clone().into(), sanitizers: it.build.sanitizers.clone() });
    if let Some(it) = workload.and_then(Sanitized::in_command).into_iter().chain(kept).next() {
        observation.warnings.push(Code::SanitizedBuild.says(format!(
            "{} is a sanitized build ({}), so it is slower than the real one, and in other places. Rebuild it without that flag, and measure again.",
            store.show(&it.path),
            Sanitizer::flag(&it.sanitizers)
        )));
    }
}
