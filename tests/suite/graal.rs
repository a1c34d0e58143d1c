use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// Where scripts/test installs GraalVM.
fn jvm(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(".cache/graal/lib/jvm").join(path)
}

fn with_guest() -> Project {
    let project = Project::new();
    project.write("guest.c", include_str!("../programs/guest.c"));
    let flags = "--target=x86_64-unknown-linux-gnu -O1 -g -c -emit-llvm";
    project.shell(&format!("'{}' {flags} guest.c -o guest.bc", jvm("lib/llvm/bin/clang").display()));
    project
}

/// A race in GraalVM 23.0 can end its sampler for the rest of a run, mostly at its first sample on a busy machine.
fn sample(server: &mut Server, call: Value) -> Value {
    let has_stalled = |result: &Value| match reasons(result)[..] {
        ["no_samples"] => text(&result["gate"]["reasons"][0]["message"]).ends_with("run it again."),
        ref all => all.contains(&"too_few_samples"),
    };
    (0..8).map(|_| server.call("cpu_sampler", call.clone())).find(|result| !has_stalled(result)).unwrap()
}

fn interpreted(rounds: &str) -> Value {
    // The JVM's own optimiser would take longer than the guest does.
    let options = ["--vm.XX:TieredStopAtLevel=1", "--experimental-options", "--engine.Compilation=false"];
    json!([&[jvm("bin/lli").to_str().unwrap()], &options[..], &["guest.bc", rounds]].concat())
}

#[test]
fn interpreted_code_is_found_counted_and_traced() {
    require!(jvm("bin/lli").to_str().unwrap());
    let project = with_guest();
    let mut server = project.server();
    let estimate = json!({"seconds": 6, "hot_functions": ["heavy"], "tiers": {"t0": 90}});
    let call = json!({"command": interpreted("10000"), "estimate": estimate, "frequency": 100, "wait_s": 600});
    let sampled = sample(&mut server, call);
    assert!(
        sampled["gate"]["status"] == "passed" && row(&sampled["gate"]["checks"], "name", "tiers.t0")["actual"] == 100
    );
    let hot = &sampled["hotspots"][0];
    assert_eq!(
        (text(&sampled["profiler"]), text(&hot["function"]), number(&hot["t0_percent"])),
        ("graal", "heavy", 100.0)
    );
    assert!(
        sampled["lines"][0]["file"] == "guest.c" && sampled["lines"][0]["line"] == project.line_of("guest.c", "HEAVY")
    );
    assert_eq!(row(&sampled["recommendations"], "function", "heavy")["kind"], "interpreter_bound");
    assert_mentions(&project.read(text(&sampled["saved"]["flamegraph"])), &["heavy"]);
    let callers = server.call("inspect", json!({"run": sampled["run"], "view": "callers", "function": "heavy"}));
    assert_eq!(column(&callers["callers"], "function"), ["main"]);

    let traced = server
        .follow(row(&sampled["next"], "tool", "jit_trace"), json!({"estimate": {"compilations": 0}, "wait_s": 600}));
    assert!(traced["gate"]["status"] == "passed" && traced["compilations"] == 0);

    let estimate = json!({"calls": [{"function": "heavy", "count": 10000}]});
    let call =
        json!({"command": interpreted("10000"), "estimate": estimate, "sampled_run": sampled["run"], "wait_s": 600});
    let counted = server.call("execution_counts", call.clone());
    let [heavy, light] = ["heavy", "light"].map(|name| row(&counted["hotspots"], "function", name));
    assert_eq!([&heavy["calls"], &heavy["interpreted"], &heavy["compiled"], &light["calls"]], [10000, 10000, 0, 100]);
    assert!(heavy["ns_per_call"].is_number());
    project.write("guest.bc", "rebuilt");
    assert_mentions(&server.error("execution_counts", call), &["guest.bc has changed"]);
}

#[test]
#[ignore = "tiers are shares of time: scripts/bench shares"]
fn compiled_code_shows_its_tiers_and_a_long_delay_is_invalid() {
    require!(jvm("bin/lli").to_str().unwrap());
    let project = with_guest();
    let is_reachable = project.unprivileged(jvm("bin/java").to_str().unwrap()).arg("-version").output().is_ok();
    let mut server = if is_reachable { project.unprivileged_server() } else { project.server() };
    // Compiling in the foreground makes the tiers independent of load.
    let command = json!([
        jvm("bin/lli"),
        "--experimental-options",
        "--engine.BackgroundCompilation=false",
        "guest.bc",
        "1000000"
    ]);
    let estimate = json!({"seconds": 6, "hot_functions": ["heavy"]});
    let sampled =
        sample(&mut server, json!({"command": command, "estimate": estimate, "frequency": 500, "wait_s": 600}));
    assert!(number(&row(&sampled["hotspots"], "function", "heavy")["t2_percent"]) > 0.0);

    let wrong = json!({"seconds": 6, "hot_functions": ["heavy"], "tiers": {"t0": 5, "t2": 90}});
    let stopped = sample(&mut server, json!({"command": interpreted("20000"), "estimate": wrong, "wait_s": 600}));
    assert_eq!(reasons(&stopped), ["estimate_missed"; 2]);
    assert_mentions(text(&stopped["gate"]["reasons"][1]["message"]), &["tiers.t2"]);

    let call = json!({"command": interpreted("1"), "estimate": estimate, "delay_ms": 60000, "wait_s": 600});
    let late = server.call("cpu_sampler", call);
    assert_eq!((text(&late["gate"]["status"]), reasons(&late)), ("invalid", vec!["no_samples"]));
}

