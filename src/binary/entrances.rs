//! The instructions that run exactly once for each call of a function as it is written. Doubt means none.

use std::collections::BTreeSet;
use std::ops::Range;

use super::derived::{host_of_closure, suffix_of_orphan};
use super::dwarf::{Lines, Sections};
use super::shipped::Binary;
use super::symbols::SymbolTable;
use super::{decode, folding, go, names};
use crate::model::code::{Flow, Instruction};

/// The suffixes of a whole copy of a function, and those of code that only the function itself enters.
const COPIES: [&str; 7] = ["constprop", "isra", "lto_priv", "llvm", "localalias", "specialized", "__uniq"];
const INNER_PARTS: [&str; 4] = ["cold", "_omp_fn", "omp_outlined", "omp_outlined_debug__"];

/// The reasons complete "The function ...".
pub const INLINED: &str = "is inlined";
pub const UNNAMED: &str = "has no symbol";
const SPLIT: &str = "was split into parts by the compiler";
const CLOSURE: &str = "is a closure or a part of another";
const AMBIGUOUS: &str = "cannot be told from another of its name";
const FOLDED: &str = "shares its code with another";
const REENTERED: &str = "jumps back to its own start";

/// The code of one symbol.
struct Piece {
    range: Range<u64>,
    symbol: String,
    is_go: bool,
}

impl Piece {
    fn has_suffix(&self, test: impl Fn(&str) -> bool) -> bool {
        !self.is_go && names::of_symbol(&self.symbol).short.split('.').skip(1).any(test)
    }
}

/// Without arguments, and without the suffixes of copies and parts.
fn written_name(symbol: &str, is_go: bool) -> String {
    let name = names::plain_method(&if is_go { symbol.into() } else { names::of_symbol(symbol).short });
    if is_go { name } else { name.split('.').next().unwrap_or_default().into() }
}

/// For the function that starts at each of `starts`: one address in each of its instances, or why it has none.
/// `seen_inlined` adds to the functions that the debug information shows to be inlined.
pub fn of(binary: &Binary, starts: &[u64], seen_inlined: BTreeSet<String>) -> Vec<Result<Vec<u64>, &'static str>> {
    let (go, sections) = (go::Table::of(&binary.elf), Sections::load(binary));
    let in_go = go.iter().flat_map(|table| {
        table.functions().filter_map(|it| Some(Piece { symbol: table.name(&it)?, range: it.range, is_go: true }))
    });
    let symbols = SymbolTable::of(binary);
    let others = symbols.iter().filter(|it| go.as_ref().is_none_or(|table| table.find(it.range.start).is_none()));
    let others = others.map(|it| Piece { range: it.range.clone(), symbol: it.name.into(), is_go: false });
    let pieces = in_go.chain(others).collect();
    let inlined = sections.iter().flat_map(Sections::inlined_functions).chain(seen_inlined).collect();
    let program = Program { binary, pieces, inlined, lines: sections.as_ref().and_then(Sections::lines), go };
    starts.iter().map(|&start| program.entrances(start)).collect()
}

struct Program<'a> {
    binary: &'a Binary,
    pieces: Vec<Piece>,
    inlined: Vec<String>,
    lines: Option<Lines<'a>>,
    go: Option<go::Table>,
}

