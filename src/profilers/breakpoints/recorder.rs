//! The counting process. It traces the run, to give each thread its breakpoints before it can reach their code.
//!
//! A breakpoint is only an address, so none is inherited: each follows from what its thread's process has mapped.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use perf_event_open_sys::bindings;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::binary::maps::{self, MapsLine};
use crate::model::code::Arch;
use crate::process::own::own_command;
use crate::process::ptrace::{self, Alarm, Event, Request};
use crate::process::{self, supervisor, threads, tree};
use crate::store::files;

/// Fewer hits cost well under a second, so they are not why a run is late.
const CHEAP_HITS: u64 = 100_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    /// The whole path of its binary, or only the name of one that each run builds in a new folder.
    pub file: PathBuf,
    pub checksum: u32,
    /// Where in the file its entrances are.
    pub offsets: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub capture: PathBuf,
    pub functions: Vec<Watched>,
    /// The busiest breakpoints go off after this long, and the next busiest after each `grace_s` more.
    pub budget_s: f64,
    pub grace_s: f64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    pub was_switched_off: bool,
}

/// The capture: a tally for each function, or why there is none.
pub type Tallies = Result<Vec<Tally>, String>;

pub fn main(settings: &str) -> ExitCode {
    // Away from the terminal, Ctrl-C reaches only our parent.
    let _ = rustix::process::setsid();
    let Ok(settings) = serde_json::from_str::<Settings>(settings) else { return ExitCode::from(2) };
    let mut command = own_command(supervisor::SUBCOMMAND);
    // SAFETY: the closure makes three system calls, and allocates nothing.
    unsafe { command.pre_exec(|| ptrace::send(0, Request::TraceMe).and_then(|()| ptrace::report_code_mappings())) };
    let (supervisor, failure) = match command.spawn() {
        Ok(child) => (Ok(child.id()), None),
        Err(error) => (process::start_supervisor(), Some(format!("The program cannot be traced: {error}."))),
    };
    let Ok(supervisor) = supervisor else { return ExitCode::FAILURE };
    threads::raise_file_limit();
    let (tallies, (threads, checksums)) = (vec![Tally::default(); settings.functions.len()], Default::default());
    let mut recorder = Recorder { settings, supervisor, tallies, threads, checksums, failure };
    if recorder.follow() {
        let tallies: Tallies = recorder.failure.map_or(Ok(recorder.tallies), Err);
        // Without the capture, the run is reported as not counted.
        let _ = serde_json::to_vec(&tallies).map(|text| files::write(&recorder.settings.capture, &text));
    }
    ExitCode::SUCCESS
}

/// The index of a function, and the address of one of its entrances.
type Place = (usize, u64);

struct Breakpoint {
    place: Place,
    counter: File,
    taken_back: u64,
}

impl Breakpoint {
    fn set(tid: u32, place: Place) -> io::Result<Self> {
        let mut wanted = bindings::perf_event_attr {
            type_: bindings::PERF_TYPE_BREAKPOINT,
            bp_type: bindings::HW_BREAKPOINT_X,
            ..Default::default()
        };
        wanted.bp_addr = place.1;
        wanted.bp_len = if Arch::HOST == Arch::Aarch64 { 4 } else { 8 };
        // It then counts all the time, or fails to be read.
        wanted.set_pinned(1);
        Ok(Self { place, counter: process::perf_event::open(wanted, tid)?, taken_back: 0 })
    }

    fn hits(&self) -> io::Result<u64> {
        let mut count = [0; 8];
        (&self.counter).read_exact(&mut count).map(|()| u64::from_ne_bytes(count).saturating_sub(self.taken_back))
    }
}

struct Thread {
    pid: u32,
    breakpoints: Vec<Breakpoint>,
}