#[test]
fn a_real_warning_and_a_real_deoptimisation_loop_are_found() {
    require!(jvm("bin/lli").to_str().unwrap());
    let project = Project::new();
    project.write("Unstable.java", include_str!("../programs/Unstable.java"));
    let exports = ["", ".frame", ".nodes"]
        .map(|it| format!("--add-exports org.graalvm.truffle/com.oracle.truffle.api{it}=ALL-UNNAMED"));
    let options = [
        "AllowExperimentalOptions=true",
        "BackgroundCompilation=false",
        "TraceCompilation=true",
        "TracePerformanceWarnings=all",
    ];
    project.shell(&format!(
        "'{}' --add-modules org.graalvm.truffle {} {} Unstable.java >jit.log 2>&1",
        jvm("bin/java").display(),
        exports.join(" "),
        options.map(|option| format!("-Dpolyglot.engine.{option}")).join(" ")
    ));
    let mut server = project.server();
    let traced = server.call("jit_trace", json!({"file": "jit.log"}));
    assert_eq!(column(&traced["functions"], "function"), ["fickle", "virtual"]);
    assert_eq!(column(&traced["functions"], "status"), ["deoptimization_loop", "compiled"]);
    let warning = row(&traced["performance_warnings"], "kind", "virtual_call");
    assert_mentions(
        text(&warning["place"]),
        &[&format!("Unstable.java:{}", project.line_of("Unstable.java", "VIRTUAL"))],
    );
    assert_mentions(&server.error("perf_analyzer", json!({"file": "jit.log"})), &["`jit_trace`"]);
}

#[test]
fn each_tier_rule_has_its_case() {
    let project = Project::new();
    let mut server = project.server();
    for (ms, [t0, t1, t2], expected, next) in [
        (9000, [35, 5, 60], &["interpreter_bound"][..], &["jit_trace"][..]),
        (900, [35, 5, 60], &["warm_up"], &["jit_trace"]),
        (9000, [5, 85, 10], &["optimization_barrier"], &["jit_trace"]),
        (9000, [5, 5, 90], &["healthy"], &["execution_counts"]),
        (9000, [20, 10, 70], &[], &[]),
    ] {
        // In native code this name would draw advice on allocation.
        let histogram = format!(
            "Sampling Histogram. Recorded {} samples with period 10ms.\nName || Total Time || Self Time || T0 | T1 | T2\n\
             malloc || {ms}ms 100.0% || {ms}ms 100.0% || {t0}.0% | {t1}.0% | {t2}.0%\n",
            ms / 10
        );
        project.write("histogram.txt", "12.5\n".repeat(60_000) + &histogram);
        let read = server.call("perf_analyzer", json!({"file": "histogram.txt"}));
        assert_eq!(
            (&column(&read["recommendations"], "kind")[..], &column(&read["next"], "tool")[..]),
            (expected, next)
        );
    }
}

#[test]
fn a_launcher_that_is_missing_or_not_truffle_is_explained() {
    let project = Project::new();
    ["java", "lli", "python3", "lox"]
        .iter()
        .for_each(|name| project.write_script(&format!("bin/{name}"), "echo no such option; exit 2"));
    let mut server = project.server_with_bin(false);
    let call =
        |name: &str| json!({"command": [name], "profiler": "graal", "estimate": {"seconds": 1, "hot_functions": []}});
    for (name, words) in [
        ("graalpy", "micromamba create"),
        ("java", "-Dpolyglot"),
        ("lli", "not GraalVM's"),
        ("python3", "not GraalVM's"),
        ("lox", "`smoke_program`"),
    ] {
        assert_mentions(&server.error("cpu_sampler", call(name)), &[words]);
    }
    project.write("smoke.lox", "");
    let refused = server.sample_with("lox", 1.0, json!({"profiler": "graal", "smoke_program": "smoke.lox"}));
    assert_eq!(reasons(&refused), ["smoke_failed"]);
    assert_mentions(text(&refused["gate"]["reasons"][0]["message"]), &["no such option"]);
    assert_eq!(reasons(&server.sample("lli", 0.01, &[]))[0], "workload_failed");
}
