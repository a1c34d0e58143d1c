//! Every format: how it is told, which tool takes it, and what reads it.

use std::io::Read;
use std::path::Path;

use serde::Serialize;

use super::addresses::Finder;
use super::frames::Frames;
use super::{apple_leaks, dhat, heap_dump, heap_log, heaptrack, instruments_rows, massif, memcheck, sanitizer};
use super::{callgrind, cprofile, dtrace, firefox, folded, gperftools, gprof, graal, instruments_text, jfr};
use super::{limits, packed, text, times, tracy};
use super::{macos_sample, oprofile, pause, perf_data, perf_script, pprof, speedscope, v8, vtune, xctrace};
use crate::binary::catalog::Search;
use crate::binary::symbolize::Symbolized;
use crate::error::{Error, IoContext, Result};
use crate::model::heap_graph::HeapGraph;
use crate::model::profile::Method::{self, Hybrid, Instrumentation, Sampling, Simulation};
use crate::model::units::name_of;
use crate::model::{memory, profile};
use Content::{Heap, Leaks, Profile, RawProfile, Refused};
use Sign::{AnyText, Bytes, Magic, Text};

pub struct Format {
    pub name: &'static str,
    sign: Sign,
    pub content: Content,
}

/// What shows in the start of a file, with compression undone.
enum Sign {
    Magic(&'static [u8]),
    Bytes(fn(&[u8]) -> bool),
    Text(fn(&str) -> bool),
    /// So plain that it holds even among the zero bytes that a crash leaves.
    AnyText(fn(&str) -> bool),
}

pub enum Content {
    /// A capture that never began.
    Nothing,
    /// With why no tool takes it.
    Refused(&'static str),
    Profile(Method, fn(&Path) -> Result<profile::Profile>),
    /// Its addresses are named from the binaries.
    RawProfile(Method, fn(&Path, &Search) -> Result<Symbolized>),
    /// With what a message calls it.
    Heap(&'static str, fn(&Path, &Finder, &mut Frames) -> Result<memory::Heap>),
    Objects(fn(&Path) -> Result<HeapGraph>),
    Leaks(fn(&Path, &mut Frames) -> Result<apple_leaks::Leaks>),
    Memcheck,
    Sanitizer,
    Times,
    Tracy,
    JitLog,
}

const fn format(name: &'static str, sign: Sign, content: Content) -> Format {
    Format { name, sign, content }
}

const fn refused(sign: Sign, why: &'static str) -> Format {
    format("", sign, Refused(why))
}

const HEAP: &str = "a heap profile";

/// The first whose sign shows takes a file, so the vaguest signs come last.
pub const FORMATS: &[Format] = &[
    format("empty", Bytes(<[u8]>::is_empty), Content::Nothing),
    refused(Magic(b"\x7fELF"), "it is a program, not a capture. Pass it as `command`, to `cpu_sampler` for one."),
    refused(
        Bytes(|head| head.starts_with(gprof::histogram::MAGIC) && head.contains(&0)),
        "it is a gmon.out, which has no names. Pass the output of `gprof PROGRAM gmon.out`.",
    ),
    refused(Magic(b"PERFFILE"), "it is a perf.data from before Linux 3.4. Pass the output of `perf script`."),
    refused(Magic(b"DTiJ"), "it is a jitdump, which holds names and no samples. Pass the perf.data beside it."),
    refused(
        Magic(b"JAVA PROFILE 1.0"),
        "it is a JVM's heap dump. Open it in Eclipse MAT, or pass `command` to `massif`.",
    ),
    refused(Magic(b"memray\0"), "it is a capture of memray. Use `memray stats`, or pass `command` to `massif`."),
    refused(Magic(b"Nettrace"), "it is a .NET trace. Pass the output of `dotnet-trace convert --format speedscope`."),
    refused(Magic(b"v8-version,"), "it is the log of `node --prof`. Record with `--cpu-prof`, or pass `command`."),
    refused(Magic(b"SQLite format 3"), "it is an SQLite database. Export the samples or times that it holds."),
    refused(Magic(b"PK\x03\x04"), "it is a zip archive or a workbook. Unpack it, or save it as CSV."),
    refused(Magic(b"\xfd7zXZ\0"), "it is packed with xz. Unpack it, or pack it with gzip or zstd."),
    format("Tracy stream", Magic(tracy::capture::MAGIC), Content::Tracy),
    format("Tracy trace", Bytes(tracy::is_saved_trace), Content::Tracy),
    format("Tracy CSV", Text(tracy::csv::recognises), Content::Tracy),
    format("perf.data", Bytes(perf_data::recognises), RawProfile(Sampling, perf_data::read)),
    format("pause.data", Magic(pause::MAGIC), RawProfile(Sampling, pause::read)),
    format(
        "gperftools",
        Bytes(gperftools::recognises),
        RawProfile(Sampling, |path, search| gperftools::read(&[path.into()], search)),
    ),
    format("JFR", Magic(jfr::chunk::MAGIC), Profile(Sampling, jfr::read)),
    format("cProfile", Bytes(cprofile::recognises), Profile(Instrumentation, cprofile::read)),
    format("pprof", Bytes(pprof::recognises), RawProfile(Sampling, pprof::read)),
    format("heapsnapshot", AnyText(v8::snapshot::recognises), Content::Objects(v8::snapshot::read)),
    format("Memcheck", AnyText(memcheck::recognises), Content::Memcheck),
    format(
        "heapprofile",
        AnyText(v8::heap::recognises),
        Heap(HEAP, |path, _, it| v8::heap::read(path, &mut it.builder)),
    ),
    format(
        "heap log",
        AnyText(|head| head.starts_with(heap_log::MAGIC)),
        Heap(HEAP, |path, _, frames| heap_log::read(path, text::open(path)?, &mut frames.builder)),
    ),
    format(
        "heaptrack",
        AnyText(heaptrack::recognises),
        Heap(HEAP, |path, finder, frames| heaptrack::read(path, finder, false, frames)),
    ),
    format(
        "heap dump",
        AnyText(heap_dump::recognises),
        Heap(HEAP, |path, finder, frames| heap_dump::read(&[path], finder, frames)),
    ),
    format("leaks", AnyText(apple_leaks::recognises), Leaks(apple_leaks::read)),
    format("Instruments' leak rows", AnyText(instruments_rows::has_leaks), Leaks(instruments_rows::read_leaks)),
    format(
        "Instruments' allocation rows",
        AnyText(instruments_rows::has_allocations),
        Heap(HEAP, |path, _, frames| instruments_rows::read_allocations(path, frames)),
    ),
    format("Instruments' leaks", AnyText(instruments_text::has_leaks), Leaks(instruments_text::read_leaks)),
    format(
        "Instruments' allocations",
        AnyText(instruments_text::has_allocations),
        Heap(HEAP, |path, _, frames| instruments_text::read_allocations(path, frames)),
    ),
    format(
        "DHAT",
        AnyText(dhat::is_of_heap),
        Heap("DHAT output", |path, _, frames| dhat::read(path, text::open(path)?, frames)),
    ),
    format(
        "Massif",
        AnyText(massif::recognises),
        Heap("Massif output", |path, _, frames| massif::read(path, text::open(path)?, frames)),
    ),
    format("DHAT's copy and ad hoc modes", Text(dhat::recognises), Profile(Instrumentation, dhat::read_events)),
    format("speedscope", Text(speedscope::recognises), Profile(Sampling, speedscope::read)),
    format("Firefox Profiler", Text(firefox::recognises), Profile(Sampling, firefox::read)),
    format("Chrome trace", Text(v8::trace::recognises), Profile(Sampling, v8::trace::read)),
    format("cpuprofile", Text(v8::cpu::recognises), Profile(Sampling, v8::cpu::read)),
    format("Instruments' Deep Copy", Text(instruments_text::has_times), Profile(Sampling, instruments_text::read)),
    format("xctrace XML", Text(xctrace::recognises), Profile(Sampling, xctrace::read)),
    format("macOS sample", Text(macos_sample::recognises), Profile(Sampling, macos_sample::read)),
    format("VTune", Text(vtune::recognises), Profile(Sampling, vtune::read)),
    format("opreport", Text(oprofile::recognises), Profile(Sampling, oprofile::read)),
    format("gprof text", Text(gprof::recognises), Profile(Hybrid, gprof::read)),
    format("Callgrind or Cachegrind", Text(callgrind::recognises), Profile(Simulation, callgrind::read_imported)),
    format("GraalVM --cpusampler", Text(graal::is_sampler), Profile(Sampling, graal::read)),
    format("GraalVM --cputracer", Text(graal::is_tracer), Profile(Instrumentation, graal::read)),
    format("perf script", Text(perf_script::recognises), Profile(Sampling, perf_script::read)),
    format("DTrace", Text(dtrace::recognises), Profile(Sampling, dtrace::read)),
    format("folded stacks", Text(folded::recognises), Profile(Sampling, folded::read)),
    format("Graal compilations", Text(graal::compilations::recognises), Content::JitLog),
    refused(
        AnyText(|head| head.contains("== Memcheck, a memory error detector")),
        "it is Memcheck's text log. Record with --xml=yes --xml-file=FILE, or pass `command`.",
    ),
    format("times", Text(times::recognises), Content::Times),
    format("sanitizer", Text(sanitizer::recognises), Content::Sanitizer),
];

/// The tools that take a `file`.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    PerfAnalyzer,
    Memcheck,
    Massif,
    Latency,
    JitTrace,
}

fn first_showing(bytes: &[u8], text: &str) -> Option<&'static Format> {
    let is_text = !text.contains('\0');
    FORMATS.iter().find(|format| match format.sign {
        Magic(magic) => bytes.starts_with(magic),
        Bytes(shows) => shows(bytes),
        Text(shows) => is_text && shows(text),
        AnyText(shows) => shows(text),
    })
}

impl Format {
    pub fn detect(path: &Path) -> Result<&'static Self> {
        let by_head = Self::recognise(path)?;
        let may_be_output = by_head.is_none_or(|format| matches!(format.content, Content::Times | Content::JitLog));
        let title = may_be_output.then(|| graal::title_after_output(path)).flatten();
        title.and_then(|title| first_showing(title.as_bytes(), title)).or(by_head).ok_or_else(|| {
            let profiles: Vec<&str> = FORMATS.iter().filter(|it| it.method().is_some()).map(|it| it.name).collect();
            let problem = format!(
                "it is in no format that fermiscope knows: {}, Valgrind's XML, a sanitizer's report, `leaks`, Massif, \
                 DHAT, heaptrack, a heap profile of gperftools or jemalloc, heapprofile, heapsnapshot or, for `latency`, Tracy data \
                 or a table of times. Text must be UTF-8, or UTF-16 with a byte-order mark.",
                profiles.join(", ")
            );
            Error::format(path, problem)
        })
    }

