//! What a comparison's page shows of its two versions.

use std::collections::BTreeSet;

use super::commands;
use crate::analysis::changes::functions;
use crate::error::Result;
use crate::experiment::compare::edits::{self, Edit};
use crate::experiment::compare::outcome::{self, Outcome, Row};
use crate::findings::compare::{Fields, Interval};
use crate::model::units::Unit;
use crate::report::fields::{Content, Group, name, names};
use crate::report::html::anchors::Anchors;
use crate::report::html::charts::{Chart, timings};
use crate::report::html::{Block, CodeLine, Flame, Listing, Mark, RunPage, Side};
use crate::spec::timing::{Compare, Metric};
use crate::store::Store;
use crate::store::record::GitRecord;
use crate::store::run::{Released, Run};

const MOST_CHARTS: usize = 12;

pub struct Change {
    sides: [Side; 2],
    edits: Vec<Listing>,
    /// Of the new version, around the lines that the page names.
    source: Vec<Listing>,
    pairs: Vec<Chart>,
    flame: Option<Flame>,
}

pub fn sides(store: &Store, run: &Released, task: &Compare) -> Result<[Side; 2]> {
    let side = |title, origin: String, run: &Run| Side {
        title,
        origin,
        commit: run.record.git.as_ref().and_then(commands::commit),
        command: commands::given(run),
    };
    let old = match (&task.revision, store.find_run("baseline", &task.baseline)) {
        (Some(revision), _) => {
            let git = GitRecord { commit: run.read_json::<Outcome>(outcome::FILE)?.commit, dirty: false };
            Side { commit: commands::commit(&git), ..side("Old", format!("The revision {revision}"), run) }
        }
        (_, Ok(baseline)) => side("Old", format!("The baseline {}", baseline.id()), &baseline),
        _ => {
            let origin = format!("The baseline {}, which is no longer saved", task.baseline);
            Side { title: "Old", origin, commit: None, command: None }
        }
    };
    Ok([old, side("New", "The working tree".into(), run)])
}

fn listing(Edit { file, hunks, left_out }: Edit, is_diff: bool) -> Listing {
    let mut lines = Vec::new();
    for (gaps, hunk) in hunks.into_iter().enumerate() {
        for edits::Line { old, new, text } in hunk {
            let mark =
                old.xor(new).filter(|_| is_diff).map(|_| if new.is_some() { Mark::Added } else { Mark::Removed });
            let label = new.or(old).unwrap_or(0).to_string();
            lines.push(CodeLine {
                position: lines.len() + gaps,
                label,
                text,
                number: new,
                mark,
                ..CodeLine::default()
            });
        }
    }
    let count = |mark| lines.iter().filter(|line| line.mark == Some(mark)).count();
    let counts = is_diff.then(|| format!("{} added, {} removed", count(Mark::Added), count(Mark::Removed)));
    Listing::new(&file, left_out.or(counts).unwrap_or_default(), lines)
}

/// A function that has no cost left has its line in the old version, and the page lists the new one.
fn mark_as_old(row: &mut Content) {
    let Content::Group(Group(fields)) = row else { return };
    for field in fields.iter_mut().filter(|field| field.name == name!(functions::Change, file)) {
        if let Content::Text(file) = &mut field.content {
            *file += " (old)";
        }
    }
}

impl Change {
    pub fn of(store: &Store, run: &Released, task: &Compare) -> Result<Self> {
        let outcome: Outcome = run.read_json(outcome::FILE)?;
        let unit = match outcome.metric {
            Metric::Memory => Unit::Bytes,
            Metric::Reported if outcome.harness.is_none() => Unit::Count,
            _ => Unit::Seconds,
        };
        // The time of a wrong answer proves nothing.
        let rows = if outcome.difference.is_none() { outcome.rows() } else { Vec::new() };
        let chart = |row: &Row<'_>| timings::pairs(&row.name, unit, &row.figures, outcome.typical(row));
        let edits: Option<Vec<Edit>> = run.read_json_if_saved(edits::FILE)?;
        let (edits, passages) = (edits.unwrap_or_default(), run.read_json_if_saved::<Vec<Edit>>(edits::PASSAGES)?);
        let passage = |mut it: Edit| {
            // A line has one place on the page that links lead to.
            let edited = edits.iter().filter(|edit| edit.file == it.file).flat_map(|edit| edit.hunks.iter().flatten());
            let edited: BTreeSet<u32> = edited.filter_map(|line| line.new).collect();
            let lines = it.hunks.iter_mut().flatten().filter(|line| line.new.is_some_and(|it| edited.contains(&it)));
            lines.for_each(|line| line.new = None);
            listing(it, false)
        };
        Ok(Self {
            sides: sides(store, run, task)?,
            source: passages.into_iter().flatten().map(passage).collect(),
            edits: edits.into_iter().map(|it| listing(it, true)).collect(),
            pairs: rows.iter().filter_map(chart).take(MOST_CHARTS).collect(),
            flame: run.read_json_if_saved(outcome::STACKS)?.as_ref().and_then(Flame::of_change),
        })
    }

    pub fn anchors(&self) -> Anchors {
        Anchors::of(self.edits.iter().chain(&self.source))
    }

    pub fn add_to(self, page: &mut RunPage<'_>, result: &Fields) {
        // The lead and the sides say these.
        let mut said = names!(Interval: speedup, speedup_low, speedup_high);
        said.extend(names!(Fields: baseline, old_commit, old_command, new_command));
        let (listed, differing) = (self.edits.len(), result.edits.as_ref().map_or(0, |edits| edits.len()));
        let mut note = format!("These are {listed} of the {differing} files that differ. All are named under Figures.");
        if listed == differing {
            said.push(name!(Fields, edits));
            note.clear();
        }
        page.rest.fields.remove_all(&said);
        page.field(name!(Fields, first_bad));
        page.add("sides", "Both sides", "", [Block::Sides(self.sides)]);
        page.listings("edits", "Edits", &note, self.edits);
        let note = "Each pair ran both sides, one after the other in random order. The axis need not start at zero.";
        page.add("timings", "Pairs", note, self.pairs.into_iter().map(Block::Chart));
        let changed = page.rest.fields.0.iter_mut().filter(|field| field.name == name!(Fields, changed));
        for field in changed {
            let Content::List(rows) = &mut field.content else { continue };
            let gone = rows.iter_mut().zip(result.changed.iter().flatten()).filter(|(_, change)| *change.new_s == 0.0);
            gone.for_each(|(row, _)| mark_as_old(row));
        }
        page.field(name!(Fields, changed));
        let note = "Callers are above their callees. A function is as wide as its time on the side where it takes longer. \
             That time is its share of the samples, times the side's typical time.";
        page.add("flame", "Differential flame graph", note, self.flame.map(Block::Flame));
        page.field(name!(Fields, targets));
        page.listings("source", "Source", "The lines of the new version.", self.source);
    }
}
