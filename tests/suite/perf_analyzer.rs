use serde_json::{Value, json};

use crate::support::*;

const RECORD: &str = "perf record -q --no-bpf-event -N --all-user --user-callchains -F 999";

fn record(project: &Project, flags: &str) {
    project.shell(&format!("{RECORD} {flags} -o perf.data -- ./split 300"));
}

fn analyse(project: &Project) -> Value {
    project.server().call("perf_analyzer", json!({"file": "perf.data"}))
}

#[test]
fn shares_equal_those_of_perf_report() {
    require!("perf");
    let project = Project::with("containers.cpp");
    let sampled = project.server().sample("./containers", 0.3, &[]);
    let raw = text(&sampled["saved"]["raw"]);
    let report = project.shell(&format!("perf report -f -i {raw} --stdio --no-children -g none --sort dso,symbol -q"));
    let theirs = report.lines().filter_map(|line| line.split_once('%')?.0.trim().parse::<f64>().ok());
    assert_eq!(
        theirs
            .zip(rows(&sampled["hotspots"]))
            .take(2)
            .map(|(share, ours)| assert_near(&ours["self_percent"], share, 0.6))
            .count(),
        2
    );
}

#[test]
fn every_way_of_recording_gives_the_planted_split() {
    require!("perf");
    let project = Project::with("split.c");
    for (flags, has_stacks) in [
        ("-e cpu-clock", false),
        ("-e cpu-clock -z --call-graph dwarf", true),
        ("-e '{cpu-clock,page-faults}:S'", false),
    ] {
        record(&project, flags);
        let result = analyse(&project);
        assert_eq!([&result["gate"]["status"], &result["hotspots"][0]["function"]], ["ungated", "sixty"]);
        assert_accurate(&row(&result["hotspots"], "function", "sixty")["self_percent"], 60.0, 10.0);
        assert_eq!(result["stacks_complete_percent"].as_f64().is_some_and(|complete| complete > 95.0), has_stacks);
    }
    project.shell(&format!("{RECORD} -e cpu-clock --buildid-mmap -o - -- sh -c './split 300 >/dev/null' >perf.data"));
    assert_eq!(analyse(&project)["hotspots"][0]["function"], "sixty");
}

#[test]
fn frame_pointer_stacks_are_judged() {
    require!("perf");
    let project = Project::new();
    for (flags, is_incomplete) in [("-O2 -g -fomit-frame-pointer", true), ("-O2 -g -fno-omit-frame-pointer", false)] {
        project.build("split.c", flags);
        record(&project, "-e cpu-clock -g");
        assert_eq!(warns(&analyse(&project), "incomplete_stacks"), is_incomplete);
    }
}

#[test]
fn events_are_kept_apart_and_an_estimate_is_gated() {
    require!("perf");
    let project = Project::with("split.c");
    record(&project, "-e page-faults,cpu-clock");
    let mut server = project.server();
    assert_eq!(server.call("perf_analyzer", json!({"file": "perf.data"}))["metric"]["unit"], "nanoseconds");
    assert_eq!(
        server.call("perf_analyzer", json!({"file": "perf.data", "metric": "page-faults"}))["metric"]["unit"],
        "count"
    );
    assert_mentions(
        &server.error("perf_analyzer", json!({"file": "perf.data", "metric": "cycles"})),
        &["`metric`", "page-faults"],
    );
    let missed = server.call("perf_analyzer", json!({"file": "perf.data", "estimate": {"hot_functions": ["absent"]}}));
    assert_eq!(reasons(&missed), ["hot_functions_missed"]);
    assert_eq!(server.call("perf_analyzer", json!({"file": "perf.data"}))["gate"]["status"], "stopped");
}

#[test]
fn a_rebuilt_binary_gives_no_names_until_the_right_one_is_supplied() {
    require!("perf");
    let project = Project::new();
    for flags in ["-O2 -g", "-O2 -g -Wl,--build-id=none"] {
        project.build("split.c", flags);
        record(&project, "-e cpu-clock");
        project.shell("rm -rf tool-outputs; mkdir -p old && cp split old/");
        project.build("split.c", &format!("{flags} -Dsixty=impostor"));
        let result = analyse(&project);
        assert!(
            warns(&result, "binary_changed")
                && result["hotspots"][0]["function"] == "[split]"
                && result["lines"] == json!([])
        );
        let supplied = project.server().call("perf_analyzer", json!({"file": "perf.data", "binaries": ["old"]}));
        assert_eq!(supplied["hotspots"][0]["function"], "sixty");
    }
}

#[test]
fn stripped_code_is_grouped_and_a_separate_debug_file_names_it() {
    require!("perf", "objcopy");
    let project = Project::with("split.c");
    project.shell("mkdir away && objcopy --only-keep-debug split away/split.debug && objcopy --strip-all --add-gnu-debuglink=away/split.debug split");
    record(&project, "-e cpu-clock");
    let stripped = analyse(&project);
    assert!(text(&stripped["hotspots"][0]["function"]).starts_with("split+0x") && warns(&stripped, "no_debug_info"));
    assert_accurate(&stripped["hotspots"][0]["self_percent"], 60.0, 10.0);

    let id = text(&row(&project.read_json(&stripped["saved"]["record"])["binaries"], "path", "split")["build_id"])
        .to_owned();
    project.shell(&format!(
        "mkdir -p ids/.build-id/{0} && cp away/split.debug ids/.build-id/{0}/{1}.debug",
        &id[..2],
        &id[2..]
    ));
    let by_id = project.server().call("perf_analyzer", json!({"file": "perf.data", "binaries": ["ids"]}));
    project.shell("rm -r tool-outputs && mv away .debug");
    for result in [by_id, analyse(&project)] {
        assert_eq!(
            (text(&result["hotspots"][0]["function"]), text(&result["hotspots"][0]["file"])),
            ("sixty", "split.c")
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_damaged_capture_gives_what_it_holds_and_never_a_panic() {
    require!("perf");
    let project = Project::with("split.c");
    // On one CPU, so that the file is in the order of time and its first half has the mappings.
    let (cpu, flags) = (rustix::thread::sched_getcpu(), "-e cpu-clock --buildid-mmap --call-graph dwarf,1024");
    project.shell(&format!("taskset -c {cpu} {RECORD} {flags} -o perf.data -- ./split 300"));
    let whole = std::fs::read(project.path("perf.data")).unwrap();
    let mut server = project.server();
    project.write("half.data", &whole[..whole.len() / 2]);
    let half = server.call("perf_analyzer", json!({"file": "half.data"}));
    assert!(warns(&half, "partial") && half["hotspots"][0]["function"] == "sixty");
    project.write("stub.data", &whole[..50]);
    assert_mentions(&server.error("perf_analyzer", json!({"file": "stub.data"})), &["truncated"]);

    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let mut bytes = whole[..20_000].to_vec();
        for _ in 0..4 {
            let reach = if random.bool() { 500 } else { bytes.len() - 8 };
            let (at, length) = (random.usize(8..reach), random.usize(1..=8));
            bytes[at..at + length].fill(if random.bool() { 0xff } else { random.u8(..) });
        }
        project.write("bad.data", bytes);
        let reply = server.request("tools/call", json!({"name": "perf_analyzer", "arguments": {"file": "bad.data"}}));
        assert!(!text(&reply["result"]["content"][0]["text"]).contains("Internal error"), "{reply}");
    }
}