struct Recorder {
    settings: Settings,
    supervisor: u32,
    /// Of the breakpoints that have been removed.
    tallies: Vec<Tally>,
    threads: FxHashMap<u32, Thread>,
    /// By path and inode, with the time of the file that was read. A deleted library keeps its entry.
    checksums: FxHashMap<(PathBuf, u64), (SystemTime, u32)>,
    failure: Option<String>,
}

impl Recorder {
    /// Until the supervisor leaves. False if we are asked to leave first.
    fn follow(&mut self) -> bool {
        let (alarm, began, mut due_s) = (Alarm::new(), Instant::now(), self.settings.budget_s);
        loop {
            let event = ptrace::poll();
            if event == Some((self.supervisor, Event::Ended)) {
                self.remove(|_, _, _| true);
                return true;
            }
            let left = Duration::try_from_secs_f64(due_s - began.elapsed().as_secs_f64());
            if left.is_err() {
                self.switch_off_busiest();
                due_s = began.elapsed().as_secs_f64() + self.settings.grace_s;
            }
            match event {
                Some((tid, event)) => self.serve(tid, event),
                None if alarm.sleep(left.unwrap_or_default()) => {}
                None => return false,
            }
        }
    }

    fn serve(&mut self, tid: u32, event: Event) {
        let (mut request, mut outcome) = (Request::Continue(0), Ok(()));
        match event {
            Event::Leaving | Event::Ended => self.forget(|id, _| id == tid),
            Event::Executed => {
                // Any of the process's threads may have made the call, and has taken the first one's id.
                self.forget(|_, pid| pid == tid);
                outcome = self.meet(tid);
            }
            // The stop with which a traced thread begins.
            Event::Signalled(libc::SIGSTOP | libc::SIGTRAP) if !self.threads.contains_key(&tid) => {
                outcome = ptrace::send(tid, Request::FollowFamily).and_then(|()| self.meet(tid));
            }
            Event::Filtered => request = Request::ToSystemCall,
            Event::AtSystemCall => outcome = self.update(tid, true),
            Event::Signalled(signal) => (request, outcome) = (Request::Continue(signal), self.before_signal(tid)),
            Event::Paused | Event::Stopped => {}
        }
        self.note(outcome);
        let _ = ptrace::send(tid, request);
    }

    /// A thread that has been killed meanwhile makes no more calls. Any other failure may have lost some.
    fn note(&mut self, outcome: io::Result<()>) {
        if let Some(error) = outcome.err().filter(|error| error.raw_os_error() != Some(libc::ESRCH)) {
            self.failure.get_or_insert(format!("The processor's breakpoints cannot be used: {error}."));
        }
    }

    fn meet(&mut self, tid: u32) -> io::Result<()> {
        let pid = tree::status(tid).ok_or(io::ErrorKind::NotFound)?.tgid as u32;
        self.threads.insert(tid, Thread { pid, breakpoints: Vec::new() });
        self.update(tid, false)
    }

    /// `is_gone` gets a thread's id and that of its process.
    fn forget(&mut self, is_gone: impl Fn(u32, u32) -> bool) {
        self.remove(|tid, pid, _| is_gone(tid, pid));
        self.threads.retain(|&tid, thread| !is_gone(tid, thread.pid));
    }

    fn remove(&mut self, is_over: impl Fn(u32, u32, Place) -> bool) {
        let mut removed = Vec::new();
        for (&tid, Thread { pid, breakpoints }) in &mut self.threads {
            removed.extend(breakpoints.extract_if(.., |it| is_over(tid, *pid, it.place)));
        }
        for breakpoint in removed {
            let outcome = breakpoint.hits().map(|hits| self.tallies[breakpoint.place.0].calls += hits);
            self.note(outcome);
        }
    }

