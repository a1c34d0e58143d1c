//! Which runtime each process of a run is in, as it starts programs and loads libraries.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::python::interpreter::{Builds, Interpreter};
use crate::binary::{go, maps};
use crate::model::language::{Language, RuntimeUse};
use crate::model::ownership::{is_go_toolchain, is_perf};
use crate::process::machine;

const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// By then any interpreter has started.
const START_UP: Duration = Duration::from_millis(250);
const MOST_HELD: usize = 256;

struct Process {
    program: PathBuf,
    language: Option<Language>,
    python: Option<Interpreter>,
    inode: u64,
    since: Instant,
    /// When to look again for a runtime in a library, or for an interpreter that was still starting.
    due: Instant,
}

#[derive(Default)]
pub struct Census {
    processes: FxHashMap<u32, Process>,
    /// By inode: each program, held open as `go run` deletes its own at once, and whether it is Go's.
    programs: FxHashMap<u64, (File, bool)>,
    builds: Builds,
    /// The processes whose Python frames could not be read before, and can now.
    pub newly_readable: Vec<u32>,
    pub runtimes: Vec<RuntimeUse>,
    /// Why an interpreter could not be read.
    pub problem: Option<String>,
}

impl Census {
    pub fn interpreter(&mut self, pid: u32) -> Option<&mut Interpreter> {
        self.processes.get_mut(&pid)?.python.as_mut()
    }

    pub fn runs_python(&self, pid: u32) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.language == Some(Language::Python))
    }

    pub fn running_go(&self) -> Vec<u32> {
        let is_users =
            |it: &Process| it.language == Some(Language::Go) && !is_go_toolchain(&it.program.to_string_lossy());
        self.processes.iter().filter(|(_, process)| is_users(process)).map(|(pid, _)| *pid).collect()
    }

    /// True if one of `pids` has entered Python, or left it. `before_long_read` is called if that may take long to tell.
    pub fn update(&mut self, pids: &[u32], before_long_read: &dyn Fn()) -> bool {
        self.processes.retain(|pid, _| pids.contains(pid));
        pids.iter().fold(false, |has_changed, &pid| {
            let before = self.runs_python(pid);
            self.examine(pid, before_long_read);
            has_changed || before != self.runs_python(pid)
        })
    }

    pub fn examine(&mut self, pid: u32, before_long_read: &dyn Fn()) -> Option<()> {
        let (link, now) = (PathBuf::from(format!("/proc/{pid}/exe")), Instant::now());
        let inode = link.metadata().ok()?.ino();
        if self.processes.get(&pid).is_none_or(|known| known.inode != inode) {
            let program = fs::read_link(&link).ok()?;
            let name = program.to_string_lossy();
            let language = Language::of_interpreter(name.trim_end_matches(" (deleted)"));
            let language = language.or(self.hold(&link, inode).then_some(Language::Go));
            let process = Process { program, language, python: None, inode, since: now, due: now };
            self.processes.insert(pid, process);
        }
        let process = self.processes.get_mut(&pid)?;
        if process.python.take_if(|python| python.is_gone).is_some() {
            process.since = now;
        }
        if now < process.due || process.python.is_some() {
            return None;
        }
        // perf has Python built in, and never starts it.
        process.language = process.language.or_else(|| in_a_library(pid).filter(|_| !is_perf(&process.program)));
        let runtime = process.language.map(|language| RuntimeUse { language, program: process.program.clone() });
        if let Some(runtime) = runtime.filter(|it| !self.runtimes.contains(it) && self.runtimes.len() < MOST_HELD) {
            self.runtimes.push(runtime);
        }
        if process.language == Some(Language::Python) {
            before_long_read();
            match Interpreter::attach(pid, &mut self.builds) {
                Ok(interpreter) => {
                    process.python = Some(interpreter);
                    self.newly_readable.push(pid);
                }
                Err(problem) if now > process.since + START_UP && link.exists() => self.problem = Some(problem),
                Err(_) => {}
            }
        }
        process.due = Instant::now() + ((now - process.since) / 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        Some(())
    }

    /// True for a Go program.
    fn hold(&mut self, link: &Path, inode: u64) -> bool {
        if let Some((_, is_go)) = self.programs.get(&inode) {
            return *is_go;
        }
        let Some(file) = File::open(link).ok().filter(|it| it.metadata().is_ok_and(|it| it.ino() == inode)) else {
            return false;
        };
        let is_go = go::is_go_program(&file);
        if is_go || self.programs.len() < MOST_HELD {
            self.programs.insert(inode, (file, is_go));
        }
        is_go
    }

    /// Copies each program that has been deleted since it ran into `folder`, named by its inode.
    pub fn rescue_deleted(&self, folder: &Path) {
        for (inode, (file, _)) in &self.programs {
            if file.metadata().is_ok_and(|it| it.nlink() == 0) {
                // Without the copy its code has no names, and the result says so.
                let held = format!("/proc/self/fd/{}", file.as_raw_fd());
                let _ = fs::create_dir_all(folder).and_then(|()| fs::copy(held, folder.join(inode.to_string())));
            }
        }
    }
}

fn in_a_library(pid: u32) -> Option<Language> {
    let text = machine::text(format!("/proc/{pid}/maps"));
    text.lines().filter_map(maps::parse).filter(|it| it.is_code).find_map(|it| Language::of_interpreter(it.path))
}
