//! Going through a pandas frame row by row, which makes a Series of each.

use super::charges::{is_among, is_large, on_charges};
use super::known::{self, Known};
use crate::analysis::advice::rule::{Advice, Evidence, Kind};
use crate::analysis::costs::Amounts;
use crate::analysis::time::own_tree::parts::{Charge, Spot};

/// Making a row costs as much as reading a few of its cells. Far more reads than this are of some other Series.
const MOST_READING_PER_MAKING: f64 = 20.0;

pub fn iterrows(evidence: &Evidence<'_>) -> Option<Advice> {
    let cure = "Replace `iterrows` with operations on whole columns. Where each row needs Python, use `itertuples`, or zip the columns that you read.";
    advise(evidence, "iterrows", &known::ITERROWS, &known::ITERROWS, cure)
}

pub fn apply(evidence: &Evidence<'_>) -> Option<Advice> {
    let cure = "Replace `apply(axis=1)` with operations on whole columns (arithmetic, `where`, `.str`, `.dt`). Where each row needs Python, use a comprehension over the zipped columns.";
    advise(evidence, "apply", &known::APPLY, &known::ROWS_TO_APPLY_TO, cure)
}

/// Only pandas' own cost counts: what the user does with a row may be needed in any case.
fn advise(evidence: &Evidence<'_>, name: &str, method: &Known, maker: &Known, cure: &'static str) -> Option<Advice> {
    let (tree, making) = (evidence.tree, maker.stacks(evidence)?);
    let makes_rows = |charge: &Charge| {
        // A progress bar may stand between the line and the method.
        let is_written = || tree.source_at(charge.spent).is_some_and(|(body, line)| body.code(line).contains(name));
        is_among(charge, &making) && (method.is_called(evidence, charge) || is_written())
    };
    let loops = tree.charges.iter().filter(|it| makes_rows(it)).map(|it| (it.spent, it.cost)).ranked();
    let applying = known::APPLY.stacks(evidence);
    let loop_of_read = |charge: &Charge| {
        [known::CELL_BY_KEY, known::CELL_BY_ATTRIBUTE].iter().find(|it| it.is_called(evidence, charge))?;
        let is_called_back = applying.as_ref().is_some_and(|stacks| is_among(charge, stacks));
        let is_in = |at: Spot, start: Spot| match name {
            "apply" => at == start,
            _ => at.branch == start.branch && !is_called_back,
        };
        tree.outwards(charge.spent).find_map(|at| loops.iter().map(|it| it.0).find(|&start| is_in(at, start)))
    };
    let reading: f64 = tree.charges.iter().filter(|it| loop_of_read(it).is_some()).map(|it| it.cost).sum();
    let are_of_rows = reading <= MOST_READING_PER_MAKING * loops.iter().map(|it| it.1).sum::<f64>();
    let place = |it: &Charge| if makes_rows(it) { Some(it.spent) } else { loop_of_read(it).filter(|_| are_of_rows) };
    let what = format!("in pandas, making a Series of each row for `{name}` and reading its cells");
    let remedy =
        (cure, "A row has one type for all its cells and columns keep their own, so check the results' types.");
    on_charges(evidence, Kind::InterpreterBound, &what, remedy, place).filter(is_large)
}
