//! What each native function of CPython is to a Python programmer.
//!
//! Distributions strip the interpreter, so this goes by what every build has: the exported functions, and the tables
//! of methods, whose layout is part of Python's stable ABI.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::binary::cfi::FrameTable;
use crate::binary::data::Data;
use crate::binary::elf::Elf;
use crate::binary::shipped::Binary;
use crate::binary::symbols::{SymbolTable, stub_around};
use crate::binary::{decode, names};
use crate::model::code::Flow;
use crate::model::language::{Chore, Language};
use crate::model::profile::{FunctionId, ModuleId, Profile};

const EVALUATOR: &str = "_PyEval_EvalFrameDefault";
/// A `PyMethodDef` is a name, a function, flags and a doc string.
const METHOD_BYTES: u64 = 32;
/// A table does not say whose it is, but a method that only one type has does.
const OWNERS: [(&str, &str); 11] = [
    ("finditer", "re.Pattern."),
    ("groupdict", "re.Match."),
    ("sort", "list."),
    ("casefold", "str."),
    ("fromhex", "bytes."),
    ("popleft", "deque."),
    ("move_to_end", "OrderedDict."),
    ("setdefault", "dict."),
    ("issubset", "set."),
    ("listdir", "os."),
    ("perf_counter", "time."),
];
const SEQUENCES: [(&str, &str); 2] = [("PyList_Type", "list"), ("PyTuple_Type", "tuple")];
/// Offsets in `PyTypeObject`, and then in `PySequenceMethods`.
const AS_SEQUENCE: u64 = 104;
const SEQUENCE_SLOTS: [(u64, &str); 2] = [(8, "__add__"), (56, "__contains__")];

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// It is no part of the interpreter.
    Foreign,
    Evaluator,
    BuiltIn(String),
    Chore(Chore),
    Machinery,
}

/// By function.
pub fn roles(profile: &Profile, binaries: &[(ModuleId, Binary)]) -> Vec<Role> {
    let evaluators = profile.functions.iter().filter(|function| function.bare_name() == EVALUATOR);
    let evaluating: Vec<ModuleId> = evaluators.map(|function| function.module).collect();
    let is_interpreter = |module: ModuleId| {
        evaluating.contains(&module) || Language::of_interpreter(&profile[module].path) == Some(Language::Python)
    };
    let interpreters = binaries.iter().filter(|(module, _)| is_interpreter(*module));
    let known: FxHashMap<ModuleId, _> = interpreters.map(|(module, binary)| (*module, by_address(binary))).collect();
    let role = |id: FunctionId| {
        let function = &profile[id];
        let listed = || known.get(&function.module)?.get(&function.range.as_ref()?.start).cloned();
        match by_name(&names::plain(&function.name)) {
            _ if !is_interpreter(function.module) => Role::Foreign,
            Some(role) => role,
            None => listed().unwrap_or(Role::Machinery),
        }
    };
    profile.function_ids().map(role).collect()
}

/// Also those that a method only jumps to, where the build has their names.
fn by_name(name: &str) -> Option<Role> {
    Some(match name {
        EVALUATOR => Role::Evaluator,
        "gc_collect_main" | "collect" | "gc_collect_region" | "_PyGC_Collect" => Role::Chore(Chore::GarbageCollection),
        "_PyAST_Compile" | "PyAST_CompileObject" | "_PyPegen_run_parser" | "Py_CompileStringObject" => {
            Role::Chore(Chore::Compilation)
        }
        "list_sort_impl" | "PyList_Sort" => Role::BuiltIn("list.sort".into()),
        "list_slice" => Role::BuiltIn("list.copy".into()),
        "_PyUnicode_JoinArray" => Role::BuiltIn("str.join".into()),
        _ => return None,
    })
}

fn by_address(binary: &Binary) -> FxHashMap<u64, Role> {
    let (data, frames) = (Data::of(&binary.elf), FrameTable::of(binary));
    let mut roles: FxHashMap<u64, Role> = FxHashMap::default();
    for table in method_tables(&data, |address| frames.function_range(address).is_some_and(|it| it.start == address)) {
        let names: Vec<&str> = table.iter().map(|(name, _)| *name).collect();
        let owner = OWNERS.iter().find(|(sign, _)| names.contains(sign)).map_or("", |(_, owner)| owner);
        // The iterator that `finditer` returns.
        let owner = if names == ["match", "search"] { OWNERS[0].1 } else { owner };
        for (name, function) in table {
            roles.entry(function).or_insert_with(|| Role::BuiltIn(format!("{owner}{name}")));
        }
    }
    for (symbol, owner) in SEQUENCES {
        let slots = binary.elf.address_of(symbol).and_then(|type_object| data.word(type_object + AS_SEQUENCE));
        for (offset, name) in SEQUENCE_SLOTS {
            let function = slots.and_then(|slots| data.word(slots.checked_add(offset)?));
            roles.extend(function.map(|function| (function, Role::BuiltIn(format!("{owner}.{name}")))));
        }
    }
    let collector = binary.elf.address_of("PyGC_Collect").and_then(|start| nameless_collector(binary, &frames, start));
    roles.extend(collector.map(|start| (start, Role::Chore(Chore::GarbageCollection))));
    roles
}

/// The largest function without a name within two calls of `PyGC_Collect`.
fn nameless_collector(binary: &Binary, frames: &FrameTable, start: u64) -> Option<u64> {
    let symbols = SymbolTable::of(binary);
    let callees = |function: &Range<u64>| {
        let targets = decode::instructions(&binary.elf, function).into_iter().filter_map(|it| match it.flow {
            Flow::Call(target) => target,
            flow => flow.target().filter(|target| !function.contains(target)),
        });
        targets.filter(|&it| symbols.find(it).is_none()).filter_map(|it| frames.function_range(it)).collect::<Vec<_>>()
    };
    let near = callees(&frames.function_range(start)?);
    let reached = near.iter().flat_map(&callees).chain(near.iter().cloned());
    reached
        .filter(|it| binary.elf.code(it).is_some() && stub_around(&binary.elf, it.start).is_none())
        .max_by_key(|it| it.end - it.start)
        .map(|it| it.start)
}

fn identifier(elf: &Elf, address: u64) -> Option<&str> {
    let bytes = elf.code(&(address..address.checked_add(40)?))?;
    let name = std::str::from_utf8(&bytes[..memchr::memchr(0, bytes)?]).ok()?;
    Some(name).filter(|it| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

fn method_tables<'a>(data: &Data<'a>, is_function: impl Fn(u64) -> bool) -> Vec<Vec<(&'a str, u64)>> {
    let section = data.section(".data").unwrap_or_default();
    let method = |at: u64| {
        let has_flags = data.word(at.checked_add(16)?).is_some_and(|flags| (1..0x400).contains(&flags));
        let function = data.word(at + 8).filter(|&it| has_flags && is_function(it));
        Some((identifier(data.elf, data.word(at).filter(|_| has_flags)?)?, function))
    };
    let (mut tables, mut at) = (Vec::new(), section.start.next_multiple_of(8));
    while at < section.end {
        let table: Vec<_> = (0..).map_while(|index| method(at + index * METHOD_BYTES)).collect();
        at += (table.len() as u64 * METHOD_BYTES).max(8);
        tables.push(table.into_iter().filter_map(|(name, function)| Some((name, function?))).collect::<Vec<_>>());
        tables.pop_if(|table| table.is_empty());
    }
    tables
}
