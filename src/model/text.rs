//! A source file's bytes, with an index of its lines.

use std::ops::{Deref, Range};

pub struct Text {
    bytes: Vec<u8>,
    /// Where each line starts.
    starts: Vec<usize>,
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Self {
        let first = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        let starts = std::iter::once(first).chain(memchr::memchr_iter(b'\n', &bytes).map(|end| end + 1)).collect();
        Self { bytes, starts }
    }

    /// Where this line lies, with its end. The first is 1.
    pub fn span_of(&self, line: u32) -> Option<Range<usize>> {
        let index = (line as usize).checked_sub(1)?;
        Some(*self.starts.get(index)?..self.starts.get(index + 1).copied().unwrap_or(self.bytes.len()))
    }

    /// How many lines end before this place.
    pub fn lines_before(&self, offset: usize) -> u32 {
        self.starts[1..].partition_point(|&start| start <= offset) as u32
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
