//! Any field of a result as a label and a text, so that a new field shows without new code.

use serde::Deserialize;
use serde_json::json;

use super::codes::words;
use super::prose::{LONGEST_TEXT, Span, prose};
use super::verdict::Improvement;
use crate::model::style::Style;
use crate::model::units::{Unit, clip};
use crate::report::fields::{Content, Field, Group, columns};
use crate::report::text;

pub struct Cell {
    pub label: String,
    pub style: Style,
    pub spans: Vec<Span>,
    pub number: Option<f64>,
}

pub struct Column {
    pub label: String,
    pub is_numeric: bool,
}

/// A field's name in words, less a unit that its value shows.
pub fn label(name: &str, style: Style) -> String {
    let unit = match style {
        Style::Gain => return "change".into(),
        Style::WorstGain => return "at worst".into(),
        Style::BestGain => return "at best".into(),
        Style::CpuGain => return "in CPU time".into(),
        Style::GainCeiling => return "gain at most".into(),
        Style::Bytes => "_bytes",
        Style::Seconds => "_s",
        Style::Milliseconds => "_ms",
        Style::Nanoseconds => "_ns",
        _ => "",
    };
    let word = |word: &str| match word {
        "percent" if name != word => "%".into(),
        "percent" => "share".into(),
        "cpu" | "rss" | "ipc" | "os" | "pid" | "tid" => word.to_uppercase(),
        _ => word.to_owned(),
    };
    name.strip_suffix(unit).unwrap_or(name).split('_').map(word).collect::<Vec<_>>().join(" ")
}

impl Field {
    pub fn label(&self) -> String {
        label(&self.name, self.style)
    }

    /// Needs more room than a cell has.
    pub fn is_block(&self) -> bool {
        self.style == Style::Printed || !self.content.is_inline()
    }
}

#[derive(Clone, Copy, Default)]
pub struct Wording {
    /// Of the result's costs.
    pub unit: Unit,
    pub improvement: Improvement,
}

impl Wording {
    pub fn figure(self, style: Style, amount: f64) -> String {
        match style {
            Style::Milliseconds => Unit::Seconds.show(amount / 1e3),
            Style::BareNanoseconds => Unit::Nanoseconds.show(amount),
            Style::PerSecond => format!("{}/s", Unit::Count.show(amount)),
            Style::Gain | Style::WorstGain | Style::BestGain => self.improvement.show(amount),
            Style::CpuGain => Improvement::Speed.show(amount),
            Style::GainCeiling | Style::ExpectedGain => format!("{amount}×"),
            _ => text::figure(style, amount, self.unit),
        }
    }

    pub fn text(self, style: Style, content: &Content) -> String {
        match content {
            Content::Flag(holds) => if *holds { "yes" } else { "no" }.into(),
            Content::Number(number) => self.figure(style, number.as_f64().unwrap_or(0.0)),
            Content::Text(code) if style == Style::Term => words(code),
            Content::Text(text) => text.trim_end().into(),
            Content::List(items) => {
                let separator = if content.is_inline() { ", " } else { "\n" };
                items.iter().map(|item| self.text(style, item)).collect::<Vec<_>>().join(separator)
            }
            Content::Group(Group(members)) => {
                let pair = |field: &Field| format!("{}: {}", field.label(), self.text(field.style, &field.content));
                members.iter().filter(|field| !field.is_blank()).map(pair).collect::<Vec<_>>().join(" · ")
            }
        }
    }

    pub fn cell(self, row: &Group, field @ Field { style, content, .. }: &Field) -> Cell {
        let own_unit = row.in_style(Style::RowUnit).and_then(|unit| Unit::deserialize(json!(unit)).ok());
        let text = match (style, row.place(), own_unit) {
            (Style::FileName, Some((file, line)), _) => format!("{}:{line}", file.trim_end()),
            (Style::RowCost, _, Some(unit)) => Self { unit, ..self }.text(Style::Cost, content),
            _ => self.text(*style, content),
        };
        let is_code = matches!(style, Style::FunctionName | Style::FileName | Style::SourceText | Style::Verbatim);
        // Backticks in a name or a label are the user's own.
        let is_ours = !is_code && (text.ends_with('.') || matches!(style, Style::Prose | Style::Elsewhere));
        let spans = if is_ours { prose(&text) } else { vec![Span { text: clip(&text, LONGEST_TEXT), is_code }] };
        Cell { label: field.label(), style: *style, spans, number: content.number() }
    }

    /// Every field that any of the rows has, and each row's cell for it.
    pub fn table(self, rows: &[&Group]) -> (Vec<Column>, Vec<Vec<Option<Cell>>>) {
        let header = columns(rows);
        let cell = |row: &Group, name: &str| row.shown().find(|it| it.name == name).map(|it| self.cell(row, it));
        let cells = |row: &&Group| header.iter().map(|column| cell(row, &column.name)).collect();
        let column = |field: &&Field| Column { label: field.label(), is_numeric: field.content.number().is_some() };
        (header.iter().map(column).collect(), rows.iter().map(cells).collect())
    }
}

impl Cell {
    /// The length of its bar.
    pub fn share(&self) -> Option<f64> {
        self.number.filter(|share| self.style == Style::Share && (0.0..=100.0).contains(share))
    }

    pub fn length(&self) -> usize {
        self.spans.iter().map(|span| span.text.len()).sum()
    }

    pub fn is_word(&self) -> bool {
        self.length() < 30 && !self.spans.iter().any(|span| span.text.contains(' '))
    }

    pub fn is_code(&self) -> bool {
        self.spans.iter().all(|span| span.is_code)
    }
}
