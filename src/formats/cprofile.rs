//! What `python -m cProfile -o FILE` writes: one dictionary, in Python's `marshal` form.
//!
//! ```text
//! {(file, first line, name): (outer calls, calls, own seconds, total seconds, {caller: (calls, outer calls, own, total)})}
//! ```

use std::path::Path;
use std::rc::Rc;

use super::frames::{Frames, in_language};
use super::packed;
use super::v8::cpu::THREAD_TIME;
use crate::error::{Error, Result};
use crate::model::builder::Managed;
use crate::model::language::Language;
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::model::units::Unit;

pub fn recognises(head: &[u8]) -> bool {
    matches!(head, [b'{' | 0xfb, b')' | 0xa9, 3, ..] | [b'{' | 0xfb, b'(' | 0xa8, 3, 0, 0, 0, ..])
}

const REMEMBERED: u8 = 0x80;
const DEEPEST: usize = 6;

#[derive(Clone)]
enum Value {
    Number(f64),
    Text(Rc<str>),
    /// A tuple, or a dictionary's keys and values in turn.
    Items(Rc<[Value]>),
    End,
}

struct Reader<'a> {
    rest: &'a [u8],
    remembered: Vec<Value>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn size(&mut self, is_short: bool) -> Option<usize> {
        Some(if is_short {
            self.take(1)?[0].into()
        } else {
            u32::from_le_bytes(*self.take(4)?.first_chunk()?) as usize
        })
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let (tag, slot) = (self.take(1).filter(|_| depth < DEEPEST)?[0], self.remembered.len());
        self.remembered.extend((tag & REMEMBERED != 0).then_some(Value::End));
        let value = match tag & !REMEMBERED {
            b'0' => Value::End,
            flag @ (b'T' | b'F' | b'N') => Value::Number((flag == b'T').into()),
            b'i' => Value::Number((self.size(false)? as i32).into()),
            b'g' => Value::Number(f64::from_le_bytes(*self.take(8)?.first_chunk()?)),
            b'l' => {
                let count = self.size(false)?;
                let digits = self.take(2 * count)?.as_chunks().0.iter().rev();
                Value::Number(digits.fold(0.0, |sum, &digit| sum * 32768.0 + f64::from(u16::from_le_bytes(digit))))
            }
            kind @ (b'z' | b'Z' | b'a' | b'A' | b'u' | b't' | b's') => {
                let size = self.size(matches!(kind, b'z' | b'Z'))?;
                Value::Text(String::from_utf8_lossy(self.take(size)?).into())
            }
            kind @ (b'(' | b')') => Value::Items(
                (0..self.size(kind == b')')?).map(|_| self.value(depth + 1)).collect::<Option<Vec<_>>>()?.into(),
            ),
            b'{' => {
                let items =
                    std::iter::repeat_with(|| self.value(depth + 1)).take_while(|it| !matches!(it, Some(Value::End)));
                Value::Items(items.collect::<Option<Vec<_>>>()?.into())
            }
            b'r' => {
                let index = self.size(false)?;
                // Only a dictionary holds other tuples, and none is shared.
                self.remembered.get(index).filter(|it| it.items().iter().all(|it| it.items().is_empty()))?.clone()
            }
            _ => return None,
        };
        self.remembered.get_mut(slot).filter(|_| tag & REMEMBERED != 0).into_iter().for_each(|it| *it = value.clone());
        Some(value)
    }
}

impl Value {
    fn items(&self) -> &[Value] {
        if let Self::Items(items) = self { items } else { &[] }
    }

    fn number(&self, index: usize) -> f64 {
        match self.items().get(index) {
            Some(&Self::Number(number)) if (0.0..1e18).contains(&number) => number,
            _ => 0.0,
        }
    }
}

