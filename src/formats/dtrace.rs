//! DTrace's aggregations by `stack()`, `ustack()` or both: indented frames, innermost first, and then the value.

use std::path::Path;

use super::folded::WEIGHT;
use super::frames::Frames;
use super::printed_frames::{is_digits, is_hex, without_offset};
use super::text;
use crate::error::{Error, Result};
use crate::model::profile::*;
use crate::model::units::Unit;

/// Other keys, like `execname`, are indented by two, and frames by 14 unless `stackindent` is set.
const KEY_INDENT: usize = 2;

fn is_title(line: &str) -> bool {
    line.split_whitespace().eq(["CPU", "ID", "FUNCTION:NAME"])
}

/// `` libc.so.1`read+0xa `` or a bare address. `jstack()` also prints frames that are neither.
fn is_native_frame(line: &str) -> bool {
    let is_qualified = |(object, name): (&str, &str)| {
        !object.is_empty() && !object.ends_with(' ') && !name.is_empty() && !name.contains('`')
    };
    line.starts_with([' ', '\t'])
        && (line.trim().split_once('`').is_some_and(is_qualified) || line.trim().strip_prefix("0x").is_some_and(is_hex))
}

pub fn recognises(head: &str) -> bool {
    let (mut frames, mut lines) = (0, 0);
    let has_title = head.lines().any(is_title);
    for line in head.lines().filter(|line| !line.trim().is_empty()) {
        let is_value = is_digits(line.trim()) || line.contains("- Distribution -");
        if frames > 0 && (is_value || has_title || frames > 100) {
            return true;
        }
        frames = if is_native_frame(line) {
            frames + 1
        } else if line.starts_with(' ') {
            frames
        } else {
            0
        };
        lines += 1;
    }
    has_title && lines <= 3
}

#[derive(Default)]
struct Reader {
    frames: Frames,
    stack: Vec<LocationId>,
    has_native_frame: bool,
    key: String,
    samples: Vec<Sample>,
    has_histograms: bool,
}

impl Reader {
    fn add(&mut self, line: &str) {
        let text = line.trim();
        let indent = if line.starts_with('\t') { 8 } else { line.len() - line.trim_start().len() };
        let is_probe = || text.split_whitespace().take(2).all(is_digits) && text.contains(':');
        if text.is_empty() {
            // A blank line also parts the kernel's stack from the user's.
            if !self.has_native_frame {
                self.stack.clear();
            }
        } else if is_digits(text) && (self.has_native_frame || indent > 2 * KEY_INDENT) {
            self.end(text);
        } else if text.contains("- Distribution -") {
            self.has_histograms = true;
        } else if is_native_frame(line) || (indent > 2 * KEY_INDENT && !is_probe()) {
            self.has_native_frame |= is_native_frame(line);
            let (object, name) = text.split_once('`').unwrap_or(("", text));
            self.stack.push(self.frames.cached(text, |frames| frames.printed(object, without_offset(name), ("", 0))));
        } else if indent == KEY_INDENT && !is_probe() {
            // After the stack, a key shares its line with the value.
            let last = text.rsplit_once(' ').filter(|(_, value)| self.has_native_frame && is_digits(value));
            self.key = last.map_or(text, |(key, _)| key).split_whitespace().collect::<Vec<_>>().join(" ");
            last.into_iter().for_each(|(_, value)| self.end(value));
        } else if !self.has_native_frame || is_title(line) {
            self.reset();
        }
    }

    fn end(&mut self, value: &str) {
        let node = self.frames.stack(&self.stack);
        let thread = self.frames.builder.thread(Thread { name: self.key.clone(), ..Thread::default() });
        let weight = value.parse::<u64>().unwrap_or(0) as f64;
        self.samples.extend((weight > 0.0).then_some(Sample { node, thread, time: 0, weight }));
        self.reset();
    }

    fn reset(&mut self) {
        self.stack.clear();
        self.key.clear();
        self.has_native_frame = false;
    }
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut reader = Reader::default();
    text::each_line(path, |line| reader.add(line))?;
    if reader.has_histograms {
        return Err(Error::format(path, "it holds DTrace histograms. Aggregate the stacks with count() or sum()."));
    }
    // The text does not say whether the values are counts or sums, nor of what.
    let series = Series { samples: reader.samples, ..Series::exact(Metric::new(WEIGHT, Unit::Count)) };
    Ok(reader.frames.finish_with(Calls::ReportedStacks, vec![series], reader.has_native_frame))
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::outline_of;

    #[test]
    fn keys_and_both_stacks_are_read_and_frames_without_a_value_are_partial() {
        let seed = include_str!("../../fuzz/inputs/dtrace/seed");
        let histogram = "    app`main+0x1\n\n  value  ------------- Distribution ------------- count\n  1 |@@@ 3\n";
        let texts = [seed, &seed[..seed.trim_end().len() - 3], histogram];
        insta::assert_snapshot!(texts.map(|text| outline_of("DTrace", text)).join("\n\n"));
    }
}
