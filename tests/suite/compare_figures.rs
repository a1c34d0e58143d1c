//! What decides a comparison: times, memory, or the program's own figures.

use serde_json::{Value, json};

use crate::support::versions::{comparison, spent_time};
use crate::support::*;

#[test]
fn each_metric_decides_by_its_own_figure() {
    let project = Project::new();
    let version = |sleep_ms: u32, work: u32| {
        let body = format!("usleep({sleep_ms}000); SPIN({work}); memset(malloc({work} << 20), 1, {work} << 20);");
        let headers =
            ["<stdio.h>", "<stdlib.h>", "<string.h>", "<unistd.h>", "\"spin.h\""].map(|it| format!("#include {it}\n"));
        project.write("app.c", format!("{}int main(void) {{ {body} }}", headers.concat()));
        project.build("app.c", "-g -fno-builtin");
    };
    version(40, 6);
    let mut server = project.server();
    server.keep(json!(["./app"]), json!({}));
    version(0, 24);
    let decided = |server: &mut Server, mut call: Value, speedup: f64| {
        (call["check_output"], call["estimate"], call["runs"]) = (json!(false), json!({"speedup": speedup}), json!(8));
        let result = server.compare(call);
        server.released(result)
    };
    let cpu = decided(&mut server, json!({"metric": "cpu"}), 0.2);
    assert!(cpu["verdict"] == "slower" && cpu["speedup"] == cpu["cpu_speedup"]);
    let memory = decided(&mut server, json!({"metric": "memory"}), 0.3);
    assert!(memory["verdict"] == "slower" && text(&memory["summary"]).contains("× more memory at the peak"));

    project.write_script("run.sh", "echo took 1.2 s, 5,000 rows/s");
    server.keep(json!(["./run.sh"]), json!({}));
    project.write_script("run.sh", "echo took 600 ms, 2,500 rows/s");
    let time = decided(&mut server, json!({"metric": "reported", "pattern": r"took ([\d.]+)"}), 2.0);
    assert_eq!(
        json!([time["verdict"], time["speedup"], time["inputs"][0]["new_reported"]]),
        json!(["faster", 2.0, 0.6])
    );
    let rate = decided(&mut server, json!({"pattern": r"([\d,]+) rows/s", "higher_is_better": true}), 0.5);
    assert_eq!(
        json!([rate["verdict"], rate["speedup"], rate["inputs"][0]["old_reported"]]),
        json!(["slower", 0.5, 5000.0])
    );
    for (call, said) in [
        (json!({"metric": "reported"}), "needs one"),
        (json!({"pattern": "took"}), "needs a group"),
        (json!({"pattern": "(took"}), "no regular expression"),
        (json!({"pattern": "lost ([0-9]+)"}), "5,000 rows/s"),
    ] {
        assert_mentions(&server.error("compare", comparison(call)), &["`pattern`", said]);
    }
}

#[test]
fn a_wait_that_went_is_named() {
    require!("/usr/bin/python3");
    let project = Project::new();
    let version =
        |seconds| project.write("main.py", format!("import time\ndef fetch():\n    time.sleep({seconds})\nfetch()\n"));
    version(0.4);
    let mut server = project.server();
    server.keep(json!(["/usr/bin/python3", "main.py"]), json!({"runs": 1}));
    version(0.02);
    let result = server.compare(json!({"estimate": {"speedup": 6}}));
    assert_eq!(json!([result["changed"][0]["function"], result["changed"][0]["line"]]), json!(["fetch", 3]));
    let row = &result["inputs"][0];
    assert_near(&result["speedup"], number(&row["old_s"]) / number(&row["new_s"]), 0.01 * number(&result["speedup"]));
}

