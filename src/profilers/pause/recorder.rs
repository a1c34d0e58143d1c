//! The sampler's process. It starts the run's supervisor, and looks at the workload until the supervisor leaves.

use std::fs::File;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::family::Family;
use super::pace::Pace;
use super::short_threads::ShortThreads;
use super::sink::{Settings, Signals, Sink};
use super::thread::{self, Thread};
use crate::binary::catalog::DELETED_PROGRAMS;
use crate::formats::pause::{self, Record};
use crate::process::mailbox::{Door, Mailbox, Post};
use crate::process::ptrace::{self, Alarm, Event, Request};
use crate::process::threads::{self, own_cpu_time};
use crate::process::{self, machine};

/// A thread on a CPU stops within this, and waking us from a sleep would hold it up for longer.
const SPIN: Duration = Duration::from_micros(100);
const CROWD: usize = 16;
/// How often to look for new processes while there is no thread to sample, and how often for a change of runtime.
const CENSUS: Duration = Duration::from_millis(8);
/// How often to look at threads that post their own samples.
const ROLL_CALL: Duration = Duration::from_millis(16);
const RESCAN: Duration = Duration::from_millis(100);
/// How long a transfer that we are completing may outlast the run. A cancelled run must be gone within 3 s.
const TRANSFER_GRACE: Duration = Duration::from_millis(1500);

pub fn main(settings: &str) -> ExitCode {
    // Away from the terminal, Ctrl-Z cannot stop us while a thread is paused.
    let _ = rustix::process::setsid();
    let Ok(settings) = serde_json::from_str::<Settings>(settings) else { return ExitCode::from(2) };
    let file = File::create(&settings.capture);
    let period = Duration::from_secs(1) / settings.frequency.max(1);
    let mailbox = settings.signals.as_ref().and_then(|Signals { library, tick, .. }| {
        // A timer fires only at a tick, so one that is to fire at each must always be due.
        let period = if period > *tick { period } else { *tick / 8 };
        Mailbox::create(library, [*tick, period].map(|it| it.as_nanos() as u64)).ok()
    });
    let Ok(supervisor) = process::start_supervisor() else { return ExitCode::FAILURE };
    // Only now, so that the workload inherits neither the limit nor the blocked signals.
    threads::raise_file_limit();
    // Without a capture the run goes on, and is then reported as broken.
    let Ok(file) = file else { return ExitCode::SUCCESS };
    let family = Family::under(settings.pid.unwrap_or(supervisor), settings.pid.is_some());
    let recorder = Recorder {
        // First, as the sink's thread must inherit the blocked signals.
        alarm: Alarm::new(),
        short_threads: settings.may_hurry_perf.then(ShortThreads::default),
        sink: Sink::new(settings, family, file),
        threads: FxHashMap::default(),
        mailbox,
        door: Door::Closed,
        supervisor,
        is_over: false,
        origin: Instant::now(),
        may_spin: machine::cores() > 1,
        newest_ids: Default::default(),
        scanned_at: Instant::now(),
        counted_at: None,
    };
    recorder.run();
    ExitCode::SUCCESS
}

struct Recorder {
    sink: Sink,
    alarm: Alarm,
    short_threads: Option<ShortThreads>,
    threads: FxHashMap<u32, Thread>,
    mailbox: Option<&'static Mailbox>,
    /// What it is while we wait.
    door: Door,
    supervisor: u32,
    is_over: bool,
    origin: Instant,
    may_spin: bool,
    /// The last id that the kernel had given out, at the two latest ticks.
    newest_ids: [String; 2],
    scanned_at: Instant,
    counted_at: Option<Instant>,
}

impl Recorder {
    fn time(&self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }

