//! What does the user's source say of a line: which function and loops is it in, and what does it call?

pub mod body;
mod grammar;
pub mod outline;

use std::cell::RefCell;
use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::model::language::TOP_LEVEL;
use crate::model::profile::{FileId, SourceLine};
use crate::model::text::Text;
use body::Body;
use outline::{Outline, Scope, ScopeKind};

/// The whole of one of the user's own files. `None` for any other.
pub type SourceText<'a> = &'a dyn Fn(FileId) -> Option<&'a Text>;

/// The files of a profile, each parsed when it is first asked about. One in a language without a grammar, or that
/// cannot be parsed quickly, answers as if it were missing.
pub struct SourceCode<'a> {
    paths: Vec<String>,
    pub text: SourceText<'a>,
    outlines: RefCell<FxHashMap<FileId, Vec<Outline>>>,
}

impl<'a> SourceCode<'a> {
    /// `paths` are by file.
    pub fn new(paths: &[String], text: SourceText<'a>) -> Self {
        Self { paths: paths.into(), text, outlines: RefCell::default() }
    }

    fn ask<T>(&self, at: SourceLine, question: impl FnOnce(&Outline) -> Option<T>) -> Option<T> {
        let mut outlines = self.outlines.borrow_mut();
        let parts = outlines.entry(at.file).or_default();
        if !parts.iter().any(|part| part.covers(at.line)) {
            parts.push(Outline::around(&self.paths[at.file.index()], (self.text)(at.file)?, at.line)?);
        }
        question(parts.iter().find(|part| part.covers(at.line))?)
    }

    /// The line, without its comments and the contents of its strings.
    pub fn code(&self, at: SourceLine) -> Option<String> {
        self.ask(at, |outline| Some(outline.code(at.line).into()))
    }

    /// Where a compiler has joined a statement's lines, its source map gives only the first.
    pub fn statement(&self, at: SourceLine) -> RangeInclusive<u32> {
        self.ask(at, |outline| Some(outline.statement(at.line))).unwrap_or(at.line..=at.line)
    }

    /// The innermost function that holds the line, whatever closures lie between.
    pub fn function_around(&self, at: SourceLine) -> Option<Body> {
        let is_named_function = |it: &&Scope| it.kind == ScopeKind::Function && !it.name.is_empty();
        self.ask(at, |outline| Some(Body::of(outline, outline.scopes_around(at.line).find(is_named_function)?)))
    }

    /// Of the method of this name that starts on the line. `None` if that has several.
    pub fn class_of(&self, method: &str, start: SourceLine) -> Option<String> {
        self.ask(start, |outline| {
            let scopes = || outline.scopes_around(start.line);
            scopes().filter(|it| it.name == method).exactly_one().ok()?;
            let class = scopes().filter(|it| it.kind == ScopeKind::Class).exactly_one().ok()?;
            Some(class.name.clone()).filter(|it| !it.is_empty() && it != method)
        })
    }

    /// The function around `inside` that starts at `first_line`, or else has this name. For a script's top level, its
    /// outermost statement stands for a function.
    pub fn function(&self, name: &str, first_line: Option<u32>, inside: SourceLine) -> Option<Body> {
        self.ask(inside, |outline| {
            let find = |test: &dyn Fn(&Scope) -> bool| outline.scopes_around(inside.line).find(|it| test(it));
            let scope = match name {
                TOP_LEVEL => find(&|it| it.kind == ScopeKind::Statement),
                _ => find(&|it| it.kind != ScopeKind::Statement && Some(*it.lines.start()) == first_line)
                    .or_else(|| find(&|it| it.name == name)),
            };
            Some(Body::of(outline, scope?))
        })
    }
}

#[cfg(test)]
mod tests;