    /// `None` for a file that shows no sign of any format.
    pub fn recognise(path: &Path) -> Result<Option<&'static Self>> {
        let file = path.metadata().doing("open", path)?;
        if !file.is_file() {
            return Err(Error::format(path, "it is not a regular file. Pass the capture file itself."));
        }
        if file.len() > limits::LARGEST_FILE {
            return Err(limits::exceeded("it is larger than 64 GiB")).doing("read", path);
        }
        let mut head = Vec::new();
        packed::open(path)?.take(limits::HEAD_BYTES).read_to_end(&mut head).doing("read", path)?;
        match first_showing(&head, &text::start(path, limits::HEAD_BYTES)?) {
            Some(Self { content: Refused(why), .. }) => Err(Error::format(path, *why)),
            found => Ok(found),
        }
    }

    /// `None` unless it is a profile.
    pub fn method(&self) -> Option<Method> {
        if let Profile(method, _) | RawProfile(method, _) = self.content { Some(method) } else { None }
    }

    /// An error that names the right tool, unless that is `asking`.
    pub fn require(&self, asking: Reader, path: &Path) -> Result<&Self> {
        let profile = format!("a profile ({})", self.name);
        let (kind, reader) = match self.content {
            Content::Nothing => return Ok(self),
            Refused(why) => return Err(Error::format(path, why)),
            Profile(..) | RawProfile(..) => (&*profile, Reader::PerfAnalyzer),
            Heap(kind, _) => (kind, Reader::Massif),
            Content::Objects(_) => ("a heap snapshot", Reader::Massif),
            Leaks(_) => ("a list of leaks", Reader::Memcheck),
            Content::Memcheck => ("Memcheck output", Reader::Memcheck),
            Content::Sanitizer => ("a sanitizer's report", Reader::Memcheck),
            Content::Tracy => ("Tracy data", Reader::Latency),
            Content::Times => ("a file of times", Reader::Latency),
            Content::JitLog => ("a log of Truffle's compiler", Reader::JitTrace),
        };
        let problem = format!("it is {kind}. Pass it to `{}` as `file`.", name_of(reader));
        if reader == asking { Ok(self) } else { Err(Error::format(path, problem)) }
    }

    pub fn read_profile(&self, path: &Path, search: &Search) -> Result<Symbolized> {
        let mut read = match self.content {
            Content::Nothing => profile::Profile::default().into(),
            Profile(_, read) => read(path)?.into(),
            RawProfile(_, read) => read(path, search)?,
            _ => return Err(Error::internal("a capture of another kind was read as a profile")),
        };
        if read.profile.depths().iter().any(|&depth| depth > limits::DEEPEST_STACK) {
            return Err(limits::exceeded("a stack has more than 1,000,000 frames")).doing("read", path);
        }
        read.profile.join_kinds_of_core();
        Ok(read)
    }
}
