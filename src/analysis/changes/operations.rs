//! How the number of queries, requests and their like differs between two versions.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::costs::Costs;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::waiting::operations;
use crate::model::journal::SpanKind;
use crate::model::units::Unit;

/// Of one run, by kind.
pub struct Counts(BTreeMap<SpanKind, u64>);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct OperationChange {
    /// sql, http, redis or process.
    pub kind: String,
    /// In one run. Under a load tool that counts requests, for one request.
    pub old_count: f64,
    pub new_count: f64,
}

impl Counts {
    pub fn of(costs: &Costs<'_>, own: &OwnCode<'_>) -> Option<Self> {
        let mut counts = BTreeMap::new();
        for operation in operations::of(costs, own)? {
            let kind = Some(operation.subject.kind).filter(|it| !it.is_sql()).unwrap_or(SpanKind::Sqlite);
            *counts.entry(kind).or_default() += operation.spans.len() as u64;
        }
        Some(Self(counts))
    }
}

/// Each version comes with the number of requests that it served, or with 1.
pub fn changes(both: [(&Counts, f64); 2]) -> Vec<OperationChange> {
    let kinds: BTreeSet<SpanKind> = both.iter().flat_map(|(counts, _)| counts.0.keys().copied()).collect();
    let change = |kind: SpanKind| {
        let count = |(counts, requests): (&Counts, f64)| {
            let each = counts.0.get(&kind).map_or(0.0, |&it| it as f64) / requests;
            if each < 10.0 { crate::model::units::decimals(each, 1) } else { each.round() }
        };
        let [old_count, new_count] = both.map(count);
        OperationChange { kind: kind.name(), old_count, new_count }
    };
    kinds.into_iter().map(change).collect()
}

impl OperationChange {
    /// `901 queries, now 2`. `None` if nothing changed.
    pub fn in_words(&self) -> Option<String> {
        let kinds = [SpanKind::Sqlite, SpanKind::Http, SpanKind::Redis, SpanKind::Process];
        let kind = kinds.into_iter().find(|it| it.name() == self.kind && self.old_count != self.new_count)?;
        let [old, new] =
            [self.old_count, self.new_count].map(|it| if it < 10.0 { it.to_string() } else { Unit::Count.show(it) });
        Some(format!("{old} {}, now {new}", kind.plural()))
    }
}
