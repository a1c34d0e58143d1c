//! Links from each `file:line` on a page to that line in its listings.

use std::collections::HashMap;
use std::ops::Range;

use super::listing::Listing;
use crate::report::wording::prose::Span;

/// Each `file:line` in a text whose file is known. A file's name may hold spaces.
pub fn places_in(text: &str, is_known: impl Fn(&str) -> bool) -> Vec<(Range<usize>, &str, u32)> {
    let (mut found, mut done) = (Vec::new(), 0);
    for (colon, _) in text.match_indices(':') {
        let digits = text[colon + 1..].split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
        let Ok(line) = digits.parse() else { continue };
        let gaps = text[done..colon].match_indices([' ', '\n']).map(|(gap, _)| done + gap + 1);
        if let Some(start) = [done].into_iter().chain(gaps).find(|&start| is_known(&text[start..colon])) {
            done = colon + 1 + digits.len();
            found.push((start..done, &text[start..colon], line));
        }
    }
    found
}

/// By file: its rank among the listings, and its listed lines.
#[derive(Default)]
pub struct Anchors(HashMap<String, (usize, Vec<u32>)>);

/// A part of a span.
pub struct Piece<'a> {
    pub text: &'a str,
    pub target: Option<String>,
}

impl Anchors {
    pub fn of<'a>(listings: impl IntoIterator<Item = &'a Listing>) -> Self {
        let mut anchors = Self::default();
        for (rank, listing) in listings.into_iter().enumerate() {
            let (_, lines) = anchors.0.entry(listing.title.clone()).or_insert((rank, Vec::new()));
            lines.extend(listing.lines.iter().filter_map(|line| line.number));
        }
        anchors
    }

    pub fn id(&self, file: &str, line: Option<u32>) -> Option<String> {
        let ((rank, lines), line) = self.0.get(file).zip(line)?;
        lines.contains(&line).then(|| format!("file{rank}-{line}"))
    }

    pub fn pieces<'a>(&self, span: &'a Span) -> Vec<Piece<'a>> {
        let (text, mut pieces, mut done) = (&span.text, Vec::new(), 0);
        for (range, file, line) in places_in(text, |file| self.0.contains_key(file)) {
            pieces.push(Piece { text: &text[done..range.start], target: None });
            done = range.end;
            pieces.push(Piece { text: &text[range], target: self.id(file, Some(line)) });
        }
        pieces.push(Piece { text: &text[done..], target: None });
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_found_in_a_sentence_and_not_in_another_files_name() {
        let found = places_in("at my app.c:12, not lib/app.c:3 or app.c:x, and app.c:7.", |file| {
            ["app.c", "my app.c"].contains(&file)
        });
        assert_eq!(found, [(3..14, "my app.c", 12), (48..55, "app.c", 7)]);
    }
}
