//! Finds the line of a call in the caller's source. V8 tells the lines of a function's own time, but not of its calls.

use std::ops::Range;

const PATTERN_METHODS: [&str; 7] = [".test(", ".exec(", ".match(", ".matchAll(", ".replace", ".split(", ".search("];
/// Their methods have no frames.
const GLOBALS: [&str; 7] = ["Math", "Date", "Array", "Object", "JSON", "String", "Number"];
const NO_CALLS: [&str; 8] = ["if", "for", "while", "switch", "catch", "return", "function", "async"];

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Where the comment or string that starts at `at` ends, if one does.
fn aside_end(text: &[u8], at: usize) -> Option<usize> {
    let after = |from: usize, end: &[u8]| {
        memchr::memmem::find(&text[from..], end).map_or(text.len(), |it| from + it + end.len())
    };
    match text[at..] {
        [b'/', b'/', ..] => Some(after(at, b"\n")),
        [b'/', b'*', ..] => Some(after(at + 2, b"*/")),
        // A quote in a regular expression opens no string, and so is not closed on its line.
        [quote @ (b'"' | b'\''), ..] => {
            let mut index = at + 1;
            while text.get(index).is_some_and(|&byte| byte != quote && byte != b'\n') {
                index += 1 + usize::from(text[index] == b'\\');
            }
            (text.get(index) == Some(&quote)).then_some(index + 1)
        }
        [b'\\', _, ..] => Some(at + 2),
        _ => None,
    }
}

/// The offsets from `start` on that are outside comments and strings.
fn code(text: &[u8], range: Range<usize>) -> impl Iterator<Item = usize> {
    let mut at = range.start;
    std::iter::from_fn(move || {
        while at < range.end {
            match aside_end(text, at) {
                Some(end) => at = end,
                None => {
                    at += 1;
                    return Some(at - 1);
                }
            }
        }
        None
    })
}

/// Of the function whose parameters start at `start`.
pub fn extent(text: &[u8], start: usize) -> Range<usize> {
    let mut depth = 0;
    let mut is_end = |&at: &usize| {
        depth += i32::from(b"([{".contains(&text[at])) - i32::from(b")]}".contains(&text[at]));
        depth < 0 || (depth == 0 && b"};,".contains(&text[at]))
    };
    start..code(text, start..text.len()).find(&mut is_end).unwrap_or(text.len())
}

pub struct Caller<'a> {
    pub text: &'a [u8],
    pub extent: Range<usize>,
    /// The functions that are known to be written inside it.
    pub inner: Vec<Range<usize>>,
}

impl Caller<'_> {
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let starts = [self.extent.start].into_iter().chain(self.inner.iter().map(|it| it.end));
        let ends = self.inner.iter().map(|it| it.start).chain([self.extent.end]);
        starts.zip(ends).flat_map(|(start, end)| code(self.text, start..end))
    }

    /// Each word with its offset, and whether it is called there. Declarations are left out.
    fn words(&self) -> impl Iterator<Item = (usize, &[u8], bool)> {
        let starts = self.offsets().filter(|&at| is_word(self.text[at]) && (at == 0 || !is_word(self.text[at - 1])));
        starts.filter_map(|at| {
            let (word, rest) = self.text[at..].split_at(self.text[at..].iter().take_while(|&&it| is_word(it)).count());
            let is_declared = [&b"function"[..], b"class", b"const", b"let", b"var"]
                .iter()
                .any(|it| self.text[..at].trim_ascii_end().ends_with(it));
            let is_called = [&b"("[..], b".call(", b".apply(", b"?.("].iter().any(|it| rest.starts_with(it));
            (!is_declared && self.inner.iter().all(|it| it.start != at + word.len())).then_some((at, word, is_called))
        })
    }

    /// The offsets at which it may call the function of this name, which V8 may have put together as `Type.method`.
    pub fn calls_of(&self, name: &str) -> Vec<usize> {
        if let Some(pattern) = name.strip_prefix("RegExp: ") {
            let starting = |texts: &[&str]| -> Vec<usize> {
                self.offsets().filter(|&at| texts.iter().any(|it| self.text[at..].starts_with(it.as_bytes()))).collect()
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
            self.text[..at].strip_suffix(b".").is_some_and(|it| it.ends_with(object.as_bytes()))
        };
        let calls = self
            .words()
            .filter(|&(at, word, is_called)| is_called && !is_known(word) && !GLOBALS.iter().any(|it| is_on(at, it)));
        let (on_module, others): (Vec<usize>, Vec<usize>) =
            calls.map(|(at, ..)| at).partition(|&at| !module.is_empty() && is_on(at, module));
        // As in `require("a")(1)` and `table[key](1)`.
        let nameless = self.offsets().filter(|&at| matches!(self.text[at..], [b')' | b']', b'(', ..]));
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
        let text = SOURCE.as_bytes();
        let inner = vec![extent(text, SOURCE.find("(x)").unwrap())];
        let caller = Caller { text, extent: extent(text, SOURCE.find('(').unwrap()), inner };
        let lines = |offsets: Vec<usize>| Vec::from_iter(offsets.iter().map(|&at| SOURCE[..=at].lines().count()));
        assert_eq!(lines(caller.calls_of("Walker.step")), [7]);
        assert_eq!(lines(caller.calls_of("RegExp: ['x]+$")), [6]);
        assert_eq!(lines(caller.other_calls(&["step", "map", "test", "replace"], "")), [6]);
    }

    #[test]
    fn a_call_without_a_name_may_be_any_functions() {
        let text = b"load(1)(2); stop(); table[0](3)";
        let caller = Caller { text, extent: 0..text.len(), inner: Vec::new() };
        assert_eq!(caller.other_calls(&["load"], ""), [6, 12, 27]);
    }
}
