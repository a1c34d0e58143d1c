//! The functions, loops and calls of a source file by line, as tree-sitter parses it.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::time::{Duration, Instant};

use memchr::memmem;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser};

use super::grammar::{self, Role, name_in, role};
use crate::model::text::Text;
use crate::process::threads::own_cpu_time;

/// Of a larger file, only the definitions that are asked about are parsed.
const LARGEST_WHOLE: usize = 64 << 10;
/// A tree takes many times the memory of its text.
const LARGEST_PART: usize = 1 << 20;
/// In CPU time, so that a busy machine gives the same advice. Recovering from errors can be quadratic in the text.
const LONGEST_PARSE: Duration = Duration::from_secs(2);
/// Generated and minified code has no shape to read.
const LONGEST_LINE: usize = 400;
/// In tokens, from a keyword to its block.
const LONGEST_HEADER: usize = 200;

/// Methods of the standard libraries that go through a collection.
const LOOPING_METHODS: &str = "iter iter_mut into_iter chars char_indices bytes lines windows forEach filter fold reduce \
    position any all sum collect contains retain";

#[derive(Clone, Copy, PartialEq)]
pub enum ScopeKind {
    Function,
    Class,
    /// One at the top of the file.
    Statement,
}

pub struct Scope {
    pub kind: ScopeKind,
    /// Empty if it has none.
    pub name: String,
    /// From the line of its name on.
    pub lines: RangeInclusive<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LoopKind {
    /// Also a comprehension.
    Statement,
    /// A chain of calls that goes through a collection, or a macro that is named like a loop.
    Call,
    /// A `goto` backwards, or any other macro as a whole statement, may hide one.
    Possible,
}

#[derive(Clone)]
pub struct Loop {
    pub kind: LoopKind,
    pub lines: RangeInclusive<u32>,
}

#[derive(Clone)]
pub struct Call {
    /// The last word of the callee's name, and the line that it is on.
    pub name: String,
    pub line: u32,
}

/// Of a whole file, or of a part of it. In each list, what encloses comes before what it encloses.
#[derive(Default)]
pub struct Outline {
    /// The file's lines before this part.
    skipped: u32,
    line_count: u32,
    code: Vec<String>,
    scopes: Vec<Scope>,
    /// Those of several lines.
    statements: Vec<RangeInclusive<u32>>,
    pub(super) loops: Vec<Loop>,
    pub(super) calls: Vec<Call>,
}

pub fn is_macro(word: &str) -> bool {
    word.len() > 2 && !word.contains(char::is_lowercase)
}

fn is_looping_macro(word: &str) -> bool {
    let says_so = || ["FOR", "EACH", "LOOP", "REPEAT", "ITER"].iter().any(|it| word.replace("FORMAT", "").contains(it));
    word.contains("for_each") || word == "foreach" || (is_macro(word) && says_so())
}

/// `before` is the text up to the callee's name.
fn is_looping_call(before: &str, name: &str) -> bool {
    let is_algorithm = || ["find", "count", "accumulate"].iter().any(|it| name.starts_with(it));
    (before.ends_with('.') && LOOPING_METHODS.split(' ').any(|it| it == name))
        || (before.ends_with(").") && name == "map")
        || (before.ends_with("std::") && is_algorithm())
        || name.ends_with("_element")
        || is_looping_macro(name)
}

/// From one brace that closes a definition at the start of a line to the end of the next one's line.
fn part_around(text: &Text, line: u32) -> Option<Range<usize>> {
    let start = text.span_of(line)?.start.saturating_sub(1);
    let end_of_line = |at: usize| memchr::memchr(b'\n', &text[at + 1..]).map_or(text.len(), |end| at + end + 2);
    let before = memmem::rfind(&text[..start], b"\n}").map_or(0, end_of_line);
    Some(before..memmem::find(&text[start..], b"\n}").map_or(text.len(), |at| end_of_line(start + at)))
}

impl Outline {
    /// Of as much of the file as it takes to know about `line`.
    pub(super) fn around(path: &str, text: &Text, line: u32) -> Option<Self> {
        text.span_of(line).filter(|it| !it.is_empty())?;
        // A script without an extension names its interpreter.
        let script = text.strip_prefix(b"#!").and_then(|it| it.split(|&byte| byte == b'\n').next()).unwrap_or_default();
        let interpreters = [("python", ".py"), ("node", ".js")];
        let path =
            interpreters.iter().find(|it| memmem::find(script, it.0.as_bytes()).is_some()).map_or(path, |it| it.1);
        let is_whole = text.len() <= LARGEST_WHOLE || path.ends_with(".py");
        let part = if is_whole { 0..text.len() } else { part_around(text, line)? };
        let skipped = text.lines_before(part.start);
        Some(Self::parse(&grammar::of_file(path)?, &text[part], skipped))
    }

