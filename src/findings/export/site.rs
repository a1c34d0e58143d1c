//! The index, a page for each benchmark, and the pages of runs.

use std::path::PathBuf;

use super::{commands, lead, page};
use crate::error::{Error, IoContext, Result};
use crate::experiment::baseline::{TIMINGS, Timings};
use crate::experiment::compare::outcome::{self, Outcome};
use crate::findings::result::{self, REPORT};
use crate::model::notice::Code;
use crate::report::document::Document;
use crate::report::fields::Group;
use crate::report::html::charts::history::{self, Timed};
use crate::report::html::site::{self, Entry, Links};
use crate::spec::Task;
use crate::store::run::{Released, Run};
use crate::store::{Store, files};

fn open(store: &Store, id: &str) -> Result<Run> {
    Run::open(store.root.join("runs").join(id))
}

/// Its page if that is newer than its record, and otherwise its report as text.
fn file_to_link(run: &Run) -> Option<&'static str> {
    let modified = |name| run.path(name).metadata().and_then(|file| file.modified()).ok();
    let is_current = modified(page::FILE) >= modified("run.json");
    if is_current { Some(page::FILE) } else { modified(REPORT).map(|_| REPORT) }
}

fn entry(store: &Store, id: &str) -> Result<Entry> {
    let run = open(store, id)?;
    Ok(Entry {
        id: id.into(),
        page: file_to_link(&run),
        benchmark: Some(format!("{}.html", files::safe_name(&run.record.name))),
        uses: run.spec.task.used_run().into_iter().map(Into::into).collect(),
        lead: lead::of(store, &run, &result::of(store, &run)?),
    })
}

/// Newest first. A run that cannot be read harms no other.
fn entries(store: &Store) -> Vec<Entry> {
    let ids = store.run_ids().into_iter().filter(|id| store.root.join("runs").join(id).is_dir());
    ids.map(|id| entry(store, &id).unwrap_or_else(|error| Entry::unreadable(&id, &error.to_string()))).collect()
}

/// Writes the pages of the runs with these ids.
fn write_runs(store: &Store, entries: &mut [Entry], is_wanted: impl Fn(&str) -> bool) {
    let wanted: Vec<usize> =
        (0..entries.len()).filter(|&at| entries[at].benchmark.is_some() && is_wanted(&entries[at].id)).collect();
    // They link to each other.
    wanted.iter().for_each(|&at| entries[at].page = Some(page::FILE));
    for at in wanted {
        let id = entries[at].id.clone();
        let written =
            open(store, &id).and_then(|run| page::write(store, &run, &Links::of(&entries[at], entries), None));
        if let Err(error) = written {
            entries[at] = Entry::unreadable(&id, &error.to_string());
        }
    }
}

/// The wall times that can stand beside those of the benchmark's other runs.
fn timed(number: usize, run: &Released, first_command: &Option<String>) -> Option<Vec<Timed>> {
    let is_other = commands::given(run) != *first_command;
    let one = |name: &str, is_old: bool, seconds| {
        let differs = run.record.warns(Code::DifferentWorkload);
        let has_other_workload = if differs { !is_old } else { is_other };
        Timed { name: format!("{number}. {name}"), is_old, has_other_workload, seconds }
    };
    match &run.spec.task {
        // A harness takes the same time, whatever it measures.
        _ if run.record.warns(Code::TimedHarness) => None,
        Task::Baseline(_) => {
            Some(vec![one("Baseline", false, run.read_json::<Timings>(TIMINGS).ok()?.cases.last()?.walls())])
        }
        Task::Compare(task) if task.inputs.is_empty() => {
            let outcome: Outcome = run.read_json(outcome::FILE).ok()?;
            let is_comparable = outcome.harness.is_none() && outcome.difference.is_none();
            let (old, new) = outcome.cases.last().filter(|_| is_comparable)?.walls().into_iter().unzip();
            Some(vec![one("Old", true, old), one("New", false, new)])
        }
        _ => None,
    }
}

fn write_overviews(store: &Store, entries: &[Entry]) -> Result<PathBuf> {
    let folder = store.root.join("benchmarks");
    files::create_folder(&folder).doing("create", &folder)?;
    // The outputs folder's own list may be from a release that did not know this folder.
    files::write(&folder.join(".gitignore"), b"*\n")?;
    for mut runs in site::by_benchmark(entries) {
        runs.reverse();
        let (mut first_command, mut times) = (None, Vec::new());
        for (number, entry) in (1..).zip(&runs) {
            let Ok(run) = open(store, &entry.id) else { continue };
            if times.is_empty() {
                first_command = commands::given(&run);
            }
            times.extend(run.released().and_then(|run| timed(number, &run, &first_command)).into_iter().flatten());
        }
        let history = history::of(&times);
        let path = folder.join(runs[0].benchmark.as_deref().unwrap_or_default());
        files::write(&path, site::benchmark(&runs[0].lead.name, &runs, history)?.as_bytes())?;
    }
    let (path, project) = (store.root.join("index.html"), store.project.file_name().unwrap_or_default());
    files::write(&path, site::index(&project.to_string_lossy(), entries)?.as_bytes()).map(|()| path)
}

pub fn write_all(store: &Store) -> Result<Document> {
    let mut entries = entries(store);
    if entries.is_empty() {
        let problem = format!("There are no runs in {}.", store.show(&store.root));
        return Err(Error::unavailable(problem, "Make one, or name their folder with --outputs."));
    }
    write_runs(store, &mut entries, |_| true);
    let without_page = Vec::from_iter(entries.iter().filter(|entry| entry.page.is_none()).map(|entry| &entry.id));
    let path = store.show(write_overviews(store, &entries)?);
    let gaps = if without_page.is_empty() { "" } else { " Some have no page, and the index says why." };
    let summary = format!("Wrote {path}, an index of {} run(s), for a browser.{gaps}", entries.len());
    Ok(Document::of(Group::default().with("summary", summary).with("path", path).with("without_page", without_page)))
}

/// One run's page, and those that it links to.
pub fn write_around(store: &Store, run: &Run, metric: Option<&str>) -> Result<PathBuf> {
    let (mut entries, own) = (entries(store), entry(store, run.id())?);
    let Links { uses, used_by, .. } = Links::of(&own, &entries);
    let linked: Vec<String> = uses.iter().chain(&used_by).map(|entry| entry.id.clone()).collect();
    if metric.is_none() {
        entries.iter_mut().filter(|entry| entry.id == own.id).for_each(|entry| entry.page = Some(page::FILE));
    }
    write_runs(store, &mut entries, |id| linked.iter().any(|other| other == id));
    let path = page::write(store, run, &Links::of(&own, &entries), metric)?;
    // The page is whole without them, and in a shared folder they may be another user's.
    let _ = write_overviews(store, &entries);
    Ok(path)
}
