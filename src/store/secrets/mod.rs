//! Keeps secrets out of saved files, reports and results.
//!
//! A call's secret values are known only while its run is made, so they are masked as it is saved. Whatever leaves for
//! a result, a report or a page, from any run or file, is masked by its shape and by the values in the project's files.

mod files;
mod known;
mod shapes;
pub mod withheld;

pub use known::{Secrets, looks_secret};
pub use shapes::MASK;
