//! heaptrack's files, as its library writes them (raw) and as its interpreter rewrites them. Numbers are hexadecimal.
//!
//! ```text
//! raw                                    interpreted
//! m LENGTH PATH BIAS START SIZE …        s LENGTH TEXT
//! t ADDRESS CALLER                       i ADDRESS MODULE FUNCTION FILE LINE …    innermost first
//! + BYTES TRACE POINTER                  t INSTRUCTION CALLER
//! - POINTER                              a BYTES TRACE
//! c MILLISECONDS                         + KIND, - KIND, c MILLISECONDS
//! ```

mod ledger;

use std::io::BufReader;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::addresses::{Address, Addresses, Finder};
use super::frames::Frames;
use super::printed_frames::is_hex;
use super::{packed, text};
use crate::binary::catalog::{Image, Origin};
use crate::error::{Error, Result};
use crate::model::memory::Heap;
use crate::model::profile::{LocationId, NodeId};
use ledger::Ledger;

const VERSIONS: Range<u64> = 1..4;

pub fn recognises(head: &str) -> bool {
    let mut lines = head.lines();
    let version = lines.next().and_then(|line| line.strip_prefix("v "));
    version.is_some_and(|it| it.split(' ').all(is_hex)) && lines.next().is_some_and(|it| it.starts_with(['x', 'X']))
}

fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let digit = |byte: &u8| u64::from((byte & 15) + 9 * (byte >> 6));
    let words = text.as_bytes().split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    words.map(move |word| word.iter().fold(0, |value, byte| value << 4 | digit(byte)))
}

struct Module {
    image: Image,
    bias: u64,
    end: u64,
}

#[derive(Default)]
struct Parser {
    version: u64,
    program: String,
    is_raw: bool,
    has_ended: bool,
    strings: Vec<String>,
    modules: Vec<Module>,
    addresses: Addresses,
    /// The frames of each instruction of an interpreted file.
    instructions: Vec<Vec<LocationId>>,
    /// An instruction, or in a raw file a ticket, and the calling trace. Traces count from 1.
    traces: Vec<(usize, u32)>,
    /// The trace and size of each kind of block.
    kinds: Vec<(u32, u64)>,
    kind_indexes: FxHashMap<(u32, u64), u32>,
    /// The kind of each live block, by the upper and then the lower part of its address. Many small tables are dense.
    blocks: FxHashMap<u64, FxHashMap<u32, u32>>,
    /// The block or kind of the last event, if that was an allocation.
    newest: Option<u64>,
    leaves_out_own: bool,
    ledger: Ledger,
}

