//! Stack frames as Valgrind's memory tools give them, renamed where it could not read a binary and we can.

use rustc_hash::FxHashMap;

use super::frames::{Frames, Renaming};
use crate::binary::catalog::{Image, Origin, Search};
use crate::binary::source_frames;
use crate::model::ownership::{is_foreign, is_language_runtime};
use crate::model::profile::LocationId;

/// A binary in a process that ran under Valgrind.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub path: String,
    /// Where its code began, and how far that is from the address that it states.
    pub start: u64,
    pub bias: u64,
    /// Valgrind has complained of its debug information.
    pub is_misread: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Described<'a> {
    pub address: Option<u64>,
    pub object: &'a str,
    pub function: &'a str,
    pub file: &'a str,
    pub line: u32,
}

impl<'a> Described<'a> {
    /// `0x1091A5: grow(int) (/p/app.cpp:12)`, `0x48407B4: malloc (in /usr/lib/libc.so.6)` or `0x0: ???`. Rust's dhat
    /// crate adds a column.
    pub fn parse(text: &'a str) -> Self {
        let numbered = text.split_once(": ").filter(|(address, _)| address.starts_with("0x"));
        let (address, function) = numbered.map_or((None, text), |(address, rest)| (Self::address(address), rest));
        // A folder's name may hold brackets too.
        let split = function.strip_suffix(')').and_then(|rest| {
            let start = rest.find(" (in /").or(rest.find(" (/")).or(rest.rfind(" ("))?;
            Some((&rest[..start], &rest[start + 2..]))
        });
        let last_number = |text: &'a str| text.rsplit_once(':').and_then(|(rest, it)| Some((rest, it.parse().ok()?)));
        let bare = Self { address, function, ..Self::default() };
        let Some((function, place)) = split else { return bare };
        match (place.strip_prefix("in "), last_number(place).map(|it| last_number(it.0).unwrap_or(it))) {
            (Some(object), _) => Self { object, function, ..bare },
            (_, Some((file, line))) => Self { function, file, line, ..bare },
            _ => bare,
        }
    }

    pub fn address(text: &str) -> Option<u64> {
        u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
    }
}

impl Frames {
    /// What stands for one of Valgrind's frames, innermost first.
    pub fn of_valgrind(&mut self, frame: Described<'_>) -> Vec<LocationId> {
        let Described { address, object, function, file, line } = frame;
        match (&mut self.renaming, address) {
            (Renaming::Noting(seen), Some(address)) => {
                let is_poor = file.is_empty() || function == "UnknownInlinedFun";
                seen.entry(address).or_insert_with(|| ((function.into(), line), false)).1 |= is_poor;
                return Vec::new();
            }
            (Renaming::Replacing(ours), Some(address)) => {
                if let Some((innermost, frames)) = ours.get(&address) {
                    // Valgrind repeats an address for each inlined call that it knows, and ours hold them all.
                    return if (&*innermost.0, innermost.1) == (function, line) { frames.clone() } else { Vec::new() };
                }
            }
            _ => {}
        }
        vec![self.location(object, function, file, line)]
    }

    /// Has `read` read a capture of a process that had these binaries: once for its addresses, and once in earnest.
    pub fn with_own_symbols<T>(&mut self, loaded: &[Loaded], origin: &Origin, read: impl Fn(&mut Self) -> T) -> T {
        let mut trial = Self::default();
        trial.renaming = Renaming::Noting(Default::default());
        read(&mut trial);
        let Renaming::Noting(seen) = trial.renaming else { return read(self) };
        let holder = |address: u64| loaded.iter().filter(|it| it.start <= address).max_by_key(|it| it.start);
        let mut is_poor: FxHashMap<u64, bool> = FxHashMap::default();
        for (&address, (_, lacks_something)) in &seen {
            if let Some(it) = holder(address).filter(|it| !is_language_runtime(&it.path)) {
                let is_misread =
                    || it.is_misread || (!is_foreign(&it.path) && source_frames::has_split_dwarf(&it.path));
                *is_poor.entry(it.start).or_insert_with(is_misread) |= lacks_something;
            }
        }
        let mut ours = FxHashMap::default();
        for Loaded { path, start, bias, .. } in loaded.iter().filter(|it| is_poor.get(&it.start) == Some(&true)) {
            let Ok(binary) = Search::default().find(&Image { path: path.clone(), ..Image::default() }, origin) else {
                continue;
            };
            let here = || seen.iter().filter(|(at, _)| holder(**at).is_some_and(|it| it.start == *start));
            let named = source_frames::at(&binary, here().map(|(at, _)| at.wrapping_sub(*bias)), true);
            for ((&address, (innermost, _)), calls) in here().zip(named) {
                // Valgrind may have found a debug file that we have not.
                if calls.iter().any(|it| {
                    it.line > 0 || (innermost.0.is_empty() || innermost.0 == "???") && !it.function.is_empty()
                }) {
                    let frames = calls.iter().map(|it| self.location(path, &it.function, &it.file, it.line)).collect();
                    ours.insert(address, (innermost.clone(), frames));
                }
            }
        }
        self.renaming = Renaming::Replacing(ours);
        let outcome = read(self);
        self.renaming = Renaming::Off;
        outcome
    }
}
