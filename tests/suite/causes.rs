//! The place and the cause of the bugs that real fixes cure.

use serde_json::{Value, json};

use crate::support::*;

fn sample(server: &mut Server, command: &str, added: Value) -> Value {
    let result = server.sample_with(&format!("./causes {command}"), 0.4, added);
    server.released(result)
}

fn place(row: &Value) -> (&str, usize) {
    (text(&row["function"]), number(&row["line"]) as usize)
}

#[test]
fn the_target_is_the_loop_and_neither_its_getter_nor_its_wrappers() {
    require!("perf");
    let project = Project::recorded("target").and("causes.c");
    let mut server = project.unprivileged_server();
    let (result, line) = (sample(&mut server, "scan 50000", json!({})), project.line_of("causes.c", "SCAN"));
    assert_eq!(place(&result["targets"][0]), ("position", line));
    assert_eq!(column(&result["targets"], "function"), ["position", "add_all"]);
    assert_eq!(column(&result["hot_path"], "function")[..4], ["main", "passes_on", "add_all", "position"]);
    let summary = text(&result["summary"]);
    assert!(summary.starts_with("`position` has ") && summary.contains(&format!(" at causes.c:{line}.")));
    assert_eq!((kinds(&result), text(&result["recommendations"][0]["confidence"])), (vec!["superlinear"], "suspected"));

    let test = row(&result["next"], "tool", "cpu_sampler");
    assert_eq!(test["arguments"]["values"], json!([25000, 50000]));
    // A busy machine can run at half its speed for a while, which would hide a mere doubling.
    let further_apart = json!({"values": [12500, 50000], "estimate": {"seconds": 0.4, "hot_functions": []}});
    let sized = server.follow(test, further_apart);
    assert_eq!(place(&server.released(sized)["growth"][0]), ("position", line));
}

#[test]
fn a_target_whose_costliest_line_is_a_call_says_where_its_own_cost_is() {
    require!("perf");
    let project = Project::recorded("costliest-call");
    project.write(
        "app.c",
        "#include \"spin.h\"\nKEPT void work(void) { SPIN(400); }\nint main(void) {\n  SPIN(200);\n  work();\n  return 0;\n}\n",
    );
    let result = project.and("app.c").server().sample("./app", 0.6, &["work"]);
    let [work, main] = ["work", "main"].map(|name| row(&result["targets"], "function", name));
    assert!(main["line"] == 5 && text(&main["why"]).ends_with("on line 4."), "{main}");
    assert!(!text(&work["why"]).contains("line"), "{work}");
}

#[test]
fn a_capture_that_is_read_again_has_the_same_targets() {
    require!("perf");
    let project = Project::with("causes.c");
    let mut server = project.server();
    let result = sample(&mut server, "scan 50000", json!({}));
    let imported = server.call("perf_analyzer", json!({"file": result["saved"]["raw"]}));
    assert!(result["targets"][0]["function"] == "position" && imported["targets"] == result["targets"]);
}

#[test]
fn a_capture_without_sources_has_targets_by_name() {
    let project = Project::new();
    let stacks =
        "_start;main;load;read;entry_SYSCALL_64;vfs_read 30\n_start;main;run;render;memcpy 60\n_start;main;run 2\n";
    project.write("app.folded", stacks);
    let result = project.server().call("perf_analyzer", json!({"file": "app.folded"}));
    assert_eq!(column(&result["targets"], "function"), ["render", "load"]);
    assert_eq!(column(&result["hot_path"], "function"), ["main", "run", "render"]);

    let calls = "# callgrind format\nevents: Ir\nfn=main\n1 5\ncfn=work\ncalls=1 1\n1 900\nfn=work\n1 900\n";
    project.write("callgrind.out", calls);
    let result = project.server().call("perf_analyzer", json!({"file": "callgrind.out"}));
    assert_eq!(column(&result["targets"], "function"), ["work"]);
}

