//! Go's table of functions, lines, inlined calls and frame sizes. The runtime needs it, so no build is without it.
//!
//! `go run` and `go test` leave out all other debug information. Only the table's forms since Go 1.18 are read.

use std::fs::File;
use std::ops::Range;

use super::cfi::{FrameAddress, Recover, Rule};
use super::data::Data;
use super::elf::Elf;
use super::source_frames::SourceFrame;
use crate::model::code::Arch;
use crate::model::ownership::GO_LIBRARY;

const SINCE_1_18: u32 = 0xffff_fff0;
const SINCE_1_20: u32 = 0xffff_fff1;
/// Words of the runtime's `moduledata`. Later releases put fields before the second, so it is searched for.
const TEXT_WORD: u64 = 22;
const FUNCTION_DATA_WORDS: Range<u64> = 38..48;
/// Offsets in a function's record.
const NAME: usize = 4;
const FRAME_SIZES: usize = 16;
const FILES: usize = 20;
const LINES: usize = 24;
const TABLE_COUNT: usize = 28;
const UNIT: usize = 32;
const INLINE_INDEXES: usize = 2;
const INLINE_TREE: usize = 3;
/// It starts a stack, or moves to another.
const OUTERMOST_FLAGS: u8 = 3;
/// These do a goroutine's work on its thread's stack.
const DETOURS: [&str; 2] = ["runtime.asmcgocall", "runtime.morestack"];
const DEEPEST_INLINING: usize = 100;

pub fn is_go_program(file: &File) -> bool {
    Elf::peek_section(file, ".go.buildinfo").is_some()
}

pub struct Table {
    bytes: Vec<u8>,
    arch: Arch,
    is_since_1_20: bool,
    text: u64,
    /// Where the offsets of inline trees count from.
    function_data: Option<u64>,
    /// The folder that held the standard library.
    library: Option<String>,
}

#[derive(Clone)]
pub struct Function {
    pub range: Range<u64>,
    record: usize,
}

impl Table {
    pub fn of(elf: &Elf) -> Option<Self> {
        elf.has_section(".go.buildinfo").then_some(())?;
        let data = Data::of(elf);
        let is_header = |&at: &u64| {
            elf.array::<8>(at).is_some_and(|it| matches!(it, [0xf0 | 0xf1, 0xff, 0xff, 0xff, 0, 0, 1 | 4, 8]))
        };
        let sections =
            [".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"].iter().filter_map(|it| data.section(it));
        let place = sections.filter_map(|it| Some(it.clone().step_by(8).find(is_header)?..it.end)).next()?;
        let names = place.start.checked_add(data.word(place.start + 32)?);
        let mut words =
            [".go.module", ".noptrdata", ".data"].iter().filter_map(|it| data.section(it)).flat_map(|it| it.step_by(8));
        let module = words.find(|&at| data.word(at) == Some(place.start) && data.word(at + 8) == names)?;
        let magic = u32::from_le_bytes(elf.array(place.start)?);
        let mut table = Self {
            bytes: elf.code(&place).filter(|_| matches!(magic, SINCE_1_18 | SINCE_1_20))?.into(),
            arch: elf.arch?,
            is_since_1_20: magic == SINCE_1_20,
            text: data.word(module + 8 * TEXT_WORD)?,
            function_data: None,
            library: None,
        };
        let mut candidates = FUNCTION_DATA_WORDS.filter_map(|word| data.word(module + 8 * word));
        table.function_data = candidates.find(|&start| table.holds_inline_trees(elf, start));
        let start = table.named("runtime.goexit1")?;
        let file = table.frames(elf, &start, start.range.start).pop()?.file;
        table.library = file.strip_suffix("runtime/proc.go").filter(|it| !it.is_empty()).map(str::to_owned);
        Some(table)
    }

    fn u32(&self, at: usize) -> Option<u32> {
        self.bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
    }

    /// A word of the header: 1 is the number of functions, and from 4 on come the places of the table's parts.
    fn header(&self, word: usize) -> usize {
        self.u32(8 * word).unwrap_or(0) as usize
    }

    fn text_at(&self, at: usize) -> Option<String> {
        let bytes = self.bytes.get(at..)?;
        Some(String::from_utf8_lossy(&bytes[..memchr::memchr(0, bytes)?]).into())
    }

    fn function(&self, index: usize) -> Option<Function> {
        let at = self.header(8) + 8 * Some(index).filter(|&index| index < self.header(1))?;
        let address = |at: usize| self.text.checked_add(self.u32(at)?.into());
        Some(Function { range: address(at)?..address(at + 8)?, record: self.header(8) + self.u32(at + 4)? as usize })
    }

