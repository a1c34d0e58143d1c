//! The `pause` sampler, the wall clock, and attaching.

use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::support::*;

fn at_marker<'a>(project: &Project, list: &'a Value, marker: &str) -> &'a Value {
    let line = project.line_of("waits.c", marker);
    let found = rows(list).iter().find(|row| row["line"] == line && row["file"] == "waits.c");
    found.unwrap_or_else(|| panic!("no row is at the {marker} line: {list:#}"))
}

fn server_without_perf(project: &Project) -> Server {
    let mut command = project.unprivileged_command();
    command.env("PATH", project.path("bin"));
    project.server_from(command)
}

/// A process of the test's own, ended with it.
struct Running(Child);

impl Running {
    fn start(mut command: Command, words: &str, threads: usize) -> Self {
        let running = Self(command.args(words.split(' ')).spawn().unwrap());
        wait_until(10, "it starts", || running.status("Threads") == threads.to_string());
        running
    }

    fn status(&self, key: &str) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.lines().find_map(|line| line.strip_prefix(key)).unwrap()[1..].trim().into()
    }

    fn attach(&self, added: Value) -> Value {
        let mut arguments = json!({"pid": self.0.id(), "duration_s": 0.7, "estimate": {"hot_functions": []}});
        arguments.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
        arguments
    }

    #[track_caller]
    fn assert_left_alone(&mut self) {
        assert!(self.0.try_wait().unwrap().is_none());
        for task in std::fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap() {
            // A thread may end meanwhile.
            let Ok(status) = std::fs::read_to_string(task.unwrap().path().join("status")) else { continue };
            assert!(status.contains("TracerPid:\t0\n") && !status.contains("stop)") && !status.contains("(stopped"));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn each_wait_has_its_line_share_and_reason_whatever_idle_threads_there_are() {
    let project = Project::recorded("waits");
    for (flags, command) in [("-O2 -g", "./waits mixed 30"), ("-O0 -g", "./waits delegated 30")] {
        project.build("waits.c", flags);
        let result = server_without_perf(&project).sample_with(command, 1.0, json!({"clock": "wall"}));
        let shares = project.read(&format!("tool-outputs/runs/{}/stdout.txt", text(&result["run"])));
        let parts =
            [("computing", None), ("sleeping", Some("sleep")), ("locking", Some("lock")), ("polling", Some("poll_io"))];
        assert_eq!(shares.split_whitespace().count(), parts.len());
        for ((marker, reason), share) in parts.into_iter().zip(shares.split_whitespace()) {
            let line = at_marker(&project, &result["lines"], marker);
            assert_near(&line["percent"], share.parse().unwrap(), 5.0);
            assert_eq!(line["reason"].as_str(), reason);
        }
        let idle = at_marker(&project, &result["threads"], "idle");
        assert_eq!((&idle["count"], &idle["counted"], text(&idle["reason"])), (&json!(30), &json!(false), "condition"));
        assert!(number(&result["stacks_complete_percent"]) >= 95.0);
        assert!(kinds(&result).contains(&"sleeping"));
        assert!(!kinds(&result).contains(&"blocking_io") && !kinds(&result).contains(&"deadlock"));
    }
}

#[test]
fn each_kind_of_wait_is_recorded_at_its_line_without_perf() {
    let project = Project::new();
    project.build("waits.c", "-O0 -g");
    let result = server_without_perf(&project).sample_with("./waits delegated 30", 1.0, json!({"clock": "wall"}));
    for (marker, reason) in [("sleeping", "sleep"), ("locking", "lock"), ("polling", "poll_io")] {
        assert_eq!(at_marker(&project, &result["lines"], marker)["reason"], reason);
    }
    assert_eq!(at_marker(&project, &result["threads"], "idle")["count"], 30);
}

#[test]
fn a_contended_lock_is_blamed_on_what_its_holder_does() {
    let project = Project::recorded("contended-lock").and("waits.c");
    let result = project.server().sample_with("./waits contended", 0.8, json!({"clock": "wall"}));
    assert_eq!(kinds(&result), ["contention"]);
    let holder = format!("holder was at waits.c:{}", project.line_of("waits.c", "holding"));
    assert_mentions(text(&result["recommendations"][0]["evidence"]), &[&holder]);
}

#[test]
fn a_cpu_profile_of_a_waiting_program_leads_to_its_socket_and_child() {
    let project = Project::with("waits.c");
    let mut server = project.server();
    let blind = server.sample("./waits peer", 0.5, &[]);
    assert!(warns(&blind, "mostly_waiting"));
    let result =
        server.follow(&blind["next"][0], json!({"estimate": {"seconds": 0.5, "hot_functions": ["slow_peer"]}}));
    for (marker, reason, share) in [("receiving", "socket_io", 60.0), ("reaping", "child", 40.0)] {
        let line = at_marker(&project, &result["lines"], marker);
        assert_eq!(line["reason"], reason);
        assert_accurate(&line["percent"], share, 8.0);
    }
    assert_eq!(kinds(&result), ["blocking_io"]);
    let again = server.call("perf_analyzer", json!({"file": result["saved"]["raw"], "source_roots": ["."]}));
    assert_eq!(again["lines"], result["lines"]);
}

#[test]
fn threads_on_one_core_show_their_wait_for_it() {
    let project = Project::with("waits.c");
    let result = project.unprivileged_server().sample_with("./waits crowded", 0.8, json!({"clock": "wall"}));
    assert!(number(&result["states"]["waiting_for_cpu_percent"]) >= 55.0);
    assert_eq!(kinds(&result), ["cpu_starved"]);
}

#[test]
fn pausing_breaks_no_call_and_loses_no_signal_or_status() {
    let project = Project::with("waits.c");
    let added = json!({"profiler": "pause", "frequency": 20_000, "expect_exit": 7});
    let result = project.unprivileged_server().sample_with("./waits fragile", 2.2, added);
    assert_eq!(result["gate"]["status"], "passed", "{result:#}");
}

#[test]
fn pausing_shortens_no_transfer() {
    let project = Project::with("transfers.c");
    let mut server = project.unprivileged_server();
    for clock in ["wall", "cpu"] {
        let added = json!({"profiler": "pause", "clock": clock, "frequency": 5000, "wait_s": 300});
        let result = server.sample_with("./transfers 6", 2.0, added);
        assert!(!reasons(&result).contains(&"workload_failed") && !warns(&result, "call_interrupted"));
        assert_eq!(result["state"], "done");
    }
    let mut moving = Running::start(project.unprivileged("transfers"), "1000000", 1);
    let result = server.call("cpu_sampler", moving.attach(json!({"clock": "wall", "duration_s": 2})));
    assert!(result["gate"]["status"] == "passed" && !warns(&result, "call_interrupted"));
    moving.assert_left_alone();
}

#[test]
fn a_transfer_that_could_not_be_completed_is_a_warning() {
    let project = Project::with("transfers.c");
    let mut server = project.unprivileged_server();
    let warning = |result: &Value| text(&row(&result["warnings"], "code", "call_interrupted")["message"]).to_owned();
    let added = json!({"clock": "wall", "frequency": 5000});
    assert_mentions(&warning(&server.sample_with("./transfers ancillary", 0.8, added)), &["`recvmsg`", "perf"]);
    let mut slow = Running::start(project.unprivileged("transfers"), "slow", 2);
    let result = server.call("cpu_sampler", slow.attach(json!({"clock": "wall", "frequency": 5000, "duration_s": 2})));
    assert_mentions(&warning(&result), &["`write`", "the run ended"]);
    slow.assert_left_alone();
}

#[test]
fn without_a_working_perf_the_built_in_sampler_takes_over_and_says_so() {
    let project = Project::new();
    project.build("split.c", "-O2 -g -DSPIN_STEPS=1000000");
    project.build("shapes.c", "-O2 -g -DSPIN_STEPS=1000000");
    let result =
        server_without_perf(&project).sample(quick_or_accurate("./split 600", "./split 3000"), 1.5, &["sixty"]);
    assert!(result["profiler"] == "pause" && warns(&result, "profiler_fallback") && !warns(&result, "low_coverage"));
    for (function, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        assert_accurate(&row(&result["hotspots"], "function", function)["total_percent"], share, 6.0);
    }
    project.write_script("bin/perf", "echo 'Permission denied' >&2; exit 255");
    let family = server_without_perf(&project).sample("./shapes family", 0.4, &[]);
    assert_mentions(text(&row(&family["warnings"], "code", "profiler_fallback")["message"]), &["Permission denied"]);
    for function in ["in_main", "in_thread", "in_child"] {
        assert_accurate(&row(&family["hotspots"], "function", function)["total_percent"], 33.3, 10.0);
    }
}

#[test]
fn a_deadlock_is_named_and_the_process_is_released() {
    let project = Project::with("waits.c");
    let mut hung = Running::start(project.unprivileged("waits"), "deadlock 4", 7);
    let mut server = server_without_perf(&project);
    let blind = server.call("cpu_sampler", hung.attach(json!({"duration_s": 0.3})));
    let result = server.follow(&blind["next"][0], json!({"estimate": {"hot_functions": ["forwards"]}}));
    let advice = &result["recommendations"][0];
    assert_eq!((text(&advice["kind"]), text(&advice["confidence"])), ("deadlock", "confirmed"));
    for (marker, reason) in [("forwards", "lock"), ("backwards", "lock"), ("joining", "join"), ("idle", "condition")] {
        assert_eq!(at_marker(&project, &result["threads"], marker)["reason"], reason);
    }
    assert_mentions(text(&at_marker(&project, &result["lines"], "forwards")["waits_on"]), &["held by thread"]);
    hung.assert_left_alone();
}

#[test]
fn a_deadlock_on_locks_without_holders_is_only_suspected() {
    let project = Project::with("deadlock.rs");
    let result = project.server().sample_with("./deadlock", 0.6, json!({"clock": "wall", "duration_s": 0.6}));
    let advice = &result["recommendations"][0];
    assert_eq!((text(&advice["kind"]), text(&advice["confidence"])), ("deadlock", "suspected"));
    for marker in ["forwards", "backwards"] {
        assert!(rows(&result["lines"]).iter().any(|row| row["line"] == project.line_of("deadlock.rs", marker)));
    }
}

#[test]
fn a_lock_that_parks_its_thread_is_a_lock_however_it_was_built() {
    let project = Project::new();
    for flags in ["-O", "-O -g", "-O -C debuginfo=line-tables-only", "-g"] {
        project.build("parked.rs", flags);
        let added = json!({"clock": "wall", "duration_s": 0.8});
        let result = project.unprivileged_server().sample_with("./parked", 0.8, added);
        assert_eq!(kinds(&result).first(), Some(&"deadlock"), "{flags}");
        let mut waits = column(&result["threads"], "reason");
        waits.sort_unstable();
        waits.dedup();
        assert_eq!(waits, ["condition", "lock"], "{flags}");
    }
}

#[test]
fn blocked_threads_keep_their_stacks_when_a_busy_one_is_seen_first() {
    let project = Project::with("waits.c");
    let mut server = project.unprivileged_server();
    // The order in which threads are looked at follows from their ids.
    for _ in 0..12 {
        let busy = Running::start(project.unprivileged("waits"), "serve 1", 2);
        let result = server.call("cpu_sampler", busy.attach(json!({"clock": "wall", "duration_s": 0.5})));
        assert_eq!(at_marker(&project, &result["threads"], "idle")["reason"], "condition");
    }
}

#[test]
fn a_wait_in_a_library_that_was_just_loaded_has_its_line() {
    let project = Project::with("plugin.c");
    project.shell("cc -O2 -g -shared -fPIC -DLIBRARY plugin.c -o plugin.so");
    let result = project.unprivileged_server().sample_with("./plugin", 0.6, json!({"clock": "wall"}));
    assert_eq!(result["lines"][0]["line"], project.line_of("plugin.c", "napping"));
    assert_most(&result["lines"][0]["percent"], 80.0);
}

#[test]
fn either_sampler_attaches_to_a_busy_process_whose_file_is_gone() {
    require!("perf");
    let project = Project::with("waits.c");
    let mut busy = Running::start(project.unprivileged("waits"), "serve 2", 3);
    std::fs::remove_file(project.path("waits")).unwrap();
    for profiler in ["pause", "perf"] {
        let result = project.unprivileged_server().call("cpu_sampler", busy.attach(json!({"profiler": profiler})));
        assert_eq!(result["gate"]["status"], "passed");
        assert_most(&at_marker(&project, &result["lines"], "competing")["percent"], 90.0);
        busy.assert_left_alone();
    }
}

#[test]
fn killing_the_sampler_leaves_nothing_stopped() {
    let project = Project::with("waits.c");
    let mut busy = Running::start(project.unprivileged("waits"), "serve 1", 2);
    let mut server = project.server();
    let added = json!({"profiler": "pause", "frequency": 20_000, "duration_s": 60, "wait_s": 0});
    let run = server.call("cpu_sampler", busy.attach(added));
    let capture = project.path(&format!("tool-outputs/runs/{}/pause.data", text(&run["run"])));
    wait_until(30, "it samples", || capture.metadata().is_ok_and(|file| file.len() > 0));
    let is_sampler = |process: &std::fs::DirEntry| {
        std::fs::read_to_string(process.path().join("cmdline"))
            .is_ok_and(|line| line.contains(capture.to_str().unwrap()))
    };
    let sampler = std::fs::read_dir("/proc").unwrap().flatten().find(is_sampler).unwrap();
    project.shell(&format!("kill -9 {}", sampler.file_name().to_string_lossy()));
    server.call("runs", json!({"run": run["run"], "cancel": true}));
    busy.assert_left_alone();
}

#[test]
fn a_refused_attach_names_its_cause() {
    let project = Project::with("waits.c");
    let guarded = Running::start(project.unprivileged("waits"), "private 1", 2);
    let mut server = project.unprivileged_server();
    let mut refusal = |arguments: Value| server.error("cpu_sampler", arguments);
    assert_mentions(&refusal(guarded.attach(json!({}))), &["may not be inspected", "ptrace"]);
    assert_mentions(&refusal(guarded.attach(json!({"pid": 4_194_304}))), &["no process"]);
    assert_mentions(&refusal(json!({"pid": 4_194_304, "estimate": {"hot_functions": []}})), &["duration_s"]);
    let on_wall = json!({"command": ["./waits"], "estimate": {"seconds": 1, "hot_functions": []}, "clock": "wall", "profiler": "perf"});
    assert_mentions(&refusal(on_wall), &["`clock`", "pause"]);
    if is_root() {
        let roots = Running::start(Command::new(project.path("waits")), "deadlock", 3);
        assert_mentions(&refusal(roots.attach(json!({}))), &["its owner is user 0"]);
    }
}
