//! Go. Its programs are native, and `binary::go` reads their own table of functions.

#[cfg(target_os = "linux")]
mod buckets;
#[cfg(target_os = "linux")]
pub mod goroutines;
#[cfg(target_os = "linux")]
pub mod heap;
#[cfg(target_os = "linux")]
mod process;

use super::runtime::{Runtime, SmokeProgram};
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language};
use crate::model::ownership::is_foreign;
use crate::model::profile::{FunctionKind, NodeId, Profile};
use crate::model::waiting::Reason;

pub const RUNTIME: Runtime = Runtime {
    command: "go",
    version_argument: "version",
    starters: &["go"],
    chores: &[
        (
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
        ),
        (Chore::StackGrowth, &["runtime.copystack"]),
    ],
    smoke: SmokeProgram {
        file: "smoke.go",
        bytes: include_bytes!("smoke.go"),
        arguments: &["run", "smoke.go"],
        env: &[("GO111MODULE", "off"), ("GOFLAGS", " ")],
    },
};

/// What a parked goroutine waits for, by the first of these that starts the name of a frame beneath the user's own.
const WAITS: [(&str, Reason); 10] = [
    ("time.Sleep", Reason::Sleep),
    ("sync.(*Mutex).", Reason::Lock),
    ("sync.(*RWMutex).", Reason::Lock),
    ("internal/poll.(*FD).Accept", Reason::PollIo),
    // A connection that waits for its next request or answer.
    ("net/http.(*connReader).backgroundRead", Reason::PollIo),
    ("net/http.(*conn).serve", Reason::PollIo),
    ("net/http.(*persistConn).readLoop", Reason::PollIo),
    ("net/http.(*persistConn).roundTrip", Reason::SocketIo),
    ("os.(*File).", Reason::PipeIo),
    ("runtime.netpollblock", Reason::SocketIo),
];

pub fn reason_of_wait(profile: &Profile, leaf: NodeId) -> Option<Reason> {
    let frames = || profile.stack(leaf).flat_map(|node| profile[profile[node].location].frames());
    frames().take(2).find(|(function, _)| profile[*function].name == "runtime.gopark")?;
    let in_runtime = frames().take_while(|(_, source)| source.is_none_or(|it| is_foreign(&profile[it.file])));
    let names: Vec<&str> = in_runtime.map(|(function, _)| &*profile[function].name).collect();
    let known = WAITS.iter().find(|(start, _)| names.iter().any(|name| name.starts_with(start)));
    Some(known.map_or(Reason::Condition, |(_, reason)| *reason))
}

/// The stack with one frame in the place of a chore's many.
pub fn in_chore(
    builder: &mut ProfileBuilder,
    leaf: NodeId,
    chore: Chore,
    is_in_chore: impl Fn(NodeId) -> bool,
) -> NodeId {
    let profile = &builder.profile;
    let function = |node: NodeId| &profile[profile.function_at(node)];
    let caller = profile.stack(leaf).find(|&it| !is_in_chore(it) && !function(it).name.starts_with("runtime."));
    let caller = caller.filter(|&it| chore == Chore::StackGrowth || function(it).kind != FunctionKind::Marker);
    let location = builder.chore(Language::Go, chore);
    builder.node(caller, location)
}