/// `re.Pattern.sub` for `<method 'sub' of 're.Pattern' objects>`, and `len` for `<built-in method builtins.len>`.
fn built_in_name(name: &str) -> String {
    match name.split('\'').collect::<Vec<_>>()[..] {
        ["<method ", method, " of ", owner, _] => format!("{owner}.{method}"),
        _ => name
            .strip_prefix("<built-in method ")
            .map_or(name, |it| it.trim_start_matches("builtins.").trim_end_matches('>'))
            .into(),
    }
}

fn locate(frames: &mut Frames, key: &Value) -> Option<LocationId> {
    let [Value::Text(file), _, Value::Text(name)] = key.items() else { return None };
    let (language, line) = (Language::Python, key.number(1) as u32);
    Some(match &**file {
        "~" => frames.builder.built_in(language, &built_in_name(name)),
        file => frames.builder.frame(Managed { language, name, file, line: line.max(1), first_line: Some(line) }),
    })
}

/// Python's own sampler writes the same rows for each line, with samples in place of calls. They give no stacks.
fn of_samples(rows: &[[Value; 2]]) -> Profile {
    let (mut frames, mut time) = (Frames::default(), Series::exact(Metric::new(THREAD_TIME, Unit::Nanoseconds)));
    for [key, row] in rows.iter().filter(|[_, row]| row.number(2) > 0.0) {
        let [Value::Text(file), _, Value::Text(name)] = key.items() else { continue };
        let location = in_language(&mut frames.builder, Language::Python, name, file, key.number(1) as u32);
        let node = frames.builder.node(None, location);
        time.samples.push(Sample { node, thread: ThreadId::at(0), time: 0, weight: (row.number(2) * 1e9).round() });
    }
    frames.finish_with(Calls::Flat, vec![time], false)
}

pub fn read(path: &Path) -> Result<Profile> {
    let bytes = packed::whole(path)?;
    let stats = Reader { rest: &bytes, remembered: Vec::new() }.value(0);
    let stats = stats
        .ok_or_else(|| Error::format(path, "these cProfile stats are cut short or damaged. Record them again."))?;
    let (mut frames, thread) = (Frames::default(), ThreadId::at(0));
    let rows = stats.items().as_chunks().0;
    if rows.iter().any(|[key, _]| matches!(key.items(), [Value::Text(mark)] if &**mark == "__sampled__")) {
        return Ok(of_samples(rows));
    }
    let (mut time, mut calls) =
        (Series::exact(Metric::new("time", Unit::Nanoseconds)), Series::exact(Metric::new(CALLS, Unit::Count)));
    for [key, row] in rows {
        let Some(location) = locate(&mut frames, key) else { continue };
        let (node, callee) = (frames.builder.node(None, location), frames.builder.profile[location].function);
        time.samples.push(Sample { node, thread, time: 0, weight: (row.number(2) * 1e9).round() });
        calls.samples.push(Sample { node, thread, time: 0, weight: row.number(1) });
        for [caller, call] in row.items().get(4).map_or(&[][..], Value::items).as_chunks().0 {
            let edge = |call_site| Edge {
                call_site,
                callee,
                calls: call.number(0) as u64,
                weight: (call.number(3) * 1e9).round(),
                reenters: false,
                target: None,
            };
            time.edges.extend(locate(&mut frames, caller).map(edge));
        }
    }
    frames.builder.profile.caveats.push(Code::BlindSpot.says(
        "cProfile knows no lines, so a `line` is where its function starts, and it makes small functions seem slower than they are. `cpu_sampler` has neither fault.",
    ));
    Ok(frames.finish_with(Calls::Edges, vec![time, calls], false))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rows_of_pythons_own_sampler_are_lines() {
        let bytes = include_bytes!("../../fuzz/inputs/cprofile/sampled");
        insta::assert_snapshot!(crate::formats::tests::outline_of("cProfile", bytes));
    }

    #[test]
    fn times_calls_and_callers_are_read() {
        insta::assert_snapshot!(crate::formats::tests::outline_of(
            "cProfile",
            include_bytes!("../../fuzz/inputs/cprofile/seed")
        ));
    }
}
