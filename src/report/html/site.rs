//! The pages about several runs, and the links between all pages.

use askama::Template;

use super::anchors::Anchors;
use super::charts::Chart;
use crate::error::{Error, Result};
use crate::report::wording::lead::Lead;
use crate::report::wording::prose::prose;
use crate::report::wording::verdict::{Headline, Tone};

/// A run, as other pages show it.
pub struct Entry {
    /// The name of the run's folder.
    pub id: String,
    /// The file in that folder to link to.
    pub page: Option<&'static str>,
    /// The file name of its benchmark's page.
    pub benchmark: Option<String>,
    /// The ids of the runs that it was measured against, or that it adds to.
    pub uses: Vec<String>,
    pub lead: Lead,
}

impl Entry {
    pub fn unreadable(id: &str, problem: &str) -> Self {
        let status = Headline { text: "unreadable".into(), tone: Tone::Bad };
        let headline = Some(Headline::new(&status.text, status.tone));
        let lead = Lead { name: id.into(), headline, summary: prose(problem), status, ..Lead::default() };
        Self { id: id.into(), page: None, benchmark: None, uses: Vec::new(), lead }
    }
}

#[derive(Default)]
pub struct Links<'a> {
    pub benchmark: Option<&'a str>,
    pub uses: Vec<&'a Entry>,
    pub used_by: Vec<&'a Entry>,
}

impl<'a> Links<'a> {
    pub fn of(entry: &'a Entry, all: &'a [Entry]) -> Self {
        Self {
            benchmark: entry.benchmark.as_deref(),
            uses: all.iter().filter(|other| entry.uses.contains(&other.id)).collect(),
            used_by: all.iter().rev().filter(|other| other.uses.contains(&entry.id)).collect(),
        }
    }
}

#[derive(Template)]
#[template(path = "index.html")]
struct IndexPage<'a> {
    project: &'a str,
    entries: &'a [Entry],
    /// The newest run of each, and how many it has.
    benchmarks: Vec<(&'a Entry, usize)>,
    stopped: usize,
    anchors: Anchors,
}

/// Each benchmark's runs. Both they and the benchmarks keep the order of `entries`.
pub fn by_benchmark(entries: &[Entry]) -> Vec<Vec<&Entry>> {
    let (mut groups, mut ranks) = (Vec::<Vec<&Entry>>::new(), std::collections::HashMap::new());
    for entry in entries.iter().filter(|entry| entry.benchmark.is_some()) {
        let rank = *ranks.entry(&entry.benchmark).or_insert(groups.len());
        groups.resize_with(groups.len().max(rank + 1), Vec::new);
        groups[rank].push(entry);
    }
    groups
}

/// `entries` are newest first.
pub fn index(project: &str, entries: &[Entry]) -> Result<String> {
    let stopped = entries.iter().filter(|entry| entry.lead.is_stopped).count();
    let benchmarks = by_benchmark(entries).iter().map(|runs| (runs[0], runs.len())).collect();
    IndexPage { project, entries, benchmarks, stopped, anchors: Anchors::default() }.render().map_err(Error::internal)
}

#[derive(Template)]
#[template(path = "benchmark.html")]
struct BenchmarkPage<'a> {
    name: &'a str,
    entries: &'a [&'a Entry],
    history: Option<Chart>,
    anchors: Anchors,
}

impl BenchmarkPage<'_> {
    /// The number on this page of each run that `entry` used.
    fn numbers_used_by(&self, entry: &Entry) -> Vec<usize> {
        (1..).zip(self.entries).filter(|(_, other)| entry.uses.contains(&other.id)).map(|(number, _)| number).collect()
    }
}

/// `entries` are oldest first.
pub fn benchmark(name: &str, entries: &[&Entry], history: Option<Chart>) -> Result<String> {
    BenchmarkPage { name, entries, history, anchors: Anchors::default() }.render().map_err(Error::internal)
}
