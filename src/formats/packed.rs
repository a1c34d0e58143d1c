//! Reads a file that may be compressed, with gzip or zstd.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::limits;
use crate::error::{IoContext, Result};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// Ends early where the stream is cut short or damaged, so that a reader keeps what came before.
struct Unpacker {
    decoder: Box<dyn Read + Send>,
    /// It shares its position with the decoder's.
    file: File,
    ratio: u64,
    unpacked: u64,
    is_cut_short: bool,
}

impl Unpacker {
    /// `None` for a plain file.
    fn of(file: &File) -> Option<Self> {
        let mut magic = [0; 4];
        file.read_exact_at(&mut magic, 0).ok()?;
        let input = || file.try_clone().ok().map(BufReader::new);
        let (decoder, ratio): (Box<dyn Read + Send>, _) = match magic {
            ZSTD => (Box::new(zstd::Decoder::with_buffer(input()?).ok()?), limits::ZSTD_RATIO),
            _ if magic.starts_with(&GZIP) => (Box::new(MultiGzDecoder::new(input()?)), limits::GZIP_RATIO),
            _ => return None,
        };
        Some(Self { decoder, file: file.try_clone().ok()?, ratio, unpacked: 0, is_cut_short: false })
    }
}

impl Read for Unpacker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.decoder.read(buffer) {
            _ if self.is_cut_short => 0,
            Err(error) if error.raw_os_error().is_none() => {
                self.is_cut_short = true;
                0
            }
            other => other?,
        };
        self.unpacked += count as u64;
        let packed = self.file.stream_position()?;
        limits::check_unpacking(packed, self.unpacked, self.ratio).map(|()| count)
    }
}

pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    let file = File::open(path).doing("open", path)?;
    Ok(if let Some(unpacker) = Unpacker::of(&file) { Box::new(unpacker) } else { Box::new(file) })
}

/// For a log of events that repeat, which packs beyond any ratio. Its reader must not keep them.
pub fn open_repetitive(path: &Path) -> Result<Box<dyn Read + Send>> {
    let file = File::open(path).doing("open", path)?;
    Ok(if let Some(it) = Unpacker::of(&file) { Box::new(Unpacker { ratio: u64::MAX, ..it }) } else { Box::new(file) })
}

/// For a reader that seeks: the file itself, or a temporary one.
pub fn unpacked_file(path: &Path) -> Result<File> {
    let file = File::open(path).doing("open", path)?;
    let Some(mut unpacker) = Unpacker::of(&file) else { return Ok(file) };
    let mut plain = tempfile::tempfile().doing("create a file in", &std::env::temp_dir())?;
    io::copy(&mut unpacker, &mut plain).doing("unpack", path)?;
    Ok(plain)
}

/// For a reader that needs all of it in memory.
pub fn whole(path: &Path) -> Result<Vec<u8>> {
    const TOO_LARGE: &str = "it holds more than 1 GiB";
    let is_small = path.metadata().doing("open", path)?.len() <= limits::LARGEST_WHOLE;
    if is_small { limits::read_whole(open(path)?, TOO_LARGE) } else { Err(limits::exceeded(TOO_LARGE)) }
        .doing("read", path)
}

pub fn is_cut_short(path: &Path) -> bool {
    let Some(mut unpacker) = File::open(path).ok().as_ref().and_then(Unpacker::of) else { return false };
    io::copy(&mut unpacker, &mut io::sink()).is_ok() && unpacker.is_cut_short
}
