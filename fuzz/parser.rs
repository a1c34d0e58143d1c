//! Fuzzes the parser that `PARSER` names, or lists them all. One target serves them, as each would link for a minute.

#![no_main]
#![allow(clippy::unwrap_used)]

use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use fermiscope::fuzzing;

static PARSER: LazyLock<String> = LazyLock::new(|| {
    std::env::var("PARSER").unwrap_or_else(|_| {
        println!("{}", fuzzing::parsers().join("\n"));
        std::process::exit(0)
    })
});
static FILE: LazyLock<tempfile::NamedTempFile> = LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(init: assert!(fuzzing::parsers().contains(&PARSER)), |bytes: &[u8]| {
    FILE.as_file().write_all_at(bytes, 0).and_then(|()| FILE.as_file().set_len(bytes.len() as u64)).unwrap();
    fuzzing::feed(&PARSER, FILE.path(), bytes);
});
