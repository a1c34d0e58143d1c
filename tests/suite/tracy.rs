//! Real Tracy clients, which `scripts/tracy-clients` builds for loopback alone.

use serde_json::{Value, json};

use crate::support::*;

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.cache/tracy");
/// The last thing that the script builds.
const RUST_PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.cache/tracy/tracy_frames");

fn build_game(project: &Project, client: &str, linked: Option<&str>) {
    let (folder, object) = (format!("'{CLIENTS}/{client}'"), format!("'{CLIENTS}/{client}/client.o'"));
    project.build("game.cpp", &format!("-w $(cat {folder}/flags) -I {folder} {} -ldl", linked.unwrap_or(&object)));
}

fn run(server: &mut Server, command: &str, p50_ms: f64, added: Value) -> Value {
    let mut arguments = json!({"command": command.split(' ').collect::<Vec<_>>(), "estimate": {"p50_ms": p50_ms}});
    arguments.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
    server.call("latency", arguments)
}

fn frame(list: &Value, number: u64) -> &Value {
    rows(list).iter().find(|row| row["frame"] == number).unwrap_or_else(|| panic!("no frame {number} in {list}"))
}

#[test]
fn each_protocol_gives_the_planted_hitches_and_the_zones_to_blame() {
    require!(RUST_PROGRAM);
    let project = Project::new();
    let mut server = project.unprivileged_server();
    for protocol in ["76", "82", "83"] {
        build_game(&project, protocol, None);
        let result = run(&mut server, "./game hitches", 1.6, json!({"budget_ms": 100}));
        assert_eq!([&result["gate"]["status"], &result["method"]], ["passed", "instrumentation"], "{result}");
        assert_mentions(text(&result["read_as"]), &[protocol]);
        assert!(!warns(&result, "partial") && !warns(&result, "network_exposure"), "{result}");
        let own: Vec<f64> =
            project.read(text(&result["saved"]["stdout"])).lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(result["count"], 600);
        assert_eq!(result["over_budget"], own.iter().filter(|&&ms| ms > 100.0).count());
        let mut sorted = own.clone();
        sorted.sort_by(f64::total_cmp);
        assert_accurate(&result["p50_ms"], sorted[299], 0.01 * sorted[299]);
        // The first mark ends start-up, so the program's frame 200 ends at mark 201.
        for (index, zone, marker) in [(200, "load_texture", "TEXTURE"), (450, "physics", "PHYSICS")] {
            let hitch = frame(&result["worst_frames"], index + 1);
            assert_eq!([&hitch["zone"], &hitch["file"], &hitch["thread"]], [zone, "game.cpp", "Main thread"]);
            assert_eq!(hitch["line"], project.line_of("game.cpp", marker));
            assert_accurate(&hitch["time_ms"], own[index as usize - 1], 0.01 * own[index as usize - 1]);
        }
        let unzoned = frame(&result["worst_frames"], 521);
        assert_eq!([&unzoned["zone"], &unzoned["cause"]], [&Value::Null, &json!("outside every zone")]);
        assert_eq!(row(&result["series"], "name", "streaming")["count"], 20);

        let zones = &server.call("inspect", json!({"run": result["run"], "view": "source"}))["zones"];
        let zone = |name, field: &str| number(&row(zones, "name", name)[field]);
        assert_eq!(
            ["render", "descend", "transient", "decode"].map(|name| zone(name, "count")),
            [600.0, 2400.0, 600.0, 20.0]
        );
        assert!(
            (zone("render", "total_ms") - zone("render", "self_ms") - zone("load_texture", "total_ms")).abs() < 0.001
        );
        assert!((zone("descend", "total_ms") - zone("descend", "self_ms")).abs() < 0.001, "recursion counts once");
        if protocol == "82" {
            assert!(zone("suspended", "self_ms") > zone("between", "total_ms"), "a fiber has a stack of its own");
        }
        let threads = server.call("inspect", json!({"run": result["run"], "view": "threads", "metric": "decode"}));
        assert_eq!(column(&threads["by_label"], "name"), ["loader"]);
        let again = server.call("latency", json!({"file": result["saved"]["raw"], "series": "physics"}));
        assert_eq!(number(&again["max_ms"]), zone("physics", "max_ms"));
    }
}

#[test]
fn a_rust_client_gives_its_spans_and_frames() {
    require!(RUST_PROGRAM);
    let project = Project::new();
    let result = project.server().call("latency", json!({"command": [RUST_PROGRAM], "estimate": {"p50_ms": 2}}));
    assert_eq!([&result["count"], &result["zone_instances"]], [100, 200], "{result}");
    let hitch = frame(&result["worst_frames"], 41);
    assert_eq!([&hitch["zone"], &hitch["file"]], ["script", "level.lua"]);
    assert_eq!(row(&result["series"], "name", "network")["count"], 99);
    assert_mentions(text(&result["summary"]), &["default budget of 16.67 ms"]);
}

