//! What every layout makes of a file: rows of cells, which are handed out one at a time and never held.

use csv::StringRecord;
use rustc_hash::FxHashMap;

use super::reading::Reading;
use crate::model::units::clip;

/// Objects whose keys are data would otherwise make a column of each.
pub const MOST_COLUMNS: usize = 300;

pub type Visit<'a> = &'a mut dyn FnMut(&Row) -> Reading<()>;
/// One pass over the file.
pub type Scan<'a> = Box<dyn Fn(Visit) -> Reading<Rows> + 'a>;

#[derive(Clone, Default)]
pub struct Row {
    pub number: u32,
    pub cells: StringRecord,
}

impl Row {
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    #[default]
    Delimited,
    /// As spreadsheets write where the decimal mark is a comma.
    Semicolons,
    JsonLines,
    JsonList,
    /// Only some of its lines may be items.
    Log,
}

/// What a pass learns, besides the cells.
#[derive(Clone, Default)]
pub struct Rows {
    pub layout: Layout,
    /// A file without a header has its columns' numbers.
    pub header: Vec<String>,
    pub is_cut_short: bool,
    skipped: usize,
    first_skipped: Vec<u32>,
    columns: FxHashMap<String, usize>,
    cells: Vec<String>,
    row: Row,
}

impl Rows {
    pub fn new(layout: Layout, header: Vec<String>) -> Self {
        Self { layout, header, ..Self::default() }
    }

    /// Where each cell brings its column's name, this fills one of the next row.
    pub fn set(&mut self, name: &str, cell: &str) {
        if let Some(&column) = self.columns.get(name) {
            cell.clone_into(&mut self.cells[column]);
        } else if self.header.len() < MOST_COLUMNS {
            self.columns.insert(name.into(), self.header.len());
            self.header.push(name.into());
            self.cells.push(cell.into());
        }
    }

    pub fn finish_row(&mut self, number: u32) -> &Row {
        self.row.number = number;
        self.row.cells.clear();
        self.row.cells.extend(&self.cells);
        self.cells.iter_mut().for_each(String::clear);
        &self.row
    }

    /// For a title, a total or another line that is no item.
    pub fn skip(&mut self, line: u32) {
        self.skipped += 1;
        self.first_skipped.insert(self.first_skipped.partition_point(|&other| other < line), line);
        self.first_skipped.truncate(30);
    }

    pub fn describe_skipped(&self) -> Option<String> {
        let lines = clip(&self.first_skipped.iter().map(u32::to_string).collect::<Vec<_>>().join(", "), 50);
        (self.skipped > 0).then(|| format!("{} line(s) skipped as titles, notes or totals ({lines})", self.skipped))
    }
}