    /// Makes a thread's breakpoints, or those of its whole process, fit what is mapped now.
    fn update(&mut self, tid: u32, with_siblings: bool) -> io::Result<()> {
        let process = self.threads.get(&tid).map(|thread| thread.pid).filter(|&pid| pid != self.supervisor);
        let Some(process) = process.filter(|_| self.failure.is_none()) else { return Ok(()) };
        let places = self.places(tid)?;
        let is_meant = |id: u32, pid: u32| id == tid || (with_siblings && pid == process);
        self.remove(|id, pid, place| is_meant(id, pid) && !places.contains(&place));
        for (&id, thread) in self.threads.iter_mut().filter(|(id, thread)| is_meant(**id, thread.pid)) {
            for &place in &places {
                if thread.breakpoints.iter().all(|it| it.place != place) {
                    match Breakpoint::set(id, place) {
                        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                        breakpoint => thread.breakpoints.push(breakpoint?),
                    }
                }
            }
        }
        Ok(())
    }

    fn places(&mut self, tid: u32) -> io::Result<Vec<Place>> {
        let (maps, mut places) = (std::fs::read(format!("/proc/{tid}/maps"))?, Vec::new());
        for line in String::from_utf8_lossy(&maps).lines().filter_map(maps::parse).filter(|line| line.is_code) {
            let path = Path::new(line.path.trim_end_matches(" (deleted)"));
            if self.settings.functions.iter().any(|function| path.ends_with(&function.file)) {
                let checksum = self.checksum(tid, &line, path)?;
                let address = |offset: &u64| line.start.checked_add(offset.checked_sub(line.file_offset)?);
                for (index, it) in self.settings.functions.iter().enumerate() {
                    if path.ends_with(&it.file) && it.checksum == checksum && !self.tallies[index].was_switched_off {
                        places.extend(
                            it.offsets.iter().filter_map(address).filter(|&at| at < line.end).map(|at| (index, at)),
                        );
                    }
                }
            }
        }
        Ok(places)
    }

    /// A run may build one program after another at the same path.
    fn checksum(&mut self, tid: u32, line: &MapsLine<'_>, path: &Path) -> io::Result<u32> {
        let is_program = tree::program(tid).is_some_and(|program| program == Path::new(line.path));
        let file = PathBuf::from(if is_program { format!("/proc/{tid}/exe") } else { line.path.into() });
        let (key, modified) = ((path.into(), line.inode), files::modified(&file));
        if let Some(&(_, checksum)) = self.checksums.get(&key).filter(|it| modified.is_none_or(|time| time == it.0)) {
            return Ok(checksum);
        }
        let checksum = crc32fast::hash(&std::fs::read(&file)?);
        self.checksums.extend(modified.map(|time| (key, (time, checksum))));
        Ok(checksum)
    }

    /// A handler may come back by a way of its own, as Go's preemption does, and the breakpoint would be hit twice.
    fn before_signal(&mut self, tid: u32) -> io::Result<()> {
        let Some(thread) = self.threads.get_mut(&tid).filter(|it| !it.breakpoints.is_empty()) else { return Ok(()) };
        let registers = ptrace::registers(tid)?;
        let pc = ptrace::for_unwinding(&registers).pc;
        if let Some(breakpoint) = thread.breakpoints.iter_mut().find(|it| it.place.1 == pc) {
            breakpoint.taken_back += u64::from(ptrace::take_back_hit(tid, registers)?);
        }
        Ok(())
    }

    fn switch_off_busiest(&mut self) {
        let mut hits: Vec<u64> = self.tallies.iter().map(|it| if it.was_switched_off { 0 } else { it.calls }).collect();
        for breakpoint in self.threads.values().flat_map(|thread| &thread.breakpoints) {
            hits[breakpoint.place.0] += breakpoint.hits().unwrap_or(0);
        }
        let least = hits.iter().fold(CHEAP_HITS, |least, hits| least.max(hits / 2));
        self.tallies.iter_mut().zip(&hits).for_each(|(tally, &hits)| tally.was_switched_off |= hits >= least);
        self.remove(|_, _, (function, _)| hits[function] >= least);
    }
}
