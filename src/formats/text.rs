//! Reads text captures line by line, whatever their compression, encoding, line ends and stray bytes.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{limits, packed};
use crate::error::{IoContext, Result};

/// Undoes compression, and makes every line end LF. The text is UTF-8 unless a byte-order mark says otherwise, and a
/// byte that does not fit becomes U+FFFD.
pub fn open(path: &Path) -> Result<impl BufRead + use<>> {
    let decoded = DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_override(true).build(packed::open(path)?);
    let input = BufReader::with_capacity(256 << 10, decoded);
    Ok(BufReader::with_capacity(256 << 10, LineFeeds { input, returns: 0 }))
}

/// Up to `most` bytes. A character that they cut becomes U+FFFD.
pub fn start(path: &Path, most: u64) -> Result<String> {
    let mut bytes = Vec::new();
    open(path)?.take(most).read_to_end(&mut bytes).doing("read", path)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Carriage returns before a line feed are dropped, and each of the others becomes one.
struct LineFeeds<R> {
    input: R,
    /// Read, and not yet known to be either.
    returns: usize,
}

impl<R: BufRead> Read for LineFeeds<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut written = 0;
        while written < out.len() {
            match self.input.fill_buf()? {
                [b'\r', ..] => {
                    self.returns += 1;
                    self.input.consume(1);
                }
                [b'\n', ..] if self.returns > 0 => self.returns = 0,
                _ if self.returns > 0 => {
                    out[written] = b'\n';
                    (written, self.returns) = (written + 1, self.returns - 1);
                }
                [] => break,
                buffer => {
                    let fitting = &buffer[..buffer.len().min(out.len() - written)];
                    let count = memchr::memchr(b'\r', fitting).unwrap_or(fitting.len());
                    out[written..written + count].copy_from_slice(&fitting[..count]);
                    written += count;
                    self.input.consume(count);
                }
            }
        }
        Ok(written)
    }
}

/// Lines come without their end, and without a byte-order mark.
pub fn each_line(path: &Path, visit: impl FnMut(&str)) -> Result<()> {
    each_line_of(path, open(path)?, visit)
}

pub fn each_line_of(path: &Path, mut input: impl BufRead, mut visit: impl FnMut(&str)) -> Result<()> {
    // Whole buffers are checked for UTF-8 at once, which is several times faster than line by line.
    let mut visit_all = |lines: &[u8]| {
        let (text, _) = UTF_8.decode_without_bom_handling(lines);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]) {
            let line = &text[start..end];
            visit(line.strip_prefix('\u{feff}').unwrap_or(line).trim_end_matches('\r'));
            start = end + 1;
        }
    };
    let mut unfinished = Vec::new();
    loop {
        let buffer = input.fill_buf().doing("read", path)?;
        let size = buffer.len();
        match memchr::memrchr(b'\n', buffer) {
            _ if size == 0 => break,
            Some(last) => {
                unfinished.extend_from_slice(&buffer[..last]);
                visit_all(&unfinished);
                unfinished.clear();
                unfinished.extend_from_slice(&buffer[last + 1..]);
            }
            None if unfinished.len() > limits::LONGEST_LINE => {
                return Err(limits::exceeded("a line is longer than 64 MiB")).doing("read", path);
            }
            None => unfinished.extend_from_slice(buffer),
        }
        input.consume(size);
    }
    if !unfinished.is_empty() {
        visit_all(&unfinished);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_end_becomes_a_line_feed_wherever_a_buffer_ends() {
        for capacity in 1..8 {
            let input = BufReader::with_capacity(capacity, &b"a\r\nb\rc\r\rd\r\r\ne\n\nf\r"[..]);
            let output = BufReader::with_capacity(capacity, LineFeeds { input, returns: 0 });
            assert_eq!(output.bytes().map(io::Result::unwrap).collect::<Vec<_>>(), b"a\nb\nc\n\nd\ne\n\nf\n");
        }
    }
}
