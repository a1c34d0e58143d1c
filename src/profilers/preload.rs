//! Libraries that are loaded into the workload, for the profilers that live inside it.

use std::path::PathBuf;

use super::packages::Packages;
use crate::error::Result;
use crate::process::plan::Plan;
use crate::runtimes::hooks::Hooks;

pub const COMPILER: Packages = Packages { debian: "build-essential", ubuntu: "build-essential", others: "gcc" };

/// gprof, gperftools and heaptrack write only at `exit`, which a planned end never reaches. See `flush_on_term.c`.
pub struct FlushOnTerm {
    library: PathBuf,
    _folder: Hooks,
}

impl FlushOnTerm {
    pub fn new() -> Result<Self> {
        let folder = Hooks::new()?;
        let library = folder.install("flush.so", include_bytes!(concat!(env!("OUT_DIR"), "/flush.so")))?;
        Ok(Self { library, _folder: folder })
    }

    /// Call it after the profiler's own library has been added.
    pub fn add(&self, plan: &mut Plan) {
        if plan.has_planned_end() {
            plan.launch.search_first("LD_PRELOAD", std::slice::from_ref(&self.library));
        }
    }
}
