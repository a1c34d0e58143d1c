//! Capture formats: bytes to model. A format is known by its content, never by its file name.

pub mod addresses;
pub mod apple_leaks;
pub mod benchmarks;
pub mod callgrind;
mod cprofile;
pub mod dhat;
pub mod dtrace;
pub mod firefox;
pub mod folded;
pub mod frames;
pub mod gperftools;
pub mod gprof;
pub mod graal;
pub mod heap_dump;
pub mod heap_log;
pub mod heaptrack;
pub mod instruments_rows;
pub mod instruments_text;
mod jfr;
mod jit;
pub mod limits;
pub mod loads;
pub mod macos_sample;
pub mod massif;
pub mod memcheck;
pub mod oprofile;
pub mod packed;
pub mod pause;
pub mod perf_data;
pub mod perf_script;
pub mod perf_stat;
pub mod pprof;
mod printed_frames;
pub mod profile_format;
pub mod sanitizer;
mod speedscope;
pub mod sqlite;
pub mod test_runners;
#[cfg(test)]
mod tests;
pub mod text;
pub mod times;
pub mod tracy;
pub mod v8;
pub mod valgrind_frames;
pub mod vtune;
pub mod xctrace;

use std::io::Read;
use std::path::Path;

use serde::Serialize;

use crate::binary::catalog::Search;
use crate::binary::symbolize::Symbolized;
use crate::error::{Error, IoContext, Result};
use crate::model::units::name_of;
use limits::HEAD_BYTES;
use profile_format::{Head, ProfileFormat};

/// What `perf_analyzer` reads. The first that recognises a file takes it.
pub const PROFILE_FORMATS: &[&ProfileFormat] = &[
    &perf_data::FORMAT,
    &pause::FORMAT,
    &gperftools::FORMAT,
    &jfr::FORMAT,
    &cprofile::FORMAT,
    &pprof::FORMAT,
    &dhat::FORMAT,
    &speedscope::FORMAT,
    &firefox::FORMAT,
    &v8::cpu::FORMAT,
    &instruments_text::FORMAT,
    &xctrace::FORMAT,
    &macos_sample::FORMAT,
    &vtune::FORMAT,
    &oprofile::FORMAT,
    &gprof::FORMAT,
    &callgrind::FORMAT,
    &graal::SAMPLER,
    &graal::TRACER,
    &perf_script::FORMAT,
    &dtrace::FORMAT,
    &folded::FORMAT,
];

#[derive(Clone, Copy)]
pub enum Format {
    /// A file of no bytes: a capture that never began.
    Empty,
    Profile(&'static ProfileFormat),
    Memcheck,
    Sanitizer,
    Leaks,
    InstrumentsLeaks,
    InstrumentsLeakRows,
    Massif,
    Dhat,
    Heaptrack,
    HeapDump,
    InstrumentsHeapRows,
    V8Heap,
    HeapLog,
    InstrumentsHeap,
    Times,
    Tracy,
    JitLog,
}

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

impl Format {
    pub fn detect(path: &Path) -> Result<Self> {
        let profiles: Vec<&str> = PROFILE_FORMATS.iter().map(|format| format.name).collect();
        let known = format!(
            "{}, Valgrind's XML, a sanitizer's report, `leaks`, Massif, DHAT, heaptrack, a heap profile of gperftools or jemalloc, heapprofile or, for `latency`, Tracy data or a table of times",
            profiles.join(", ")
        );
        let by_head = Self::recognise(path)?;
        let may_be_output = matches!(by_head, None | Some(Self::Times | Self::JitLog));
        may_be_output
            .then(|| graal::after_output(path))
            .flatten()
            .map(Self::Profile)
            .or(by_head)
            .ok_or_else(|| Error::format(path, format!("it is in no format that fermiscope knows: {known}.")))
    }