#[test]
fn an_idle_thread_and_a_launcher_get_none_of_the_gain() {
    require!("/usr/bin/python3", "node");
    let project = Project::new();
    let version = |seconds: f64| {
        let idle = "def idle():\n    threading.Event().wait()\nthreading.Thread(target=idle, daemon=True).start()\n";
        project.write(
            "main.py",
            format!("import threading, time\n{idle}def fetch():\n    time.sleep({seconds})\nfetch()\n"),
        );
    };
    // It waits in an event loop, beside threads of its own, as npm and uv do.
    let launcher = json!(["node", "-e", "require('child_process').spawn('/usr/bin/python3', ['main.py'])"]);
    let mut server = project.server();
    for command in [json!(["/usr/bin/python3", "main.py"]), launcher] {
        version(0.6);
        server.keep(command, json!({"runs": 1}));
        version(0.02);
        let result = server.compare(json!({"estimate": {"speedup": 4}, "runs": 10}));
        // On a busy machine, start-up takes longer in one profile than in the other.
        let is_noise = |name: &&str| !checks_accuracy() && name.starts_with('[');
        assert_eq!(
            Vec::from_iter(column(&result["changed"], "function").into_iter().filter(|it| !is_noise(it))),
            ["fetch"]
        );
        assert_accurate(&result["changed"][0]["old_s"], 0.6, 0.1);
    }
}

#[test]
fn benchmarks_of_one_name_are_kept_apart() {
    require!("go", "git");
    let project = Project::new();
    project.write("go.mod", "module example.com/app\n\ngo 1.18\n");
    let version = |small: u32, large: u32| {
        for (name, ms) in [("small", small), ("large", large)] {
            project.write(&format!("{name}/it_test.go"), format!("package {name}\n\nimport (\n\t\"testing\"\n\t\"time\"\n)\n\nfunc BenchmarkIt(b *testing.B) {{ time.Sleep(time.Duration(b.N) * {ms} * time.Millisecond) }}\n"));
        }
    };
    version(2, 200);
    project.commit("Start");
    version(100, 10);
    let command = ["go", "test", "-bench", ".", "-benchtime", "1x", "./..."];
    let result = project.server().compare(json!({"revision": "main", "command": command, "estimate": {"speedup": 1}}));
    let of =
        |name: &str| &rows(&result["inputs"]).iter().find(|it| text(&it["input"]).contains(name)).unwrap()["verdict"];
    assert_eq!([&result["verdict"], of("small"), of("large")], ["mixed", "slower", "faster"]);
}

#[test]
fn functions_that_either_side_folded_are_compared_together() {
    require!("perf");
    let project = Project::new();
    let version = |seed: u32, first_ms: u32| {
        let function = |name, seed| {
            format!("__attribute__((noinline)) static int {name}(int ms) {{ SPIN(ms); return ms * {seed}; }}\n")
        };
        let main = format!("int main(int n, char **_) {{ return first(n * {first_ms}) + second(n * 8) < 0; }}");
        project
            .write("app.c", format!("#include \"spin.h\"\n{}{}{main}", function("first", 7), function("second", seed)));
        project.build("app.c", "-O2 -g");
    };
    let mut server = project.server();
    // With the seed 7, the two are identical.
    for (old_seed, new_seed, name) in [(11, 7, "first + second"), (7, 11, "first + second"), (11, 13, "first")] {
        version(old_seed, 40);
        server.keep(json!(["./app"]), json!({"runs": 1}));
        version(new_seed, 4);
        let result = server.compare(spent_time(json!({"estimate": {"speedup": 4}})));
        assert_eq!(result["changed"][0]["function"], name, "{result}");
    }
}

/// `version` writes benchmarks `edited`, which does that many steps, and `same`.
fn assert_harness(project: &Project, name: &str, command: &str, added: Value, version: impl Fn(u32)) {
    version(130_000);
    let mut server = project.server();
    let mut added = added;
    added["runs"] = json!(1);
    let baseline = server.keep(command.split(' ').collect(), added);
    assert!(warns(&baseline, "timed_harness"));
    version(10_000);
    let result = server.compare(json!({"estimate": {"speedup": 13}, "runs": 10, "threshold_percent": 100}));
    assert_eq!(
        json!([result["gate"]["status"], result["verdict"], result["harness"]]),
        json!(["passed", "faster", name])
    );
    let [edited, same] = ["edited", "same"].map(|name| {
        rows(&result["inputs"]).iter().find(|row| text(&row["input"]).to_lowercase().contains(name)).unwrap().clone()
    });
    assert_accurate(&edited["speedup"], 20.0, 15.0);
    assert_accurate(&same["speedup"], 1.45, 1.05);
    assert!(edited["verdict"] == "faster" && number(&edited["old_s"]) < 0.05);
    assert!(!checks_accuracy() || !warns(&result, "estimate_off"));
}

