//! Samples the heap of Python, Node, Java or Go, which Valgrind sees only as a few large blocks, or not at all.

use std::path::Path;
use std::process::ExitCode;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::formats::{heap_log, text};
use crate::model::builder::ProfileBuilder;
use crate::model::language::Language;
use crate::model::memory::Heap;
use crate::process::plan::Plan;
use crate::profilers::profiler::files_starting;
use crate::runtimes::hooks::{Hooks, PREFIXES};
use crate::runtimes::{go, java, node, python, walks};

pub const SUBCOMMAND: &str = "__heap";
/// So many samples of the estimated peak tell a site's share to within a few points.
const SAMPLES_OF_THE_PEAK: f64 = 2000.0;
const INTERVALS: (f64, f64) = (4096.0, 262_144.0);

/// What the recorder of Python or Go is told.
#[derive(Serialize, Deserialize)]
struct Settings {
    language: Language,
    folder: std::path::PathBuf,
    interval: u64,
}

pub fn main(settings: &str) -> ExitCode {
    // Away from the terminal, Ctrl-C reaches only our parent.
    let _ = rustix::process::setsid();
    let recorded = match serde_json::from_str(settings) {
        Ok(Settings { language: Language::Go, folder, interval }) => go::heap::record(&folder, interval),
        Ok(Settings { folder, interval, .. }) => python::heap::record(&folder, interval),
        Err(error) => Err(error.into()),
    };
    if recorded.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub struct HeapSampler {
    pub language: Language,
    interval: u64,
    is_churn: bool,
    pub hooks: Hooks,
}

impl HeapSampler {
    pub fn new(language: Language, estimated_peak: f64, is_churn: bool) -> Result<Self> {
        // Only our own samplers widen the interval as they go, and V8 keeps every sample of a churn.
        let least = match language {
            Language::JavaScript if is_churn => 16.0 * INTERVALS.0,
            Language::JavaScript | Language::Go => 2.0 * INTERVALS.0,
            Language::Python | Language::Java => INTERVALS.0,
        };
        let interval = (estimated_peak / SAMPLES_OF_THE_PEAK).clamp(least, INTERVALS.1) as u64;
        Ok(Self { language, interval, is_churn, hooks: Hooks::new()? })
    }

    fn for_node(&self) -> node::Settings {
        let (heap_interval, counts_all_allocations) = (self.interval, self.is_churn);
        node::Settings {
            heap_interval,
            counts_all_allocations,
            first_walk_bytes: walks::fewest_bytes(heap_interval),
            ..Default::default()
        }
    }

    pub fn instrument(&self, plan: &mut Plan) -> Result<()> {
        let Self { language, interval, hooks, .. } = self;
        match language {
            Language::JavaScript => return node::add_agent(plan, &hooks.folder, self.for_node()),
            Language::Java => return java::add_agent(plan, &hooks.folder, *interval, Some(Language::Java)),
            Language::Go => go::heap::prepare(&mut plan.launch, *interval),
            Language::Python => {
                let library = python::heap::prepare(hooks)?;
                plan.launch.append("LD_PRELOAD", ':', &library.to_string_lossy());
            }
        }
        let settings = Settings { language: *language, folder: hooks.folder.clone(), interval: *interval };
        plan.ancestor = vec![SUBCOMMAND.into(), serde_json::to_string(&settings).map_err(Error::internal)?];
        Ok(())
    }

    /// After the run: moves the captures into `folder`, and returns their names.
    pub fn collect(&self, folder: &Path) -> Result<Vec<String>> {
        self.hooks.collect(folder)?;
        Ok(PREFIXES.iter().flat_map(|prefix| files_starting(folder, prefix)).collect())
    }

    /// One for each process, and in Node for each thread.
    pub fn read(&self, folder: &Path, builder: &mut ProfileBuilder) -> Result<Vec<Heap>> {
        let mut heaps = node::heaps(builder, folder, &files_starting(folder, node::PREFIX), &self.for_node())?;
        for path in files_starting(folder, heap_log::PREFIX).iter().map(|name| folder.join(name)) {
            heaps.push(heap_log::read(&path, text::open(&path)?, builder)?);
        }
        heaps.retain(|heap| !heap.snapshots.is_empty());
        // The JVM samples a small object too often where large ones are made, which hardly moves bytes and ruins counts.
        let allocated = heaps.iter_mut().filter(|_| self.language == Language::Java).flat_map(|it| &mut it.allocated);
        allocated.for_each(|(_, _, blocks)| *blocks = None);
        Ok(heaps)
    }
}
