//! Turns frames and zones into the times that `latency` reports.

use std::collections::HashSet;

use super::distribution::{Distribution, PERCENTILES};
use super::hitches::Ledger;
use crate::formats::times::reading::Parsed;
use crate::formats::tracy::capture::Capture;
use crate::formats::tracy::zones::replay;
use crate::model::items::Item;
use crate::model::notice::Code;
use crate::model::times::{Series, Texts, Times};
use crate::model::units::{Unit, clip};
use crate::model::zones::{Blame, Frame, Instance, Zone, Zoned, Zones};

/// Single instances are saved for `inspect` up to this many. The figures of each zone are always of all.
const SAVED_INSTANCES: usize = 500_000;

/// `main` names the frame set or zone to report on. `Err` lists those that there are.
pub fn of_capture(capture: &Capture<'_>, main: Option<&str>) -> Result<Parsed, String> {
    let mut sets = capture.frame_sets();
    sets.sort_by_key(|(name, _)| Some(name.as_str()) != main);
    let blamed = sets.first().filter(|(name, _)| main.is_none_or(|main| main == name));
    let mut ledger = Ledger::new(blamed.map_or(&[], |(_, frames)| frames));
    let mut found = replay(capture, |slice| ledger.charge(slice));
    let blames = ledger.blames(&found);
    describe(capture, &mut found);
    match sets.first() {
        Some((_, frames)) if blamed.is_some() => found.notes.push(format!(
            "Frame N ends at the Nth mark. The {} before the first whole frame count as start-up.",
            Unit::Nanoseconds.show(frames[0].from_ns)
        )),
        Some(_) => {}
        None => found.notes.push("No whole frame was marked: add FrameMark to the loop for frame times.".into()),
    }
    rank(&mut found, |zone| zone.self_ns);
    assemble(found, &sets, blames, main)
}

pub fn of_export(mut found: Zoned, main: Option<&str>) -> Result<Parsed, String> {
    found.notes.push("Tracy exports no frame times: for those, pass the program as `command`.".into());
    // By the file's own measure.
    rank(&mut found, |zone| zone.total_ns.or(zone.self_ns));
    assemble(found, &[], Vec::new(), main)
}

fn rank(found: &mut Zoned, cost: fn(&Zone) -> Option<f64>) {
    found.zones.sort_by(|a, b| cost(&b.0).unwrap_or(0.0).total_cmp(&cost(&a.0).unwrap_or(0.0)));
}

fn describe(capture: &Capture<'_>, found: &mut Zoned) {
    let sessions = &capture.sessions;
    let Some(first) = sessions.first() else { return };
    found.read_as = format!("Tracy protocol {}, in wall time", first.greeting.version);
    if let Some(missed) = first.greeting.missed_frames {
        found
            .notes
            .push(format!("The client is on-demand, so all before the connection is missing, with {missed} frame(s)."));
    }
    if sessions.len() > 1 {
        found.warnings.push(Code::SeveralProcesses.says(format!(
            "{} Tracy clients ran one after another, and their frames and zones are pooled. Run one alone to keep them apart.",
            sessions.len()
        )));
    }
    if sessions.iter().any(|session| session.crashed) {
        found.warnings.push(Code::Partial.says(
            "The program crashed, so its last frame is missing. Zones with `unended` were open then. `memcheck` finds the cause.",
        ));
    } else if sessions.iter().any(|session| !session.is_whole) {
        found.warnings.push(Code::Partial.says(
            "The client did not sign off, so what it had not yet sent is missing: usually the last 10 ms. A signal, \
             `duration_s`, _exit and a manual lifetime do that. For all of it, return from main, after shutting down a \
             client that was started by hand.",
        ));
    }
}

