//! What a compiler derives from a function counts for it.

use serde_json::json;

use crate::support::*;

#[track_caller]
fn assert_counts_for(server: &mut Server, program: &str, function: &str) {
    let arguments = json!({"command": [program, function], "env": {"OMP_WAIT_POLICY": "passive"}});
    let result = server
        .call("cpu_sampler", merged(arguments, json!({"estimate": {"seconds": 0.3, "hot_functions": [function]}})));
    assert!(result["gate"]["status"] == "passed" && !warns(&result, "unexpected_hotspot"));
    assert!(text(&result["targets"][0]["function"]).ends_with(function));
    let focused = server.call("inspect", json!({"run": result["run"], "view": "top", "focus": function}));
    assert_most(&json!(100.0 * number(&focused["total"]) / number(&result["total"])), 70.0);
}

#[test]
fn coroutines_regions_versions_and_lambdas_of_gcc_and_clang() {
    require!("perf", "clang++");
    let project = Project::new();
    let mut server = project.server();
    for compiler in ["c++", "clang++"] {
        project.build_with(compiler, "derived.cpp", "-std=c++20 -O2 -g -fopenmp -w");
        for function in ["resumed", "parallel", "versioned", "launching"] {
            assert_counts_for(&mut server, "./derived", function);
        }
        let result = server.sample("./derived handing_over", 0.3, &["handing_over"]);
        assert_eq!(column(&result["hot_path"], "function"), ["main", "handing_over", "grind"]);
        project.assert_at(&result["hot_path"][1], "derived.cpp", "JUMP");
    }
}

#[test]
fn closures_and_async_bodies_under_either_rust_mangling() {
    require!("perf");
    let project = Project::new();
    let mut server = project.server();
    for flags in ["-O -C debuginfo=line-tables-only", "-O -g -C symbol-mangling-version=v0"] {
        project.build("closures.rs", flags);
        assert_counts_for(&mut server, "./closures", "awaited");
        assert_counts_for(&mut server, "./closures", "boxed");
    }
}

#[test]
fn folded_functions_are_ambiguous_and_others_are_not() {
    require!("perf", "mold");
    let project = Project::new();
    let mut server = project.server();
    for (flags, is_folded) in
        [("-fuse-ld=gold -Wl,--icf=all", true), ("-fuse-ld=mold -Wl,--icf=all", true), ("", false)]
    {
        project.build("twins.c", &format!("-O2 -g -ffunction-sections -fno-ipa-icf {flags}"));
        let result = server.sample("./twins audit", 0.3, &["audit"]);
        assert_eq!((text(&result["gate"]["status"]), warns(&result, "ambiguous_names")), ("passed", is_folded));
    }
}