impl Parser {
    /// From version 3 a text follows its length. Also returns what comes after it.
    fn text<'a>(&self, line: &'a str, ends_at_space: bool) -> (&'a str, &'a str) {
        match line.split_once(' ') {
            Some((length, rest)) if self.version >= 3 => {
                numbers(length).next().and_then(|it| rest.split_at_checked(it as usize)).unwrap_or((rest, ""))
            }
            Some(parts) if ends_at_space => parts,
            _ => (line, ""),
        }
    }

    fn add_module(&mut self, line: &str) -> Option<()> {
        let (path, rest) = self.text(line, true);
        self.is_raw = true;
        if path == "-" {
            self.modules.clear();
        }
        let values: Vec<u64> = numbers(rest).collect();
        let (&bias, segments) = values.split_first()?;
        let end = segments.as_chunks().0.iter().map(|&[start, size]| start.saturating_add(size)).max()?;
        let image = Image { path: if path == "x" { self.program.clone() } else { path.into() }, ..Image::default() };
        self.modules.push(Module { image, bias, end });
        Some(())
    }

    fn add_instruction(&mut self, line: &str, frames: &mut Frames) {
        let values: Vec<u64> = numbers(line).skip(1).collect();
        let string = |index: Option<&u64>| self.strings.get((*index? as usize).checked_sub(1)?).map(String::as_str);
        let module = string(values.first()).unwrap_or_default();
        let frame = |call: &[u64]| {
            let source = (string(call.get(1)).unwrap_or_default(), call.get(2).map_or(0, |&line| line as u32));
            frames.printed(module, string(call.first()).unwrap_or_default(), source)
        };
        let calls = values.get(1..).filter(|calls| !calls.is_empty()).unwrap_or(&[0]);
        self.instructions.push(calls.chunks(3).map(frame).collect());
    }

    fn add_trace(&mut self, place: u64, caller: u64) {
        let module = self.modules.iter().find(|it| place.wrapping_sub(it.bias) < it.end);
        let place = match module {
            _ if !self.is_raw => (place as usize).wrapping_sub(1),
            Some(module) => self.addresses.add(&module.image, Address::Stated(place.wrapping_sub(module.bias))),
            None => usize::MAX,
        };
        self.traces.push((place, self.known_trace(caller)));
    }

    fn known_trace(&self, trace: u64) -> u32 {
        if trace <= self.traces.len() as u64 { trace as u32 } else { 0 }
    }

    /// A program that is not in C++ gets libstdc++ only from heaptrack, and that makes the first allocation.
    fn is_heaptracks_own(&self) -> bool {
        let position = |name: &str| self.modules.iter().position(|it| it.image.path.contains(name));
        self.kinds.is_empty() && position("/libc.so").zip(position("/libstdc++")).is_some_and(|(c, cpp)| c < cpp)
    }

    fn add_block(&mut self, bytes: u64, trace: u64, pointer: u64) {
        if std::mem::take(&mut self.leaves_out_own) && self.is_heaptracks_own() {
            return;
        }
        let kind = (self.known_trace(trace), bytes);
        let index = *self.kind_indexes.entry(kind).or_insert_with(|| {
            self.kinds.push(kind);
            self.kinds.len() as u32 - 1
        });
        let replaced = self.blocks.entry(pointer >> 22).or_default().insert(pointer as u32, index);
        self.free(replaced.map(u64::from), 0);
        self.ledger.allocate(kind.0, kind.1);
        self.newest = Some(pointer);
    }

    fn free(&mut self, kind: Option<u64>, block: u64) {
        if let Some(&(trace, bytes)) = kind.and_then(|kind| self.kinds.get(kind as usize)) {
            self.ledger.free(trace, bytes, self.newest.take() == Some(block));
        }
    }

    fn add(&mut self, line: &str, frames: &mut Frames) -> Option<()> {
        let (mark, rest) = line.split_at_checked(2)?;
        let mut values = numbers(rest);
        // The last thing that the library writes is the resident size.
        self.has_ended = mark == "R " || mark == "# ";
        match mark {
            "+ " if self.is_raw => self.add_block(values.next()?, values.next()?, values.next()?),
            "- " if self.is_raw => {
                let pointer = values.next()?;
                let kind = self.blocks.get_mut(&(pointer >> 22))?.remove(&(pointer as u32));
                self.free(kind.map(u64::from), pointer);
            }
            "+ " => {
                self.newest = values.next();
                let &(trace, bytes) = self.kinds.get(self.newest? as usize)?;
                self.ledger.allocate(trace, bytes);
            }
            "- " => values.next().map(|kind| self.free(Some(kind), kind))?,
            "t " => self.add_trace(values.next()?, values.next()?),
            "a " => {
                values.next().zip(values.next()).map(|(bytes, it)| self.kinds.push((self.known_trace(it), bytes)))?
            }
            "c " => self.ledger.stamp(values.next()?),
            "i " => self.add_instruction(rest, frames),
            "s " => self.strings.push(self.text(rest, false).0.into()),
            "m " => self.add_module(rest)?,
            "x " => self.program = self.text(rest, false).0.into(),
            "v " => self.version = values.nth(1)?,
            _ => {}
        }
        Some(())
    }
}

/// With `leaves_out_own`, what heaptrack itself made the program allocate is not counted.
pub fn read(path: &Path, finder: &Finder, leaves_out_own: bool, frames: &mut Frames) -> Result<Heap> {
    let mut parser = Parser { leaves_out_own, ..Parser::default() };
    let input = BufReader::with_capacity(256 << 10, packed::open_repetitive(path)?);
    text::each_line_of(path, input, |line| _ = parser.add(line, frames))?;
    if !VERSIONS.contains(&parser.version) {
        let problem =
            format!("it has heaptrack's format {}, and 1 to 3 are read. Pass `command` instead.", parser.version);
        return Err(Error::format(path, problem));
    }
    let places = match parser.is_raw {
        true => parser.addresses.resolve(finder, &Origin::of_file(path, true), frames),
        false => parser.instructions,
    };
    let unknown = [frames.location("", "", "", 0)];
    let mut nodes: Vec<NodeId> = vec![frames.stack(&unknown)];
    for &(place, caller) in &parser.traces {
        let (calls, caller) = (places.get(place).map_or(&unknown[..], Vec::as_slice), caller as usize);
        let start = Some(nodes[caller]).filter(|_| caller > 0);
        nodes.push(calls.iter().rev().fold(start, |it, &call| Some(frames.builder.node(it, call))).unwrap_or(nodes[0]));
    }
    Ok(Heap { program: parser.program, is_cut_short: !parser.has_ended, ..parser.ledger.finish(&nodes) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::tests::heap_text;

    #[test]
    fn both_forms_give_the_peak_the_end_and_the_churn() {
        let outline = |name: &str| {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs/heaptrack").join(name);
            let mut frames = Frames::default();
            assert!(recognises(&std::fs::read_to_string(&path).unwrap()));
            let heap = read(&path, &Finder::default(), false, &mut frames).unwrap();
            heap_text(&frames.finish(), &heap)
        };
        insta::assert_snapshot!(outline("interpreted") + "\n\n" + &outline("raw"));
    }
}