#[test]
fn go_benchmarks_are_compared_by_their_own_figures() {
    require!("go");
    let project = Project::new();
    project.write("go.mod", "module example.com/app\n\ngo 1.18\n");
    assert_harness(&project, "go test -bench", "go test -bench . -benchtime 20ms", json!({}), |steps| {
        project.write("app_test.go", format!("package app\n\nimport \"testing\"\n\nvar sum int\n\nfunc spin(b *testing.B, steps int) {{\n\tfor i := 1; i < b.N*steps; i++ {{\n\t\tsum += 7 % i\n\t}}\n}}\nfunc BenchmarkEdited(b *testing.B) {{ spin(b, {steps}) }}\nfunc BenchmarkSame(b *testing.B) {{ spin(b, 10000) }}\n"));
    });
}

#[test]
fn google_benchmarks_are_compared_by_their_own_figures() {
    require!("c++");
    let project = Project::new();
    let build = json!({"build": ["c++", "-O1", "bench.cpp", "-lbenchmark", "-o", "bench"]});
    assert_harness(&project, "Google Benchmark", "./bench --benchmark_min_time=0.02", build, |steps| {
        project.write("bench.cpp", format!("#include <benchmark/benchmark.h>\nstatic void spin(benchmark::State &state, int steps) {{\n  for (auto _ : state) for (int i = 1; i < steps; i++) benchmark::DoNotOptimize(1000003 % i);\n}}\nBENCHMARK_CAPTURE(spin, edited, {steps});\nBENCHMARK_CAPTURE(spin, same, 10000);\nBENCHMARK_MAIN();\n"));
    });
}

#[test]
fn pytest_benchmarks_are_compared_by_their_own_figures_and_its_start_gets_none_of_the_gain() {
    let pytest = cached("venv/bin/pytest");
    require!(&pytest);
    let project = Project::new();
    let command = format!("{pytest} -q -p pytest_benchmark.plugin --assert=plain --benchmark-max-time=0.02");
    let quick = json!({"env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}});
    // Both have one name, and only their files tell them apart.
    let version = |file: &str, steps: u32| {
        let test =
            format!("def work():\n    return sum(range({steps}))\ndef test_it(benchmark):\n    benchmark(work)\n");
        project.write(&format!("test_{file}.py"), test);
    };
    version("same", 10_000);
    // To describe the machine takes longer than all else.
    project.write("conftest.py", "def pytest_benchmark_generate_machine_info():\n    return {}\n");
    assert_harness(&project, "pytest-benchmark", &command, quick.clone(), |steps| version("edited", steps));

    let mut server = project.server();
    version("edited", 600_000);
    server.keep(command.split(' ').chain(["test_edited.py"]).collect(), merged(quick, json!({"runs": 1})));
    version("edited", 30_000);
    let result = server.compare(json!({"estimate": {"speedup": 20}, "runs": 8}));
    assert_eq!(column(&result["changed"], "function"), ["work"]);
}

#[test]
fn another_timed_harness_gets_no_verdict_from_its_running_time() {
    require!("/usr/bin/python3");
    let project = Project::new();
    let version = |steps: u32| project.write("lib.py", format!("def work():\n    return sum(range({steps}))\n"));
    version(40_000);
    let mut server = project.server();
    server
        .keep(json!(["/usr/bin/python3", "-m", "timeit", "-n20", "-r2", "-s", "import lib", "lib.work()"]), json!({}));
    version(4000);
    let blind = server.compare(json!({}));
    assert!(blind["verdict"] == "inconclusive" && warns(&blind, "timed_harness") && blind["speedup"].is_null());
    let status = |flags: &str| project.cli(&format!("compare it --speedup 1{flags}")).status.code();
    assert_eq!([status(""), status(" --strict")], [Some(0), Some(5)]);
    let added = json!({"pattern": r"best of \d+: ([\d.]+)", "estimate": {"speedup": 10}});
    assert_eq!(server.follow(&blind["next"][0], added)["verdict"], "faster");
}

#[test]
fn more_threads_than_cores_is_a_warning() {
    let project = Project::new();
    let mut server = project.server();
    let mut warns_at = |values: Value| {
        warns(&server.keep(json!(["true", "{}"]), json!({"values": values, "threads": true})), "too_many_threads")
    };
    assert!(warns_at(json!([1, 2, 5000])) && !warns_at(json!([1, 1, 1])));
}
