//! Go. Its programs are native, and `binary::go` reads their own table of functions.

#[cfg(target_os = "linux")]
mod buckets;
#[cfg(target_os = "linux")]
pub mod heap;

use super::runtime::{Runtime, SmokeProgram};
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language};
use crate::model::profile::{FunctionKind, NodeId};

pub const RUNTIME: Runtime = Runtime {
    command: "go",
    version_argument: "version",
    starters: &["go"],
    chores: &[(
        Chore::GarbageCollection,
        &[
            "runtime.gcBgMark",
            "runtime.gcDrain",
            "runtime.gcAssist",
            "runtime.gcStart",
            "runtime.gcMark",
            "runtime.bgsweep",
            "runtime.bgscavenge",
            "runtime.(*sweepLocked)",
            "runtime.wbBufFlush",
        ],
    )],
    smoke: SmokeProgram {
        file: "smoke.go",
        bytes: include_bytes!("smoke.go"),
        arguments: &["run", "smoke.go"],
        env: &[("GO111MODULE", "off"), ("GOFLAGS", " ")],
    },
};

/// The stack with one frame in the place of the collector's many.
pub fn in_collector(builder: &mut ProfileBuilder, leaf: NodeId, is_in_collector: impl Fn(NodeId) -> bool) -> NodeId {
    let profile = &builder.profile;
    let function = |node: NodeId| &profile[profile.function_at(node)];
    let caller = profile.stack(leaf).find(|&it| !is_in_collector(it) && !function(it).name.starts_with("runtime."));
    let caller = caller.filter(|&it| function(it).kind != FunctionKind::Marker);
    let location = builder.chore(Language::Go, Chore::GarbageCollection);
    builder.node(caller, location)
}
