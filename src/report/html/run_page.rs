//! A run's page, section by section. Each field of the result shows once.

use askama::Template;
use serde_json::Value;

use super::anchors::Anchors;
use super::blocks::{self, Block, Command};
use super::listing::Listing;
use super::site::Links;
use crate::error::{Error, Result};
use crate::model::notice::NextCall;
use crate::model::units::Unit;
use crate::report::document::Document;
use crate::report::fields::{Content, Field, Group};
use crate::report::wording::cells::Wording;
use crate::report::wording::commands;
use crate::report::wording::lead::Lead;
use crate::report::wording::prose::prose;

#[derive(Template)]
#[template(path = "run.html")]
pub struct RunPage<'a> {
    lead: Lead,
    links: &'a Links<'a>,
    sections: Vec<Section>,
    wording: Wording,
    /// A field leaves it when a section shows it.
    pub rest: Document,
    /// A field's name, and a title and a note for its section. Others go by their labels.
    pub titles: Vec<(&'static str, &'static str, &'static str)>,
    /// The lines that places on the page link to.
    pub anchors: Anchors,
    /// Why some charts or listings are missing.
    pub problem: Option<String>,
    /// Where the runs are, if that is not the usual place.
    pub outputs: Option<String>,
}

struct Section {
    id: String,
    title: String,
    blocks: Vec<Block>,
}

impl<'a> RunPage<'a> {
    /// `rest` is the result, less what the lead says.
    pub fn new(lead: Lead, links: &'a Links<'a>, wording: Wording, mut rest: Document) -> Self {
        rest.fields.0.retain(|field| !field.is_blank());
        let (sections, anchors, titles) = Default::default();
        Self { lead, links, sections, anchors, wording, rest, titles, problem: None, outputs: None }
    }

    /// A section without blocks is left out.
    pub fn add(&mut self, id: &str, title: &str, note: &str, blocks: impl IntoIterator<Item = Block>) {
        let mut blocks: Vec<Block> = blocks.into_iter().collect();
        if !blocks.is_empty() {
            blocks.splice(..0, (!note.is_empty()).then(|| Block::Note(prose(note))));
            self.sections.push(Section { id: id.into(), title: title.into(), blocks });
        }
    }

    pub fn listings(&mut self, id: &str, title: &str, note: &str, listings: Vec<Listing>) {
        self.add(id, title, note, (!listings.is_empty()).then_some(Block::Listings(listings)));
    }

    /// For rows that are not the result's, and have their costs in `unit`.
    pub fn rows(&mut self, id: &str, title: &str, note: &str, rows: &[&Group], unit: Unit) {
        let blocks = (!rows.is_empty()).then(|| blocks::of_rows(Wording { unit, ..self.wording }, rows));
        self.add(id, title, note, blocks.into_iter().flatten());
    }

    /// Single values, and small groups of numbers.
    pub fn figures(&mut self) {
        let is_numbers = |group: &Group| group.0.iter().all(|member| member.content.number().is_some());
        let is_figure = |field: &mut Field| match &field.content {
            Content::Group(group) => is_numbers(group),
            _ => !field.is_block(),
        };
        let figures = Group(self.rest.fields.0.extract_if(.., is_figure).collect());
        self.add("figures", "Figures", "", blocks::of_group(self.wording, &figures, true));
    }

    pub fn field(&mut self, name: &str) {
        let Some(field) = self.rest.fields.remove(name) else { return };
        let mut blocks = blocks::of_field(self.wording, &field, true);
        for cut in self.rest.cuts().into_iter().filter(|cut| cut.field == name) {
            let more = format!("{} more.", Unit::Count.show(cut.count as f64));
            blocks.push(match cut.call() {
                Some((tool, arguments)) => self.command(&format!("{more} This lists them:"), tool, arguments),
                None => Block::Note(prose(&format!("{more} They are in the run's `report.txt`."))),
            });
        }
        let untitled = ("", &*field.label(), "");
        let &(_, title, note) = self.titles.iter().find(|(field, ..)| *field == name).unwrap_or(&untitled);
        self.add(&format!("result-{name}"), title, note, blocks);
    }

    pub fn other_fields(&mut self) {
        while let Some(name) = self.rest.fields.0.first().map(|field| field.name.clone()) {
            self.field(&name);
        }
    }

    fn command(&self, about: &str, tool: &str, arguments: &Value) -> Block {
        Block::Command(Command {
            about: prose(about),
            line: commands::of_call(tool, arguments, self.outputs.as_deref()),
        })
    }

    /// Ends with the fields that are left, the next steps, and how the run was measured.
    pub fn finish(mut self, commands: Vec<Command>, measurement: &Group) -> Result<String> {
        self.other_fields();
        let step = |NextCall { tool, arguments, why, needs }: &NextCall| {
            let needs: Vec<String> = needs.iter().map(|name| format!("`{name}`")).collect();
            let lack = if needs.is_empty() { String::new() } else { format!(" Add your own {}.", needs.join(" and ")) };
            self.command(&format!("{why}{lack}"), tool, arguments)
        };
        let steps: Vec<Block> = self.rest.next.iter().flatten().map(step).collect();
        self.add("next", "Next steps", "Run these in the project's folder.", steps);
        let record = blocks::of_group(self.wording, measurement, false);
        self.add("measurement", "Measurement", "", commands.into_iter().map(Block::Command).chain(record));
        self.render().map_err(Error::internal)
    }
}
