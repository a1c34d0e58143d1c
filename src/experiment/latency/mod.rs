//! The sources of times. Each is an experiment in a file of its own, which hands its times to [`saved::keep`].

mod file;
pub mod saved;
mod scheduling;
mod tracy;
mod tracy_file;

use super::import::Import;
use super::setup::{Setup, Subject};
use crate::error::{Error, Result};
use crate::formats::times::reading::Hints;
use crate::formats::{Content, Format};
use crate::profilers::schedstat::Schedstat;
use crate::profilers::tracy::client::{BUILD_FLAGS, Client};
use crate::spec::Spec;
use crate::spec::latency::{Latency, Source};
use crate::store::record::Method;

/// An error for the first of `arguments` that was given.
fn refuse(arguments: &[(&str, bool)], why: &str) -> Result<()> {
    let given = arguments.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(name, _)| Err(Error::argument(*name, format!("{why} Leave it out."))))
}

pub fn set_up(spec: &Spec, task: &Latency, subject: Subject) -> Result<Setup> {
    let Latency { estimate, column, unit, decimal, source, budget_ms, series, self_times } = task.clone();
    let of_tables = [("column", column.is_some()), ("unit", unit.is_some()), ("decimal", decimal.is_some())];
    if let Subject::File(Import { path, .. }) = subject.clone() {
        if matches!(Format::recognise(&path)?, Some(Format { content: Content::Tracy, .. })) {
            refuse(&of_tables, "Tracy's columns and units are known, and `series` picks a zone.")?;
            let file = tracy_file::TracyFile { path, series, self_times, estimate };
            return Setup::new(Method::Instrumentation, subject, file);
        }
        refuse(
            &[("series", series.is_some()), ("self_times", self_times)],
            "it is for Tracy's data, which this file is not.",
        )?;
        let file = file::TimesFile::new(path, Hints { column, unit, decimal }, spec.run.duration_s, estimate)?;
        return Setup::new(Method::Timing, subject, file);
    }
    refuse(
        &[&of_tables[..], &[("self_times", self_times)]].concat(),
        "it describes a `file`, not a `command` or `pid`.",
    )?;
    let workload = subject.workload()?.clone();
    let may_be_tracy = source != Some(Source::Scheduling) && workload.pid.is_none();
    let client = may_be_tracy.then(|| Client::find(&workload.launch)).flatten();
    if client.is_some() || source == Some(Source::Tracy) {
        return Setup::new(
            Method::Instrumentation,
            subject,
            tracy::Instrumented::new(workload, client, series, estimate)?,
        );
    }
    if series.is_some() || budget_ms.is_some() {
        return Err(Error::argument(
            if series.is_some() { "series" } else { "budget_ms" },
            format!(
                "it is for Tracy's frames, but this run would measure waits for a CPU. If a script starts the \
                 client, give `source`: \"tracy\". {BUILD_FLAGS}"
            ),
        ));
    }
    Setup::new(Method::Timing, subject, scheduling::Scheduling { poller: Schedstat::locate()?, workload, estimate })
}
