//! A running Go program of the user's, on x86-64.

use std::fs::{self, File};

use crate::binary::elf::Elf;
use crate::binary::go::{Table, is_go_program};
use crate::model::code::Arch;
use crate::model::ownership::is_go_toolchain;

const ENTRY_IN_AUXV: u64 = 9;

pub struct GoProcess {
    pub elf: Elf,
    pub table: Table,
    /// From an address in the file to one in the process.
    pub bias: u64,
}

impl GoProcess {
    pub fn open(pid: u32) -> Option<Self> {
        let link = format!("/proc/{pid}/exe");
        (is_go_program(&File::open(&link).ok()?) && !is_go_toolchain(fs::read_link(&link).ok()?.to_str()?))
            .then_some(())?;
        let elf = Elf::open(link.as_ref()).ok().filter(|elf| elf.arch == Some(Arch::X86_64))?;
        let (table, auxv) = (Table::of(&elf)?, words_of(&fs::read(format!("/proc/{pid}/auxv")).ok()?));
        let bias = auxv.as_chunks::<2>().0.iter().find(|[key, _]| *key == ENTRY_IN_AUXV)?[1].wrapping_sub(elf.entry);
        Some(Self { elf, table, bias })
    }
}

pub fn words_of(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}
