//! HotSpot. Our agent names its generated code, so that the native samplers see Java's frames among all others.
//!
//! Its own Flight Recorder drops nearly all samples in array copies and mathematics before JDK 25, and would put the
//! blame elsewhere.

pub mod stacks;

use std::path::Path;

use super::runtime::{Runtime, SmokeProgram};
use crate::error::{IoContext, Result};
use crate::model::language::{Chore, Language};
use crate::process::plan::Plan;

/// Each process's file is `jvm-PID.log`.
pub const PREFIX: &str = "jvm-";

pub const RUNTIME: Runtime = Runtime {
    command: "java",
    version_argument: "--version",
    starters: &["mvn", "mvnw", "gradle", "gradlew", "kotlin", "scala"],
    chores: &[
        (
            Chore::GarbageCollection,
            &[
                "GCThread",
                "GangWorker",
                "WorkerThread::",
                "VM_GC",
                "VM_G1",
                "VM_Gen",
                "VM_Parallel",
                "VM_Serial",
                "::collect",
            ],
        ),
        (Chore::Compilation, &["CompileBroker::"]),
        (Chore::Import, &["SystemDictionary::", "ClassFileParser::"]),
    ],
    smoke: SmokeProgram {
        file: "Smoke.class",
        bytes: include_bytes!("Smoke.class"),
        arguments: &["-cp", ".", "Smoke"],
        env: &[],
    },
};

/// Puts the agent in `folder`, and has every JVM of the run load it. `heap_interval` is 0 for a profile of time.
pub fn add_agent(plan: &mut Plan, folder: &Path, heap_interval: u64, expected: Option<Language>) -> Result<()> {
    let path = folder.join("fermiscope-agent.so");
    std::fs::write(&path, include_bytes!(concat!(env!("OUT_DIR"), "/jvm-agent.so"))).doing("write", &path)?;
    let for_time = if heap_interval == 0 { " -XX:+PreserveFramePointer" } else { "" };
    let options = format!("\"-agentpath:{}={heap_interval},{}\"{for_time}", path.display(), folder.display());
    // A JVM announces the variable, and no option turns that off.
    if expected == Some(Language::Java) && Language::of_interpreter(&plan.launch.program.to_string_lossy()).is_none() {
        let path = folder.join("fermiscope-quiet.so");
        std::fs::write(&path, include_bytes!(concat!(env!("OUT_DIR"), "/jvm-quiet.so"))).doing("write", &path)?;
        plan.launch.preload(&path);
        plan.launch.env.insert("FERMISCOPE_JAVA_OPTIONS".into(), options.clone());
    }
    plan.hidden_output = Some(match plan.launch.append("JAVA_TOOL_OPTIONS", ' ', &options) {
        true => format!(" {options}"),
        false => format!("Picked up JAVA_TOOL_OPTIONS: {options}\n"),
    });
    Ok(())
}
