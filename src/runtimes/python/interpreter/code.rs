//! What a code object says of the frames that run it.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::lines;
use crate::model::language::{PythonFrame, TOP_LEVEL};
use crate::process::memory::Memory;

const LONGEST_NAME: u64 = 4096;
const LONGEST_TABLE: u64 = 16 << 20;

/// The addresses of a code's file, name and lines, and its first line. Other code may come to lie at its own address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity([u64; 3], i32);

pub struct Code {
    first: PythonFrame,
    lines: Vec<u8>,
    /// By instruction, and whether it is an entry.
    frames: FxHashMap<(u64, bool), Rc<PythonFrame>>,
}

impl Identity {
    pub fn at(address: u64, layout: &Layout, memory: &mut Memory) -> Option<Self> {
        let [file, name, lines] = [layout.file, layout.name, layout.lines].map(|field| memory.word(address, field));
        Some(Self([file?, name?, lines?], memory.int(address, layout.first_line)?))
    }
}

impl Code {
    pub fn read(
        Identity([file, name, lines], line): Identity,
        layout: &Layout,
        memory: &mut Memory,
        cwd: &Path,
    ) -> Option<Self> {
        let (file, name) = (text(file, layout, memory)?, text(name, layout, memory)?);
        // Python puts a frame of its own between a class's `__init__` and its caller.
        let file = match &*file {
            "" | "__init__" => String::new(),
            _ if file.starts_with('<') => file,
            _ => cwd.join(file).to_string_lossy().into(),
        };
        let length = memory.word(lines, layout.length).filter(|&it| it < LONGEST_TABLE)?;
        let first =
            PythonFrame { name, file, line: line.max(0) as u32, is_entry: false, lacks_scopes: layout.minor < 11 };
        Some(Self { first, lines: memory.copy(lines + layout.bytes, length as usize), frames: FxHashMap::default() })
    }

    /// A module's code goes once it has run, and the next one's may look just like it.
    pub fn lasts(&self) -> bool {
        self.first.name != TOP_LEVEL
    }

    /// `None` for the interpreter's own code.
    pub fn frame(&mut self, minor: u8, offset: u64, is_entry: bool) -> Option<Rc<PythonFrame>> {
        let new = || {
            let line = i64::from(self.first.line) + lines::below_first(minor, &self.lines, offset);
            Rc::new(PythonFrame { line: line.max(0) as u32, is_entry, ..self.first.clone() })
        };
        (!self.first.file.is_empty()).then(|| self.frames.entry((offset, is_entry)).or_insert_with(new).clone())
    }
}

fn text(address: u64, layout: &Layout, memory: &mut Memory) -> Option<String> {
    let length = memory.word(address, layout.length).filter(|&it| it < LONGEST_NAME)? as usize;
    let state = memory.int(address, layout.text_state)? >> layout.width_bit;
    let (width, is_compact, is_ascii) = ((state & 7) as usize, state & 8 != 0, state & 16 != 0);
    // Other text has its UTF-8 form first, and before 3.12 the length of one more.
    let header = layout.ascii
        + if is_ascii && is_compact {
            0
        } else if layout.minor < 12 {
            24
        } else {
            16
        };
    // An instance of a subclass points to its characters.
    let start = if is_compact { address + header } else { memory.word(address, header)? };
    let bytes = [1, 2, 4].contains(&width).then(|| memory.copy(start, length * width))?;
    let number = |character: &[u8]| character.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
    Some(bytes.chunks(width).map(|it| char::from_u32(number(it)).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}
