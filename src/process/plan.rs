//! What a supervisor is asked to run.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::guard::settings::Guard;
use super::own::own_path;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    /// The file to execute. `argv[0]` stays as the user wrote it.
    pub program: PathBuf,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// Added to the server's environment.
    pub env: BTreeMap<String, String>,
    pub stdin: Option<PathBuf>,
}

/// This process's variables, but for those that are not text.
pub fn own_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

impl Launch {
    /// A helper of ours, which runs in the root folder.
    pub fn of(program: &Path, arguments: &[impl AsRef<OsStr>]) -> Self {
        let words = [program.as_os_str()].into_iter().chain(arguments.iter().map(AsRef::as_ref));
        let argv = words.map(|word| word.to_string_lossy().into()).collect();
        Self { program: program.into(), argv, cwd: "/".into(), ..Self::default() }
    }

    /// One of this binary's hidden subcommands.
    pub fn of_self(arguments: &[&str]) -> Self {
        Self::of(&own_path(), arguments)
    }

    /// As the program will see it.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    /// Adds to what the user has in a variable. True if that was anything.
    pub fn append(&mut self, name: &str, separator: char, more: &str) -> bool {
        let users = self.variable(name);
        self.env.insert(name.into(), users.as_ref().map_or(more.into(), |users| format!("{users}{separator}{more}")));
        users.is_some()
    }

    /// For a library that replaces no allocator.
    pub fn preload(&mut self, library: &Path) {
        self.append("LD_PRELOAD", ':', &library.to_string_lossy());
        // AddressSanitizer would end a program in which it is not the first library.
        self.append("ASAN_OPTIONS", ':', "verify_asan_link_order=0");
    }

    /// Puts `folders` at the start of a search path.
    pub fn search_first(&mut self, name: &str, folders: &[PathBuf]) {
        if !folders.is_empty() {
            let folders = folders.iter().map(|folder| folder.to_string_lossy().into_owned());
            let all: Vec<String> = folders.chain(self.variable(name).filter(|it| !it.is_empty())).collect();
            self.env.insert(name.into(), all.join(":"));
        }
    }

    pub(super) fn command(&self) -> io::Result<Command> {
        let stdin = match &self.stdin {
            Some(path) => File::open(path)?.into(),
            None => Stdio::null(),
        };
        let mut command = Command::new(&self.program);
        if let Some((first, rest)) = self.argv.split_first() {
            command.arg0(first).args(rest);
        }
        command.current_dir(&self.cwd).envs(&self.env).stdin(stdin);
        Ok(command)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub launch: Launch,
    pub duration_s: Option<f64>,
    pub timeout_s: f64,
    /// How long a program may take to leave after a planned end.
    pub grace_s: f64,
    pub expect_output: Option<String>,
    /// Take the SHA-256 of stdout, which holds up a program that prints much.
    pub digests_stdout: bool,
    /// Where `stdout.txt` and `stderr.txt` go.
    pub output_folder: Option<PathBuf>,
    pub observer: Option<Observer>,
    /// Watch this running process, which `launch` only describes.
    pub attach_to: Option<u32>,
    /// The warm-up that a profiler without an `observer` skips.
    pub warm_up_s: Option<f64>,
    /// A hidden subcommand, with its arguments, that starts the supervisor. Most systems let only an ancestor trace.
    pub ancestor: Vec<String>,
    /// Text that the profiler makes the program print, and that is taken out of its output.
    pub hidden_output: Option<String>,
    /// Before a planned end a file `ending` appears here. Profilers inside the program then keep a file whose name
    /// starts with `unsaved` for as long as they need.
    pub farewell_folder: Option<PathBuf>,
    pub load: Option<Load>,
    /// It holds for the load too.
    pub guard: Option<Guard>,
    /// The only one that the workload may use.
    pub core: Option<usize>,
}

/// The subfolder of [`Plan::output_folder`] for the load's output.
pub const LOAD_FOLDER: &str = "load";
/// What a run's processes have printed, by the name that a result gives it.
pub const OUTPUT_FILES: [(&str, &str); 4] = [
    ("stdout", "stdout.txt"),
    ("stderr", "stderr.txt"),
    ("load_stdout", "load/stdout.txt"),
    ("load_stderr", "load/stderr.txt"),
];

/// A command that drives the workload, once that is ready. It has a supervisor of its own, so no profiler sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    pub launch: Launch,
    pub duration_s: Option<f64>,
    pub ready_port: Option<u16>,
    pub ready_output: Option<String>,
    pub ready_within_s: f64,
    /// A file that exists while the load runs, for a profiler that cannot be told in another way.
    pub marker: Option<PathBuf>,
}

impl Plan {
    pub fn new(launch: Launch, timeout_s: f64) -> Self {
        Self { launch, timeout_s, grace_s: 2.0, ..Self::default() }
    }

    pub fn has_planned_end(&self) -> bool {
        self.duration_s.is_some() || self.load.is_some()
    }

    pub(super) fn of_load(&self, load: &Load) -> Self {
        Self {
            duration_s: load.duration_s,
            expect_output: self.expect_output.clone(),
            digests_stdout: self.digests_stdout,
            guard: self.guard.clone(),
            output_folder: self.output_folder.as_ref().map(|folder| folder.join(LOAD_FOLDER)),
            ..Self::new(load.launch.clone(), self.timeout_s)
        }
    }

    /// The command line that does the profiling, once the workload is `pid`.
    pub fn profiler_argv(&self, pid: u32) -> Vec<String> {
        match &self.observer {
            Some(observer) => observer.argv.iter().cloned().chain(["-p".into(), pid.to_string()]).collect(),
            None if self.ancestor.is_empty() => self.launch.argv.clone(),
            None => ["fermiscope".into()].into_iter().chain(self.ancestor.iter().cloned()).collect(),
        }
    }

    pub(super) fn delay_s(&self) -> Option<f64> {
        self.observer.as_ref().and_then(|observer| observer.delay_s).or(self.warm_up_s)
    }
}

/// A command, like perf, that attaches to the workload before its first instruction and is steered through its stdin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observer {
    /// All but the final `-p PID`. For a running process, the ids of its descendants follow its own, after commas.
    pub argv: Vec<String>,
    /// The command starts with its events off, and they go on after this long.
    pub delay_s: Option<f64>,
    /// `perf stat` ignores the `stop` command.
    pub ends_on_interrupt: bool,
    /// A hidden subcommand, with its arguments, that runs the command and takes its output.
    pub runner: Vec<String>,
}
