//! One entry to every parser, for the fuzzer in `fuzz/` and for the tests that replay what it found.

use std::path::Path;

use crate::analysis::costs::Costs;
use crate::binary::catalog::Search;
use crate::formats::frames::Frames;
use crate::formats::{self, Format, PROFILE_FORMATS};
use crate::model::profile::Profile;

type Parse = fn(&Path, &[u8]);

/// The parsers that yield no profile. An error is a fine answer; only a panic, a hang or a flood of memory is not.
const OTHERS: &[(&str, Parse)] = &[
    ("detection", |path, _| _ = Format::detect(path)),
    ("memcheck", |_, bytes| _ = formats::memcheck::read(bytes, &mut Frames::default())),
    ("massif", |path, bytes| _ = formats::massif::read(path, bytes, &mut Frames::default())),
    ("dhat", |path, bytes| _ = formats::dhat::read(path, bytes, &mut Frames::default())),
    ("sanitizer", |path, _| _ = formats::sanitizer::read(&[path], &Default::default(), &mut Frames::default())),
    ("leaks", |path, _| _ = formats::apple_leaks::read(path, &mut Frames::default())),
    ("heaptrack", |path, _| _ = formats::heaptrack::read(path, &Default::default(), true, &mut Frames::default())),
    ("heap-dump", |path, _| _ = formats::heap_dump::read(&[path], &Default::default(), &mut Frames::default())),
    ("instruments-leak-rows", |path, _| _ = formats::instruments_rows::read_leaks(path, &mut Frames::default())),
    ("instruments-allocation-rows", |path, _| {
        _ = formats::instruments_rows::read_allocations(path, &mut Frames::default())
    }),
    ("heapprofile", |path, _| _ = formats::v8::heap::read(path, &mut Default::default())),
    ("heap-log", |path, bytes| _ = formats::heap_log::read(path, bytes, &mut Default::default())),
    ("instruments-allocations", |path, _| {
        _ = formats::instruments_text::read_allocations(path, &mut Frames::default())
    }),
    ("jvm-code", |_, bytes| {
        let (mut log, mut builder) =
            (crate::binary::hotspot::Log::parse(&String::from_utf8_lossy(bytes)), Default::default());
        for address in [0x5010, 0x7110, 0x9018] {
            log.resolve(address, 0, |_| Some(0x100), None)
                .places
                .into_iter()
                .for_each(|it| _ = log.locate(&mut builder, it));
        }
    }),
    ("benchmarks", |_, bytes| {
        let text = String::from_utf8_lossy(bytes);
        _ = formats::benchmarks::harness(&text).map(|it| (it.rows(&text), it.served(&text), it.clash(&text)));
        _ = formats::test_runners::without_times(&text);
    }),
    ("perf-stat", |_, bytes| _ = formats::perf_stat::read(&String::from_utf8_lossy(bytes))),
    ("times", |path, _| _ = formats::times::read(path, &Default::default())),
    ("tracy-csv", |_, bytes| _ = formats::tracy::csv::parse(&String::from_utf8_lossy(bytes), None)),
    ("tracy-stream", |_, bytes| {
        let capture = formats::tracy::capture::Capture::parse(bytes);
        _ = (capture.frame_sets(), formats::tracy::zones::replay(&capture, |_| {}));
    }),
    ("graal-compilations", |path, _| _ = formats::graal::compilations::read(path)),
    ("gmon", |_, bytes| _ = formats::gprof::histogram::buckets(bytes)),
    ("jitdump", |_, bytes| _ = crate::binary::jitdump::symbols(bytes, &Default::default())),
];

fn slug(name: &str) -> String {
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

pub fn parsers() -> Vec<String> {
    PROFILE_FORMATS
        .iter()
        .map(|format| slug(format.name))
        .chain(OTHERS.iter().map(|(name, _)| (*name).into()))
        .collect()
}

/// `path` is a file that holds `bytes`.
pub fn feed(parser: &str, path: &Path, bytes: &[u8]) {
    match OTHERS.iter().find(|(name, _)| *name == parser) {
        Some((_, parse)) => parse(path, bytes),
        None => {
            let format = PROFILE_FORMATS.iter().find(|format| slug(format.name) == parser).expect("a listed parser");
            if let Ok(mut read) = Format::Profile(format)
                .read_profile(path, &Search { names_only: true, ..Search::default() })
                .map(crate::runtimes::python::stacks::merge)
            {
                crate::analysis::waiting::focus::add_series(&mut read.profile);
                check(&read.profile);
            }
        }
    }
}

/// What every report relies on.
fn check(profile: &Profile) {
    assert!(profile.is_consistent());
    for series in profile.series.iter().take(4) {
        let costs = Costs::new(profile, series);
        assert!(costs.total.is_finite());
        assert!(costs.functions().iter().all(|row| row.own.is_finite() && row.total.is_finite()));
    }
}

#[cfg(test)]
mod tests {
    /// `fuzz/inputs/PARSER/` holds seeds, and every input that once broke the parser.
    #[test]
    fn kept_inputs_and_their_beginnings_break_no_parser() {
        let inputs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs");
        let scratch = tempfile::NamedTempFile::new().unwrap();
        for folder in inputs.read_dir().unwrap().flatten() {
            for file in folder.path().read_dir().unwrap().flatten() {
                let bytes = std::fs::read(file.path()).unwrap();
                for start in (1..=8).map(|eighths| &bytes[..bytes.len() * eighths / 8]) {
                    std::fs::write(&scratch, start).unwrap();
                    super::feed(folder.file_name().to_str().unwrap(), scratch.path(), start);
                }
            }
        }
    }
}
