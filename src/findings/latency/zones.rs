//! What a run's zones say, and its frames against a budget.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rows::Spread;
use crate::findings::profile::place::Place;
use crate::model::items::{Item, Items};
use crate::model::style::{Milliseconds, Seconds, Share, Verbatim, ms};
use crate::model::units::{Unit, clip, decimals, percent};
use crate::model::zones::{Blame, Excess, Site, Zone, Zones};
use crate::store::Store;

/// A frame at 60 Hz.
pub const DEFAULT_BUDGET_MS: f64 = 16.67;
/// A frame less than this much over the median is an ordinary one, and nothing in it is to blame.
const UNUSUAL: f64 = 0.1;
/// The share of a frame's excess that a zone must explain to be named.
const EXPLAINS: f64 = 0.3;

fn place_of(store: &Store, site: &Site) -> Place {
    let file = if site.file.starts_with('/') { store.show(&site.file) } else { site.file.clone() };
    Place::new(Some(file).filter(|file| !file.is_empty()), site.line)
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ZoneRow {
    name: String,
    #[serde(flatten)]
    place: Place,
    self_ms: Option<Milliseconds>,
    /// With the zones inside it. Zones nest and threads overlap, so these do not add up to wall time.
    total_ms: Option<Milliseconds>,
    mean_ms: Option<Milliseconds>,
    #[serde(flatten)]
    spread: Spread,
    /// Instances that were still open at the end, and are in no other figure.
    unended: Option<u64>,
}

impl ZoneRow {
    pub fn new(store: &Store, zone: &Zone) -> Self {
        let [p50_ms, p90_ms, p99_ms, max_ms] = zone.percentiles.map(|ns| ns.map(ms));
        let sum = |ns: Option<f64>| ns.map(|ns| Milliseconds(decimals(ns / 1e6, 6)));
        Self {
            name: clip(&zone.site.name, 200),
            place: place_of(store, &zone.site),
            self_ms: sum(zone.self_ns),
            total_ms: sum(zone.total_ns),
            mean_ms: zone.mean_ns.map(ms),
            spread: Spread { count: zone.count, p50_ms, p90_ms, p99_ms, max_ms },
            unended: (zone.unended > 0).then_some(zone.unended),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
struct Culprit {
    zone: Option<Verbatim>,
    #[serde(flatten)]
    place: Place,
    thread: Option<String>,
    /// Its self time in this frame, less that in a typical frame.
    excess_ms: Option<Milliseconds>,
    /// Of the time by which the frame exceeds the median.
    explains_percent: Option<Share>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FrameRow {
    /// Frame N ends at the Nth mark.
    frame: u32,
    time_ms: Milliseconds,
    at_s: Seconds,
    #[serde(flatten)]
    culprit: Culprit,
    /// Why no zone is named.
    cause: Option<String>,
    /// What grew as much on another thread. The frame may have waited for it, or it for the frame.
    meanwhile: Option<Culprit>,
}

impl FrameRow {
    pub fn new(store: &Store, item: &Item, blame: &Blame, median_ns: f64) -> Self {
        let ns = item.ns.unwrap_or(0.0);
        let (over, is_unusual) = (ns - median_ns, ns > (1.0 + UNUSUAL) * median_ns);
        let named = |excess: &Option<Excess>| {
            let excess = excess.as_ref().filter(|excess| is_unusual && excess.excess_ns >= EXPLAINS * over)?;
            Some(Culprit {
                zone: excess.site.as_ref().map(|site| Verbatim(clip(&site.name, 200))),
                place: excess.site.as_ref().map(|site| place_of(store, site)).unwrap_or_default(),
                thread: Some(clip(&excess.thread, 60)),
                excess_ms: Some(ms(excess.excess_ns)),
                explains_percent: Some(Share(percent(excess.excess_ns.min(over), over))),
            })
        };
        let own = named(&blame.own);
        let cause = match &own {
            _ if !is_unusual => Some("no slower than a typical frame"),
            Some(Culprit { zone: Some(_), .. }) => None,
            None if blame.own.is_some() => Some("spread over many zones"),
            _ => Some("outside every zone"),
        };
        Self {
            frame: item.row.unwrap_or(0),
            time_ms: ms(ns),
            at_s: Seconds(decimals(item.at_ns.unwrap_or(0.0) / 1e9, 3)),
            culprit: own.unwrap_or_default(),
            cause: cause.map(Into::into),
            meanwhile: named(&blame.meanwhile),
        }
    }

    pub fn describe(&self) -> String {
        let show = |Milliseconds(ms)| Unit::Nanoseconds.show(1e6 * ms);
        let zone = |culprit: &Culprit| {
            let (excess, zone) = (show(culprit.excess_ms?), clip(culprit.zone.as_ref()?, 80));
            let place = culprit.place.label().map(|place| format!(" ({place})")).unwrap_or_default();
            Some(format!("{excess} extra in `{zone}`{place}"))
        };
        let cause = zone(&self.culprit).unwrap_or_else(|| self.cause.clone().unwrap_or_default());
        let other = self.meanwhile.as_ref().filter(|_| self.cause.is_some()).and_then(zone);
        let other = other.map(|other| format!(", while another thread spent {other}")).unwrap_or_default();
        format!("frame {} at {}: {cause}{other}", self.frame, show(self.time_ms))
    }
}

/// The slowest first.
pub fn blamed<'a>(zones: &'a Zones, items: &Items) -> impl Iterator<Item = (Item, &'a Blame)> + use<'a> {
    let mut frames: HashMap<usize, Option<Item>> = zones.blames.iter().map(|blame| (blame.item, None)).collect();
    items.iter().enumerate().for_each(|(index, item)| _ = frames.entry(index).and_modify(|it| *it = Some(item)));
    zones.blames.iter().filter_map(move |blame| Some((frames[&blame.item]?, blame)))
}

pub fn instances(zones: &Zones) -> u64 {
    zones.zones.iter().fold(0, |sum, zone| sum.saturating_add(zone.count))
}

/// A sentence on the costliest zones.
pub fn describe(zones: &Zones) -> String {
    let most = |kind: &str, cost: fn(&Zone) -> Option<f64>| {
        let costs = zones.zones.iter().filter(|zone| zone.count > 0).filter_map(|zone| Some((cost(zone)?, zone)));
        let (ns, zone) = costs.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!("`{}` has the most {kind} time ({})", clip(&zone.site.name, 80), Unit::Nanoseconds.show(ns)))
    };
    let leaders: Vec<_> =
        [most("total", |zone| zone.total_ns), most("self", |zone| zone.self_ns)].into_iter().flatten().collect();
    if leaders.is_empty() {
        return "No whole zone was recorded.".into();
    }
    let count = Unit::Count.show(instances(zones) as f64);
    format!("Of {} zone(s) with {count} instance(s), {}.", zones.zones.len(), leaders.join(" and "))
}
