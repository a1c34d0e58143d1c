//! The views of a saved run.

mod diff;
pub mod latency;
pub mod profile;
pub mod query;
mod selection;

use crate::error::Result;
use crate::report::document::Document;
use crate::spec::Task;
use crate::store::Store;
use crate::store::run::Released;
use query::Query;

pub fn view(store: &Store, run: &Released, query: Query) -> Result<Document> {
    let query = &Query { run: run.id().into(), ..query };
    match run.spec.task {
        Task::Latency(_) => latency::view(store, run, query),
        _ => profile::view(store, run, query),
    }
}
