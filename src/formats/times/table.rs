//! What the first pass learns of each column, so that the second can read the rows one at a time.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::cells::{self, Decimal, value};
use super::names::Name;
use super::reading::Reading;
use super::rows::{Layout, MOST_COLUMNS, Row, Rows, Scan};
use super::source::TOO_MANY_ROWS;
use crate::formats::limits::MOST_TIMES;
use crate::model::units::clip;

/// Enough cells to tell what a column is.
const SAMPLE: usize = 500;
/// A column of numbers has far fewer.
const MOST_SHAPES: usize = 2000;

pub struct Table {
    pub columns: Vec<Column>,
    pub length: usize,
    pub rows: Rows,
}

#[derive(Default)]
pub struct Column {
    pub index: usize,
    pub name: Name,
    /// Its first filled cells, and the numbers among them.
    pub sample: Vec<String>,
    pub numbers: Vec<f64>,
    pub last: String,
    /// The first cell of each shape, however far down, with its row.
    shapes: FxHashMap<u64, (u32, String)>,
    layout: Layout,
}

/// Cells of one shape differ only in their digits, so they say the same about the decimal mark. `0.123` is not `1.234`.
fn shape(cell: &str) -> u64 {
    let bytes = cell.bytes().take(40).map(|byte| if byte.is_ascii_digit() { b'9' } else { byte });
    bytes.fold(cell.starts_with('0').into(), |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into()))
}

impl Table {
    pub fn survey(scan: &Scan) -> Reading<Self> {
        let (mut columns, mut length) = (Vec::<Column>::new(), 0);
        let rows = scan(&mut |row| {
            columns.resize_with(row.cells.len().clamp(columns.len(), MOST_COLUMNS), Column::default);
            columns.iter_mut().zip(&row.cells).for_each(|(column, cell)| column.note(cell.trim(), row.number));
            length += 1;
            if length > MOST_TIMES { Err(TOO_MANY_ROWS.into()) } else { Ok(()) }
        })?;
        columns.resize_with(rows.header.len(), Column::default);
        for (index, (column, name)) in columns.iter_mut().zip(&rows.header).enumerate() {
            (column.index, column.name, column.layout) = (index, Name::new(name), rows.layout);
            column.numbers = column.sample.iter().filter_map(|cell| Some(cells::any_value(cell)?.number)).collect();
        }
        Ok(Self { columns, length, rows })
    }

    pub fn is_log(&self) -> bool {
        self.rows.layout == Layout::Log
    }

    pub fn all(&self, fits: impl Fn(&Column) -> bool) -> Vec<&Column> {
        self.columns.iter().filter(|column| fits(column)).collect()
    }

    pub fn find(&self, fits: impl Fn(&Column) -> bool) -> Option<&Column> {
        self.columns.iter().find(|column| fits(column))
    }

    /// By its name to the letter, or by the key of that.
    pub fn named(&self, name: &str) -> Option<&Column> {
        self.find(|column| column.name.text == name || column.name.key() == name)
    }
}

impl Column {
    fn note(&mut self, cell: &str, row: u32) {
        if cells::is_blank(cell) {
            return;
        }
        cell.clone_into(&mut self.last);
        if self.sample.len() < SAMPLE {
            self.sample.push(clip(cell, 200));
        }
        if self.shapes.len() < MOST_SHAPES
            && let Entry::Vacant(new) = self.shapes.entry(shape(cell))
        {
            new.insert((row, clip(cell, 200)));
        }
    }

    pub fn of<'a>(&self, row: &'a Row) -> &'a str {
        row.cells.get(self.index).unwrap_or_default().trim()
    }

    pub fn place(&self, row: u32, cell: &str) -> String {
        format!("{} {row} has {:?}", if self.layout == Layout::JsonList { "item" } else { "line" }, clip(cell, 60))
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.sample.iter().map(String::as_str)
    }

    /// The sample, and what first shows beyond it.
    pub fn examples(&self) -> impl Iterator<Item = &str> {
        self.cells().chain(self.shapes.values().map(|(_, cell)| cell.as_str()))
    }

    pub fn is_numeric(&self) -> bool {
        2 * self.numbers.len() > self.cells().filter(|cell| !cells::tells_of_failure(cell)).count()
    }

    /// Like a clock, which seldom goes back.
    pub fn mostly_rises(&self) -> bool {
        let falls = self.numbers.windows(2).filter(|pair| pair[1] < pair[0]).count();
        self.numbers.len() >= 5 && self.numbers.first() < self.numbers.last() && 10 * falls < self.numbers.len()
    }

    /// From the cells that can be read only one way.
    pub fn decimal_mark(&self) -> Reading<Decimal> {
        let first = |fits: fn(&str) -> bool| {
            self.shapes.values().filter(|(_, cell)| fits(cell)).min().map(|(row, cell)| self.place(*row, cell))
        };
        fn readings(cell: &str) -> [Option<cells::Value>; 2] {
            [Decimal::Point, Decimal::Comma].map(|mark| value(cell, mark))
        }
        fn is_open(cell: &str) -> bool {
            matches!(readings(cell), [Some(one), Some(other)] if one != other)
        }
        let point = first(|cell| matches!(readings(cell), [Some(_), None]));
        let comma = first(|cell| matches!(readings(cell), [None, Some(_)]));
        let hundreds =
            first(|cell| !cell.contains(['.', ',']) && cell.bytes().take_while(u8::is_ascii_digit).count() == 3);
        // A column of `12.345` is decimal, unless it looks like 850 beside 1.234, or its writer uses decimal commas.
        let doubts_points =
            self.layout == Layout::Semicolons || (self.layout == Layout::Delimited && hundreds.is_some());
        let open = first(|cell| is_open(cell) && cell.contains(',')).or(first(is_open).filter(|_| doubts_points));
        match (point, comma, open) {
            (Some(point), Some(comma), _) => {
                Err(format!("{point}, with a decimal point, but {comma}, with a decimal comma. Write them one way."))
            }
            (None, Some(_), _) => Ok(Decimal::Comma),
            (None, None, Some(open)) => Err(format!(
                "{open}, which is ambiguous: its mark may be a decimal one or separate thousands. Give `decimal`: \
                 \"point\" or \"comma\"."
            )),
            _ => Ok(Decimal::Point),
        }
    }
}
