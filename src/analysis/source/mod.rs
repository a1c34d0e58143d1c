//! The shape of a function's source, read from its indentation, so that it holds for any language.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::model::profile::SourceLine;

const LONGEST_FUNCTION: u32 = 12_000;
/// Generated and minified code has no shape to read.
const LONGEST_LINE: usize = 400;

const LOOP_WORDS: [&str; 6] = ["for", "while", "loop", "do", "foreach", "until"];
const LOOPING_CALLS: [&str; 26] = [
    ".iter()",
    ".iter_mut()",
    ".into_iter()",
    ".chars()",
    ".char_indices()",
    ".bytes()",
    ".lines()",
    ".windows(",
    ".for_each(",
    ".forEach(",
    ".filter(",
    ".fold(",
    ".reduce(",
    ".position(",
    ".any(",
    ".all(",
    ".sum",
    ".collect",
    ".contains(",
    ".retain(",
    ").map(",
    "std::find",
    "std::count",
    "std::for_each",
    "std::accumulate",
    "_element(",
];

pub type SourceText<'a> = &'a dyn Fn(SourceLine) -> Option<&'a [u8]>;

struct Line<'a> {
    number: u32,
    indent: usize,
    code: Cow<'a, str>,
}

/// How to tell a function's first line.
#[derive(Clone, Copy)]
pub enum Header<'a> {
    Named(&'a str),
    At(u32),
    /// A script's outermost statement stands for a function.
    TopLevel,
}

/// A function's lines of code, from its header on.
pub struct Body<'a>(Vec<Line<'a>>);

fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    let outside_strings = code.split('"').step_by(2);
    let words = outside_strings.flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

fn is_macro(word: &str) -> bool {
    word.len() > 2 && !word.contains(char::is_lowercase)
}

impl<'a> Line<'a> {
    /// `None` past the end of the file. A line without code has an empty `code`.
    fn read(text: SourceText<'a>, at: SourceLine) -> Option<Self> {
        let bytes = text(at)?;
        let blank = bytes.iter().take_while(|byte| matches!(byte, b' ' | b'\t'));
        let indent = blank.fold(0, |column, &byte| if byte == b'\t' { column / 8 * 8 + 8 } else { column + 1 });
        let code = bytes[..bytes.len().min(LONGEST_LINE)].trim_ascii();
        let comment = |pair: &[u8]| pair == b"//" || pair == b"/*" || pair == b"# ";
        let code = code[..code.windows(2).position(comment).unwrap_or(code.len())].trim_ascii();
        let is_label = indent == 0 && code.ends_with(b":") && !code.contains(&b' ');
        let is_aside = is_label || matches!(code, [b'#', ..] | [b'*'] | [b'*', b' ' | b'*' | b'/', ..] | [b'{']);
        Some(Self { number: at.line, indent, code: String::from_utf8_lossy(if is_aside { b"" } else { code }) })
    }

    fn loops(&self) -> bool {
        let looping_macro = |word: &str| ["FOR", "EACH", "LOOP", "REPEAT", "ITER"].iter().any(|it| word.contains(it));
        identifiers(&self.code).any(|word| {
            LOOP_WORDS.contains(&word) || word.contains("for_each") || (is_macro(word) && looping_macro(word))
        }) || LOOPING_CALLS.iter().any(|call| self.code.contains(call))
    }

    /// A macro as a whole statement may hide a loop.
    fn expands_a_statement(&self) -> bool {
        self.code.split(['{', ';']).any(|statement| {
            let name = statement.trim_start().split_once('(').map_or("", |(name, _)| name);
            (is_macro(name) && !name.contains(' ') && !name.contains("ASSERT")) || name == "goto"
        })
    }

    fn declared_name(&self) -> Option<String> {
        let code =
            self.code.strip_prefix("__attribute__").and_then(|it| it.split_once(")) ")).map_or(&*self.code, |it| it.1);
        let before = code.split_once('(')?.0;
        let name = identifiers(before).last().filter(|_| !before.contains(['=', '{', ';']))?;
        self.declares(name).then(|| name.into())
    }

