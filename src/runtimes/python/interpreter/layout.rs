//! Where each version of CPython keeps its threads, frames and code. All figures are offsets in 64-bit structures.

use crate::process::memory::Memory;

#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// The 12 of 3.12.
    pub minor: u8,
    pub first_interpreter: u64,
    pub next_interpreter: u64,
    pub first_thread: u64,
    pub next_thread: u64,
    pub pthread: u64,
    pub tid: Option<u64>,
    /// In 3.11 and 3.12 a thread points to its evaluator's record, and `frame` is in that.
    pub evaluator: Option<u64>,
    pub frame: u64,
    pub caller: u64,
    pub code: u64,
    pub instruction: u64,
    /// In 3.11 a flag. Since then the frame's owner, which for the evaluator's own marks is 3 or more.
    pub entry: u64,
    pub file: u64,
    pub name: u64,
    pub lines: u64,
    pub first_line: u64,
    pub instructions: u64,
    /// Without the GIL each thread runs a copy of the instructions: its number in the frame, and their list in the code.
    pub copies: Option<(u64, u64)>,
    pub type_of: u64,
    /// Of text and of bytes alike.
    pub length: u64,
    pub bytes: u64,
    pub text_state: u64,
    /// Where the state's bits for the width of a character begin.
    pub width_bit: u8,
    pub ascii: u64,
}

/// Since 3.13 the runtime starts with a table of its own offsets. These are our fields' places in it, for each version.
const PLACES: [[u64; 24]; 3] = [
    [5, 8, 9, 21, 24, 25, 23, 29, 30, 31, 33, 35, 37, 38, 39, 43, 45, 69, 66, 68, 70, 2, 0, 0],
    [5, 8, 9, 24, 27, 28, 26, 32, 33, 34, 36, 40, 42, 43, 44, 48, 51, 79, 76, 78, 80, 2, 38, 49],
    [5, 8, 9, 24, 30, 31, 26, 40, 41, 42, 44, 48, 50, 51, 52, 56, 59, 91, 88, 90, 92, 2, 46, 57],
];
/// No structure is as large.
const LARGEST_OFFSET: u64 = 1 << 20;

impl Layout {
    /// `None` for a version that we do not know.
    #[rustfmt::skip]
    pub fn of(minor: u8, memory: &mut Memory, runtime: u64) -> Option<Self> {
        let objects = Self {
            minor, next_thread: 8, type_of: 8, length: 16, bytes: 32, text_state: 32, width_bit: 2, ascii: 48,
            ..Self::default()
        };
        let old = Self {
            first_interpreter: 32, first_thread: 8, pthread: 176, frame: 24,
            caller: 24, code: 32, instruction: 104,
            file: 104, name: 112, lines: 120, first_line: 40,
            ..objects
        };
        let inlining = Self {
            first_interpreter: 40, first_thread: 16, pthread: 152, tid: Some(160), evaluator: Some(56), frame: 8,
            caller: 48, code: 32, instruction: 56, entry: 68,
            file: 112, name: 128, lines: 136, first_line: 72, instructions: 184,
            ..objects
        };
        match minor {
            8 | 9 => Some(old),
            10 => Some(Self { instruction: 96, ..old }),
            11 => Some(inlining),
            12 => Some(Self {
                first_thread: 72, pthread: 136, tid: Some(144), frame: 0,
                caller: 8, code: 0, entry: 70,
                first_line: 68, instructions: 192, ascii: 40,
                ..inlining
            }),
            _ => Self::published(minor, memory, runtime),
        }
    }

    #[rustfmt::skip]
    fn published(minor: u8, memory: &mut Memory, runtime: u64) -> Option<Self> {
        (memory.value(runtime)? == *b"xdebugpy").then_some(())?;
        let places = PLACES.get(usize::from(minor.checked_sub(13)?))?;
        let offsets = places.map(|place| if place == 0 { Some(0) } else { memory.word(runtime, 8 * place) });
        let mut offsets = offsets.into_iter();
        let mut next = || offsets.next().flatten().filter(|&it| it < LARGEST_OFFSET);
        let mut layout = Self {
            minor,
            first_interpreter: next()?, next_interpreter: next()?,
            first_thread: next()?, next_thread: next()?, pthread: next()?, tid: Some(next()?), frame: next()?,
            caller: next()?, code: next()?, instruction: next()?, entry: next()?,
            file: next()?, name: next()?, lines: next()?, first_line: next()?, instructions: next()?,
            type_of: next()?, length: next()?, bytes: next()?, text_state: next()?, ascii: next()?,
            evaluator: None, copies: None, width_bit: 2,
        };
        let is_free_threaded = next()? == 1;
        if is_free_threaded && minor >= 14 {
            (layout.copies, layout.width_bit) = (Some((next()?, next()?)), 8);
        }
        Some(layout)
    }
}
