//! One frame of a sanitizer's stack, behind whatever a CI system puts at the start of a line.
//!
//! ```text
//! #0 0x55aced002388 in parse /p/a.c:15:3
//! #1 0x5605ba2ac040  (/p/app+0xdf040) (BuildId: ba8f)
//! #0 writer /p/a.c:52 (app+0x14fb)
//! ```

use crate::binary::catalog::Image;
use crate::formats::printed_frames::{build_id, is_digits, place};
use crate::model::memory::Sanitizer;

#[derive(Clone, Default)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
    /// With the address that it states.
    pub module: Option<(Image, u64)>,
}

/// From `file:line` or `file:line:column`.
pub fn source(text: &str) -> Option<(&str, u32)> {
    let (before, last) = place(text)?;
    Some(place(before).unwrap_or((before, last)))
}

/// Takes `(/p/app+0xdf040) (BuildId: ba8f)` off the end.
fn take_module(text: &mut &str) -> Option<(Image, u64)> {
    let (rest, id) = text.rsplit_once(" (BuildId: ").unwrap_or((text, ""));
    let (rest, address) = rest.strip_suffix(')')?.rsplit_once("+0x")?;
    let start = rest.rfind(" (/").or(rest.rfind(" ("))?;
    let address = u64::from_str_radix(address, 16).ok()?;
    *text = rest[..start].trim_end();
    let build_id = build_id(id.trim_end_matches(')'));
    Some((Image { path: rest[start + 2..].into(), build_id, ..Image::default() }, address))
}

/// With its number in the stack.
pub fn parse(line: &str) -> Option<(usize, Frame)> {
    let numbered = |(at, _): (usize, &str)| {
        let (number, _) = line[at + 1..].split_once(' ').filter(|(number, _)| is_digits(number))?;
        let stands_alone = line[..at].chars().next_back().is_none_or(char::is_whitespace);
        Some((number.parse().ok().filter(|_| stands_alone)?, line[at + 1 + number.len()..].trim_end()))
    };
    let (number, mut text) = line.rmatch_indices('#').find_map(numbered)?;
    let module = take_module(&mut text);
    text = match text.trim_start().strip_prefix("0x") {
        Some(rest) => rest.split_once(" in ").map_or("", |(_, described)| described),
        // Docker starts each line with `#12 3.45`.
        None => {
            module.as_ref().map(|_| text.trim_start()).filter(|it| !it.starts_with(|c: char| c.is_ascii_digit()))?
        }
    };
    // A path may hold spaces, and so may a function's parameters.
    let split = text.find(" /").or(text.find(" ./")).or(text.find(" ../")).or(text.rfind(' '));
    let (function, (file, line)) = match split.map(|at| (&text[..at], &text[at + 1..])) {
        Some((function, rest)) if rest.starts_with("<null>") || rest.starts_with("??") => (function, ("", 0)),
        Some((function, rest)) if rest.contains('/') || source(rest).is_some() => {
            (function, source(rest).unwrap_or((rest, 0)))
        }
        _ => (text, ("", 0)),
    };
    let function = if function == "<null>" { "" } else { function };
    Some((number, Frame { function: function.into(), file: file.into(), line, module }))
}

impl Frame {
    pub fn is_the_sanitizers(&self) -> bool {
        ["libsanitizer/", "compiler-rt/"].iter().any(|folder| self.file.contains(folder))
            || self.module.as_ref().is_some_and(|(image, _)| Sanitizer::of_library(&image.path).is_some())
    }
}
