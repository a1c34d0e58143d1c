//! The profilers: whether each is here, its smoke test, and its command line. This file lists them, and none imports it.

#[cfg(target_os = "linux")]
pub mod breakpoints;
#[cfg(target_os = "linux")]
pub mod gperftools;
pub mod gprof;
pub mod graal;
pub mod guide;
#[cfg(target_os = "linux")]
pub mod heap;
mod heap_smoke;
pub mod instruments;
pub mod managed;
pub mod packages;
#[cfg(target_os = "linux")]
pub mod pause;
pub mod perf;
mod preload;
pub mod profiler;
pub mod sampler;
mod sampler_smoke;
pub mod sanitizer;
pub mod schedstat;
pub mod smoke_workloads;
pub mod timer;
pub mod tracy;
pub mod valgrind;

use crate::error::Result;
use crate::model::language::Language;
use crate::model::memory::Sanitizer;
#[cfg(target_os = "linux")]
use managed::known_answers::KnownAnswer;
use profiler::Profiler;
use sampler::{Ability, Sampler, SamplerKind, Sampling};
use valgrind::memory::{MemoryTool, Mode};

pub struct Backend {
    pub name: &'static str,
    pub locate: fn() -> Result<Box<dyn Profiler>>,
}

/// What `doctor` tries.
pub const BACKENDS: &[Backend] = &[
    Backend { name: "perf", locate: || Ok((perf::sampler::KIND.prepare)(&Sampling::default())?) },
    #[cfg(target_os = "linux")]
    Backend { name: "pause", locate: || Ok((pause::KIND.prepare)(&Sampling::default())?) },
    #[cfg(target_os = "linux")]
    Backend { name: "signal", locate: || Ok((pause::SIGNAL.prepare)(&Sampling::default())?) },
    #[cfg(target_os = "macos")]
    Backend { name: "instruments", locate: || Ok((instruments::KIND.prepare)(&Sampling::default())?) },
    Backend { name: "perf-stat", locate: || Ok(Box::new(perf::stat::Stat(perf::Perf::locate()?))) },
    Backend { name: "callgrind", locate: || Ok(Box::new(valgrind::counting::Counter::callgrind(false)?)) },
    Backend { name: "cachegrind", locate: || Ok(Box::new(valgrind::counting::Counter::cachegrind()?)) },
    Backend { name: "memcheck", locate: || Ok(Box::new(MemoryTool::locate(Mode::Memcheck(Default::default()))?)) },
    Backend {
        name: "massif",
        locate: || Ok(Box::new(MemoryTool::locate(Mode::Massif { stacks: false, pages: false })?)),
    },
    Backend { name: "helgrind", locate: || Ok(Box::new(MemoryTool::locate(Mode::Helgrind(Default::default()))?)) },
    Backend { name: "dhat", locate: || Ok(Box::new(MemoryTool::locate(Mode::Dhat)?)) },
    Backend { name: "schedstat", locate: || Ok(Box::new(schedstat::Schedstat::locate()?)) },
    Backend { name: "tracy", locate: || Ok(Box::new(tracy::Tracy)) },
];

/// What `doctor` tries if it is there. Only some programs need these, so their absence is no fault.
pub const OPTIONAL_BACKENDS: &[Backend] = &[
    Backend { name: "gprof", locate: || Ok(Box::new(gprof::Gprof::locate()?)) },
    #[cfg(target_os = "linux")]
    Backend { name: "gperftools", locate: || Ok((gperftools::KIND.prepare)(&Sampling::default())?) },
    Backend { name: "asan", locate: || sanitizer::Runtime::locate(Sanitizer::Address) },
    Backend { name: "tsan", locate: || sanitizer::Runtime::locate(Sanitizer::Thread) },
    #[cfg(target_os = "linux")]
    Backend { name: "heaptrack", locate: || Ok(Box::new(heap::heaptrack::Heaptrack::locate()?)) },
    #[cfg(target_os = "linux")]
    Backend { name: "gperftools-heap", locate: || Ok(Box::new(heap::gperftools::HeapProfiler::locate(0.0)?)) },
    Backend { name: "graal", locate: graal::locate },
    #[cfg(target_os = "linux")]
    Backend { name: "python", locate: || KnownAnswer::locate(Language::Python) },
    #[cfg(target_os = "linux")]
    Backend { name: "node", locate: || KnownAnswer::locate(Language::JavaScript) },
    #[cfg(target_os = "linux")]
    Backend { name: "java", locate: || KnownAnswer::locate(Language::Java) },
    #[cfg(target_os = "linux")]
    Backend { name: "go", locate: || KnownAnswer::locate(Language::Go) },
];

/// `auto` takes the first that suits the program, and else the first that is installed and passes its smoke test.
pub const SAMPLERS: &[&SamplerKind] = &[
    #[cfg(target_os = "linux")]
    &perf::sampler::KIND,
    #[cfg(target_os = "linux")]
    &pause::KIND,
    #[cfg(target_os = "linux")]
    &pause::SIGNAL,
    &managed::cpu_prof::KIND,
    &graal::SAMPLER,
    &instruments::KIND,
    #[cfg(target_os = "linux")]
    &gperftools::KIND,
    &gprof::KIND,
];

/// The back ends of `execution_counts` besides Valgrind. Their default metric is [`crate::model::profile::CALLS`].
pub const COUNTERS: &[&SamplerKind] =
    &[&graal::COUNTER, &gprof::COUNTER, &managed::counter::PYTHON, &managed::counter::NODE];

/// What counts the calls of a sampled program in this language, each in a run of its own.
pub fn call_counters(
    language: Option<Language>,
    launch: &crate::process::plan::Launch,
    guide: &guide::Guide<'_>,
) -> Result<Vec<Box<dyn Sampler>>> {
    let refuse = |cause| Err(crate::error::Error::unavailable(cause, "Leave `count_calls` out."));
    match language {
        #[cfg(target_os = "linux")]
        None | Some(Language::Go) => breakpoints::counters(guide),
        #[cfg(not(target_os = "linux"))]
        None | Some(Language::Go) => refuse("To count the calls of native code needs Linux."),
        Some(Language::Java) => refuse("The calls of this program's runtime cannot be counted."),
        Some(language) => Ok(vec![managed::counter::CallCounter::prepare(language, launch, Some(guide))?]),
    }
}

/// A sampler that takes any native program also gets the frames of the runtimes that it meets.
pub fn prepare(kind: &SamplerKind, sampling: &Sampling) -> Result<Box<dyn Sampler>> {
    let native = (kind.prepare)(sampling)?;
    #[cfg(target_os = "linux")]
    if kind.has(Ability::General) && !sampling.is_native_only {
        return managed::sampler::Managed::around(native, sampling);
    }
    Ok(native)
}

/// The smoke tests of the runtimes that a sampler of this name met in a run.
pub fn runtime_tests(sampler: &str, met: &[crate::model::language::RuntimeUse]) -> Vec<Box<dyn Profiler>> {
    #[cfg(target_os = "linux")]
    if let Some(kind) = SAMPLERS.iter().find(|kind| kind.name == sampler) {
        let tests =
            met.iter().filter_map(|runtime| KnownAnswer::of(runtime, managed::known_answers::Measure::Time(kind)));
        return tests.take(4).map(|test| Box::new(test) as _).collect();
    }
    Vec::new()
}
