//! The source and the instructions that a page lists.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::analysis::costs::flame_graph::line_totals;
use crate::analysis::costs::{Amounts, Costs};
use crate::findings::profile::rows::InstructionRow;
use crate::findings::profile::saved::SavedProfile;
use crate::findings::tool_fields::ToolFields;
use crate::model::profile::{FileId, FunctionId, SourceLine};
use crate::report::fields::{Content, Group};
use crate::report::html::anchors::places_in;
use crate::report::html::{CodeLine, Listing, Mark};
use crate::report::wording::codes::words;

/// So many files show their costliest lines even if nothing on the page names them.
const FILES: usize = 8;
const FUNCTIONS: usize = 5;
/// A listing shows this many of its costliest lines, each with those around it.
const COSTLY_LINES: usize = 25;
/// Of the lines that the page names.
const MOST_NAMED: usize = 600;
const CONTEXT: usize = 4;
/// A function no longer than this is listed whole.
const SHORT_FUNCTION: usize = 60;

fn with_context(lines: impl Iterator<Item = usize>) -> BTreeSet<usize> {
    lines.flat_map(|at| at.saturating_sub(CONTEXT)..=at + CONTEXT).collect()
}

/// The lines of the user's own that a page names, in the order in which they matter.
pub struct Named<'a> {
    files: HashMap<&'a str, FileId>,
    lines: Vec<SourceLine>,
    faults: HashMap<SourceLine, String>,
}

impl<'a> Named<'a> {
    pub fn new(saved: &'a SavedProfile<'_>, result: &Group, tool: Option<&ToolFields>) -> Self {
        let own = (0..saved.profile.files.len()).filter(|&index| saved.sources.is_own[index]).map(FileId::at);
        let files = own.map(|file| (saved.sources.path(file), file)).collect();
        let mut named = Self { files, lines: Vec::new(), faults: HashMap::new() };
        named.add_all_in(result);
        if let Some(ToolFields::Memcheck(fields)) = tool {
            for row in &fields.errors {
                let line = row.site.place.known().and_then(|(file, line)| named.line(file, line));
                named.faults.extend(line.map(|line| (line, words(&row.kind))));
            }
        }
        named
    }

    fn line(&self, file: &str, line: u32) -> Option<SourceLine> {
        Some(SourceLine { file: *self.files.get(file)?, line })
    }

    pub fn add(&mut self, file: &str, line: u32) {
        let line = self.line(file, line);
        self.lines.extend(line.filter(|line| self.lines.len() < MOST_NAMED && !self.lines.contains(line)));
    }

    pub fn add_all_in(&mut self, group: &Group) {
        group.place().into_iter().for_each(|(file, line)| self.add(file, line));
        group.0.iter().for_each(|field| self.add_all_within(&field.content));
    }

    fn add_all_within(&mut self, content: &Content) {
        match content {
            Content::Text(text) => {
                let places = places_in(text, |file| self.files.contains_key(file));
                places.into_iter().for_each(|(_, file, line)| self.add(file, line));
            }
            Content::List(items) => items.iter().for_each(|item| self.add_all_within(item)),
            Content::Group(group) => self.add_all_in(group),
            Content::Flag(_) | Content::Number(_) => {}
        }
    }
}

/// A check for memory errors may have no `costs`.
pub fn source(saved: &SavedProfile<'_>, costs: Option<&Costs<'_>>, named: &Named<'_>) -> Vec<Listing> {
    let lines = costs.map(|costs| saved.own_code().lines(costs)).unwrap_or_default();
    let totals = costs.map(|costs| line_totals(costs, &saved.sources.is_own)).unwrap_or_default();
    let percent = |cost: f64| Some(costs?.percent(cost));
    let listing = |(rank, (file, total)): (usize, (FileId, f64))| {
        let costly = || lines.iter().filter(|row| row.at.line.file == file);
        let by_number: BTreeMap<u32, _> = costly().map(|row| (row.at.line.line, row)).collect();
        let line = |position: usize| {
            let at = SourceLine { file, line: u32::try_from(position).ok()? };
            let (row, fault) = (by_number.get(&at.line), named.faults.get(&at));
            let via = row.and_then(|row| row.at.via).map(|via| format!("in {}", saved.name(via)));
            Some(CodeLine {
                position,
                label: at.line.to_string(),
                percent: row.and_then(|row| percent(row.cost)),
                total_percent: totals.get(&at).and_then(|&cost| percent(cost)),
                text: saved.sources.indented_text(at)?,
                aside: fault.cloned().or(via).unwrap_or_default(),
                number: Some(at.line),
                mark: fault.map(|_| Mark::Fault),
            })
        };
        let costliest = costly().map(|row| row.at.line).take(if rank < FILES { COSTLY_LINES } else { 0 });
        let shown = costliest.chain(named.lines.iter().copied().filter(|at| at.file == file));
        let lines: Vec<CodeLine> =
            with_context(shown.map(|at| at.line as usize)).into_iter().filter_map(line).collect();
        let note = costs.filter(|_| total != 0.0).map(|costs| share_of_all(costs, total)).unwrap_or_default();
        (!lines.is_empty()).then(|| Listing::new(saved.sources.path(file), note, lines))
    };
    let costly = lines.iter().map(|row| (row.at.line.file, row.cost));
    let files = costly.chain(named.lines.iter().map(|at| (at.file, 0.0)));
    files.ranked().into_iter().enumerate().filter_map(listing).collect()
}

fn share_of_all(costs: &Costs<'_>, cost: f64) -> String {
    format!("{:.1}% of the {}", costs.percent(cost), if costs.focus().is_some() { "focus" } else { "run" })
}

pub fn assembly(saved: &SavedProfile<'_>, costs: &Costs<'_>) -> Vec<Listing> {
    let listing = |function: FunctionId, own: f64| {
        let annotated = saved.annotate(costs, function).filter(|annotated| annotated.total() > 0.0)?;
        let length = annotated.code.len();
        let costliest = annotated.ranked().into_iter().take(COSTLY_LINES);
        let shown = if length <= SHORT_FUNCTION { (0..length).collect() } else { with_context(costliest) };
        let line = |position: usize| {
            let InstructionRow { address, percent, place, text } = InstructionRow::of(saved, &annotated, position);
            let aside = place.label().and_then(|place| Some(place.rsplit('/').next()?.into())).unwrap_or_default();
            CodeLine {
                position,
                label: address,
                percent: percent.map(|share| *share),
                text: text.0,
                aside,
                ..CodeLine::default()
            }
        };
        let lines = shown.into_iter().filter(|&position| position < length).map(line).collect();
        Some(Listing::new(&saved.name(function), share_of_all(costs, own), lines))
    };
    let hot = costs.functions().into_iter().take_while(|row| costs.percent(row.own) >= 1.0);
    hot.filter_map(|row| listing(row.function, row.own)).take(FUNCTIONS).collect()
}
