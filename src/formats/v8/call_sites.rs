//! Finds the line of a call in the caller's source. V8 tells the lines of a function's own time, but not of its calls.

use std::ops::Range;

use regex::bytes::regex;

const PATTERN_METHODS: [&str; 7] = [".test(", ".exec(", ".match(", ".matchAll(", ".replace", ".split(", ".search("];
/// Their methods have no frames.
const GLOBALS: [&str; 7] = ["Math", "Date", "Array", "Object", "JSON", "String", "Number"];
const NO_CALLS: [&str; 8] = ["if", "for", "while", "switch", "catch", "return", "function", "async"];
const BEFORE_VALUES: [&str; 6] = ["return", "case", "else", "typeof", "yield", "await"];
/// Without it, a long line of slashes would be searched anew from each.
const LONGEST_PATTERN: usize = 2000;

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn ends_with_one_of(code: &[u8], words: &[&str]) -> bool {
    let last = code.trim_ascii_end().rsplit(|&byte| !is_word(byte)).next();
    words.iter().any(|it| Some(it.as_bytes()) == last)
}

/// Whether a slash after this code opens a regular expression, and does not divide or close a tag of JSX.
fn expects_value(code: &[u8]) -> bool {
    let code = code.trim_ascii_end();
    let is_operator = code.last().is_none_or(|byte| b"([{},;:=!?&|+-*%>".contains(byte));
    (is_operator && !code.ends_with(b"++") && !code.ends_with(b"--")) || ends_with_one_of(code, &BEFORE_VALUES)
}

/// The text with spaces for its comments, and for what is inside its strings, templates and regular expressions.
pub fn code_of(text: &[u8]) -> Vec<u8> {
    let comment = regex!(r"(?-u)^(//.*|/\*(?s:.*?)(\*/|\z))");
    let string = regex!(r#"(?s-u)^("([^"\\\n]|\\\r?.)*"|'([^'\\\n]|\\\r?.)*')"#);
    let template = regex!(r"(?s-u)^.(\\.|[^\\])*?(`|\$\{|\\?\z)");
    let pattern = regex!(r"(?-u)^/([^/\\\[\n]|\\.|\[([^\]\\\n]|\\.)*\])+/");
    // For each open brace, whether it is a template's.
    let (mut code, mut braces, mut at) = (text.to_vec(), Vec::new(), 0);
    while at < text.len() {
        let rest = &text[at..];
        let (token, kept_ends) = match rest {
            [b'/', b'/' | b'*', ..] => (comment.find(rest), 0),
            [b'/', ..] if expects_value(&code[..at]) => (pattern.find(&rest[..rest.len().min(LONGEST_PATTERN)]), 1),
            [b'"' | b'\'', ..] => (string.find(rest), 1),
            [b'`', ..] => (template.find(rest), 1),
            [b'}', ..] if braces.pop() == Some(true) => (template.find(rest), 1),
            _ => (None, 0),
        };
        let end = at + token.map_or(1 + usize::from(rest[0] == b'\\'), |it| it.len());
        if token.is_some() {
            code.get_mut(at + kept_ends..end - kept_ends).unwrap_or_default().fill(b' ');
        }
        braces.extend((code.get(end - 1) == Some(&b'{')).then_some(token.is_some()));
        at = end;
    }
    code
}

/// Of the function whose parameters start at `start`.
pub fn extent(code: &[u8], start: usize) -> Range<usize> {
    let mut depth = 0;
    let is_end = |&at: &usize| {
        depth += i32::from(b"([{".contains(&code[at])) - i32::from(b")]}".contains(&code[at]));
        depth < 0 || (depth == 0 && b"};,".contains(&code[at]))
    };
    start..(start..code.len()).find(is_end).unwrap_or(code.len())
}

pub struct Caller<'a> {
    pub text: &'a [u8],
    /// What [`code_of`] makes of the text.
    pub code: &'a [u8],
    pub extent: Range<usize>,
    /// The functions that are known to be written inside it.
    pub inner: Vec<Range<usize>>,
}

