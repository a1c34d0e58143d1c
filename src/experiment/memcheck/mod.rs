//! Runs Memcheck, Helgrind or a sanitized build, or reads what one of them wrote.

mod false_reports;
mod files;
pub mod gather;
mod sanitizers;
mod valgrind;

use super::sanitized::{self, Sanitized};
use super::setup::{Experiment, Setup, Subject};
use super::workload::Workload;
use super::{keeping, under_valgrind};
use crate::analysis::faults::{Checker, group_faults, races};
use crate::error::{Error, Result};
use crate::formats::Content;
use crate::formats::addresses::Finder;
use crate::gate::{Observation, Quantity};
use crate::model::language::Language;
use crate::model::memory::LeakKind;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::profilers::valgrind::memory::{CheckOptions, MemoryTool, Mode};
use crate::runtimes::expected;
use crate::spec::Spec;
use crate::spec::memory::{CheckerChoice, FaultEstimate, Memcheck};
use crate::store::Store;
use crate::store::record::{Method, ProfilerRecord};
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;
use gather::Gathered;
use sanitizers::NativeRun;

enum Way {
    Valgrind(MemoryTool),
    Native(NativeRun),
    File(&'static Content),
}

fn choose(store: &Store, task: &Memcheck, options: CheckOptions, workload: &mut Workload) -> Result<Way> {
    // A crash or a failing exit is part of the result here.
    workload.expectation.exit = None;
    under_valgrind::refuse_runtimes(workload, &[Language::Java, Language::Go], valgrind::USE_MASSIF)?;
    if expected::language_behind_wrappers(&workload.launch) == Some(Language::Python) {
        // Python's own pools would hide an extension's faults, and show false ones.
        workload.launch.env.entry("PYTHONMALLOC".into()).or_insert("malloc".into());
    }
    let (choice, known) = (task.profiler.unwrap_or_default(), Sanitized::in_command(workload));
    let mode = match (choice, known) {
        (CheckerChoice::Auto, Some(known)) if known.has_own_allocator() || !task.asks_for_valgrind() => {
            return Ok(Way::Native(NativeRun::new(Some(known))));
        }
        (CheckerChoice::Sanitizer, known) => return Ok(Way::Native(NativeRun::new(known))),
        (CheckerChoice::Helgrind, _) => Mode::Helgrind(CheckOptions { tracks_origins: false, ..options }),
        (CheckerChoice::Auto | CheckerChoice::Memcheck, _) => Mode::Memcheck(options),
    };
    sanitized::refuse(store, workload, "Valgrind")?;
    MemoryTool::locate(mode).map(Way::Valgrind)
}

pub fn set_up(store: &Store, spec: &Spec, task: &Memcheck, mut subject: Subject) -> Result<Setup> {
    if task.estimate.as_ref().is_some_and(|estimate| estimate.errors.or(estimate.leaked_bytes).is_none()) {
        return Err(Error::argument("estimate", "it needs `errors`, `leaked_bytes` or both. 0 is a fair estimate."));
    }
    let suppressions: Vec<_> = task.suppressions.iter().map(|path| store.resolve(path)).collect();
    if let Some(missing) = suppressions.iter().find(|path| !path.is_file()) {
        return Err(Error::argument(
            "suppressions",
            format!("{} is not a file. A relative path starts at the project.", missing.display()),
        ));
    }
    let options = CheckOptions {
        tracks_origins: task.track_origins,
        tracks_descriptors: task.track_fds,
        writes_suppressions: task.write_suppressions,
        suppressions,
    };
    let way = match &mut subject {
        Subject::Command(workload) => choose(store, task, options, workload)?,
        Subject::File(import) => Way::File(files::detect(&import.path)?),
    };
    if matches!(way, Way::Native(_)) && task.asks_for_valgrind() {
        let problem = "`track_origins`, `track_fds` and the suppressions are Valgrind's, and this is a sanitized build. Give its own options in `env`, like ASAN_OPTIONS.";
        return Err(Error::argument("command", problem));
    }
    let check = Check {
        sources: subject.sources(store, spec)?,
        finder: subject.finder(store, &task.binaries)?,
        may_change_way: task.profiler.unwrap_or_default() == CheckerChoice::Auto,
        estimate: task.estimate.clone(),
        subject: subject.clone(),
        way,
    };
    Setup::new(Method::Instrumentation, subject, check)
}

struct Check {
    subject: Subject,
    way: Way,
    may_change_way: bool,
    sources: SourcePolicy,
    finder: Finder,
    estimate: Option<FaultEstimate>,
}

/// Ends the run as soon as a sanitized build turns up in it, and returns that. Without `minds_any`, only one that Valgrind
/// cannot run counts.
fn measure_unless_sanitized(
    workload: &Workload,
    tool: &MemoryTool,
    run: &mut Run,
    control: &Control,
    minds_any: bool,
) -> Result<Option<Sanitized>> {
    let (attempt, mut found, mut seen) = (control.child(), None, std::collections::BTreeSet::new());
    let measured = under_valgrind::measure_memory(workload, tool, run, &attempt, |path| {
        if found.is_none() && seen.insert(path.to_owned()) {
            found = Sanitized::at(path.into()).filter(|it| minds_any || it.has_own_allocator());
            found.iter().for_each(|_| attempt.cancel());
        }
    });
    if found.is_none() {
        return measured.map(|()| None);
    }
    let logs = crate::profilers::valgrind::outputs(&run.folder, "valgrind.", 0);
    for name in std::mem::take(&mut run.record.captures).into_iter().chain(logs) {
        let _ = std::fs::remove_file(run.path(&name));
    }
    control.check().map(|()| found)
}

impl Experiment for Check {
    fn profiler(&self) -> Option<&dyn Profiler> {
        match &self.way {
            Way::Valgrind(tool) => Some(tool),
            Way::Native(native) => Some(&native.first),
            Way::File(_) => None,
        }
    }

