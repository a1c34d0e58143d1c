//! When each item happened, and from that the time in which all did.

use super::cells::{self, Decimal, TimeUnit};
use super::columns::Choice;
use super::dates::{date_ns, epoch_unit, is_date, laid_out_ns};
use super::table::{Column, Table};
use crate::model::items::Item;
use crate::model::times::Series;

/// Those that do not start with the year.
const DATES: [&str; 10] = [
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%d %B %Y",
    "%B %d, %Y",
];

pub struct Clock<'a> {
    pub column: &'a Column,
    unit: Option<TimeUnit>,
    decimal: Decimal,
    marks_starts: bool,
    layout: Option<String>,
}

/// One that reads the whole column, unless another does too and puts its first and last rows differently apart.
fn layout(column: &Column) -> Option<String> {
    let layouts = DATES.iter().flat_map(|date| ["%H:%M:%S%.f", "%I:%M:%S%.f %p"].map(|time| format!("{date} {time}")));
    let span = |layout: String| {
        let span = laid_out_ns(&column.last, &layout)? - laid_out_ns(column.sample.first()?, &layout)?;
        column.examples().all(|cell| laid_out_ns(cell, &layout).is_some()).then_some((span, layout))
    };
    let mut fitting = layouts.filter_map(span);
    let (span, layout) = fitting.next()?;
    fitting.all(|(other, _)| (other - span).abs() < 1e6).then_some(layout)
}

impl<'a> Clock<'a> {
    pub fn find(table: &'a Table, choice: &Choice) -> Option<Self> {
        table.all(|column| column.index != choice.column.index).into_iter().find_map(|column| {
            let (name, first, layout) = (&column.name, column.sample.first()?, layout(column));
            let writer = choice.writer.filter(|writer| name.key() == writer.starts && !writer.starts.is_empty());
            let is_dated = layout.is_some() || date_ns(first).is_some() || is_date(first, None);
            let runs = column.mostly_rises() && name.words.len() <= 3 && !name.is_whole_time();
            let is_clock = name.is_moment() || writer.is_some() || (name.has("time elapsed") && (is_dated || runs));
            let unit = name.unit().or(writer.map(|writer| writer.unit));
            let marks_starts = writer.is_some() || name.words.iter().any(|it| it.starts_with("start") || it == "sent");
            let clock = Self { column, unit, decimal: column.decimal_mark().ok()?, marks_starts, layout };
            (is_clock && clock.read(first).is_some()).then_some(clock)
        })
    }

    pub fn read(&self, cell: &str) -> Option<f64> {
        if let Some(layout) = &self.layout {
            return laid_out_ns(cell, layout);
        }
        let Some(value) = cells::value(cell, self.decimal) else { return date_ns(cell) };
        // A time of day starts again at midnight.
        let unit = value.unit.or(self.unit).or_else(|| epoch_unit(value.number)).filter(|_| !cell.contains(':'))?;
        Some((value.number * unit.ns()).round()).filter(|ns| ns.abs() < 1e19)
    }

    /// Makes the items' moments count from the first, and sets the span if they truly give it.
    pub fn place(&self, series: &mut Series) {
        let items = &mut series.items;
        let first = items.iter().filter_map(|item| item.at_ns).fold(f64::INFINITY, f64::min);
        items.start_at(if first.is_finite() { first } else { 0.0 });
        if items.len() < 2 {
            return;
        }
        let (mut last, mut last_end, mut total_ns, mut ticks) = (0.0_f64, 0.0_f64, 0.0, &[60e9, 1e9, 1e6][..]);
        for Item { at_ns, ns, .. } in items.iter() {
            let (Some(at), ns) = (at_ns, ns.unwrap_or(0.0)) else { return };
            (last, last_end, total_ns) = (last.max(at), last_end.max(at + ns), total_ns + ns);
            // Each tick is a multiple of the next.
            ticks = &ticks[ticks.iter().take_while(|&tick| (at + 1e3) % tick >= 2e3).count()..];
        }
        let (tick, count) = (ticks.first().copied().unwrap_or(0.0), items.len() as f64);
        let mean_ns = total_ns / count;
        series.span_ns = if self.marks_starts && tick <= 1e6 {
            Some(last_end).filter(|&span| span > 9.0 * tick)
        } else {
            // Over a short stretch, the clock's tick and whether it marks starts or ends would decide the answer.
            (last > 0.0 && last + 1e3 >= 9.0 * tick.max(mean_ns)).then(|| last + tick.max(last / (count - 1.0)))
        };
    }
}
