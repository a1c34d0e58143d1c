//! The less usual forms of perf.data.

use serde_json::{Value, json};

use crate::support::*;

const RECORD: &str = "perf record -q --no-bpf-event -N --all-user -F 999 -e cpu-clock";

fn analyse(project: &Project, file: &str) -> Value {
    project.server().call("perf_analyzer", json!({"file": file}))
}

#[test]
fn a_folder_of_threads_and_a_gzipped_file_give_the_planted_split() {
    require!("perf");
    let project = Project::with("split.c");
    project.shell(&format!("{RECORD} --threads -z -o folder -- ./split 400 && cp folder/data index"));
    project.shell(&format!("{RECORD} -o plain -- ./split 400 && gzip plain"));
    for file in ["folder", "folder/data", "plain.gz"] {
        let result = analyse(&project, file);
        assert_accurate(&row(&result["hotspots"], "function", "sixty")["self_percent"], 60.0, 10.0);
        assert!(result["hotspots"][0]["function"] == "sixty" && !warns(&result, "partial"));
    }
    assert_mentions(&project.server().error("perf_analyzer", json!({"file": "index"})), &["--threads", "whole folder"]);
}

#[test]
fn recorded_counts_are_refused_by_name() {
    require!("perf");
    let project = Project::new();
    project.shell("perf stat record -e task-clock:u -o counts true");
    assert_mentions(&project.server().error("perf_analyzer", json!({"file": "counts"})), &["perf stat record"]);
}

#[test]
fn a_jitdump_names_reused_memory_by_the_time_of_each_sample() {
    require!("perf");
    let project = Project::with("jit_dump.c");
    project.shell(&format!("{RECORD} -k mono -o perf.data -- ./jit_dump"));
    let imported = analyse(&project, "perf.data");
    project.shell("rm -r tool-outputs");
    let sample = |profiler| project.unprivileged_server().sample_with("./jit_dump", 0.6, json!({"profiler": profiler}));
    for result in [imported, sample("perf"), sample("pause")] {
        for (function, share) in [("earlier", 25.0), ("later", 75.0)] {
            assert_accurate(&row(&result["hotspots"], "function", function)["self_percent"], share, 10.0);
        }
        assert!(result["hotspots"][0]["function"] == "later" && !warns(&result, "ambiguous_names"));
    }
}

#[test]
fn without_times_reused_memory_goes_to_its_last_function_with_a_warning() {
    require!("perf");
    let project = Project::with("jit_dump.c");
    for command in ["./jit_dump", "./jit_dump map"] {
        project.shell(&format!("{RECORD} -o perf.data -- {command}"));
        let result = analyse(&project, "perf.data");
        assert_most(&row(&result["hotspots"], "function", "later")["self_percent"], 90.0);
        let warning = row(&result["warnings"], "code", "ambiguous_names");
        assert_mentions(text(&warning["message"]), &["`later` may belong to `earlier`"]);
    }
}

/// Without the hardware, perf still writes each sample's latency and data source, as its last two words.
fn plant_accesses(project: &Project, cycles: u64, source: u64) {
    const SAMPLE: u8 = 9;
    let mut bytes = std::fs::read(project.path("perf.data")).unwrap();
    let word = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
    let (mut at, end) = (word(&bytes, 40), word(&bytes, 40) + word(&bytes, 48));
    while at < end {
        let next = at + (word(&bytes, at) >> 48);
        if bytes[at] == SAMPLE {
            bytes[next - 16..next].copy_from_slice(&[cycles, source].map(u64::to_le_bytes).concat());
        }
        at = next;
    }
    project.write("planted.data", bytes);
}

#[test]
fn sampled_loads_confirm_a_cause_only_if_they_were_served_from_afar() {
    require!("perf");
    const LOAD_THAT_HIT: u64 = 0x02 | 0x02 << 5;
    let project = Project::with("split.c");
    project.shell(&format!("{RECORD} --data --weight -o perf.data -- ./split 300"));
    assert!(analyse(&project, "perf.data").get("memory_accesses").is_none());
    for (cycles, source, level, kind) in [
        (5, LOAD_THAT_HIT | 0x08 << 5, "l1", None),
        (300, LOAD_THAT_HIT | 0xd << 33, "memory", Some("memory_bound")),
        (120, LOAD_THAT_HIT | 0x40 << 5 | 0x10 << 19, "other_core", Some("contention")),
    ] {
        plant_accesses(&project, cycles, source);
        let result = analyse(&project, "planted.data");
        let worst = &result["memory_accesses"][0];
        assert_eq!((text(&worst["function"]), number(&worst["mean_cycles"])), ("sixty", cycles as f64));
        assert_eq!(worst["served_by"], format!("{level} 100%"));
        let confirmed = rows(&result["recommendations"]).iter().find(|row| row["confidence"] == "confirmed");
        assert_eq!(confirmed.map(|row| text(&row["kind"])), kind);
        assert_mentions(&project.read(text(&result["saved"]["report"])), &["mean_cycles"]);
    }
}