#[test]
fn no_zone_is_lost_from_a_library_or_behind_a_script() {
    require!(RUST_PROGRAM);
    let project = Project::new();
    project.shell(&format!("c++ -shared '{CLIENTS}/83/client.o' -pthread -ldl -o libtracy.so"));
    build_game(&project, "83", Some("-L. -ltracy '-Wl,-rpath,$ORIGIN'"));
    let mut server = project.server();
    assert_eq!(run(&mut server, "./game many 200000", 0.0001, json!({}))["count"], 200_000);
    project.write_script("twice", "./game many 10 && ./game many 5");
    let pooled = run(&mut server, "./twice", 0.0001, json!({"source": "tracy"}));
    assert!(pooled["count"] == 15 && warns(&pooled, "several_processes"), "{pooled}");
    assert_eq!(reasons(&run(&mut server, "./game nothing", 1.0, json!({}))), ["no_samples"]);
    let waits = run(&mut server, "./game many 10", 0.1, json!({"source": "scheduling"}));
    assert_eq!(waits["method"], "timing");
}

#[test]
fn a_planned_end_and_a_crash_keep_what_came_before() {
    require!(RUST_PROGRAM);
    let project = Project::new();
    let mut server = project.server();
    build_game(&project, "on-demand", None);
    let planned = run(&mut server, "./game endless", 5.0, json!({"duration_s": 1.5}));
    assert!(number(&planned["count"]) > 20.0 && warns(&planned, "partial"), "{planned}");
    assert_mentions(text(&planned["note"]), &["on-demand"]);

    build_game(&project, "76", None);
    let crashed = run(&mut server, "./game crash", 5.0, json!({}));
    assert_eq!(reasons(&crashed), ["workload_failed"]);
    let crashed = server.call(
        "resolve_gate",
        json!({"run": crashed["run"], "explanation": "It raises SIGSEGV in frame 101 on purpose."}),
    );
    assert_eq!([&crashed["count"], &row(&crashed["zones"], "name", "session")["unended"]], [99, 1]);
    assert_mentions(&crashed["warnings"].to_string(), &["crashed"]);
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_missing_or_foreign_client_is_named_and_nothing_hangs() {
    require!(RUST_PROGRAM);
    let project = Project::with("split.c");
    let mut server = project.server();
    let forced = json!({"command": ["./split"], "source": "tracy", "estimate": {"p50_ms": 1}});
    assert_mentions(&server.error("latency", forced), &["-DTRACY_ENABLE"]);
    project.write_script("idle", "true");
    let silent = run(&mut server, "./idle", 1.0, json!({"source": "tracy"}));
    assert_eq!(reasons(&silent), ["nothing_intercepted"]);
    assert_mentions(&silent["gate"].to_string(), &["-DTRACY_ENABLE"]);
    build_game(&project, "unsupported", None);
    let refused = server.error("latency", json!({"command": ["./game", "many", "1"], "estimate": {"p50_ms": 1}}));
    assert_mentions(&refused, &["protocol 69", "76, 82 and 83", "tracy-csvexport -u"]);
    assert_eq!(project.processes(), [""; 0]);
}

const INSTANCES: &str = "name,src_file,src_line,ns_since_start,exec_time_ns,thread,value
frame,a.cpp,3,0,10000000,1,
frame,a.cpp,3,10000000,20000000,1,1,2,3
draw<2, 3>,a.cpp,9,1000000,4000000,1,two
lines
draw<2, 3>,a.cpp,9,1000000,3000000,2,
draw<2, 3>,a.cpp,9,40000000,-40000001,1,
entities,,,5,,,57.000000
";

#[test]
fn every_kind_of_export_is_read() {
    let project = Project::new();
    let summary = "name|src_file|src_line|total_ns|total_perc|counts|mean_ns|min_ns|max_ns|std_ns|percentile_ns|truncated_mean_ns\r
a|b|a.cpp|9|6000000|40.2|3|2000000|1000000|4000000|-nan|1|1\r\n";
    let gpu = "name,src_file,Time from start of program,GPU execution time\nblur, wide,gl.cpp,10,2000000\n";
    let mut server = project.server();
    let mut read = |content: &str, mut arguments: Value| {
        project.write("zones.csv", content);
        arguments["file"] = "zones.csv".into();
        let result = server.call("latency", arguments);
        json!([result["summary"], result["read_as"], result["note"], result["warnings"], result["zones"]])
    };
    let results = [
        read(INSTANCES, json!({})),
        read(&INSTANCES.replace(',', ";"), json!({"self_times": true, "series": "draw<2; 3>"})),
        read(summary, json!({})),
        read(gpu, json!({})),
    ];
    insta::assert_json_snapshot!(results);
    project.write("summary.csv", summary);
    let missed = server.call("latency", json!({"file": "summary.csv", "estimate": {"p50_ms": 100}}));
    assert_eq!(reasons(&missed), ["estimate_missed"]);
    assert_mentions(&server.error("latency", json!({"file": "zones.csv", "series": "blur"})), &["\"blur, wide\""]);
    project.write("messages.csv", "MessageName,total_ns\nhello,5\n");
    assert_mentions(&server.error("latency", json!({"file": "messages.csv"})), &["without -m"]);
}

#[test]
fn a_saved_trace_goes_through_the_exporter() {
    let project = Project::new();
    project.write("my $run.tracy", b"tr\xfdP\x01\x01");
    let call = json!({"file": "my $run.tracy"});
    assert_mentions(&project.server_with_bin(false).error("latency", call.clone()), &["tracy-csvexport", "cmake"]);
    project.write("export.csv", INSTANCES);
    let export = project.path("export.csv");
    project.write_script(
        "bin/tracy-csvexport",
        &format!("[ \"$1\" = -u ] && [ -f \"$2\" ] && cat '{}'", export.display()),
    );
    assert_eq!(project.server_with_bin(true).call("latency", call)["zone_instances"], 4);
}
