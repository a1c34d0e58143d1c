//! Other C libraries and processors, and processes that are hard to sample.

use serde_json::{Value, json};

use crate::support::*;

fn wall(server: &mut Server, command: &str, added: Value) -> Value {
    server.sample_with(command, 0.5, merged(json!({"clock": "wall"}), added))
}

#[test]
fn without_its_debug_files_the_c_librarys_functions_have_their_names() {
    require!("perf");
    let project = Project::with("borrowing.c");
    // With another build id, no debug file is its own.
    let mut library = std::fs::read(project.shell("cc -print-file-name=libc.so.6").trim()).unwrap();
    let note = library.windows(12).position(|it| it == b"\x14\0\0\0\x03\0\0\0GNU\0").unwrap();
    library[note + 12] ^= 0xff;
    project.write("lib/libc.so.6", library);
    let (mut server, env) = (project.server(), json!({"env": {"LD_LIBRARY_PATH": "lib"}}));
    for (mode, function, marker) in [("copying", "memcpy", "COPY"), ("comparing", "strcmp", "COMPARE")] {
        let estimate = json!({"estimate": {"seconds": 0.3, "hot_functions": [function]}});
        let result = server.sample_with(&format!("./borrowing {mode}"), 0.3, merged(env.clone(), estimate));
        assert!(result["hotspots"][0]["function"] == function && !warns(&result, "no_debug_info"));
        project.assert_at(&result["lines"][0], "borrowing.c", marker);
    }
    let result = wall(&mut server, "./borrowing waiting", env);
    assert_eq!(row(&result["threads"], "reason", "condition")["stack"], "sem_wait < main");
}

#[test]
fn stacks_go_through_musl_linked_either_way() {
    require!("perf", "musl-gcc");
    let project = Project::new();
    let mut server = project.server();
    for flags in ["-O2 -g", "-O2 -g -static"] {
        project.build_with("musl-gcc", "borrowing.c", flags);
        for (mode, marker) in [("copying", "COPY"), ("comparing", "COMPARE")] {
            let result = server.sample(&format!("./borrowing {mode}"), 0.3, &[mode]);
            project.assert_at(&result["lines"][0], "borrowing.c", marker);
            assert!(number(&result["stacks_complete_percent"]) >= 90.0);
        }
        let result = wall(&mut server, "./borrowing joining", json!({}));
        project.assert_at(row(&result["threads"], "reason", "join"), "borrowing.c", "JOIN");
    }
}

#[test]
fn aarch64_stacks_are_unwound_with_all_registers_and_with_those_of_a_blocked_thread() {
    require!("aarch64-linux-gnu-gcc", "qemu-aarch64");
    let project = Project::new();
    let mut server = project.server();
    for (flags, argument, path) in [
        ("", "", &["main", "handing_over", "outer", "middle", "leaf"][..]),
        ("-fomit-frame-pointer -mbranch-protection=pac-ret", "", &["main", "handing_over", "outer", "middle", "leaf"]),
        ("", "blocked", &["main", "handing_over", "outer", "leaf"]),
    ] {
        project.build_with("aarch64-linux-gnu-gcc", "emulated.c", &format!("-O2 -g -static {flags}"));
        project.shell(&format!("PADDING=$(printf %4096s) qemu-aarch64 ./emulated {argument} >perf.data"));
        let result = server.call("perf_analyzer", json!({"file": "perf.data", "binaries": ["emulated"]}));
        assert_eq!(column(&result["hot_path"], "function"), path);
        assert!(number(&result["stacks_complete_percent"]) >= 95.0);
        project.assert_at(&result["lines"][0], "emulated.c", "LOOP");
    }
}

#[test]
fn a_process_whose_main_thread_has_exited_is_sampled_on_either_clock() {
    let project = Project::new();
    project.write(
        "orphan.c",
        "#include <pthread.h>\n#include \"spin.h\"\nKEPT void *serve(void *it) { for (long i = 0; i < 60000000000; i++) NO_TAIL_CALL; return it; }\n\
         int main(void) { pthread_t it; pthread_create(&it, 0, serve, 0); pthread_exit(0); }",
    );
    project.build("orphan.c", "-O2 -g");
    let mut child = std::process::Command::new(project.path("orphan")).spawn().unwrap();
    let stat = format!("/proc/{}/stat", child.id());
    wait_until(10, "its main thread exits", || std::fs::read_to_string(&stat).unwrap().contains(") Z "));
    let mut server = project.server();
    let call = json!({"pid": child.id(), "duration_s": 0.7, "estimate": {"hot_functions": ["serve"]}});
    let results =
        ["cpu", "wall"].map(|clock| server.call("cpu_sampler", merged(call.clone(), json!({"clock": clock}))));
    child.kill().and_then(|()| child.wait()).unwrap();
    for result in results {
        assert_eq!(server.released(result)["targets"][0]["function"], "serve");
    }
}

