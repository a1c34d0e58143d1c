//! Python's heap. `heap_hook.c` samples the allocations, and this gives each its Python frames.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::interpreter::{Builds, Interpreter, Stack};
use super::scopes::Scopes;
use crate::error::{IoContext, Result};
use crate::model::language::{Chore, Language, PythonFrame};
use crate::process::plan::Launch;
use crate::process::{self, tree};
use crate::runtimes::heap_writer::HeapWriter;

const SOCKET: &str = "socket";
/// How long `malloc` waits for the recorder, which may first have to read the interpreters of many new processes.
const PATIENCE_MS: u32 = 20_000;
const MOST_ATTEMPTS: u32 = 5;

/// Returns the library to preload.
pub fn prepare(launch: &mut Launch, folder: &Path, interval: u64) -> Result<PathBuf> {
    let path = folder.join("fermiscope-heap.so");
    std::fs::write(&path, include_bytes!(concat!(env!("OUT_DIR"), "/python-heap.so"))).doing("write", &path)?;
    launch.env.insert("FERMISCOPE_HEAP".into(), format!("{interval},{PATIENCE_MS},{}", folder.join(SOCKET).display()));
    Ok(path)
}

struct Process {
    log: HeapWriter,
    interpreter: Option<Interpreter>,
    attempts: u32,
    stacks: FxHashMap<Stack, u64>,
    /// By address: the block's stack, its size, and the interval at which it was sampled.
    live: FxHashMap<u64, (u64, u64, u64)>,
}

impl Process {
    fn frames(&mut self, pid: u32, tid: u32, builds: &mut Builds) -> Stack {
        if self.interpreter.is_none() && self.attempts < MOST_ATTEMPTS {
            (self.interpreter, self.attempts) = (Interpreter::attach(pid, builds).ok(), self.attempts + 1);
        }
        let unseen = || {
            vec![
                PythonFrame { name: Chore::Unseen.name().into(), file: Chore::MODULE.into(), ..Default::default() }
                    .into(),
            ]
        };
        self.interpreter.as_mut().map_or_else(unseen, |interpreter| interpreter.stack(tid))
    }
}

/// Starts the supervisor, and serves the run's processes until it leaves.
pub fn record(folder: &Path) -> io::Result<()> {
    let _ = std::fs::remove_file(folder.join(SOCKET));
    let listener = UnixListener::bind(folder.join(SOCKET))?;
    std::fs::set_permissions(folder.join(SOCKET), PermissionsExt::from_mode(0o777))?;
    // A socket's time-out for reading is also that for accepting.
    let socket = UnixStream::from(OwnedFd::from(listener));
    socket.set_read_timeout(Some(Duration::from_millis(10)))?;
    let listener = UnixListener::from(OwnedFd::from(socket));
    let supervisor = process::start_supervisor()?;
    let mut processes: FxHashMap<u32, Process> = FxHashMap::default();
    let (mut scopes, mut builds) = (Scopes::default(), Builds::default());
    loop {
        if let Ok((connection, _)) = listener.accept() {
            // The thread goes on when its connection closes.
            let served = serve(connection, folder, &mut processes, &mut scopes, &mut builds);
            // A report is cut short only when its process is killed.
            if let Some(error) = served.err().filter(|it| it.kind() != io::ErrorKind::UnexpectedEof) {
                let _ = symlink(format!("the recorder lost samples ({error})"), folder.join("recorder.fault"));
            }
            continue;
        }
        let is_over = tree::has_ended(supervisor);
        processes
            .extract_if(|&pid, _| is_over || tree::has_ended(pid))
            .for_each(|(_, mut process)| process.log.snapshot());
        if is_over {
            return Ok(());
        }
    }
}

fn serve(
    mut connection: UnixStream,
    folder: &Path,
    processes: &mut FxHashMap<u32, Process>,
    scopes: &mut Scopes,
    builds: &mut Builds,
) -> io::Result<()> {
    connection.set_read_timeout(Some(Duration::from_secs(1)))?;
    let mut words = |count: u64| {
        let mut bytes = vec![0; 8 * count.min(1 << 16) as usize];
        connection
            .read_exact(&mut bytes)
            .map(|()| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes)))
    };
    let [pid, tid, sequence, is_ready, address, size, interval, free_count] = words(8)?[..] else { return Ok(()) };
    if sequence == 0 {
        let log = HeapWriter::create(folder, pid as u32, Language::Python).ok_or(io::ErrorKind::Other)?;
        let (stacks, live) = Default::default();
        processes.insert(pid as u32, Process { log, interpreter: None, attempts: 0, stacks, live });
    }
    let process = processes.get_mut(&(pid as u32)).ok_or(io::ErrorKind::NotFound)?;
    let frees = words(free_count)?;
    // An interpreter that is leaving frees everything, and the last snapshot is to show what it held until then.
    if is_ready == 0 && process.attempts > 0 {
        return Ok(());
    }
    for (stack, size, interval) in frees.iter().filter_map(|address| process.live.remove(address)) {
        process.log.freed(stack, 1, size, interval);
    }
    if size > 0 {
        let frames = if is_ready == 0 { Vec::new() } else { process.frames(pid as u32, tid as u32, builds) };
        drop(connection);
        let Process { stacks, log, live, .. } = process;
        let stack = *stacks.entry(frames).or_insert_with_key(|frames| {
            let names: Vec<String> = frames.iter().map(|it| scopes.qualified(it)).collect();
            log.stack(frames.iter().zip(&names).map(|(it, name)| (&*it.file, &**name, it.line)))
        });
        live.insert(address, (stack, size, interval));
        log.allocated(stack, 1, size, interval);
        log.snapshot_if_due();
    }
    Ok(())
}
