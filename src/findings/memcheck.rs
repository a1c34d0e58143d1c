//! The result of a memory check.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::answer::{Findings, to_json};
use super::full_report::heading;
use super::next;
use super::profile::place::Site;
use super::profile::saved::SavedProfile;
use crate::analysis::costs::Costs;
use crate::analysis::faults::{Checker, Class, group_faults, usual_fix};
use crate::analysis::heap::sites::site_key;
use crate::error::Result;
use crate::experiment::memcheck::gather::{self, Gathered};
use crate::model::memory::{Fault, LeakKind, Part};
use crate::model::notice::NextCall;
use crate::model::profile::NodeId;
use crate::model::units::{Unit, clip, name_of};
use crate::profilers::valgrind::TIME_NOTE;
use crate::report::budget::Omitted;
use crate::report::{flame, text};
use crate::spec::Task;
use crate::spec::memory::{CheckerChoice, Memcheck};
use crate::store::Store;
use crate::store::run::Released;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Clean,
    Errors,
    Incomplete,
}

#[derive(Serialize, JsonSchema)]
pub struct Fields {
    /// `errors` for any error or definite leak. `clean` only if the whole program was checked.
    verdict: Verdict,
    /// The kinds of fault that this check could not see.
    unchecked: Vec<Class>,
    /// Why some of the program was not checked, with the remedy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    incomplete: Vec<String>,
    exit_status: Option<i32>,
    crash: Option<Crash>,
    /// One row for each kind and line, the gravest first.
    errors: Vec<ErrorRow>,
    /// No byte counts twice.
    leaks: LeakTotals,
    leak_sites: Vec<LeakRow>,
    /// Errors and leaks that suppressions hid.
    suppressed: Option<u64>,
    /// System programs that ran beside yours, whose own faults are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored_programs: Vec<String>,
    note: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Crash {
    signal: String,
    #[serde(flatten)]
    site: Site,
}

#[derive(Serialize, JsonSchema)]
struct ErrorRow {
    kind: String,
    count: u64,
    #[serde(flatten)]
    site: Site,
    what: String,
    allocated_at: Option<String>,
    freed_at: Option<String>,
    /// Where an uninitialised value was made.
    origin: Option<String>,
    /// Of a race or a lock order: your frames at this access, and at the other one, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stack: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_stack: Vec<String>,
    /// Why this report may well be false. Such a row does not decide the verdict.
    doubt: Option<String>,
    advice: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
struct LeakTotals {
    definite_bytes: u64,
    indirect_bytes: u64,
    possible_bytes: u64,
    reachable_bytes: u64,
}

#[derive(Serialize, JsonSchema)]
struct LeakRow {
    kind: LeakKind,
    bytes: u64,
    blocks: u64,
    #[serde(flatten)]
    site: Site,
    harmless: Option<String>,
}

fn error_row(saved: &SavedProfile<'_>, fault: &Fault, count: u64) -> ErrorRow {
    let place = |stack: NodeId| Site::of(saved, stack).label();
    let own_frames = |leaf: NodeId| {
        let is_own = |node: &NodeId| {
            saved.profile[saved.profile[*node].location].source.is_some_and(|it| saved.sources.is_own[it.file.index()])
        };
        [leaf].into_iter().chain(saved.profile.stack(leaf).skip(1).filter(is_own)).take(3).map(place).collect()
    };
    let rival = fault.part(Part::Rival);
    // `Address 0x4a47068 is 0 bytes after a block of size 40 alloc'd`
    let address = fault.details.iter().find_map(|(text, _)| text.strip_prefix("Address ")?.split_once(" is "));
    let what = address.map_or(fault.what.clone(), |(_, whereabouts)| format!("{}, {whereabouts}", fault.what));
    ErrorRow {
        kind: name_of(&fault.kind),
        count,
        site: Site::of(saved, fault.stack),
        what: clip(&what, 200),
        allocated_at: fault.part(Part::Allocated).map(place),
        freed_at: fault.part(Part::Freed).map(place),
        origin: fault.part(Part::Origin).map(place),
        stack: rival.map(|_| own_frames(fault.stack)).unwrap_or_default(),
        other_stack: rival.map(own_frames).unwrap_or_default(),
        doubt: fault.doubt.clone(),
        advice: usual_fix(fault).filter(|_| fault.doubt.is_none()),
    }
}

fn leak_rows(saved: &SavedProfile<'_>, gathered: &Gathered) -> Vec<LeakRow> {
    let mut groups = BTreeMap::new();
    for (leak, harmless) in gathered.leaks.iter().zip(&gathered.harmless) {
        let new_row = || LeakRow {
            kind: leak.kind,
            bytes: 0,
            blocks: 0,
            site: Site::of(saved, leak.stack),
            harmless: harmless.clone(),
        };
        let row = groups.entry((leak.kind, harmless, site_key(&saved.profile, leak.stack))).or_insert_with(new_row);
        (row.bytes, row.blocks) = (row.bytes.saturating_add(leak.bytes), row.blocks.saturating_add(leak.blocks));
    }
    let mut rows: Vec<LeakRow> = groups.into_values().collect();
    rows.sort_by_key(|row| (row.harmless.is_some(), row.kind, std::cmp::Reverse(row.bytes)));
    rows
}

pub fn analyse(store: &Store, run: &Released, task: &Memcheck) -> Result<Findings> {
    let saved = SavedProfile::load(store, run)?;
    let gathered: Gathered = run.read_json(gather::FILE)?;
    let leaks = LeakTotals {
        definite_bytes: gathered.bytes(LeakKind::Definite),
        indirect_bytes: gathered.bytes(LeakKind::Indirect),
        possible_bytes: gathered.bytes(LeakKind::Possible),
        reachable_bytes: gathered.bytes(LeakKind::Reachable),
    };
    let has_faults = gathered.faults.iter().any(|fault| fault.doubt.is_none()) || leaks.definite_bytes > 0;
    let (mut gaps, mut unchecked) = (gathered.gaps.clone(), gathered.checker.blind_spots());
    let doubt = gathered.faults.iter().find_map(|fault| fault.doubt.as_ref());
    let is_helgrind = gathered.checker == Checker::Helgrind;
    let other_way =
        if is_helgrind { " A build with -fsanitize=thread can tell true races from false ones." } else { "" };
    gaps.extend(doubt.map(|doubt| format!("{doubt}{other_way}")));
    if gathered.has_skipped_leaks && !unchecked.contains(&Class::Leak) {
        unchecked.insert(0, Class::Leak);
    }
    let mut fields = Fields {
        verdict: if has_faults {
            Verdict::Errors
        } else if gaps.is_empty() {
            Verdict::Clean
        } else {
            Verdict::Incomplete
        },
        unchecked,
        incomplete: gaps,
        exit_status: run.record.execution.as_ref().and_then(|execution| execution.status()),
        crash: gathered
            .crash
            .as_ref()
            .map(|(signal, stack)| Crash { signal: signal.clone(), site: Site::of(&saved, *stack) }),
        errors: group_faults(&saved.profile, &gathered.faults)
            .into_iter()
            .map(|(fault, count)| error_row(&saved, fault, count))
            .collect(),
        leaks,
        leak_sites: leak_rows(&saved, &gathered),
        suppressed: Some(gathered.suppressed).filter(|&count| count > 0),
        ignored_programs: gathered.ignored_programs.clone(),
        note: match gathered.checker {
            Checker::Memcheck => TIME_NOTE,
            Checker::Helgrind => {
                "Helgrind knows only pthread locks. Where atomics or futexes keep order, its races are false."
            }
            Checker::Sanitizers(_) => {
                "Only code that was built with the sanitizer is checked in full. Its times are not real times."
            }
            Checker::Leaks => "Sizes are those of the allocator's blocks, which it rounds up.",
        },
    };
    let summary = summary(&fields, &gathered.checker);
    let report = heading("Errors and leaks")
        + &text::render(
            &json!({"incomplete": fields.incomplete, "errors": to_json(&fields.errors)?, "leak_sites": to_json(&fields.leak_sites)?}),
        );
    let top = run.spec.options.rows();
    let lines_of = |metric: &str| json!({"run": run.id(), "view": "source", "metric": metric});
    let omitted = [("errors", fields.errors.len(), "errors"), ("leak_sites", fields.leak_sites.len(), "leaked_bytes")]
        .map(|(field, total, metric)| {
            Omitted::listed_by(field, total.saturating_sub(top), "inspect", lines_of(metric))
        });
    fields.errors.truncate(top);
    fields.leak_sites.truncate(top);

    let mut findings = Findings { omitted: omitted.into(), report: Some(report), ..Findings::new(summary, &fields)? };
    if run.record.command.is_some()
        && gathered.checker == Checker::Memcheck
        && fields.errors.iter().any(|row| row.kind.starts_with("Uninit") && row.doubt.is_none() && row.origin.is_none())
        && !task.track_origins
    {
        findings.next.push(next::repeat(
            run,
            Task::Memcheck(Memcheck { track_origins: true, ..task.clone() }),
            "Find where the uninitialised values come from.",
        ));
    }
    if run.record.command.is_some() && (fields.verdict == Verdict::Clean || (doubt.is_some() && !has_faults)) {
        findings.next.extend(other_checks(run, &gathered.checker, &fields.unchecked));
    }
    let graph = saved
        .profile
        .series
        .first()
        .and_then(|series| flame::flame_graph(&Costs::new(&saved.profile, series), &series.metric.name));
    findings.attach(run, "flamegraph", "flamegraph.svg", graph)?;
    findings.attach(run, "suppressions", "memcheck.supp", suppressions(&gathered))?;
    Ok(findings)
}

/// The calls that would see what this check could not.
fn other_checks(run: &Released, checker: &Checker, unchecked: &[Class]) -> Vec<NextCall> {
    let is_rust = run.record.binaries.iter().any(|binary| binary.build.is_rust());
    let is_sanitized = matches!(checker, Checker::Sanitizers(_));
    let call = |profiler, why: &str| {
        next::repeat(run, Task::Memcheck(Memcheck { profiler: Some(profiler), ..Memcheck::default() }), why)
    };
    let rebuilt = |what: &str, sanitizers: &str| {
        let flags = match (is_rust, sanitizers.split(',').next()) {
            (true, Some(first)) => format!("RUSTFLAGS=-Zsanitizer={first} on nightly Rust"),
            _ => format!("-g -fsanitize={sanitizers}"),
        };
        call(CheckerChoice::Sanitizer, &format!("To see {what}, build with {flags}.")).needing("build")
    };
    let mut calls = Vec::new();
    if unchecked.contains(&Class::StackBufferOverflow) {
        calls.push(rebuilt("overflows of stack and global arrays, and undefined behaviour", "address,undefined"));
    }
    if *checker == Checker::Memcheck && !is_rust {
        calls.push(call(CheckerChoice::Helgrind, "If it has threads, see races and lock order with no rebuild."));
    }
    if unchecked.contains(&Class::DataRace) || *checker == Checker::Helgrind {
        calls.push(rebuilt("data races and lock order, also where atomics are used", "thread"));
    }
    if unchecked.contains(&Class::UninitialisedValue) {
        let why = "See uninitialised values, heap errors and leaks, in a build without -fsanitize.";
        let plain = call(CheckerChoice::Memcheck, why);
        calls.push(if is_sanitized { plain.needing("build") } else { plain });
    }
    calls
}

fn suppressions(gathered: &Gathered) -> Option<Vec<u8>> {
    let lost = gathered.leaks.iter().filter(|leak| leak.kind != LeakKind::Reachable).map(|leak| &leak.suppression);
    let entries: BTreeSet<&String> =
        gathered.faults.iter().map(|fault| &fault.suppression).chain(lost).flatten().collect();
    let named = entries
        .iter()
        .zip(1..)
        .map(|(entry, number)| entry.replace("<insert_a_suppression_name_here>", &format!("known-{number}")) + "\n");
    Some(named.collect::<String>().into_bytes()).filter(|text| !text.is_empty())
}

fn summary(fields: &Fields, checker: &Checker) -> String {
    let bytes = |count: u64| Unit::Count.show(count as f64);
    let mut found = Vec::new();
    if let Some(first) = fields.errors.first().filter(|row| row.doubt.is_none()) {
        let sure = fields.errors.iter().filter(|row| row.doubt.is_none()).count();
        let against = first.other_stack.first().map(|other| format!(", against {other}")).unwrap_or_default();
        let noun =
            if *checker == Checker::Helgrind { "possible threading error(s)" } else { "distinct memory error(s)" };
        found.push(format!("{sure} {noun}, the gravest {} in {}{against}", first.kind, first.site.label()));
    }
    if fields.leaks.definite_bytes > 0 {
        let most = fields.leak_sites.first().map(|row| format!(", most from {}", row.site.label())).unwrap_or_default();
        let behind = Some(fields.leaks.indirect_bytes).filter(|&held| held > 0);
        let behind =
            behind.map(|held| format!(" (and {} more that only they point to)", bytes(held))).unwrap_or_default();
        found.push(format!("{} bytes definitely lost{behind}{most}", bytes(fields.leaks.definite_bytes)));
    }
    let doubtful: u64 = fields
        .leak_sites
        .iter()
        .filter(|row| row.kind == LeakKind::Possible && row.harmless.is_none())
        .map(|row| row.bytes)
        .sum();
    let gap = fields
        .incomplete
        .first()
        .map(|gap| format!(" {}", gap.split_inclusive(". ").next().unwrap_or_default().trim_end()))
        .unwrap_or_default();
    let unchecked: Vec<&str> = fields.unchecked.iter().map(|class| class.words()).collect();
    let possibly =
        if doubtful > 0 { format!(", though {} bytes are possibly lost", bytes(doubtful)) } else { "".into() };
    let none = match checker {
        Checker::Memcheck => "No memory error and no definite leak in the code that ran".into(),
        Checker::Helgrind => "No race and no wrong lock order in the code that ran".into(),
        Checker::Leaks => "No leak at that moment".into(),
        Checker::Sanitizers(all) => {
            format!(
                "{} found no fault in the code that ran",
                all.iter().map(|it| it.title()).collect::<Vec<_>>().join(" and ")
            )
        }
    };
    match fields.verdict {
        Verdict::Errors => format!("{}.{gap}", found.join("; ")),
        Verdict::Incomplete if !fields.errors.is_empty() => {
            format!("Inconclusive: Valgrind's {} report(s) may all be false.{gap}", fields.errors.len())
        }
        Verdict::Incomplete => format!("No fault was found, but the check is incomplete.{gap}"),
        Verdict::Clean => format!("{none}{possibly}. Not checked: {}.", unchecked.join(", ")),
    }
}
