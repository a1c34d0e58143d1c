//! Writes a capture on a thread of its own, which unwinds the looks so that the sampler need not wait for that.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::records::{Chain, Look, MAGIC, Record};
use super::survey::Survey;
use crate::binary::live::{Unwinder, Unwound, without_data};
use crate::binary::unwind::{Registers, Snapshot};
use crate::model::code::Arch;
use crate::model::language::PythonFrame;

const LARGEST_CAPTURE: usize = 8 << 30;
const BACKLOG: usize = 1500;
/// Enough for the seconds that a large binary takes to load. With a full queue we would wait, and so would a paused thread.
const QUEUE: usize = 10_000;
/// The library of a look's callers may be learnt of only this much later.
const DELAY: Duration = Duration::from_millis(150);

pub struct Writer {
    records: SyncSender<Record>,
    thread: JoinHandle<io::Result<()>>,
    lost: u64,
}

impl Writer {
    /// `file` is at `path`. `name` gives a Python frame its full name, which may take long.
    pub fn start(
        file: File,
        path: PathBuf,
        keeps_stacks: bool,
        name: impl FnMut(&PythonFrame) -> String + Send + 'static,
    ) -> Self {
        let (records, received) = mpsc::sync_channel(QUEUE);
        let write = move || {
            let mut thinner = (!keeps_stacks).then(Thinner::new);
            let outcome = write_all(BufWriter::with_capacity(256 << 10, file), &received, &mut thinner, name);
            thinner.iter().for_each(|thinner| thinner.unwinder.rescue_beside(&path));
            outcome
        };
        Self { records, thread: std::thread::spawn(write), lost: 0 }
    }

    /// False once nothing more can be written. The capture then lacks its end, and reads as partial.
    pub fn write(&mut self, record: Record) -> bool {
        if !matches!(&record, Record::Look(look) if look.wait.is_none()) {
            return self.records.send(record).is_ok();
        }
        let sent = self.records.try_send(record);
        self.lost += u64::from(sent.is_err());
        !matches!(sent, Err(TrySendError::Disconnected(_)))
    }

    pub fn finish(self) {
        let Self { records, thread, lost } = self;
        let _ = records.send(Record::Lost(lost)).and_then(|()| records.send(Record::End));
        drop(records);
        let _ = thread.join();
    }
}

fn write_all(
    mut file: BufWriter<File>,
    records: &Receiver<Record>,
    thinner: &mut Option<Thinner>,
    mut name: impl FnMut(&PythonFrame) -> String,
) -> io::Result<()> {
    file.write_all(MAGIC)?;
    let (mut waiting, mut is_over, mut size) = (VecDeque::new(), false, 0);
    while !is_over && size < LARGEST_CAPTURE {
        match records.recv_timeout(DELAY) {
            Ok(record) => {
                thinner.iter_mut().for_each(|thinner| thinner.learn(&record));
                waiting.push_back((Instant::now(), record));
            }
            Err(why) => is_over = why == RecvTimeoutError::Disconnected,
        }
        while is_over || waiting.len() > BACKLOG || waiting.front().is_some_and(|(came, _)| came.elapsed() > DELAY) {
            let Some((_, mut record)) = waiting.pop_front() else { break };
            match (&mut record, &mut *thinner) {
                (Record::Look(look), Some(thinner)) => thinner.thin(look),
                (Record::PythonFrame(frame), _) => frame.name = name(frame),
                _ => {}
            }
            let bytes = rmp_serde::to_vec(&record).map_err(io::Error::other)?;
            size += bytes.len();
            file.write_all(&bytes)?;
        }
    }
    file.flush()
}

struct Thinner {
    unwinder: Unwinder,
    survey: Survey,
    last_chains: FxHashMap<u32, Vec<u64>>,
}

impl Thinner {
    fn new() -> Self {
        Self { unwinder: Unwinder::new(), survey: Survey::default(), last_chains: FxHashMap::default() }
    }

    fn learn(&mut self, record: &Record) {
        if matches!(record, Record::Program { .. } | Record::Map { .. }) {
            self.survey.add(record.clone());
            for (time, change) in self.survey.changes.drain(..) {
                self.unwinder.learn(&self.survey.images, time, change);
            }
        }
    }

    fn thin(&mut self, look: &mut Look) {
        let registers = Registers { pc: look.pc, general: look.registers };
        let snapshot = Snapshot { arch: Arch::HOST, registers, stack: &look.stack };
        let chain = match self.unwinder.unwind(look.pid, look.time, &snapshot) {
            Unwound::Later(used) => return look.stack = without_data(&look.stack[..used]),
            // A long wait is seen once, perhaps before its libraries are, and is too important to lose.
            Unwound::Short(_) if look.wait.is_some() || look.pc == 0 => return look.stack = without_data(&look.stack),
            Unwound::Whole(chain) | Unwound::Short(chain) => chain,
        };
        let last = self.last_chains.insert(look.tid, chain.into()).unwrap_or_default();
        let shared = chain.iter().rev().zip(last.iter().rev()).take_while(|(new, old)| new == old).count();
        (look.chain, look.stack) = (Some(Chain { inner: chain[..chain.len() - shared].into(), shared }), Vec::new());
        if look.wait.is_some() || !self.unwinder.wants_registers(look.pc) {
            look.registers = [0; 32];
        }
    }
}