impl Program<'_> {
    fn entrances(&self, start: u64) -> Result<Vec<u64>, &'static str> {
        let (instances, parts) = self.instances_and_parts(start)?;
        let code = |piece: &Piece| decode::instructions(&self.binary.elf, &piece.range);
        let entrance = |instance: &&Piece| {
            let (start, own) = (instance.range.start, code(instance));
            let (entrance, retry) = self.past_stack_check(&own).map_or((start, None), |it| (it.0, Some(it.1)));
            let mut steps = own.iter().cloned().chain(parts.iter().flat_map(|part| code(part)));
            // Another instance that leads here may be a mere wrapper of this one.
            let mut others = instances.iter().filter(|it| it.range.start != start).flat_map(|it| code(it));
            if steps.any(|it| {
                Some(it.address) != retry && it.flow.target().is_some_and(|to| (start..=entrance).contains(&to))
            }) {
                Err(REENTERED)
            } else if own.is_empty()
                || others.any(|it| it.flow == Flow::Call(Some(start)) || it.flow.target() == Some(start))
            {
                Err(AMBIGUOUS)
            } else if !instance.is_go && folding::names_at(self.binary, start).len() > 1 {
                Err(FOLDED)
            } else {
                Ok(entrance)
            }
        };
        instances.iter().map(entrance).collect()
    }

    fn instances_and_parts(&self, start: u64) -> Result<(Vec<&Piece>, Vec<&Piece>), &'static str> {
        let own = self.pieces.iter().find(|piece| piece.range.start == start).ok_or(UNNAMED)?;
        let name = written_name(&own.symbol, own.is_go);
        // Results show these under the name of the function that they are written in, which has other calls.
        let is_part = |piece: &Piece| piece.has_suffix(|it| INNER_PARTS.contains(&it));
        if is_part(own) || name.is_empty() || host_of_closure(&name) != name || suffix_of_orphan(&name).is_some() {
            return Err(CLOSURE);
        }
        // Any mangling keeps this word, and to demangle every symbol is slow.
        let is_word = |it: &&str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let word = name.rsplit([':', '.']).find(is_word).unwrap_or_default();
        let is_named_so = |symbol: &str| symbol.contains(word) && written_name(symbol, own.is_go) == name;
        // Debug information may have the bare name of a function that is local to its file.
        let bare = name.rsplit("::").next();
        if self.inlined.iter().any(|it| is_named_so(it) || it.split('<').next() == bare) {
            return Err(INLINED);
        }
        let place = self.first_line(own);
        let namesakes = self.pieces.iter().filter(|piece| is_named_so(&piece.symbol));
        let in_its_file =
            namesakes.filter(|it| self.first_line(it).zip(place.as_ref()).is_none_or(|(a, b)| a.0 == b.0));
        let (parts, instances): (Vec<_>, Vec<_>) = in_its_file.partition(|piece| is_part(piece));
        let is_whole = |piece: &&Piece| !piece.has_suffix(|it| !COPIES.contains(&it) && it.parse::<u128>().is_err());
        if !instances.iter().all(is_whole) {
            return Err(SPLIT);
        }
        if instances.iter().all(|it| it.range == own.range || self.are_one_function(own, it)) {
            Ok((instances, parts))
        } else {
            Err(AMBIGUOUS)
        }
    }

    /// Of two namesakes in one file, which may also be overloads, or a constructor's variants that call each other.
    fn are_one_function(&self, a: &Piece, b: &Piece) -> bool {
        let Some((line, other)) = self.first_line(a).zip(self.first_line(b)) else { return false };
        let [full, other_full] = [a, b].map(|it| names::of_symbol(&it.symbol).full);
        let is_copy =
            [a, b].iter().any(|it| it.has_suffix(|_| true)) && a.symbol.split('.').next() == b.symbol.split('.').next();
        is_copy || (line == other && (a.is_go || full != other_full || !full.ends_with(')')))
    }

    fn first_line(&self, piece: &Piece) -> Option<(String, u32)> {
        let start = piece.range.start;
        match self.go.as_ref().filter(|_| piece.is_go) {
            Some(table) => {
                table.frames(&self.binary.elf, &table.find(start)?, start).pop().map(|it| (it.file, it.line))
            }
            None => self.lines.as_ref()?.frames(start).pop()?.source.map(|(file, line)| (names::tidy_path(file), line)),
        }
    }

    /// A Go function starts again once its stack has grown, or it was preempted. This gives the first address after
    /// its check for that, and the address of the jump back.
    fn past_stack_check(&self, code: &[Instruction]) -> Option<(u64, u64)> {
        let table = self.go.as_ref()?;
        let detour = code.iter().find_map(|it| it.flow.target())?;
        let mut turns = code.iter().filter(|it| it.address >= detour && it.flow != Flow::Next);
        let (Flow::Call(Some(callee)), retry) = (turns.next()?.flow, turns.next()?) else { return None };
        let check = code.iter().rfind(|it| it.flow == Flow::Branch(detour))?;
        let grows = table.name(&table.find(callee)?)?.starts_with("runtime.morestack");
        grows.then_some((check.address + u64::from(check.size), retry.address))
    }
}
