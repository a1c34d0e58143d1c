//! The scripts that a profile names: their text, and the way through a source map to what the user wrote.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sourcemap::DecodedMap;

use super::call_sites::code_of;
use crate::binary::names::tidy_path;
use crate::model::ownership::is_foreign;

const LARGEST_FILE: u64 = 64 << 20;
/// On a longer line, such as a minified bundle's, a line number says nothing.
const LONGEST_LINE: usize = 1000;

/// Both count from 0, and columns in UTF-16 units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

#[derive(Default)]
pub struct Scripts {
    /// By URL: code as it ran, where a loader compiled it in memory.
    pub compiled: FxHashMap<String, String>,
    loaded: FxHashMap<String, Rc<Script>>,
}

pub struct Script {
    pub path: String,
    /// Empty if it is gone, or a library's.
    pub text: String,
    code: OnceCell<Vec<u8>>,
    line_starts: Vec<usize>,
    /// After each character beyond ASCII: the offset in bytes, and in UTF-16 units.
    wide: Vec<(usize, usize)>,
    /// With the folder that its paths start from.
    map: Option<(DecodedMap, String)>,
}

pub(super) fn read(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into())
}

pub fn path_of(url: &str) -> String {
    let Some(path) = url.strip_prefix("file://") else { return url.into() };
    let path = path.split(['?', '#']).next().unwrap_or_default();
    percent_encoding::percent_decode_str(path).decode_utf8_lossy().into()
}

fn folder_of(path: &str) -> &str {
    path.rfind('/').map_or("", |at| &path[..=at])
}

fn load_map(path: &str, text: &str) -> Option<(DecodedMap, String)> {
    let url = text.rsplit_once("# sourceMappingURL=")?.1.split_whitespace().next()?;
    if let Some((_, encoded)) = url.strip_prefix("data:").and_then(|it| it.split_once(";base64,")) {
        let json = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).ok()?;
        return Some((sourcemap::decode_slice(&json).ok()?, folder_of(path).into()));
    }
    let file = Path::new(folder_of(path)).join(path_of(url));
    Some((sourcemap::decode_slice(read(&file)?.as_bytes()).ok()?, folder_of(file.to_str()?).into()))
}

impl Scripts {
    pub fn get(&mut self, url: &str) -> Rc<Script> {
        let load = || {
            let path = path_of(url);
            let on_disk = || read(Path::new(&path)).filter(|_| path.starts_with('/'));
            let text = (!is_foreign(&path))
                .then(|| self.compiled.get(url).cloned().or_else(on_disk))
                .flatten()
                .unwrap_or_default();
            Script::new(path, text).into()
        };
        self.loaded.entry(url.into()).or_insert_with(load).clone()
    }
}

impl Script {
    pub fn new(path: String, text: String) -> Self {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let after = |spare: &mut usize, (at, c): (usize, char)| {
            *spare += c.len_utf8() - c.len_utf16();
            Some((at + c.len_utf8(), at + c.len_utf8() - *spare))
        };
        let wide = text.char_indices().filter(|(_, c)| !c.is_ascii()).scan(0, after).collect();
        Self { map: load_map(&path, &text), path, text, code: OnceCell::new(), line_starts, wide }
    }

    pub fn code(&self) -> &[u8] {
        self.code.get_or_init(|| code_of(self.text.as_bytes()))
    }

    fn units_before(&self, offset: usize) -> usize {
        let (bytes, units) = self.wide[..self.wide.partition_point(|it| it.0 <= offset)].last().unwrap_or(&(0, 0));
        units + offset - bytes
    }

    fn line(&self, line: u32) -> Option<(usize, &str)> {
        let start = *self.line_starts.get(line as usize)?;
        Some((start, &self.text[start..self.line_starts.get(line as usize + 1).copied().unwrap_or(self.text.len())]))
    }

