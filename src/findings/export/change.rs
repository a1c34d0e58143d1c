//! What a comparison's page shows of its two versions.

use super::commands;
use crate::error::Result;
use crate::experiment::compare::edits::{self, Edit};
use crate::experiment::compare::outcome::{self, Outcome, Row};
use crate::findings::compare::{Fields, Interval};
use crate::model::units::Unit;
use crate::report::fields::{name, names};
use crate::report::html::charts::{Chart, timings};
use crate::report::html::{Block, CodeLine, Flame, Listing, Mark, RunPage, Side};
use crate::spec::timing::{Compare, Metric};
use crate::store::Store;
use crate::store::record::GitRecord;
use crate::store::run::{Released, Run};

const MOST_CHARTS: usize = 12;

pub struct Change {
    sides: [Side; 2],
    pub edits: Vec<Listing>,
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

fn listing(Edit { file, hunks, left_out }: Edit) -> Listing {
    let mut lines = Vec::new();
    for (gaps, hunk) in hunks.into_iter().enumerate() {
        for edits::Line { old, new, text } in hunk {
            let mark = old.xor(new).map(|_| if new.is_some() { Mark::Added } else { Mark::Removed });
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
    let note = left_out.unwrap_or_else(|| format!("{} added, {} removed", count(Mark::Added), count(Mark::Removed)));
    Listing::new(&file, note, lines)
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
        let chart = |row: &Row<'_>| timings::pairs(&row.name, unit, &row.figures);
        let edits: Option<Vec<Edit>> = run.read_json_if_saved(edits::FILE)?;
        Ok(Self {
            sides: sides(store, run, task)?,
            edits: edits.into_iter().flatten().map(listing).collect(),
            pairs: rows.iter().filter_map(chart).take(MOST_CHARTS).collect(),
            flame: run.read_json_if_saved(outcome::STACKS)?.as_ref().and_then(Flame::of_change),
        })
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
        page.field(name!(Fields, changed));
        let note =
            "Callers are above their callees. A function is as wide as its time on the side where it takes longer.";
        page.add("flame", "Differential flame graph", note, self.flame.map(Block::Flame));
    }
}
