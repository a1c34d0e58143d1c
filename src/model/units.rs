//! Units, and numbers rounded to what they mean.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Nanoseconds,
    Seconds,
    Bytes,
    #[default]
    Count,
    Ratio,
}

impl Unit {
    /// For people: `1.25 s`, `3.40 MiB`, `1,200`.
    pub fn show(self, value: f64) -> String {
        let scaled = |value: f64, steps: &[(f64, &str)]| {
            let (size, name) = steps.iter().rev().find(|(size, _)| value.abs() >= *size).unwrap_or(&steps[0]);
            let value = value / size;
            format!("{} {name}", if value.abs() >= 1000.0 { value.round() } else { significant(value, 3) })
        };
        match self {
            Self::Seconds => Self::Nanoseconds.show(value * 1e9),
            Self::Nanoseconds => scaled(value, &[(1.0, "ns"), (1e3, "us"), (1e6, "ms"), (1e9, "s")]),
            Self::Bytes => scaled(value, &[(1.0, "B"), (1024.0, "KiB"), (1048576.0, "MiB"), (1073741824.0, "GiB")]),
            Self::Count => with_thousands(value),
            Self::Ratio => format!("{}x", significant(value, 3)),
        }
    }
}

fn with_thousands(value: f64) -> String {
    let text = decimals(value.abs(), 3).to_string();
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let thousands = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    format!("{}{thousands}{fraction}", if value < 0.0 { "-" } else { "" })
}

/// Never NaN or infinite: JSON has neither, and clients reject the `null` that they would become.
pub fn decimals(value: f64, places: i32) -> f64 {
    let scale = 10f64.powi(places);
    let rounded = (value * scale).round() / scale;
    // Adding zero turns -0 into 0.
    if rounded.is_finite() { rounded + 0.0 } else { 0.0 }
}

pub fn significant(value: f64, digits: usize) -> f64 {
    let rounded: f64 = format!("{value:.*e}", digits.saturating_sub(1)).parse().unwrap_or(0.0);
    if rounded.is_finite() { rounded + 0.0 } else { 0.0 }
}

pub fn percent(part: f64, whole: f64) -> f64 {
    decimals(100.0 * part / whole, 2)
}

/// A cost in some metric's unit. Whole amounts are written without a fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Amount(pub f64);

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.fract() == 0.0 && self.0.abs() < 9e18 {
            serializer.serialize_i64(self.0 as i64)
        } else {
            serializer.serialize_f64(decimals(self.0, 3))
        }
    }
}

/// Cuts `text` to at most `limit` bytes, marking the cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let end = (0..=limit.saturating_sub(3)).rev().find(|&end| text.is_char_boundary(end)).unwrap_or(0);
    format!("{}...", &text[..end])
}

/// For people, and as a shell would take it.
pub fn command_line(argv: &[String]) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%".contains(c));
    argv.iter()
        .map(|word| if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() })
        .join(" ")
}

/// An enum's variant, as results spell it.
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shown_in_a_fitting_unit() {
        assert_eq!(Unit::Nanoseconds.show(1_254_000_000.0), "1.25 s");
        assert_eq!(Unit::Seconds.show(0.0004), "400 us");
        assert_eq!(Unit::Bytes.show(1023.0), "1023 B");
        assert_eq!(Unit::Bytes.show(-3.5 * 1048576.0), "-3.5 MiB");
        assert_eq!(Unit::Count.show(-1234567.5), "-1,234,567.5");
    }

    #[test]
    fn numbers_are_always_finite() {
        assert_eq!(percent(0.0, 0.0), 0.0);
        assert_eq!(significant(f64::INFINITY, 3), 0.0);
    }

    #[test]
    fn clipping_keeps_characters_whole() {
        assert_eq!(clip("ééééé", 8), "éé...");
    }
}
