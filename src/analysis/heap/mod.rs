//! Who holds the heap, and who keeps taking more?

mod growing_sites;
pub mod history;
pub mod sites;