    fn profilers_met(&self) -> Vec<Box<dyn Profiler>> {
        if let Way::Native(native) = &self.way { native.runtimes() } else { Vec::new() }
    }

    fn measure(&mut self, store: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let Ok(workload) = self.subject.workload() else { return Ok(()) };
        if let Way::Valgrind(tool) = &self.way {
            let Some(found) = measure_unless_sanitized(workload, tool, run, control, self.may_change_way)? else {
                return Ok(());
            };
            if !self.may_change_way {
                return Err(found.refusal(store, "Valgrind"));
            }
            let native = NativeRun::new(Some(found));
            let (name, version) = (native.first.name().into(), native.first.version());
            run.record.profiler = Some(ProfilerRecord { name, version, ..ProfilerRecord::default() });
            self.way = Way::Native(native);
        }
        if let Way::Native(native) = &mut self.way { native.measure(workload, run, control) } else { Ok(()) }
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let (mut gathered, mut profile) = match (&self.way, &self.subject) {
            (Way::File(format), Subject::File(import)) => {
                files::gather(&import.path, format, &self.finder, observation)?
            }
            (Way::Native(native), subject) => {
                native.gather(store, run, subject.workload()?, &self.finder, observation)?
            }
            (_, subject) => valgrind::gather(store, run, subject.workload()?, observation)?,
        };
        let sources = keeping::keep_sources(store, run, &profile, &self.sources, observation)?;
        observation.warnings.extend(profile.caveats.iter().cloned());
        if matches!(&self.way, Way::Valgrind(MemoryTool { mode: Mode::Helgrind(_), .. })) {
            gathered.checker = Checker::Helgrind;
        }
        if gathered.checker == Checker::Helgrind {
            races::add_doubts(&mut gathered.faults, &profile, &|file| sources.whole(file));
        }
        gathered.blame(&mut profile, &sources.is_own);
        let profile = run.save_profile(profile)?;
        run.write(gather::FILE, &serde_json::to_vec(&gathered).map_err(Error::internal)?)?;
        self.validate(&gathered, group_faults(&profile, &gathered.faults).len(), observation);
        let stacks = gathered
            .faults
            .iter()
            .map(|fault| fault.stack)
            .chain(gathered.leaks.iter().filter(|leak| leak.kind == LeakKind::Definite).map(|leak| leak.stack));
        observation.top_functions =
            stacks.take(5).map(|stack| profile[profile.function_at(stack)].name.clone()).collect();
        observation.top_functions.dedup();
        Ok(())
    }
}

impl Check {
    fn validate(&self, gathered: &Gathered, rows: usize, observation: &mut Observation) {
        let Some(estimate) = &self.estimate else { return };
        let (rows, executions) = (rows as f64, gathered.faults.iter().map(|fault| fault.count as f64).sum::<f64>());
        let lost = gathered.bytes(LeakKind::Definite).saturating_add(gathered.bytes(LeakKind::Indirect)) as f64;
        if let Some(estimated) = estimate.errors {
            let actual = if estimated * estimated > rows * executions { executions + 0.0 } else { rows };
            observation.compare_faults(&Quantity::new("errors", Unit::Count, estimated, actual));
        }
        if let Some(estimated) = estimate.leaked_bytes {
            observation.compare_faults(&Quantity::new("leaked_bytes", Unit::Bytes, estimated, lost));
        }
        // Finding more than expected is a result, and nothing else about the run may withhold it.
        if rows > estimate.errors.unwrap_or(0.0) || lost > estimate.leaked_bytes.unwrap_or(0.0) {
            observation.warnings.append(&mut observation.stops);
        }
    }
}
