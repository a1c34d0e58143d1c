//! Passes the output of `perf record -o -` on to a file, with a call chain in the place of each copy of a stack.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use super::bytes::Bytes;
use super::event::{Layout, RawSample, USER_CONTEXT};
use super::header::Header;
use super::records::{self, HEADER_SIZE, Record, parse_header};
use super::survey::{Survey, maps_data};
use crate::binary::live::{Unwinder, Unwound, without_data};
use crate::model::code::Arch;
use crate::process::hold;

/// perf empties each CPU's buffer in turn, so a mapping comes at most this many rounds after a sample that needs it.
const PATIENCE: u64 = 2;
/// perf sorts by time only within two rounds, so ours are longer than a sample is held back.
const ROUNDS_IN_ONE: u64 = 2 * PATIENCE;
const MOST_HELD: usize = 500;
const FULL_BATCH: usize = 8 << 10;
const BIG_ENDIAN: bool = cfg!(target_endian = "big");

/// The stream's parts, with small ones together. A JIT maps memory thousands of times, which would fill a queue of records.
pub fn batches(input: impl Read) -> impl Iterator<Item = Vec<Vec<u8>>> {
    let mut parts = split(input);
    std::iter::from_fn(move || {
        let (mut batch, mut size) = (Vec::new(), 0);
        for part in parts.by_ref() {
            let ends_round = parse_header(&part, BIG_ENDIAN).is_some_and(|it| it.0 == records::FINISHED_ROUND);
            size += part.len();
            batch.push(part);
            if ends_round || size >= FULL_BATCH {
                break;
            }
        }
        Some(batch).filter(|batch| !batch.is_empty())
    })
}

/// The stream's header, and then each of its records whole.
fn split(mut input: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut is_first = true;
    std::iter::from_fn(move || {
        let mut record = Vec::new();
        let mut take = |record: &mut Vec<u8>, count: usize| {
            record.reserve_exact(count);
            (input.by_ref().take(count as u64).read_to_end(record).ok()? == count).then_some(())
        };
        take(&mut record, HEADER_SIZE)?;
        let (kind, _, size) =
            if std::mem::take(&mut is_first) { (0, 0, 16) } else { parse_header(&record, BIG_ENDIAN)? };
        take(&mut record, size.checked_sub(HEADER_SIZE)?)?;
        if kind == records::TRACING_DATA {
            let length = Bytes { rest: &record[HEADER_SIZE..], big_endian: BIG_ENDIAN }.u32()?;
            take(&mut record, (length as usize).next_multiple_of(8))?;
        }
        Some(record)
    })
}

pub struct Thinner<W> {
    output: W,
    pub written: u64,
    pub unwinder: Unwinder,
    header: Header,
    survey: Survey,
    round: u64,
    /// Samples whose walk fell short, each with its round.
    held: VecDeque<(u64, Vec<u8>)>,
}

impl<W: Write> Thinner<W> {
    pub fn new(output: W) -> Self {
        let (header, survey, held) = (Header::default(), Survey::default(), VecDeque::new());
        Self { output, written: 0, unwinder: Unwinder::new(), header, survey, round: 0, held }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len() as u64;
        self.output.write_all(bytes)
    }

    /// Takes one of the parts that [`batches`] gives.
    pub fn add(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        let Some((kind, misc, _)) = parse_header(&bytes, BIG_ENDIAN).filter(|_| self.written > 0) else {
            return self.write(&bytes);
        };
        let record = Record { kind, misc, body: Bytes { rest: &bytes[HEADER_SIZE..], big_endian: BIG_ENDIAN } };
        match kind {
            records::SAMPLE => match self.thin(&bytes, false) {
                Some(thin) => self.write(&thin)?,
                None => self.held.push_back((self.round, bytes)),
            },
            records::FINISHED_ROUND => {
                self.round += 1;
                if self.round.is_multiple_of(ROUNDS_IN_ONE) {
                    self.write(&bytes).and_then(|()| self.output.flush())?;
                }
            }
            _ if maps_data(&record) => {}
            _ => {
                self.survey.add(&mut self.header, &record);
                for (time, _, change) in self.survey.changes.drain(..) {
                    self.unwinder.learn(&self.survey.images, time.unwrap_or(0), change);
                }
                self.write(&bytes)?;
            }
        }
        self.release(self.round.saturating_sub(PATIENCE - 1))
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.release(u64::MAX).and_then(|()| self.output.flush())
    }

    /// Writes the samples that were held back before this round.
    fn release(&mut self, before: u64) -> io::Result<()> {
        while self.held.len() > MOST_HELD || self.held.front().is_some_and(|(round, _)| *round < before) {
            let thin = self.held.pop_front().and_then(|(_, bytes)| self.thin(&bytes, true));
            self.write(&thin.unwrap_or_default())?;
        }
        Ok(())
    }

    /// `None` if it is better tried again.
    fn thin(&mut self, record: &[u8], is_last_try: bool) -> Option<Vec<u8>> {
        let (body, events) = (Bytes { rest: &record[HEADER_SIZE..], big_endian: BIG_ENDIAN }, &self.header.events);
        let id = events.first().and_then(|first| first.id_of_sample(body));
        let event = events.iter().find(|event| id.is_some_and(|id| event.ids.contains(&id))).or(events.first());
        let sample = event.and_then(|event| event.parse_sample(body, Some(Arch::HOST)));
        let Some(RawSample { ip, pid, tid, time, call_chain: Some(in_kernel), user: Some(user), layout, .. }) = sample
        else {
            return Some(record.into());
        };
        let time = time.unwrap_or(0);
        if self.unwinder.history.thread_name(tid, time) == hold::THREAD_NAME {
            return is_last_try.then(Vec::new);
        }
        let mut chain: Vec<u64> = in_kernel.all_words().take_while(|&word| word != USER_CONTEXT).collect();
        let stack = match self.unwinder.unwind(pid, time, &user) {
            Unwound::Short(_) if !is_last_try => return None,
            Unwound::Whole(frames) | Unwound::Short(frames) => {
                chain.extend([USER_CONTEXT].iter().chain(frames));
                Vec::new()
            }
            Unwound::Later(used) => without_data(&user.stack[..used]),
        };
        let keeps_registers = !stack.is_empty() || (ip == user.registers.pc && self.unwinder.wants_registers(ip));
        Some(rewritten(record, layout, &chain, keeps_registers, &stack))
    }
}

fn rewritten(record: &[u8], at: Layout, chain: &[u64], keeps_registers: bool, stack: &[u8]) -> Vec<u8> {
    let between = |from: usize, to: usize| &record[record.len() - from..record.len() - to];
    let (none, size) = (0u64.to_ne_bytes(), (stack.len() as u64).to_ne_bytes());
    let words: Vec<u8> = [chain.len() as u64].iter().chain(chain).flat_map(|word| word.to_ne_bytes()).collect();
    let mut thin = [
        between(record.len(), at.call_chain),
        &words,
        between(at.after_call_chain, at.registers),
        if keeps_registers { between(at.registers, at.stack) } else { &none },
        &size,
        stack,
        if stack.is_empty() { &[] } else { &size },
        between(at.after_stack, 0),
    ]
    .concat();
    let length = (thin.len() as u16).to_ne_bytes();
    thin[6..HEADER_SIZE].copy_from_slice(&length);
    thin
}
