//! One function's source: what it repeats and calls.

use std::collections::BTreeSet;

use super::outline::{Call, Loop, LoopKind, Outline, Scope, is_macro};

pub struct Body {
    pub name: String,
    /// Those with code, by number, from the one with its name on.
    lines: Vec<(u32, String)>,
    loops: Vec<Loop>,
    calls: Vec<Call>,
}

pub fn identifiers(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

impl Body {
    pub(super) fn of(outline: &Outline, Scope { name, lines, .. }: &Scope) -> Self {
        // So that a function is as long in any style of braces.
        let counts = |&(number, code): &(u32, &str)| {
            let is_the_end = number == *lines.end() && code.starts_with('}');
            !(code.is_empty() || code == "{" || code.starts_with('#') || is_the_end)
        };
        let code = lines.clone().map(|number| (number, outline.code(number))).filter(counts);
        // Not a loop that the function is itself written in.
        let is_inside = |it: &&Loop| lines.contains(it.lines.start()) && lines.contains(it.lines.end());
        Self {
            name: name.clone(),
            lines: code.map(|(number, code)| (number, code.into())).collect(),
            loops: outline.loops.iter().filter(is_inside).cloned().collect(),
            calls: outline.calls.iter().filter(|it| lines.contains(&it.line)).cloned().collect(),
        }
    }

    #[cfg(test)]
    pub fn length(&self) -> usize {
        self.lines.len()
    }

    pub fn may_loop(&self) -> bool {
        !self.loops.is_empty()
    }

    pub fn makes_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Its lines after the first, each without comments and the contents of strings.
    pub fn statements(&self) -> impl Iterator<Item = (u32, &str)> {
        self.lines.iter().skip(1).map(|(number, code)| (*number, &**code))
    }

    pub fn code(&self, line: u32) -> &str {
        self.lines.iter().find(|(number, _)| *number == line).map_or("", |(_, code)| code)
    }

    /// The last word of each callee's name.
    pub fn calls_on(&self, line: u32) -> impl Iterator<Item = &str> {
        self.calls.iter().filter(move |call| call.line == line).map(|call| &*call.name)
    }

    fn loops_at(&self, line: u32) -> impl Iterator<Item = &Loop> {
        self.loops.iter().filter(move |it| it.kind != LoopKind::Possible && it.lines.contains(&line))
    }

    /// Those that start on one line count once, as `for x in a.iter()` does.
    pub fn loops_around(&self, line: u32) -> usize {
        self.loops_at(line).map(|it| it.lines.start()).collect::<BTreeSet<_>>().len()
    }

    /// A chain of iterators on the line itself does not repeat the call that consumes it.
    pub fn repeats_the_line(&self, line: u32) -> bool {
        self.loops_at(line).any(|it| it.kind == LoopKind::Statement || *it.lines.start() < line)
    }

    /// Whether the line is in a loop over items, and what it awaits does not depend on what it got in an earlier turn.
    pub fn awaits_each_item(&self, line: u32) -> bool {
        let innermost =
            self.loops_at(line).filter(|it| it.kind == LoopKind::Statement).max_by_key(|it| it.lines.start());
        let Some(Loop { lines, .. }) = innermost else { return false };
        let (head, code) = (self.code(*lines.start()), self.code(line));
        let is_endless = identifiers(head).any(|word| matches!(word, "while" | "do")) || head.contains(";;");
        let (mut results, mut awaited) = (BTreeSet::new(), None);
        for (_, code) in self.lines.iter().filter(|(number, _)| (line..=*lines.end()).contains(number)) {
            let (given, giver) = code.split_once("await ").or(code.split_once('=')).unwrap_or_default();
            let is_fed = awaited.is_none() || identifiers(giver).any(|word| results.contains(word));
            awaited.get_or_insert(giver);
            let names = given.rsplit([')', ':']).next().filter(|_| is_fed).unwrap_or_default();
            // `rows[i] = row` changes `rows`, and not `i`.
            let names = names
                .split_once('[')
                .filter(|(before, _)| before.ends_with(char::is_alphanumeric))
                .map_or(names, |it| it.0);
            results.extend(
                identifiers(names.split('=').next().unwrap_or_default()).filter(|it| !matches!(*it, "self" | "this")),
            );
        }
        let is_stream = code.contains("for await") || code.contains("async for");
        let is_chained = identifiers(awaited.unwrap_or_default()).any(|word| results.contains(word));
        identifiers(code).any(|word| word == "await") && !is_endless && !is_stream && !is_chained
    }

    /// Whether the line calls `callee` with nothing that comes from the function's parameters or from a loop.
    pub fn calls_with_constants(&self, callee: &str, line: u32) -> bool {
        let (call, before) = (self.code(line), &self.lines[..self.lines.partition_point(|it| it.0 < line)]);
        let starts_a_loop = |line: u32| self.loops_at(line).any(|it| *it.lines.start() == line);
        if before.is_empty() || !call.ends_with([';', ')']) || !call.contains(callee) || starts_a_loop(line) {
            return false;
        }
        let is_variable = |word: &&str| {
            !is_macro(word) && !matches!(*word, "const" | "char" | "int" | "mut" | "let" | "var" | "new" | "def")
        };
        let mut varying: BTreeSet<&str> = BTreeSet::new();
        for (position, (number, code)) in before.iter().enumerate() {
            let is_fed = identifiers(code).any(|word| varying.contains(word));
            if position == 0 || code.ends_with(',') || starts_a_loop(*number) || is_fed {
                varying.extend(identifiers(code).filter(is_variable));
            }
        }
        identifiers(call.split_once("= ").map_or(call, |(_, value)| value)).all(|word| !varying.contains(word))
    }
}
