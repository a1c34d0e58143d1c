//! A run as a file for a person or another viewer.

mod change;
mod code;
mod commands;
mod lead;
mod page;
pub mod site;
mod summary;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::costs::{Costs, choose_series};
use crate::error::{Error, IoContext, Result};
use crate::findings::profile::focus;
use crate::model::profile::Calls;
use crate::report::export::{self, Writer};
use crate::report::flame;
use crate::store::run::Released;
use crate::store::{Store, files};

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Html,
    Svg,
    Folded,
    Pprof,
    Callgrind,
    Firefox,
    Markdown,
}

#[derive(Serialize, JsonSchema)]
pub struct Exported {
    summary: String,
    run: String,
    format: Format,
    path: String,
    /// For `markdown`: the file's text, unless it is very long.
    text: Option<String>,
}

impl Format {
    /// The file's extension, what opens it, and its writer. `None` for those that say more than a profile does.
    fn parts(self) -> Option<(&'static str, &'static str, Writer)> {
        Some(match self {
            Self::Html | Self::Markdown => return None,
            Self::Svg => ("svg", "a browser", |costs, title, out| {
                let svg =
                    flame::flame_graph(costs, title).ok_or_else(|| std::io::Error::other("it has no cost to draw"))?;
                out.write_all(&svg).map(|()| None)
            }),
            Self::Folded => ("folded", "speedscope or any flame graph tool", export::folded::write),
            Self::Pprof => ("pb.gz", "`go tool pprof`, Pyroscope or Parca", export::pprof::write),
            Self::Callgrind => ("callgrind", "KCachegrind or callgrind_annotate", export::callgrind::write),
            Self::Firefox => ("firefox.json", "the Firefox Profiler", export::firefox::write),
        })
    }
}

pub fn write(store: &Store, run: &Released, format: Format, metric: Option<String>) -> Result<Exported> {
    let exported = |path: &Path, about: &str, text| {
        let path = store.show(path);
        Ok(Exported { summary: format!("Wrote {path}, for {about}"), run: run.id().into(), format, path, text })
    };
    if matches!(format, Format::Markdown) {
        if metric.is_some() {
            return Err(Error::argument("metric", "`markdown` sums up the run's own result. Leave it out."));
        }
        let text = summary::of(store, run)?;
        run.write(summary::FILE, text.as_bytes())?;
        return exported(&run.path(summary::FILE), "a pull request.", Some(text).filter(|it| it.len() < 5000));
    }
    let Some((extension, viewer, write)) = format.parts() else {
        let path = site::write_around(store, run, metric.as_deref())?;
        return exported(&path, "a browser. It needs no other file and no network.", None);
    };
    if !run.has_profile() {
        let problem = format!("a {} run has no profile to write in it. Use `html` or `markdown`.", run.record.tool());
        return Err(Error::argument("format", problem));
    }
    let profile = run.load_profile()?;
    let series = choose_series(&profile, metric.as_deref().or(run.spec.task.metric()))?;
    let path = run.path(&format!("export-{}.{extension}", files::safe_name(&series.metric.name)));
    let mut bytes = Vec::new();
    let note = write(&Costs::new(&profile, series), &run.record.name, &mut bytes).doing("write", &path)?;
    files::write(&path, &bytes)?;
    let is_flattened = match profile.calls {
        Calls::Edges => !matches!(format, Format::Callgrind | Format::Svg),
        calls => !calls.has_stacks(),
    };
    let flat =
        is_flattened.then(|| "The run has no whole stacks, so each function stands alone with its own cost.".into());
    let whole = focus::asked(run).map(|_| "It holds the whole run, and not only its `focus`.".into());
    let sentences = [format!("{viewer}.")].into_iter().chain(flat).chain(note).chain(whole);
    exported(&path, &sentences.collect::<Vec<_>>().join(" "), None)
}
