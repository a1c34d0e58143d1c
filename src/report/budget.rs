//! Fits a result into 8 KiB, and says what was cut and how to get it.

use serde::Serialize;
use serde_json::json;

use super::document::{Document, Omitted};
use super::fields::Content;
use super::text;
use crate::model::style::Style;
use crate::model::units::clip;

const LIMIT: usize = 8 << 10;
/// A longer call would take the room of many rows.
const LONGEST_CALL: usize = 1500;

/// The size that the most generous of the usual JSON writers gives: spaces after separators, `\u` escapes.
fn json_size(value: impl Serialize) -> usize {
    let escaped = |c: char| match c {
        ',' | ':' => 2,
        '\u{80}'.. => 6 * c.len_utf16(),
        _ => 1,
    };
    json!(value).to_string().chars().map(escaped).sum()
}

pub fn fit(mut result: Document) -> Document {
    let mut longest_text = 1600;
    loop {
        let size = json_size(result.to_json());
        let size = if size > LIMIT { size } else { text::render(&result).len() };
        if size <= LIMIT {
            return result;
        }
        // One huge string must not push out every row.
        let has_shrunk = clip_texts(&mut result, longest_text)
            || drop_a_long_call(&mut result)
            || shorten_a_list(&mut result, size - LIMIT);
        match longest_text {
            _ if has_shrunk => {}
            ..30 => return result,
            _ => longest_text /= 2,
        }
    }
}

/// A call cannot be shortened and still work.
fn drop_a_long_call(result: &mut Document) -> bool {
    if let Some(calls) = &mut result.next
        && let Some(index) = calls.iter().position(|call| json_size(call) > LONGEST_CALL)
    {
        calls.remove(index);
        note_cut(result, "next", 1);
        return true;
    }
    let long = result.omitted.iter_mut().find(|note| json_size(note) > LONGEST_CALL);
    long.is_some_and(|note| note.tool.take().and(note.arguments.take()).is_some())
}

fn clip_texts(result: &mut Document, limit: usize) -> bool {
    let mut has_clipped = false;
    result.change_texts(&mut |text, style| {
        if text.len() > limit && style != Style::Exact {
            (*text, has_clipped) = (clip(text, limit), true);
        }
    });
    has_clipped
}

/// Cuts the end off the largest list that has a row to spare. Warnings say whether a result can be trusted, and stay.
fn shorten_a_list(result: &mut Document, excess: usize) -> bool {
    let lists = result.fields.0.iter_mut().filter_map(|field| match (&mut field.content, field.style) {
        (_, Style::Notices | Style::Essential) => None,
        (Content::List(rows), _) if rows.len() > 1 => Some((json_size(&rows), field.name.clone(), rows)),
        _ => None,
    });
    let Some((size, field, rows)) = lists.max_by_key(|(size, ..)| *size) else { return false };
    let cut = (rows.len() * excess.min(size) / size / 2).clamp(1, rows.len() - 1);
    rows.truncate(rows.len() - cut);
    note_cut(result, &field, cut);
    true
}

fn note_cut(result: &mut Document, field: &str, rows: usize) {
    match result.omitted.iter_mut().find(|note| note.field == field) {
        Some(note) => note.add(rows),
        None => result.omitted.push(Omitted::new(field, rows)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::notice::NextCall;

    #[test]
    fn what_is_cut_is_counted_and_the_next_page_starts_there() {
        let rows: Vec<_> = (0..500).map(|index| json!({"function": format!("функция_{index}")})).collect();
        let omitted = vec![Omitted::paged("hotspots", 500, 700, "inspect", json!({"run": "x"}))];
        let fitted =
            fit(Document { omitted, ..Document::of(json!({"summary": "s".repeat(20_000), "hotspots": rows})) });
        let (text, fitted) = (text::render(&fitted), fitted.to_json());
        let shown = fitted["hotspots"].as_array().unwrap().len();
        assert!(shown > 50 && json_size(&fitted) <= LIMIT && text.len() <= LIMIT);
        assert_eq!(fitted["omitted"][0]["count"], 700 - shown);
        assert_eq!(fitted["omitted"][0]["arguments"]["offset"], shown);
    }

    #[test]
    fn a_huge_call_goes_before_any_row_does() {
        let next = Some(vec![NextCall::new("t", json!({"command": ["x".repeat(9000)]}), "")]);
        let fitted = fit(Document { next, ..Document::of(json!({"rows": [1, 2, 3]})) }).to_json();
        assert_eq!(fitted, json!({"rows": [1, 2, 3], "next": [], "omitted": [{"field": "next", "count": 1}]}));
    }

    #[test]
    fn a_small_result_is_untouched() {
        let omitted = vec![Omitted::paged("rows", 1, 1, "inspect", json!({}))];
        assert_eq!(fit(Document { omitted, ..Document::of(json!({"rows": [1]})) }).to_json(), json!({"rows": [1]}));
    }
}