    pub fn of_python(text: &[u8]) -> Self {
        Self::parse(&tree_sitter_python::LANGUAGE.into(), text, 0)
    }

    /// Empty if the text is too large, is a large minified one, or takes too long.
    fn parse(grammar: &Language, text: &[u8], skipped: u32) -> Self {
        let line_count = text.split_inclusive(|&byte| byte == b'\n').count() as u32;
        let empty = || Self { skipped, line_count, ..Self::default() };
        if text.len() > LARGEST_PART || text.len() > LARGEST_WHOLE.max(LONGEST_LINE * line_count as usize) {
            return empty();
        }
        let text = String::from_utf8_lossy(text);
        Reader { text: &text, code: text.as_bytes().into(), chain_end: None, outline: empty() }
            .read(grammar)
            .unwrap_or_else(empty)
    }

    pub(super) fn covers(&self, line: u32) -> bool {
        line > self.skipped && line - self.skipped <= self.line_count
    }

    /// Without indentation and comments, and with quotes for the contents of strings.
    pub(super) fn code(&self, line: u32) -> &str {
        line.checked_sub(self.skipped + 1).and_then(|index| self.code.get(index as usize)).map_or("", String::as_str)
    }

    /// The lines of the statement that starts on this one. One that holds a function counts as this line alone.
    pub(super) fn statement(&self, line: u32) -> RangeInclusive<u32> {
        let is_plain = |lines: &&RangeInclusive<u32>| {
            !self.scopes.iter().any(|it| it.kind != ScopeKind::Statement && lines.contains(it.lines.start()))
        };
        self.statements.iter().find(|it| *it.start() == line).filter(is_plain).cloned().unwrap_or(line..=line)
    }

    /// Innermost first.
    pub fn scopes_around(&self, line: u32) -> impl Iterator<Item = &Scope> {
        self.scopes.iter().rev().filter(move |scope| scope.lines.contains(&line))
    }
}

struct Reader<'a> {
    text: &'a str,
    /// The text, with what has been blanked so far.
    code: Vec<u8>,
    /// Where the chain of calls ends that was last noted as a loop.
    chain_end: Option<usize>,
    outline: Outline,
}

