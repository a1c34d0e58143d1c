//! The result of a memory check.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answer::{Findings, Outline};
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
use crate::model::style::{Bytes, Elsewhere, Paragraph, Prose, Term};
use crate::model::units::{Unit, clip, name_of};
use crate::profilers::valgrind::TIME_NOTE;
use crate::report::document::{Omitted, Outcome};
use crate::report::fields::{Group, name, names};
use crate::report::flame;
use crate::report::text::{self, heading};
use crate::report::wording::codes::words;
use crate::report::wording::prose::first_sentence;
use crate::report::wording::verdict::{Headline, Tone};
use crate::spec::Task;
use crate::spec::memory::{CheckerChoice, Memcheck};
use crate::store::Store;
use crate::store::run::Released;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Clean,
    Errors,
    Incomplete,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    /// `errors` for any error or definite leak. `clean` only if the whole program was checked.
    pub verdict: Term<Verdict>,
    /// The kinds of fault that this check could not see.
    unchecked: Option<Term<Vec<Class>>>,
    /// Why some of the program was not checked, with the remedy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    incomplete: Vec<String>,
    exit_status: Option<i32>,
    pub crash: Option<Crash>,
    /// One row for each kind and line, the gravest first.
    pub errors: Vec<ErrorRow>,
    /// No byte counts twice.
    leaks: LeakTotals,
    pub leak_sites: Vec<LeakRow>,
    /// Errors and leaks that suppressions hid.
    suppressed: Option<u64>,
    /// System programs that ran beside yours, whose own faults are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ignored_programs: Vec<String>,
    note: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Crash {
    signal: String,
    #[serde(flatten)]
    site: Site,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ErrorRow {
    pub kind: Term,
    count: u64,
    #[serde(flatten)]
    pub site: Site,
    what: String,
    allocated_at: Option<Elsewhere>,
    freed_at: Option<Elsewhere>,
    /// Where an uninitialised value was made.
    origin: Option<Prose>,
    /// Of a race or a lock order: your frames at this access, and at the other one, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stack: Prose<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_stack: Prose<Vec<String>>,
    /// Why this report may well be false. Such a row does not decide the verdict.
    doubt: Option<String>,
    advice: Option<Paragraph>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct LeakTotals {
    definite_bytes: Bytes,
    indirect_bytes: Bytes,
    possible_bytes: Bytes,
    reachable_bytes: Bytes,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LeakRow {
    kind: Term<LeakKind>,
    bytes: Bytes,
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
        Prose([leaf].into_iter().chain(saved.profile.stack(leaf).skip(1).filter(is_own)).take(3).map(place).collect())
    };
    let rival = fault.part(Part::Rival);
    // `Address 0x4a47068 is 0 bytes after a block of size 40 alloc'd`
    let address = fault.details.iter().find_map(|(text, _)| text.strip_prefix("Address ")?.split_once(" is "));
    let what = address.map_or(fault.what.clone(), |(_, whereabouts)| format!("{}, {whereabouts}", fault.what));
    ErrorRow {
        kind: Term(name_of(&fault.kind)),
        count,
        site: Site::of(saved, fault.stack),
        what: clip(&what, 200),
        allocated_at: fault.part(Part::Allocated).map(place).map(Elsewhere),
        freed_at: fault.part(Part::Freed).map(place).map(Elsewhere),
        origin: fault.part(Part::Origin).map(place).map(Prose),
        stack: rival.map(|_| own_frames(fault.stack)).unwrap_or_default(),
        other_stack: rival.map(own_frames).unwrap_or_default(),
        doubt: fault.doubt.clone(),
        advice: usual_fix(fault).filter(|_| fault.doubt.is_none()).map(|fix| Paragraph(fix.into())),
    }
}

fn leak_rows(saved: &SavedProfile<'_>, gathered: &Gathered) -> Vec<LeakRow> {
    let mut groups = BTreeMap::new();
    for (leak, harmless) in gathered.leaks.iter().zip(&gathered.harmless) {
        let new_row = || LeakRow {
            kind: Term(leak.kind),
            bytes: Bytes(0),
            blocks: 0,
            site: Site::of(saved, leak.stack),
            harmless: harmless.clone(),
        };
        let row = groups.entry((leak.kind, harmless, site_key(&saved.profile, leak.stack))).or_insert_with(new_row);
        (row.bytes.0, row.blocks) = (row.bytes.saturating_add(leak.bytes), row.blocks.saturating_add(leak.blocks));
    }
    let mut rows: Vec<LeakRow> = groups.into_values().collect();
    rows.sort_by_key(|row| (row.harmless.is_some(), *row.kind, std::cmp::Reverse(*row.bytes)));
    rows
}

pub fn analyse(store: &Store, run: &Released, task: &Memcheck) -> Result<Findings> {
    let saved = SavedProfile::load(store, run)?;
    let gathered: Gathered = run.read_json(gather::FILE)?;
    let leaks = LeakTotals {
        definite_bytes: Bytes(gathered.bytes(LeakKind::Definite)),
        indirect_bytes: Bytes(gathered.bytes(LeakKind::Indirect)),
        possible_bytes: Bytes(gathered.bytes(LeakKind::Possible)),
        reachable_bytes: Bytes(gathered.bytes(LeakKind::Reachable)),
    };
    let has_faults = gathered.faults.iter().any(|fault| fault.doubt.is_none()) || leaks.definite_bytes.0 > 0;
    let (mut gaps, mut unchecked) = (gathered.gaps.clone(), gathered.checker.blind_spots());
    let doubt = gathered.faults.iter().find_map(|fault| fault.doubt.as_ref());
    let is_helgrind = gathered.checker == Checker::Helgrind;
    let other_way =
        if is_helgrind { " A build with -fsanitize=thread can tell true races from false ones." } else { "" };
    gaps.extend(doubt.map(|doubt| format!("{doubt}{other_way}")));
    if gathered.has_skipped_leaks && !unchecked.contains(&Class::Leak) {
        unchecked.insert(0, Class::Leak);
    }
    if gathered.saw_no_heap && gathered.checker == Checker::Memcheck {
        unchecked.splice(
            ..0,
            [Class::HeapError, Class::Leak].into_iter().filter(|it| !unchecked.contains(it)).collect::<Vec<_>>(),
        );
    }
    let mut fields = Fields {
        verdict: Term(match (has_faults, gaps.is_empty()) {
            (true, _) => Verdict::Errors,
            (false, true) => Verdict::Clean,
            (false, false) => Verdict::Incomplete,
        }),
        unchecked: Some(Term(unchecked.clone())),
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
        }
        .into(),
    };
    let summary = summary(&fields, &gathered.checker);
    let lists = Group::of(&fields).pick(&names!(Fields: incomplete, errors, leak_sites));
    let report = heading("Errors and leaks") + &text::of_group(&lists);
    let top = run.spec.options.rows();
    let lines_of = |metric: &str| json!({"run": run.id(), "view": "source", "metric": metric});
    let omitted = vec![
        Omitted::cut(name!(Fields, errors), &mut fields.errors, top).listed_by("inspect", lines_of("errors")),
        Omitted::cut(name!(Fields, leak_sites), &mut fields.leak_sites, top)
            .listed_by("inspect", lines_of("leaked_bytes")),
    ];
    let mut findings = Findings { omitted, report: Some(report), ..Findings::new(summary, &fields) };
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
    if run.record.command.is_some() && (*fields.verdict == Verdict::Clean || (doubt.is_some() && !has_faults)) {
        findings.next.extend(other_checks(run, &gathered.checker, &unchecked));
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

impl Fields {
    pub fn outline(&self) -> Outline {
        let (headline, outcome) = match *self.verdict {
            Verdict::Errors => (Headline::new(self.faults(), Tone::Bad), Outcome::FoundFaults),
            Verdict::Clean => (Headline::new("no fault found", Tone::Good), Outcome::Done),
            Verdict::Incomplete => (Headline::new("the check is incomplete", Tone::Warn), Outcome::Failed),
        };
        let errors = names!(ErrorRow: kind, count, site.function, site.place.file, site.place.line, doubt);
        let leaks = names!(LeakRow: kind, bytes, site.function, site.place.file, site.place.line);
        let tables = vec![(name!(Self, errors), errors), (name!(Self, leak_sites), leaks)];
        Outline { headline: Some(headline), outcome, tables, ..Outline::default() }
    }

    fn faults(&self) -> String {
        let errors = self.errors.iter().filter(|it| it.doubt.is_none()).map(|it| words(&it.kind));
        let leak = self.leak_sites.iter().find(|it| *it.kind == LeakKind::Definite).map(|_| "memory leak".into());
        let mut kinds: Vec<String> = errors.chain(leak).collect();
        kinds.dedup();
        match &kinds[..] {
            [] => "faults found".into(),
            [first, second, _, _, ..] => format!("found: {first}, {second} and {} more kinds", kinds.len() - 2),
            all => format!("found: {}", all.join(", ")),
        }
    }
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
    if fields.leaks.definite_bytes.0 > 0 {
        let most = fields.leak_sites.first().map(|row| format!(", most from {}", row.site.label())).unwrap_or_default();
        let behind = Some(*fields.leaks.indirect_bytes).filter(|&held| held > 0);
        let behind =
            behind.map(|held| format!(" (and {} more that only they point to)", bytes(held))).unwrap_or_default();
        found.push(format!("{} bytes definitely lost{behind}{most}", bytes(*fields.leaks.definite_bytes)));
    }
    let doubtful: u64 = fields
        .leak_sites
        .iter()
        .filter(|row| *row.kind == LeakKind::Possible && row.harmless.is_none())
        .map(|row| *row.bytes)
        .sum();
    let gap = fields.incomplete.first().map(|gap| format!(" {}", first_sentence(gap))).unwrap_or_default();
    let unchecked: Vec<&str> = fields.unchecked.iter().flat_map(|all| all.iter()).map(|class| class.words()).collect();
    let possibly =
        if doubtful > 0 { format!(", though {} bytes are possibly lost", bytes(doubtful)) } else { "".into() };
    let none = match checker {
        Checker::Memcheck if fields.unchecked.iter().any(|all| all.contains(&Class::HeapError)) => {
            "No memory error was seen. The program took nothing from `malloc`, so a heap of its own is unchecked".into()
        }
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
    match *fields.verdict {
        Verdict::Errors => format!("{}.{gap}", found.join("; ")),
        Verdict::Incomplete if !fields.errors.is_empty() => {
            format!("Inconclusive: Valgrind's {} report(s) may all be false.{gap}", fields.errors.len())
        }
        Verdict::Incomplete => format!("No fault was found, but the check is incomplete.{gap}"),
        Verdict::Clean => format!("{none}{possibly}. Not checked: {}.", unchecked.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_headline_names_the_kinds_of_fault() {
        let leaks = json!({"definite_bytes": 8, "indirect_bytes": 0, "possible_bytes": 0, "reachable_bytes": 0});
        let row = |kind| [json!({"kind": kind, "function": "f", "count": 1, "what": "", "bytes": 8, "blocks": 1})];
        let saved = json!({"verdict": "errors", "errors": row("InvalidRead"), "leak_sites": row("definite"), "leaks": leaks, "note": ""});
        let headline = Fields::deserialize(saved).unwrap().outline().headline;
        assert_eq!(headline, Some(Headline::new("Found: invalid read, memory leak", Tone::Bad)));
    }
}
