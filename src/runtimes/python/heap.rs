//! Python's heap. `heap_hook.c` samples the allocations, and this gives each its Python frames.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::interpreter::{Builds, Interpreter, Stack};
use super::scopes::Scopes;
use crate::error::Result;
use crate::model::language::{Chore, Language, PythonFrame};
use crate::process::mailbox::{Mailbox, Post};
use crate::process::{self, tree};
use crate::runtimes::heap_writer::HeapWriter;
use crate::runtimes::hooks::Hooks;
use crate::runtimes::walks::{self, Walks};

const LIBRARY: &str = "fermiscope-heap.so";
/// How long `malloc` waits for the recorder, which may first have to read the interpreters of many new processes.
const PATIENCE_MS: u64 = 20_000;
const MOST_ATTEMPTS: u32 = 5;
const ROLL_CALL: Duration = Duration::from_millis(10);
/// Posts that follow each other so closely are awaited without a sleep, which would hold each up for longer.
const SPIN: Duration = Duration::from_micros(500);
/// Among the mailbox's settings.
const WALKER: usize = 2;
const WALK_NAME: usize = 3;

/// Returns the library to preload.
pub fn prepare(hooks: &Hooks) -> Result<PathBuf> {
    hooks.install(&format!("{LIBRARY}.py"), include_bytes!("retainers.py"))?;
    hooks.install(LIBRARY, include_bytes!(concat!(env!("OUT_DIR"), "/python-heap.so")))
}

struct Process {
    log: HeapWriter,
    interpreter: Option<Interpreter>,
    attempts: u32,
    /// Each with its id, and whether it is the program's own work and no import.
    stacks: FxHashMap<Stack, (u64, bool)>,
    /// By address: the block's stack, its size, and the interval at which it was sampled.
    live: FxHashMap<u64, ((u64, bool), u64, u64)>,
    walks: Walks,
}

struct Recorder<'a> {
    folder: &'a Path,
    mailbox: &'static Mailbox,
    processes: FxHashMap<u32, Process>,
    scopes: Scopes,
    builds: Builds,
}

impl Process {
    fn frames(&mut self, pid: u32, tid: u32, builds: &mut Builds) -> Stack {
        if self.interpreter.is_none() && self.attempts < MOST_ATTEMPTS {
            (self.interpreter, self.attempts) = (Interpreter::attach(pid, builds).ok(), self.attempts + 1);
        }
        let unseen =
            || PythonFrame { name: Chore::Unseen.name().into(), file: Chore::MODULE.into(), ..Default::default() };
        self.interpreter.as_mut().map_or_else(|| vec![unseen().into()], |interpreter| interpreter.stack(tid))
    }
}

/// Starts the supervisor, and serves the run's processes until it leaves.
pub fn record(folder: &Path, interval: u64) -> io::Result<()> {
    let mailbox = Mailbox::create(&folder.join(LIBRARY), [interval, PATIENCE_MS])?;
    let (supervisor, mut called_at) = (process::start_supervisor()?, Instant::now());
    let (processes, scopes, builds) = Default::default();
    let mut recorder = Recorder { folder, mailbox, processes, scopes, builds };
    let mut spin = Duration::ZERO;
    loop {
        let idle_since = Instant::now();
        mailbox.spin_until_posted(spin);
        let posts = mailbox.posts(ROLL_CALL);
        // On a busy machine a spin would take the program's core, and then the next post is late.
        spin = if idle_since.elapsed() < SPIN { SPIN } else { Duration::ZERO };
        for post in posts {
            if recorder.serve(&post).is_none() {
                post.release();
            }
        }
        if called_at.elapsed() >= ROLL_CALL {
            let is_over = tree::has_ended(supervisor);
            let ended = recorder.processes.extract_if(|&pid, _| is_over || tree::has_ended(pid));
            ended.for_each(|(_, mut process)| process.log.snapshot());
            if is_over {
                return Ok(());
            }
            called_at = Instant::now();
        }
    }
}

impl Recorder<'_> {
    /// `None` if it has not released the thread.
    fn serve(&mut self, post: &Post) -> Option<()> {
        let [sequence, is_leaving, walked_ns, address, size, interval, free_count, ref frees @ ..] = post.words;
        if sequence == 0 {
            let (log, walks) = (HeapWriter::create(self.folder, post.pid, Language::Python)?, Walks::new(interval));
            let (stacks, live) = Default::default();
            self.processes.insert(post.pid, Process { log, interpreter: None, attempts: 0, stacks, live, walks });
        }
        let process = self.processes.get_mut(&post.pid)?;
        process.log.paused_ns = walked_ns;
        for ((stack, is_own), size, interval) in
            frees.iter().take(free_count as usize).filter_map(|it| process.live.remove(it))
        {
            let bytes = process.log.freed(stack, 1, size, interval);
            process.walks.held -= if is_own { bytes } else { 0 };
        }
        let frames = (size > 0).then(|| process.frames(post.pid, post.tid, &mut self.builds));
        let asked = self.mailbox.settings[WALKER].load(SeqCst) as u32;
        if (asked == 0 || tree::has_ended(asked)) && process.walks.is_due(walked_ns, is_leaving == 1) {
            self.mailbox.settings[WALK_NAME].store(process.walks.held, SeqCst);
            self.mailbox.settings[WALKER].store(post.pid.into(), SeqCst);
        }
        post.release();
        let Process { stacks, log, live, walks, .. } = process;
        if let Some(frames) = frames {
            let (stack, is_own) = *stacks.entry(frames).or_insert_with_key(|frames| {
                let names: Vec<String> = frames.iter().map(|it| self.scopes.qualified(it)).collect();
                let id = log.stack(frames.iter().zip(&names).map(|(it, name)| (&*it.file, &**name, it.line)));
                (id, walks::is_programs(frames.iter().map(|it| &*it.file)))
            });
            live.insert(address, ((stack, is_own), size, interval));
            let bytes = log.allocated(stack, 1, size, interval);
            walks.held += if is_own { bytes } else { 0 };
        }
        if is_leaving == 1 {
            self.processes.remove(&post.pid)?.log.snapshot();
        } else {
            log.snapshot_if_due();
        }
        Some(())
    }
}
