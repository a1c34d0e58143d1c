//! What is particular to Python, Node, the JVM and Go: finding them, and getting at the frames of their programs.

pub mod calls;
#[cfg(target_os = "linux")]
pub mod census;
pub mod expected;
pub mod go;
mod heap_writer;
pub mod hooks;
pub mod java;
pub mod journal;
pub mod node;
pub mod overlay;
pub mod python;
pub mod registry;
pub mod runtime;
pub mod sightings;
mod signs;
pub mod walks;
