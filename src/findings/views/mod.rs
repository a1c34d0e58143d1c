//! The views of a saved run.

mod diff;
pub mod latency;
mod package_source;
pub mod profile;
pub mod query;
mod selection;

use crate::error::Result;
use crate::findings::profile::focus;
use crate::report::document::Document;
use crate::spec::Task;
use crate::store::Store;
use crate::store::run::Released;
use query::{Filters, Query};

pub fn view(store: &Store, run: &Released, query: Query) -> Result<Document> {
    let leaves_out_imports = focus::asked(run).is_some_and(|name| query.filters.focus.as_deref() == Some(name));
    let query = &Query { run: run.id().into(), filters: Filters { leaves_out_imports, ..query.filters }, ..query };
    match run.spec.task {
        Task::Latency(_) => latency::view(store, run, query),
        _ => profile::view(store, run, query),
    }
}