#[test]
fn quadratic_work_is_confirmed_where_its_extra_factor_arises() {
    require!("perf");
    let project = Project::recorded("quadratic").and("causes.c");
    let mut server = project.unprivileged_server();
    for (name, size, function, marker) in [
        ("scan", 60_000, "position", "SCAN"),
        ("pairs", 14_000, "all_pairs", "PAIR"),
        ("append", 24_000, "append", "WALK"),
        ("shift", 100_000, "drain", "SHIFT"),
    ] {
        let result = sample(&mut server, &format!("{name} {{}}"), json!({"values": [size / 4, size]}));
        let (growth, advice) = (&result["growth"][0], &result["recommendations"][0]);
        assert_eq!([place(growth), place(advice)], [(function, project.line_of("causes.c", marker)); 2]);
        assert_eq!(text(&result["targets"][0]["function"]), function);
        assert_near(&growth["exponent"], 2.1, 0.5);
        assert_eq!((text(&advice["kind"]), text(&advice["confidence"])), ("superlinear", "confirmed"));
        assert!(number(&advice["max_speedup"]) > 20.0 && !kinds(&result).contains(&"memory_bound"));
    }
}

#[test]
fn linear_work_is_never_confirmed_whatever_the_caches_do() {
    require!("perf");
    let project = Project::recorded("linear").and("causes.c");
    let mut server = project.server();
    for (name, size) in [("linear", 20_000), ("sort_once", 2_000_000), ("fixed_scan", 1_000_000)] {
        let result = sample(&mut server, &format!("{name} {{}}"), json!({"values": [size / 4, size]}));
        assert!(result["growth"] == json!([]) && !kinds(&result).contains(&"superlinear"), "{name}");
        if name == "fixed_scan" {
            assert_eq!((kinds(&result), column(&result["dropped"], "kind")), (vec!["searching"], vec!["superlinear"]));
        }
    }
    for (name, values) in
        [("wander", [1 << 13, 1 << 15]), ("wander", [1 << 14, 1 << 16]), ("gather", [1 << 15, 1 << 16])]
    {
        let result = sample(&mut server, &format!("{name} {{}}"), json!({"values": values, "frequency": 4999}));
        assert!(!column(&result["recommendations"], "confidence").contains(&"confirmed"));
    }
}

#[test]
fn moments_at_half_speed_neither_make_growth_nor_bend_its_exponent() {
    require!("perf");
    let project = Project::recorded("slow-moments").and("slow_moment.c");
    let mut server = project.server();
    // The larger size runs first, then the smaller, and after that the smaller and the larger in turn.
    let mut sized = |power: u32, slowness: &str| {
        let command = format!("./slow_moment {{}} {power} {slowness}");
        let result = server.sample_with(&command, 0.5, json!({"values": [1, 2]}));
        server.released(result)
    };
    for one_slow_or_one_fast in ["2111111111", "2122222222"] {
        let linear = sized(1, one_slow_or_one_fast);
        assert!(linear["growth"] == json!([]) && !kinds(&linear).contains(&"superlinear"), "{linear}");
    }
    assert_eq!(sized(1, "2112121111")["recommendations"][0]["confidence"], "suspected");
    let quadratic = sized(2, "2211211112");
    assert_near(&quadratic["growth"][0]["exponent"], 2.0, 0.25);
    assert_eq!(quadratic["recommendations"][0]["confidence"], "confirmed");
    assert_near(&sized(3, "1211111111")["growth"][0]["exponent"], 3.0, 0.25);
}

#[test]
fn only_the_sizes_that_were_asked_for_run_and_each_must_succeed() {
    require!("perf");
    let project = Project::with("causes.c");
    project.write_script("logged", "echo $1 >> sizes; exec ./causes linear $1");
    let mut server = project.server();
    server.sample_with("./logged {}", 0.2, json!({"values": [9000, 3000]}));
    let sizes: std::collections::BTreeSet<String> = project.read("sizes").lines().map(str::to_owned).collect();
    assert_eq!(Vec::from_iter(sizes), ["3000", "9000"]);

    let failed = server.sample_with("./causes fails {}", 0.01, json!({"values": [50, 100]}));
    assert_mentions(text(&row(&failed["gate"]["reasons"], "code", "workload_failed")["message"]), &["value 50"]);
    for (command, values, remedy) in
        [("5", [1, 2], "put {}"), ("{}", [10, 11], "1.5 times"), ("{}", [9, 9], "different")]
    {
        let estimate = json!({"seconds": 1, "hot_functions": []});
        let arguments = json!({"command": ["./causes", "linear", command], "values": values, "estimate": estimate});
        assert_mentions(&server.error("cpu_sampler", arguments), &["`values`", remedy]);
    }
}

