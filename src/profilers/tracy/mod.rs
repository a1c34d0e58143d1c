//! Tracy, with a receiver of our own: Tracy's tools are rarely packaged, and export no frame times.

pub mod client;
pub mod export;
mod queries;
pub mod receiver;
mod smoke;

use std::path::Path;

use super::profiler::{Identity, Profiler, SmokeOutcome};
use crate::error::Result;
use crate::formats::tracy::protocol::SUPPORTED;
use crate::process::control::Control;

pub struct Tracy;

impl Profiler for Tracy {
    fn identity(&self) -> Identity<'_> {
        let version = Box::new(|| format!("built-in receiver {}", env!("CARGO_PKG_VERSION")));
        Identity { version, ..Identity::built_in("tracy") }
    }

    fn smoke_test(&self, scratch: &Path, _: &Control) -> Result<SmokeOutcome> {
        smoke::test(scratch)
    }

    fn abilities(&self) -> Option<String> {
        let traces = if export::is_available() { "reads" } else { "needs tracy-csvexport for" };
        Some(format!("Protocols {SUPPORTED}, tried on a simulated client only. It {traces} .tracy files."))
    }
}
