//! Tries each profiler, and examines a binary.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::setup::Call;
use super::smoke;
use crate::binary::build_facts::BuildFacts;
use crate::binary::shipped::Binary;
use crate::error::{Error, Result};
use crate::model::style::Paragraph;
use crate::process::control::Control;
use crate::process::machine::{self, Machine};
use crate::profilers::{BACKENDS, Backend, OPTIONAL_BACKENDS};
use crate::runtimes::expected::interpreter_line;

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    summary: String,
    profilers: Vec<ProfilerRow>,
    binary: Option<BinaryRow>,
    /// Why runs cannot be saved, if they cannot.
    outputs_problem: Option<String>,
    machine: Machine,
}

#[derive(Default, Serialize, JsonSchema)]
struct ProfilerRow {
    name: String,
    /// Whether it passed a known-answer test since the machine started. Absent if it was not tried.
    works: Option<bool>,
    version: Option<String>,
    detail: Option<String>,
    remedy: Option<Paragraph>,
}

#[derive(Serialize, JsonSchema)]
struct BinaryRow {
    path: String,
    #[serde(flatten)]
    facts: BuildFacts,
    /// What to change in the build.
    fixes: Vec<Fix>,
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Fix {
    problem: String,
    flags: String,
}

pub fn diagnose(call: &Call, binary: Option<String>) -> Result<Diagnosis> {
    let binary = binary.map(|path| examine(call, &path)).transpose()?;
    // Already cancelled, so that it gives up instead of waiting.
    let impatient = Control::default();
    impatient.cancel();
    let lock = call.store.lock_measurement(&impatient);
    let all = BACKENDS.iter().map(|it| (it, false)).chain(OPTIONAL_BACKENDS.iter().map(|it| (it, true)));
    let profilers = try_all(&all.collect_vec(), |&(backend, is_optional)| {
        try_backend(call, backend, is_optional, lock.as_ref().err())
    })?;
    let sentence = |(title, works)| {
        let names = profilers.iter().filter(|row| row.works == works).map(|row| &row.name).join(", ");
        (!names.is_empty()).then(|| format!("{title}: {names}."))
    };
    let groups = [("Working", Some(true)), ("Not working", Some(false)), ("Not tried", None)];
    let mut sentences: Vec<String> = groups.into_iter().filter_map(sentence).collect();
    sentences.extend(binary.as_ref().map(|binary| match binary.fixes.len() {
        0 => format!("{} is fit to profile.", binary.path),
        count => format!("{} has {count} thing(s) to fix in its build.", binary.path),
    }));
    let outputs_problem = lock.err().filter(|error| !matches!(error, Error::Cancelled)).map(|error| error.to_string());
    Ok(Diagnosis { summary: sentences.join(" "), profilers, binary, outputs_problem, machine: Machine::describe() })
}

/// Side by side. As one test can disturb another, a profiler that fails there is tried once more, alone.
fn try_all<B: Sync>(backends: &[B], try_one: impl Fn(&B) -> Result<ProfilerRow> + Sync) -> Result<Vec<ProfilerRow>> {
    let (next, rows) = (AtomicUsize::new(0), Vec::from_iter(backends.iter().map(|_| OnceLock::new())));
    let work = || {
        while let Some((backend, row)) = backends.iter().zip(&rows).nth(next.fetch_add(1, Ordering::Relaxed)) {
            row.get_or_init(|| try_one(backend).ok().filter(|row| row.works != Some(false)));
        }
    };
    // Many tests wait for a part of their time.
    std::thread::scope(|scope| (0..2 * machine::cores()).for_each(|_| _ = scope.spawn(work)));
    backends.iter().zip(rows).map(|(it, row)| row.into_inner().flatten().map_or_else(|| try_one(it), Ok)).collect()
}

fn try_backend(call: &Call, backend: &Backend, is_optional: bool, lock_problem: Option<&Error>) -> Result<ProfilerRow> {
    let row = ProfilerRow { name: backend.name.into(), ..ProfilerRow::default() };
    let profiler = match (backend.locate)() {
        Ok(profiler) => profiler,
        Err(error) if is_optional => {
            return Ok(ProfilerRow { remedy: Some(Paragraph(error.to_string())), ..row });
        }
        Err(error) => return Ok(ProfilerRow { works: Some(false), remedy: Some(Paragraph(error.to_string())), ..row }),
    };
    let tested = match lock_problem {
        None => smoke::test(&call.store, &*profiler, &call.control, true)?,
        Some(Error::Cancelled) => {
            let remedy = "A measurement is running, and a test would disturb it. Ask again when it has ended.";
            return Ok(ProfilerRow { remedy: Some(Paragraph(remedy.into())), ..row });
        }
        Some(_) => smoke::afresh(&std::env::temp_dir(), &*profiler, &call.control)?,
    };
    let works = tested.failure.is_none();
    let detail = works.then(|| profiler.abilities()).flatten();
    let remedy = tested.failure.map(Paragraph);
    Ok(ProfilerRow { works: Some(works), version: Some(tested.version), detail, remedy, ..row })
}

fn examine(call: &Call, name: &str) -> Result<BinaryRow> {
    let in_project = Some(call.store.resolve(name)).filter(|path| path.exists() || name.contains('/'));
    let path = in_project.or_else(|| which::which(name).ok()).unwrap_or_else(|| call.store.resolve(name));
    let binary =
        Binary::open(&path).map_err(|error| match path.is_file().then(|| interpreter_line(&path)).flatten() {
            Some(interpreter) => Error::argument(
                "binary",
                format!("it is a script for `{interpreter}`. Give the program that it starts."),
            ),
            None => Error::argument(
                "binary",
                format!("cannot read {}: {error}. Give a compiled program or library.", path.display()),
            ),
        })?;
    let facts = BuildFacts::examined(&binary);
    let checks = [
        (
            !facts.symbols,
            "It is stripped, so functions have no names.",
            "drop -s and `strip`",
            "CARGO_PROFILE_RELEASE_STRIP=false",
        ),
        (!facts.debug_info, "No debug information, so no source lines.", "-g", "CARGO_PROFILE_RELEASE_DEBUG=true"),
        (
            facts.optimized == Some(false),
            "Not optimised, so its hotspots are not those of a release build.",
            "-O2",
            "cargo build --release",
        ),
        (
            !facts.sanitizers.is_empty(),
            "It is a sanitized build, which is slower, and in other places. Only `memcheck` is right for it.",
            "drop -fsanitize",
            "drop -Zsanitizer",
        ),
        (
            !facts.unwind_tables,
            "No unwind tables, so no call stacks.",
            "-fasynchronous-unwind-tables",
            "RUSTFLAGS='-C force-unwind-tables=yes'",
        ),
    ];
    let fix = |&(_, problem, c, rust): &(bool, &str, &str, &str)| Fix {
        problem: problem.into(),
        flags: if facts.is_rust() { rust } else { c }.into(),
    };
    // Go keeps its own table of names, lines and frames in every build.
    let is_go = crate::binary::go::Table::of(&binary.elf).is_some();
    let fixes = checks.iter().filter(|check| check.0 && !is_go).map(fix).collect();
    let frame_pointer_flag =
        if facts.is_rust() { "RUSTFLAGS='-C force-frame-pointers=yes'" } else { "-fno-omit-frame-pointer" };
    let note = (facts.frame_pointers == Some(false) && !is_go).then(|| {
        format!("cpu_sampler needs no frame pointers. For `perf record -g`, build with {frame_pointer_flag}.")
    });
    Ok(BinaryRow { path: call.store.show(&path), facts, fixes, note })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_profiler_that_also_fails_alone_is_broken() {
        // Each has the number of tries that it fails, and a count of them.
        let backends = [0, 1, 9, 0, 1].map(|failures| (failures, AtomicUsize::new(0)));
        let rows = try_all(&backends, |(failures, tries)| {
            Ok(ProfilerRow {
                works: Some(tries.fetch_add(1, Ordering::Relaxed) >= *failures),
                ..ProfilerRow::default()
            })
        });
        assert_eq!(rows.unwrap().iter().flat_map(|row| row.works).collect_vec(), [true, true, false, true, true]);
        assert_eq!(backends.map(|(_, tries)| tries.into_inner()), [1, 2, 2, 1, 2]);
    }
}
