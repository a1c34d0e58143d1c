//! OProfile's symbol listing, `opreport -l`. The title line says which columns there are.
//!
//! ```text
//! Counted CPU_CLK_UNHALTED events (Clock cycles when not halted) with a unit mask of 0x00 (No unit mask) count 100000
//! samples  %        linenr info    image name    symbol name
//! 620      62.0000  parse.c:7      app           parse
//! ```

use std::path::Path;

use super::frames::Frames;
use super::printed_frames::{amount, place};
use super::text;
use crate::error::{Error, Result};
use crate::model::profile::*;
use crate::model::units::Unit;

pub fn recognises(head: &str) -> bool {
    head.lines().any(|line| columns(line).is_some() || is_by_image(line))
}

const MOST_EVENTS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Samples,
    Percent,
    Line,
    Image,
    Program,
    Other,
}

/// Those before the symbol, if this is the title line.
fn columns(line: &str) -> Option<Vec<Column>> {
    use Column::*;
    let titles = [
        ("samples", Samples),
        ("%", Percent),
        ("linenr info", Line),
        ("image name", Image),
        ("app name", Program),
        ("vma", Other),
        ("cum. samples", Other),
        ("cum. %", Other),
        ("diff %", Other),
    ];
    let (mut rest, mut columns) = (line.trim().strip_suffix("symbol name")?, Vec::new());
    while !rest.is_empty() {
        let (after, column) = titles.iter().find_map(|(title, column)| Some((rest.strip_prefix(title)?, *column)))?;
        columns.push(column);
        rest = after.trim_start();
    }
    (columns.contains(&Samples) && columns.contains(&Percent)).then_some(columns)
}

fn is_by_image(line: &str) -> bool {
    line.split('|').map(str::trim).take(2).eq(["samples", "%"])
}

/// The first cell and the rest. Long cells push the later ones along, so columns have no fixed place.
fn split_cell(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let (word, rest) = text.split_once(' ')?;
    if text.starts_with("(no location") {
        return text.split_once(')').map(|(_, rest)| ("", rest));
    }
    let has_remark = rest.starts_with("(tgid:") || rest.starts_with("(deleted)");
    Some((word, if has_remark { rest.split_once(')')?.1 } else { rest }))
}

#[derive(Default)]
struct Reader {
    frames: Frames,
    /// With the number of events that a sample stands for.
    events: Vec<(String, f64)>,
    columns: Vec<Column>,
    indent: usize,
    series: Vec<Series>,
    listed_percent: f64,
}

impl Reader {
    fn add(&mut self, line: &str) {
        let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
        if !self.columns.is_empty() {
            // Indented rows repeat a symbol's samples, by address or by caller.
            if indent <= self.indent {
                self.add_row(text);
            }
        } else if let Some((event, rest)) = text.strip_prefix("Counted ").and_then(|it| it.split_once(" events")) {
            let period = rest.rsplit_once(" count ").and_then(|(_, count)| amount(count));
            self.events.push((event.into(), period.unwrap_or(1.0)));
        } else if let Some(columns) = columns(line) {
            // With --separate-cpu or --separate-thread, the columns are parts of one event.
            let counts = columns.iter().filter(|&&column| column == Column::Samples).count();
            if self.events.len() != 1 && (self.events.len() != counts || counts > MOST_EVENTS) {
                self.events = vec![("samples".into(), 1.0)];
            }
            self.series = self.events.iter().map(|(name, _)| Series::sampled(Metric::new(name, Unit::Count))).collect();
            (self.columns, self.indent) = (columns, indent);
        }
    }

    fn add_row(&mut self, mut rest: &str) -> Option<()> {
        let (mut counts, mut share, mut source, mut image, mut program) = (Vec::new(), None, ("", 0), None, "");
        for column in &self.columns {
            let cell;
            (cell, rest) = split_cell(rest)?;
            match column {
                Column::Samples => counts.push(cell.parse::<u64>().ok()?),
                Column::Percent => share = share.or(Some(amount(cell).filter(|&share| share <= 100.0)?)),
                Column::Line => source = place(cell).unwrap_or_default(),
                Column::Image => image = Some(cell),
                Column::Program => program = cell,
                Column::Other => {}
            }
        }
        let name = Some(rest.trim()).filter(|name| !name.ends_with(" [self]"))?;
        // Without symbols, opreport says so or repeats the image's path.
        let (object, name) = match name {
            name if name == "(no symbols)" || name.contains(" (tgid:") => (image.unwrap_or(program), ""),
            path if path.starts_with('/') => (image.unwrap_or(path), ""),
            name => (image.unwrap_or(program), name),
        };
        let location = self.frames.printed(object, name, source);
        let node = self.frames.builder.node(None, location);
        let thread = self.frames.builder.thread(Thread { name: program.into(), ..Thread::default() });
        for (index, count) in counts.into_iter().enumerate().filter(|&(_, count)| count > 0) {
            let index = index % self.series.len();
            self.series[index].push_many(node, thread, count as f64 * self.events[index].1, count);
        }
        self.listed_percent += share?;
        Some(())
    }
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut reader = Reader::default();
    text::each_line(path, |line| reader.add(line))?;
    if reader.columns.is_empty() {
        return Err(Error::format(path, "it lists no symbols. Pass the output of `opreport --symbols`."));
    }
    // A first column that is all zeros belongs to an idle CPU or thread.
    let partial = reader.listed_percent > 0.0 && reader.listed_percent < 99.0;
    Ok(reader.frames.finish_with(Calls::Flat, reader.series, partial))
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::outline_of;

    #[test]
    fn columns_follow_the_title_and_shares_that_fall_short_are_partial() {
        let texts = [
            include_str!("../../fuzz/inputs/opreport/seed"),
            "Profiling through timer interrupt\nvma      samples  %        symbol name\n00401100 60  60.0000  parse\n  00401104 60  100.000\n",
            "samples  %  symbol name\n-----\n  9  100.000  main\n9  100.000  parse\n  9  100.000  parse [self]\n-----\n",
            "  samples|      %|\n------------------\n      100 100.000 app\n",
        ];
        insta::assert_snapshot!(texts.map(|text| outline_of("opreport", text)).join("\n\n"));
    }
}