    pub fn offset(&self, Position { line, column }: Position) -> Option<usize> {
        let (start, text) = self.line(line)?;
        let wanted = self.units_before(start) + column as usize;
        let (bytes, units) = self.wide[..self.wide.partition_point(|it| it.1 <= wanted)].last().unwrap_or(&(0, 0));
        Some(bytes + wanted - units).filter(|&at| at < start + text.len() && self.text.is_char_boundary(at))
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= offset) - 1;
        let column = self.units_before(offset).saturating_sub(self.units_before(self.line_starts[line]));
        Position { line: line as u32, column: column as u32 }
    }

    /// Where the code of a line starts, in a function that starts at `function`.
    pub fn start_of(&self, line: u32, function: Position) -> Position {
        match self.line(line) {
            Some((_, text)) if line == function.line || (text.len() > LONGEST_LINE && self.map.is_some()) => function,
            Some((_, text)) => Position { line, column: (text.len() - text.trim_start().len()) as u32 },
            None => Position { line, column: 0 },
        }
    }

    /// The file and line, counted from 1, that the user wrote.
    pub fn original(&self, at: Position) -> (String, u32) {
        let mapped = || {
            let (map, folder) = self.map.as_ref()?;
            // A statement's first mapping may come after its first column.
            let on_the_line = |column: u32| map.lookup_token(at.line, column).filter(|it| it.get_dst_line() == at.line);
            let token = on_the_line(at.column)
                .or_else(|| on_the_line(u32::MAX))
                .or_else(|| map.lookup_token(at.line, at.column))?;
            let source = path_of(token.get_source()?);
            // A bundler's own scheme is followed by a namespace, and then a path in the project.
            let in_project = source.split_once("://").map(|(_, rest)| rest.split_once('/').map_or(rest, |it| it.1));
            let file =
                in_project.map_or_else(|| Path::new(folder).join(&source).to_string_lossy().into(), str::to_owned);
            // A package may come with a map and without its sources. The generated file is then the one to read.
            (!file.starts_with('/') || Path::new(&file).is_file() || !Path::new(&self.path).is_file()).then_some(())?;
            Some((tidy_path(&file), token.get_src_line().checked_add(1)?))
        };
        mapped().unwrap_or_else(|| (self.path.clone(), at.line.saturating_add(1)))
    }

    /// For a name that a minifier has shortened. It stands just before the function: `function a(`, `a=async(`, `a:t=>`.
    pub fn original_name(&self, name: &str, at: Position) -> Option<String> {
        let ((map, _), end) = (self.map.as_ref()?, self.offset(at)?);
        let name = name.rsplit('.').next()?;
        let before = &self.text[..end];
        let assigned = || {
            let value = ["function*", "function", "async"]
                .iter()
                .fold(before, |rest, word| rest.trim_end().trim_end_matches(word));
            value.trim_end().strip_suffix(['=', ':'])?.trim_end().strip_suffix(name)
        };
        let start = self.position(before.strip_suffix(name).or_else(assigned)?.len());
        let token =
            map.lookup_token(start.line, start.column).filter(|it| it.get_dst() == (start.line, start.column))?;
        token.get_name().map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minified_name_is_found_before_any_form_of_function_and_after_wide_text() {
        let code = "\"é😀\";function a(){}var b=async(t)=>t,c=t=>t";
        let column = |text: &str| code[..code.find(text).unwrap()].encode_utf16().count() as u32;
        let mut map = sourcemap::SourceMapBuilder::new(None);
        for (short, name) in [("a(", "first"), ("b=", "second"), ("c=", "third")] {
            map.add(0, column(short), 0, 0, Some("a.js"), Some(name), false);
        }
        let map = Some((DecodedMap::Regular(map.into_sourcemap()), String::new()));
        let script = Script { map, ..Script::new("a.js".into(), code.into()) };
        let starts = [("a", "(){"), ("b", "(t)"), ("b", "async"), ("c", "t=>t")];
        let names = starts
            .map(|(name, start)| script.original_name(name, Position { line: 0, column: column(start) }).unwrap());
        assert_eq!(names, ["first", "second", "second", "third"]);
    }
}