#[test]
fn pausing_does_not_break_a_leak_check_and_nobody_is_told_to_rebuild_the_vdso() {
    let project = Project::new();
    project.write(
        "checked.c",
        "#include <sanitizer/lsan_interface.h>\n#include <time.h>\n\
         int main(void) { while (clock() < CLOCKS_PER_SEC / 4) __lsan_do_recoverable_leak_check(); }",
    );
    let mut server = project.server();
    for sanitizer in ["address", "leak"] {
        project.build("checked.c", &format!("-O2 -g -fsanitize={sanitizer}"));
        let result = wall(&mut server, "./checked", json!({}));
        assert!(!reasons(&result).contains(&"workload_failed") && !result["warnings"].to_string().contains("vdso"));
    }
}

/// A capture in the form of perf's pipe, of `split` at address 0.
fn piped(events: &[&str], records: &[(u32, u16, Vec<u64>)]) -> Vec<u8> {
    const FIELDS: u64 = 1 | 2 | 32 | 64; // The address, the thread, the call chain and the event's id.
    let text = |text: &str| {
        format!("{text:\0<64}").as_bytes().as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect::<Vec<_>>()
    };
    let attributes = [64 << 32, 0, 1000, FIELDS, 0, 0, 0, 0];
    let mut all = vec![(1, 2, [&[1 << 32 | 1, 0, 1 << 30, 0][..], &text("/opt/split")].concat())];
    let mut names = vec![12, 64 << 32 | events.len() as u64];
    for (id, name) in (1..).zip(events) {
        all.insert(id as usize - 1, (64, 0, [&attributes[..], &[id]].concat()));
        names.extend([&attributes[..], &[64 << 32 | 1], &text(name), &[id]].concat());
    }
    all.push((80, 0, names));
    let whole = all.iter().chain(records).flat_map(|(kind, misc, words)| {
        [(8 + 8 * words.len() as u64) << 48 | u64::from(*misc) << 32 | u64::from(*kind)]
            .into_iter()
            .chain(words.clone())
    });
    [*b"PERFILE2", 16u64.to_le_bytes()].into_iter().chain(whole.map(u64::to_le_bytes)).flatten().collect()
}

#[test]
fn both_kinds_of_core_count_together_and_deferred_call_chains_are_joined() {
    const SAMPLE: u32 = 9;
    const DEFERRED: u32 = 22;
    let project = Project::new();
    project.build("split.c", "-O2 -g -fPIE -pie");
    let address =
        |name: &str| u64::from_str_radix(&project.shell(&format!("nm split | grep ' {name}$'"))[..16], 16).unwrap() + 4;
    let (main, sixty, mut server) = (address("main"), address("sixty"), project.server());
    let mut analyse = |capture: Vec<u8>| {
        project.write("perf.data", capture);
        server.call("perf_analyzer", json!({"file": "perf.data", "binaries": ["split"]}))
    };
    let sample = |at: u64, event: u64, chain: &[u64]| {
        (SAMPLE, 2, [&[at, 1 << 32 | 1, event, chain.len() as u64], chain].concat())
    };
    let hybrid = analyse(piped(
        &["cpu_core/cycles/", "cpu_atom/cycles/"],
        &[vec![sample(sixty, 1, &[]); 55], vec![sample(main, 2, &[]); 45]].concat(),
    ));
    assert_eq!(hybrid["hotspots"][0]["self_percent"], 55.0);
    let later = [sample(sixty, 1, &[-640i64 as u64, 77]), (DEFERRED, 2, vec![77, 2, sixty, main])];
    assert_eq!(column(&analyse(piped(&["cycles"], &later))["hot_path"], "function"), ["main", "sixty"]);
}

#[test]
fn a_perf_with_file_capabilities_is_not_taken_for_an_unprivileged_one() {
    const PERFMON_AND_SYSLOG: u32 = 1 << 6 | 1 << 2;
    require!("perf");
    let project = Project::with("split.c");
    project.shell("mkdir bin; cp $(command -v perf) bin");
    let granted = [0x0200_0001, 1 << 19, 0, PERFMON_AND_SYSLOG, 0].map(u32::to_le_bytes).concat();
    let set = rustix::fs::setxattr(
        project.path("bin/perf"),
        "security.capability",
        &granted,
        rustix::fs::XattrFlags::empty(),
    );
    let mut tried = project.unprivileged("bin/perf");
    if set.is_err() || !tried.args(["stat", "-e", "cpu-clock:k", "true"]).output().is_ok_and(|it| it.status.success()) {
        return skip("capabilities cannot be granted here: run the tests as root");
    }
    let mut command = project.unprivileged_command();
    command.env("PATH", format!("{}:/usr/bin", project.path("bin").display()));
    let result = Server::start(command).sample("./split 200", 0.2, &["sixty"]);
    assert!(!project.read_json(&result["saved"]["record"])["profiler"].to_string().contains("--all-user"));
}
