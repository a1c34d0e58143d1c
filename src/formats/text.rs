//! Reads text captures line by line, whatever their line ends and stray bytes.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::error::{Error, IoContext, Result};

const LONGEST_LINE: u64 = 64 << 20;

pub fn open(path: &Path) -> Result<impl BufRead + use<>> {
    Ok(BufReader::with_capacity(256 << 10, File::open(path).doing("open", path)?))
}

/// Lines come without their end, and without a byte-order mark.
pub fn each_line(path: &Path, mut input: impl BufRead, mut visit: impl FnMut(&str)) -> Result<()> {
    let mut line = Vec::new();
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).doing("read", path)? > 0 {
        if line.len() as u64 == LONGEST_LINE {
            return Err(Error::format(
                path,
                "a line is longer than 64 MiB, which no profiler writes. Check that it is the right file.",
            ));
        }
        visit(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']));
        line.clear();
    }
    Ok(())
}
