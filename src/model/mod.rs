//! The data that every other module shares.

pub mod accesses;
pub mod builder;
pub mod children;
pub mod code;
pub mod execution;
pub mod guest;
mod handles;
pub mod heap_graph;
pub mod items;
pub mod journal;
pub mod language;
pub mod memory;
pub mod notice;
pub mod ownership;
pub mod pace;
pub mod profile;
pub mod repeats;
pub mod rewrite;
pub mod style;
pub mod text;
pub mod times;
pub mod units;
pub mod waiting;
pub mod zones;
