//! A running CPython's stacks, read from outside while their thread stands still.

mod code;
mod layout;
mod lines;

use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::binary::elf::Elf;
use crate::binary::maps::{self, MapsLine};
use crate::formats::limits::DEEPEST_STACK;
use crate::model::language::{Language, PythonFrame};
use crate::process::machine;
use crate::process::memory::Memory;
use code::{Code, Identity};
use layout::Layout;

/// A longer list of threads or interpreters has changed while it was read.
const LONGEST_LIST: usize = 1 << 16;
const MOST_CODES: usize = 1 << 16;
/// The owner of a frame that only marks a native call of the evaluator.
const EVALUATOR: u8 = 3;
/// Since 3.14 the low bits of a frame's pointer to its code are flags.
const TAGS: u64 = 3;

/// Innermost first.
pub type Stack = Vec<Rc<PythonFrame>>;

/// What a file that holds an interpreter says of it. Addresses count from the file's start in memory.
#[derive(Clone, Copy)]
struct Build {
    minor: u8,
    runtime: u64,
    code_type: u64,
}

/// By path and inode, as each fork of a pool has the same.
#[derive(Default)]
pub struct Builds(FxHashMap<(String, u64), Option<Build>>);

impl Builds {
    fn find(&mut self, pid: u32) -> Option<(Build, u64)> {
        let (text, program) = (machine::text(format!("/proc/{pid}/maps")), format!("/proc/{pid}/exe"));
        let own = std::fs::read_link(&program).ok()?;
        let build = |MapsLine { path, inode, start, .. }: MapsLine<'_>| {
            let file = match Language::of_interpreter(path) {
                _ if own.as_os_str() == path => program.clone(),
                Some(Language::Python) => format!("/proc/{pid}/root{path}"),
                _ => return None,
            };
            let read = || Build::of(&Elf::open(file.as_ref()).ok()?);
            Some(((*self.0.entry((path.into(), inode)).or_insert_with(read))?, start))
        };
        text.lines().filter_map(maps::parse).filter(|it| it.file_offset == 0).find_map(build)
    }
}

impl Build {
    fn of(elf: &Elf) -> Option<Self> {
        let place = |name| elf.address_of(name)?.checked_sub(elf.address_of_offset(0)?);
        let (runtime, code_type) = (place("_PyRuntime")?, place("PyCode_Type")?);
        let minor = match elf.address_of("Py_Version").and_then(|it| elf.array::<4>(it)) {
            Some([_, _, minor, _]) => minor,
            None => [("PyIter_Send", 10), ("PyConfig_Clear", 9)]
                .iter()
                .find(|it| place(it.0).is_some())
                .map_or(7, |it| it.1),
        };
        elf.arch.map(|_| Self { minor, runtime, code_type })
    }
}

pub struct Interpreter {
    pid: u32,
    memory: Memory,
    layout: Layout,
    runtime: u64,
    code_type: u64,
    cwd: PathBuf,
    codes: FxHashMap<Identity, Code>,
    /// By thread id: its state when it was last read.
    states: FxHashMap<u32, u64>,
    /// By pthread and thread id: whether they are one thread.
    identities: FxHashMap<(u64, u32), bool>,
    /// Its process has started another program, or the same one again.
    pub is_gone: bool,
}

impl Interpreter {
    /// `Err` also until its library is loaded.
    pub fn attach(pid: u32, builds: &mut Builds) -> Result<Self, String> {
        let mut memory = Memory::open(pid).map_err(|error| format!("its memory is closed to us: {error}"))?;
        let (Build { minor, runtime, code_type }, start) = builds.find(pid).ok_or("it exports no `_PyRuntime`")?;
        let (runtime, code_type) = (start + runtime, start + code_type);
        let layout = Layout::of(minor, &mut memory, runtime).ok_or(format!("CPython 3.{minor} is not known"))?;
        let cwd = std::fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default();
        let (codes, states, identities) = Default::default();
        Ok(Self { pid, memory, layout, runtime, code_type, cwd, codes, states, identities, is_gone: false })
    }

