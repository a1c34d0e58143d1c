//! A run's times on their way through the gate, and back from its folder.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};

use crate::analysis::latency::distribution::Distribution;
use crate::error::{Error, IoContext, Result};
use crate::formats::times::reading::Parsed;
use crate::gate::{Observation, Quantity};
use crate::model::notice::Code;
use crate::model::style::ms;
use crate::model::times::Times;
use crate::model::units::{Unit, clip};
use crate::spec::latency::MedianEstimate;
use crate::store::files;
use crate::store::run::{Released, Run};

const SAVED: &str = "times.bin";

/// Saves the times, and gives the gate its evidence.
pub(super) fn keep(
    run: &Run,
    parsed: Parsed,
    estimate: Option<MedianEstimate>,
    observation: &mut Observation,
) -> Result<()> {
    let Parsed { times, warnings } = parsed;
    observation.warnings.extend(warnings);
    let items = || times.series.first().into_iter().flat_map(|series| series.items.iter());
    let all = times.series.first().map(|series| Distribution::of(series.items.iter())).unwrap_or_default();
    let failures = items().filter(|item| item.failure.is_some()).count();
    let zones = times.zones.as_ref().map(|zones| &zones.zones);
    if zones.is_some() && times.series.is_empty() {
        observation.faults.push(Code::NoSamples.says(
            "Tracy recorded no whole frame or zone. Add FrameMark and ZoneScoped, and define TRACY_ENABLE in every file that has them.",
        ));
        return Ok(());
    }
    if all.count() == 0 && times.threads.is_empty() && zones.is_none() {
        let failed = if failures > 0 { format!(", only {failures} failure(s) without one") } else { String::new() };
        observation.faults.push(Code::NoSamples.says(format!("The file holds no times{failed}. Record it again.")));
        return Ok(());
    }
    let mut blank = items().filter(|item| item.ns.is_none() && item.failure.is_none());
    if let Some(row) = blank.next().and_then(|item| item.row) {
        observation.warnings.push(Code::MissingTimes.says(format!(
            "{} row(s), from row {row}, have no time and are not marked as failed. They are counted, but are not in the \
             percentiles. If they never ended, the tail is worse than shown.",
            1 + blank.count()
        )));
    }
    if let Some(estimate) = estimate.filter(|_| all.count() > 0) {
        check_median(observation, &times, 1e6 * estimate.p50_ms, all.quantile(0.5));
    }
    // A summary has no median, but that must lie between its extremes.
    let main_zone = zones.into_iter().flatten().find(|zone| zone.site.name == times.series[0].name);
    let extremes = main_zone.and_then(|zone| zone.min_ns.zip(zone.percentiles[3])).filter(|_| all.count() == 0);
    if let Some((estimate, (least, most))) = estimate.zip(extremes) {
        check_median(observation, &times, 1e6 * estimate.p50_ms, (1e6 * estimate.p50_ms).max(least).min(most));
    }
    files::write_with(&run.path(SAVED), false, |file| {
        let mut out = BufWriter::new(file);
        let written = rmp_serde::encode::write(&mut out, &times).map_err(io::Error::other);
        // A full disk shows again here, under its own name.
        out.flush().and(written)
    })
}

fn check_median(observation: &mut Observation, times: &Times, estimated: f64, actual: f64) {
    // How fast an idle core wakes is the machine's affair, and no belief about the program.
    let (floor, advice) = if times.zones.is_some() {
        let name = times.series.first().map(|series| clip(&series.name, 80)).unwrap_or_default();
        (1.0, format!("That is for Tracy's `{name}`. `series` picks another frame set or zone."))
    } else if times.threads.is_empty() {
        (1.0, format!("Check `column` and `unit`. It was read as {}.", times.read_as))
    } else {
        (1e5, "A thread with a free core waits microseconds, and one that shares a core milliseconds.".into())
    };
    let [shown_estimate, shown_actual] = [estimated, actual].map(|ns| Unit::Nanoseconds.show(ns));
    observation.compare_as(
        &Quantity::new("p50_ms", Unit::Nanoseconds, estimated.max(floor), actual.max(floor)),
        (estimated / 1e6, *ms(actual)),
        format!("`p50_ms` was estimated at {shown_estimate} and measured at {shown_actual}. {advice}"),
    );
}

/// The times that a run saved. There is at least one series.
pub fn load(run: &Released) -> Result<Times> {
    let path = run.path(SAVED);
    let times = rmp_serde::from_read::<_, Times>(BufReader::new(File::open(&path).doing("read", &path)?)).ok();
    times
        .filter(|times| !times.series.is_empty())
        .ok_or_else(|| Error::format(&path, "it is damaged. Make the run again."))
}