    fn run(mut self) {
        let mut root = self.sink.settings.pid;
        while root.is_none() && !self.is_over {
            self.serve_until(Instant::now() + Duration::from_micros(300));
            root = self.sink.family.refresh().into_iter().min();
        }
        let Settings { is_wall, frequency, delay_s, duration_s, .. } = self.sink.settings;
        let (arch, host) = (std::env::consts::ARCH.into(), pause::host());
        self.sink.write(Record::Start {
            arch,
            host,
            root: root.unwrap_or(0),
            is_wall,
            is_open_ended: duration_s.is_some() || self.sink.settings.load_marker.is_some(),
        });
        let marker = self.sink.settings.load_marker.clone();
        let is_loaded = || marker.as_ref().is_none_or(|marker| marker.exists());
        while !self.is_over && !is_loaded() {
            self.serve_until(Instant::now() + CENSUS / 4);
            // So that an interpreter is known by the time that the load begins.
            self.take_census();
        }
        let end = duration_s.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
        self.serve_until(Instant::now() + Duration::from_secs_f64(delay_s));
        self.origin = Instant::now();
        self.sink.write(Record::Zero { monotonic: machine::monotonic_ns() });
        let (period, mut last) = (Duration::from_secs(1) / frequency.max(1), self.origin);
        let mut pace = Pace::default();
        self.door = Door::Open;
        while !self.is_over && !self.sink.has_failed {
            let period = match self.mailbox {
                Some(_) if !self.threads.values().any(Thread::is_silent) => period.max(ROLL_CALL),
                None if self.sink.settings.only_python && self.threads.is_empty() => CENSUS,
                _ => period,
            };
            // At random moments, so that we cannot fall into step with the program.
            let due = last + period.max(pace.rest()).mul_f64(0.5 + fastrand::f64());
            self.serve_until(due);
            if self.is_over || !is_loaded() || end.is_some_and(|end| Instant::now() > end) {
                break;
            }
            // Meeting an interpreter takes long, and only once, so it is no reason to rest.
            self.mailbox.inspect(|it| it.set(Door::Busy));
            self.take_census();
            let (now, spent) = (Instant::now(), own_cpu_time());
            self.tick((now - std::mem::replace(&mut last, now)).as_nanos() as u64);
            pace.note(own_cpu_time() - spent);
        }
        self.finish();
    }

    fn take_census(&mut self) {
        let has_scanned = self.find_processes();
        if !has_scanned && self.counted_at.is_some_and(|at| at.elapsed() < CENSUS / 2) {
            return;
        }
        self.counted_at = Some(Instant::now());
        let time = self.time();
        let pids = self.sink.family.pids();
        // An interpreter may have to be read from a disk. Its threads wait for that, or a short run would be missed.
        let has_changed = self.sink.census.update(&pids, &|| _ = self.mailbox.inspect(|it| it.set(self.door)));
        self.short_threads.take_if(|it| has_scanned && it.scan(&pids));
        for pid in std::mem::take(&mut self.sink.census.newly_readable) {
            let of_the_process = self.threads.values_mut().filter(|thread| thread.pid == pid);
            of_the_process.for_each(|thread| thread.forget_wait(time, &mut self.sink));
        }
        if has_scanned || has_changed {
            let Sink { settings, census, family, .. } = &self.sink;
            let is_sampled = |pid: u32| !settings.only_python || census.runs_python(pid);
            self.threads.retain(|_, thread| is_sampled(thread.pid) || thread.is_traced());
            for pid in family.pids().into_iter().filter(|&pid| is_sampled(pid)) {
                for tid in threads::of_process(pid) {
                    self.threads.entry(tid).or_insert_with(|| Thread::new(pid, tid));
                }
            }
        }
    }

    fn tick(&mut self, elapsed: u64) {
        let (time, count) = (self.time(), self.threads.len());
        self.sink.look_at_goroutines(time, elapsed, false);
        let mut is_any_traced = self.threads.values().any(Thread::is_traced);
        for tid in self.threads.keys().copied().collect::<Vec<_>>() {
            let Some(thread) = self.threads.get_mut(&tid) else { continue };
            let was_traced = thread.is_traced();
            if thread.look(time, elapsed, count > CROWD && !thread.is_main(), &mut self.sink).is_none() {
                self.threads.remove(&tid);
            } else if thread.is_traced() && !was_traced && self.may_spin {
                let asked = Instant::now();
                while self.threads.get(&tid).is_some_and(Thread::is_traced) && asked.elapsed() < SPIN {
                    self.serve();
                }
            } else if is_any_traced {
                self.serve();
            }
            is_any_traced |= self.threads.get(&tid).is_some_and(Thread::is_traced);
        }
    }

