//! `count_calls` on native code, with the processor's breakpoints.

use serde_json::{Value, json};

use crate::support::*;

fn count(server: &mut Server, command: &[&str]) -> Value {
    let estimate = json!({"seconds": 0.3, "hot_functions": []});
    let result = server.call("cpu_sampler", json!({"command": command, "estimate": estimate, "count_calls": true}));
    server.released(result)
}

/// A stray sample in a namesake adds the module to a function's name.
#[track_caller]
fn calls(result: &Value, function: &str) -> Option<u64> {
    let mut all = ["targets", "hot_path", "hotspots"].iter().flat_map(|list| rows(&result[list]));
    all.find(|row| text(&row["function"]).split([' ', '.']).any(|it| it == function)).unwrap()["calls"].as_u64()
}

#[test]
fn threads_and_forks_are_counted_behind_a_wrapper_for_an_ordinary_user() {
    let project = Project::with("counted.c");
    let result = count(&mut project.unprivileged_server(), &["sh", "-c", "./counted family; true"]);
    assert_eq!(["leaf", "batch", "worker"].map(|it| calls(&result, it)), [160, 16, 4].map(Some));
    assert!(!warns(&result, "not_counted"));
}

#[test]
fn another_program_at_the_same_address_adds_nothing() {
    let project = Project::new();
    project.build("counted.c", "-O2 -g -static -DSTATIC");
    project.shell("cp counted twin");
    let result = count(&mut project.server(), &["sh", "-c", "./twin idle; ./counted exec ./twin"]);
    assert_eq!(["leaf", "batch"].map(|it| calls(&result, it)), [160, 16].map(Some));
}

#[test]
fn a_library_is_counted_in_a_thread_that_began_before_it_was_loaded() {
    let project = Project::with("counted.c");
    project.shell("cc -O2 -g -shared -fPIC counted.c -o plugin.so");
    let result = count(&mut project.unprivileged_server(), &["./counted", "family", "./plugin.so"]);
    assert_eq!(["leaf", "batch", "worker"].map(|it| calls(&result, it)), [160, 16, 4].map(Some));
}

#[test]
fn the_clones_of_a_function_are_counted_as_one() {
    let project = Project::new();
    project.build("counted.c", "-O3 -g -fipa-cp-clone --param ipa-cp-eval-threshold=1");
    assert!(project.shell("nm counted").contains("cloned.constprop.1"));
    let result = count(&mut project.server(), &["./counted", "clones"]);
    assert_eq!(result["targets"][0]["calls"], 100);
    assert_eq!(calls(&json!({"hotspots": result["hotspots"]}), "cloned"), None);
}

#[test]
fn a_function_whose_start_does_not_tell_its_calls_has_no_count() {
    let project = Project::with("counted.c");
    let result = count(&mut project.server(), &["./counted", "doubts"]);
    assert_eq!(["partly_inlined", "loops_to_start", "main"].map(|it| calls(&result, it)), [None, None, Some(1)]);
}

#[test]
fn go_s_stack_growth_and_preemption_are_not_calls() {
    require!("go");
    let project = Project::new();
    project.copy("counted.go");
    project.shell("GOCACHE=$PWD/go HOME=$PWD go build -ldflags='-s -w' counted.go");
    let result = count(&mut project.unprivileged_server(), &["./counted"]);
    assert_eq!(calls(&result, "descend"), Some(50_000));
}

#[test]
fn a_function_that_is_called_too_often_is_given_up_and_its_caller_is_not() {
    let project = Project::with("counted.c");
    let result = count(&mut project.server(), &["./counted", "storm"]);
    assert_eq!(["tiny", "storm"].map(|it| calls(&result, it)), [None, Some(5)]);
    assert_mentions(warning(&result, "not_counted"), &["`tiny` had more than"]);
}

#[test]
fn where_breakpoints_are_denied_the_samples_stand_and_name_another_way() {
    let project = Project::with("counted.c");
    project.write("deny.c", include_str!("../programs/deny.c").replace("SYS_unshare", "SYS_perf_event_open"));
    project.build("deny.c", "");
    let mut command = std::process::Command::new(project.path("deny"));
    command.args(["namespaces", env!("CARGO_BIN_EXE_fermiscope")]).current_dir(project.path(""));
    let result = count(&mut Server::start(command), &["./counted", "family"]);
    assert_eq!(calls(&result, "leaf"), None);
    assert_mentions(warning(&result, "not_counted"), &["breakpoints", "`execution_counts`", "`sampled_run`"]);
}
