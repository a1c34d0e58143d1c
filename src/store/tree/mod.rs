//! A project's files at one moment, and as much of their content as it takes to run that version again.

pub mod files;
mod packs;
mod scan;

pub use packs::Packs;
pub use scan::{LARGEST_SOURCE, root_for};
