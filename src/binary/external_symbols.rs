//! Names for code that is in no file we can read: the kernel's and a JIT's.

use std::collections::BTreeSet;
use std::ops::Range;
use std::thread::JoinHandle;

use super::catalog::Origin;
use super::symbols::{Symbol, SymbolTable};

/// The running kernel's functions.
#[derive(Default)]
pub struct KernelSymbols {
    /// All names, one after the other.
    names: String,
    functions: Vec<KernelFunction>,
}

struct KernelFunction {
    address: u64,
    name: Range<usize>,
    is_in_module: bool,
}

impl KernelSymbols {
    /// The kernel is slow to list them, so that goes on beside the reading of a capture.
    pub fn start_loading() -> JoinHandle<Self> {
        std::thread::spawn(|| {
            let mut symbols = Self::default();
            for line in std::fs::read_to_string("/proc/kallsyms").unwrap_or_default().lines() {
                let Some((address, "t" | "T" | "w" | "W", name)) = kallsyms_line(line) else { continue };
                let place = symbols.names.len()..symbols.names.len() + name.len();
                symbols.names += name;
                symbols.functions.push(KernelFunction { address, name: place, is_in_module: line.ends_with(']') });
            }
            symbols
        })
    }

    pub fn were_seen_by(origin: &Origin) -> bool {
        let is_running = |id: &Vec<u8>| {
            std::fs::read("/sys/kernel/notes").is_ok_and(|notes| memchr::memmem::find(&notes, id).is_some())
        };
        origin.kernel_build_id.as_ref().map_or(origin.is_this_machine, is_running)
    }

    /// At the addresses that they had in the capture.
    pub fn table(&self, origin: &Origin) -> SymbolTable<'_> {
        let name = |function: &KernelFunction| &self.names[function.name.clone()];
        let shift = origin.kernel_anchor.as_ref().and_then(|(anchor, then)| {
            let now = self.functions.iter().find(|it| name(it) == anchor)?.address;
            // Users without the right see every address as zero.
            (now != 0 && *then != 0).then(|| then.wrapping_sub(now))
        });
        let symbol = |function: &KernelFunction| {
            // Modules load anywhere, so their names hold only within one boot.
            let start = function.address.wrapping_add(shift.filter(|&shift| shift == 0 || !function.is_in_module)?);
            // No sizes are given. The next symbol ends each, and this bounds the last before a gap.
            Some(Symbol { range: start..start.saturating_add(1 << 17), name: name(function) })
        };
        SymbolTable::from_list(self.functions.iter().filter_map(symbol).collect())
    }
}

/// `ffffffff81000000 T _text`
fn kallsyms_line(line: &str) -> Option<(u64, &str, &str)> {
    let mut words = line.split_ascii_whitespace();
    Some((u64::from_str_radix(words.next()?, 16).ok()?, words.next()?, words.next()?))
}

/// From `perf-PID.map`: `7f3a10001000 1a0 LazyCompile:*render app.js:12`
pub fn jit_symbols(text: &str) -> Vec<Symbol<'_>> {
    let number = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let symbols = text.lines().filter_map(|line| {
        let mut words = line.splitn(3, ' ');
        let start = number(words.next()?)?;
        Some(Symbol { range: start..start.checked_add(number(words.next()?)?)?, name: words.next()? })
    });
    symbols.collect()
}

/// The functions that a JIT's log has at one address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tenants<'a> {
    pub last: Option<&'a str>,
    /// One of another name, that had the memory before.
    pub earlier: Option<&'a str>,
}

/// For each of the sorted `addresses`. `log` is oldest first, and its ranges may overlap in any way.
pub fn tenants<'a>(log: &[Symbol<'a>], addresses: &[u64]) -> Vec<Tenants<'a>> {
    let mut found = vec![Tenants::default(); addresses.len()];
    let mut open: BTreeSet<usize> = (0..addresses.len()).collect();
    for symbol in log.iter().rev() {
        let [first, end] = [symbol.range.start, symbol.range.end].map(|at| addresses.partition_point(|&it| it < at));
        for index in open.range(first..end.max(first)).copied().collect::<Vec<_>>() {
            if *found[index].last.get_or_insert(symbol.name) != symbol.name {
                found[index].earlier = Some(symbol.name);
                open.remove(&index);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_entry_over_an_address_names_it_wherever_it_starts() {
        let log = jit_symbols("120 10 dead\n100 80 wide\n100 80 wide\n140 10 inner\n");
        let found = tenants(&log, &[0x110, 0x125, 0x135, 0x145, 0x160, 0x180]);
        let names: Vec<_> = found.iter().map(|it| [it.last, it.earlier].map(Option::unwrap_or_default)).collect();
        assert_eq!(names, [["wide", ""], ["wide", "dead"], ["wide", ""], ["inner", "wide"], ["wide", ""], ["", ""]]);
    }
}
