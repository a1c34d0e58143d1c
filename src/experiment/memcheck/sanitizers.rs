//! Runs a sanitized build natively.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::gather::{Found, Gathered, gap_of_ending};
use crate::analysis::faults::Checker;
use crate::binary::{self, elf::Elf};
use crate::error::{Error, Result};
use crate::experiment::sanitized::Sanitized;
use crate::experiment::trials::LoadLog;
use crate::experiment::workload::Workload;
use crate::experiment::{recording, under_valgrind};
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::formats::sanitizer::{self, Log};
use crate::gate::Observation;
use crate::model::execution::Ending;
use crate::model::memory::{Fault, FaultKind, LeakKind, Sanitizer};
use crate::model::notice::Code;
use crate::model::ownership::is_foreign;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::profilers::sanitizer::{Runtime, instrument, logs};
use crate::store::Store;
use crate::store::run::Run;

pub struct NativeRun {
    /// The sanitized programs and runtimes that are known to run.
    met: Vec<Sanitized>,
    /// The user's programs that ran with no sanitizer.
    plain: Vec<PathBuf>,
    pub first: Runtime,
}

pub fn of_log(log: Log, built_with: Vec<Sanitizer>) -> Gathered {
    let sanitizers: BTreeSet<Sanitizer> = log.sanitizers.into_iter().chain(built_with).collect();
    let stopped = "The sanitizer ended the program at this fault, so the rest was not checked. Fix it and run again.";
    let gaps = log.troubles.into_iter().chain(log.has_stopped.then_some(stopped));
    Gathered {
        checker: Checker::Sanitizers(sanitizers.into_iter().collect()),
        has_skipped_leaks: !log.has_checked_leaks,
        faults: log.faults,
        leaks: log.leaks,
        unlisted: vec![(LeakKind::Definite, log.unlisted_bytes)],
        gaps: gaps.map(str::to_owned).collect(),
        ..Gathered::default()
    }
}

impl NativeRun {
    pub fn new(known: Option<Sanitized>) -> Self {
        let (sanitizer, path) = known.clone().map_or((Sanitizer::Address, "".into()), |it| (it.sanitizers[0], it.path));
        Self { first: Runtime::of(sanitizer, &path), met: Vec::from_iter(known), plain: Vec::new() }
    }

    pub fn runtimes(&self) -> Vec<Box<dyn Profiler>> {
        let program = self.met.first().map(|it| it.path.clone()).unwrap_or_default();
        self.sanitizers().into_iter().map(|sanitizer| Box::new(Runtime::of(sanitizer, &program)) as _).collect()
    }

    fn sanitizers(&self) -> Vec<Sanitizer> {
        Vec::from_iter(self.met.iter().flat_map(|it| it.sanitizers.clone()).collect::<BTreeSet<_>>())
    }

    pub fn measure(&mut self, workload: &Workload, run: &mut Run, control: &Control) -> Result<()> {
        let mut plan = workload.plan(&run.folder);
        instrument(&mut plan.launch, &run.folder, workload.wrapper().is_some());
        let load_log = LoadLog::attach(&mut plan.launch, &run.folder)?;
        let executed = recording::execute_instrumented(run, &plan, control);
        run.record.captures = logs(&run.folder);
        // The longest log is the likeliest to hold a report.
        let size = |name: &String| run.folder.join(name).metadata().map_or(0, |file| file.len());
        run.record.captures.sort_by_cached_key(|name| std::cmp::Reverse(size(name)));
        let loaded = load_log.read(&workload.launch);
        let first = Some(workload.launch.program.clone()).filter(|it| !is_foreign(&it.to_string_lossy()));
        // LeakSanitizer needs nothing of the compiler.
        let first = first.filter(|_| loaded.sanitizers.iter().ne([&Sanitizer::Leak]));
        for path in loaded.executables.into_iter().chain(first) {
            let Ok(elf) = Elf::open(&path) else { continue };
            match Sanitized::at(path.clone()).filter(|_| !binary::sanitizers::is_only_linked(&elf)) {
                Some(sanitized) => self.met.push(sanitized),
                None => self.plain.push(path),
            }
        }
        let libraries = Sanitized { path: PathBuf::new(), sanitizers: Vec::from_iter(loaded.sanitizers) };
        self.met.extend(Some(libraries).filter(|it| !it.sanitizers.is_empty()));
        executed
    }

    pub fn gather(
        &self,
        store: &Store,
        run: &mut Run,
        workload: &Workload,
        finder: &Finder,
        observation: &mut Observation,
    ) -> Result<Found> {
        under_valgrind::check_build(store, run, workload, observation, &Default::default())?;
        // A wrapper may set options of its own, and GCC's UBSan ignores ours beside ASan.
        let names = run.record.captures.iter().map(String::as_str).chain(["stderr.txt", "stdout.txt"]);
        let paths: Vec<PathBuf> = names.map(|name| run.path(name)).filter(|path| path.exists()).collect();
        let (mut frames, has_logs) = (Frames::default(), !run.record.captures.is_empty());
        let log = sanitizer::read(&paths, finder, &mut frames)?;
        if self.met.is_empty() && log.sanitizers.is_empty() && log.troubles.is_empty() {
            let message = "No program with a sanitizer was seen to run. Build with -fsanitize=address,undefined or -fsanitize=thread, or leave `profiler` out.";
            return Err(Error::broken(Code::NothingIntercepted, message));
        }
        let (execution, sanitizers) = (run.record.execution.clone().unwrap_or_default(), self.sanitizers());
        let mut gathered = of_log(log, sanitizers.clone());
        // A sanitizer that has found something sets the exit status itself.
        let has_found = !gathered.faults.is_empty() || !gathered.leaks.is_empty();
        // A test may abort on purpose.
        let is_abort = |fault: &mut Fault| matches!(&fault.kind, FaultKind::Other(title) if title == "ABRT");
        gathered.crash = gathered.faults.extract_if(.., is_abort).map(|it| ("SIGABRT".into(), it.stack)).last();
        let is_expected = has_found || execution.status() == Some(run.spec.run.expect_exit.unwrap_or(0));
        gathered.gaps.extend(gap_of_ending(&execution, is_expected));
        let checks_leaks = sanitizers.iter().any(|it| matches!(it, Sanitizer::Address | Sanitizer::Leak));
        if gathered.gaps.is_empty() && !has_found {
            let gap = if !has_logs && sanitizers != [Sanitizer::Undefined] {
                Some(
                    "The sanitizer wrote no log: its program did not run, or a wrapper replaced its options. Pass the program itself as `command`.",
                )
            } else {
                (checks_leaks && gathered.has_skipped_leaks && execution.ending == Ending::Planned).then_some(
                    "Leaks are checked at exit, and the program was killed at `duration_s`. Have it exit on SIGTERM.",
                )
            };
            gathered.gaps.extend(gap.map(str::to_owned));
        }
        gathered.gaps.extend(self.plain.first().map(|path| {
            format!(
                "{} has no sanitizer compiled in, so its own code was not checked. Build it with one, or check it alone.",
                store.show(path)
            )
        }));
        Ok((gathered, frames.finish()))
    }
}
