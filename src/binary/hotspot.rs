//! Names the code that HotSpot generates, from the log of our agent (`runtimes/java/agent.c`).
//!
//! The fields of a line are parted by tabs, and its numbers are hexadecimal. A method belongs to the class before it.
//!
//! ```text
//! class   Lcom/x/App; App.java
//! method  ID  METHOD  BYTECODE  LENGTH  main  0:c 8:d
//! code    TIME  ADDRESS  SIZE  PROLOGUE  ID  1c=ID@2,ID@8 40=ID@9
//! stub    TIME  ADDRESS  SIZE  PROLOGUE  jint_arraycopy
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::model::builder::{Managed, ProfileBuilder};
use crate::model::language::{Chore, Language};
use crate::model::profile::{Location, LocationId};

/// The JVM reports compiled code a little after it has begun to run.
const REPORTING_DELAY: u64 = 200_000_000;
/// In words below an interpreted frame's pointer. A wrong slot yields no known method or no place in it.
const METHOD_SLOT: u64 = 3;
const BYTECODE_SLOTS: Range<u64> = 4..11;

pub fn log_name(pid: u32) -> String {
    format!("jvm-{pid}.log")
}

/// `com.x.App` and `com/x/App.java`, for `com/x/App` and its source file's name.
pub fn class_and_file(internal_name: &str, source: &str) -> (String, String) {
    let folder = internal_name.rfind('/').map_or("", |at| &internal_name[..=at]);
    (internal_name.replace('/', "."), if source.is_empty() { String::new() } else { format!("{folder}{source}") })
}

/// What the JVM makes to connect a call with a lambda or a method handle.
pub fn is_glue(class: &str) -> bool {
    ["$$Lambda", "invoke.LambdaForm", "Handle$Holder", "Invokers$Holder"].iter().any(|part| class.contains(part))
}

/// A method with the lines of a bytecode and of the one before, or a stub, packed so that it can stand in for an address.
#[derive(Clone, Copy)]
pub struct Place(pub u64);

impl Place {
    const STUB: u64 = 1 << 63;
    pub const UNKNOWN: Self = Self(u64::MAX);
}

struct Method {
    class: usize,
    name: String,
    bytecode: Range<u64>,
    /// Each line after the index of its first bytecode.
    lines: Vec<(u64, u32)>,
}

struct Code {
    time: u64,
    range: Range<u64>,
    /// Up to this offset it has no frame. 0 if it never makes one.
    prologue: u64,
    kind: Kind,
}

enum Kind {
    Interpreter,
    Stub(String),
    /// The method's id, and its inlined calls as the log has them.
    Compiled(u64, String),
}

#[derive(Default)]
pub struct Log {
    classes: Vec<(String, String)>,
    methods: Vec<Method>,
    by_id: FxHashMap<u64, usize>,
    by_address: FxHashMap<u64, usize>,
    /// Sorted by start.
    code: Vec<Code>,
    tenants: FxHashMap<u64, Vec<usize>>,
    compiled: FxHashMap<(usize, u64), Vec<Place>>,
}

/// What a native frame stands for, innermost first.
pub struct Resolved {
    pub places: Vec<Place>,
    /// If it is the innermost, its return address is on top of the stack.
    pub lacks_frame: bool,
}

