//! Each rule about machine code, on a program where it must fire and on ones where it must not.

use serde_json::{Value, json};

use crate::support::*;

/// Often enough that the shortest control has samples to spare on a fast machine.
fn sample(server: &mut Server, control: &str) -> Value {
    server.sample_with(&format!("./controls {control}"), 0.2, json!({"frequency": 4999}))
}

fn confirmed(server: &mut Server, control: &str, profiler: &str) -> Vec<String> {
    let sampled = sample(server, control);
    assert!(
        !column(&sampled["recommendations"], "confidence").contains(&"confirmed"),
        "samples alone confirmed a cause"
    );
    let command: Vec<&str> = ["./controls"].into_iter().chain(control.split(' ')).collect();
    let arguments = json!({"command": command, "estimate": {"instructions": 2e8}, "sampled_run": sampled["run"], "profiler": profiler, "wait_s": 900});
    let counted = server.call("execution_counts", arguments);
    let sure = rows(&counted["recommendations"]).iter().filter(|row| row["confidence"] == "confirmed");
    sure.map(|row| format!("{} {}", text(&row["kind"]), text(&row["function"]))).collect()
}

/// In MiB, well above the last-level cache.
fn beyond_the_cache() -> u64 {
    let size = |index| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size"))
            .ok()?
            .trim()
            .trim_end_matches('K')
            .parse::<u64>()
            .ok()
    };
    ((0..5).filter_map(size).max().unwrap_or(0) / 512).next_power_of_two().max(256)
}

#[test]
fn the_first_answer_names_the_load_and_how_it_moves() {
    require!("perf");
    let project = Project::recorded("loads").and("controls.c");
    let mut server = project.unprivileged_server();
    for (control, marker, pattern) in
        [("strided", "STRIDE", "strided"), ("dram_chase", "CHASE", "pointer_chase"), ("indexed", "INDEX", "indexed")]
    {
        let (result, line) = (sample(&mut server, control), project.line_of("controls.c", marker));
        assert!(result["lines"][0]["line"] == line && text(&result["lines"][0]["text"]).ends_with(marker));
        let advice = row(&result["recommendations"], "kind", "memory_bound");
        assert_eq!(
            (&advice["line"], text(&advice["pattern"]), text(&advice["confidence"])),
            (&json!(line), pattern, "suspected")
        );
        assert_eq!(row(&result["next"], "tool", "execution_counts")["needs"], json!(["estimate"]));
        assert_mentions(
            &project.read(text(&result["saved"]["report"])),
            &["1. Top functions", "hot instructions", "memory accesses", "3. Recommendations"],
        );
    }
}

#[test]
fn the_dram_chase_and_the_random_branch_are_confirmed() {
    require!("perf", "valgrind");
    let project = Project::recorded("confirmed-controls");
    project.build("controls.c", &format!("-O2 -g -DCHASE_MIB={}L", beyond_the_cache()));
    let mut server = project.unprivileged_server();
    for profiler in ["callgrind", "cachegrind"] {
        let chase = confirmed(&mut server, "dram_chase", profiler);
        assert!(chase.contains(&"memory_bound chase".into()) && !chase.iter().any(|cause| cause.starts_with("branch")));
        assert_eq!(confirmed(&mut server, "random", profiler), ["branch_mispredict branchy"]);
    }
}

#[test]
fn no_other_control_is_confirmed() {
    require!("perf", "valgrind");
    let project = Project::recorded("unconfirmed-controls").and("controls.c");
    let mut server = project.server();
    for control in ["l1_chase", "l1_vector", "divide", "sorted", "periodic"] {
        assert_eq!(confirmed(&mut server, control, "callgrind"), [""; 0], "{control}");
    }
}

#[test]
fn each_rule_fires_where_it_must_and_not_on_its_look_alike() {
    require!("perf");
    let project = Project::recorded("look-alikes");
    project.build("controls.c", "-O2 -g -fno-tree-vectorize");
    let mut server = project.server();
    for (kind, fires, look_alikes) in [
        ("vectorize", "dot", &["recurrence", "smear", "l1_vector", "divide"][..]),
        ("memory_bound", "strided", &["l1_chase", "l1_vector", "divide"]),
        ("misaligned", "misaligned", &["l1_vector"]),
        ("allocation", "churn", &["copy"]),
        ("copying", "copy", &["churn"]),
        ("searching", "search", &["copy"]),
        ("contention", "contention", &["one_lock"]),
    ] {
        assert!(kinds(&sample(&mut server, fires)).contains(&kind), "{fires} gave no {kind}");
        for control in look_alikes {
            let result = sample(&mut server, control);
            assert!([kind, "flat_profile"].iter().all(|kind| !kinds(&result).contains(kind)), "{control} gave {kind}");
        }
    }
}

#[test]
fn kernel_time_is_reported_to_any_user() {
    require!("perf");
    let project = Project::recorded("kernel-time").and("shapes.c");
    for mut server in [project.privileged_server(), project.unprivileged_server()] {
        assert!(kinds(&server.sample("./shapes syscalls", 0.5, &[])).contains(&"kernel"));
        assert!(!kinds(&server.sample("./shapes inlined", 0.2, &[])).contains(&"kernel"));
    }
}

#[test]
fn an_even_profile_has_no_single_target() {
    require!("perf");
    let project = Project::recorded("even-profile");
    let functions: String = (0..25).map(|n| format!("KEPT int even_{n}(void) {{ SPIN(15); return {n}; }}\n")).collect();
    let calls: String = (0..25).map(|n| format!("even_{n}();\n")).collect();
    project.write("even.c", format!("#include \"spin.h\"\n{functions}int main(void) {{ {calls} }}"));
    project.build("even.c", "-O2 -g");
    assert_eq!(kinds(&project.server().sample("./even", 0.4, &[])), ["flat_profile"]);
}

#[test]
fn false_sharing_is_told_from_true_sharing_and_from_none() {
    require!("perf");
    let project = Project::recorded("sharing").and("sharing.c");
    let mut server = project.unprivileged_server();
    for (arguments, expected) in [
        ("atomic packed", Some("false_sharing")),
        ("plain packed", Some("false_sharing")),
        ("atomic same", Some("contention")),
        ("atomic padded", None),
        ("plain padded", None),
        ("plain turns", None),
    ] {
        let result = server.sample(&format!("./sharing {arguments}"), 0.4, &[]);
        let found: Vec<&str> =
            kinds(&result).into_iter().filter(|it| ["false_sharing", "contention"].contains(it)).collect();
        assert_eq!(found, Vec::from_iter(expected), "{arguments}");
        if let Some(marker) = arguments.strip_suffix(" packed") {
            project.assert_at(&result["recommendations"][0], "sharing.c", marker);
            assert_mentions(text(&result["recommendations"][0]["evidence"]), &["`counters` and `counters` + 8"]);
        }
    }
}

/// Live, as this takes the C library's own code, which no recording holds.
#[test]
fn locks_that_no_thread_shares_are_no_contention() {
    require!("perf");
    let project = Project::with("sharing.c");
    let mut server = project.unprivileged_server();
    let result = server.sample("./sharing locked padded", 0.4, &[]);
    assert!(!kinds(&server.released(result)).iter().any(|it| ["false_sharing", "contention"].contains(it)));
}
