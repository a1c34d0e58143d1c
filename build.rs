//! Builds the libraries that are loaded into a user's program, so that users need no C compiler.

use std::path::PathBuf;

const LIBRARIES: [(&str, &str); 7] = [
    ("src/runtimes/java/quiet.c", "jvm-quiet.so"),
    ("src/profilers/pause/signal.c", "signal.so"),
    ("src/runtimes/python/agent/hook.c", "python-calls.so"),
    ("src/runtimes/java/agent.c", "jvm-agent.so"),
    ("src/runtimes/python/heap_hook.c", "python-heap.so"),
    ("src/profilers/heap/follow.c", "follow.so"),
    ("src/profilers/flush_on_term.c", "flush.so"),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=src/runtimes/java/jvmti.h");
    println!("cargo::rerun-if-changed=src/runtimes/agent.h");
    println!("cargo::rerun-if-changed=src/runtimes/mailbox.h");
    for (source, library) in LIBRARIES {
        println!("cargo::rerun-if-changed={source}");
        let is_linux = std::env::var("CARGO_CFG_TARGET_OS")? == "linux";
        if !is_linux && library != "python-calls.so" {
            std::fs::write(folder.join(library), b"")?;
            continue;
        }
        let mut compile = cc::Build::new().opt_level(2).debug(false).pic(true).try_get_compiler()?.to_command();
        // It takes Python's functions from the interpreter that loads it.
        compile.args((!is_linux).then_some("-Wl,-undefined,dynamic_lookup"));
        compile
            .args(["-shared", "-s", "-fno-builtin", source, "-pthread", "-ldl", "-lm", "-o"])
            .arg(folder.join(library));
        if !compile.status()?.success() {
            return Err(format!("cannot compile {source}").into());
        }
    }
    Ok(())
}
