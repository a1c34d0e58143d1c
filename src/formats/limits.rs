//! Bounds on what is read, set well above real use. docs/formats.md states them.

use std::io::{self, Read};

pub const LARGEST_FILE: u64 = 64 << 30;
pub const LARGEST_UNPACKED: u64 = 16 << 30;
/// For a format that must be in memory at once.
pub const LARGEST_WHOLE: u64 = 1 << 30;
pub const LONGEST_LINE: usize = 64 << 20;
/// A file of times: its text, its rows, and one row.
pub const LARGEST_TIMES: u64 = 1 << 30;
pub const MOST_TIMES: usize = 50_000_000;
pub const LONGEST_ROW: u64 = 8 << 20;
/// A profile in JSON. These keep the server within 2 GB.
pub const MOST_JSON_SAMPLES: usize = 16_000_000;
pub const MOST_JSON_FRAMES: usize = 2_000_000;
pub const DEEPEST_STACK: u32 = 1_000_000;

/// Real text reaches about 100, and deflate cannot pass 1,030.
pub const GZIP_RATIO: u64 = 400;
/// Stack copies that are mostly unused reach several hundred.
pub const ZSTD_RATIO: u64 = 4000;
/// Below this, any ratio is harmless.
const SMALL_UNPACKED: u64 = 256 << 20;

pub fn exceeded(what: &str) -> io::Error {
    io::Error::other(format!("{what}, which is over fermiscope's limit. Check the file, or record a shorter run"))
}

pub fn read_whole(input: impl Read, if_too_large: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = input.take(LARGEST_WHOLE + 1).read_to_end(&mut bytes)? as u64;
    if length <= LARGEST_WHOLE { Ok(bytes) } else { Err(exceeded(if_too_large)) }
}

/// The ratio stops a bomb at once, long before the size would.
pub fn check_unpacking(packed: u64, unpacked: u64, ratio: u64) -> io::Result<()> {
    if unpacked > LARGEST_UNPACKED {
        Err(exceeded("it unpacks to more than 16 GiB"))
    } else if unpacked > SMALL_UNPACKED && unpacked / ratio > packed {
        Err(exceeded(&format!("it unpacks to more than {ratio} times its size")))
    } else {
        Ok(())
    }
}

/// A format must show within this much, whatever the program printed first.
pub const HEAD_BYTES: u64 = 256 << 10;
