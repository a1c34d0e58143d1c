//! A document as text.

use serde_json::json;

use super::document::{Document, Omitted};
use super::fields::{Content, Field, Group, columns};
use super::table::{printable, table};
use crate::model::notice::NextCall;
use crate::model::style::Style;
use crate::model::units::Unit;

/// Rows with more prose than this read better as paragraphs.
const WIDEST_ROW: usize = 260;

pub fn render(document: &Document) -> String {
    let mut writer = Writer { unit: document.unit, ..Writer::default() };
    if let [summary, fields @ ..] = &document.fields.0[..] {
        writer.out = printable(&writer.value(summary.style, &summary.content)) + "\n\n";
        writer.fields(fields, "");
    }
    writer.next(document.next.as_deref().unwrap_or_default()).omitted(&document.cuts()).finish()
}

/// Fields by themselves, without a summary or a metric.
pub fn of_group(group: &Group) -> String {
    Writer::default().group(group).finish()
}

pub fn heading(title: &str) -> String {
    format!("\n{}\n{}\n", printable(title), "=".repeat(title.chars().count().min(100)))
}

/// `unit` is that of the document's metric.
pub fn figure(style: Style, amount: f64, unit: Unit) -> String {
    match style {
        Style::Share | Style::Percent => format!("{amount:.1}%"),
        Style::Bytes if amount.abs() < 1e6 => format!("{} B", Unit::Count.show(amount)),
        Style::Bytes => Unit::Bytes.show(amount),
        Style::Seconds => Unit::Seconds.show(amount),
        Style::Nanoseconds => Unit::Nanoseconds.show(amount),
        Style::LineNumber | Style::Id => amount.to_string(),
        Style::Cost => unit.show(amount),
        _ if amount.fract() == 0.0 => Unit::Count.show(amount),
        _ => json!(amount).to_string(),
    }
}

#[derive(Default)]
pub struct Writer {
    out: String,
    unit: Unit,
    /// The last field took several lines, so a blank one follows it.
    after_block: bool,
}

impl Writer {
    pub fn group(mut self, group: &Group) -> Self {
        self.fields(&group.0, "");
        self
    }

    pub fn next(self, calls: &[NextCall]) -> Self {
        let item = |NextCall { tool, arguments, why, needs }: &NextCall| {
            let needs = if needs.is_empty() { String::new() } else { format!(" (add {})", needs.join(", ")) };
            format!("{}: {tool} {arguments}{needs}", why.trim_end().trim_end_matches('.'))
        };
        self.bullets("next", calls.iter().map(item).collect())
    }

    fn omitted(self, cuts: &[&Omitted]) -> Self {
        if cuts.iter().all(|cut| cut.call().is_none()) {
            return self.group(&Group::default().with("omitted", cuts));
        }
        let item = |cut: &&Omitted| match (cut.call(), Unit::Count.show(cut.count as f64)) {
            (Some((tool, arguments)), count) => format!("{count} more {}: {tool} {arguments}", cut.field),
            (None, count) => format!("field {}, count {count}", cut.field),
        };
        self.bullets("omitted", cuts.iter().map(item).collect())
    }

    pub fn finish(self) -> String {
        self.out.trim_end().to_owned() + "\n"
    }

    fn bullets(mut self, name: &str, items: Vec<String>) -> Self {
        if !items.is_empty() {
            self.out += &format!("\n{name}:\n");
            items.iter().for_each(|item| self.line("  - ", item));
            self.after_block = true;
        }
        self
    }

    fn line(&mut self, indent: &str, text: &str) {
        self.out += &format!("{indent}{}\n", printable(text).trim_end());
    }

    fn value(&self, style: Style, content: &Content) -> String {
        match content {
            Content::Text(text) => text.trim_end().into(),
            Content::List(items) => items.iter().map(|item| self.value(style, item)).collect::<Vec<_>>().join(", "),
            Content::Number(number) => figure(style, number.as_f64().unwrap_or(0.0), self.unit),
            other => json!(other).to_string(),
        }
    }

    fn cell(&self, row: &Group, field: &Field) -> String {
        let text = self.value(field.style, &field.content);
        match (field.style, row.place(), row.in_style(Style::Depth).and_then(Content::number)) {
            (Style::FileName, Some((_, line)), _) => format!("{text}:{line}"),
            (Style::FunctionName, _, Some(depth)) => " ".repeat(depth.min(40.0) as usize) + &text,
            _ => text,
        }
    }

