//! Folded stacks: `main;parse;scan 12`, outermost first. A differential file has two numbers on every line.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::frames::{Frames, in_language};
use super::printed_frames::{KERNEL, amount, is_hex, place, without_offset};
use super::{text, times};
use crate::error::{Error, Result};
use crate::model::language::Language;
use crate::model::profile::*;
use crate::model::units::Unit;

/// The metric of a capture that does not say what it counts.
pub const WEIGHT: &str = "weight";

fn split_weight(line: &str) -> Option<(&str, f64)> {
    let (stack, weight) = line.trim().rsplit_once([' ', '\t'])?;
    Some((stack.trim_end(), amount(weight)?))
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.trim().is_empty()
}

/// The outermost of several frames. Prose has a space after its semicolon.
fn root(stack: &str) -> Option<&str> {
    stack.split_once(';').filter(|(_, rest)| !rest.is_empty() && !rest.starts_with(' ')).map(|(root, _)| root)
}

pub fn recognises(head: &str) -> bool {
    let lines: Vec<&str> = head.lines().filter(|line| !is_comment(line)).collect();
    let stacks: Vec<&str> = lines.iter().filter_map(|line| Some(split_weight(line)?.0)).collect();
    let is_name = |frame: &str| {
        // py-spy roots each process's stacks at `process 12:"python app.py"`.
        frame.starts_with("process ") || (frame.contains(char::is_alphabetic) && !frame.contains(['{', '"', '=']))
    };
    let roots: Vec<&str> = stacks.iter().filter_map(|stack| root(stack)).filter(|root| is_name(root)).collect();
    // The head may end within a line, even within the first.
    let is_long = head.len() > 100_000;
    let is_deep = |line: &&str| is_long && root(line).is_some_and(is_name) && line.matches(';').count() > 1000;
    let is_pure = stacks.len() + usize::from(is_long) >= lines.len();
    if roots.is_empty() {
        let is_word = |stack: &&str| is_name(stack) && !stack.contains([' ', '\t', ',']) && !stack.ends_with(':');
        let is_flat = is_pure && !stacks.is_empty() && stacks.iter().all(is_word) && !times::recognises(head);
        return is_flat || lines.last().is_some_and(is_deep);
    }
    // A table has a title line, and as many cells there as in each row.
    let cells = |line: &str| line.matches(';').count();
    let is_table = || {
        let rows = &lines[..lines.len() - usize::from(is_long && lines.len() > 1)];
        rows.iter().all(|row| cells(row) == cells(rows[0])) && times::recognises(head)
    };
    let shares_a_root = roots.iter().collect::<FxHashSet<_>>().len() < roots.len();
    is_pure || ((shares_a_root || 2 * stacks.len() >= lines.len()) && !is_table())
}

/// What tells stacks from a program's own output, which may end in a number too.
#[derive(Default)]
struct Survey {
    roots: FxHashSet<String>,
    /// From the first line with several frames to the last.
    body: Option<(usize, usize)>,
    has_prose: bool,
    has_single_weights: bool,
    is_cut_short: bool,
}

impl Survey {
    fn of(path: &Path) -> Result<Self> {
        let (mut survey, mut number) = (Self::default(), 0);
        text::each_line(path, |line| {
            number += 1;
            if is_comment(line) {
                return;
            }
            let Some((stack, _)) = split_weight(line) else {
                survey.is_cut_short = root(line).is_some_and(|root| survey.roots.contains(root));
                survey.has_prose |= !survey.is_cut_short;
                return;
            };
            if let Some(root) = root(stack) {
                survey.body = Some((survey.body.map_or(number, |(first, _)| first), number));
                survey.has_single_weights |= split_weight(stack).is_none();
                if !survey.roots.contains(root) {
                    survey.roots.insert(root.into());
                }
            }
        })?;
        Ok(survey)
    }

    fn is_stack(&self, number: usize, stack: &str) -> bool {
        let is_label = || stack.ends_with([':', '=']) || stack.contains(": ") || stack.contains("; ");
        self.body.is_none_or(|(first, last)| (first..=last).contains(&number))
            || self.roots.contains(stack)
            || (!is_label() && (!self.has_prose || stack.ends_with([')', ']'])))
    }
}

fn frames_of(stack: &str) -> impl Iterator<Item = &str> {
    // Rust's `[u8; 4]` is no boundary.
    let is_in_array = |at: usize| {
        let (before, after) = (&stack[..at], &stack[at + 1..]);
        after.starts_with(' ')
            && after.split(';').next().is_some_and(|it| it.contains(']'))
            && before.rsplit(';').next().is_some_and(|it| it.contains(['[', ']']))
    };
    let mut start = 0;
    let ends = memchr::memchr_iter(b';', stack.as_bytes()).filter(move |&at| !is_in_array(at));
    ends.chain([stack.len()]).map(move |end| stack[std::mem::replace(&mut start, end + 1)..end].trim())
}

/// Python's own sampler writes `app.py:parse:12`, in stacks that start with `tid:7`.
fn locate_pythons(frames: &mut Frames, frame: &str) -> Option<LocationId> {
    let (_, [file, name, line]) = regex::regex!(r"^(.+):([^:]+):(-?[0-9]+)$").captures(frame)?.extract();
    Some(in_language(&mut frames.builder, Language::Python, name, file, line.parse().unwrap_or(0)))
}

