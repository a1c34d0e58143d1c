//! A JVM's stacks as a Java programmer knows them.

use crate::binary::hotspot::{ENTRY_STUB, THAW_STUB};
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language};
use crate::model::ownership::is_language_runtime;
use crate::model::profile::*;
use crate::model::waiting::Reason;

/// For a JVM without symbols.
const JVM_THREADS: [(&str, Chore); 7] = [
    ("GC Thread", Chore::GarbageCollection),
    ("G1 ", Chore::GarbageCollection),
    ("ZWorker", Chore::GarbageCollection),
    ("Shenandoah", Chore::GarbageCollection),
    ("VM Thread", Chore::GarbageCollection),
    ("C1 Compiler", Chore::Compilation),
    ("C2 Compiler", Chore::Compilation),
];
const JVM_LIBRARIES: [&str; 7] =
    ["libjli", "libjava.", "libjimage", "libverify", "libnio.", "libnet.", "libinstrument"];

pub fn chore_of_thread(name: &str) -> Option<Chore> {
    JVM_THREADS.iter().find(|(start, _)| name.starts_with(start)).map(|(_, chore)| *chore)
}

/// Without the JVM's own frames. Work that it does for a method counts as a chore under that.
pub fn tidy(builder: &mut ProfileBuilder, leaf: NodeId, chore: Option<Chore>) -> NodeId {
    let (lost_callers, profile) = (builder.lost_callers(), &builder.profile);
    let mut frames: Vec<LocationId> = profile.stack(leaf).map(|node| profile[node].location).collect();
    let function = |location: &LocationId| &profile[profile[*location].function];
    let mut from_java = frames.iter().enumerate().skip_while(|(_, it)| function(it).language.is_none()).skip(1);
    if let Some((barrier, _)) = from_java.find(|(_, it)| function(it).bare_name() == THAW_STUB) {
        frames.splice(barrier.., [lost_callers]);
    }
    let module = |location: &LocationId| profile.module_of(profile[*location].function);
    let is_jvms = |it: &LocationId| {
        Language::of_interpreter(&module(it).path).is_some()
            || JVM_LIBRARIES.iter().any(|name| module(it).name().starts_with(name))
            || profile[profile[*it].function].name == ENTRY_STUB
    };
    let is_java = |it: &LocationId| profile[profile[*it].function].language.is_some() && !is_jvms(it);
    let (innermost, outermost) = (frames.iter().position(is_java), frames.iter().rposition(is_java));
    let marker = frames
        .last()
        .copied()
        .filter(|&it| profile[profile[it].function].kind == FunctionKind::Marker && innermost.is_some());
    let is_in_jvm = |it: &LocationId| Language::of_interpreter(&module(it).path).is_some();
    let ends_in_jvm = frames[..innermost.unwrap_or(frames.len())].iter().any(is_in_jvm);
    frames.truncate(outermost.map_or(0, |at| at + 1));
    if ends_in_jvm {
        frames.drain(..innermost.unwrap_or(0));
    }
    let tail = frames.iter().position(is_java).unwrap_or(0);
    let kept = frames
        .iter()
        .enumerate()
        .filter(|(at, it)| !is_jvms(it) && (*at < tail || !is_language_runtime(&module(it).path)));
    let mut frames: Vec<LocationId> = kept.map(|(_, it)| *it).chain(marker).collect();
    // The interpreter steps past the taking of a lock before it waits. No other place is that of the bytecode before.
    let takes_lock = profile
        .stack(leaf)
        .take(20)
        .any(|it| profile[profile.function_at(it)].name.starts_with("InterpreterRuntime::monitorenter"));
    for (at, frame) in frames.iter_mut().enumerate() {
        let location = builder.profile[*frame].clone();
        if let Some(previous) = location.previous.filter(|_| builder.profile[location.function].language.is_some()) {
            *frame = if takes_lock && at == 0 {
                previous
            } else {
                builder.location(Location { previous: None, ..location })
            };
        }
    }
    if let Some(chore) = chore.or(frames.is_empty().then_some(Chore::Other)) {
        frames.insert(0, builder.chore(Language::Java, chore));
    }
    builder.stack(frames.into_iter().rev()).unwrap_or(leaf)
}

/// HotSpot sleeps, locks and waits on one kind of condition. `leaf` is of a stack that still has the JVM's frames.
pub fn reason_of_wait(profile: &Profile, leaf: NodeId) -> Option<Reason> {
    let reason = |node: NodeId| match profile[profile.function_at(node)].bare_name() {
        name if name.starts_with("java.lang.Thread.sleep") => Some(Reason::Sleep),
        name if name.starts_with("ObjectMonitor::") && name.contains("nter") => Some(Reason::Lock),
        name if name.starts_with("java.util.concurrent.locks.") && name.ends_with(".lock") => Some(Reason::Lock),
        _ => None,
    };
    profile.stack(leaf).take(20).find_map(reason)
}
