//! The times of each label.

use std::collections::BTreeMap;

use super::distribution::Distribution;
use crate::model::items::{Item, TextId};

#[derive(Default)]
pub struct Group {
    pub times: Distribution,
    /// Also those without a time.
    pub count: u64,
    pub failures: usize,
    pub total_ns: f64,
}

pub fn by_label(items: impl Iterator<Item = Item> + Clone) -> BTreeMap<TextId, Group> {
    let labelled = items.filter_map(|item| Some((item.label?, item)));
    let mut sizes = BTreeMap::new();
    labelled.clone().for_each(|(label, _)| *sizes.entry(label).or_insert(0) += 1);
    let sized = |(label, size)| (label, Group { times: Distribution::with_room(size), ..Group::default() });
    let mut groups: BTreeMap<_, _> = sizes.into_iter().map(sized).collect();
    for (label, item) in labelled {
        let group = groups.entry(label).or_default();
        item.mean_ns().into_iter().for_each(|ns| group.times.add(ns, item.count.into()));
        group.count += u64::from(item.count);
        group.failures += usize::from(item.failure.is_some());
        group.total_ns += item.ns.unwrap_or(0.0);
    }
    groups.values_mut().for_each(|group| group.times.order());
    groups
}
