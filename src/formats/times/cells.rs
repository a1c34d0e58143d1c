//! One cell: a number in any country's spelling, perhaps with a unit.

use regex::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    Ns,
    Us,
    Ms,
    S,
}

impl TimeUnit {
    pub(super) fn ns(self) -> f64 {
        [1.0, 1e3, 1e6, 1e9][self as usize]
    }

    /// Whether these are a number and its unit.
    pub(super) fn follows(number: &str, word: &str) -> bool {
        number.ends_with(|c: char| c.is_ascii_digit())
            && word.len() < 16
            && Self::named(word).is_some()
            && is_value(number)
    }

    pub(super) fn named(word: &str) -> Option<Self> {
        Some(match word.trim_matches([' ', '.', '(', ')', '[', ']']).to_lowercase().as_str() {
            "ns" | "nsec" | "nsecs" | "nanos" | "nanosecond" | "nanoseconds" => Self::Ns,
            // The last is what is left of `µs` in Latin-1.
            "µs" | "μs" | "µsec" | "μsec" | "µsecs" | "μsecs" | "\u{fffd}s" => Self::Us,
            "us" | "usec" | "usecs" | "micros" | "microsecond" | "microseconds" => Self::Us,
            "ms" | "msec" | "msecs" | "millis" | "millisecond" | "milliseconds" => Self::Ms,
            "s" | "sec" | "secs" | "second" | "seconds" => Self::S,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
}

pub fn is_blank(cell: &str) -> bool {
    ["", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "<nil>", "\\n"]
        .iter()
        .any(|blank| cell.eq_ignore_ascii_case(blank))
}

#[derive(Clone, Copy, PartialEq)]
pub struct Value {
    pub number: f64,
    pub unit: Option<TimeUnit>,
}

pub fn is_value(cell: &str) -> bool {
    any_value(cell).is_some()
}

/// For telling what a column is, where the exact number does not matter.
pub fn any_value(cell: &str) -> Option<Value> {
    value(cell, Decimal::Point).or_else(|| value(cell, Decimal::Comma))
}

pub fn value(cell: &str, decimal: Decimal) -> Option<Value> {
    // A spreadsheet marks a number that is kept as text with `'` or `="..."`.
    let cell = cell.trim().trim_start_matches(['\'', '=']).trim_matches('"');
    if cell.len() < 30 && cell.bytes().all(|byte| byte.is_ascii_digit() || (byte == b'.' && decimal == Decimal::Point))
    {
        return Some(Value { number: cell.parse().ok()?, unit: None });
    }
    let digits = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = match cell[digits.len()..].trim() {
        // A byte that was not UTF-8 may have been a `µ` here, or a space that does not break.
        _ if digits.is_empty() || cell[digits.len()..].starts_with('\u{fffd}') => return None,
        "" | "." => None,
        "min" => return Some(Value { number: 60.0 * number(digits, decimal)?, unit: Some(TimeUnit::S) }),
        word => Some(TimeUnit::named(word)?),
    };
    if let Some(number) = number(digits, decimal) {
        return Some(Value { number, unit });
    }
    let parts: Vec<&str> = match unit {
        None => digits.split(':').collect(),
        Some(TimeUnit::S) if digits.contains('m') => digits.split(['h', 'm']).collect(),
        _ => return None,
    };
    // `1:30` may be hours or minutes, but `1:30.5` and `1m30s` are plain.
    let is_plain = parts.len() == 3 || (parts.len() == 2 && (unit.is_some() || digits.contains(['.', ','])));
    let seconds = parts.iter().try_fold(0.0, |sum, part| Some(60.0 * sum + number(part.trim(), decimal)?))?;
    is_plain.then_some(Value { number: seconds, unit: Some(TimeUnit::S) })
}

fn number(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let is_separator =
        |c: char| c == other || matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’' | '\u{fffd}');
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let parsed = if decimal == Decimal::Point && !whole.contains(is_separator) {
        text.parse()
    } else {
        let mut groups = whole.split(is_separator);
        let first = groups.next()?.trim_start_matches(['-', '+']);
        let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !groups.all(|group| may_lead && group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit())) {
            return None;
        }
        format!("{}{}{fraction}", whole.replace(is_separator, ""), if fraction.is_empty() { "" } else { "." }).parse()
    };
    parsed.ok().filter(|number: &f64| number.is_finite())
}

pub fn is_among(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn tells_of_failure(cell: &str) -> bool {
    let signs = regex!(
        r"(?ix) time\ ?out | timed[\ _]?out | error | fail | refused | reset | abort | cancel | exception | unavailable
        | deadline | ^(err|ko|inf|infinity|dnf)$"
    );
    cell.bytes().any(|byte| byte.is_ascii_alphabetic()) && signs.is_match(cell)
}