#[test]
fn each_cause_comes_first_at_its_line_and_not_for_its_cure() {
    require!("perf");
    let project = Project::recorded("causes").and("causes.c");
    let mut server = project.server();
    for (kind, bug, function, marker, cure) in [
        ("repeated_work", "percentile 10000", "percentile", "SORT", "sort_once 2000000"),
        ("repeated_work", "compile 30000", "is_address", "COMPILE", "match 100000"),
        ("repeated_work", "settings 2000000", "handle", "PARSE", "rows 2000000"),
        ("regex", "match 100000", "count_addresses", "MATCH", "settings 2000000"),
        ("small_io", "bytes 1500000", "read_all", "READ", "blocks 60000"),
        ("superlinear", "append 24000", "append", "WALK", "hash 10000000"),
        ("superlinear", "shift 100000", "drain", "SHIFT", "linear 15000"),
    ] {
        let result = sample(&mut server, bug, json!({}));
        let (advice, at) = (&result["recommendations"][0], (function, project.line_of("causes.c", marker)));
        assert_eq!((text(&advice["kind"]), place(advice)), (kind, at));
        assert_eq!(text(&result["targets"][0]["function"]), function);
        // Large reads spend all of their time in the kernel, which perf may not be allowed to sample.
        let added = if kind == "small_io" { json!({"profiler": "pause"}) } else { json!({}) };
        assert!(!kinds(&sample(&mut server, cure, added)).contains(&kind), "{cure} gave {kind}");
    }
}

#[test]
fn a_librarys_names_tell_a_cause_and_the_users_own_do_not() {
    require!("perf");
    let project = Project::recorded("keys").and("causes.c");
    project.build("keys.rs", "-O -g");
    let mut server = project.server();
    let own = sample(&mut server, "hash 10000000", json!({}));
    assert!(own["hotspots"][0]["function"] == "hash_text" && !kinds(&own).contains(&"hashing"));
    for (job, kind, marker, cure, other) in [
        ("printed", "allocation", "PRINTS", "use the values themselves", "values"),
        ("values", "hashing", "HASHES", "faster hash", "once"),
        ("asks", "small_io", "ASKS", "ask once", "once"),
    ] {
        let result = server.sample(&format!("./keys {job}"), 0.4, &[]);
        let advice = &result["recommendations"][0];
        project.assert_at(advice, "keys.rs", marker);
        assert!(advice["kind"] == kind && advice["function"] == result["targets"][0]["function"], "{result:#}");
        assert_mentions(text(&advice["advice"]), &[cure]);
        assert!(!kinds(&server.sample(&format!("./keys {other}"), 0.4, &[])).contains(&kind), "{other} gave {kind}");
    }
}

#[test]
fn small_reads_are_counted_for_any_user() {
    require!("perf");
    let project = Project::with("causes.c");
    let mut server = project.unprivileged_server();
    let result = sample(&mut server, "bytes 3000000", json!({}));
    let advice = &result["recommendations"][0];
    assert_eq!((kinds(&result), text(&advice["confidence"])), (vec!["small_io"], "confirmed"));
    assert_mentions(text(&advice["evidence"]), &["3,000,0", "reads of 1 B each"]);
}

#[test]
fn a_diff_ranks_by_inclusive_cost_too() {
    let project = Project::new();
    let spread = |each: u32| (0..40).map(|leaf| format!("main;update;part{leaf} {each}\n")).collect::<String>();
    project.write("old.folded", spread(10) + "main;draw 100\n");
    project.write("new.folded", spread(30) + "main;draw 200\n");
    let mut server = project.server();
    let [old, new] = ["old.folded", "new.folded"].map(|file| server.call("perf_analyzer", json!({"file": file})));
    let diff = server.call("inspect", json!({"run": new["run"], "view": "diff", "against": old["run"]}));
    assert_eq!(
        (text(&diff["changes"][0]["function"]), text(&diff["total_changes"][0]["function"])),
        ("draw", "update")
    );
}
