//! The list of runs, with the track record of their estimates.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::gate::Status;
use crate::gate::track_record::TrackRecord;
use crate::model::notice::Code;
use crate::model::units::clip;
use crate::report::document::{Document, Omitted};
use crate::report::fields::name;
use crate::store::Store;
use crate::store::record::State;
use crate::store::run::Run;

const PAGE: usize = 20;
const LISTED_STOPS: usize = 10;

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    summary: String,
    /// Over all saved runs.
    estimates: Option<TrackRecord>,
    /// The newest stops that `resolve_gate` has not been given a reason for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unexplained: Vec<Stop>,
    #[schemars(with = "Option<Vec<Row>>")]
    #[schemars(skip_serializing_if = "Option::is_none")]
    runs: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<Omitted>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    run: String,
    tool: String,
    name: String,
    state: State,
    gate: Status,
    question: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Stop {
    run: String,
    name: String,
    #[schemars(with = "Vec<String>")]
    reasons: Vec<Code>,
}

pub fn list(store: &Store, offset: usize) -> Document {
    let total = store.run_ids().len();
    let row = |run: Run| {
        let record = run.record;
        let tool = record.tool().into();
        let question = record.question.map(|question| clip(&question, 80));
        Row { run: record.run, tool, name: record.name, state: record.state, gate: record.gate.status, question }
    };
    let runs: Vec<Row> = store.runs().skip(offset).take(PAGE).map(row).collect();
    let shown_until = offset.saturating_add(runs.len());
    let pageable = if runs.len() < PAGE { 0 } else { total };
    let omitted = vec![Omitted::paged(name!(Listing, runs), shown_until, pageable, "runs", json!({}))];
    let (mut estimates, mut unexplained) = (TrackRecord::default(), Vec::new());
    for Run { record, .. } in store.runs().take_while(|_| offset == 0) {
        estimates.add(&record.gate);
        if record.gate.status == Status::Stopped {
            let reasons = record.gate.reasons.iter().map(|reason| reason.code).collect();
            unexplained.push(Stop { run: record.run, name: clip(&record.name, 60), reasons });
        }
    }
    let stops =
        Some(unexplained.len()).filter(|&count| count > 0).map(|count| format!("{count} stop(s) are unexplained."));
    let lead = format!("{total} run(s) in {}.", store.show(&store.root));
    let summary = [lead].into_iter().chain(estimates.sentence()).chain(stops).collect::<Vec<_>>().join(" ");
    unexplained.truncate(LISTED_STOPS);
    let estimates = Some(estimates).filter(|it| it.estimated_runs > 0);
    Document { omitted, ..Document::of(Listing { summary, estimates, unexplained, runs, omitted: Vec::new() }) }
}
