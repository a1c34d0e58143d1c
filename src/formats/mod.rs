//! Capture formats: bytes to model. A format is known by its content, never by its file name.

pub mod perf_data;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::binary::catalog::Search;
use crate::binary::collector::Symbolized;
use crate::error::{Error, IoContext, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A file of no bytes: a capture that never began.
    Empty,
    PerfData,
}

impl Format {
    pub fn detect(path: &Path) -> Result<Self> {
        if !path.metadata().doing("open", path)?.is_file() {
            return Err(Error::format(path, "it is not a regular file. Pass the capture file itself."));
        }
        let mut head = Vec::new();
        File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut head)).doing("read", path)?;
        if head.is_empty() {
            Ok(Self::Empty)
        } else if perf_data::recognises(&head) {
            Ok(Self::PerfData)
        } else if head.starts_with(b"\x7fELF") {
            Err(Error::format(
                path,
                "it is a program, not a capture. To profile it, call `cpu_sampler` with it as `command`.",
            ))
        } else {
            Err(Error::format(
                path,
                "it is in no format that fermiscope knows. Pass a perf.data file from `perf record`.",
            ))
        }
    }

    pub fn read_profile(self, path: &Path, search: &Search) -> Result<Symbolized> {
        match self {
            Self::Empty => Ok(Symbolized { profile: Default::default(), binaries: Vec::new() }),
            Self::PerfData => perf_data::read(path, search),
        }
    }
}
