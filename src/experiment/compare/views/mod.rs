//! Gives each side a view of the project: a copy of its own version, behind a guard that keeps the real files safe.

mod layout;
pub mod paths;
pub mod sandbox;
pub mod start;
pub mod strays;
pub mod versions;
mod view;

pub use view::View;
