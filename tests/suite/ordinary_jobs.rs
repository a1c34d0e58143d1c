//! Each slow way of doing an ordinary job, on a program that has it and on ones that only look as if they did.

use serde_json::{Value, json};

use crate::support::*;

fn advises(result: &Value, cure: &str) -> bool {
    column(&result["recommendations"], "advice").iter().any(|advice| advice.contains(cure))
}

#[track_caller]
fn first<'a>(result: &'a Value, kind: &str, cure: &str) -> &'a Value {
    let advice = &result["recommendations"][0];
    assert!(advice["kind"] == kind && text(&advice["advice"]).contains(cure), "no {kind} with {cure}: {result}");
    advice
}

#[test]
fn pandas_is_told_to_work_on_columns_and_to_join_once() {
    require!("perf", "python3");
    let project = Project::recorded("pandas");
    project.copy("frames.py");
    // A recording keeps the binaries that lie within the project.
    let elsewhere = tempfile::tempdir().unwrap();
    let folder = elsewhere.path().display();
    project.set_up(&format!(
        "/usr/bin/python3 -m venv {folder} && ln -s {folder} .venv && .venv/bin/pip install -q pandas"
    ));
    let mut server = project.server();
    let mut sample = |job: &str| server.sample(&format!(".venv/bin/python frames.py {job}"), 1.0, &[]);
    for (job, kind, cure, marker) in [
        ("by_rows", "interpreter_bound", "itertuples", "iterrows"),
        ("applied", "interpreter_bound", "apply(axis=1)", "apply"),
        ("grown", "copying", "`pd.concat` once", "concat"),
    ] {
        let result = sample(job);
        project.assert_at(first(&result, kind, cure), "frames.py", marker);
        assert_eq!(kinds(&result), [kind]);
    }
    for job in ["costly_rows", "by_columns", "joined_once"] {
        let result = sample(job);
        assert!(!advises(&result, "whole columns") && !advises(&result, "pd.concat"), "{job}");
    }
}

#[test]
fn java_is_told_of_boxes_and_of_a_string_that_grows() {
    require!("perf", "javac");
    let project = Project::recorded("java-jobs");
    project.copy("Jobs.java");
    project.set_up("javac -g Jobs.java");
    let mut server = project.server();
    let mut sample = |job: &str| server.sample(&format!("java -Xmx256m Jobs {job}"), 0.7, &[]);
    for (job, look_alike, kind, cure) in
        [("boxed", "named", "allocation", "Avoid boxing"), ("appended", "fresh", "copying", "one StringBuilder")]
    {
        project.assert_at(first(&sample(job), kind, cure), "Jobs.java", job);
        assert!(!advises(&sample(look_alike), cure), "{look_alike}");
    }
}

#[test]
fn python_imports_lead_only_where_they_outweigh_the_work() {
    require!("perf", "python3");
    let project = Project::recorded("python-imports");
    project.copy("loading.py");
    project.write("program.py", "total = 0\nfor number in range(12_000_000):\n    total += number % 7\n");
    let mut server = project.server();
    let mut sample = |words: &str| server.sample(&format!("/usr/bin/python3 {words}"), 0.6, &[]);
    project.assert_at(first(&sample("loading.py nothing"), "startup", "inside the function"), "loading.py", "imports");
    first(&sample("-B -X pycache_prefix=nowhere loading.py nothing"), "startup", "compileall");
    for job in ["search", "program", "import_again"] {
        assert!(!kinds(&sample(&format!("loading.py {job}"))).contains(&"startup"), "{job}");
    }
}

#[test]
fn a_require_is_start_up_unless_it_runs_the_program_or_loads_nothing_new() {
    require!("perf", "node");
    let project = Project::recorded("node-imports");
    project.set_up(
        "mkdir -p node_modules/parts && for n in $(seq 1500); do \
         seq 60 | sed 's/.*/exports.f& = (a) => [a, &].map(String).join();/' >node_modules/parts/$n.js; done",
    );
    project.write("many.js", "for (let n = 1; n <= 1500; n++) require(`parts/${n}`); // many\n");
    project.write("node_modules/program.js", "let sum = 0;\nfor (let n = 0; n < 2e8; n++) sum += n % 7;\n");
    project.write("launcher.js", "require('program');\n");
    project.write("again.js", "for (let n = 0; n < 1e6; n++) require('parts/1');\n");
    let mut server = project.server();
    project.assert_at(first(&server.sample("node many.js", 0.4, &[]), "startup", "bundle"), "many.js", "many");
    for script in ["launcher.js", "again.js"] {
        assert!(!kinds(&server.sample(&format!("node {script}"), 0.4, &[])).contains(&"startup"), "{script}");
    }
}