    pub fn find(&self, address: u64) -> Option<Function> {
        let (mut low, mut high) = (0, self.header(1));
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if self.function(middle)?.range.start <= address { &mut low } else { &mut high }) = middle;
        }
        self.function(low).filter(|function| function.range.contains(&address))
    }

    pub fn functions(&self) -> impl Iterator<Item = Function> {
        (0..).map_while(|index| self.function(index))
    }

    pub fn named(&self, name: &str) -> Option<Function> {
        self.functions().find(|function| self.name(function).as_deref() == Some(name))
    }

    pub fn name(&self, function: &Function) -> Option<String> {
        self.text_at(self.header(4) + self.u32(function.record + NAME)? as usize)
    }

    /// Where a record's fixed fields end. Its last byte counts its data, and the third from last holds its flags.
    fn after_fields(&self, function: &Function) -> usize {
        function.record + if self.is_since_1_20 { 44 } else { 40 }
    }

    /// From the table whose offset is at `field`: pairs of a change in the value and the length of code that has it.
    fn value(&self, function: &Function, field: usize, address: u64) -> Option<u32> {
        let offset = self.u32(field).filter(|&offset| offset != 0)?;
        let mut bytes = self.bytes.get(self.header(7) + offset as usize..)?.iter();
        let mut number = || {
            let mut number = 0;
            (0..35).step_by(7).find_map(|shift| {
                let byte = bytes.next()?;
                number |= u64::from(byte & 0x7f) << shift;
                (byte & 0x80 == 0).then_some(number)
            })
        };
        let (mut value, mut end) = (-1i64, function.range.start);
        while end <= address {
            let change = number().filter(|&change| change != 0 || end == function.range.start)?;
            value = value.checked_add((change >> 1) as i64 ^ -((change & 1) as i64))?;
            end = end.checked_add(number()? * u64::from(self.bytes[6]))?;
        }
        u32::try_from(value).ok()
    }

    /// The name's offset and the calling address of an inlined call.
    fn inlined_call(&self, elf: &Elf, data: u64, function: &Function, index: u32) -> Option<(usize, u64)> {
        let (fields, tables) = (self.after_fields(function), self.u32(function.record + TABLE_COUNT)? as usize);
        let has_tree = usize::from(*self.bytes.get(fields - 1)?) > INLINE_TREE;
        let tree = self.u32(fields + 4 * (tables + INLINE_TREE)).filter(|&offset| has_tree && offset != u32::MAX)?;
        let (size, name) = if self.is_since_1_20 { (16, 4) } else { (20, 12) };
        let at = data.checked_add(u64::from(tree) + size * u64::from(index) + name)?;
        let [name, caller] =
            [at, at.checked_add(4)?].map(|at| elf.array(at).map(u32::from_le_bytes).unwrap_or(u32::MAX));
        Some((self.header(4) + name as usize, function.range.start.checked_add(caller.into())?))
    }

    fn holds_inline_trees(&self, elf: &Elf, data: u64) -> bool {
        let functions = self.functions();
        let mut calls =
            functions.filter_map(|it| Some((self.inlined_call(elf, data, &it, 0)?, it.range))).take(40).peekable();
        let starts_a_name =
            |at: usize| at > self.header(4) && at < self.header(5) && self.bytes.get(at - 1) == Some(&0);
        calls.peek().is_some() && calls.all(|((name, caller), range)| starts_a_name(name) && range.contains(&caller))
    }

    /// Innermost first. The last is `function` itself.
    pub fn frames(&self, elf: &Elf, function: &Function, mut address: u64) -> Vec<SourceFrame> {
        let has_indexes = self.u32(function.record + TABLE_COUNT).is_some_and(|count| count as usize > INLINE_INDEXES);
        let mut frames = Vec::new();
        while frames.len() < DEEPEST_INLINING {
            let index = self.value(function, self.after_fields(function) + 4 * INLINE_INDEXES, address);
            let call =
                index.filter(|_| has_indexes).and_then(|it| self.inlined_call(elf, self.function_data?, function, it));
            let name = call.map_or_else(|| self.name(function), |(name, _)| self.text_at(name));
            frames.push(SourceFrame {
                function: name.unwrap_or_default(),
                file: self.file(function, address).unwrap_or_default(),
                line: self.value(function, function.record + LINES, address).unwrap_or(0),
            });
            let Some((_, caller)) = call else { break };
            address = caller;
        }
        frames
    }

    fn file(&self, function: &Function, address: u64) -> Option<String> {
        let index = self.u32(function.record + UNIT)? as usize
            + self.value(function, function.record + FILES, address)? as usize;
        let path = self.text_at(self.header(6) + self.u32(self.header(5) + 4 * index)? as usize)?;
        let in_library = self.library.as_ref().and_then(|library| path.strip_prefix(library));
        Some(in_library.map(|rest| format!("{GO_LIBRARY}{rest}")).unwrap_or(path))
    }

    pub fn rule(&self, address: u64) -> Option<Rule> {
        let function = self.find(address)?;
        let size = i64::from(self.value(&function, function.record + FRAME_SIZES, address)?);
        let (size, mut return_address, saved) = match (self.arch, size) {
            (Arch::X86_64, 0) => (8, Recover::StoredAt(-8), Vec::new()),
            (Arch::X86_64, _) => {
                (size + 8, Recover::StoredAt(-8), vec![(self.arch.frame_pointer(), Recover::StoredAt(-16))])
            }
            (Arch::Aarch64, 0) => (0, Recover::InRegister(30), Vec::new()),
            (Arch::Aarch64, _) => (size, Recover::StoredAt(-size), Vec::new()),
        };
        if self.bytes.get(self.after_fields(&function) - 3)? & OUTERMOST_FLAGS != 0 {
            let is_detour = self.name(&function).is_some_and(|name| DETOURS.contains(&&*name));
            return_address = if is_detour { Recover::Elsewhere } else { Recover::Undefined };
        }
        let frame_address = FrameAddress::Offset(self.arch.stack_pointer(), size);
        Some(Rule { frame_address, return_address, saved, is_signal_frame: false })
    }
}