fn assemble(
    found: Zoned,
    sets: &[(String, Vec<Frame>)],
    blames: Vec<Blame>,
    main: Option<&str>,
) -> Result<Parsed, String> {
    let Zoned { mut zones, tracks, read_as, mut notes, warnings } = found;
    zones.iter_mut().for_each(|(zone, instances)| summarise(zone, instances));
    let names = unique_names(&zones, sets);
    let leads_with_frames = sets.first().is_some_and(|(name, _)| main.is_none_or(|main| main == name));
    let main_zone = match main {
        _ if leads_with_frames => None,
        None => zones.iter().position(|(zone, _)| zone.count > 0),
        Some(main) => Some(names.iter().position(|name| name == main).ok_or_else(|| {
            let all = sets.iter().map(|(name, _)| name).chain(&names).take(100).map(|name| format!("{name:?}"));
            format!("no frame set or zone has that name. There are {}.", clip(&all.collect::<Vec<_>>().join(", "), 700))
        })?),
    };

    let mut texts = Texts::default();
    let labels: Vec<_> = tracks.iter().map(|track| (!track.name.is_empty()).then(|| texts.id(&track.name))).collect();
    let zone_series = |id: usize| {
        let item = |instance: &Instance| Item {
            ns: Some(instance.ns),
            at_ns: Some(instance.at_ns),
            label: labels[instance.track as usize],
            ..Item::default()
        };
        Series { name: names[id].clone(), items: zones[id].1.iter().map(item).collect(), span_ns: None }
    };
    let mut series: Vec<Series> = main_zone.map(zone_series).into_iter().chain(sets.iter().map(frame_series)).collect();
    let mut room = SAVED_INSTANCES;
    for id in (0..zones.len()).filter(|&id| Some(id) != main_zone && !zones[id].1.is_empty()) {
        if let Some(left) = room.checked_sub(zones[id].1.len()) {
            room = left;
            series.push(zone_series(id));
        }
    }
    let unended: u64 = zones.iter().map(|(zone, _)| zone.unended).sum();
    if unended > 0 {
        notes.push(format!("{unended} zone(s) were still open at the end, and are in no count or total."));
    }
    let zones = zones.into_iter().map(|(zone, _)| zone).collect();
    let frame_sets = if leads_with_frames { sets.len() } else { 0 };
    let times = Times {
        noun: if leads_with_frames { "frames" } else { "instances" }.into(),
        read_as,
        series,
        texts: texts.finish(),
        zones: Some(Zones { zones, frame_sets, blames, notes }),
        ..Times::default()
    };
    Ok(Parsed { times, warnings })
}

fn summarise(zone: &mut Zone, instances: &[Instance]) {
    if instances.is_empty() {
        return;
    }
    let all = Distribution::of_times(instances.iter().map(|instance| instance.ns));
    zone.count = all.count();
    zone.mean_ns = Some(instances.iter().map(|instance| instance.ns).sum::<f64>() / instances.len() as f64);
    zone.min_ns = Some(all.quantile(0.0));
    zone.percentiles = PERCENTILES.map(|(_, fraction)| Some(all.quantile(fraction)));
}

/// The costliest zone of a name has it bare, and the others have their place after it.
fn unique_names(zones: &[(Zone, Vec<Instance>)], sets: &[(String, Vec<Frame>)]) -> Vec<String> {
    let mut taken: HashSet<&str> = sets.iter().map(|(name, _)| name.as_str()).collect();
    let sites = zones.iter().map(|(zone, _)| &zone.site);
    Vec::from_iter(sites.map(|site| match taken.insert(&site.name) {
        true => site.name.clone(),
        false => format!("{} ({}:{})", site.name, site.file, site.line.unwrap_or(0)),
    }))
}

fn frame_series((name, frames): &(String, Vec<Frame>)) -> Series {
    let item = |frame: &Frame| Item {
        ns: Some(frame.ns()),
        row: Some(frame.number),
        at_ns: Some(frame.from_ns),
        ..Item::default()
    };
    let span_ns = frames.first().zip(frames.last()).map(|(first, last)| last.to_ns - first.from_ns);
    Series { name: name.clone(), items: frames.iter().map(item).collect(), span_ns: span_ns.filter(|&span| span > 0.0) }
}
