//! Merges what each process reported under Memcheck or Helgrind.

use rustc_hash::FxHashMap;

use super::false_reports;
use super::gather::{Found, Gathered, gap_of_ending};
use crate::binary::allocator;
use crate::binary::elf::Elf;
use crate::error::Result;
use crate::experiment::under_valgrind;
use crate::experiment::workload::Workload;
use crate::formats::frames::Frames;
use crate::formats::memcheck::{self, Report};
use crate::formats::text;
use crate::gate::Observation;
use crate::model::execution::Ending;
use crate::model::language::Language;
use crate::model::memory::{Leak, LeakKind};
use crate::model::ownership::{interpreter_name, is_foreign, is_interpreter, is_language_runtime};
use crate::model::profile::{NodeId, Profile};
use crate::profilers::valgrind::images::Image;
use crate::store::Store;
use crate::store::run::Run;

/// Bytes and blocks.
type LeakSums = FxHashMap<(LeakKind, NodeId), (u64, u64)>;

fn sum_leaks(leaks: &[Leak]) -> LeakSums {
    let mut sums = LeakSums::default();
    for leak in leaks {
        let (bytes, blocks) = sums.entry((leak.kind, leak.stack)).or_default();
        (*bytes, *blocks) = (*bytes + leak.bytes, *blocks + leak.blocks);
    }
    sums
}

fn subtract_leaks(report: &mut Report, mut known: LeakSums) {
    for leak in &mut report.leaks {
        let (bytes, blocks) = known.entry((leak.kind, leak.stack)).or_default();
        for (own, known) in [(&mut leak.bytes, bytes), (&mut leak.blocks, blocks)] {
            (*own, *known) = (own.saturating_sub(*known), known.saturating_sub(*own));
        }
    }
    report.leaks.retain(|leak| leak.bytes > 0);
    report.leak_totals.clear();
}

pub const USE_MASSIF: &str = "Use `massif` to find what holds or leaks memory.";

/// A runtime scans stacks, keeps memory to its end and generates code, all of which Memcheck takes for faults.
fn keep_extensions_faults(report: &mut Report, profile: &Profile, interpreter: &str) {
    let is_jvm = Language::of_interpreter(interpreter) == Some(Language::Java);
    let is_extensions = |stack: NodeId| {
        let paths = profile.stack(stack).map(|node| &profile.module_of(profile.function_at(node)).path);
        let beyond_libc = paths.filter(|path| !is_language_runtime(path));
        let is_users = |path: &String| {
            !path.is_empty()
                && !is_interpreter(path)
                && !path.contains("/lib-dynload/")
                && (!is_foreign(path) || path.contains("-packages/") || path.ends_with(".node"))
        };
        // An extension's call of the interpreter's own functions is a few frames deep.
        !is_jvm && beyond_libc.take(8).any(is_users)
    };
    report.faults.retain(|fault| is_extensions(fault.stack));
    report.leaks.retain(|leak| is_extensions(leak.stack));
    report.leak_totals.clear();
}

/// The C library allocates for itself in any program.
fn uses_malloc(image: &Image) -> bool {
    let paths =
        image.loaded.iter().map(|it| &it.path).filter(|it| !is_language_runtime(it) && !it.contains("valgrind"));
    [&image.path]
        .into_iter()
        .chain(paths)
        .any(|path| Elf::open(path.as_ref()).ok().is_none_or(|it| allocator::uses_malloc(&it)))
}