fn locate(frames: &mut Frames, frame: &str) -> LocationId {
    // py-spy's `parse (app.py:12)`
    let placed =
        frame.strip_suffix(')').and_then(|it| it.split_once(" (")).filter(|(name, _)| !name.starts_with("process "));
    let placed = placed.map(|(name, rest)| (name, place(rest).unwrap_or((rest, 0))));
    if let Some((name, (file, line))) =
        placed.filter(|(_, (file, line))| file.ends_with(".py") || (*line > 0 && file.contains(['.', '<'])))
    {
        return frames.in_source(name, file, line);
    }
    let marks = ["_[k]", "_[j]", "_[i]", "_[w]", "_[0]", "_[1]"];
    let name = marks.iter().find_map(|mark| frame.strip_suffix(mark)).unwrap_or(frame);
    let bracketed = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')).filter(|it| !it.contains([' ', '[']));
    let is_file = |text: &str| text.contains(".so") && !text.contains([' ', ':']);
    let (object, name) = match (bracketed, name.split_once('`'), name.rsplit_once("+0x")) {
        _ if frame.ends_with("_[k]") => (KERNEL, name),
        (Some("unknown" | "kernel.kallsyms" | "vdso"), ..) => (name, ""),
        (Some(object), ..) => (object, ""),
        (_, Some((object, name)), _) if !object.contains(' ') => (object, without_offset(name)),
        (.., Some((object, offset))) if is_file(object) && is_hex(offset) => (object, ""),
        _ if name.starts_with('/') && is_file(name) => (name, ""),
        _ => ("", without_offset(name)),
    };
    frames.printed(object, name, ("", 0))
}

pub fn read(path: &Path) -> Result<Profile> {
    let survey = Survey::of(path)?;
    let is_differential = survey.body.is_some() && !survey.has_single_weights;
    let names: &[&str] = if is_differential { &["after", "before"] } else { &[WEIGHT] };
    let mut series: Vec<Series> = names.iter().map(|&name| Series::exact(Metric::new(name, Unit::Count))).collect();
    let (mut frames, mut number) = (Frames::default(), 0);
    text::each_line(path, |line| {
        number += 1;
        let Some((stack, last)) = split_weight(line).filter(|_| !is_comment(line)) else { return };
        let Some((stack, first)) = (if is_differential { split_weight(stack) } else { Some((stack, 0.0)) }) else {
            return;
        };
        if !survey.is_stack(number, stack) {
            return;
        }
        let of_thread = stack.strip_prefix("tid:").and_then(|it| it.split_once(';'));
        let (tid, stack) =
            of_thread.and_then(|(tid, rest)| Some((tid.parse::<u64>().ok()?, rest))).unwrap_or((0, stack));
        let thread = frames.builder.thread(Thread { tid: tid as u32, ..Thread::default() });
        let leaf = frames_of(stack).filter(|frame| !frame.is_empty()).fold(None, |parent, frame| {
            let location = frames.cached(frame, |frames| {
                of_thread.and_then(|_| locate_pythons(frames, frame)).unwrap_or_else(|| locate(frames, frame))
            });
            Some(frames.builder.node(parent, location))
        });
        let node = leaf.unwrap_or_else(|| frames.stack(&[]));
        for (series, weight) in series.iter_mut().zip([last, first]).filter(|(_, weight)| *weight > 0.0) {
            series.samples.push(Sample { node, thread, time: 0, weight });
        }
    })?;
    if frames.builder.profile.nodes.is_empty() {
        return Err(Error::format(
            path,
            "no line is a folded stack with a weight, like `main;parse 12`. Check the file.",
        ));
    }
    Ok(frames.finish_with(Calls::ReportedStacks, series, survey.is_cut_short))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::tests::outline_of;

    #[test]
    fn marks_modules_and_two_columns_are_read_and_a_cut_line_is_partial() {
        let seed = include_str!("../../fuzz/inputs/folded-stacks/seed");
        let texts = [
            seed,
            "main;a 3 5\nmain;b 2 0\nmain 1 1",
            "Result: 42\nmain;a 3\nmain;wor",
            "parse 3\nscan 4",
            "tid:7;app.py:<module>:9;app.py:parse:3 4\ntid:8;<frozen os>:walk:5;app.py:parse:4 1",
            "<module> (app.py:9);parse (my (old) lib/a.py:3) 4\n<module> (app.py:9);parse (my (old) lib/a.py:5) 1",
        ];
        insta::assert_snapshot!(texts.map(|text| outline_of("folded stacks", text)).join("\n\n"));
    }

    #[test]
    fn prose_and_tables_are_not_stacks() {
        for text in [
            "It was slow; we measured 12\nand then 14\n",
            "name;latency_ms;status\nGET a;12;HTTP 200\nGET a;14;HTTP 200\n",
            "12.5\n13.5\n",
            "for (i=0;i<n;i++) x += 2\nreturn x;\n",
        ] {
            assert!(!recognises(text), "{text}");
        }
    }
}
