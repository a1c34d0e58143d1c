//! `massif` with heaptrack and gperftools, and with the files of these and jemalloc.

use serde_json::{Value, json};

use crate::support::*;

fn profile(server: &mut Server, profiler: &str, command: &[&str], added: Value) -> Value {
    let call = json!({"command": command, "profiler": profiler, "estimate": {"peak_bytes": 9e6}, "wait_s": 600});
    server.call("massif", merged(call, added))
}

#[track_caller]
fn assert_table_and_churn(project: &Project, source: &str, result: &Value) {
    project.assert_at(&result["sites"][0], source, "TABLE");
    project.assert_at(&result["churn"][0], source, "CHURN");
    let figures = json!([result["sites"][0]["bytes"], result["churn"][0]["allocations"], result["churn"][0]["bytes"]]);
    assert_eq!(figures, json!([8_000_000, 50_000, 50_000 * 64]));
}

#[test]
fn heaptrack_gives_the_peak_the_growth_and_the_churn_in_one_run() {
    require!("heaptrack", "rustc");
    let project = Project::new();
    let mut server = project.unprivileged_server();
    for (source, flags, program) in
        [("heap.cpp", "-O2 -g -w", "./heap"), ("heap_rs.rs", "-O -g -A warnings", "./heap_rs")]
    {
        project.build(source, flags);
        let result = profile(&mut server, "heaptrack", &["sh", "-c", &format!("ls; exec {program}")], json!({}));
        assert_table_and_churn(&project, source, &result);
        assert_eq!((&result["warnings"], &result["churn"][0]["short_lived_percent"]), (&json!([]), &json!(100.0)));
        assert_near(&result["peak_bytes"], 8.7e6, 0.25e6);
        assert_table_and_churn(&project, source, &server.call("massif", json!({"file": result["saved"]["raw"]})));
    }
    let churn = profile(&mut server, "heaptrack", &["./heap"], json!({"mode": "churn"}));
    project.assert_at(&churn["sites"][0], "heap.cpp", "CHURN");

    project.build("workers.c", "-g");
    let grown = profile(&mut server, "heaptrack", &["./workers", "grow"], json!({"estimate": {"peak_bytes": 2e5}}));
    project.assert_at(&grown["growth"][0], "workers.c", "grow");
    assert_eq!(json!([grown["peak_bytes"], grown["end_bytes"], grown["allocations"]]), json!([200_000, 200_000, 200]));
    assert_eq!(profile(&mut server, "heaptrack", &["./workers", "table"], json!({}))["growth"], json!([]));
    let ended = profile(&mut server, "heaptrack", &["./workers", "serve"], json!({"duration_s": 1}));
    assert_eq!((&ended["peak_bytes"], &ended["warnings"]), (&json!(4_000_000), &json!([])));
}

#[test]
fn several_processes_are_reported_each() {
    require!("heaptrack", "valgrind", "google-pprof");
    let project = Project::new();
    project.build("workers.c", "-g");
    let mut server = project.server();
    for profiler in ["valgrind", "heaptrack", "gperftools"] {
        let result =
            profile(&mut server, profiler, &["bash", "-c", "./workers grow; ./workers table; ls; true"], json!({}));
        let [largest, other] = rows(&result["processes"]) else { panic!("{result}") };
        assert_eq!([&result["peak_bytes"], &largest["peak_bytes"]], [4_000_000; 2]);
        // gperftools looks only each time that the heap has risen by a step.
        assert_near(&other["peak_bytes"], 200_000.0, if profiler == "gperftools" { 20_000.0 } else { 0.0 });
        project.assert_at(&largest["site"], "workers.c", "table");
        project.assert_at(&other["site"], "workers.c", "grow");
        // Massif's own file ends with its last snapshot, a little before the program does.
        assert_near(&server.call("massif", json!({"file": other["raw"]}))["sites"][0]["bytes"], 200_000.0, 20_000.0);
    }
    for profiler in ["heaptrack", "gperftools"] {
        assert!(warns(&profile(&mut server, profiler, &["./workers", "fork"], json!({})), "blind_spot"));
    }
    project.build("workers.c", "-g -static");
    assert_eq!(
        reasons(&profile(&mut server, "heaptrack", &["./workers", "table"], json!({}))),
        ["nothing_intercepted"]
    );
}

#[test]
fn gperftools_records_and_the_files_of_three_profilers_are_read() {
    require!("heaptrack", "google-pprof");
    let project = Project::new();
    project.build("heap.cpp", "-O2 -g -w");
    project.build("workers.c", "-g");
    let mut server = project.unprivileged_server();
    assert_table_and_churn(&project, "heap.cpp", &profile(&mut server, "gperftools", &["./heap"], json!({})));
    let grown = profile(&mut server, "gperftools", &["./workers", "grow"], json!({"estimate": {"peak_bytes": 2e5}}));
    project.assert_at(&grown["growth"][0], "workers.c", "grow");

    // With no display, heaptrack cannot open its viewer afterwards.
    project.shell("env -u DISPLAY -u WAYLAND_DISPLAY heaptrack -o tracked ./heap; mv tracked.* tracked");
    assert_table_and_churn(&project, "heap.cpp", &server.call("massif", json!({"file": "tracked"})));
    project.shell("LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=exact ./workers grow");
    project.shell("LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:10 ./workers grow");
    project.shell("mv jeprof.*.heap sampled.heap");
    for (file, tolerance) in [("exact.0001.heap", 0.0), ("sampled.heap", 6e4)] {
        let result = server.call("massif", json!({"file": file}));
        project.assert_at(&result["sites"][0], "workers.c", "grow");
        assert_near(&result["sites"][0]["bytes"], 2e5, tolerance);
    }
    project.shell("mkdir elsewhere && mv workers elsewhere");
    assert!(warns(&server.call("massif", json!({"file": "sampled.heap"})), "binary_missing"));
    let supplied = server.call("massif", json!({"file": "sampled.heap", "binaries": ["elsewhere"]}));
    project.assert_at(&supplied["sites"][0], "workers.c", "grow");
}

#[test]
fn one_sample_of_a_small_block_is_no_count_of_allocations() {
    let project = Project::new();
    let site = |blocks: u64, bytes: u64, name: &str| {
        format!(
            "{blocks}: {bytes} [{blocks}: {bytes}] @ 0x{bytes:x}\n#\t0x{bytes:x}\tmain.{name}+0x2b\tapp/{name}.go:12\n\n"
        )
    };
    let counted = |small_blocks: u64| {
        let sites = site(102, 102 << 16, "load") + &site(small_blocks, 96 * small_blocks, "label");
        project.write("go.heap", format!("heap profile: 0: 0 [0: 0] @ heap/1048576\n{sites}\n# runtime.MemStats\n"));
        project.server().call("massif", json!({"file": "go.heap"}))
    };
    let (one, many) = (counted(1), counted(20));
    assert!(one["allocations"].is_null() && !text(&one["summary"]).contains("allocations"), "{one}");
    assert_eq!(column(&one["churn"], "function"), ["main.load", "main.label"]);
    // Each of the 20 had a chance of 96 in 512 KiB.
    assert_eq!(many["churn"][0]["function"], "main.label");
    assert_near(&many["churn"][0]["allocations"], 109_237.0, 2.0);
    assert_mentions(text(&many["summary"]), &["`main.label`", "allocations"]);
}
