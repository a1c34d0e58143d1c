//! The sanitizers that are built into a program. It runs natively, and they are told where to report.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::heap_smoke::sum_under;
use super::profiler::{Identity, Profiler, SmokeOutcome, file_fingerprint, files_starting};
use crate::binary::build_facts::BuildFacts;
use crate::binary::shipped::Binary;
use crate::error::{Error, IoContext, Result};
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::formats::sanitizer;
use crate::model::memory::Sanitizer;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::output_of;
use crate::process::plan::{Launch, Plan};

/// Each process writes `sanitizer.PID`.
const LOG: &str = "sanitizer";

fn variable(sanitizer: Sanitizer) -> String {
    format!("{}_OPTIONS", sanitizer.short_name().to_uppercase())
}

/// The user's own options stay, unless they would take the reports elsewhere or change their form.
pub fn instrument(launch: &mut Launch, folder: &Path, is_behind_wrapper: bool) {
    // A wrapper can hide that its program has aborted.
    let aborts = if is_behind_wrapper { "handle_abort=1:" } else { "" };
    let path = folder.join(LOG).to_string_lossy().into_owned();
    let quote = if path.contains('"') { '\'' } else { '"' };
    // With `verbosity` a process has a log even if it finds nothing, which shows that it was checked.
    let ours = format!(
        "log_path={quote}{path}{quote}:log_exe_name=0:verbosity=1:print_summary=1:color=never:\
         stack_trace_format='    #%n %p in %f %S (%m+%o)'"
    );
    for sanitizer in Sanitizer::ALL {
        let defaults = match sanitizer {
            Sanitizer::Address => "detect_stack_use_after_return=1",
            Sanitizer::Leak => "log_threads=1",
            Sanitizer::Undefined => "print_stacktrace=1:report_error_type=1",
            Sanitizer::Thread | Sanitizer::Memory => "",
        };
        let name = variable(sanitizer);
        let users = launch.variable(&name).unwrap_or_default();
        launch.env.insert(name, format!("{aborts}{defaults}:{users}:{ours}"));
    }
    // llvm-symbolizer would otherwise ask a server for every library's debug information.
    launch.env.entry("DEBUGINFOD_URLS".into()).or_default();
}

pub fn logs(folder: &Path) -> Vec<String> {
    files_starting(folder, &format!("{LOG}."))
}

/// One sanitizer of the compiler that built the user's program.
pub struct Runtime {
    sanitizer: Sanitizer,
    /// The likeliest first.
    compilers: Vec<PathBuf>,
}

impl Runtime {
    pub fn of(sanitizer: Sanitizer, program: &Path) -> Self {
        let built_by = Binary::open(program).map(|binary| BuildFacts::stated(&binary).compilers).unwrap_or_default();
        let major = built_by.iter().find_map(|it| it.split_once("clang version ")?.1.split('.').next());
        let own = major.into_iter().flat_map(|major| [format!("clang-{major}"), "clang".into()]);
        let names = own.chain(std::env::var("CC")).chain(["cc".into(), "clang".into()]);
        Self { sanitizer, compilers: names.filter_map(|name| which::which(name).ok()).collect() }
    }

    /// For `doctor`.
    pub fn locate(sanitizer: Sanitizer) -> Result<Box<dyn Profiler>> {
        let runtime = Self::of(sanitizer, Path::new(""));
        if runtime.compilers.is_empty() {
            return Err(Error::unavailable("No C compiler is on PATH.", "It is needed only for sanitized builds."));
        }
        Ok(Box::new(runtime))
    }
}

impl Profiler for Runtime {
    fn identity(&self) -> Identity<'_> {
        let fingerprint = self.compilers.iter().map(|path| file_fingerprint(path)).collect();
        Identity::new(self.sanitizer.short_name(), fingerprint, || {
            let said = self.compilers.first().and_then(|path| output_of(Command::new(path).arg("--version")));
            clip(said.as_deref().and_then(|text| text.lines().next()).unwrap_or("unknown"), 60)
        })
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let (program, flag) = (scratch.join("smoke"), Sanitizer::flag(&[self.sanitizer]));
        std::fs::write(scratch.join("smoke.c"), include_str!("smoke.c")).doing("write", scratch)?;
        let builds = |compiler: &PathBuf| {
            let words = ["-g", "-pthread", &flag, &format!("-D{}", self.name()), "smoke.c", "-o", "smoke"];
            output_of(Command::new(compiler).args(words).current_dir(scratch)).is_some()
        };
        if !self.compilers.iter().any(builds) {
            return Ok(Err(format!(
                "No C compiler on PATH can build with {flag}. Install one with its sanitizers, or run the program yourself and pass its output as `file`."
            )));
        }
        // The user's options could hide the fault.
        let env = Sanitizer::ALL.map(|it| (variable(it), String::new()));
        let mut launch =
            Launch { program, argv: vec!["smoke".into()], cwd: scratch.into(), env: env.into(), stdin: None };
        instrument(&mut launch, scratch, false);
        let execution = crate::process::execute_whole(&Plan::new(launch, 60.0), control)?;
        let (paths, mut frames): (Vec<_>, _) =
            (logs(scratch).iter().map(|it| scratch.join(it)).collect(), Frames::default());
        let log = sanitizer::read(&paths, &Finder::default(), &mut frames)?;
        let stacks = log.faults.iter().map(|it| it.stack).chain(log.leaks.iter().map(|it| it.stack));
        if sum_under(&frames.finish(), stacks.map(|stack| (stack, 1)), "planted") > 0 {
            return Ok(Ok(()));
        }
        let unknown = format!(
            "It missed a planted fault, and {}. {}",
            execution.describe_exit(),
            clip(&execution.stderr.tail, 200)
        );
        Ok(Err(log.troubles.first().map_or(unknown, |trouble| (*trouble).into())))
    }
}