    fn declares(&self, name: &str) -> bool {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let first = identifiers(&self.code).next().unwrap_or_default();
        let is_statement = self.code.ends_with(';') || matches!(first, "if" | "else" | "return" | "match" | "let");
        !is_statement
            && !LOOP_WORDS.contains(&first)
            && self.code.match_indices(name).any(|(at, _)| {
                !self.code[..at].ends_with(|c| is_word(c) || c == '.')
                    && self.code[at + name.len()..].trim_start().starts_with(['(', '<', '='])
            })
    }
}

/// The name of the function that holds a line of C, C++ or Rust, whatever closures lie between.
pub fn function_around(text: SourceText<'_>, inside: SourceLine) -> Option<String> {
    let upwards = (inside.line.saturating_sub(LONGEST_FUNCTION).max(1)..=inside.line).rev();
    let lines = upwards.map_while(|line| Line::read(text, SourceLine { line, ..inside }));
    let (mut outermost, mut found) = (usize::MAX, None);
    for line in lines.filter(|line| !line.code.is_empty() && !line.code.starts_with([')', '}']) && line.code != "where")
    {
        if line.indent < outermost {
            outermost = line.indent;
            if let Some(name) = identifiers(&line.code).skip_while(|word| *word != "fn").nth(1) {
                return Some(name.into());
            }
            // C++ has no nested functions, and a call that is given a lambda looks much like a header.
            found = line.declared_name().or(found);
        }
        if outermost == 0 {
            break;
        }
    }
    found.filter(|name| name != "operator" && !is_macro(name))
}

