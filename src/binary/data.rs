//! A binary's data, as it is once loaded at the addresses that it states.

use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use rustc_hash::FxHashMap;

use super::elf::Elf;

pub struct Data<'a> {
    pub elf: &'a Elf,
    object: Option<object::File<'a>>,
    relocated: FxHashMap<u64, u64>,
}

impl<'a> Data<'a> {
    pub fn of(elf: &'a Elf) -> Self {
        let object = elf.object();
        let relocations = object.iter().filter_map(|object| object.dynamic_relocations()).flatten();
        let relative =
            relocations.filter(|(_, it)| it.target() == RelocationTarget::Absolute && !it.has_implicit_addend());
        let relocated = relative.map(|(address, it)| (address, it.addend() as u64)).collect();
        Self { elf, object, relocated }
    }

    /// The variable that holds an address, and how far into it that lies.
    pub fn variable_at(&self, address: u64) -> Option<(&'a str, u64)> {
        let holds = |it: &object::Symbol<'a, '_>| {
            it.kind() == SymbolKind::Data && address.wrapping_sub(it.address()) < it.size()
        };
        let symbol = self.object.as_ref()?.symbols().find(holds)?;
        Some((symbol.name().ok()?, address.wrapping_sub(symbol.address())))
    }

    /// `None` unless all of it is in the file.
    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        let section = self.object.as_ref()?.section_by_name(name)?;
        Some(section.address()..section.address().checked_add(section.size())?).filter(|it| self.elf.code(it).is_some())
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.relocated.get(&address).copied().or_else(|| self.elf.array(address).map(u64::from_le_bytes))
    }
}
