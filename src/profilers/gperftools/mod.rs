//! gperftools' CPU profiler, preloaded into a program as it is.

use std::path::{Path, PathBuf};

use super::packages::Packages;
use super::preload::FlushOnTerm;
use super::profiler::{Identity, Profiler, SmokeOutcome, file_fingerprint, files_starting, not_empty};
use super::sampler::{Ability, Capture, Sampler, SamplerKind, Sampling};
use super::sampler_smoke;
use crate::binary::catalog::Search;
use crate::binary::elf::Elf;
use crate::error::{Error, Result};
use crate::formats::gperftools;
use crate::model::execution::{Execution, Usage};
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::machine;
use crate::process::plan::Plan;

const PACKAGES: Packages =
    Packages { debian: "libgoogle-perftools4", ubuntu: "libgoogle-perftools-dev", others: "gperftools" };
const LIBRARY: &str = "libprofiler.so.0";
const CAPTURE: &str = "gperftools.prof";

pub const KIND: SamplerKind = SamplerKind {
    name: "gperftools",
    abilities: &[Ability::Frequency],
    suits: |_| false,
    prepare: |sampling| {
        let program = &sampling.launch.program;
        if Elf::open(program).is_ok_and(|elf| !elf.has_section(".interp")) {
            return Err(Error::unavailable(
                format!("{} is linked statically, so gperftools cannot be loaded into it.", program.display()),
                "Link it without -static, or leave `profiler` out.",
            ));
        }
        let (library, flush) = (find_library(LIBRARY)?, FlushOnTerm::new()?);
        Ok(Box::new(Gperftools { library, flush, sampling: sampling.clone() }))
    },
};

struct Gperftools {
    library: PathBuf,
    flush: FlushOnTerm,
    sampling: Sampling,
}

pub fn find_library(name: &str) -> Result<PathBuf> {
    let on_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let usual = [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
    let folders = std::env::split_paths(&on_path).filter(|folder| folder.is_absolute()).chain(usual);
    folders.map(|folder| folder.join(name)).find(|library| library.exists()).ok_or_else(|| {
        Error::unavailable(
            format!("{name} is not installed."),
            format!("Install it: `{}`.", PACKAGES.install_command()),
        )
    })
}

/// The library does not know its release, so its file's name stands for that.
pub fn identity_of<'a>(name: &'static str, library: &'a Path) -> Identity<'a> {
    let version =
        || library.canonicalize().unwrap_or_default().file_name().unwrap_or_default().to_string_lossy().into();
    Identity::new(name, file_fingerprint(library), version)
}

impl Sampler for Gperftools {
    /// Its timer fires only at the kernel's tick. Asked for more, it would still write the period that was asked for.
    fn frequency(&self) -> f64 {
        self.sampling.frequency.unwrap_or(self.sampling.default_frequency()).min(machine::ticks_a_second()).into()
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        plan.launch.append("LD_PRELOAD", ':', &self.library.to_string_lossy());
        self.flush.add(plan);
        let env = &mut plan.launch.env;
        env.insert("CPUPROFILE".into(), folder.join(CAPTURE).to_string_lossy().into());
        env.insert("CPUPROFILE_FREQUENCY".into(), self.frequency().to_string());
        Ok(())
    }

    /// A process that is killed, or that replaces itself, leaves an empty file.
    fn captures(&self, folder: &Path) -> Vec<String> {
        not_empty(folder, files_starting(folder, CAPTURE))
    }

    fn read(&self, folder: &Path, execution: &Execution, search: &Search) -> Result<Capture> {
        let paths: Vec<PathBuf> = self.captures(folder).iter().map(|name| folder.join(name)).collect();
        if execution.signal == Some(libc::SIGPROF) {
            return Ok(Err("gperftools' timer outlives an `exec` and killed the new program. Pass that program itself as `command`, or use another `profiler`.".into()));
        }
        if paths.is_empty() {
            return Ok(Err("gperftools wrote nothing. It writes only when the program returns from main or calls `exit`. Use another `profiler`.".into()));
        }
        Ok(gperftools::read(&paths, search).map_err(|error| error.to_string()))
    }

    fn why_uncovered(&self, _: &Usage) -> String {
        "gperftools misses forked children and processes that do not `exit`, and drops samples when many threads run. Leave `profiler` out to see them.".into()
    }
}

impl Profiler for Gperftools {
    fn identity(&self) -> Identity<'_> {
        identity_of(KIND.name, &self.library)
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        sampler_smoke::test_sampler(&*(KIND.prepare)(&Sampling::default())?, Clock::Cpu, scratch, control)
    }

    fn abilities(&self) -> Option<String> {
        Some(format!("For dynamically linked programs, at up to {} samples a second.", self.frequency()))
    }
}
