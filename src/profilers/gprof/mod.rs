//! gprof, for programs built with `-pg`: sampled time and exact calls from one run.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::packages::Packages;
use super::preload::{COMPILER, FlushOnTerm};
use super::profiler::{Identity, Profiler, SmokeOutcome, file_fingerprint, files_starting, verdict, version_of};
use super::sampler::{Capture, Sampler, SamplerKind, Sampling};
use super::{sampler_smoke, smoke_workloads};
use crate::analysis::costs::Costs;
use crate::analysis::costs::calls::call_count;
use crate::analysis::names::matching;
use crate::binary::catalog::Search;
use crate::binary::shipped::Binary;
use crate::binary::symbolize::{Symbolized, add_code_details};
use crate::binary::symbols::SymbolTable;
use crate::error::{Error, IoContext, Result};
use crate::formats::gprof::{Reader, histogram};
use crate::formats::text;
use crate::model::execution::{Ending, Execution, Usage};
use crate::model::notice::Code;
use crate::model::profile::{CALLS, Location, Profile};
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::process::{self, output_of};

const PACKAGES: Packages = Packages { debian: "binutils", ubuntu: "binutils", others: "binutils" };
const REPORT: &str = "gprof.txt";
const PREFIX: &str = "gmon.out";

pub const KIND: SamplerKind = SamplerKind {
    name: "gprof",
    abilities: &[],
    suits: |_| false,
    prepare: |sampling| Gprof::prepare(sampling, false),
};

pub const COUNTER: SamplerKind = SamplerKind { prepare: |sampling| Gprof::prepare(sampling, true), ..KIND };

pub struct Gprof {
    gprof: PathBuf,
    /// Builds the smoke test.
    compiler: PathBuf,
    program: PathBuf,
    counts_calls: bool,
    flush: FlushOnTerm,
}

impl Gprof {
    pub fn locate() -> Result<Self> {
        let (gprof, compiler) = (PACKAGES.find("gprof")?, COMPILER.find("cc")?);
        Ok(Self { gprof, compiler, program: PathBuf::new(), counts_calls: false, flush: FlushOnTerm::new()? })
    }

    fn prepare(sampling: &Sampling, counts_calls: bool) -> Result<Box<dyn Sampler>> {
        let (gprof, program) = (Self::locate()?, sampling.launch.program.clone());
        let binary = Binary::open(&program).map_err(|_| {
            Error::argument(
                "command",
                "gprof needs the compiled program itself, and this is a script. Pass the program.",
            )
        })?;
        let has = |names: &[&str]| names.iter().any(|name| binary.elf.has_symbol(name));
        let problem = match (has(&["mcount", "_mcount", "__fentry__"]), has(&["_mcleanup"])) {
            (false, _) => "was not compiled with -pg",
            (_, false) => "was not linked with -pg",
            _ if !binary.elf.has_section(".symtab") && binary.debug.is_none() => "is stripped",
            _ => return Ok(Box::new(Self { program, counts_calls, ..gprof })),
        };
        Err(Error::unavailable(
            format!("{} {problem}, so gprof cannot profile it.", program.display()),
            "Compile and link with `-pg -g -O2` and do not strip, or leave `profiler` out: the default needs no rebuild.",
        ))
    }

    fn blind_spots(binary: &Binary, folder: &Path) -> Vec<String> {
        let starts_threads = ["pthread_create", "thrd_create", "GOMP_parallel", "__kmpc_fork_call", "_M_start_thread"];
        let threads = starts_threads.iter().any(|name| binary.elf.imports(name)).then_some(
            "The program can start threads, and gprof loses calls that they make at the same time. For exact counts use callgrind.",
        );
        let forks =
            ["fork", "posix_spawn", "posix_spawnp", "system", "popen"].iter().any(|name| binary.elf.imports(name));
        let children = (forks || files_starting(folder, PREFIX).len() > 1)
            .then_some("gprof shows only the first process, and this program can start others. To follow them, leave `profiler` out.");
        threads.into_iter().chain(children).map(str::to_owned).collect()
    }
}

impl Sampler for Gprof {
    fn frequency(&self) -> f64 {
        100.0
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        self.flush.add(plan);
        // Each process then writes a file of its own, wherever it has moved to.
        plan.launch.env.insert("GMON_OUT_PREFIX".into(), folder.join(PREFIX).to_string_lossy().into());
        Ok(())
    }