    fn pairs<'a>(&self, row: &Group, fields: impl Iterator<Item = &'a Field>) -> String {
        fields.map(|field| format!("{} {}", field.name, self.cell(row, field))).collect::<Vec<_>>().join(", ")
    }

    fn fields(&mut self, fields: &[Field], indent: &str) {
        let deeper = format!("{indent}  ");
        let is_flat = |group: &Group| group.0.iter().all(|field| field.content.is_inline());
        for Field { name, style, content } in fields.iter().filter(|field| !field.is_blank()) {
            let inline = match content {
                Content::Group(row) if is_flat(row) => Some(self.pairs(row, row.shown())).filter(|it| it.len() < 110),
                content => content.is_inline().then(|| self.value(*style, content)),
            };
            if indent.is_empty() && (inline.is_none() || self.after_block) {
                self.out.push('\n');
            }
            self.line(indent, &format!("{name}: {}", inline.as_deref().unwrap_or_default()));
            match content {
                _ if inline.is_some() => {}
                Content::Group(row) if is_flat(row) => {
                    row.shown().for_each(|it| self.line(&deeper, &format!("{}: {}", it.name, self.cell(row, it))));
                }
                Content::Group(group) => self.fields(&group.0, &deeper),
                Content::Text(text) => text.lines().for_each(|line| self.line(&deeper, &format!("| {line}"))),
                list if *style == Style::Notices => list.rows().iter().for_each(|row| self.notice(row, &deeper)),
                list => self.rows(&list.rows(), &deeper),
            }
            self.after_block = inline.is_none();
        }
    }

    fn notice(&mut self, notice: &Group, indent: &str) {
        let parts: Vec<String> = notice.0.iter().map(|field| self.cell(notice, field)).collect();
        self.line(indent, &format!("- {}", parts.join(": ")));
    }

    fn rows(&mut self, rows: &[&Group], indent: &str) {
        let is_prose = |row: &&Group| {
            let bounded = row.shown().filter(|field| !matches!(field.style, Style::SourceText | Style::FunctionName));
            row.in_style(Style::Paragraph).is_some()
                || bounded.map(|field| self.cell(row, field).len()).sum::<usize>() > WIDEST_ROW
        };
        if rows.iter().any(is_prose) {
            return rows.iter().for_each(|row| self.paragraph(row, indent));
        }
        let mut header = columns(rows);
        // Numbers first, where they line up; names and source text, of any length, last.
        header.sort_by_key(|column| (column.style == Style::SourceText, column.content.number().is_none()));
        let cell = |row: &Group, name: &str| row.shown().find(|it| it.name == name).map(|it| self.cell(row, it));
        let cells = |row: &&Group| header.iter().map(|column| cell(row, &column.name).unwrap_or_default()).collect();
        let titles: Vec<String> =
            header.iter().map(|column| column.name.replace("_percent", " %").replace("percent", "%")).collect();
        self.out += &table(&titles, rows.iter().map(cells), indent);
    }

    fn paragraph(&mut self, row: &Group, indent: &str) {
        let (short, long): (Vec<&Field>, Vec<_>) = row.shown().partition(|field| {
            let (text, style) = (self.cell(row, field), field.style);
            !text.contains(' ') || (text.len() < 24 && style != Style::SourceText) || style == Style::FunctionName
        });
        self.line(indent, &format!("- {}", self.pairs(row, short.into_iter())));
        long.iter().for_each(|field| self.line(indent, &format!("    {}: {}", field.name, self.cell(row, field))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::notice::Code;
    use crate::model::style::{Cost, FileName, LineNumber, Seconds, Share};

    #[test]
    fn a_result_reads_as_tables_and_paragraphs() {
        let hotspot = |function: &str, own: f64, file: Option<&str>, module: &str| {
            let costs = Group::of(json!({"function": function})).with("self", Cost::of(own));
            let place = costs.with("self_percent", Share(own / 2e7)).with("file", file.map(FileName));
            place.with("line", file.map(|_| LineNumber(1200))).with("module", module)
        };
        let checks = [json!({"name": "seconds", "estimated": 1, "actual": 2.01})];
        let fields = Group::of(json!({"summary": "parse has 60% of 2 s.", "run": "20260101-120000-000a"}))
            .with("gate", json!({"status": "passed", "reasons": [], "checks": checks}))
            .with("warnings", [Code::Noisy.says("Other work \u{1b}[31mran.")])
            .with("metric", json!({"name": "cpu-clock", "unit": "nanoseconds"}))
            .with("total", Cost::of(2e9))
            .with("wall_s", Group::default().with("median", Seconds(0.25)).with("max", Seconds(1.5)))
            .with("stderr_tail", "one\ntwo\n")
            .with("hotspots", [hotspot("memcpy", 8e8, None, "libc.so.6"), hotspot("parse", 1.2e9, Some("a.c"), "app")]);
        let next = Some(vec![NextCall::new("resolve_gate", json!({"run": "x"}), "Release it.").needing("explanation")]);
        insta::assert_snapshot!(render(&Document { fields, next, unit: Unit::Nanoseconds, ..Document::default() }));
    }
}