    /// `None` for a file that shows no sign of any format.
    pub fn recognise(path: &Path) -> Result<Option<Self>> {
        let file = path.metadata().doing("open", path)?;
        if !file.is_file() {
            return Err(Error::format(path, "it is not a regular file. Pass the capture file itself."));
        }
        if file.len() > limits::LARGEST_FILE {
            return Err(limits::exceeded("it is larger than 64 GiB")).doing("read", path);
        }
        let (mut head, mut decoded) = (Vec::new(), Vec::new());
        packed::open(path)?.take(HEAD_BYTES).read_to_end(&mut head).doing("read", path)?;
        text::open(path)?.take(HEAD_BYTES).read_to_end(&mut decoded).doing("read", path)?;
        let text = &*String::from_utf8_lossy(&decoded);
        let refuse = |why: &str| Err(Error::format(path, why));
        let start = Head { bytes: &head, text: if decoded.contains(&0) { "" } else { text } };
        let profile = PROFILE_FORMATS.iter().find(|format| (format.recognises)(&start));
        match profile {
            _ if head.is_empty() => Ok(Some(Self::Empty)),
            _ if head.starts_with(b"\x7fELF") => {
                refuse("it is a program, not a capture. Pass it as `command`, to `cpu_sampler` for one.")
            }
            _ if head.starts_with(gprof::histogram::MAGIC) && start.text.is_empty() => {
                refuse("it is a gmon.out, which has no names. Pass the output of `gprof PROGRAM gmon.out`.")
            }
            _ if head.starts_with(tracy::capture::MAGIC) || tracy::is_saved_trace(&head) => Ok(Some(Self::Tracy)),
            _ if tracy::csv::recognises(start.text) => Ok(Some(Self::Tracy)),
            _ if head.starts_with(b"PERFFILE") => {
                refuse("it is a perf.data from before Linux 3.4. Pass the output of `perf script`.")
            }
            _ if head.starts_with(b"DTiJ") => {
                refuse("it is a jitdump, which holds names and no samples. Pass the perf.data beside it.")
            }
            Some(format) if start.text.is_empty() => Ok(Some(Self::Profile(format))),
            _ if memcheck::recognises(text) => Ok(Some(Self::Memcheck)),
            _ if v8::heap::recognises(text) => Ok(Some(Self::V8Heap)),
            _ if text.starts_with(heap_log::MAGIC) => Ok(Some(Self::HeapLog)),
            _ if heaptrack::recognises(text) => Ok(Some(Self::Heaptrack)),
            _ if heap_dump::recognises(text) => Ok(Some(Self::HeapDump)),
            _ if apple_leaks::recognises(text) => Ok(Some(Self::Leaks)),
            _ if instruments_rows::has_leaks(text) => Ok(Some(Self::InstrumentsLeakRows)),
            _ if instruments_rows::has_allocations(text) => Ok(Some(Self::InstrumentsHeapRows)),
            _ if instruments_text::has_leaks(text) => Ok(Some(Self::InstrumentsLeaks)),
            _ if instruments_text::has_allocations(text) => Ok(Some(Self::InstrumentsHeap)),
            _ if dhat::recognises(text) && dhat::is_of_heap(text) => Ok(Some(Self::Dhat)),
            _ if massif::recognises(text) => Ok(Some(Self::Massif)),
            Some(format) => Ok(Some(Self::Profile(format))),
            _ if graal::compilations::recognises(start.text) => Ok(Some(Self::JitLog)),
            _ if text.contains("== Memcheck, a memory error detector") => {
                refuse("it is Memcheck's text log. Record with --xml=yes --xml-file=FILE, or pass `command`.")
            }
            _ if times::recognises(start.text) => Ok(Some(Self::Times)),
            _ => Ok(sanitizer::recognises(start.text).then_some(Self::Sanitizer)),
        }
    }

    /// An error that names the right tool, unless that is `asking`.
    pub fn require(self, asking: Reader, path: &Path) -> Result<Self> {
        let (kind, reader) = match self {
            Self::Empty => return Ok(self),
            Self::Profile(format) => (format!("a profile ({})", format.name), Reader::PerfAnalyzer),
            Self::Memcheck => ("Memcheck output".into(), Reader::Memcheck),
            Self::Sanitizer => ("a sanitizer's report".into(), Reader::Memcheck),
            Self::Leaks | Self::InstrumentsLeaks | Self::InstrumentsLeakRows => {
                ("a list of leaks".into(), Reader::Memcheck)
            }
            Self::Massif => ("Massif output".into(), Reader::Massif),
            Self::Dhat => ("DHAT output".into(), Reader::Massif),
            Self::V8Heap
            | Self::HeapLog
            | Self::Heaptrack
            | Self::HeapDump
            | Self::InstrumentsHeap
            | Self::InstrumentsHeapRows => ("a heap profile".into(), Reader::Massif),
            Self::Tracy => ("Tracy data".into(), Reader::Latency),
            Self::JitLog => ("a log of Truffle's compiler".into(), Reader::JitTrace),
            Self::Times => ("a file of times".into(), Reader::Latency),
        };
        let problem = format!("it is {kind}. Pass it to `{}` as `file`.", name_of(reader));
        if reader == asking { Ok(self) } else { Err(Error::format(path, problem)) }
    }

    pub fn read_profile(self, path: &Path, search: &Search) -> Result<Symbolized> {
        match self {
            Self::Empty => Ok(crate::model::profile::Profile::default().into()),
            Self::Profile(format) => Some((format.read)(path, search)?)
                .filter(|read| read.profile.depths().iter().all(|&depth| depth <= limits::DEEPEST_STACK))
                .ok_or_else(|| limits::exceeded("a stack has more than 1,000,000 frames"))
                .doing("read", path)
                .map(|mut read| {
                    read.profile.join_kinds_of_core();
                    read
                }),
            _ => Err(Error::internal("a capture of another kind was read as a profile")),
        }
    }
}
