//! A binary's functions by address.

use std::cmp::Reverse;
use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SectionKind, SymbolKind};

use super::elf::Elf;
use super::shipped::Binary;
use crate::model::code::Arch;

#[derive(Clone, Debug)]
pub struct Symbol<'a> {
    pub range: Range<u64>,
    /// Still mangled.
    pub name: &'a str,
}

/// Sorted by start, with one name for each address.
#[derive(Default)]
pub struct SymbolTable<'a>(Vec<Symbol<'a>>);

impl<'a> SymbolTable<'a> {
    pub fn of(binary: &'a Binary) -> Self {
        let mut found = Vec::new();
        for object in binary.files().filter_map(Elf::object) {
            for symbol in object.symbols().chain(object.dynamic_symbols()) {
                let Some(section) = symbol.section_index().and_then(|index| object.section_by_index(index).ok()) else {
                    continue;
                };
                let is_label = symbol.kind() == SymbolKind::Unknown && section.kind() == SectionKind::Text;
                let name = symbol.name().unwrap_or_default().split('@').next().unwrap_or_default();
                if (symbol.kind() == SymbolKind::Text || is_label) && !name.is_empty() && !name.starts_with(['$', '.'])
                {
                    let has_size = symbol.size() > 0;
                    let (from, size) =
                        if has_size { (symbol.address(), symbol.size()) } else { (section.address(), section.size()) };
                    // Among aliases, perf's choice, so that both tools call a function the same. Only `cfree`, a
                    // relic that nobody would recognise as `free`, is passed over.
                    let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
                    let rank = (
                        !has_size,
                        symbol.is_weak() || name == "cfree",
                        symbol.is_local(),
                        underscores,
                        Reverse(name.len()),
                    );
                    found.push((rank, Symbol { range: symbol.address()..from.saturating_add(size), name }));
                }
            }
        }
        found.sort_unstable_by_key(|(rank, symbol)| (symbol.range.start, *rank, symbol.name));
        let mut symbols: Vec<Symbol<'a>> = Vec::with_capacity(found.len());
        let mut last_had_size = false;
        for ((lacks_size, ..), symbol) in found {
            match symbols.last_mut() {
                Some(last) if last.range.start == symbol.range.start => continue,
                // A label inside a function.
                Some(last) if lacks_size && last_had_size && last.range.contains(&symbol.range.start) => continue,
                Some(last) if !last_had_size => last.range.end = last.range.end.min(symbol.range.start),
                _ => {}
            }
            last_had_size = !lacks_size;
            symbols.push(symbol);
        }
        Self(symbols)
    }

    /// From names and ranges in any order. Of two at one address the later wins.
    pub fn from_list(mut symbols: Vec<Symbol<'a>>) -> Self {
        symbols.sort_by_key(|symbol| symbol.range.start);
        Self(symbols)
    }

    pub fn find(&self, address: u64) -> Option<&Symbol<'a>> {
        let before = &self.0[..self.0.partition_point(|symbol| symbol.range.start <= address)];
        before.last().filter(|symbol| symbol.range.contains(&address))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.0.iter()
    }
}

/// The linker's call stub around `address`.
pub fn stub_around(elf: &Elf, address: u64) -> Option<Range<u64>> {
    let object = elf.object()?;
    let section = object.sections().find(|section| address.wrapping_sub(section.address()) < section.size())?;
    let size = match section.name().ok()? {
        ".plt.got" => section.align().clamp(8, 16),
        ".plt" | ".plt.sec" | ".iplt" => 16,
        _ => return None,
    };
    let start = address.checked_sub(address.wrapping_sub(section.address()) % size)?;
    Some(start..start.checked_add(size)?)
}

/// The mangled name of the function that the stub around `address` jumps to.
pub fn stub_target(elf: &Elf, address: u64, symbols: &SymbolTable<'_>) -> Option<String> {
    let stub = stub_around(elf, address)?;
    let code = elf.code(&stub)?;
    let word = |at: usize| code.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let slot = match elf.arch? {
        // jmp [rip + offset]
        Arch::X86_64 => {
            let operand = memchr::memmem::find(code, b"\xff\x25")? + 2;
            (stub.start + operand as u64 + 4).wrapping_add_signed((word(operand)? as i32).into())
        }
        // adrp x16, page; ldr x17, [x16, offset]
        Arch::Aarch64 => {
            let (adrp, ldr) = (word(0).filter(|word| word & 0x9f00_001f == 0x9000_0010)?, word(4)?);
            let pages = ((((adrp >> 5) & 0x7ffff) << 2 | (adrp >> 29) & 3) << 11) as i32 >> 11;
            (stub.start & !0xfff).wrapping_add_signed(i64::from(pages) * 4096 + i64::from((ldr >> 10) & 0xfff) * 8)
        }
    };
    match slot_at(elf, slot)? {
        Slot::Import(name) => Some(name),
        Slot::Address(address) => Some(symbols.find(address)?.name.into()),
    }
}

/// What the dynamic linker puts in a pointer.
pub enum Slot {
    Import(String),
    Address(u64),
}

pub fn slot_at(elf: &Elf, slot: u64) -> Option<Slot> {
    let object = elf.object()?;
    let (_, relocation) = object.dynamic_relocations()?.find(|(address, _)| *address == slot)?;
    Some(match relocation.target() {
        RelocationTarget::Symbol(index) => {
            Slot::Import(object.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?.into())
        }
        _ => Slot::Address(relocation.addend() as u64),
    })
}