    /// Empty if the thread runs no Python, or is just entering or leaving a frame.
    pub fn stack(&mut self, tid: u32) -> Stack {
        self.memory.forget();
        let layout = self.layout;
        self.is_gone = self.memory.word(self.runtime, layout.first_interpreter).is_none();
        let interpreters = self.list(self.runtime, layout.first_interpreter, layout.next_interpreter);
        let known =
            self.states.get(&tid).copied().filter(|&state| interpreters.len() == 1 && self.is_thread(state, tid));
        if let Some(stack) = known.and_then(|state| self.frames(state)).filter(|it| !it.is_empty()) {
            return stack;
        }
        // A thread has a state in each interpreter that it has entered, and the newest interpreter comes first.
        let (mut stack, mut has_state) = (Stack::new(), false);
        for interpreter in interpreters {
            for state in self.list(interpreter, layout.first_thread, layout.next_thread) {
                if self.is_thread(state, tid) {
                    self.states.insert(tid, state);
                    has_state = true;
                    stack.extend(self.frames(state).unwrap_or_default());
                }
            }
        }
        // The child of a vfork has its parent's memory until its exec, and that is what we may have opened.
        if let Some(Ok(memory)) = (!has_state && tid == self.pid).then(|| Memory::open(tid)) {
            self.memory = memory;
            self.codes.clear();
        }
        stack
    }

    fn list(&mut self, owner: u64, first: u64, next: u64) -> Vec<u64> {
        let items = std::iter::successors(self.memory.word(owner, first), |&item| self.memory.word(item, next));
        items.take_while(|&item| item != 0).take(LONGEST_LIST).collect()
    }

    /// Before 3.11 Python knows only the C library's record of a thread, which holds its id somewhere near its start.
    fn is_thread(&mut self, state: u64, tid: u32) -> bool {
        let noted = self.layout.tid.map(|field| self.memory.word(state, field));
        // After a fork, some versions keep the parent's id.
        let may_be = noted.is_none() || tid == self.pid;
        noted == Some(Some(tid.into()))
            || self.memory.word(state, self.layout.pthread).filter(|_| may_be).is_some_and(|pthread| {
                let holds_the_id = || self.memory.copy(pthread, 768).as_chunks().0.contains(&tid.to_ne_bytes());
                *self.identities.entry((pthread, tid)).or_insert_with(holds_the_id)
            })
    }

    fn frames(&mut self, state: u64) -> Option<Stack> {
        let (layout, mut stack) = (self.layout, Stack::new());
        let holder = layout.evaluator.map_or(Some(state), |field| self.memory.word(state, field))?;
        let mut frame = self.memory.word(holder, layout.frame)?;
        for _ in 0..DEEPEST_STACK {
            if frame == 0 {
                break;
            }
            let caller = self.memory.word(frame, layout.caller)?;
            if !self.is_mark(frame)? {
                let is_entry = match layout.minor {
                    ..11 => true,
                    11 => self.memory.byte(frame, layout.entry)? != 0,
                    _ => caller == 0 || self.is_mark(caller)?,
                };
                stack.extend(self.frame(frame, is_entry));
            }
            frame = caller;
        }
        Some(stack)
    }

    fn is_mark(&mut self, frame: u64) -> Option<bool> {
        Some(self.layout.minor >= 12 && self.memory.byte(frame, self.layout.entry)? >= EVALUATOR)
    }

    /// `None` for one that has been cleared, or is the interpreter's own.
    fn frame(&mut self, frame: u64, is_entry: bool) -> Option<Rc<PythonFrame>> {
        let Self { memory, layout, codes, .. } = self;
        let address = memory.word(frame, layout.code)? & !TAGS;
        (memory.word(address, layout.type_of)? == self.code_type).then_some(())?;
        let offset = match (layout.minor, layout.copies) {
            (..10, _) => memory.int(frame, layout.instruction)?.max(0) as u64,
            (10, _) => 2 * memory.int(frame, layout.instruction)?.max(0) as u64,
            (_, None) => memory.word(frame, layout.instruction)?.saturating_sub(address + layout.instructions),
            (_, Some((number, list))) => {
                let (list, number) = (memory.word(address, list)?, memory.int(frame, number)?.max(0) as u64);
                memory.word(frame, layout.instruction)?.saturating_sub(memory.word(list, 8 * (1 + number))?)
            }
        };
        if codes.len() > MOST_CODES {
            codes.clear();
        }
        let mut code = match codes.entry(Identity::at(address, layout, memory)?) {
            Entry::Occupied(known) => known,
            Entry::Vacant(new) => {
                let code = Code::read(*new.key(), layout, memory, &self.cwd)?;
                new.insert_entry(code)
            }
        };
        let found = code.get_mut().frame(layout.minor, offset, is_entry);
        if !code.get().lasts() {
            code.remove();
        }
        found
    }
}
