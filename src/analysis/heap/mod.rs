//! Who holds the heap, and who keeps taking more?

pub mod declarations;
mod growing_sites;
pub mod history;
pub mod keepers;
mod ownership;
pub mod sites;
