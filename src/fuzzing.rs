//! One entry to every parser, for the fuzzer in `fuzz/` and for the tests that replay what it found.

use std::collections::BTreeSet;
use std::path::Path;

use crate::analysis::costs::Costs;
use crate::binary::catalog::Search;
use crate::formats::frames::Frames;
use crate::formats::registry::FORMATS;
use crate::formats::{self, Content, Format};
use crate::model::profile::Profile;

type Parse = fn(&Path, &[u8]);

/// The parsers, and ways to call them, that the registry of formats lacks. An error is a fine answer; only a panic, a
/// hang or a flood of memory is not.
const OTHERS: &[(&str, Parse)] = &[
    ("detection", |path, _| _ = Format::detect(path)),
    ("memcheck", |_, bytes| _ = formats::memcheck::read(bytes, &mut Frames::default())),
    ("sanitizer", |path, _| _ = formats::sanitizer::read(&[path], &Default::default(), &mut Frames::default())),
    ("heaptrack", |path, _| _ = formats::heaptrack::read(path, &Default::default(), true, &mut Frames::default())),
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
    ("journal", |_, bytes| {
        let mut log = crate::runtimes::journal::Log::default();
        _ = log.add(bytes, crate::model::language::Language::Python).map(|()| log.without_values());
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
    let has_reader = |it: &&Format| {
        it.method().is_some() || matches!(it.content, Content::Heap(..) | Content::Objects(_) | Content::Leaks(_))
    };
    let names = FORMATS.iter().filter(has_reader).map(|format| format.name).chain(OTHERS.iter().map(|(name, _)| *name));
    names.map(slug).collect::<BTreeSet<_>>().into_iter().collect()
}

/// `path` is a file that holds `bytes`.
pub fn feed(parser: &str, path: &Path, bytes: &[u8]) {
    OTHERS.iter().filter(|(name, _)| *name == parser).for_each(|(_, parse)| parse(path, bytes));
    let Some(format) = FORMATS.iter().find(|format| slug(format.name) == parser) else { return };
    match format.content {
        Content::Heap(_, read) => _ = read(path, &Default::default(), &mut Frames::default()),
        Content::Objects(read) => _ = read(path).map(|graph| crate::analysis::heap::keepers::find(&graph, 1)),
        Content::Leaks(read) => _ = read(path, &mut Frames::default()),
        _ => {
            let read = format.read_profile(path, &Search { names_only: true, ..Search::default() });
            if let Ok(mut read) = read.map(crate::runtimes::python::stacks::merge) {
                crate::analysis::waiting::add_series(&mut read.profile);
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
            assert!(super::parsers().iter().any(|name| folder.file_name() == **name), "{folder:?}");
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