    fn convert(&self, folder: &Path, execution: &Execution, control: &Control) -> Result<()> {
        let raw = folder.join(format!("{PREFIX}.{}", execution.pid));
        let Some(binary) = Binary::open(&self.program).ok().filter(|_| raw.exists()) else { return Ok(()) };
        // Left to itself, gprof skips symbols like `parse.part.0` and gives their time to the function before.
        let mut symbols = String::new();
        SymbolTable::of(&binary).iter().for_each(|it| _ = writeln!(symbols, "{:x} T {}", it.range.start, it.name));
        let scratch = tempfile::tempdir_in(folder).doing("create a folder in", folder)?;
        let table = scratch.path().join("symbols");
        std::fs::write(&table, symbols).doing("write", &table)?;
        let env = [("LC_ALL".into(), "C".into())].into();
        let launch = Launch { cwd: folder.into(), env, ..Launch::of(&self.gprof, &[&table, &self.program, &raw]) };
        let run = |flags: &[&str]| {
            let mut plan = Plan { output_folder: Some(scratch.path().into()), ..Plan::new(launch.clone(), 600.0) };
            plan.launch
                .argv
                .splice(1..1, flags.iter().chain(&["--brief", "--no-demangle", "-S"]).map(|&flag| flag.to_owned()));
            process::execute_whole(&plan, control).map(|done| done.status() == Some(0))
        };
        // It refuses to print a graph that has no calls.
        if run(&[])? || run(&["--flat-profile"])? {
            std::fs::rename(scratch.path().join("stdout.txt"), folder.join(REPORT)).doing("write", folder)?;
        }
        Ok(())
    }

    fn captures(&self, folder: &Path) -> Vec<String> {
        [REPORT.into()].into_iter().chain(files_starting(folder, PREFIX)).collect()
    }

    fn read(&self, folder: &Path, execution: &Execution, _: &Search) -> Result<Capture> {
        let Ok(raw) = std::fs::read(folder.join(format!("{PREFIX}.{}", execution.pid))) else {
            let how = match execution.ending {
                Ending::Exited if execution.signal.is_none() => "It left by `_exit` or `exec`".into(),
                _ => format!("It {}", execution.describe_exit()),
            };
            return Ok(Err(format!(
                "The program wrote no gmon.out, which happens only when it returns from main or calls `exit`. {how}. Use another `profiler`."
            )));
        };
        let (report, binary) = (folder.join(REPORT), Binary::open(&self.program).doing("read", &self.program)?);
        if !report.exists() {
            return Ok(Err("gprof could not read the program's gmon.out. Call `doctor`.".into()));
        }
        let path = self.program.to_string_lossy();
        let mut reader = Reader::new(&path);
        reader.add(&report, text::open(&report)?)?;
        let symbols = SymbolTable::of(&binary);
        let locate = |(address, count): (u64, u64)| {
            let whole = reader.function(symbols.find(address).map_or("", |symbol| symbol.name));
            let builder = &mut reader.frames.builder;
            let function = builder.profile[whole].function;
            (builder.location(Location { address: Some(address), ..Location::in_function(function) }), count)
        };
        let buckets = histogram::buckets(&raw).map(|buckets| buckets.into_iter().map(locate).collect());
        reader.histogram = buckets;
        let module = reader.frames.builder.module(&path);
        add_code_details(&mut reader.frames.builder, module, &binary);
        let mut profile = reader.finish();
        // A bucket is good for a line, but spans several instructions.
        profile.locations.iter_mut().for_each(|location| location.address = None);
        profile.functions.iter_mut().for_each(|function| function.range = None);
        if self.counts_calls {
            profile.caveats.clear();
            profile.series.retain(|series| series.metric.name == CALLS);
        }
        profile.caveats.extend(Self::blind_spots(&binary, folder).into_iter().map(|spot| Code::BlindSpot.says(spot)));
        Ok(Ok(Symbolized { profile, binaries: vec![(module, binary)] }))
    }

    fn why_uncovered(&self, _: &Usage) -> String {
        "gprof cannot see time in shared libraries, in the kernel, in children or in its own counting. Leave `profiler` out to see it.".into()
    }
}

impl Profiler for Gprof {
    fn identity(&self) -> Identity<'_> {
        Identity::new(KIND.name, file_fingerprint(&self.gprof), || version_of(&self.gprof, &["--version"], " "))
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let (source, program) = (scratch.join("smoke.c"), scratch.join("smoke"));
        std::fs::write(&source, include_str!("smoke.c")).doing("write", &source)?;
        if output_of(Command::new(&self.compiler).args(["-pg", "-O0", "-o"]).args([&program, &source])).is_none() {
            return Ok(
                Err("`cc -pg` cannot build a program here. gprof needs glibc and its development files.".into()),
            );
        }
        let launch =
            Launch { argv: vec!["smoke".into()], program: program.clone(), cwd: scratch.into(), ..Launch::default() };
        let gprof = Self { program, ..Self::locate()? };
        Ok(sampler_smoke::sample(&gprof, launch, scratch, control)?.and_then(|read| check(&read.profile)))
    }

    fn abilities(&self) -> Option<String> {
        Some("For programs built with -pg.".into())
    }
}

fn check(profile: &Profile) -> SmokeOutcome {
    use smoke_workloads::cpu::{COLD, HOT};
    let costs = Costs::new(profile, profile.default_series().ok_or("It reported nothing.")?);
    let calls = call_count(&costs, &matching::mark_calls(profile, HOT));
    let [hot, cold] = [HOT, COLD].map(|name| 100.0 * matching::weigh_claim(&costs, &[name.into()]).share);
    let is_right = calls == 1000 && (55.0..92.0).contains(&hot) && cold > 5.0;
    verdict(is_right, format!("It measured 1,000 calls as {calls}, and a 75:25 split as {hot:.0}:{cold:.0}."))
}