impl<'a> Reader<'a> {
    fn read(mut self, grammar: &Language) -> Option<Outline> {
        let (mut parser, deadline) = (Parser::new(), Instant::now() + LONGEST_PARSE);
        parser.set_language(grammar).ok()?;
        let cpu_deadline = own_cpu_time() + LONGEST_PARSE;
        // The first clock is the cheaper one to read.
        let is_late = || Instant::now() > deadline && own_cpu_time() > cpu_deadline;
        let mut progress = |_: &ParseState| if is_late() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut from = |offset: usize, _| self.text.as_bytes().get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut from, None, Some(options))?;
        let (mut cursor, mut ancestors) = (tree.walk(), Vec::new());
        while !is_late() {
            let node = cursor.node();
            self.note(node, &ancestors);
            if cursor.goto_first_child() {
                ancestors.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                ancestors.pop();
                if !cursor.goto_parent() {
                    let clipped = |line: &[u8]| String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]).into();
                    let code = self.code.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).map(clipped).collect();
                    return Some(Outline { code, ..self.outline });
                }
            }
        }
        None
    }

    fn text_of(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    fn lines(&self, first: Node<'_>, last: Node<'_>) -> RangeInclusive<u32> {
        let number = |row: usize| self.outline.skipped + row as u32 + 1;
        number(first.start_position().row)..=number(last.end_position().row)
    }

    fn add_loop(&mut self, kind: LoopKind, first: Node<'_>, last: Node<'_>) {
        self.outline.loops.push(Loop { kind, lines: self.lines(first, last) });
    }

    fn add_scope(&mut self, kind: ScopeKind, name: Option<Node<'_>>, first: Node<'_>, last: Node<'_>) {
        let lines = self.lines(name.unwrap_or(first), last);
        self.outline.scopes.push(Scope {
            kind,
            name: name.map_or("", |it| self.text_of(it.byte_range())).into(),
            lines,
        });
    }

    fn blank(&mut self, node: Node<'_>, with: u8) {
        let bytes = self.code.get_mut(node.byte_range()).unwrap_or_default();
        bytes.iter_mut().filter(|byte| !byte.is_ascii_whitespace()).for_each(|byte| *byte = with);
    }

    fn note(&mut self, node: Node<'_>, ancestors: &[Node<'_>]) {
        let Some(&parent) = ancestors.last() else { return };
        if ancestors.len() == 1 {
            self.add_scope(ScopeKind::Statement, None, node, node);
        }
        let is_simple = ["return_statement", "expression_statement", "lexical_declaration", "variable_declaration"];
        if node.start_position().row < node.end_position().row && is_simple.contains(&node.kind()) {
            self.outline.statements.push(self.lines(node, node));
        }
        let is_called = || self.text_of(node.end_byte()..self.text.len()).trim_start_matches(' ').starts_with('(');
        match role(node) {
            Role::Comment => self.blank(node, b' '),
            Role::Text => self.blank(node, b'"'),
            _ if node.start_position().column > LONGEST_LINE => {}
            Role::Function => self.note_scope(ScopeKind::Function, node, parent),
            Role::Class => self.note_scope(ScopeKind::Class, node, parent),
            Role::Loop => self.add_loop(LoopKind::Statement, node, node),
            Role::Goto if self.goes_back(node, ancestors) => self.add_loop(LoopKind::Possible, node, node),
            Role::Call => name_in(node).into_iter().for_each(|name| self.note_call(name, node, ancestors)),
            Role::Identifier if parent.kind() == "token_tree" && is_called() => self.note_call(node, node, &[]),
            Role::Identifier if is_called() && is_looping_macro(self.text_of(node.byte_range())) => {
                self.note_looping_macro(node, ancestors)
            }
            _ if role(parent) == Role::Tokens && ["for", "while", "loop", "fn"].contains(&node.kind()) => {
                self.note_keyword(node)
            }
            _ => {}
        }
    }

    fn goes_back(&self, goto: Node<'_>, ancestors: &[Node<'_>]) -> bool {
        let start = ancestors.iter().rfind(|it| role(**it) == Role::Function).map_or(0, Node::start_byte);
        let label = goto.named_child(0).map_or("", |it| self.text_of(it.byte_range()));
        self.text_of(start..goto.start_byte()).contains(&format!("{label}:"))
    }

    /// Among bare tokens, a loop or a function of Rust's ends with the next block.
    fn note_keyword(&mut self, keyword: Node<'_>) {
        let mut rest = std::iter::successors(keyword.next_sibling(), Node::next_sibling).take(LONGEST_HEADER);
        let name = rest.clone().next().filter(|it| role(*it) == Role::Identifier);
        let last = rest.find(|it| self.text_of(it.byte_range()).starts_with(['{', ';'])).unwrap_or(keyword);
        match keyword.kind() {
            "fn" => self.add_scope(ScopeKind::Function, name, keyword, last),
            _ => self.add_loop(LoopKind::Statement, keyword, last),
        }
    }

    fn note_scope(&mut self, kind: ScopeKind, node: Node<'_>, parent: Node<'_>) {
        let name = name_in(node).or_else(|| name_in(parent).filter(|_| parent.kind() == "variable_declarator"));
        // To the grammar of C, a macro with a block after it is a function.
        let first_word = self.text_of(node.byte_range()).split(['(', ' ', '\n']).next().unwrap_or_default();
        if parent.kind() != "compound_statement" || !is_looping_macro(first_word) {
            self.add_scope(kind, name, node, node);
        }
    }

    fn note_call(&mut self, name: Node<'_>, call: Node<'_>, ancestors: &[Node<'_>]) {
        let word = self.text_of(name.byte_range());
        if name.child_count() > 0 {
            return;
        }
        self.outline.calls.push(Call { name: word.into(), line: *self.lines(name, name).start() });
        let is_statement = || ancestors.last().is_some_and(|it| it.kind() == "expression_statement");
        if is_looping_call(self.text_of(0..name.start_byte()), word) {
            let is_in_chain = |it: &&Node<'_>| matches!(role(**it), Role::Call | Role::Member);
            let chain = *ancestors.iter().rev().take_while(is_in_chain).last().unwrap_or(&call);
            // A chain is one loop, from the first such call on. The later ones have been noted before it.
            if self.chain_end.replace(chain.end_byte()) == Some(chain.end_byte()) {
                self.outline.loops.pop();
            }
            self.add_loop(LoopKind::Call, name, chain);
        } else if is_statement() && is_macro(word) && !word.contains("ASSERT") {
            self.add_loop(LoopKind::Possible, call, call);
        }
    }

    /// One like `list_for_each(item, list)`, which repeats the statement after it.
    fn note_looping_macro(&mut self, name: Node<'_>, ancestors: &[Node<'_>]) {
        let starts_with_it = |it: &&Node<'_>| it.start_byte() == name.start_byte() && it.kind() != "block";
        let Some(&statement) = ancestors[1..].iter().rev().take_while(starts_with_it).last() else { return };
        let is_block_of_c = ancestors.iter().rev().any(|it| it.kind() == "compound_statement");
        let is_unfinished = self.text_of(statement.byte_range()).trim_end().ends_with(')');
        if is_block_of_c {
            let last = statement.next_named_sibling().filter(|_| is_unfinished).unwrap_or(statement);
            self.add_loop(LoopKind::Statement, statement, last);
        }
    }
}