impl Caller<'_> {
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let starts = [self.extent.start].into_iter().chain(self.inner.iter().map(|it| it.end));
        let ends = self.inner.iter().map(|it| it.start).chain([self.extent.end]);
        starts.zip(ends).flat_map(|(start, end)| start..end)
    }

    /// Each word with its offset, and whether it is called there. Declarations are left out.
    fn words(&self) -> impl Iterator<Item = (usize, &[u8], bool)> {
        let starts = self.offsets().filter(|&at| is_word(self.code[at]) && (at == 0 || !is_word(self.code[at - 1])));
        starts.filter_map(|at| {
            let (word, rest) = self.code[at..].split_at(self.code[at..].iter().take_while(|&&it| is_word(it)).count());
            let is_declared = ends_with_one_of(&self.code[..at], &["function", "class", "const", "let", "var"]);
            let is_called = [&b"("[..], b".call(", b".apply(", b"?.("].iter().any(|it| rest.starts_with(it));
            (!is_declared && self.inner.iter().all(|it| it.start != at + word.len())).then_some((at, word, is_called))
        })
    }

    /// The offsets at which it may call the function of this name, which V8 may have put together as `Type.method`.
    pub fn calls_of(&self, name: &str) -> Vec<usize> {
        if let Some(pattern) = name.strip_prefix("RegExp: ") {
            let starting = |texts: &[&str]| -> Vec<usize> {
                let is_there = |at: usize| texts.iter().any(|it| self.text[at..].starts_with(it.as_bytes()));
                self.offsets().filter(|&at| self.code[at] != b' ' && is_there(at)).collect()
            };
            let (uses, literals) = (starting(&PATTERN_METHODS), starting(&[&format!("/{pattern}/")]));
            return if uses.len() == 1 || literals.is_empty() { uses } else { literals };
        }
        let name = name.rsplit(['.', ' ', '#']).next().unwrap_or_default().as_bytes();
        let (calls, mentions): (Vec<_>, Vec<_>) = self.words().filter(|it| it.1 == name).partition(|it| it.2);
        (if calls.is_empty() { mentions } else { calls }).into_iter().map(|(at, ..)| at).collect()
    }

    /// The calls of whatever has none of these names. If some are made on an object called `module`, only those.
    pub fn other_calls(&self, known: &[&str], module: &str) -> Vec<usize> {
        let is_known = |word: &[u8]| {
            known.iter().chain(&NO_CALLS).any(|it| it.rsplit('.').next().map(str::as_bytes) == Some(word))
        };
        let is_on = |at: usize, object: &str| {
            self.code[..at].strip_suffix(b".").is_some_and(|it| it.ends_with(object.as_bytes()))
        };
        let calls = self
            .words()
            .filter(|&(at, word, is_called)| is_called && !is_known(word) && !GLOBALS.iter().any(|it| is_on(at, it)));
        let (on_module, others): (Vec<usize>, Vec<usize>) =
            calls.map(|(at, ..)| at).partition(|&at| !module.is_empty() && is_on(at, module));
        // As in `require("a")(1)` and `table[key](1)`.
        let nameless = self.offsets().filter(|&at| matches!(self.code[at..], [b')' | b']', b'(', ..]));
        if on_module.is_empty() { itertools::merge(others, nameless).collect() } else { on_module }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "function outer(a, {b}) {\n  // step(1) }\n  const s = \"step(}\";\n  function step(x) { return step(x); }\n  \
        a.map(step);\n  if (/['x]+$/.test(s)) lib.run(s);\n  return s.replace(/y/, step(2));\n}\nstep(3);";

    #[test]
    fn calls_are_found_outside_comments_strings_and_inner_functions() {
        let (text, code) = (SOURCE.as_bytes(), &code_of(SOURCE.as_bytes()));
        let inner = vec![extent(code, SOURCE.find("(x)").unwrap())];
        let caller = Caller { text, code, extent: extent(code, SOURCE.find('(').unwrap()), inner };
        let lines = |offsets: Vec<usize>| Vec::from_iter(offsets.iter().map(|&at| SOURCE[..=at].lines().count()));
        assert_eq!(lines(caller.calls_of("Walker.step")), [7]);
        assert_eq!(lines(caller.calls_of("RegExp: ['x]+$")), [6]);
        assert_eq!(lines(caller.other_calls(&["step", "map", "test", "replace"], "")), [6]);
    }

    #[test]
    fn no_other_text_hides_a_call_or_the_end_of_its_function() {
        for body in [
            "get(`http://host/${step(1)}`)",
            "log(`step(\n:) ${{a: `}`}.a} \\` $`), step(1)",
            "split(/[(/]step(1)/), step(1)",
            "return /\\/*{/.test(step(1))",
            "a = wallet\nstep(1)",
            "a++ / step(1) / (b) / 2",
            "<a>don't</a>,\nstep(1) /* step(2) */",
        ] {
            let source = format!("function f() {{ {body} }}\nstep(3);");
            let (text, code) = (source.as_bytes(), &code_of(source.as_bytes()));
            let caller = Caller { text, code, extent: extent(code, "function f".len()), inner: Vec::new() };
            assert_eq!(&source[caller.extent.end..], "}\nstep(3);", "{body}");
            assert_eq!(caller.calls_of("step"), [source.rfind("step(1)").unwrap()], "{body}");
        }
    }

    #[test]
    fn a_call_without_a_name_may_be_any_functions() {
        let text = b"load(1)(2); stop(); table[0](3)";
        let caller = Caller { text, code: text, extent: 0..text.len(), inner: Vec::new() };
        assert_eq!(caller.other_calls(&["load"], ""), [6, 12, 27]);
    }
}