impl<'a> Body<'a> {
    /// Of the function that holds the line `inside`.
    pub fn around(text: SourceText<'a>, header: Header<'_>, inside: SourceLine) -> Option<Self> {
        let code = |numbers: &mut dyn Iterator<Item = u32>| {
            numbers.map_while(|line| Line::read(text, SourceLine { line, ..inside })).find(|line| !line.code.is_empty())
        };
        let mut upwards = (inside.line.saturating_sub(LONGEST_FUNCTION).max(1)..=inside.line).rev();
        let (mut lines, mut outermost) = (Vec::new(), usize::MAX);
        loop {
            let line = code(&mut upwards)?;
            outermost = outermost.min(line.indent);
            let is_header = match header {
                Header::Named(name) => line.indent == outermost && line.declares(name),
                Header::At(number) => line.number <= number,
                Header::TopLevel => line.indent == 0 && !line.code.starts_with(['}', ')']),
            };
            if !is_header && line.indent == 0 && line.code.starts_with('}') && line.number != inside.line {
                return None;
            }
            lines.push(line);
            if is_header {
                break;
            }
        }
        lines.reverse();
        let mut downwards = inside.line.saturating_add(1)..inside.line.saturating_add(LONGEST_FUNCTION);
        let goes_on = |line: &Line<'_>| line.indent > outermost || line.code.starts_with(')') || line.code == "where";
        lines.extend(std::iter::from_fn(|| code(&mut downwards)).take_while(goes_on));
        Some(Self(lines))
    }

    pub fn length(&self) -> usize {
        self.0.len()
    }

    pub fn may_loop(&self) -> bool {
        self.0.iter().any(|line| line.loops() || line.expands_a_statement())
    }

    /// The line itself, and then the lines that open the blocks around it.
    fn enclosing(&self, number: u32) -> impl Iterator<Item = &Line<'a>> {
        let mut outermost = usize::MAX;
        let before = &self.0[..self.0.partition_point(|line| line.number <= number)];
        before.iter().rev().filter(move |line| {
            let encloses = line.indent < outermost;
            // The `else` of an `if` and the end of a long condition belong to an earlier line of their depth.
            if !line.code.starts_with(['}', ')', '.']) {
                outermost = outermost.min(line.indent);
            }
            encloses
        })
    }

    pub fn loops_around(&self, number: u32) -> usize {
        self.enclosing(number).filter(|line| line.loops()).count()
    }

    /// A chain of iterators on the line itself does not repeat the call that consumes it.
    pub fn repeats_the_line(&self, number: u32) -> bool {
        let is_statement = |line: &Line<'_>| identifiers(&line.code).any(|word| LOOP_WORDS.contains(&word));
        self.enclosing(number)
            .enumerate()
            .any(|(depth, line)| if depth == 0 { is_statement(line) } else { line.loops() })
    }

    pub fn holds(&self, number: u32, text: &str) -> bool {
        self.0.iter().any(|line| line.number == number && line.code.contains(text))
    }

    /// The first line up to `number` that holds one of these.
    pub fn line_with(&self, texts: &[&str], number: u32) -> Option<u32> {
        let lines = self.0.iter().skip(1).take_while(|line| line.number <= number);
        lines.filter(|line| texts.iter().any(|text| line.code.contains(text))).map(|line| line.number).next()
    }

    /// Whether the line calls `callee` with nothing that comes from the function's parameters or from a loop.
    pub fn calls_with_constants(&self, callee: &str, number: u32) -> bool {
        let index = self.0.partition_point(|line| line.number < number);
        let call = self.0.get(index).filter(|line| index > 0 && line.code.ends_with([';', ')']));
        let Some(call) = call.filter(|line| line.code.contains(callee)) else { return false };
        let is_variable = |word: &&str| {
            !is_macro(word) && !matches!(*word, "const" | "char" | "int" | "mut" | "let" | "var" | "new" | "def")
        };
        let mut varying: BTreeSet<&str> = BTreeSet::new();
        for (position, line) in self.0[..index].iter().enumerate() {
            let is_fed = identifiers(&line.code).any(|word| varying.contains(word));
            if position == 0 || line.code.ends_with(',') || line.loops() || is_fed {
                varying.extend(identifiers(&line.code).filter(is_variable));
            }
        }
        let value = call.code.split_once("= ").map_or(&*call.code, |(_, value)| value);
        !call.loops() && identifiers(value).all(|word| !varying.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::profile::FileId;

    fn with_body<T>(source: &str, name: &str, ask: impl Fn(&Body<'_>, u32) -> T) -> T {
        let lines: Vec<&str> = source.lines().collect();
        let line = 1 + lines.iter().position(|line| line.ends_with("HERE")).unwrap() as u32;
        let text = |at: SourceLine| lines.get(at.line as usize - 1).map(|line| line.as_bytes());
        ask(&Body::around(&text, Header::Named(name), SourceLine { file: FileId::at(0), line }).unwrap(), line)
    }

    #[test]
    fn length_and_loops_are_read_in_any_style() {
        for (source, expected) in [
            ("int a;\nint f(int i) { return a; } // HERE\nint g(void) {\n  for (;;);\n}", (1, false, 0)),
            ("void f(void) { SPIN(5); } // HERE", (1, true, 0)),
            ("static int\nf(int n)\n{\n\tfor (;;)\n\t{\n#if A\n\t\tf(1); // HERE\nout:\n\t}\n}\nint b;", (4, true, 1)),
            (
                "impl A {\n    fn f<T>(\n        a: T,\n    ) {\n        while a {}\n        b(); // HERE\n    }\n}",
                (5, true, 0),
            ),
            (
                "def f(a):\n  for x in a:\n    for y in a:\n      if x:\n        g() # HERE\ndef g():\n  pass",
                (5, true, 2),
            ),
            ("fn f() {\n    a.iter()\n        .skip(1)\n        .find(|x| x) // HERE\n}", (4, true, 1)),
            ("fn f() {\n    print(\"wait for it\"); // for now, HERE\n}", (2, false, 0)),
        ] {
            let shape = with_body(source, "f", |body, line| (body.length(), body.may_loop(), body.loops_around(line)));
            assert_eq!(shape, expected, "{source}");
        }
    }

    #[test]
    fn arguments_are_constant_unless_a_parameter_or_a_loop_feeds_them() {
        for (source, expected) in [
            ("int f(char *key) {\n  struct config c;\n  parse(&c, settings); // HERE\n}", true),
            ("fn f(text: &str) {\n  let n = text.parse::<f32>(); // HERE\n}", false),
            ("int f(char *text) {\n  parse(text); // HERE\n}", false),
            ("int f(void) {\n  for (i = 0;; i++) {\n    fill(row, i);\n    parse(row); // HERE\n  }\n}", false),
            ("int f(void) {\n  for (i = 0;; i++)\n    sum += parse(TEXT); // HERE\n}", true),
        ] {
            assert_eq!(
                with_body(source, "f", |body, line| body.calls_with_constants("parse", line)),
                expected,
                "{source}"
            );
        }
    }
}
