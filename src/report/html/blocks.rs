//! The parts that a page's sections are made of, and which of them suits a field.

use super::charts::Chart;
use super::flame::Flame;
use super::listing::Listing;
use crate::model::style::Style;
use crate::model::units::clip;
use crate::report::fields::{Content, Field, Group};
use crate::report::wording::cells::{Cell, Column, Wording};
use crate::report::wording::prose::{LONGEST_TEXT, Span, prose};

/// A row with a longer sentence than this reads better as a card.
const LONGEST_CELL: usize = 110;
const MOST_ROWS: usize = 1000;

pub struct Card {
    pub title: Vec<Span>,
    pub tags: Vec<Cell>,
    pub body: Vec<Cell>,
}

/// A line for a shell.
pub struct Command {
    pub about: Vec<Span>,
    pub line: String,
}

/// One version in a comparison.
pub struct Side {
    pub title: &'static str,
    /// Where the version comes from.
    pub origin: String,
    pub commit: Option<String>,
    pub command: Option<String>,
}

pub enum Block {
    Title(String),
    Note(Vec<Span>),
    /// Numbers and single words, large.
    Figures(Vec<Cell>),
    Pairs(Vec<Cell>),
    Table(Vec<Column>, Vec<Vec<Option<Cell>>>),
    Cards(Vec<Card>),
    Output(String),
    Command(Command),
    Sides([Side; 2]),
    Chart(Chart),
    Flame(Flame),
    Listings(Vec<Listing>),
}

/// Its single values, then each member that needs more room.
pub fn of_group(wording: Wording, group: &Group, may_be_large: bool) -> Vec<Block> {
    let cells = group.shown().filter(|field| !field.is_block()).map(|field| wording.cell(group, field));
    let is_figure = |cell: &Cell| may_be_large && (cell.number.is_some() || (cell.is_word() && !cell.is_code()));
    let (figures, pairs): (Vec<Cell>, Vec<Cell>) = cells.partition(is_figure);
    let mut blocks = Vec::from_iter((!figures.is_empty()).then_some(Block::Figures(figures)));
    blocks.extend((!pairs.is_empty()).then_some(Block::Pairs(pairs)));
    for field in group.shown().filter(|field| field.is_block()) {
        let inner = of_field(wording, field, may_be_large);
        blocks.extend((!inner.is_empty()).then(|| Block::Title(field.label())).into_iter().chain(inner));
    }
    blocks
}

pub fn of_field(wording: Wording, field: &Field, may_be_large: bool) -> Vec<Block> {
    match &field.content {
        Content::Group(group) => of_group(wording, group, may_be_large),
        list @ Content::List(_) => of_rows(wording, &list.rows()),
        other => vec![Block::Output(clip(&wording.text(field.style, other), LONGEST_TEXT))],
    }
}

pub fn of_rows(wording: Wording, all: &[&Group]) -> Vec<Block> {
    let rows = &all[..all.len().min(MOST_ROWS)];
    let cells = |row: &&Group| row.shown().map(|field| wording.cell(row, field)).collect::<Vec<_>>();
    let is_prose = |cell: Cell| {
        matches!(cell.style, Style::Paragraph | Style::Rationale) || (cell.length() > LONGEST_CELL && !cell.is_code())
    };
    let block = if rows.iter().flat_map(cells).any(is_prose) {
        Block::Cards(rows.iter().map(cells).map(Card::new).collect())
    } else {
        let (columns, rows) = wording.table(rows);
        Block::Table(columns, rows)
    };
    let rest = all.len().checked_sub(MOST_ROWS).filter(|&count| count > 0);
    let rest = rest.map(|count| Block::Note(prose(&format!("{count} more are in the run's `result.json`."))));
    [block].into_iter().chain(rest).collect()
}

impl Card {
    fn new(cells: Vec<Cell>) -> Self {
        let mut cells = cells.into_iter().peekable();
        let title = cells.next_if(|cell| cell.number.is_none()).map(|cell| cell.spans).unwrap_or_default();
        let (tags, body) = cells.partition(|cell| match cell.style {
            Style::FileName => true,
            Style::SourceText | Style::Elsewhere => false,
            _ => cell.number.is_some() || cell.is_word(),
        });
        Self { title, tags, body }
    }
}