    /// Scans only when the kernel has given out a new id, and once more, as an id comes before its entry.
    fn find_processes(&mut self) -> bool {
        let newest = machine::read("/proc/loadavg").rsplit(' ').next().unwrap_or_default().to_owned();
        let is_settled = self.newest_ids.iter().all(|id| *id == newest) && self.scanned_at.elapsed() < RESCAN;
        self.newest_ids = [std::mem::take(&mut self.newest_ids[1]), newest];
        if !is_settled {
            self.scanned_at = Instant::now();
            self.sink.family.refresh();
        }
        !is_settled
    }

    /// Deals with each thread that has stopped or ended.
    fn serve(&mut self) {
        while let Some((tid, event)) = ptrace::poll() {
            let time = self.time();
            match (event, self.threads.get_mut(&tid)) {
                (Event::Ended, _) if tid == self.supervisor => self.is_over = true,
                (Event::Ended, _) => _ = self.threads.remove(&tid),
                (_, Some(thread)) => thread.on_stop(event, time, &mut self.sink),
                (_, None) => thread::release(tid, event),
            }
        }
    }

    fn serve_until(&mut self, moment: Instant) {
        self.serve();
        while !self.is_over && Instant::now() < moment {
            let mut left = moment.saturating_duration_since(Instant::now());
            if let Some(mailbox) = self.mailbox {
                mailbox.set(self.door);
                mailbox.posts(std::mem::take(&mut left).min(ROLL_CALL)).iter().for_each(|post| self.take(post));
            }
            self.is_over = !self.alarm.sleep(left);
            self.serve();
        }
    }

    fn take(&mut self, post: &Post) {
        if !self.sink.family.has(post.pid) {
            self.sink.family.refresh();
        }
        if !self.sink.family.has(post.pid) {
            post.release();
            return;
        }
        self.sink.census.examine(post.pid, &|| {});
        let (time, new) = (self.time(), || Thread::new(post.pid, post.tid));
        self.threads.entry(post.tid).or_insert_with(new).on_post(post, time, &mut self.sink);
    }

    /// Our exit would release them too, but with no repair.
    fn release_all(&mut self) {
        let mut limit = Instant::now() + TRANSFER_GRACE;
        while self.threads.values().any(Thread::is_traced) && Instant::now() < limit {
            self.alarm.sleep(Duration::from_millis(5));
            self.serve();
            // A command of ours ends by itself, or is ended.
            if self.sink.settings.pid.is_none() && !self.is_over {
                limit = Instant::now() + TRANSFER_GRACE;
            }
        }
        self.sink.is_leaving = true;
        let limit = Instant::now() + Duration::from_millis(500);
        while self.threads.values().any(Thread::is_finishing) && Instant::now() < limit {
            // Each time, as any stop uses an interrupt up.
            let finishing = self.threads.iter().filter(|(_, thread)| thread.is_finishing());
            finishing.for_each(|(&tid, _)| _ = ptrace::send(tid, Request::Interrupt));
            self.alarm.sleep(Duration::from_millis(5));
            self.serve();
        }
    }

    fn finish(mut self) {
        let time = self.time();
        if let Some(mailbox) = self.mailbox {
            mailbox.set(Door::Closed);
            mailbox.posts(Duration::ZERO).iter().for_each(|post| _ = post.release());
        }
        self.release_all();
        self.sink.look_at_goroutines(time, 0, true);
        self.threads.values_mut().for_each(|thread| thread.settle(time, &mut self.sink));
        if let Some(why) = self.sink.census.problem.take() {
            self.sink.write(Record::Unreadable(why));
        }
        for runtime in std::mem::take(&mut self.sink.census.runtimes) {
            self.sink.write(Record::Runtime(runtime));
        }
        self.sink.census.rescue_deleted(&self.sink.settings.capture.with_file_name(DELETED_PROGRAMS));
        self.sink.writer.finish();
    }
}