#[test]
fn a_loop_of_sse_is_widened_and_one_of_avx_is_not() {
    require!("perf");
    if checks_accuracy() && !std::fs::read_to_string("/proc/cpuinfo").unwrap().contains(" avx2") {
        return skip("this CPU has no AVX2");
    }
    let project = Project::recorded("vector-widths");
    let mut server = project.server();
    let mut built_with = |flags: &str| {
        project.build("tables.c", &format!("-O3 -g {flags}"));
        server.sample("./tables scattered 32", 0.3, &[])
    };
    project.assert_at(first(&built_with(""), "build_flags", "-march"), "tables.c", "distance");
    for flags in ["-mavx2", "-mavx2 -mprefer-vector-width=128", "-fno-tree-vectorize"] {
        assert!(!kinds(&built_with(flags)).contains(&"build_flags"), "{flags}");
    }
}

#[test]
fn huge_pages_are_for_scattered_reads_of_small_ones() {
    require!("perf");
    let project = Project::recorded("huge-pages");
    project.build("tables.c", "-O3 -g");
    let mut server = project.server();
    let mut sample = |words: &str| server.sample(&format!("./tables {words}"), 0.5, &[]);
    first(&sample("scattered 400000"), "memory_bound", "MADV_HUGEPAGE");
    for words in ["scattered 400000 huge", "whole 400000", "scattered 32"] {
        assert!(!advises(&sample(words), "MADV_HUGEPAGE"), "{words}");
    }
}

#[test]
fn a_hot_dependency_without_optimisation_is_warned_of() {
    require!("perf");
    let project = Project::new();
    project.write(
        "work.c",
        "long work(long n) { long sum = 1; for (long i = 0; i < n; i++) sum = sum * 3 ^ i; return sum; }",
    );
    project.write(
        "app.c",
        "#include <time.h>\nlong work(long);\nint main(void) { while (clock() < 150000) work(100000); }",
    );
    let mut server = project.server();
    for (level, is_warned) in [("-O0", true), ("-O2", false)] {
        project.shell(&format!(
            "mkdir -p vcpkg_installed && cc {level} -shared -fPIC work.c -o vcpkg_installed/libwork.so && \
             cc -O2 -g app.c \"$PWD/vcpkg_installed/libwork.so\" -o app"
        ));
        let result = server.sample("./app", 0.15, &[]);
        let result = server.released(result);
        assert_eq!(warns(&result, "unoptimized_build"), is_warned);
        assert!(!is_warned || warning(&result, "unoptimized_build").starts_with("libwork.so: a hot dependency"));
    }
}

/// A recording holds no capture, so these have an archive of their own.
#[test]
fn an_imported_capture_has_its_accesses_and_a_cause_or_the_reason_for_none() {
    require!("perf");
    let project = Project::new();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/plain-captures.tar.gz");
    if checks_accuracy() {
        project.build("tables.c", "-O3 -g");
        for (name, words) in [("far", "scattered 400000"), ("near", "scattered 32"), ("chased", "chased 32")] {
            project.shell(&format!(
                "perf record -q --no-bpf-event -N -e cpu-clock:u -F 999 -o {name}.data ./tables {words}"
            ));
        }
    } else {
        project.shell(&format!("tar -xzmf '{archive}'"));
    }
    let mut server = project.server();
    let mut read =
        |name: &str| server.call("perf_analyzer", json!({"file": format!("{name}.data"), "binaries": ["tables"]}));
    let far = read("far");
    assert_mentions(text(&first(&far, "memory_bound", "prefetch")["evidence"]), &["does not show how large"]);
    assert!(number(&far["memory_access_percent"]) > 50.0 && far["note"].is_null());
    for (name, reason) in [("near", "No cause can be given"), ("chased", "no registers")] {
        let result = read(name);
        assert_eq!(kinds(&result), [""; 0]);
        assert_mentions(text(&result["note"]), &[reason]);
    }
    if std::env::var("FERMISCOPE_TESTS").as_deref() == Ok("record") {
        project.shell(&format!(
            "tar --owner=0 --group=0 --numeric-owner --mtime=@0 -czf '{archive}' tables tables.c *.data"
        ));
    }
}