fn number(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

impl Log {
    pub fn parse(text: &str) -> Self {
        let mut log = Self::default();
        text.lines().for_each(|line| _ = log.add(&line.split('\t').collect::<Vec<_>>()));
        log.code.sort_by_key(|code| code.range.start);
        log
    }

    fn add(&mut self, fields: &[&str]) -> Option<()> {
        let range = |start: &str, size: &str| Some(number(start)?..number(start)?.checked_add(number(size)?)?);
        match *fields {
            ["class", signature, source] => {
                self.classes.push(class_and_file(signature.strip_prefix('L')?.strip_suffix(';')?, source));
            }
            ["method", id, address, bytecode, length, name, lines] => {
                let line =
                    |entry: &str| entry.split_once(':').and_then(|(at, it)| Some((number(at)?, number(it)? as u32)));
                let mut lines: Vec<(u64, u32)> = lines.split(' ').filter_map(line).collect();
                lines.sort_unstable();
                let (class, bytecode) = (self.classes.len().checked_sub(1)?, range(bytecode, length)?);
                self.methods.push(Method { class, name: name.into(), bytecode, lines });
                self.by_id.insert(number(id)?, self.methods.len() - 1);
                self.by_address.insert(number(address).filter(|&it| it != 0)?, self.methods.len() - 1);
            }
            [tag, time, start, size, prologue, ref rest @ ..] => {
                let kind = match (tag, rest) {
                    ("stub", ["Interpreter"]) => Kind::Interpreter,
                    ("stub", [name]) => Kind::Stub((*name).into()),
                    ("code", [id, calls]) => Kind::Compiled(number(id)?, (*calls).into()),
                    _ => return None,
                };
                self.code.push(Code {
                    time: number(time)?,
                    range: range(start, size)?,
                    prologue: number(prologue)?,
                    kind,
                });
            }
            _ => {}
        }
        Some(())
    }

    /// Stubs lie within larger blobs, and compiled methods take each other's place.
    fn tenant(&mut self, address: u64, time: u64) -> Option<usize> {
        let code = &self.code;
        let tenants = self.tenants.entry(address).or_insert_with(|| {
            let before = (0..code.partition_point(|it| it.range.start <= address)).rev();
            before.take(4096).filter(|&index| code[index].range.contains(&address)).collect()
        });
        let rank = |&index: &usize| match &code[index] {
            Code { kind: Kind::Compiled(..), time: since, .. } if *since <= time.saturating_add(REPORTING_DELAY) => {
                (2, *since)
            }
            Code { kind: Kind::Compiled(..), time: since, .. } => (0, u64::MAX - since),
            Code { range, .. } => (1, u64::MAX - (range.end - range.start)),
        };
        tenants.iter().copied().max_by_key(rank)
    }

    fn place(&self, method: usize, bytecode: Option<u64>) -> Option<Place> {
        let Method { class, lines, .. } = &self.methods[method];
        let line_at = |bytecode: u64| {
            let after = lines.partition_point(|&(start, _)| start <= bytecode);
            lines.get(after.saturating_sub(1)).map_or(0, |&(_, line)| u64::from(line as u16))
        };
        let bytecode = bytecode.filter(|&it| it < 1 << 16).unwrap_or(0);
        let lines = line_at(bytecode.saturating_sub(1)) << 16 | line_at(bytecode);
        (!is_glue(&self.classes[*class].0)).then_some(Place((method as u64) << 32 | lines))
    }

    /// `slot` reads the word that many below the frame pointer. `register` may point at the current bytecode.
    pub fn resolve(
        &mut self,
        address: u64,
        time: u64,
        slot: impl Fn(u64) -> Option<u64>,
        register: Option<u64>,
    ) -> Resolved {
        let Some(index) = self.tenant(address, time) else {
            return Resolved { places: vec![Place::UNKNOWN], lacks_frame: false };
        };
        let Code { range, prologue, kind, .. } = &self.code[index];
        let offset = address - range.start;
        let (places, lacks_frame) = match kind {
            Kind::Interpreter => {
                let place = |&method: &usize| {
                    let code = &self.methods[method].bytecode;
                    let current =
                        register.into_iter().chain(BYTECODE_SLOTS.filter_map(&slot)).find(|it| code.contains(it));
                    Vec::from_iter(self.place(method, current.map(|it| it - code.start)))
                };
                (slot(METHOD_SLOT).and_then(|it| self.by_address.get(&it)).map_or(vec![Place::UNKNOWN], place), false)
            }
            Kind::Stub(name) => {
                (vec![Place(Place::STUB | index as u64)], offset < *prologue || name.contains("table stub"))
            }
            Kind::Compiled(id, calls) => {
                let known = self.compiled.get(&(index, offset)).cloned();
                let places = known.unwrap_or_else(|| self.inlined(*id, calls, offset));
                let lacks_frame = offset < *prologue;
                self.compiled.entry((index, offset)).or_insert_with(|| places.clone());
                (places, lacks_frame)
            }
        };
        Resolved { places, lacks_frame }
    }

    /// Each record describes the instructions that end at its offset.
    fn inlined(&self, id: u64, calls: &str, offset: u64) -> Vec<Place> {
        let mut records = calls.split(' ').filter_map(|record| record.split_once('='));
        let found = records.find(|(end, _)| number(end) >= Some(offset)).map(|(_, frames)| frames);
        let frames = found.into_iter().flat_map(|it| it.split(',')).filter_map(|it| it.split_once('@'));
        let frames = frames
            .map(|(id, bytecode)| (number(id), number(bytecode)))
            .chain(found.is_none().then_some((Some(id), None)));
        let place = |(id, bytecode): (Option<u64>, _)| {
            id.and_then(|id| self.by_id.get(&id)).map_or(Some(Place::UNKNOWN), |&method| self.place(method, bytecode))
        };
        frames.filter_map(place).collect()
    }

    pub fn locate(&self, builder: &mut ProfileBuilder, Place(packed): Place) -> Location {
        let unnamed = Managed {
            language: Language::Java,
            name: Chore::Unseen.name(),
            file: Chore::MODULE,
            line: 0,
            first_line: None,
        };
        if packed & Place::STUB != 0 {
            return builder.managed(match self.code.get((packed ^ Place::STUB) as usize).map(|code| &code.kind) {
                Some(Kind::Stub(name)) => Managed { name: stub_name(name), file: "", ..unnamed },
                _ => unnamed,
            });
        }
        let Method { class, name, lines, .. } = &self.methods[(packed >> 32) as usize];
        let ((class, file), first_line) = (&self.classes[*class], lines.iter().map(|&(_, line)| line).min());
        let name = &format!("{class}.{name}");
        let [before, here] = [packed >> 16, packed]
            .map(|it| builder.managed(Managed { name, file, line: u32::from(it as u16), first_line, ..unnamed }));
        let previous = (before != here).then(|| {
            builder.profile.locations.push(before);
            LocationId::at(builder.profile.locations.len() - 1)
        });
        Location { previous, ..here }
    }
}

/// The name of what the JVM calls from native code into Java.
pub const ENTRY_STUB: &str = "call_stub";

/// A virtual thread's outer frames come back from the heap only as it returns to them, through this.
pub const THAW_STUB: &str = "Continuation.thaw";

fn stub_name(name: &str) -> &str {
    match name {
        _ if ["Cont thaw", "cont_thaw", "cont_returnBarrier"].iter().any(|it| name.starts_with(it)) => THAW_STUB,
        _ if name.contains("arraycopy") => "System.arraycopy",
        _ if name.contains("new_") || name.contains("newarray") => Chore::Allocation.name(),
        "libmPow" => "Math.pow",
        "libmExp" => "Math.exp",
        "libmLog" => "Math.log",
        "libmSin" => "Math.sin",
        "libmCos" => "Math.cos",
        _ if name.contains(ENTRY_STUB) => ENTRY_STUB,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compiled_interpreted_and_reused_code_is_named() {
        let mut log = Log::parse(include_str!("../../fuzz/inputs/jvm-code/seed"));
        let mut names = |address: u64, time: u64, slots: [u64; 2]| {
            let resolved = log.resolve(address, time, |slot| Some(slots[usize::from(slot == 8)]), None);
            let mut builder = ProfileBuilder::default();
            let name = |place: &Place| {
                let location = log.locate(&mut builder, *place);
                format!("{}:{}", builder.profile[location.function].name, location.source.map_or(0, |it| it.line))
            };
            resolved.places.iter().map(name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(0x9018, 0, [0; 2]), "x.App.step:32 x.App.main:13");
        assert_eq!(names(0x9018, 1 << 40, [0; 2]), "x.App.step:32");
        assert_eq!(names(0x5010, 0, [0x100, 0x1009]), "x.App.main:13");
        assert_eq!(names(0x5010, 0, [0x777, 0x1009]), "[frames not seen]:0");
        assert_eq!(names(0x7110, 0, [0; 2]), "System.arraycopy:0");
    }
}
