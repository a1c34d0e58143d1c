//! What a checker found, in one form, with every reason why the check may not be whole.

use serde::{Deserialize, Serialize};

use crate::analysis::faults::{Checker, why_harmless};
use crate::analysis::heap::sites::Blame;
use crate::formats::frames::Frames;
use crate::formats::memcheck::Report;
use crate::model::execution::{Ending, Execution};
use crate::model::memory::{Fault, FaultKind, Leak, LeakKind, Part};
use crate::model::profile::{FunctionKind, Metric, NodeId, Profile, Series};
use crate::model::units::{Unit, clip};

pub const FILE: &str = "faults.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gathered {
    pub checker: Checker,
    /// The checker can see leaks, and did not look.
    pub has_skipped_leaks: bool,
    /// The program took no memory from `malloc`, so any heap of its own went unseen.
    pub saw_no_heap: bool,
    /// After [`Gathered::blame`], each stack ends at the frame to blame.
    pub faults: Vec<Fault>,
    pub leaks: Vec<Leak>,
    /// For each leak, why it is known to be harmless.
    pub harmless: Vec<Option<String>>,
    /// Bytes that a leak summary states beyond its records.
    pub unlisted: Vec<(LeakKind, u64)>,
    pub crash: Option<(String, NodeId)>,
    /// Each reason why finding nothing would prove nothing, with its remedy.
    pub gaps: Vec<String>,
    pub suppressed: u64,
    /// System programs that a wrapper ran beside the user's.
    pub ignored_programs: Vec<String>,
}

pub type Found = (Gathered, Profile);

impl Gathered {
    pub fn bytes(&self, kind: LeakKind) -> u64 {
        let all = self.leaks.iter().map(|leak| (leak.kind, leak.bytes)).chain(self.unlisted.iter().copied());
        all.filter(|&(other, _)| other == kind).fold(0, |sum, (_, bytes)| sum.saturating_add(bytes))
    }

    pub fn add(&mut self, report: Report, frames: &Frames) {
        let profile = &frames.builder.profile;
        // A descriptor that the program inherited has no stack, and is not its fault.
        let is_inherited = |fault: &Fault| {
            fault.kind == FaultKind::FdNotClosed
                && profile[fault.stack].parent.is_none()
                && profile[profile.function_at(fault.stack)].kind == FunctionKind::Unnamed
        };
        let left_open = |stack| Fault::new(FaultKind::FdNotClosed, "Descriptor open at exit", stack);
        self.faults.extend(
            report
                .faults
                .into_iter()
                .filter(|fault| !is_inherited(fault))
                .chain(report.loose_stacks.into_iter().map(left_open)),
        );
        for (kind, total) in report.leak_totals {
            let listed = report
                .leaks
                .iter()
                .filter(|leak| leak.kind == kind)
                .fold(0u64, |sum, leak| sum.saturating_add(leak.bytes));
            self.unlisted.push((kind, total.saturating_sub(listed)));
        }
        self.leaks.extend(report.leaks);
        self.suppressed = self.suppressed.saturating_add(report.suppressed);
        self.crash = self.crash.take().or(report.fatal_signal);
    }

    /// Moves each stack's end to the user's own frame, and gives the profile the series that `inspect` shows.
    pub fn blame(&mut self, profile: &mut Profile, is_own: &[bool]) {
        self.harmless = self.leaks.iter().map(|leak| why_harmless(profile, leak).map(str::to_owned)).collect();
        let blame = Blame::new(profile, is_own);
        for fault in &mut self.faults {
            fault.stack = blame.fault(fault.stack);
            for (text, stack) in &mut fault.details {
                let is_access = Part::of(text) == Some(Part::Rival);
                *stack = stack.map(|stack| if is_access { blame.fault(stack) } else { blame.allocation(stack) });
            }
        }
        self.leaks.iter_mut().for_each(|leak| leak.stack = blame.allocation(leak.stack));
        self.crash.iter_mut().for_each(|(_, stack)| *stack = blame.fault(*stack));
        let series = |name: &str, unit, sums| Series::of_sums(Metric::new(name, unit), sums);
        let leaked = |kinds: &[LeakKind]| {
            self.leaks.iter().filter(|leak| kinds.contains(&leak.kind)).map(|leak| (leak.stack, leak.bytes)).collect()
        };
        profile.series = vec![
            series("leaked_bytes", Unit::Bytes, leaked(&[LeakKind::Definite, LeakKind::Indirect])),
            series("errors", Unit::Count, self.faults.iter().map(|fault| (fault.stack, fault.count)).collect()),
            series("possible_bytes", Unit::Bytes, leaked(&[LeakKind::Possible])),
            series("reachable_bytes", Unit::Bytes, leaked(&[LeakKind::Reachable])),
        ];
        // The first is the one that views show by default.
        if profile.series[0].samples.is_empty() && !self.faults.is_empty() {
            profile.series.swap(0, 1);
        }
    }
}

/// Why the program may not have been checked to its end. `is_expected` is of its exit status.
pub fn gap_of_ending(execution: &Execution, is_expected: bool) -> Option<String> {
    let signs = ["error while loading shared libraries", "symbol lookup error", "' not found (required by"];
    let unloaded = execution.stderr.tail.lines().find(|line| signs.iter().any(|sign| line.contains(sign)));
    Some(match (execution.ending, unloaded) {
        (_, Some(line)) => format!("The program could not be loaded, so its own code did not run. Mend this: {}", clip(line, 250)),
        _ if execution.was_ready.is_some() && execution.load.as_ref().is_none_or(|load| load.ending != Ending::Planned && load.status() != Some(0)) => {
            "The load did not run to its end, so the server may not have done its work. Read the output of both.".into()
        }
        (Ending::TimedOut, _) => "The program ran out of time, and the rest of it was not checked. Raise `timeout_s`, or give a server `duration_s`.".into(),
        (Ending::Exited, _) if !is_expected => format!("The program {}, so it may not have done its work. Read its output, or set `expect_exit`.", execution.describe_exit()),
        (Ending::Exited, _) if execution.leftovers > 0 => "A process outlived the command and was ended unfinished. Wait for it, or give `duration_s`.".into(),
        _ => return None,
    })
}
