//! On the wall clock a Go program's goroutines take the place of its threads, as one that waits has none.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::formats::pause::{Look, Record};
use crate::model::code::Arch;
use crate::model::waiting::{FIRST_MADE_UP_ID, GOROUTINE, Reason, Wait};
use crate::process::ptrace;
use crate::process::threads::own_cpu_time;
use crate::runtimes::go::goroutines::{Goroutine, Goroutines, State};

/// With many goroutines they are read less often, so that it takes at most one part in this many of a CPU.
const REST_FACTOR: u64 = 16;
/// So many of those that have run most lately are read each time all the same.
const MOST_LIVELY: usize = 32;
/// A long wait is recorded in about this many steps each time the run's length trebles.
pub const STEPS_OF_A_WAIT: u64 = 200;

struct Known {
    id: u32,
    stack: Range<u64>,
    /// While it is parked: its record, and the time that is not in the capture yet.
    parked: Option<(Vec<u64>, u64)>,
    looked_at: u64,
    changed_at: u64,
}

struct Program {
    list: Goroutines,
    /// By address.
    known: FxHashMap<u64, Known>,
    /// When to read them all again, and those to read until then.
    due: u64,
    lively: Vec<u64>,
}

#[derive(Default)]
pub struct GoPrograms {
    /// By process. `None` for one that cannot be read.
    programs: FxHashMap<u32, Option<Program>>,
    ids: u32,
}

impl GoPrograms {
    /// Charges `elapsed` to the goroutines that have no thread.
    pub fn look(&mut self, pids: &[u32], time: u64, elapsed: u64, stack_bytes: u64) -> Vec<Record> {
        let mut records = Vec::new();
        for (_, program) in self.programs.extract_if(|pid, _| !pids.contains(pid)) {
            records
                .extend(program.into_iter().flat_map(|it| it.known.into_values()).filter_map(|mut it| it.settle(time)));
        }
        for &pid in pids {
            let open = || {
                Some(Program { list: Goroutines::find(pid)?, known: FxHashMap::default(), due: 0, lively: Vec::new() })
            };
            let Some(program) = self.programs.entry(pid).or_insert_with(open) else { continue };
            let (began, reads_all) = (own_cpu_time(), time >= program.due);
            let goroutines = match reads_all {
                true => program.list.read(),
                false => program.lively.iter().filter_map(|&address| program.list.goroutine(address)).collect(),
            };
            for (rank, goroutine) in goroutines.into_iter().enumerate() {
                if goroutine.state == State::Ended {
                    records.extend(program.known.remove(&goroutine.address).and_then(|mut it| it.settle(time)));
                    continue;
                }
                let known = program.known.entry(goroutine.address).or_insert_with(|| {
                    self.ids += 1;
                    let is_main = rank == 0 && reads_all;
                    let id = if is_main { pid } else { 2 * FIRST_MADE_UP_ID + self.ids };
                    let (tid, name) = if is_main { (FIRST_MADE_UP_ID + pid, "first thread") } else { (id, GOROUTINE) };
                    records.push(Record::Name { tid, name: name.into() });
                    Known { id, stack: 0..0, parked: None, looked_at: time.saturating_sub(elapsed), changed_at: 0 }
                });
                let elapsed = time - std::mem::replace(&mut known.looked_at, time);
                let blank = Look { time, pid, tid: known.id, elapsed, ..Look::default() };
                records.extend(known.update(goroutine, blank, stack_bytes).into_iter().flatten());
            }
            if reads_all {
                program.due = time + REST_FACTOR * (own_cpu_time() - began).as_nanos() as u64;
                let by_change =
                    program.known.iter().k_largest_by_key(MOST_LIVELY, |(_, it)| (it.id == pid, it.changed_at, it.id));
                program.lively = by_change.map(|(address, _)| *address).collect();
            }
        }
        records
    }

    /// The id under which a look at a thread is recorded. `None` for the scheduler's own waits.
    pub fn id_of(&self, look: &Look) -> Option<u32> {
        let Some(Some(program)) =
            self.programs.get(&look.pid).filter(|it| it.as_ref().is_some_and(|it| !it.known.is_empty()))
        else {
            return Some(look.tid);
        };
        let sp = look.registers[usize::from(Arch::HOST.stack_pointer())];
        match program.known.values().find(|it| it.stack.contains(&sp)) {
            Some(goroutine) => Some(goroutine.id),
            None if look.wait.is_some() && program.list.code.contains(&look.pc) => None,
            // The process's id is now that of its main goroutine.
            None => Some(if look.tid == look.pid { FIRST_MADE_UP_ID + look.pid } else { look.tid }),
        }
    }
}

impl Known {
    fn settle(&mut self, time: u64) -> Option<Record> {
        let elapsed = std::mem::take(&mut self.parked.as_mut()?.1);
        (elapsed > 0).then_some(Record::Still { time, tid: self.id, elapsed, holder: None })
    }

    fn update(
        &mut self,
        Goroutine { stack, state, record, .. }: Goroutine,
        mut look: Look,
        stack_bytes: u64,
    ) -> [Option<Record>; 2] {
        self.stack = stack;
        if let Some((_, owed)) = self.parked.as_mut().filter(|(before, _)| *before == record) {
            *owed += look.elapsed;
            return [(*owed >= look.time / STEPS_OF_A_WAIT).then(|| self.settle(look.time)).flatten(), None];
        }
        // Not when it is first seen, or all would be lively that never run again.
        self.changed_at = if self.parked.is_some() || state == State::OnAThread { look.time } else { self.changed_at };
        let earlier = self.settle(look.time.saturating_sub(look.elapsed));
        self.parked = matches!(state, State::Parked(..)).then_some((record, 0));
        let (State::Parked(sp, pc) | State::Runnable(sp, pc)) = state else { return [earlier, None] };
        (look.pc, look.registers[usize::from(Arch::HOST.stack_pointer())]) = (pc, sp);
        look.stack = ptrace::memory(look.pid, sp, self.stack.end.saturating_sub(sp).min(stack_bytes) as usize);
        // Its frames will tell what for.
        look.wait = self.parked.as_ref().map(|_| Wait {
            reason: Reason::Condition,
            object: String::new(),
            holder: None,
            has_timeout: false,
        });
        [earlier, Some(Record::Look(look.into()))]
    }
}
