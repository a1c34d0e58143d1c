//! Sentences with code in backticks.

use crate::model::units::clip;

pub const LONGEST_TEXT: usize = 4000;

pub struct Span {
    pub text: String,
    pub is_code: bool,
}

/// A sentence of ours, in which backticks mark code.
pub fn prose(text: &str) -> Vec<Span> {
    let text = clip(text, LONGEST_TEXT);
    if !text.matches('`').count().is_multiple_of(2) {
        return vec![Span { text, is_code: false }];
    }
    text.split('`').enumerate().map(|(index, part)| Span { text: part.into(), is_code: index % 2 == 1 }).collect()
}

pub fn first_sentence(text: &str) -> &str {
    text.split_inclusive(". ").next().unwrap_or_default().trim_end()
}
