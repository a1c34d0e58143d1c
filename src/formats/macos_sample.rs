//! The report of macOS's `sample`: a call tree for each thread, sampled whether it runs or waits.
//!
//! ```text
//! Call graph:
//!     90 Thread_501   DispatchQueue_1: com.apple.main-thread  (serial)
//!     + 90 main  (in app) + 41  [0x10384b549]  main.c:7
//!     +   60 parse  (in app) + 12,40  [0x10384b10c,0x10384b128]
//! ```

use std::path::Path;

use super::frames::Frames;
use super::printed_frames::place;
use super::{text, units};
use crate::error::Result;
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::model::units::{Unit, decimals, percent};
use crate::model::waiting::WALL_OF_ALL;

pub fn recognises(head: &str) -> bool {
    let mut after = head.lines().skip_while(|line| line.trim() != "Call graph:");
    after.nth(1).is_some_and(|line| line.contains(" Thread_")) || head.lines().any(|it| title(it).is_some())
}

/// Thread time outside [`IDLE_CALLS`].
pub const NON_IDLE: &str = "non-idle";

/// System calls in which a thread waits for work or for another thread, without their leading underscores.
const IDLE_CALLS: &str = "accept kevent kevent64 kevent_id kevent_qos mach_msg_trap mach_msg2_trap mach_wait_until \
    mach_msg_overwrite_trap poll pselect psynch_cvwait select semaphore_timedwait_trap semaphore_wait_signal_trap \
    semaphore_timedwait_signal_trap semaphore_wait_trap semwait_signal sem_wait sigsuspend sigwait ulock_wait \
    ulock_wait2 wait4 waitid workq_kernreturn";

fn is_idle(name: &str) -> bool {
    let call = name.trim_start_matches('_').split('$').next().unwrap_or_default().trim_end_matches("_nocancel");
    IDLE_CALLS.split(' ').any(|idle| idle == call)
}

/// The pid, and the interval in nanoseconds.
fn title(line: &str) -> Option<(u32, Option<f64>)> {
    let (pid, interval) =
        line.trim().strip_prefix("Analysis of sampling ")?.rsplit_once("(pid ")?.1.split_once(") every ")?;
    let scaled = |(count, unit): (&str, &str)| Some(f64::from(count.parse::<u32>().ok()?) * units::named(unit)?.1);
    Some((pid.parse().ok()?, interval.split_once(' ').and_then(scaled)))
}

struct Row {
    indent: usize,
    /// `None` for a thread's own row.
    node: Option<NodeId>,
    thread: ThreadId,
    /// Less those of the callees seen so far.
    samples: u64,
    is_idle: bool,
}

#[derive(Default)]
struct Reader {
    frames: Frames,
    title: (u32, Option<f64>),
    is_in_graph: bool,
    has_ended: bool,
    is_damaged: bool,
    open: Vec<Row>,
    closed: Vec<Row>,
}

impl Reader {
    fn add(&mut self, line: &str) -> Option<()> {
        let text = line.trim_start_matches([' ', '+', '!', ':', '|']);
        if !self.is_in_graph {
            self.title = title(line).unwrap_or(self.title);
            self.is_in_graph = text.trim_end() == "Call graph:";
            return None;
        }
        if ["Total number in stack", "Sort by top of stack", "Binary Images"].iter().any(|it| text.starts_with(it)) {
            self.close_from(0);
            (self.is_in_graph, self.has_ended) = (false, true);
            return None;
        }
        let indent = line.len() - text.len();
        let row = text.split_once(' ').and_then(|(count, frame)| Some((count.parse().ok()?, frame)));
        self.is_damaged |= row.is_none() && line[..indent].contains('+');
        let (samples, frame) = row.filter(|_| line.starts_with(' '))?;
        self.has_ended = false;
        self.close_from(indent);
        let row = match self.open.last_mut() {
            None => Row { indent, node: None, thread: self.thread(frame), samples, is_idle: false },
            Some(caller) => {
                caller.samples = caller.samples.saturating_sub(samples);
                let (name, rest) = frame
                    .split_once("  (in ")
                    .or_else(|| frame.split_once("  [0x").map(|(name, _)| (name, "")))
                    .unwrap_or((frame, ""));
                let object = rest
                    .rsplit_once("  [0x")
                    .map_or(rest, |(it, _)| it)
                    .rsplit_once(')')
                    .map_or("", |(object, _)| object);
                let source = rest.rsplit_once("]  ").and_then(|(_, it)| place(it.trim())).unwrap_or_default();
                let location = self.frames.printed(object, name.trim(), source);
                let is_system = object.starts_with("libsystem_kernel") || object.starts_with("libSystem");
                let node = Some(self.frames.builder.node(caller.node, location));
                Row { indent, node, thread: caller.thread, samples, is_idle: is_system && is_idle(name) }
            }
        };
        self.open.push(row);
        Some(())
    }

    /// From `Thread_501: worker` or `Thread_501   DispatchQueue_1: com.apple.main-thread  (serial)`.
    fn thread(&mut self, text: &str) -> ThreadId {
        let rest = text.trim().trim_start_matches("Thread_");
        let tid = rest.split([' ', ':']).next().and_then(|id| id.parse().ok()).unwrap_or(0);
        let name = rest.split_once(": ").and_then(|(_, name)| name.split("  ").next()).unwrap_or_default();
        self.frames.builder.thread(Thread { pid: self.title.0, tid, name: name.into() })
    }

    fn close_from(&mut self, indent: usize) {
        while let Some(row) = self.open.pop_if(|row| row.indent >= indent) {
            self.closed.extend((row.samples > 0).then_some(row));
        }
    }
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut reader = Reader::default();
    text::each_line(path, |line| _ = reader.add(line))?;
    // Rows still open stay out: their callees may have been cut off, so their own share is unknown.
    let Reader { mut frames, title: (_, interval), closed, has_ended, is_damaged, .. } = reader;
    let unit = if interval.is_some() { Unit::Nanoseconds } else { Unit::Count };
    let [mut busy, mut all] = [NON_IDLE, WALL_OF_ALL].map(|name| Series::sampled(Metric::new(name, unit)));
    for row in closed {
        let node = row.node.unwrap_or_else(|| frames.stack(&[]));
        let weight = row.samples as f64 * interval.unwrap_or(1.0);
        all.push_many(node, row.thread, weight, row.samples);
        if !row.is_idle {
            busy.push_many(node, row.thread, weight, row.samples);
        }
    }
    let idle = match decimals(percent(all.total() - busy.total(), all.total()), 1) {
        _ if busy.samples.is_empty() => "Every thread was in an idle wait throughout.".into(),
        share => format!("`{NON_IDLE}` leaves out the {share}% in idle waits, and `{WALL_OF_ALL}` has them."),
    };
    let caveat =
        format!("This is not CPU time: `sample` also counts threads that are blocked on I/O or a lock. {idle}");
    let series = if busy.samples.is_empty() { vec![all] } else { vec![busy, all] };
    Ok(Profile {
        default_metric: Some(series[0].metric.name.clone()),
        caveats: vec![Code::BlindSpot.says(caveat)],
        ..frames.finish_with(Calls::ReportedStacks, series, is_damaged || !has_ended)
    })
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::outline_of;

    #[test]
    fn idle_waits_are_kept_apart_and_a_cut_tree_charges_no_caller_for_its_lost_callees() {
        let seed = include_str!("../../fuzz/inputs/macos-sample/seed");
        let texts = [seed, &seed[..seed.find("__open").unwrap()]];
        insta::assert_snapshot!(texts.map(|text| outline_of("macOS sample", text)).join("\n\n"));
    }
}