pub fn gather(store: &Store, run: &mut Run, workload: &Workload, observation: &mut Observation) -> Result<Found> {
    let logs = under_valgrind::logs(run);
    let execution = run.record.execution.clone().unwrap_or_default();
    under_valgrind::check_build(store, run, workload, observation, &logs)?;
    under_valgrind::check_intercepted(&logs)?;
    let mut frames = Frames::default();
    let mut reports = Vec::new();
    for name in &run.record.captures {
        let read = |frames: &mut Frames| text::open(&run.path(name)).map(|input| memcheck::read(input, frames));
        reports.push(under_valgrind::read(run, &logs, name, &mut frames, read)?);
    }
    let mut gathered = Gathered {
        gaps: Vec::from_iter(logs.trouble.clone()),
        ignored_programs: logs.ignored_programs(),
        saw_no_heap: !logs.images.iter().any(|image| !image.is_ignored && image.has_allocated && uses_malloc(image)),
        ..Gathered::default()
    };
    gathered.gaps.extend(logs.overwritten(&run.record.captures).map(|image| {
        format!("The report of `{}` was lost at its `exec`, as the machine held us up. Run it again.", image.name())
    }));
    // A forked child starts with a copy of its parent's heap, and reports the parent's leaks again.
    let mut inherited: FxHashMap<u32, LeakSums> = FxHashMap::default();
    let last_image: FxHashMap<u32, usize> =
        reports.iter().enumerate().map(|(index, report)| (report.pid, index)).collect();
    let was_ended_by_us = execution.ending != Ending::Exited || execution.leftovers > 0;
    // `saved.raw` is the first capture, which should not be a wrapper's.
    let mut findings: FxHashMap<String, usize> = FxHashMap::default();
    for (index, (mut report, name)) in reports.into_iter().zip(&run.record.captures).enumerate() {
        let image = logs.image_of(name);
        if image.is_some_and(|image| image.is_ignored) {
            continue;
        }
        if let Some(name) = image.and_then(|image| interpreter_name(&image.path)) {
            keep_extensions_faults(&mut report, &frames.builder.profile, name);
            let gap = format!(
                "Valgrind sees only native extensions here, and nothing of the program that `{name}` runs. {USE_MASSIF}"
            );
            gathered.gaps.extend(Some(gap).filter(|gap| !gathered.gaps.contains(gap)));
        }
        false_reports::add_doubts(
            &mut report.faults,
            &frames.builder.profile,
            image.map_or(&[], |image| &image.loaded),
        );
        let own = sum_leaks(&report.leaks);
        if let Some(parents) = inherited.get(&report.parent_pid).filter(|_| image.is_some_and(|image| image.is_fork)) {
            subtract_leaks(&mut report, parents.clone());
        }
        inherited.insert(report.pid, own);
        // Only an `exec` may cut a report short, and then another follows it.
        if !report.is_whole && last_image[&report.pid] == index && logs.trouble.is_none() {
            gathered.gaps.push(format!("Process {} was killed (by SIGKILL, or for lack of memory) before it was checked to its end. Let it exit or end on SIGTERM.", report.pid));
        }
        let ours = report
            .fatal_signal
            .take_if(|(signal, _)| was_ended_by_us && matches!(signal.as_str(), "SIGTERM" | "SIGVTALRM"));
        let profile = &frames.builder.profile;
        let is_loading = |node| profile.module_of(profile.function_at(node)).name().starts_with("ld-");
        if ours.is_some_and(|(_, stack)| profile.stack(stack).take(3).all(is_loading)) {
            gathered.gaps.push(
                "The program was still being loaded when it was ended. Valgrind is slow: raise `duration_s`.".into(),
            );
        }
        findings.insert(name.clone(), report.faults.len() + report.leaks.len());
        gathered.add(report, &frames);
    }
    run.record.captures.sort_by_key(|name| std::cmp::Reverse(findings.get(name).copied()));
    if gathered.faults.is_empty() && gathered.leaks.is_empty() && gathered.crash.is_none() {
        under_valgrind::check_finished(run, &logs)?;
    }
    let is_expected = execution.status() == Some(run.spec.run.expect_exit.unwrap_or(0));
    let ending = match &gathered.crash {
        _ if logs.trouble.is_some() => None,
        Some((signal, _)) if execution.ending != Ending::TimedOut && (!is_expected || execution.signal.is_none()) => {
            let is_users = gathered.faults.iter().any(|fault| fault.doubt.is_none());
            let remedy = match logs.limits.first() {
                Some(limit) => limit,
                None if is_users => "Fix the crash and run again.",
                None => {
                    "If it also crashes alone, mend that. If not, it has met a limit of Valgrind's: use a sanitizer."
                }
            };
            Some(format!("A process was killed by {signal}, and the rest of it was not checked. {remedy}"))
        }
        _ => gap_of_ending(&execution, is_expected),
    };
    gathered.gaps.extend(ending);
    if let Some(wrapper) = workload.wrapper().filter(|_| !logs.images.iter().any(|image| image.has_users_code)) {
        gathered.gaps.push(format!("`{wrapper}` ran only system programs, and none of yours. Read its output, or pass the program itself as `command`."));
    }
    gathered.gaps.truncate(4);
    Ok((gathered, frames.finish()))
}
