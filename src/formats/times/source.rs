//! A file's text, which is streamed once for each pass and never held.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::reading::Reading;
use crate::error::{Error, IoContext, Result};
use crate::formats::limits::{HEAD_BYTES, LARGEST_TIMES, LONGEST_ROW, MOST_TIMES};
use crate::formats::{packed, text};

pub const TOO_MANY_ROWS: &str = "it has over 50,000,000 rows, which is over fermiscope's limit. Pass a part of it, or \
                                 every tenth row, as `awk 'NR % 10 == 1'` gives.";
const TOO_LARGE: &str = "it holds over 1 GiB of text, which is over fermiscope's limit. Keep only the rows and columns \
                         that matter.";
const NOT_TEXT: &str = "it is in no format that `latency` knows, as it is not text. Save it as CSV or JSON, in UTF-8 or \
                        with a byte-order mark.";

#[derive(Default)]
pub struct Source<'a> {
    /// Absent if `head` is all of it.
    path: Option<&'a Path>,
    pub head: String,
    /// Fixed at the start, so that each pass over a growing log sees the same rows.
    pub length: u64,
    /// The number of a last line that has no end.
    pub unfinished_line: Option<u32>,
    pub is_cut_short: bool,
    read_for_this_row: Cell<u64>,
}

impl<'a> Source<'a> {
    pub fn of_text(text: &str) -> Self {
        let unfinished_line = (!text.ends_with('\n')).then(|| text.lines().count() as u32);
        Self { head: text.into(), length: text.len() as u64, unfinished_line, ..Self::default() }
    }

    /// Checks the limits, before anything is parsed.
    pub fn of_file(path: &'a Path) -> Result<Self> {
        if path.metadata().doing("open", path)?.len() > LARGEST_TIMES {
            return Err(Error::format(path, TOO_LARGE));
        }
        let mut input = text::open(path)?;
        let (mut size, mut length, mut whole_lines, mut lines, mut first_zero) = (0, 0, 0, 0, u64::MAX);
        while let buffer @ [_, ..] = input.fill_buf().doing("read", path)? {
            let after = |at: usize| size + at as u64 + 1;
            // DOS and a crash of the machine both pad a file.
            length = buffer.iter().rposition(|byte| !matches!(byte, 0 | 0x1a)).map_or(length, after);
            whole_lines = memchr::memrchr(b'\n', buffer).map_or(whole_lines, after);
            first_zero = first_zero.min(memchr::memchr(0, buffer).map_or(u64::MAX, after));
            lines += memchr::memchr_iter(b'\n', buffer).count();
            let count = buffer.len();
            size += count as u64;
            input.consume(count);
            let problems = [
                (first_zero < length, NOT_TEXT),
                (size > LARGEST_TIMES, TOO_LARGE),
                (lines > MOST_TIMES, TOO_MANY_ROWS),
            ];
            if let Some((_, problem)) = problems.into_iter().find(|(applies, _)| *applies) {
                return Err(Error::format(path, problem));
            }
        }
        let is_cut_short = packed::is_cut_short(path);
        let length = if is_cut_short { whole_lines } else { length };
        let head = text::start(path, length.min(HEAD_BYTES))?;
        let unfinished_line = (whole_lines < length).then_some(lines as u32 + 1);
        Ok(Self { path: Some(path), head, length, unfinished_line, is_cut_short, ..Self::default() })
    }

    /// The start, without a line that it cuts.
    pub fn first_lines(&self) -> &str {
        let end = self.head.rfind('\n').filter(|_| (self.head.len() as u64) < self.length);
        end.map_or(&self.head, |end| &self.head[..=end])
    }

    /// It fails unless [`Self::end_row`] is called often enough, so that no row can fill the memory.
    pub fn open(&self) -> Reading<impl BufRead> {
        let input: Box<dyn Read> = match self.path {
            Some(path) => Box::new(text::open(path).map_err(|error| error.to_string())?.take(self.length)),
            None => Box::new(self.head.as_bytes()),
        };
        self.end_row();
        Ok(BufReader::new(Rationed { input, read: &self.read_for_this_row }))
    }

    pub fn end_row(&self) {
        self.read_for_this_row.set(0);
    }

    /// Those that hold anything, trimmed, with their numbers.
    pub fn each_line(&self, mut visit: impl FnMut(&str, u32) -> Reading<()>) -> Reading<()> {
        let (mut input, mut line, mut number) = (self.open()?, String::new(), 1);
        while input.read_line(&mut line).map_err(|error| format!("at line {number}, {error}"))? > 0 {
            self.end_row();
            match line.trim_start_matches('\u{feff}').trim() {
                "" => {}
                line => visit(line, number)?,
            }
            line.clear();
            number += 1;
        }
        Ok(())
    }
}

struct Rationed<'a> {
    input: Box<dyn Read + 'a>,
    read: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.read.get() > LONGEST_ROW {
            return Err(io::Error::other(
                "one row is longer than 8 MiB, which is over fermiscope's limit. Close any open quote, and put each item \
                 on a line of its own.",
            ));
        }
        self.input.read(buffer).inspect(|&count| self.read.set(self.read.get() + count as u64))
    }
}
